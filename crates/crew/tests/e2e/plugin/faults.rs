//! DSH keeps working whatever becomes of crew.

use std::thread;

use crew_testkit::{Gate, Step, assert_says, wait_until};
use serde_json::json;

use super::{configure, headless, last, results, with_headless};
use crate::script;

#[test]
fn a_call_outlives_the_daemon_and_the_bridge() {
    with_headless(|crew| {
        let dispatch = |task: String| Step::tool("agent_dispatch", json!({ "task": task, "target": "fake" }));
        let held = script().write_file("began", "").wait_for_file("go").say("survived");
        let gate = Gate::new();
        crew.model.script("ask", [dispatch(held.prompt()), dispatch("again".to_owned()).after(&gate)]);
        thread::scope(|scope| {
            scope.spawn(|| headless(crew, &["@@ask"]));
            wait_until("the job", || crew.project.join("began").exists());
            crew.signal(crew.daemon_pid(), "KILL");
            crew.signal(crew.processes_with("dsh-bridge")[0].pid, "KILL");
            crew.write("go", "");

            // An upgrade leaves the plugin's process behind, on the older build.
            gate.wait_for_arrivals(1);
            let newer = crew.root.join("newer-crew");
            fs_err::copy(env!("CARGO_BIN_EXE_crew"), &newer).unwrap();
            crew_testkit::run(crew.command(&newer).arg("jobs")).success();
            assert_eq!(crew.json(&["daemon", "status"])["program"], json!(newer));
            gate.open();
        });
        let [first, second] = &results(crew, "ask")[..] else { panic!() };
        assert_says(first, &["survived", " · done]"]);
        assert_says(second, &["again", " · done]"]);
    });
}

#[test]
fn dsh_works_without_crew_or_with_one_that_talks_nonsense() {
    with_headless(|crew| {
        crew.add_script("old-crew", "echo '{'; echo null; echo 'error: unrecognized subcommand' >&2; exit 2");
        crew.write(".dsh/skills/own/SKILL.md", "---\nname: own\ndescription: A skill of DSH's own\n---\nText.\n");
        for (command, cause) in [("no-crew", "crew cannot be started"), ("old-crew", "unrecognized subcommand")] {
            configure(crew, &json!({ "command": command }));
            let finished = headless(crew, &["@@alone"]);
            assert_says(&finished.stdout, &["FINAL-alone"]);
            assert_says(&finished.stderr, &[cause, "crew install dsh"]);
            let request = last(crew, "alone");
            assert!(!request.tool_names().contains(&"spawn") && request.contains("A skill of DSH's own"));
        }
    });
}

/// A DSH plugin that adds a provider whose list of models never comes.
const SLOW_PROVIDER: &str = "
import { writeFileSync } from 'node:fs'
export const inject = ['llm']
export function apply({ llm }) {
  const [providers, models] = [llm.listProviders.bind(llm), llm.listModels.bind(llm)]
  llm.listProviders = () => [...providers(), { id: 'slow' }]
  llm.listModels = id => (id === 'slow' ? new Promise(() => writeFileSync('/srv/asked', '')) : models(id))
}";

#[test]
fn a_provider_that_never_lists_its_models_does_not_cost_the_agent_its_briefing() {
    with_headless(|crew| {
        let rows =
            json!([{ "insert": [{ "id": "slow", "name": crew.write(crew.root.join("slow.mjs"), SLOW_PROVIDER) }] }]);
        crew.write(crew.home.join(".dsh/profiles/headless/cordis.patch.yml"), rows.to_string());
        headless(crew, &["@@briefed"]);
        assert!(crew.root.join("asked").exists());
        assert_says(&last(crew, "briefed").user_texts().concat(), &["- fake"]);
    });
}
