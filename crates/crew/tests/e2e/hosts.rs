//! The real hosts, after nothing but `crew install`.

use std::time::{Duration, Instant};

use crew_testkit::{
    Agent, Crew, FakeScript, Gate, Request, Step, Tmux, Usage, assert_has, assert_says, id_of, run, wait_for,
    wait_until,
};
use serde_json::{Value, json};

use crate::dsh::{bash, with_dsh};
use crate::with_crew;

const HOSTS: [Host; 3] = [Host::Claude, Host::Codex, Host::Grok];
/// More than any script here takes.
const STEPS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Host {
    Claude,
    Codex,
    Grok,
}

impl Host {
    fn call(self, tool: &str, arguments: Value) -> Step {
        match self {
            Self::Claude => Step::tool(&format!("mcp__plugin_dsh-crew_dsh-crew__{tool}"), arguments),
            Self::Codex => Step::tool_in("mcp__dsh_crew", tool, arguments),
            Self::Grok => {
                Step::tool("use_tool", json!({ "tool_name": format!("dsh-crew__{tool}"), "tool_input": arguments }))
            }
        }
    }

    /// Starts `ds-flash`, and says its closing line once that has come back.
    fn summon(self, prompt: &str) -> Vec<Step> {
        let start = match self {
            Self::Claude => Step::tool(
                "Agent",
                json!({ "subagent_type": "dsh-crew:ds-flash", "description": "Pass it on", "prompt": prompt }),
            ),
            Self::Codex => Step::tool_in(
                "collaboration",
                "spawn_agent",
                json!({ "task_name": "pass", "message": prompt, "agent_type": "ds-flash", "fork_turns": "none" }),
            ),
            Self::Grok => Step::tool(
                "spawn_subagent",
                json!({ "subagent_type": "ds-flash", "description": "Pass it on", "prompt": prompt, "background": false }),
            ),
        };
        let relay = Step::from_request(move |request| {
            let heard = [request.tool_results(), request.user_texts()].concat().join("\n");
            match heard.rfind("SHELL SAYS") {
                None if self == Self::Codex => Step::tool_in("collaboration", "wait_agent", json!({})),
                place => Step::text(&heard[place.unwrap_or(0)..]),
            }
        });
        [vec![start], vec![relay; STEPS]].concat()
    }

    /// Does what the shell's prompt says, as a model would.
    fn shell(self, start: Value) -> Vec<Step> {
        let wait = Step::from_request(move |request| match last_reply(request) {
            job if job["status"] == "running" => {
                // The first wait times out, so that the subagent sees a running job's progress.
                let wait_seconds = if request.step == 1 { 1 } else { 55 };
                self.call("dsh_worker_result", json!({ "job_id": job["id"], "wait_seconds": wait_seconds }))
            }
            end => Step::text(format!("SHELL SAYS {} {} {}", end["id"], end["result"], end["code"])),
        });
        [vec![self.call("dsh_spawn_worker", start)], vec![wait; STEPS]].concat()
    }

