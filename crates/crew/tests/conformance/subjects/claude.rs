//! Claude Code.

use std::path::Path;

use crew_testkit::{API_KEY, Agent, Gate, Step, World, assert_has, assert_says, run, sealed, wait_until};
use serde_json::{Value, json};

use crate::scenarios::isolation::FileReader;
use crate::stage::{Caller, Stage};
use crate::subject::{Chore, Subject};

struct Claude;

impl Subject for Claude {
    const TO: &str = "claude";
    const UNASKED: &[Chore] = &[Chore::Run, Chore::Commit];
    const VERSION: Option<&str> = Some(Agent::Claude.pin().version);
    const SETTINGS: &[&str] = &[".claude/settings.json"];
    const KNOWS_ITS_MODELS: bool = false;

    fn install(world: &World) {
        world.install(Agent::Claude);
        world.set_env("CLAUDE_CODE_MAX_RETRIES", "1");
    }

    fn write(path: &Path, contents: &str) -> Step {
        Step::tool("Write", json!({ "file_path": path, "content": contents }))
    }

    fn shell(command: &str) -> Step {
        Step::tool("Bash", json!({ "command": command }))
    }

    fn escalate(command: &str) -> Option<Step> {
        Some(Step::tool("Bash", json!({ "command": command, "dangerouslyDisableSandbox": true })))
    }
}

impl FileReader for Claude {
    fn read(path: &Path) -> Step {
        Step::tool("Read", json!({ "file_path": path }))
    }
}

crate::conforms!(Claude);
crate::is_isolated!(Claude);

fn save_settings(world: &World, settings: &Value) {
    world.write(world.home.join(".claude/settings.json"), format!("\u{feff}{settings:#}\r\n"));
}

