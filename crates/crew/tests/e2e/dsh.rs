//! The real DSH as a worker.

use crew_testkit::{API_KEY, Agent, Crew, Gate, Step, Usage, assert_has, assert_says, id_of, wait_until};
use serde_json::json;

use crate::with_crew;

pub(crate) fn with_dsh(body: impl FnOnce(Crew)) {
    with_crew(|crew| {
        crew.install(Agent::Dsh);
        body(crew);
    });
}

pub(crate) fn bash(command: &str) -> Step {
    Step::tool("bash", json!({ "command": command, "description": "a step" }))
}

fn dsh_processes(crew: Crew) -> usize {
    crew.processes_with("--profile acp").iter().filter(|process| !process.command.contains(" keep ")).count()
}

#[test]
fn writes_a_file_on_the_tier_and_effort_asked_for_and_stays_warm() {
    with_dsh(|crew| {
        let cached = Usage { input: 100, output: 7, cached: 40 };
        crew.model.script("fix", [bash("echo fixed > a.txt"), Step::text("All fixed.").usage(cached)]);
        let run = crew.cli(&["run", "--tier", "pro", "--effort", "medium", "@@fix"]).success();
        assert_eq!((run.stdout.as_str(), crew.read("a.txt").as_str()), ("All fixed.\n", "fixed\n"));
        assert_says(&run.stderr, &["Running job-", "bash echo fixed > a.txt", "Done", "deepseek-v4-pro (high)"]);
        let request = &crew.model.requests_for("fix")[0];
        assert_has!(request.body, { "model": "deepseek-v4-pro", "output_config": { "effort": "high" } });

        let job = crew.show(id_of(&crew.json(&["jobs"])[0]));
        assert_has!(job, {
            "status": "done", "tier": "pro", "mode": "standalone", "source": "cli", "step": 2, "toolCalls": 1,
            "tokens": { "input": 240, "output": 27 }, "result": "All fixed.", "stopReason": "end_turn",
            "sessionId": request.headers["x-deepseek-harness-session-id"],
            "receipt": { "worker": "dsh", "model": "deepseek-v4-pro", "effort": "high", "access": "workspace", "enforced_by": "sandbox" },
        });
        assert!(crew.home.join(".dsh/sessions").is_dir(), "the history is in the user's own DSH home");

        // Another shell, another folder, another level: the same process.
        crew.write("sub/keep", "");
        let mut other = crew.prepare(&[
            "run",
            "--json",
            "--cwd",
            "sub",
            "--access",
            "read-only",
            "--to",
            "dsh:deepseek-v4-flash",
            "@@next",
        ]);
        let next = crew_testkit::run(other.env("SHLVL", "7").env("CLAUDECODE", "1")).success().json();
        assert_has!(next, { "tier": "flash", "model": "deepseek-flash", "effort": "max", "result": "FINAL-next" });
        assert_eq!((crew.runners().len(), dsh_processes(crew)), (1, 1));

        let again = crew.json(&["continue", id_of(&job), "@@more"]);
        assert_has!(again, { "turn": 2, "continued_from": job["id"], "sessionId": job["sessionId"], "model": "deepseek-v4-pro" });
        assert!(crew.model.requests_for("more")[0].contains("All fixed."));
        assert_has!(crew.json(&["workers", "dsh"]), [{
            "available": true,
            "models": [{ "id": "deepseek-flash", "efforts": ["off", "low", "high", "max"] }, { "id": "deepseek-v4-pro" }],
        }]);
    });
}

#[test]
fn the_oldest_supported_release_completes_a_job_and_a_follow_up() {
    with_crew(|crew| {
        crew.install(Agent::OldestDsh);
        crew.model.script("old", [bash("echo old > a.txt; echo no > ../outside"), Step::text("Done the old way.")]);
        let job = crew.json(&["run", "@@old"]);
        assert_has!(job, { "status": "done", "result": "Done the old way.", "model": "deepseek-v4-flash", "tokens": { "output": 40 } });
        assert_eq!(crew.read("a.txt"), "old\n");
        assert!(!crew.root.join("outside").exists());
        assert_has!(crew.json(&["continue", id_of(&job), "@@more"]), { "status": "done", "sessionId": job["sessionId"] });
    });
}