    /// Runs one headless session with no approval but what `crew install` gave, and returns what it printed.
    fn ask(self, crew: Crew, prompt: &str) -> String {
        let (program, options): (_, &[_]) = match self {
            Self::Claude => ("claude", &["-p"]),
            Self::Codex => ("codex", &["exec", "--skip-git-repo-check"]),
            Self::Grok => ("grok", &["--allow", "Task", "-p"]),
        };
        let mut host = crew.command(program);
        run(host.args(options).arg(prompt).env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")).success().stdout
    }
}

/// The JSON that crew's last tool call gave. Some hosts put words around it.
fn last_reply(request: &Request) -> Value {
    let result = request.tool_results().pop().unwrap_or_default();
    let mut values = serde_json::Deserializer::from_str(&result[result.find('{').unwrap_or(0)..]).into_iter();
    values.next().and_then(Result::ok).unwrap_or_else(|| json!({ "code": result }))
}

fn install(crew: Crew, hosts: &[Agent]) {
    for host in hosts {
        crew.install(*host);
    }
    crew.cli(&["install", "all"]).success();
}

/// A step that DSH has to ask a person about.
fn write_outside(name: &str) -> Step {
    let escalation = json!({
        "command": format!("touch ../{name}"), "description": "write outside",
        "sandbox_permissions": "danger-full-access", "justification": "The sandbox forbids it",
    });
    Step::tool("bash", escalation)
}

/// A dialog passes over keys for a moment after it has opened.
fn press_until(tui: &Tmux, key: &str, shown: &str) {
    wait_until(shown, || {
        tui.press(&[key]);
        let pressed = Instant::now();
        wait_for("the screen to change", || {
            let is_shown = tui.screen().contains(shown);
            (is_shown || pressed.elapsed() > Duration::from_secs(2)).then_some(is_shown)
        })
    });
}

#[test]
fn each_host_delegates_a_job_to_dsh_directly_and_through_its_shell() {
    with_dsh(|crew| {
        install(crew, &[Agent::Claude, Agent::Codex, Agent::Grok]);
        let (gate, first_wait_gate) = (Gate::new(), Gate::new());
        let task = |name: &str| {
            let answer = Step::text(format!("DSH did {name}.")).after(&gate);
            crew.model.script(&format!("work_{name}"), [bash(&format!("echo made > {name}")), answer]);
            json!({ "task": format!("@@work_{name}"), "tier": "flash", "allow_concurrent_cwd": true })
        };
        let mut sessions = Vec::new();
        for host in HOSTS {
            let [direct, parent, shell] = ["direct", "parent", "shell"].map(|role| format!("{host:?}_{role}"));
            crew.model.script(&direct, [host.call("dsh_run_worker", task(&direct)), Step::repeat_tool_result()]);
            crew.model.script(&parent, host.summon(&format!("@@{shell}")));
            let mut steps = host.shell(task(&shell));
            steps[1] = steps[1].clone().after(&first_wait_gate);
            crew.model.script(&shell, steps);
            sessions.extend([(host, direct.clone(), direct), (host, parent, shell)]);
        }

        let answers: Vec<_> = std::thread::scope(|scope| {
            let mut running = Vec::new();
            for (host, script, _) in &sessions {
                running.push(scope.spawn(move || host.ask(crew, &format!("@@{script}"))));
                // One at a time, since Codex gives a server only a moment to start.
                gate.wait_for_arrivals(running.len());
            }
            first_wait_gate.open();
            for host in HOSTS {
                let script = format!("{host:?}_shell");
                wait_until("a subagent's wait to time out", || crew.model.requests_for(&script).len() > 2);
            }
            gate.open();
            running.into_iter().map(|session| session.join().unwrap()).collect()
        });

        let jobs = crew.json(&["jobs"]);
        assert_eq!(jobs.as_array().unwrap().len(), sessions.len());
        for ((host, script, name), answer) in sessions.iter().zip(answers) {
            let job = jobs.as_array().unwrap().iter().find(|job| job["task"] == format!("@@work_{name}")).unwrap();
            let job = crew.show(id_of(job));
            let source = ["claude-code", "codex", "grok"][*host as usize];
            assert_has!(job, { "status": "done", "source": source, "mode": "standalone", "model": "deepseek-flash" });
            assert_eq!(crew.read(name), "made\n");
            assert_says(&answer, &[id_of(&job), &format!("DSH did {name}.")]);

            let requests = crew.model.requests_for(name);
            if script == name {
                assert!(requests[0].contains("dsh-crew hands work to other coding agents"), "{host:?}");
                assert_eq!(requests.len(), 2, "{host:?} was not kept waiting in one call");
            } else {
                assert!(requests[0].contains("You are ds-flash."), "{host:?}");
                // What the shell restates between two slices.
                assert_has!(last_reply(&requests[2]), { "status": "running", "step": 2, "tokens": { "output": 20 } });
            }
        }
        assert!(crew.runners().len() <= HOSTS.len(), "the sessions of one host share a DSH");
        let shell = &crew.model.requests_for("Claude_shell")[0];
        let is_allowed = |tool: &&str| tool.contains("dsh-crew") || *tool == "DeferredToolPlaceholder";
        assert!(shell.tool_names().iter().all(is_allowed), "{:?}", shell.tool_names());
    });
}

/// Several hosts end a tool call after 60 seconds by default. Shortening the installed value shows that it is the
/// setting which each host reads, without a test that waits for a minute.
#[test]
fn each_host_uses_the_installed_tool_timeout() {
    with_crew(|crew| {
        install(crew, &[Agent::Claude, Agent::Codex, Agent::Grok]);
        let shorten =
            r#"grep -rlE '(timeout": |tool_timeout_sec = )3660' . | xargs -t sed -i -E 's/\b3660(000)?\b/2\1/'"#;
        run(crew.command("sh").args(["-c", shorten]).current_dir(&crew.home)).success();
        for host in HOSTS {
            let task = FakeScript::new().hang().prompt();
            let arguments = json!({ "task": task, "worker": "fake", "access": "read-only" });
            let script = format!("{host:?}");
            crew.model.script(&script, [host.call("dsh_run_worker", arguments), Step::repeat_tool_result()]);
            let answer = host.ask(crew, &format!("@@{script}")).to_lowercase();
            assert!(answer.contains("timed out"), "{host:?}: {answer}");
        }
    });
}

#[test]
fn off_stops_a_session_and_its_subagents_and_no_other_session() {
    with_crew(|crew| {
        install(crew, &[Agent::Claude, Agent::Codex, Agent::Grok]);
        let start = || json!({ "task": "echo", "worker": "fake" });
        for (host, command) in HOSTS.into_iter().zip(["/dsh-crew:off", "$dsh-off", "/dsh-off"]) {
            let [off, shell, on] = ["off", "shell", "on"].map(|role| format!("{host:?}_{role}"));
            let switch = |enabled: bool| host.call("dsh_worker_config", json!({ "enabled": enabled }));
            let dispatch = || host.call("dsh_run_worker", start());
            crew.model.script(&off, [vec![switch(false), dispatch()], host.summon(&format!("@@{shell}"))].concat());
            crew.model.script(&shell, host.shell(start()));
            crew.model.script(&on, [dispatch(), switch(false), switch(true), dispatch()]);

            assert_says(&host.ask(crew, &format!("{command} @@{off}")), &[r#"SHELL SAYS null null "disabled""#]);
            let requests = crew.model.requests_for(&off);
            assert!(requests[0].contains("with `enabled: false`"), "{host:?} did not expand {command}");
            assert_has!(last_reply(&requests[2]), { "code": "disabled" });

            host.ask(crew, &format!("@@{on}"));
            let requests = crew.model.requests_for(&on);
            assert_has!(json!([last_reply(&requests[1]), last_reply(&requests[4])]), [{ "status": "done" }, { "status": "done" }]);
        }
    });
}

#[test]
fn claude_codes_screen_shows_progress_and_puts_permission_requests_to_the_person() {
    with_dsh(|crew| {
        install(crew, &[Agent::Claude]);
        let slow = bash("until [ -e go ]; do sleep 0.1; done").usage(Usage { input: 21_700, output: 606, cached: 0 });
        // One more than Claude Code lets a single call ask.
        let files: Vec<_> = (1..=11).map(|number| format!("file-{number}.txt")).collect();
        let asking = files.iter().map(|file| write_outside(file));
        crew.model.script("work", [slow].into_iter().chain(asking).chain([Step::text("DSH is done.")]));
        let wait_again = Step::from_request(|request| {
            Host::Claude.call("dsh_worker_result", json!({ "job_id": last_reply(request)["id"], "wait_seconds": 600 }))
        });
        let answer = Step::from_request(|request| Step::text(last_reply(request)["result"].to_string()));
        let call = Host::Claude.call("dsh_run_worker", json!({ "task": "@@work", "tier": "pro" }));
        crew.model.script("host", [call, wait_again, answer]);

        let tui = crew.tmux(["claude", "--permission-mode", "default"]);
        tui.resize(80, 40);
        // The status line, with no job yet.
        tui.wait_for_text("] project");
        tui.type_text("@@host now");
        tui.wait_for_text("@@host now");
        tui.press(&["Enter"]);
        tui.wait_for_text("dsh:pro · step 1 · bash · 21.7k/606 tokens");
        assert_says(&tui.wait_for_text("s 21.7k/606 | ["), &["⚙dsh 1▶pro "]);

        crew.write("go", "");
        for file in &files {
            let dialog: String = tui.wait_for_text(&format!("touch ../{file}")).split_whitespace().collect();
            assert_says(&dialog, &["dsh:pro(job-", r#""justification":"Thesandboxforbidsit"}"#]);
            // The first is accepted with the switch left at No.
            if *file != files[0] {
                press_until(&tui, "Space", "Allow this step*:  Yes");
            }
            press_until(&tui, "Down", "❯ Accept");
            // Claude Code drops a key that comes right after a redraw. Only this dialog may get a second one.
            let mut pressed_at = None::<Instant>;
            wait_until("the dialog to close", || {
                let screen = tui.screen();
                let is_open = screen.contains(&format!("touch ../{file}")) && screen.contains("❯ Accept");
                if is_open && pressed_at.is_none_or(|at| at.elapsed().as_secs() >= 3) {
                    tui.press(&["Enter"]);
                    pressed_at = Some(Instant::now());
                }
                !is_open && pressed_at.is_some()
            });
        }
        tui.wait_for_text("DSH is done.");
        tui.wait_for_text("⚙dsh ✓1 | [");
        let missing: Vec<_> = files.iter().filter(|file| !crew.root.join(file).exists()).collect();
        assert_eq!(missing, [&files[0]]);
        let requests = crew.model.requests_for("host");
        assert_says(&last_reply(&requests[1])["note"], &["wait again at once"]);
        assert_eq!(last_reply(&requests[2])["receipt"]["denied"].as_array().unwrap().len(), 1);
    });
}

#[test]
fn a_permission_request_that_headless_claude_code_dismisses_waits_for_crew_approve() {
    with_dsh(|crew| {
        install(crew, &[Agent::Claude]);
        crew.model.script("work", [write_outside("allowed"), Step::text("Allowed at last.")]);
        let call = Host::Claude.call("dsh_run_worker", json!({ "task": "@@work" }));
        crew.model.script("host", [call, Step::repeat_tool_result()]);

        let job: Value = serde_json::from_str(&Host::Claude.ask(crew, "@@host")).unwrap();
        assert_has!(job, { "status": "needs_input", "question": { "answered_by": "person" } });
        assert_says(&job["note"], &[&format!("crew approve {}", id_of(&job))]);
        assert!(!crew.root.join("allowed").exists());

        crew.cli(&["approve", id_of(&job)]).success();
        assert_has!(crew.wait(id_of(&job)), { "status": "done", "result": "Allowed at last." });
        assert!(crew.root.join("allowed").exists());
    });
}