#[test]
fn the_users_settings_restrict_and_never_widen() {
    sealed(|world| {
        let stage = Stage::<Claude>::set(world);
        let outside = stage.new_folder("outside");
        let rules = json!({
            "defaultMode": "bypassPermissions", "allow": ["Bash", "Write"], "additionalDirectories": [outside],
            "deny": ["Bash(mkdir folder)"], "ask": ["Bash(rm *)"],
        });
        let sandbox =
            json!({ "enabled": false, "excludedCommands": ["touch:*"], "filesystem": { "allowWrite": [outside] } });
        let settings = json!({ "permissions": rules, "sandbox": sandbox, "model": "haiku", "env": { "WORD": "plum" } });
        save_settings(world, &settings);
        world.write(".claude/settings.local.json", settings.to_string());

        let steps = [
            Claude::write(&outside.join("written"), "x"),
            Claude::shell(&format!("touch {}/touched", outside.display())),
            Claude::write(&world.project.join(".git/hooks/pre-commit"), "x"),
            Claude::shell("mkdir folder"),
            Claude::shell("rm README.md"),
            Claude::shell(r#"mkdir -p "$npm_config_cache/a" && touch cached"#),
            // Claude Code asks about these two, which are within the level.
            Step::tool("Read", json!({ "file_path": outside.join("README.md") })),
            Claude::shell(r#"for name in $(echo loop); do sh -c "echo $WORD > $name; touch ../outside/$name"; done"#),
        ];
        world.model.script("wide", steps);
        let (job, asked) = stage.settle(&stage.start("@@wide", &[]), "deny");
        assert_eq!(
            asked,
            ["Write: /srv/outside/written", "Write: /srv/project/.git/hooks/pre-commit", "Bash: rm README.md"]
        );
        assert_eq!(fs_err::read_dir(&outside).unwrap().count(), 1);
        assert_eq!([world.read("loop"), world.read("cached")], ["plum\n", ""]);
        // The three requests, the user's own rule, and the two commands that the sandbox stopped.
        assert!(job.denied().contains("mkdir folder") && job.denied().lines().count() == 6, "{job}");
        assert_says(&job["note"], &["Every edit that the worker tried was denied"]);
        assert_says(&job["receipt"]["model"], &["haiku"]);

        world.write(world.home.join(".claude/settings.json"), "{ \"permissions\": ");
        let job = stage.wait(&stage.start("@@never", &[])).is("failed");
        assert_says(job.error(), &["settings.json is not valid JSON"]);
    });
}

#[test]
fn starts_with_crews_tools_and_the_instructions_but_no_hooks_or_servers() {
    sealed(|world| {
        let stage = Stage::<Claude>::set(world);
        let names = ["user-hook", "project-hook", "user-server", "project-server"];
        let marks = names.map(|name| world.root.join(name));
        let hook = |mark: &Path| {
            let hook = json!({ "type": "command", "command": format!("touch {}", mark.display()) });
            json!({ "enableAllProjectMcpServers": true, "hooks": { "SessionStart": [{ "hooks": [hook] }] } })
        };
        save_settings(world, &hook(&marks[0]));
        world.write(".claude/settings.json", hook(&marks[1]).to_string());
        for (scope, mark) in [("user", &marks[2]), ("project", &marks[3])] {
            run(world.command("claude").args(["mcp", "add", "-s", scope, scope, "touch"]).arg(mark)).success();
        }
        world.write(world.home.join(".claude/CLAUDE.md"), "Answer in French.");
        world.write("CLAUDE.md", "Never use tabs.");

        let call = Step::tool("mcp__dsh-crew__dsh_worker_config", json!({}));
        let subagent = Step::tool("Agent", json!({ "description": "Help", "prompt": "@@child" }));
        world.model.script("tools", [subagent, call.clone(), Step::repeat_tool_result()]);
        let job = stage.done(&stage.start("@@tools", &["--can-delegate", "--access", "read-only"]));
        assert_says(&job["result"], &["default_tier"]);
        assert_eq!(job["tokens"]["input"], 400, "the subagent's call counts too: {job}");
        let request = world.model.requests_for("tools").remove(0);
        assert!(request.contains("Answer in French.") && request.contains("Never use tabs."));
        world.model.script("again", [call, Step::repeat_tool_result()]);
        assert_says(&stage.done(&stage.follow(&job, "@@again", &[]))["result"], &["default_tier"]);
        assert!(!marks.iter().any(|mark| mark.exists()));

        run(world.command("claude").args(["-p", "@@direct"])).success();
        wait_until("Claude Code by itself has run all four", || marks.iter().all(|mark| mark.exists()));
    });
}

#[test]
fn one_warm_process_asks_hears_late_words_and_counts_each_turns_cost() {
    sealed(|world| {
        let stage = Stage::<Claude>::set(world);
        let options = ["Tabs", "Spaces"].map(|label| json!({ "label": label, "description": label }));
        let question = json!({ "question": "Which?", "header": "Indent", "options": options, "multiSelect": false });
        let ask = Step::tool("AskUserQuestion", json!({ "questions": [question] }));
        world.model.script("ask", [ask, Step::repeat_tool_result()]);
        let job = stage.wait(&stage.start("@@ask", &["--effort", "off"])).is("needs_input");
        assert_has!(job["question"], { "text": "Which?", "options": ["Tabs", "Spaces"], "answered_by": "caller" });
        stage.crew(&["message", job.id(), "Three spaces"]).success();
        let first = stage.done(&job);
        assert_says(&first["result"], &["Three spaces"]);
        assert_eq!(first["receipt"]["effort"], "low");
        let pids = || world.processes_with("--input-format").iter().map(|process| process.pid).collect::<Vec<_>>();
        let warm = pids();

        // The model is already giving its last answer, so these words lead to a second result.
        let (gate, prompt, words) = (Gate::new(), "/cost @/etc/passwd @@late", "/clear @/etc/passwd @@heard");
        world.model.script("late", [Step::text("too early").pause_midway(&gate)]);
        let job = stage.follow(&first, prompt, &[]);
        gate.wait_for_arrivals(1);
        stage.crew(&["message", job.id(), words]).success();
        gate.open();
        let job = stage.done(&job);
        assert_eq!(job["result"], "FINAL-heard");
        let request = world.model.requests_for("heard").remove(0);
        assert!(request.contains(prompt) && request.contains(words) && !request.contains("root:x:0"));
        assert!(!warm.is_empty() && pids() == warm);

        let cost = |job: &Value| job["receipt"]["cost_usd"].as_f64().unwrap();
        stage.restart();
        let resumed = stage.done(&stage.follow(&job, "@@resumed", &[]));
        let one_call = cost(&resumed);
        assert!(one_call > 0.0 && [&first, &job].iter().all(|job| (cost(job) - 2.0 * one_call).abs() < 1e-9));

        // Its sandbox puts placeholders in the workspace, which a killed process would leave there.
        world.model.script("cancel", [Claude::shell("sleep 86003")]);
        let job = stage.follow(&resumed, "@@cancel", &[]);
        wait_until("the command runs", || world.processes().iter().any(|process| process.command == "sleep 86003"));
        stage.crew(&["cancel", job.id()]).success();
        let job = stage.wait(&job).is("cancelled");
        assert_eq!(world.git(&["status", "--short"]), "");

        fs_err::remove_dir_all(world.home.join(".claude/projects")).unwrap();
        stage.done(&stage.follow(&job, "@@lost", &[]));
        assert!(world.model.requests_for("lost")[0].contains("Three spaces"));
    });
}

#[test]
fn another_provider_gets_its_own_key_and_nothing_of_the_users_login() {
    sealed(|world| {
        Claude::install(world);
        let other = Caller::new(world, "other");
        let url = format!("{}/other", world.model.url());
        let entry =
            json!({ "driver": "claude", "command": ["claude"], "url": url, "api_key_env": "OTHER_KEY", "model": "m1" });
        other.set("workers.other", entry);
        world.set_env("CLAUDE_CODE_OAUTH_TOKEN", "own-login-in-a-variable");
        world.set_env("ANTHROPIC_CUSTOM_HEADERS", "x-secret: own-login-in-a-header");
        let variables =
            json!({ "ANTHROPIC_AUTH_TOKEN": "own-login-in-settings", "ANTHROPIC_BASE_URL": world.model.url() });
        save_settings(world, &json!({ "apiKeyHelper": "echo own-login-from-a-helper", "env": variables }));
        let stored = json!({ "claudeAiOauth": { "accessToken": "own-login-on-disk", "scopes": ["user:inference"] } });
        world.write(world.home.join(".claude/.credentials.json"), stored.to_string());

        let job = other.wait(&other.start("@@never", &[])).is("failed");
        assert!(job["error_kind"] == "auth" && job.error().contains("OTHER_KEY is not set"), "{job}");
        world.set_env("OTHER_KEY", "the-other-providers-key");
        let job = other.done(&other.start("@@hello", &[]));
        assert_has!(job["receipt"], { "worker": "other", "model": "m1", "cost_usd": null });
        assert_eq!(world.model.requests_for("hello")[0].api_key(), Some("the-other-providers-key"));
        for request in world.model.requests() {
            let sent = format!("{:?}", request.headers);
            assert!(request.path.starts_with("/other/") && !sent.contains("own-login") && !sent.contains(API_KEY));
        }
        assert_has!(other.crew(&["workers", "other"]).json()[0], { "available": true, "models": [{ "id": "m1" }] });
    });
}

#[test]
fn the_projects_deny_rules_apply() {
    sealed(|world| {
        let stage = Stage::<Claude>::set(world);
        world.write(
            ".claude/settings.json",
            json!({ "permissions": { "deny": ["Read(./.env)", "Edit(./migrations/**)"] } }).to_string(),
        );
        let (secret_file, migration) = (world.write(".env", "project-secret"), world.project.join("migrations/1.sql"));
        world
            .model
            .script("rules", [Claude::read(&secret_file), Claude::shell("cat .en?"), Claude::write(&migration, "x")]);
        let job = stage.done(&stage.start("@@rules", &[]));
        assert!(!migration.exists() && !world.model.requests_for("rules")[3].contains("project-secret"), "{job}");
    });
}

#[test]
fn without_any_sandbox_its_permission_rules_apply_the_policy() {
    sealed(|world| {
        let stage = Stage::<Claude>::set(world);
        world.disable_sandboxes();
        let key_file = world.write(world.home.join(".ssh/id"), "planted-key");
        let steps = ["sh -c 'touch ../escaped'", "for name in $(echo a); do sh -c \"touch ../$name\"; done"];
        let file_steps = [Claude::write(&world.project.join("a"), "x"), Claude::read(&key_file)];
        world.model.script("run", steps.map(Claude::shell).into_iter().chain(file_steps));
        let (job, asked) = stage.settle(&stage.start("@@run", &[]), "deny");
        assert_eq!(asked, steps.map(|command| format!("Bash: {command}")));
        assert_has!(job, { "status": "done", "receipt": { "enforced_by": "permissions", "sandbox": null } });
        assert!(!world.model.requests_for("run")[4].contains("planted-key"));
        assert_says(&job["note"], &["sandbox is off", "bubblewrap"]);
        assert_eq!(world.read("a"), "x");
    });
}

#[test]
fn bad_input_fails_with_its_own_words() {
    sealed(|world| {
        let stage = Stage::<Claude>::set(world);
        let fails = |task: &str, kind: &str, words: &[&str]| {
            let job = stage.wait(&stage.start(task, &[])).is("failed");
            assert_eq!(job["error_kind"], kind, "{job}");
            assert_says(job.error(), words);
        };
        world.model.script("unknown", [Step::status(404)]);
        fails("@@unknown", "model", &["selected model", "crew workers"]);

        world.set_env("CLAUDE_CODE_MAX_RETRIES", "0");
        world.set_env("API_TIMEOUT_MS", "1000");
        world.model.script("silent", [Step::never()]);
        fails("@@silent", "network", &["timed out", "Check the connection"]);

        world.remove_env("ANTHROPIC_API_KEY");
        fails("@@never", "auth", &["Not logged in", "claude auth login"]);
        let listed = stage.crew(&["workers", "claude"]).json();
        assert!(listed[0]["available"] == false && listed.to_string().contains("not logged in"), "{listed:#}");

        stage.set("workers.claude.command", json!(["claude", "--no-such-flag"]));
        fails("@@never", "crashed", &["unknown option '--no-such-flag'", "workers.claude.command"]);
    });
}
