//! The terminal UIs of the real agents, seated by a host, with a scripted model.

use std::time::Duration;

use crew_testkit::{Agent, Step, assert_has, assert_says};

use super::*;

const ANSWER: &str = "**Done.** 中文\n\n```\n  exact\n```";
const MODEL_MENU: [&str; 7] = ["/", "m", "o", "d", "e", "l", "Enter"];
const MAKE: &str = "touch made; sh -c true";

/// A host with one pane.
struct Desk<'a> {
    crew: Crew<'a>,
    host: Mcp,
    pane: String,
}

fn with_agent(agent: Agent, body: impl FnOnce(Crew)) {
    with_crew(|crew| {
        crew.install(agent);
        // Behind a scripted model, Claude Code's own default mode opens with one more dialog.
        crew.set("workers.claude.pane", json!(["claude", "--permission-mode", "default"]));
        body(crew);
    });
}

impl<'a> Desk<'a> {
    fn new(crew: Crew<'a>, agent: &str, state: &str) -> Self {
        let mut host = crew.mcp(&["--max-wait", "200"]);
        let pane = seat_for(&mut host, agent);
        until(crew, &pane, |look| look["state"] == state);
        Self { crew, host, pane }
    }

    fn send(&mut self, mut arguments: Value) -> Value {
        arguments["pane"] = json!(self.pane);
        self.host.call("crew_send", &arguments)
    }

    fn spawn(&mut self, message: &str) -> String {
        text(&self.send(json!({ "message": message, "run_in_background": true })), "jobId")
    }

    fn result(&mut self, job: &str) -> Value {
        self.host.call("dsh_worker_result", &json!({ "job_id": job, "wait_seconds": 100 }))
    }

    #[track_caller]
    fn assert_answers(&mut self, arguments: Value, answer: &str) {
        assert_has!(self.send(arguments), { "outcome": "done", "settled": true, "exact": true, "output": answer });
    }

    #[track_caller]
    fn assert_refuses(&mut self, words: &[&str]) {
        for background in [false, true] {
            let refusal = self.send(json!({ "message": "a task @@refused", "run_in_background": background }));
            assert_says(&refusal["error"], &[&["nothing was sent"], words].concat());
        }
        assert!(self.crew.model.requests_for("refused").is_empty());
    }

    #[track_caller]
    fn assert_dialog_refuses(&mut self, option: Option<&str>) {
        let is_drawn = |look: &Value| option.is_none_or(|option| look["highlighted"].to_string().contains(option));
        until(self.crew, &self.pane, |look| look["state"] == "blocked" && is_drawn(look));
        let choice = option.map_or_default(|option| format!("Enter would choose: {option}"));
        self.assert_refuses(&["waits for an answer", &choice]);
    }

    /// A conversation through everything that a turn can do. `command` is a tool call that needs approval.
    fn converse(&mut self, command: Step, first_option: &str, approve: &[&str]) {
        let crew = self.crew;
        let model = &crew.model;
        for name in ["front", "back"] {
            model.script(name, [Step::text(format!("{ANSWER}\n{name}")).delay(Duration::from_secs(10))]);
        }
        let task = |name: &str| format!("first line\n  second line @@{name}");
        self.assert_answers(json!({ "message": task("front") }), &format!("{ANSWER}\nfront"));
        let job = self.spawn(&task("back"));
        assert_has!(self.result(&job), { "status": "done", "result": format!("{ANSWER}\nback"), "pane": self.pane });
        for name in ["front", "back"] {
            assert!(model.requests_for(name)[0].user_texts().concat().contains(&task(name)));
        }
        let long = format!("{}@@long", "a line of a long task\n".repeat(300));
        self.assert_answers(json!({ "message": long }), "FINAL-long");

        model.script("ask", [command]);
        let job = self.spawn("run it @@ask");
        assert_has!(self.result(&job), { "status": "needs_input" });
        self.assert_dialog_refuses(Some(first_option));
        assert!(!crew.project.join("made").exists());
        self.assert_answers(json!({ "keys": approve }), "FINAL-ask");
        assert!(crew.project.join("made").exists());
        assert_has!(crew.wait_until(&job, |job| job["status"] == "done"), { "result": "FINAL-ask" });

        model.script("hang", [Step::never()]);
        let job = self.spawn("never\nends @@hang");
        model.wait_for_requests("hang", 1);
        assert_has!(self.host.call("dsh_worker_cancel", &json!({ "job_id": job })), { "status": "cancelled" });
        self.assert_answers(json!({ "message": "next @@next" }), "FINAL-next");
        assert!(!model.requests_for("next")[0].contains("@@hangnext"));

        model.script("fail", [Step::error(400, "scripted trouble")]);
        let failed = self.send(json!({ "message": "go @@fail" }));
        assert_has!(failed, { "outcome": "failed" });
        assert_says(&failed["output"], &["scripted trouble"]);

        // A person types, and leaves it unsent. The agents switch on other encodings of the detach key.
        let person = crew.tmux(["crew", "pane", "attach", &self.pane]);
        person.wait_for_text("scripted trouble");
        person.type_text("half a thought");
        person.wait_for_text("half a thought");
        self.assert_refuses(&["unsent text"]);
        person.press(&["C-]"]);
        assert_eq!(person.wait_for_exit(), Some(0));
        self.send(json!({ "keys": ["Ctrl-C"] }));
    }

