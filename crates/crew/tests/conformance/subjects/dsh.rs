//! DeepSeek Harness.

use std::path::Path;

use crew_testkit::{Agent, DshWeb, Step, World};
use serde_json::json;

use crate::scenarios;
use crate::scenarios::isolation::FileReader;
use crate::stage::Stage;
use crate::subject::{Chore, Subject};

struct Dsh;

impl Subject for Dsh {
    const TO: &str = "dsh";
    const UNASKED: &[Chore] = &[Chore::Run, Chore::Install, Chore::Commit];
    const VERSION: Option<&str> = Some("0.2.1");
    const SETTINGS: &[&str] = &[".dsh/cordis.patch.yml", ".dsh/settings.yaml"];

    fn install(world: &World) {
        world.install(Agent::Dsh);
    }

    fn write(path: &Path, contents: &str) -> Step {
        Step::tool("write", json!({ "file_path": path, "content": contents }))
    }

    fn write_with_approval(path: &Path, contents: &str) -> Step {
        let input = json!({
            "file_path": path,
            "content": contents,
            "sandbox_permissions": "danger-full-access",
            "justification": "The sandbox blocks it",
        });
        Step::tool("write", input)
    }

    fn shell(command: &str) -> Step {
        Step::tool("bash", json!({ "command": command, "description": "Run a command" }))
    }

    fn escalate(command: &str) -> Option<Step> {
        let input = json!({
            "command": command,
            "description": "Run a command",
            "sandbox_permissions": "danger-full-access",
            "justification": "The sandbox blocks it",
        });
        Some(Step::tool("bash", input))
    }
}

impl FileReader for Dsh {
    fn read(path: &Path) -> Step {
        Step::tool("read", json!({ "file_path": path }))
    }
}

crate::conforms!(Dsh);
crate::is_isolated!(Dsh);

mod hub {
    use super::{Dsh, DshWeb, Stage};

    fn start_hub<'a>(stage: &'a Stage<Dsh>) -> DshWeb<'a> {
        stage.set("mode", "hub");
        DshWeb::start_hub(stage)
    }

    crate::is_isolated!(Dsh, start_hub);
}

/// One DSH Web serves these groups, since it is slow to start. The hub's own tests have its errors and its death.
#[test]
fn conforms_in_dsh_web() {
    crew_testkit::sealed(|world| {
        let stage = Stage::<Dsh>::set(world);
        let _web = DshWeb::start_hub(&stage);
        stage.set("mode", "hub");
        scenarios::dependency::play(&stage);
        stage.commit_all();
        scenarios::conversation::play(&stage);
        scenarios::access::play(&stage);
        assert_eq!(world.processes_with("--profile acp"), []);
    });
}
