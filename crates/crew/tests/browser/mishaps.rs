//! The dashboard when answers are lost, come late, or stop coming.

use crew_testkit::{Agent, FakeScript, Step, assert_has, assert_says, id_of};
use serde_json::json;

use crate::dashboard::login_link;
use crate::with_browser;

const STEPS: &str = "mishaps.mjs";

#[test]
fn words_reach_the_question_that_was_shown_and_no_other() {
    with_browser(STEPS, |crew, browser| {
        crew.install(Agent::Claude);
        let options = ["Tabs", "Spaces"].map(|label| json!({ "label": label, "description": label }));
        let question =
            json!({ "question": "Which indent?", "header": "Indent", "options": options, "multiSelect": false });
        let ask = Step::tool("AskUserQuestion", json!({ "questions": [question] }));
        crew.model.script("ask", [ask, Step::repeat_tool_result()]);
        browser.step("logIn", login_link(crew));

        let job = crew.start(&["--to", "claude", "@@ask"]);
        browser.step("answerInWords", json!({ "job": job, "question": "Which indent?", "text": "Three spaces" }));
        assert_says(&crew.wait(&job)["result"], &["Three spaces"]);

        let job = crew.start_fake(&FakeScript::new().ask_permission("rm -rf build").ask_permission("git push"), &[]);
        browser.step("replySlowly", json!({ "question": "rm -rf build", "text": "Keep the folder" }));
        crew.cli(&["approve", &job]).success();
        assert_says(&browser.step("letReplyArrive", "git push"), &["moved on"]);
        assert_has!(crew.show(&job), { "status": "needs_input" });

        browser.step("reply", json!({ "job": job, "text": "Open a pull request" }));
        let ended = crew.wait(&job);
        assert_has!(ended, { "result": "Open a pull request", "receipt": { "denied": ["git push"] } });
        assert!(!crew.cli(&["logs", &job]).stdout.contains("Keep the folder"));
    });
}

#[test]
fn a_lost_answer_starts_no_job_twice_and_a_silent_server_counts_as_gone() {
    with_browser(STEPS, |crew, browser| {
        browser.step("stopTheClock", ());
        browser.step("logIn", login_link(crew));
        browser.step("startTwice", ["the same", "the same"]);
        assert_has!(crew.json(&["jobs"]), [{ "task": "the same" }]);
        browser.step("startTwice", ["a slip", "mended"]);
        assert_has!(crew.json(&["jobs"]), [{ "task": "mended" }, { "task": "a slip" }, { "task": "the same" }]);

        // Its sockets stay open, as they do when a network goes away.
        let server = crew.processes_with("web-server")[0].pid;
        crew.signal(server, "STOP");
        browser.step("waitOutTheSilence", ());
        let missed = crew.run_fake(&FakeScript::new(), &[]);
        crew.signal(server, "CONT");
        browser.step("catchUp", id_of(&missed));
    });
}
