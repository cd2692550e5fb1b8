//! The tools that start jobs and panes: DSH's own jobs, the session's permissions, and the switches.

use crew_testkit::{Step, assert_has, assert_says, id_of};
use serde_json::{Value, json};

use super::{bridge, configure, headless, last, parsed, read_job, results, using, with_headless};
use crate::{script, with_crew};

/// With two characters that JSON leaves as they are, and that some readers take for the end of a line.
const LATE: &str = "a\u{2028}late\u{2029}answer";

fn dispatch(task: &crew_testkit::FakeScript, mut more: Value) -> Step {
    (more["task"], more["target"]) = (task.prompt().into(), "fake".into());
    Step::tool("agent_dispatch", more)
}

fn seat() -> Step {
    Step::tool("crew_seat", json!({ "agent": "shell" }))
}

#[test]
fn long_work_goes_through_dshs_jobs_within_the_sessions_folder() {
    with_headless(|crew| {
        configure(crew, &json!({ "foregroundSeconds": 1 }));
        crew.set("workers.shell.pane", json!(["bash"]));
        let background = || json!({ "run_in_background": true });
        let steps = [
            dispatch(&script().wait_for_file("go").say(LATE), json!({})),
            Step::tool("write", json!({ "file_path": "go", "content": "" })),
            read_job(),
            dispatch(&script().hang(), background()),
            using("jobId", "job_kill", |id| json!({ "job_id": id })),
            read_job(),
            // Nobody is here to ask, so the request comes back to the agent, whose words deny it.
            dispatch(&script().ask_permission("rm -rf build"), background()),
            read_job(),
            using("crewJobId", "dsh_worker_message", |id| json!({ "job_id": id, "message": "No." })),
            using("crewJobId", "dsh_worker_result", |id| json!({ "job_id": id, "wait_seconds": 60 })),
            seat(),
            Step::tool("agent_dispatch", json!({ "task": "x", "tarket": "fake" })),
            // The agent can move, and its sandbox does not move with it.
            Step::tool("working_directory", json!({ "cd": crew.root })),
            dispatch(&script().say("no"), json!({})),
        ];
        crew.model.script("work", steps);
        headless(crew, &["@@work"]);

        let results = results(crew, "work");
        let [long, _, late, hung, _, killed, _, asked, _, denied, pane, typo, _, outside] = &results[..] else {
            panic!()
        };
        assert_has!(parsed(long), { "kind": "background" });
        assert_says(late, &["[fake · ", LATE, "completed"]);
        assert_says(killed, &["killed"]);
        assert_has!(crew.show(parsed(hung)["crewJobId"].as_str().unwrap()), { "status": "cancelled", "source": "dsh" });
        assert_says(asked, &["rm -rf build", "crew approve"]);
        assert_has!(parsed(denied), { "receipt": { "access": "workspace", "denied": ["rm -rf build"] } });
        assert_says(pane, &["not sandboxed", "nobody answered"]);
        assert_says(typo, &["tarket"]);
        assert_says(outside, &["is outside /srv/project"]);
        assert_has!(crew.json(&["pane", "list"]), { "panes": [] });
    });
}

#[test]
fn the_sessions_level_and_the_switches_hold() {
    with_headless(|crew| {
        crew.set_env("DSH_PERMISSION_MODE", "read-only");
        configure(crew, &json!({ "tools": false, "enableRunInBackground": false, "foregroundSeconds": 0 }));
        let writer = crew.start_fake(&script().hang(), &[]);
        let steps = [
            dispatch(&script().say("looked"), json!({})),
            dispatch(&script().say("no"), json!({ "run_in_background": true })),
            Step::tool("dsh_worker_message", json!({ "job_id": writer, "message": "Delete it all." })),
            Step::tool("generate_image", json!({ "prompt": "a fox", "output_path": "fox.png" })),
        ];
        crew.model.script("confined", steps);
        headless(crew, &["@@confined"]);

        let [looked, background, steered, drawn] = &results(crew, "confined")[..] else { panic!() };
        assert_says(looked, &["looked", " · done]"]);
        assert_has!(crew.show(id_of(&crew.json(&["jobs"])[0])), { "source": "dsh", "receipt": { "access": "read-only" } });
        assert_says(background, &["switched off"]);
        assert_says(steered, &["more than yours"]);
        assert_says(drawn, &["Your own session has read-only access"]);
        let request = last(crew, "confined");
        let tools = request.body["tools"].as_array().unwrap();
        let dispatching = tools.iter().find(|tool| tool["name"] == "agent_dispatch").unwrap();
        assert!(!request.tool_names().contains(&"crew_seat") && !dispatching.to_string().contains("run_in_background"));

        // With full access, nobody is asked about a pane.
        crew.set_env("DSH_PERMISSION_MODE", "danger-full-access");
        configure(crew, &json!({}));
        crew.set("workers.shell.pane", json!(["bash"]));
        let send = |pane: &Value| json!({ "pane": pane, "message": "echo $((6 * 7))", "run_in_background": true });
        let leave = dispatch(&script().hang(), json!({ "run_in_background": true, "cwd": "other" }));
        crew.cli(&["cancel", &writer]);
        crew.write("other/file", "");
        crew.model.script("free", [seat(), using("paneId", "crew_send", send), read_job(), leave]);
        headless(crew, &["@@free"]);
        let [_, _, answered, left] = &results(crew, "free")[..] else { panic!() };
        assert_says(answered, &["42", "completed"]);
        // DSH has exited, and its job goes on.
        assert_has!(crew.show(parsed(left)["crewJobId"].as_str().unwrap()), { "status": "running" });
    });
}

#[test]
fn consent_to_panes_is_asked_once_for_each_conversation() {
    with_crew(|crew| {
        crew.set("workers.shell.pane", json!(["bash"]));
        // Each call has a bridge of its own, as after a restart.
        let seat = |session: &str, has_consent: bool| {
            let caller = json!({ "sessionId": session, "folder": crew.project, "mode": "workspace-write" });
            let call = json!({
                "caller": caller, "config": {}, "name": "crew_seat", "arguments": { "agent": "shell" }, "hasConsent": has_consent,
            });
            bridge(crew, "tool", &call)["ok"]["kind"].take()
        };
        let kinds = [seat("../one", false), seat("../one", true), seat("../one", false), seat("one", false)];
        assert_eq!(kinds, ["consent", "text", "text", "consent"]);
        assert_has!(crew.json(&["pane", "list"]), { "panes": [{ "sessionId": "dsh:../one" }, { "sessionId": "dsh:../one" }] });
    });
}
