//! A hub job as a person sees it in DSH Web.

use crew_testkit::{DshWeb, Gate, Step, assert_has, id_of, wait_until};
use serde_json::json;

use crate::with_browser;

#[test]
fn a_person_watches_a_job_and_then_answers_its_sessions_approvals() {
    with_browser("hub.mjs", |crew, browser| {
        let web = DshWeb::start_hub(&crew);
        let outside = |name: &str| {
            let command = format!("touch {}", crew.root.join(name).display());
            let reach = "danger-full-access";
            Step::tool(
                "bash",
                json!({ "command": command, "description": "Leave the folder", "sandbox_permissions": reach, "justification": "It is outside" }),
            )
        };
        let gate = Gate::new();
        crew.model.script("work", [outside("by-the-job").after(&gate), Step::text("The job is done.")]);
        crew.model.script("mine", [outside("by-the-person")]);

        web.add_project();
        browser.step("open", &web.login_url);
        let job = crew.json(&["run", "--detach", "Tidy up @@work"]);
        assert_has!(job, { "mode": "hub" });
        browser.step("choose", "crew · Tidy up");
        gate.open();
        assert_has!(crew.wait(id_of(&job)), { "status": "needs_input" });
        crew.cli(&["approve", id_of(&job)]).success();
        browser.step("see", "The job is done.");
        let ended = crew.wait(id_of(&job));

        browser.step("say", "@@mine");
        browser.step("allow", ());
        wait_until("the person's step", || crew.root.join("by-the-person").exists());
        browser.step("see", "FINAL-mine");
        assert_has!(ended, { "status": "done", "result": "The job is done." });
        assert_eq!(crew.show(id_of(&job)), ended);
    });
}
