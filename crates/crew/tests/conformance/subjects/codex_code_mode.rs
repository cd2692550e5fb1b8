//! Codex with its default model, which calls its tools from JavaScript.

use std::path::Path;

use crew_testkit::{Step, World, assert_has, sealed};
use serde_json::{Value, json};

use super::codex::{Codex, escalated, patch};
use crate::stage::Stage;
use crate::subject::{Chore, Subject};

struct CodeMode;

impl Subject for CodeMode {
    const TO: &str = "codex";
    const UNASKED: &[Chore] = Codex::UNASKED;
    const VERSION: Option<&str> = Codex::VERSION;
    const SETTINGS: &[&str] = Codex::SETTINGS;
    const KNOWS_ITS_MODELS: bool = false;

    fn install(world: &World) {
        Codex::install(world);
    }

    fn write(path: &Path, contents: &str) -> Step {
        call("apply_patch", &json!(patch(path, contents)))
    }

    fn shell(command: &str) -> Step {
        call("exec_command", &json!({ "cmd": command }))
    }

    fn escalate(command: &str) -> Option<Step> {
        Some(call("exec_command", &escalated(command)))
    }
}

crate::conforms!(CodeMode);

fn call(tool: &str, input: &Value) -> Step {
    Step::code(format!("text(await tools.{tool}({input}))"))
}

/// This model does not wait for the answer to its question.
#[test]
fn hears_an_answer_that_comes_after_its_turn() {
    sealed(|world| {
        let stage = Stage::<CodeMode>::set(world);
        let questions = json!({ "questions": [{ "title": "Which?", "options": ["Tabs", "Spaces"] }] });
        world.model.script("ask", [Step::tool("request_user_input_async", questions), Step::text("I will guess.")]);
        let job = stage.wait(&stage.start("@@ask", &[])).is("needs_input");
        assert_has!(job["question"], { "text": "Which?", "options": ["Tabs", "Spaces"], "answered_by": "caller" });
        stage.wait_until(job.id(), |job| job["tokens"]["input"] == 200);
        stage.crew(&["message", job.id(), "Three spaces @@heard"]).success();
        assert_eq!(stage.done(&job)["result"], "FINAL-heard");
    });
}
