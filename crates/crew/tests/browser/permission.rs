//! A worker's permission request, put to the person in DSH Web.

use crew_testkit::{DshWeb, FakeScript, Step, assert_has, id_of};
use serde_json::json;

use crate::with_browser;

#[test]
fn a_request_reaches_the_person_during_a_turn_and_after_it() {
    with_browser("permission.mjs", |crew, browser| {
        let web = DshWeb::start(&crew);
        web.add_project();
        let dispatch = |script: FakeScript, is_background: bool| {
            Step::tool(
                "agent_dispatch",
                json!({ "task": script.prompt(), "target": "fake", "run_in_background": is_background }),
            )
        };
        let latest = || id_of(&crew.json(&["jobs"])[0]).to_owned();
        browser.step("open", &web.login_url);

        let (hidden, second) = ("make\n```\n<!-- rm -rf ~ -->", "git push");
        crew.model.script("now", [dispatch(FakeScript::new().ask_permission(hidden).ask_permission(second), false)]);
        browser.step("say", "@@now");
        browser.step("answer", json!({ "step": "<!-- rm -rf ~ -->", "choice": "Allow" }));
        browser.step("read", second);
        crew.cli(&["deny", &latest()]).success();
        browser.step("miss", second);
        assert_has!(crew.wait(&latest()), { "status": "done", "receipt": { "denied": [second] } });
        browser.step("see", "FINAL-now");

        crew.model.script("later", [dispatch(FakeScript::new().wait_for_file("go").ask_permission("curl it"), true)]);
        browser.step("say", "@@later");
        browser.step("see", "FINAL-later");
        crew.write("go", "");
        browser.step("answer", json!({ "step": "curl it", "choice": "Deny" }));
        let job = crew.wait_until(&latest(), |job| job["status"] == "done");
        assert_has!(job, { "receipt": { "denied": ["curl it"] } });
        // The notice of its end wakes the agent.
        assert!(crew.model.wait_for_requests("later", 3)[2].user_texts().concat().contains(id_of(&job)));
    });
}
