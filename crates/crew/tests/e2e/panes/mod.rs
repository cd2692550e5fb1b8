//! Panes, through the tools and the commands.

mod agents;
mod attach;
mod faults;
mod guards;
mod turns;

use crew_testkit::{Crew, Mcp, wait_for};
use serde_json::{Value, json};

use crate::with_crew;

/// Acts like an agent that reports its state. Each task is a shell command, and is noted in `tasks`.
const AGENT: &str = r#"
report() { printf '\e]7501;state=%s\e\\' "$1"; }
await() { until [ -e "$1" ]; do sleep 0.05; done; }
ask() { printf 'Go on?\n❯ No\n  Yes\n'; report blocked; read -r; report working; echo "chose $REPLY"; }
trap : INT
report idle
while read -r task; do
    echo "$task" >> tasks
    report working
    if (eval "$task"); then report done; else report idle; fi
done
"#;

/// A world whose roster has that program as `agent`.
fn with_panes(body: impl FnOnce(Crew)) {
    with_crew(|crew| {
        add_program(crew, "agent", AGENT);
        body(crew);
    });
}

fn add_program(crew: Crew, name: &str, script: &str) {
    crew.set(&format!("workers.{name}.pane"), json!(["bash", crew.write(crew.root.join(name), script)]));
}

#[track_caller]
fn seat(crew: Crew, worker: &str) -> String {
    crew.cli(&["pane", "seat", worker]).success().stdout.trim().to_owned()
}

#[track_caller]
fn seat_for(host: &mut Mcp, agent: &str) -> String {
    text(&host.call("crew_seat", &json!({ "agent": agent })), "paneId")
}

#[track_caller]
fn text(value: &Value, field: &str) -> String {
    value[field].as_str().unwrap_or_else(|| panic!("expected `{field}` in {value:#}")).to_owned()
}

fn send(crew: Crew, pane: &str, task: &str) -> Value {
    crew.json(&["pane", "send", pane, task])
}

#[track_caller]
fn spawn(crew: Crew, pane: &str, task: &str) -> String {
    crew.cli(&["pane", "send", "--detach", pane, task]).success().stdout.trim().to_owned()
}

#[track_caller]
fn until(crew: Crew, pane: &str, condition: impl Fn(&Value) -> bool) -> Value {
    wait_for("the pane to get there", || Some(crew.json(&["pane", "peek", pane])).filter(&condition))
}

#[track_caller]
fn until_shown(crew: Crew, pane: &str, shown: &str) {
    until(crew, pane, |look| text(look, "screen").contains(shown));
}

fn rows(crew: Crew) -> Value {
    crew.json(&["pane", "list"])["panes"].take()
}

#[track_caller]
fn runner_of(crew: Crew, pane: &str) -> u32 {
    crew.processes_with(&format!("pane run {pane}"))[0].pid
}
