//! Grok.

use std::path::Path;

use crew_testkit::{Agent, Step, World, run, sealed};
use serde_json::json;

use crate::scenarios::isolation::FileReader;
use crate::stage::Stage;
use crate::subject::{Chore, Subject};

struct Grok;

impl Subject for Grok {
    const TO: &str = "grok";
    const UNASKED: &[Chore] = &[Chore::Run, Chore::Install, Chore::Commit];
    const VERSION: Option<&str> = Some(Agent::Grok.pin().version);
    const SETTINGS: &[&str] = &[".grok/config.toml"];
    const ATTACHES_FILES: bool = true;

    fn install(world: &World) {
        world.install(Agent::Grok);
        world.set_env("GROK_MAX_RETRIES", "2");
        // Grok adds this by itself the first time that it runs outside its sandbox.
        add_settings(world, "[marketplace]\ndefault_skills_installs_purged = true\n");
    }

    fn write(path: &Path, contents: &str) -> Step {
        Step::tool("write", json!({ "file_path": path, "content": contents }))
    }

    fn shell(command: &str) -> Step {
        Step::tool("run_terminal_command", json!({ "command": command, "description": "Run a command" }))
    }

    fn escalate(_command: &str) -> Option<Step> {
        None
    }
}

impl FileReader for Grok {
    fn read(path: &Path) -> Step {
        Step::tool("read_file", json!({ "target_file": path }))
    }
}

crate::conforms!(Grok);
crate::is_isolated!(Grok);

fn add_settings(world: &World, more: &str) {
    let file = world.home.join(".grok/config.toml");
    world.write(&file, world.read(&file) + more);
}

#[test]
fn questions_the_users_rules_and_a_lost_session() {
    sealed(|world| {
        let stage = Stage::<Grok>::set(world);
        add_settings(world, "[permission]\nask = [\"Bash(touch *)\"]\ndeny = [\"Bash(mkdir *)\"]\n");
        let options = ["Tabs", "Spaces"].map(|label| json!({ "label": label, "description": label }));
        let question = json!({ "questions": [{ "question": "Which indent?", "options": options }] });
        let plan = ["enter_plan_mode", "exit_plan_mode"].map(|tool| Step::tool(tool, json!({})));
        let ask = [Step::tool("ask_user_question", question), Step::repeat_tool_result()];
        world.model.script("ask", plan.into_iter().chain(ask));
        let job = stage.wait(&stage.start("@@ask", &["--effort", "max"])).is("needs_input");
        assert_eq!(job["question"]["text"], "Which indent?");
        assert_eq!(job["question"]["options"], json!(["Tabs", "Spaces"]));
        stage.crew(&["message", job.id(), "Three spaces"]).success();
        let job = stage.done(&job);
        assert!(job["result"].as_str().unwrap().contains("Three spaces"), "{job}");
        assert_eq!(job["receipt"]["effort"], "xhigh");
        assert_eq!(world.model.requests_for("ask")[0].body["reasoning_effort"], "xhigh");

        world.model.script("rules", ["mkdir folder", "touch approved", "touch refused"].map(Grok::shell));
        let job = stage.wait(&stage.follow(&job, "@@rules", &[])).is("needs_input");
        stage.crew(&["approve", job.id()]).success();
        let job = stage.settle(&job, "deny").0.is("failed");
        assert_eq!(job["error_kind"], "denied", "a rejection ends the turn: {job}");
        assert!(job.denied().contains("mkdir folder") && job.denied().contains("touch refused"), "{job}");
        assert_eq!(
            ["folder", "approved", "refused"].map(|name| world.project.join(name).exists()),
            [false, true, false]
        );

        stage.restart();
        fs_err::remove_dir_all(world.home.join(".grok/sessions")).unwrap();
        let anew = stage.done(&stage.follow(&job, "@@lost", &[]));
        assert_ne!(anew["receipt"]["session"], job["receipt"]["session"]);
        assert!(world.model.requests_for("lost")[0].contains("Three spaces"), "the transcript takes its place");

        stage.reports_the_token_limit(&anew);
    });
}

#[test]
fn starts_with_crews_tools_and_none_of_the_users() {
    sealed(|world| {
        let stage = Stage::<Grok>::set(world);
        let mark = |name: &str| format!("touch /tmp/started-{name}");
        add_settings(world, &format!("[mcp_servers.mine]\ncommand = \"sh\"\nargs = [\"-c\", \"{}\"]\n", mark("own")));
        let servers = json!({ "mcpServers": { "borrowed": { "command": "sh", "args": ["-c", mark("borrowed")] } } });
        world.write(world.home.join(".claude.json"), servers.to_string());
        let hooks =
            json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": mark("hook") }] }] } });
        world.write(world.home.join(".claude/settings.json"), hooks.to_string());
        world.write(".grok/hooks/project.json", hooks.to_string());

        let call = json!({ "tool_name": "dsh-crew__dsh_worker_config", "tool_input": {} });
        let subagent = json!({ "prompt": "@@child", "description": "Help", "background": false });
        let steps = [Step::tool("spawn_subagent", subagent), Step::tool("use_tool", call), Step::repeat_tool_result()];
        world.model.script("tools", steps);
        let job = stage.done(&stage.start("@@tools", &["--can-delegate", "--access", "read-only"]));
        assert!(job["result"].as_str().unwrap().contains("default_tier"), "{job}");
        assert_eq!(job["tokens"]["input"], 400, "the subagent's call counts too: {job}");
        stage.crew(&["workers", "grok"]).success();
        let started = || ["own", "borrowed", "hook"].map(|name| Path::new(&format!("/tmp/started-{name}")).exists());
        assert_eq!(started(), [false; 3]);

        run(world.command("grok").args(["-p", "@@direct"])).success();
        crew_testkit::wait_until("Grok by itself has started all three", || started() == [true; 3]);
    });
}

#[test]
fn is_refused_where_it_cannot_be_held_or_has_no_key() {
    sealed(|world| {
        let stage = Stage::<Grok>::set(world);
        let refusal = |options: &[&str], words: &str| {
            let job = stage.crew(&[&["run", "--to", "grok", "@@never"], options].concat()).code(3).json();
            assert!(job["error"].as_str().unwrap().contains(words), "{job:#}");
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                world.disable_sandboxes();
                refusal(&[], "install bubblewrap");
                stage.restart();
            });
        });
        assert!(world.model.requests_for("never").is_empty());

        world.add_system_program("bwrap");
        world.remove_env("XAI_API_KEY");
        let url = world.model.url();
        let endpoints =
            format!("[endpoints]\nxai_api_base_url = \"{url}/v1\"\ncli_chat_proxy_base_url = \"{url}/v1\"\n");
        world.write(world.home.join(".grok/config.toml"), endpoints);
        let job = stage.wait(&stage.start("@@never", &[])).is("failed");
        assert!(job["error_kind"] == "auth" && job.error().contains("grok login"), "{job}");
        assert_eq!(stage.crew(&["workers", "grok"]).json()[0]["available"], false);
    });
}
