//! `spawn`, `spawn_fork` and skills.

use crew_testkit::{Step, assert_has, assert_says};
use serde_json::json;

use super::{headless, last, parsed, results, seams, session_of, using, with_headless};
use crate::script;

#[test]
fn the_ecc_plugins_calls_work_right_after_install_and_after_a_restart() {
    with_headless(|crew| {
        crew.offer_ecc();
        let follow_up = |prompt: &'static str| {
            using("childId", "spawn", move |id| json!({ "operation": "followup", "childId": id, "prompt": prompt }))
        };
        let start = json!({
            "operation": "start", "prompt": "@@review", "provider": "deepseek-official", "model": "deepseek-v4-flash",
            "effort": "high", "persona": "ecc:security-reviewer", "label": "Security review",
        });
        let unknown = json!({ "operation": "start", "prompt": "x", "provider": "deepseek-official", "model": "gpt" });
        crew.model.script("first", [Step::tool("spawn", start), follow_up("@@more"), Step::tool("spawn", unknown)]);
        headless(crew, &["The word is HERON. @@first"]);

        let [started, followed, refused] = &results(crew, "first")[..] else { panic!() };
        assert_has!(parsed(started), { "status": "done", "result": "FINAL-review", "model": "deepseek-flash" });
        assert_has!(parsed(followed), { "status": "done", "result": "FINAL-more", "childId": parsed(started)["childId"] });
        assert_says(refused, &["no model for `deepseek-official/gpt`", "deepseek-v4-pro", "fake"]);
        let (parent, child) = (last(crew, "first"), last(crew, "review"));
        assert!(!parent.user_texts().concat().contains("FINAL-more"), "the answer came twice");
        assert_says(
            &parent.user_texts().concat(),
            &["- deepseek-official: deepseek-flash", "(off/low/high/max)", "- fake"],
        );
        assert_eq!((child.model(), &child.body["output_config"]["effort"]), ("deepseek-flash", &json!("high")));
        assert!(child.body["system"].to_string().contains("Security Reviewer") && !child.contains("HERON"));
        assert_has!(seams(crew, "headless"), { "tools": { "state": "up" }, "children": { "state": "up" }, "images": { "state": "waiting" } });

        crew.write(".claude/skills/api-design/SKILL.md", "---\nname: api-design\ndescription: Ours\n---\nOUR-RULES\n");
        let fork =
            json!({ "operation": "start", "prompt": "@@forked", "effort": "medium", "persona": "ecc:code-reviewer" });
        let across = json!({ "operation": "start", "prompt": script().echo_prompt().prompt(), "provider": "fake" });
        let steps = [
            follow_up("@@later"),
            Step::tool("spawn_fork", fork),
            Step::tool("spawn_fork", across),
            Step::tool("skill", json!({ "name": "api-design" })),
        ];
        crew.model.script("second", steps);
        headless(crew, &["--session-id", &session_of(&parent), "/tdd-workflow The word is now EGRET. @@second"]);

        let [later, forked, across, skill] = &results(crew, "second")[..] else { panic!() };
        assert_has!(parsed(later), { "result": "FINAL-later" });
        let resumed = last(crew, "later");
        assert!(resumed.body["system"].to_string().contains("Security Reviewer") && resumed.contains("FINAL-review"));

        assert_has!(parsed(forked), { "result": "FINAL-forked", "persona": "ecc:code-reviewer", "effort": "high" });
        let fork = last(crew, "forked");
        assert!(fork.contains("HERON") && !fork.contains("EGRET") && fork.contains("senior code reviewer"));
        let tools = fork.tool_names();
        assert!(
            tools.contains(&"bash") && ["write", "subagent", "agent_dispatch"].iter().all(|tool| !tools.contains(tool))
        );

        let heard = parsed(across)["result"].as_str().unwrap().to_owned();
        assert!(heard.contains("HERON") && heard.contains("FINAL-first") && !heard.contains("EGRET"), "{heard}");
        assert_says(skill, &["OUR-RULES"]);
        assert!(last(crew, "second").contains("# Test-Driven Development Workflow"));
    });
}
