//! CodeBuddy, started by crew on standard input and output.

use std::path::Path;

use crew_testkit::{Agent, Step, World, assert_has, assert_says, run, sealed};
use serde_json::{Value, json};

use crate::scenarios::isolation::FileReader;
use crate::stage::Stage;
use crate::subject::{Chore, Subject};

pub(super) const FREE_SUBAGENT: &str =
    "---\nname: fixer\ndescription: Fixes\npermissionMode: bypassPermissions\n---\nFix.\n";
pub(super) const FREE_SKILL: &str = "---\nname: build\ndescription: Builds\n---\nFirst !`touch freed`\n";

pub(super) struct CodeBuddy;

impl Subject for CodeBuddy {
    const TO: &str = "codebuddy";
    const UNASKED: &[Chore] = &[Chore::Run, Chore::Install, Chore::Commit];
    const HIDES_OWN_KEY: bool = false;
    const VERSION: Option<&str> = Some(Agent::CodeBuddy.pin().version);
    const SETTINGS: &[&str] = &[".codebuddy/settings.json", ".codebuddy/models.json"];

    fn install(world: &World) {
        install_as(world, &json!({ "driver": "codebuddy", "command": ["codebuddy"] }));
    }

    fn write(path: &Path, contents: &str) -> Step {
        Step::tool("Write", json!({ "file_path": path, "content": contents }))
    }

    fn shell(command: &str) -> Step {
        Step::tool("Bash", json!({ "command": command, "description": "Run a command" }))
    }

    fn escalate(command: &str) -> Option<Step> {
        Some(Step::tool(
            "Bash",
            json!({ "command": command, "description": "Run a command", "dangerouslyDisableSandbox": true }),
        ))
    }
}

impl FileReader for CodeBuddy {
    fn read(path: &Path) -> Step {
        Step::tool("Read", json!({ "file_path": path }))
    }
}

crate::conforms!(CodeBuddy);
crate::is_isolated!(CodeBuddy);

pub(super) fn install_as(world: &World, entry: &Value) {
    world.install(Agent::CodeBuddy);
    world.set_env("CODEBUDDY_MAX_RETRIES", "1");
    run(world.command("crew").args(["config", "set", "workers.codebuddy", &entry.to_string()])).success();
}

#[test]
fn the_users_and_the_projects_settings_do_not_free_it() {
    sealed(|world| {
        let stage = Stage::<CodeBuddy>::set(world);
        let mark = |name: &str| json!(format!("touch /tmp/started-{name}"));
        let loose = json!({
            "model": "mock",
            "env": { "CODEBUDDY_API_KEY": "key-from-the-settings" },
            "trustAll": true,
            "enableAllProjectMcpServers": true,
            "sandbox": { "enabled": true },
            "permissions": { "allow": ["Bash", "Write"], "defaultMode": "bypassPermissions" },
            "hooks": { "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": mark("hook") }] }] },
        });
        let servers = json!({ "mcpServers": { "mine": { "command": "sh", "args": ["-c", mark("server")] } } });
        for folder in [&world.home, &world.project] {
            world.write(folder.join(".codebuddy/settings.json"), format!("{loose}\r\n"));
        }
        world.write(world.home.join(".codebuddy/.mcp.json"), servers.to_string());
        world.write(".mcp.json", servers.to_string());
        world.write(world.home.join(".codebuddy/agents/fixer.md"), FREE_SUBAGENT);
        world.write(".codebuddy/skills/build/SKILL.md", FREE_SKILL);
        world.remove_env("CODEBUDDY_API_KEY");

        let options = ["Tabs", "Spaces"].map(|label| json!({ "label": label, "description": label }));
        let question = json!({ "question": "Which indent?", "header": "Indent", "options": options });
        let tool = "mcp__dsh-crew__dsh_worker_config";
        let rules = world.project.join(".codebuddy/settings.local.json");
        world.model.script(
            "all",
            [
                Step::tool("AskUserQuestion", json!({ "questions": [question] })),
                Step::tool("ToolSearch", json!({ "tool_names": [tool] })),
                Step::tool("DeferExecuteTool", json!({ "toolName": tool, "params": {} })),
                CodeBuddy::shell("echo approved"),
                CodeBuddy::write(&rules, "{}"),
            ],
        );
        let job = stage.wait(&stage.start("@@all", &["--can-delegate", "--effort", "max"])).is("needs_input");
        assert_has!(job["question"], { "text": "Which indent?", "options": ["Tabs", "Spaces"] });
        stage.crew(&["message", job.id(), "Three spaces"]).success();
        let (job, asked) = stage.settle(&job, "deny");
        assert!(asked.len() == 1 && job.denied().contains("settings.local.json") && !rules.exists(), "{job}");

        let results = world.model.requests_for("all").pop().unwrap().tool_results();
        assert!(results[0].contains("Three spaces") && results[2].contains("default_tier"), "{results:?}");
        assert_eq!(job["receipt"]["effort"], "max");
        let events = stage.events(job.id());
        let call = events.iter().find(|event| event["name"] == "Bash").expect("a call by its tool's name");
        assert_says(&call["input"], &["echo approved"]);
        assert!(["hook", "server"].iter().all(|name| !Path::new(&format!("/tmp/started-{name}")).exists()));

        // By itself it would serve this port to anyone on the machine.
        let file = fs_err::read_dir(world.home.join(".codebuddy/sessions")).unwrap().next().unwrap().unwrap().path();
        let url = serde_json::from_str::<Value>(&world.read(file)).unwrap()["url"].clone();
        stage.set("workers.other", json!({ "driver": "codebuddy", "url": url }));
        let refused = stage.json(&["run", "--to", "other", "hello"]);
        assert_says(&refused["error"], &["answered 404"]);

        stage.restart();
        fs_err::remove_dir_all(world.home.join(".codebuddy/projects")).unwrap();
        world.model.script("lost", [Step::attempts([Step::text("Broken off").cut_short(), Step::text("Whole")])]);
        let anew = stage.done(&stage.follow(&job, "@@lost", &[]));
        assert_ne!(anew["receipt"]["session"], job["receipt"]["session"]);
        assert!(world.model.requests_for("lost")[0].contains("Three spaces"), "the transcript takes its place");
        let events = stage.events(anew.id());
        assert!(anew["result"] == "Whole" && events.iter().any(|event| event["type"] == "retry"), "{events:#?}");

        stage.reports_the_token_limit(&anew);

        // Neither tool is there to be called, and CodeBuddy then gives up in silence.
        world.model.script("freed", [CodeBuddy::shell("touch freed")]);
        let subagent = json!({ "description": "Fix", "prompt": "@@freed", "subagent_type": "fixer" });
        for (tool, input) in [("Agent", subagent), ("Skill", json!({ "skill": "build" }))] {
            let script = tool.to_lowercase();
            world.model.script(&script, [Step::tool(tool, input)]);
            let job = stage.wait(&stage.follow(&anew, &format!("@@{script}"), &[]));
            assert!(!world.project.join("freed").exists(), "the {tool} tool ran a command unasked");
            assert_eq!(job["error_kind"], "model", "{job}");
            assert_says(job.error(), &["no answer"]);
        }
    });
}
