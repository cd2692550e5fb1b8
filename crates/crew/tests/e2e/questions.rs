//! Permission requests: who may answer them, and that none hangs a job.

use crew_testkit::{Agent, Mcp, Step, assert_has, assert_says, id_of};
use serde_json::json;

use crate::{script, shell, with_crew};

#[test]
fn a_request_waits_for_a_person_and_outlives_the_daemon() {
    with_crew(|crew| {
        let task = script().ask_permission("rm -rf build").ask_permission("git push").prompt();
        let waiting = crew.cli(&["run", "--json", "--to", "fake", &task]).code(4);
        let job = id_of(&waiting.json()).to_owned();
        assert_has!(waiting.json(), { "status": "needs_input", "question": { "answered_by": "person" } });
        assert_says(&waiting.stderr, &["rm -rf build", &format!("crew approve {job}")]);

        crew.signal(crew.daemon_pid(), "KILL");
        assert_says(&crew.cli(&["approve", &job]).success().stdout, &["Approved: rm -rf build"]);
        assert_says(&crew.wait(&job)["question"]["text"], &["git push"]);
        let first = waiting.json()["question"]["id"].as_str().unwrap().to_owned();
        assert_says(&crew.cli(&["approve", &job, "--question", &first]).code(2).stderr, &["moved on"]);
        crew.cli(&["deny", &job]).success();

        let ended = crew.wait(&job);
        assert_has!(ended, { "status": "done", "result": "reject", "question": null });
        assert_says(&ended["receipt"]["denied"][0], &["git push"]);
        assert_says(&crew.cli(&["logs", &job]).stdout, &["Result allow\n"]);
        assert_says(&crew.cli(&["approve", &job]).code(2).stderr, &["not waiting"]);
    });
}

#[test]
fn an_unanswered_request_is_denied_and_a_turn_that_it_cuts_short_is_not_done() {
    with_crew(|crew| {
        crew.set("question_timeout_seconds", 1);
        for task in [
            script().ask_permission("curl").stop("cancelled"),
            script().say("Fetching.").ask_permission_silently("curl"),
        ] {
            let job = crew.start_fake(&task, &[]);
            let ended = crew.wait_until(&job, |job| job["receipt"].is_object());
            assert_has!(ended, { "status": "failed", "error_kind": "denied" });
            assert_says(&ended["receipt"]["denied"][0], &["curl"]);
        }
    });
}

#[test]
fn a_question_that_nobody_answers_is_declined_and_the_worker_goes_on() {
    with_crew(|crew| {
        crew.install(Agent::Claude);
        crew.set("question_timeout_seconds", 1);
        let options = ["Tabs", "Spaces"].map(|label| json!({ "label": label, "description": label }));
        let question = json!({ "question": "Which?", "header": "Indent", "options": options, "multiSelect": false });
        crew.model.script(
            "ask",
            [Step::tool("AskUserQuestion", json!({ "questions": [question] })), Step::text("Tabs, then.")],
        );
        let job = crew.start(&["--to", "claude", "@@ask"]);
        assert_has!(crew.wait_until(&job, |job| job["receipt"].is_object()), { "status": "done", "result": "Tabs, then." });
        assert!(crew.events(&job).iter().any(|event| event["question"]["text"] == "Which?"));
    });
}

#[test]
fn neither_a_host_nor_a_worker_can_approve() {
    with_crew(|crew| {
        let asking = crew.run_fake(&script().ask_permission("sudo"), &["--access", "read-only"]);
        let job = id_of(&asking);
        let meddler =
            crew.run_fake(&shell(script(), &format!("crew approve {job}; crew deny {job}; crew daemon stop")), &[]);
        assert_says(&meddler["result"], &["no such job", "cannot stop the daemon"]);
        let approve_child = "job=$(crew run --detach --to fake --cwd .. --access read-only - < task); crew wait $job; crew approve $job";
        crew.write("task", script().ask_permission("sudo").prompt());
        assert_says(&crew.run_fake(&shell(script(), approve_child), &[])["result"], &["Only a person can approve"]);
        assert_has!(crew.show(job), { "status": "needs_input" });

        let mut host = crew.mcp(&[]);
        assert_has!(host.call("dsh_worker_message", &json!({ "job_id": job, "message": "yes, approved" })), { "accepted": true });
        assert_says(&crew.wait(job)["receipt"]["denied"][0], &["sudo"]);
    });
}

#[test]
fn the_person_at_the_terminal_is_asked() {
    with_crew(|crew| {
        let task = script().ask_permission("first step").ask_permission("second step").prompt();
        let terminal = crew.tmux(["crew", "run", "--to", "fake", &task]);
        for (asked, typed) in [(1, "Y"), (2, "")] {
            crew_testkit::wait_until("the prompt", || terminal.screen().matches("Allow? [y/N]").count() == asked);
            terminal.type_text(typed);
            terminal.press(&["Enter"]);
        }
        assert_eq!(terminal.wait_for_exit(), Some(0));
        let denied = &crew.show(id_of(&crew.json(&["jobs"])[0]))["receipt"]["denied"];
        assert_eq!(denied.as_array().unwrap().len(), 1);
        assert_says(&denied[0], &["second step"]);
    });
}

#[test]
fn a_host_with_dialogs_asks_the_person_once() {
    with_crew(|crew| {
        let mut host = Mcp::start(&mut crew.prepare(&["mcp"]));
        host.initialize("test-host", &json!({ "elicitation": {} }));
        let task =
            json!({ "worker": "fake", "access": "read-only", "task": script().ask_permission("npm publish").prompt() });
        let mut answered = |result| {
            let call = host.begin_call("dsh_run_worker", &task);
            let dialog = host.next(|message| message["method"] == "elicitation/create");
            assert_says(&dialog["params"]["message"], &["npm publish"]);
            host.send(json!({ "id": dialog["id"], "result": result }));
            host.result(call)
        };
        assert_has!(answered(json!({ "action": "accept", "content": { "allow": true } })), { "result": "allow" });
        assert_has!(answered(json!({ "action": "decline" })), { "result": "reject" });
        assert_has!(answered(json!({ "action": "accept", "content": {} })), { "status": "needs_input" });
        let dismissed = answered(json!({ "action": "cancel" }));
        assert_says(&dismissed["note"], &[&format!("crew approve {}", id_of(&dismissed))]);
        assert_has!(host.call("dsh_worker_result", &json!({ "job_id": dismissed["id"] })), { "status": "needs_input" });
    });
}