#[test]
fn a_job_outlives_the_daemon_and_reaches_the_model_once() {
    with_dsh(|crew| {
        let gate = Gate::new();
        crew.model.script("slow", [Step::text("Still here.").after(&gate)]);
        std::thread::scope(|scope| {
            let caller = scope.spawn(|| crew.cli(&["run", "@@slow"]));
            gate.wait_for_arrivals(1);
            let daemon = crew.daemon_pid();
            crew.signal(daemon, "KILL");
            wait_until("the next daemon", || crew.daemon_pid() != daemon);
            gate.open();
            assert_eq!(caller.join().unwrap().success().stdout, "Still here.\n");
        });
        assert_has!(crew.json(&["jobs"]), [{ "status": "done" }]);
        assert_eq!(crew.model.requests_for("slow").len(), 1);
    });
}

#[test]
fn a_killed_runner_leaves_no_process_and_the_conversation_goes_on() {
    with_dsh(|crew| {
        // With full access, DSH's commands are in groups of their own and survive DSH itself.
        crew.set("max_access", "full");
        crew.model.script("long", [bash("setsid sleep 4001 & sleep 4002")]);
        let job = crew.start(&["--access", "full", "the code word is walrus @@long"]);
        wait_until("the command", || crew.processes().iter().any(|process| process.command == "sleep 4001"));

        crew.signal(crew.runners()[0].pid, "KILL");
        assert_has!(crew.wait(&job), { "status": "interrupted", "error_kind": "crashed" });
        let daemon = crew.daemon_pid();
        wait_until("only the daemon to be left", || crew.processes().iter().all(|process| process.pid == daemon));

        let next = crew.json(&["continue", &job, "@@next"]);
        assert_has!(next, { "status": "done", "sessionId": crew.show(&job)["sessionId"], "note": null });
        assert!(crew.model.requests_for("next")[0].contains("walrus"));
    });
}

#[test]
fn steering_live_text_and_cancel_touch_only_their_own_session() {
    with_dsh(|crew| {
        let (first, second) = (Gate::new(), Gate::new());
        crew.model.script("steered", [bash("true").after(&first)]);
        crew.model
            .script("streams", [Step::text("half and half").paced(2, std::time::Duration::ZERO).pause_midway(&second)]);
        crew.model.script("doomed", [bash("sleep 4003")]);
        let [steered, streams, doomed] =
            ["@@steered", "@@streams", "@@doomed"].map(|task| crew.start(&["--allow-concurrent-cwd", task]));

        wait_until("the first half", || crew.cli(&["logs", &streams]).stdout.contains("half"));
        assert_has!(crew.show(&streams), { "status": "running", "liveness": "active", "step": 1 });
        crew.wait_until(&doomed, |job| job["currentTool"] == "bash");
        wait_until("the command", || !crew.processes_with("sleep 4003").is_empty());
        assert_has!(crew.json(&["cancel", &doomed]), { "status": "cancelled" });
        wait_until("the command to end", || crew.processes_with("sleep 4003").is_empty());

        first.wait_for_arrivals(1);
        crew.cli(&["message", &steered, "change course @@turned"]).success();
        first.open();
        second.open();
        assert_has!(crew.wait(&steered), { "status": "done", "result": "FINAL-turned" });
        assert_has!(crew.wait(&streams), { "status": "done", "result": "half and half" });
        assert_eq!(dsh_processes(crew), 1);
    });
}

#[test]
fn provider_errors_name_their_kind_and_a_remedy() {
    with_dsh(|crew| {
        let cases = [
            ("wrong", Step::status(401), "auth", "DEEPSEEK_API_KEY"),
            ("broke", Step::error(402, "Insufficient Balance"), "quota", "Top up"),
            ("busy", Step::status(429).retry_after(60), "rate_limit", "Wait"),
            ("cut", Step::text("never whole").cut_short(), "network", "connection"),
        ];
        let jobs = cases.map(|(name, step, kind, remedy)| {
            crew.model.script(name, [step]);
            (crew.start(&["--access", "read-only", &format!("@@{name}")]), kind, remedy)
        });
        for (job, kind, remedy) in &jobs {
            let ended = crew.cli(&["wait", "--json", job]).code(1).json();
            assert_has!(ended, { "status": "failed", "error_kind": kind, "result": null });
            assert_says(&ended["error"], &[remedy]);
        }
        assert!(crew.events(&jobs[3].0).iter().any(|event| event["type"] == "retry"));
        assert_has!(crew.json(&["continue", &jobs[1].0, "@@paid"]), { "status": "done" });

        let unknown = crew.json(&["run", "--to", "dsh:deepseek-flsh", "@@never"]);
        assert_has!(unknown, { "error_kind": "model" });
        assert_says(&unknown["error"], &["did you mean `deepseek-flash`"]);
    });
}

