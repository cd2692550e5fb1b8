//! Each pinned agent, started directly, follows a script.

use std::time::Duration;

use crew_testkit::{API_KEY, Agent, FakeScript, Step, World, fake_agent_path, run, run_with_input, sealed};
use serde_json::json;

use crate::acp::Acp;

const PROMPT: &str = "@@job";

/// Has the model call `tool`, which prints `ran-42`, and then answer in pieces. `ask` gives what the agent showed.
fn follows_a_script(world: &World, agent: Agent, tool: Step, ask: impl FnOnce() -> String) {
    world.install(agent);
    world.model.require_key(API_KEY);
    world.model.script("job", [tool, Step::text("all is well").paced(3, Duration::from_millis(1))]);
    let shown = ask();
    assert!(shown.contains("all is well"), "{shown}");
    let requests = world.model.requests_for("job");
    assert_eq!(requests.iter().map(|request| request.step).collect::<Vec<_>>(), [0, 1]);
    assert!(requests[1].tool_results()[0].contains("ran-42"));
}

fn headless(world: &World, agent: Agent, tool: Step, args: &[&str]) {
    let ask = || run(world.command(agent.pin().command).args(args).arg(PROMPT)).success().stdout;
    follows_a_script(world, agent, tool, ask);
}

fn shell_tool(name: &str) -> Step {
    Step::tool(name, json!({"command": "echo ran-42", "description": "Print a word"}))
}

#[test]
fn dsh() {
    sealed(|world| {
        headless(world, Agent::Dsh, shell_tool("bash"), &["--profile", "headless"]);
        assert!(world.home.join(".cache/pkg").is_symlink());
    });
}

/// Over ACP, because this release's `headless` profile does not load.
#[test]
fn oldest_dsh() {
    sealed(|world| {
        follows_a_script(world, Agent::OldestDsh, shell_tool("bash"), || {
            let mut dsh = Acp::start(world, world.command("dsh").args(["--profile", "acp"]));
            dsh.initialize();
            let session = dsh.new_session();
            dsh.turn(&session, PROMPT)
        });
    });
}

#[test]
fn claude() {
    sealed(|world| headless(world, Agent::Claude, shell_tool("Bash"), &["-p"]));
}

#[test]
fn codex_in_code_mode() {
    sealed(|world| {
        let tool = Step::code(r#"text(await tools.exec_command({cmd: "echo ran-42"}))"#);
        headless(world, Agent::Codex, tool, &["exec", "--skip-git-repo-check"]);
    });
}

#[test]
fn codex_with_plain_tools() {
    sealed(|world| {
        let tool = Step::tool("exec_command", json!({"cmd": "echo ran-42"}));
        headless(world, Agent::Codex, tool, &["exec", "--skip-git-repo-check", "--model", "gpt-5.5"]);
    });
}

#[test]
fn codex_finds_a_tool_in_its_namespace() {
    sealed(|world| {
        world.install(Agent::Codex);
        world
            .model
            .script("job", [Step::tool_in("collaboration", "list_agents", json!({})), Step::repeat_tool_result()]);
        let listed = run(world.command("codex").args(["exec", "--skip-git-repo-check", PROMPT])).success().json();
        assert!(listed["agents"].is_array(), "{listed}");
    });
}

#[test]
fn grok() {
    sealed(|world| headless(world, Agent::Grok, shell_tool("run_terminal_command"), &["--always-approve", "-p"]));
}

#[test]
fn codebuddy() {
    sealed(|world| headless(world, Agent::CodeBuddy, shell_tool("Bash"), &["--allowedTools", "Bash", "-p"]));
}

#[test]
fn acpx_drives_the_fake_agent() {
    sealed(|world| {
        world.install(Agent::Acpx);
        world.add_program("fake-agent", fake_agent_path());
        let script = FakeScript::new().tool("look", "nothing").ask_permission("touch");
        let mut acpx = world.command("acpx");
        acpx.args(["--agent", "fake-agent", "--approve-all", "--format", "quiet", "exec", "--file", "-"]);
        assert_eq!(run_with_input(&mut acpx, script.prompt()).success().stdout.trim(), "allow");
    });
}

#[test]
fn terminal_interfaces_open_without_a_dialog() {
    sealed(|world| {
        let agents: [(_, &[&str]); 3] = [
            (Agent::Claude, &["claude", "--permission-mode", "default"]),
            (Agent::Codex, &["codex", "--no-daemon"]),
            (Agent::Grok, &["grok"]),
        ];
        for (agent, command) in agents {
            world.install(agent);
            // A prompt given as an argument waits behind any dialog.
            world.tmux(command.iter().chain([&PROMPT])).wait_for_text("FINAL-job");
        }
    });
}

#[test]
fn pip_finds_dsh_offline() {
    sealed(|world| {
        world.offer_dsh_wheel();
        let pin = Agent::Dsh.pin();
        let plan = run(world.command("pip").args(["download", "--dest", "wheels", pin.package])).success();
        assert!(plan.stdout.contains(pin.version), "{plan}");
    });
}