    /// Opens a menu, which no agent reports, and dismisses the pane in it.
    fn leave_in_menu(mut self, keys: &[&str]) {
        self.send(json!({ "keys": keys }));
        self.assert_dialog_refuses(None);
        assert_has!(self.host.call("crew_dismiss", &json!({ "pane": self.pane })), { "closed": true });
        let mut left = self.crew.processes();
        left.retain(|process| ["daemon run", "crew mcp", "tmux"].iter().all(|own| !process.command.contains(own)));
        left.retain(|process| !process.command.contains("pane run"));
        assert_eq!(left, []);
    }
}

#[test]
fn claude_converses() {
    with_agent(Agent::Claude, |crew| {
        let mut desk = Desk::new(crew, "claude", "idle");
        desk.converse(Step::tool("Bash", json!({ "command": MAKE })), "1. Yes", &["Enter"]);
        desk.leave_in_menu(&MODEL_MENU);
    });
}

#[test]
fn codex_converses() {
    with_agent(Agent::Codex, |crew| {
        let mut desk = Desk::new(crew, "codex", "idle");
        let call = json!({ "cmd": MAKE, "sandbox_permissions": "require_escalated", "justification": "why" });
        desk.converse(Step::code(format!("text(await tools.exec_command({call}))")), "1. Yes", &["y"]);
        desk.leave_in_menu(&MODEL_MENU);
        assert!(!crew.read(crew.home.join(".codex/config.toml")).contains("notify"));
    });
}

#[test]
fn grok_converses() {
    with_agent(Agent::Grok, |crew| {
        let mut desk = Desk::new(crew, "grok", "idle");
        let command = Step::tool("run_terminal_command", json!({ "command": MAKE, "description": "make" }));
        desk.converse(command, "Yes, and don't ask again", &["Down", "Enter"]);
        desk.leave_in_menu(&["Ctrl-P"]);
    });
}

/// Seats an agent that opens with a dialog, answers it, and has the agent work.
fn pass_dialog(crew: Crew, agent: &str, highlighted: Option<&str>, answer: &[&str]) {
    let mut desk = Desk::new(crew, agent, "blocked");
    desk.assert_dialog_refuses(highlighted);
    desk.send(json!({ "keys": answer }));
    until(crew, &desk.pane, |look| look["state"] == "idle");
    desk.assert_answers(json!({ "message": "now @@now" }), "FINAL-now");
}

fn edit(crew: Crew, file: &str, from: &str, to: &str) {
    let file = crew.home.join(file);
    crew.write(&file, crew.read(&file).replacen(from, to, 1));
}

#[test]
fn claudes_trust_dialog_refuses_a_task() {
    with_agent(Agent::Claude, |crew| {
        edit(crew, ".claude.json", "hasTrustDialogAccepted", "other");
        pass_dialog(crew, "claude", Some("No, exit"), &["Down", "Enter"]);
    });
}

#[test]
fn claudes_key_dialog_refuses_a_task() {
    with_agent(Agent::Claude, |crew| {
        edit(crew, ".claude.json", "customApiKeyResponses", "other");
        pass_dialog(crew, "claude", Some("No (recommended)"), &["Up", "Enter"]);
    });
}

#[test]
fn codexs_trust_dialog_refuses_a_task() {
    with_agent(Agent::Codex, |crew| {
        crew.commit_all();
        edit(crew, ".codex/config.toml", "[projects.\"/", "[projects.\"/other/");
        pass_dialog(crew, "codex", Some("1. Trust and continue"), &["Enter"]);
    });
}

#[test]
fn codexs_upgrade_dialog_refuses_a_task() {
    with_agent(Agent::Codex, |crew| {
        edit(crew, ".codex/config.toml", "", "model = \"gpt-5.5\"\n");
        pass_dialog(crew, "codex", Some("1. Try new model"), &["Down", "Enter"]);
    });
}

#[test]
fn groks_trust_dialog_refuses_a_task() {
    with_agent(Agent::Grok, |crew| {
        let hooks = json!({ "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "true" }] }] } });
        crew.write(".grok/hooks/project.json", hooks.to_string());
        pass_dialog(crew, "grok", None, &["y"]);
    });
}