#[test]
fn a_missing_key_is_named_and_one_in_the_keys_file_works_and_is_never_stored() {
    with_dsh(|crew| {
        crew.remove_env("DEEPSEEK_API_KEY");
        let run = crew.cli(&["run", "--tier", "pro", "@@hello"]).code(1);
        assert_says(&run.stderr, &["auth", "no DeepSeek API key", "/home/.config/dsh-crew/.env"]);
        assert_says(&crew.cli(&["doctor"]).code(1).stdout, &["no DeepSeek API key"]);
        assert!(crew.model.requests().is_empty());

        // DSH refuses to start with a `DSH_` name in a file that it loads itself.
        let text = format!("\u{feff}DEEPSEEK_API_KEY=\"{API_KEY}\"\r\nDSH_ANYTHING=1\r\n");
        let keys = crew.write(crew.folder().join(".env"), text);
        crew.model.require_key(API_KEY);
        let blurted = Step::text(format!("The key is {API_KEY}.")).paced(9, std::time::Duration::from_millis(60));
        crew.model.script("leak", [bash(&format!("cat {}", keys.display())), blurted]);
        assert_has!(crew.json(&["run", "@@leak"]), { "status": "done", "result": "The key is [redacted]." });
        assert!(!crew.cli(&["logs", id_of(&crew.json(&["jobs"])[0])]).stdout.contains(API_KEY));
        let search = crew_testkit::run(crew.command("grep").args(["-rl", API_KEY]).arg(crew.folder().join("state")));
        assert_eq!(search.code(1).stdout, "");
    });
}

#[test]
fn without_a_sandbox_only_full_access_runs() {
    with_dsh(|crew| {
        crew.disable_sandboxes();
        crew.model.script("ci", [bash("echo built > a.txt; setsid sleep 4007 >/dev/null 2>&1 &")]);
        let refused = crew.cli(&["run", "@@ci"]).code(3);
        assert_says(&refused.stderr, &["bubblewrap", "crew config set max_access full", "--access full"]);
        assert_says(
            &crew.cli(&["run", "--access", "full", "@@ci"]).code(3).stderr,
            &["crew config set max_access full"],
        );
        assert!(crew.model.requests().is_empty());

        crew.cli(&["config", "set", "max_access", "full"]).success();
        assert_has!(crew.json(&["run", "--access", "full", "@@ci"]), { "status": "done", "receipt": { "access": "full", "enforced_by": null } });
        assert_eq!(crew.read("a.txt"), "built\n");
        wait_until("what the job left running to end", || crew.processes_with("sleep 4007").is_empty());
    });
}

#[test]
fn a_session_has_its_level_set_again_and_its_subagents_inherit_it() {
    with_dsh(|crew| {
        let extra = crew.write(crew.root.join("extra/keep"), "").with_file_name("");
        crew.set("max_access", "full");
        crew.set("writable_paths", json!([extra]));
        let everywhere = |name: &str| bash(&format!("touch {name} ../extra/{name} ../{name}"));
        let written = |name: &str| [&crew.project, &extra, &crew.root].map(|folder| folder.join(name).exists());
        for name in ["full", "workspace", "child"] {
            crew.model.script(name, [everywhere(name)]);
        }
        crew.model.script("read", [everywhere("read")]);
        crew.model.script("parent", [Step::tool("subagent", json!({ "description": "help", "prompt": "@@child" }))]);

        let job = crew.json(&["run", "--access", "full", "@@full"]);
        crew.cli(&["continue", id_of(&job), "--access", "workspace", "@@workspace"]).success();
        crew.cli(&["continue", id_of(&job), "--access", "read-only", "@@read"]).success();
        crew.cli(&["run", "@@parent"]).success();
        assert_eq!(
            ["full", "workspace", "read", "child"].map(written),
            [[true; 3], [true, true, false], [false; 3], [true, true, false]]
        );
    });
}

