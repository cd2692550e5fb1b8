//! OpenCode, as a plain ACP worker. It runs commands and edits files without asking.

use std::path::Path;

use crew_testkit::{Agent, Step, World, run};
use serde_json::json;

use crate::scenarios::isolation::FileReader;
use crate::subject::{Chore, Subject};

struct OpenCode;

impl Subject for OpenCode {
    const TO: &str = "opencode";
    const UNASKED: &[Chore] = &[Chore::Run, Chore::Install, Chore::Commit];
    const VERSION: Option<&str> = Some(Agent::OpenCode.pin().version);
    const SETTINGS: &[&str] = &[".config/opencode/opencode.json"];
    const HIDES_OWN_KEY: bool = false;

    fn install(world: &World) {
        world.install(Agent::OpenCode);
        let entry = json!({ "driver": "acp", "command": ["opencode", "acp"] });
        run(world.command("crew").args(["config", "set", "workers.opencode", &entry.to_string()])).success();
    }

    fn write(path: &Path, contents: &str) -> Step {
        Step::tool("write", json!({ "filePath": path, "content": contents }))
    }

    fn shell(command: &str) -> Step {
        Step::tool("bash", json!({ "command": command, "description": "Run a command" }))
    }

    fn escalate(_command: &str) -> Option<Step> {
        None
    }
}

impl FileReader for OpenCode {
    fn read(path: &Path) -> Step {
        Step::tool("read", json!({ "filePath": path }))
    }
}

crate::is_isolated!(OpenCode);
