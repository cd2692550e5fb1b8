//! The host half of the plugin, in the real DSH: on its headless profile where that will do, and otherwise in DSH Web.

mod children;
mod faults;
mod tools;
mod web;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crew_testkit::{Agent, Crew, Finished, Request, Step, run};
use serde_json::{Value, json};

use crate::with_crew;

fn with_headless(body: impl FnOnce(Crew)) {
    with_crew(|crew| {
        crew.install(Agent::Dsh);
        crew.cli(&["install", "dsh", "--profile", "headless"]).success();
        body(crew);
    });
}

/// Sets the plugin's own config, as a person does.
fn configure(crew: Crew, config: &Value) {
    let rows = json!([{ "id": "crew", "config": config }]);
    crew.write(crew.home.join(".dsh/profiles/headless/cordis.patch.yml"), rows.to_string());
}

/// Starts DSH for one turn, which has to complete.
#[track_caller]
fn headless(crew: Crew, args: &[&str]) -> Finished {
    run(crew.command("dsh").args(["--profile", "headless"]).args(args)).success()
}

/// The script's last request.
#[track_caller]
fn last(crew: Crew, script: &str) -> Request {
    crew.model.requests_for(script).pop().unwrap_or_else(|| panic!("nothing asked for @@{script}"))
}

/// The results of the script's own calls.
#[track_caller]
fn results(crew: Crew, script: &str) -> Vec<String> {
    let request = last(crew, script);
    let mut results = request.tool_results();
    results.split_off(results.len() - request.step)
}

#[track_caller]
fn parsed(result: &str) -> Value {
    serde_json::from_str(result).unwrap_or_else(|_| panic!("not JSON: {result}"))
}

/// A call whose arguments come from the latest result that has `field`.
fn using(field: &'static str, tool: &'static str, arguments: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Step {
    Step::from_request(move |request| {
        let values =
            request.tool_results().into_iter().filter_map(|result| serde_json::from_str::<Value>(&result).ok());
        let latest = values.filter_map(|value| value.get(field).cloned()).next_back();
        Step::tool(tool, arguments(&latest.unwrap_or_default()))
    })
}

fn read_job() -> Step {
    using("jobId", "job_output", |id| json!({ "job_id": id, "wait": true, "timeout_ms": 60_000 }))
}

fn session_of(request: &Request) -> String {
    request.headers["x-deepseek-harness-session-id"].clone()
}

/// One call to a new `crew dsh-bridge`, as the plugin's routes make it. Gives the whole reply.
fn bridge(crew: Crew, method: &str, params: &Value) -> Value {
    let mut child = crew.prepare(&["dsh-bridge"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "{}", json!({ "id": 1, "method": method, "params": params })).unwrap();
    let reply = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(child.wait().unwrap().success());
    parsed(&reply)
}

fn seams(crew: Crew, profile: &str) -> Value {
    parsed(&crew.read(crew.folder().join(format!("state/dsh-plugin/seams-{profile}.json"))))["seams"].take()
}
