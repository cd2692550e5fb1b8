//! A failure climbing to a stronger model, or moving to another vendor, with the work so far.

use crew_testkit::{Agent, Gate, Step, assert_has, assert_says, id_of};
use serde_json::json;

use crate::dsh::{bash, with_dsh};

#[test]
fn a_false_success_on_flash_is_caught_and_fixed_on_pro_across_a_daemon_restart() {
    with_dsh(|crew| {
        crew.set("escalate_on_failure", true);
        let gate = Gate::new();
        let by_model = |flash: Step, pro: Step| {
            Step::from_request(move |request| if request.model().contains("pro") { pro.clone() } else { flash.clone() })
        };
        crew.model.script(
            "fix",
            [
                by_model(bash("echo 41 > answer; echo notes > notes"), bash("echo 42 > answer")),
                by_model(Step::text("All tests pass.").after(&gate), Step::text("Now they do.")),
            ],
        );
        let job = crew.start(&[
            "--verify",
            "grep 42 answer || { echo expected $((6*7)), got $(cat answer); false; }",
            "@@fix",
        ]);
        gate.wait_for_arrivals(1);
        crew.signal(crew.daemon_pid(), "KILL");
        gate.open();

        let ended = crew.wait(&job);
        assert_has!(ended, {
            "status": "done", "tier": "pro", "escalated": true, "result": "Now they do.", "tokens": { "output": 80 },
            "receipt": {
                "verify": { "passed": true },
                "changes": [{ "path": "answer" }, { "path": "notes" }],
                "attempts": [
                    { "model": "deepseek-flash", "status": "failed", "error_kind": "verify" },
                    { "model": "deepseek-v4-pro", "status": "done" },
                ],
            },
        });
        assert_says(&ended["flash_failure"], &["check"]);
        let handover = &crew.model.requests_for("fix")[2];
        assert!(
            ["echo 41 > answer", "All tests pass.", "expected 42, got 41"].iter().all(|part| handover.contains(part))
        );
    });
}

#[test]
fn escalation_happens_once_and_only_where_a_stronger_model_could_help() {
    with_dsh(|crew| {
        crew.set("escalate_on_failure", true);
        crew.model.script("key", [Step::status(401)]);
        crew.model.script("quota", [Step::status(402)]);
        let attempts =
            |args: &[&str]| crew.json(&[&["run"], args].concat())["receipt"]["attempts"].as_array().unwrap().len();
        assert_eq!(attempts(&["--verify", "false", "@@any"]), 2);
        assert_eq!(attempts(&["@@key"]), 1);
        assert_eq!(attempts(&["@@quota"]), 1);
        assert_eq!(attempts(&["--verify", "false", "--tier", "pro", "@@any"]), 1);
        crew.set("tier_policy", "flash-only");
        assert_eq!(attempts(&["--verify", "false", "--tier", "pro", "@@last"]), 1);
        assert_eq!(crew.model.requests_for("last")[0].model(), "deepseek-flash");
    });
}

#[test]
fn dsh_out_of_quota_is_finished_by_codex_where_the_user_has_listed_it() {
    with_dsh(|crew| {
        crew.install(Agent::Codex);
        crew.cli(&["config", "set", "failover", r#"{"dsh": ["grok", "codex:gpt-5.5"]}"#]).success();
        let by_vendor = |dsh: Step, codex: Step| {
            Step::from_request(
                move |request| if request.model().starts_with("deepseek") { dsh.clone() } else { codex.clone() },
            )
        };
        crew.model.script(
            "work",
            [
                by_vendor(
                    bash("echo first half > work"),
                    Step::tool("exec_command", json!({ "cmd": "echo second half >> work" })),
                ),
                by_vendor(Step::error(402, "Insufficient Balance"), Step::text("Finished.")),
            ],
        );

        // Grok is not installed, and is passed over.
        let job = crew.json(&["run", "--verify", "grep second work", "@@work"]);
        assert_has!(job, {
            "status": "done", "worker": "codex", "result": "Finished.", "escalated": null,
            "receipt": {
                "changes": [{ "path": "work", "added": 2 }],
                "attempts": [{ "worker": "dsh", "error_kind": "quota" }, { "worker": "codex", "status": "done" }],
            },
        });
        assert!(crew.model.requests_for("work")[2].contains("echo first half > work"));
        assert_has!(crew.json(&["continue", id_of(&job), "@@next"]), { "worker": "codex", "sessionId": job["sessionId"] });
    });
}
