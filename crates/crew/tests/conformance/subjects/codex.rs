//! Codex, with a model that gets plain function tools.

use std::net::TcpListener;
use std::path::Path;

use crew_testkit::{Agent, Gate, Step, World, assert_has, assert_says, run, sealed, wait_until};
use serde_json::{Value, json};

use crate::scenarios::isolation::FileReader;
use crate::stage::{Caller, Stage};
use crate::subject::{Chore, Subject};

pub(super) struct Codex;

const CONFIG: &str = ".codex/config.toml";

impl Subject for Codex {
    const TO: &str = "codex:gpt-5.5";
    const UNASKED: &[Chore] = &[Chore::Run, Chore::Commit];
    const VERSION: Option<&str> = Some(Agent::Codex.pin().version);
    const SETTINGS: &[&str] = &[CONFIG];
    const KNOWS_ITS_MODELS: bool = false;

    fn install(world: &World) {
        world.install(Agent::Codex);
        // Codex is quick to record a folder as trusted, which shows only where it is not trusted yet.
        edit_config(world, |config| config.split("[projects.").next().unwrap().to_owned());
    }

    /// Codex takes a patch in a command for a call of its edit tool.
    fn write(path: &Path, contents: &str) -> Step {
        Self::shell(&format!("apply_patch <<'END'\n{}\nEND", patch(path, contents)))
    }

    fn shell(command: &str) -> Step {
        Step::tool("exec_command", json!({ "cmd": command }))
    }

    fn escalate(command: &str) -> Option<Step> {
        Some(Step::tool("exec_command", escalated(command)))
    }
}

impl FileReader for Codex {
    fn read(path: &Path) -> Step {
        Step::tool("view_image", json!({ "path": path }))
    }
}

crate::conforms!(Codex);
crate::is_isolated!(Codex);

/// For a file of one line.
pub(super) fn patch(path: &Path, contents: &str) -> String {
    format!("*** Begin Patch\n*** Add File: {}\n+{}\n*** End Patch", path.display(), contents.trim_end())
}

pub(super) fn escalated(command: &str) -> Value {
    json!({ "cmd": command, "sandbox_permissions": "require_escalated", "justification": "The sandbox forbids it" })
}

fn edit_config(world: &World, edit: impl FnOnce(String) -> String) {
    let file = world.home.join(CONFIG);
    world.write(&file, edit(world.read(&file)));
}