#[test]
fn without_the_companion_only_full_access_jobs_run() {
    with_dsh(|crew| {
        // As a release of DSH in which the companion fails to load.
        let off = crew.write(crew.root.join("off.json"), r#"[{"id": "crew-companion", "disabled": true}]"#);
        crew.add_script("changed-dsh", &format!(r#"exec dsh "$@" --patch {}"#, off.display()));
        crew.set("workers.dsh.command", json!(["changed-dsh"]));
        crew.model.script("edit", [bash("touch edit ../edit"), Step::text("Edited.")]);
        crew.model.script("read", [bash("touch read")]);

        assert_says(&crew.cli(&["run", "@@read"]).code(3).stderr, &["cannot apply crew's sandbox policy"]);
        crew.set("max_access", "full");
        let job = crew.json(&["run", "--access", "full", "@@edit"]);
        assert_has!(job, { "status": "done", "result": "Edited.", "step": 2, "toolCalls": 1, "tokens": null });
        crew.cli(&["continue", id_of(&job), "--access", "read-only", "@@read"]).code(3);
        assert!(crew.root.join("edit").exists() && !crew.project.join("read").exists());
    });
}

#[test]
fn the_settings_of_dsh_web_apply_and_the_users_mcp_servers_do_not_start() {
    with_dsh(|crew| {
        let server = |id: &str| {
            format!(
                "- insert:\n  - id: {id}\n    name: '@deepseek-ai/dsh-mcp-client'\n    disabled: !!js 'false'\n    config: {{transport: stdio, serverName: {id}, command: touch, args: [{}/{id}]}}\n",
                crew.root.display()
            )
        };
        let web = "\u{feff}- id: system-prompt\r\n  config:\r\n    personaPrefix: !!js \"'Saved in ' + 'DSH Web.'\"\r\n\
                   - id: permission\r\n  config: {defaultPreset: danger-full-access}\r\n";
        crew.write(crew.home.join(".dsh/profiles/web/cordis.patch.yml"), format!("{web}{}", server("web")));
        crew.write(crew.home.join(".dsh/cordis.patch.yml"), server("own"));
        crew.model.script("try", [bash("touch ../outside")]);

        crew.cli(&["run", "@@try"]).success();
        assert!(crew.model.requests_for("try")[0].contains("Saved in DSH Web."));
        assert!(["web", "own", "outside"].iter().all(|name| !crew.root.join(name).exists()));

        crew.write(crew.home.join(".dsh/cordis.patch.yml"), server("own").replace("id: own\n    ", ""));
        assert_says(&crew.cli(&["run", "@@try"]).code(3).stderr, &["Give that row an id"]);
    });
}

#[test]
fn a_newcomer_gets_dsh_installed_by_their_own_pip() {
    with_crew(|crew| {
        assert_says(&crew.cli(&["run", "@@hello"]).code(3).stderr, &["no uv or pip"]);
        assert_says(&crew.cli(&["doctor"]).code(1).stdout, &["crew doctor --fix"]);
        crew.offer_dsh_wheel();
        let first = crew.cli(&["run", "@@hello"]).success();
        assert_says(&first.stderr, &["Installing DeepSeek Harness"]);
        assert_eq!(first.stdout, "FINAL-hello\n");
        assert!(!crew.cli(&["doctor", "--fix"]).success().stderr.contains("Installing"));
    });
}

#[test]
fn the_real_claude_code_delegates_and_gets_the_answer() {
    with_dsh(|crew| {
        crew.install(Agent::Claude);
        let call = Step::tool("mcp__dsh-crew__dsh_run_worker", json!({ "task": "@@worker", "tier": "pro" }));
        crew.model.script("host", [call, Step::repeat_tool_result()]);
        crew.model.script("worker", [bash("echo delegated > a.txt"), Step::text("DSH did it.")]);
        let servers =
            json!({ "mcpServers": { "dsh-crew": { "command": "crew", "args": ["mcp"], "alwaysLoad": true } } });
        let mut claude = crew.command("claude");
        claude.args(["-p", "@@host", "--allowedTools", "mcp__dsh-crew", "--mcp-config", &servers.to_string()]);

        assert_says(
            &crew_testkit::run(&mut claude).success().stdout,
            &[r#""result":"DSH did it.""#, r#""status":"done""#],
        );
        assert_eq!(crew.read("a.txt"), "delegated\n");
        assert_has!(crew.json(&["jobs"]), [{ "source": "claude-code", "tier": "pro" }]);
    });
}
