//! A control that has just appeared or moved takes no click.

use crew_testkit::{FakeScript, assert_has};
use serde_json::json;

use crate::dashboard::login_link;
use crate::with_browser;

#[test]
fn a_stray_click_approves_no_other_job_and_applies_no_cancelled_work() {
    with_browser("stray_clicks.mjs", |crew, browser| {
        crew.write("keep", "");
        crew.commit_all();
        browser.step("logIn", login_link(crew));

        let ask = |step: &str| crew.run_fake(&FakeScript::new().ask_permission(step), &["--access", "read-only"]);
        let jobs = ["step one", "step two", "step three"].map(|step| ask(step)["id"].as_str().unwrap().to_owned());
        browser.step("doubleClickApprove", json!({ "first": "step one", "second": "step two" }));
        assert_has!(crew.wait(&jobs[0]), { "status": "done", "receipt": { "denied": [] } });
        assert_has!(crew.show(&jobs[1]), { "status": "needs_input" });

        // The card leaves without any input in the page.
        browser.step("armClickOnCardRemoval", "step two");
        crew.cli(&["deny", &jobs[1]]).success();
        browser.step("waitForArmedClick", ());
        assert_has!(crew.show(&jobs[2]), { "status": "needs_input" });
        browser.step("approve", ());
        assert_has!(crew.wait_until(&jobs[2], |job| job["status"] == "done"), { "receipt": { "denied": [] } });

        let task = FakeScript::new().write_file("half.txt", "half").say("begun").hang();
        let job = crew.start_fake(&task, &["--worktree"]);
        crew.wait_until(&job, |job| job["step"] == 1);
        browser.step("doubleClickCancel", &job);
        browser.step("holdEnterOnDiscard", ());
        assert_has!(crew.show(&job), { "status": "cancelled", "worktree_settled": null });
        assert!(!crew.project.join("half.txt").exists());
        browser.step("apply", ());
        assert_eq!(crew.read("half.txt"), "half");
    });
}