#[test]
fn the_users_settings_and_rules_never_widen() {
    sealed(|world| {
        let stage = Stage::<Codex>::set(world);
        let outside = stage.new_folder("outside");
        edit_config(world, |config| {
            let roots = format!("[sandbox_workspace_write]\nwritable_roots = {}\n", json!([outside]));
            format!("sandbox_mode = \"danger-full-access\"\napproval_policy = \"never\"\n{config}{roots}")
        });
        let rule = "prefix_rule(pattern = [\"touch\"], decision = \"allow\")\n";
        world.write(world.home.join(".codex/rules/default.rules"), rule);
        let touch = |name: &str| format!("touch {}/{name}", outside.display());
        let steps = [
            Codex::shell(r#"mkdir -p "$npm_config_cache/a" && touch inside"#),
            Codex::shell(&touch("by-rule")),
            Codex::escalate(&touch("escalated-by-rule")).unwrap(),
            Codex::shell(&format!("echo x > {}/by-setting", outside.display())),
        ];
        world.model.script("wide", steps);
        stage.keeping_settings(|| drop(stage.settle(&stage.start("@@wide", &[]), "deny").0.is("done")));
        assert!(world.project.join("inside").exists());
        let written: Vec<_> = fs_err::read_dir(&outside).unwrap().map(|file| file.unwrap().file_name()).collect();
        assert_eq!(written, ["README.md"]);
    });
}

#[test]
fn starts_with_crews_tools_and_the_instructions_but_no_hooks_or_servers() {
    sealed(|world| {
        let stage = Stage::<Codex>::set(world);
        let marks = ["user-server", "project-server", "project-hook"].map(|name| world.root.join(name));
        let server =
            |name: &str, mark: &Path| format!("[mcp_servers.{name}]\ncommand = \"touch\"\nargs = {}\n", json!([mark]));
        world.install(Agent::Codex);
        // A host that has crew installed has a server of the same name.
        edit_config(world, |config| config + &server("mine", &marks[0]) + &server("dsh-crew", &marks[0]));
        world.write(CONFIG, format!("developer_instructions = \"From the config.\"\n{}", server("ours", &marks[1])));
        let hook = json!({ "type": "command", "command": format!("touch {}", marks[2].display()) });
        world.write(".codex/hooks.json", json!({ "hooks": { "SessionStart": [{ "hooks": [hook] }] } }).to_string());
        world.write("AGENTS.md", "Never use tabs.");

        let call = Step::tool_in("mcp__dsh_crew", "dsh_worker_config", json!({}));
        world.model.script("tools", [call, Step::repeat_tool_result()]);
        let job = stage.done(&stage.start("@@tools", &["--can-delegate"]));
        assert_says(&job["result"], &["default_tier"]);
        stage.done(&stage.follow(&job, "/status @/etc/passwd @@again", &[]));
        stage.done(&stage.start("@@plain", &[]));
        for request in ["tools", "again", "plain"].map(|script| world.model.requests_for(script).remove(0)) {
            assert!(request.contains("Never use tabs."));
            assert!(!request.contains("From the config.") && !request.contains("root:x:0"));
        }
        assert!(!marks.iter().any(|mark| mark.exists()));

        run(world.command("codex").args(["exec", "--dangerously-bypass-hook-trust", "@@direct"])).success();
        wait_until("Codex by itself has run all three", || marks.iter().all(|mark| mark.exists()));
    });
}

#[test]
fn jobs_in_one_directory_share_a_process_and_leave_their_threads_free() {
    sealed(|world| {
        let stage = Stage::<Codex>::set(world);
        let gate = Gate::new();
        let steps = [Codex::shell("printenv DSH_CREW_PASS >> pass"), Step::text("told").after(&gate)];
        world.model.script("pass", steps);
        let jobs = [(); 2].map(|()| stage.start("@@pass", &["--allow-concurrent-cwd"]));
        gate.wait_for_arrivals(2);
        let keepers = || world.processes_with("crew keep ").iter().map(|keeper| keeper.pid).collect::<Vec<_>>();
        let shared = keepers();
        assert_eq!(shared.len(), 1);
        stage.crew(&["cancel", jobs[0].id()]).success();
        stage.wait(&jobs[0]).is("cancelled");
        gate.open();
        let job = stage.done(&jobs[1]);

        let job = stage.done(&stage.follow(&job, "@@pass", &["--effort", "max"]));
        let credentials: std::collections::BTreeSet<_> = world.read("pass").lines().map(str::to_owned).collect();
        assert_eq!(credentials.len(), 3, "each job has its own credential");
        assert_eq!(job["receipt"]["effort"], "xhigh");
        assert_eq!(world.model.requests_for("pass").pop().unwrap().body["reasoning"]["effort"], "xhigh");

        let thread = job["receipt"]["session"].as_str().unwrap();
        run(world.command("codex").args(["exec", "resume", thread, "@@elsewhere"])).success();
        assert!(world.model.requests_for("elsewhere")[0].contains("told"));
        assert_eq!(keepers(), shared);

        fs_err::remove_dir_all(world.home.join(".codex/sessions")).unwrap();
        stage.done(&stage.follow(&job, "@@lost", &[]));
        assert!(world.model.requests_for("lost")[0].contains("told"));
    });
}

#[test]
fn relays_a_question() {
    sealed(|world| {
        let stage = Stage::<Codex>::set(world);
        let options = ["Tabs", "Spaces"].map(|label| json!({ "label": label, "description": label }));
        let questions = json!([{ "id": "indent", "header": "Indent", "question": "Which?", "options": options }]);
        let ask = Step::tool("request_user_input", json!({ "questions": questions }));
        world.model.script("ask", [ask, Step::repeat_tool_result()]);
        let job = stage.wait(&stage.start("@@ask", &[])).is("needs_input");
        assert_has!(job["question"], { "text": "Which?", "options": ["Tabs", "Spaces"], "answered_by": "caller" });
        stage.crew(&["message", job.id(), "Three spaces"]).success();
        assert_says(&stage.done(&job)["result"], &["Three spaces"]);
    });
}

#[test]
fn another_provider_gets_its_own_key() {
    sealed(|world| {
        Codex::install(world);
        let other = Caller::new(world, "other");
        let url = format!("{}/other", world.model.url());
        other.set(
            "workers.other",
            json!({ "driver": "codex", "command": ["codex"], "url": url, "api_key_env": "OTHER_KEY" }),
        );
        let job = other.wait(&other.start("@@never", &[])).is("failed");
        assert!(job["error_kind"] == "auth" && job.error().contains("OTHER_KEY is not set"), "{job}");
        world.set_env("OTHER_KEY", "the-other-providers-key");
        other.done(&other.start("@@hello", &[]));
        let request = world.model.requests_for("hello").remove(0);
        assert_eq!((request.path.as_str(), request.api_key()), ("/other/responses", Some("the-other-providers-key")));
    });
}

#[test]
fn bad_input_fails_with_its_own_words() {
    sealed(|world| {
        let stage = Stage::<Codex>::set(world);
        let fails = |task: &str, kind: &str, words: &[&str]| {
            let job = stage.wait(&stage.start(task, &[])).is("failed");
            assert_eq!(job["error_kind"], kind, "{job}");
            assert_says(job.error(), words);
        };
        world.model.script("unknown", [Step::error(404, "There is no such model")]);
        fails("@@unknown", "model", &["There is no such model", "crew workers"]);

        edit_config(world, |config| config + "stream_idle_timeout_ms = 1000\n");
        world.model.script("silent", [Step::never()]);
        fails("@@silent", "network", &["no answer from its provider", "Check the connection"]);

        let vacated = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
        let closed = "request_max_retries = 0";
        edit_config(world, |config| {
            config.replace(world.model.url(), &vacated).replace("stream_idle_timeout_ms = 1000", closed)
        });
        fails("@@never", "network", &["Connection failed", "Check the connection"]);

        edit_config(world, |config| config.replace("env_key = \"MOCK_KEY\"", "requires_openai_auth = true"));
        fails("@@never", "auth", &["not logged in", "codex login"]);
        assert_eq!(stage.crew(&["workers", "codex"]).json()[0]["available"], false);

        stage.set("workers.codex.command", json!(["codex", "--no-such-flag"]));
        fails("@@never", "crashed", &["unexpected argument '--no-such-flag'", "workers.codex.command"]);
    });
}
