//! `agent_dispatch`.

use crew_testkit::{Agent, Mcp, Step, assert_says};
use serde_json::{Value, json};

use crate::{script, with_crew};

fn dispatch(host: &mut Mcp, arguments: &Value) -> String {
    let call = host.begin_call("agent_dispatch", arguments);
    host.response(call)["result"]["content"][0]["text"].as_str().unwrap().to_owned()
}

#[test]
fn a_result_opens_with_what_the_real_agent_reported() {
    with_crew(|crew| {
        crew.install(Agent::Claude);
        crew.model.script("ask", [Step::text("Claude's answer.")]);
        let answer =
            dispatch(&mut crew.mcp(&["--tools", "selector"]), &json!({ "task": "@@ask", "target": "claude-code" }));
        let job = &crew.json(&["jobs"])[0];
        let (model, session) =
            (crew.model.requests_for("ask")[0].model().to_owned(), job["sessionId"].as_str().unwrap());
        assert!(answer.starts_with(&format!("[claude-code · {model} · ")), "{answer}");
        assert!(
            answer.ends_with(&format!(
                "s · session {session}]\n\nClaude's answer.\n\n[{} · done]",
                job["id"].as_str().unwrap()
            )),
            "{answer}"
        );
    });
}

#[test]
fn auto_follows_the_choice_of_its_own_conversation_only() {
    with_crew(|crew| {
        let (mut chosen, mut other) = (crew.mcp(&["--tools", "all"]), crew.mcp(&["--tools", "all"]));
        assert_says(
            &chosen.call("dsh_worker_config", &json!({ "default_target": "fak" }))["error"],
            &["did you mean `fake`?"],
        );
        chosen.call("dsh_worker_config", &json!({ "default_target": "fake:large" }));
        assert!(dispatch(&mut chosen, &json!({ "task": "hello" })).starts_with("[fake:large · large · "));
        assert_says(
            &dispatch(&mut other, &json!({ "task": "hello", "target": "auto" })),
            &["Refused", "`codex`, which is not on the PATH"],
        );

        let failed = dispatch(&mut chosen, &json!({ "task": script().fail(-32603, "status 429").prompt() }));
        assert_says(&failed, &["The job failed", "status 429", " · failed]"]);
        assert_says(&dispatch(&mut chosen, &json!({ "task": " " })), &["task is empty"]);
        assert_says(&dispatch(&mut chosen, &json!({ "task": "hi", "target": "hy3" })), &["Refused", "WorkBuddy"]);
    });
}
