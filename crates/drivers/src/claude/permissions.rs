//! Answering Claude Code when it asks whether it may use a tool.

use crew_core::Access;
use serde_json::{Value, json};

use super::agent::Agent;
use crate::approved_step::{Decision, FileEdit, Step, request_approval};
use crate::lenient::{Lenient, texts_of};
use crate::{Link, Turn};

/// The reply to a `can_use_tool` request. It allows one step and never adds a rule.
pub(super) async fn decide(request: &Value, agent: &Agent, turn: &Turn, link: &Link) -> Value {
    let (tool, input) = (request["tool_name"].text(), &request["input"]);
    let allow = |input: Value| json!({ "behavior": "allow", "updatedInput": input });
    let deny = |message: &str| json!({ "behavior": "deny", "message": message });
    if tool == "AskUserQuestion" {
        let unanswered = || deny("Nobody answered. Decide for yourself, and say what you assumed.");
        return with_answers(input, link).await.map_or_else(unanswered, allow);
    }
    if is_within_level(request, agent, turn) {
        return allow(input.clone());
    }
    match request_approval(describe(tool, input), parse_step(tool, input, turn), turn, link).await {
        Decision::Allowed => allow(input.clone()),
        Decision::Denied => deny("This step was denied. Go on without it, or say why you cannot."),
        // The command is replaced by one that prints the result, so the model sees an ordinary tool result.
        Decision::Performed(result) if tool == "Bash" => {
            let output = shell_words::quote(&result.output.replace('\0', "")).into_owned();
            let command = format!("printf %s {output}; (exit {})", result.exit_code);
            allow(json!({ "command": command, "dangerouslyDisableSandbox": true }))
        }
        Decision::Performed(result) => deny(&result.to_message()),
    }
}

fn parse_step(tool: &str, input: &Value, turn: &Turn) -> Option<Step> {
    match tool {
        "Bash" if input["dangerouslyDisableSandbox"] == true => {
            Some(Step::Command { line: input["command"].owned_text()?, directory: turn.cwd.clone() })
        }
        "Write" | "Edit" => Some(Step::Edits(vec![FileEdit::from_tool_input(input, turn)?])),
        _ => None,
    }
}

/// Claude Code asks about some steps that the level allows.
fn is_within_level(request: &Value, agent: &Agent, turn: &Turn) -> bool {
    let (tool, reason) = (request["tool_name"].text(), request["decision_reason_type"].text());
    let is_crews = turn.tools.as_ref().is_some_and(|tools| tool.starts_with(&format!("mcp__{}__", tools.name)));
    match tool {
        _ if is_crews || turn.access == Access::Full => true,
        "Read" | "Glob" | "Grep" => reason == "workingDir",
        // A command that it cannot take apart, such as a loop, still runs in the sandbox.
        "Bash" => {
            let stays_inside =
                matches!(request["input"]["dangerouslyDisableSandbox"], Value::Null | Value::Bool(false));
            let is_sandboxed = turn.confinement.is_sandboxed();
            let is_unparsed = reason == "other" && (is_sandboxed || agent.confines_every_command());
            stays_inside && (is_unparsed || is_sandboxed && !agent.has_ask_rules_for_commands())
        }
        _ => false,
    }
}

async fn with_answers(input: &Value, link: &Link) -> Option<Value> {
    let mut answered = json!({ "questions": input["questions"], "answers": {} });
    for question in input["questions"].items() {
        let text = question["question"].text();
        answered["answers"][text] = link.ask(text.to_owned(), texts_of(&question["options"], "label")).await?.into();
    }
    Some(answered)
}

/// A step in words, with the part that matters first.
pub(super) fn describe(tool: &str, input: &Value) -> String {
    let subject = ["command", "file_path", "notebook_path", "url", "host"].iter().find_map(|name| input[name].as_str());
    let place = if input["dangerouslyDisableSandbox"] == true { " outside the sandbox" } else { "" };
    format!("{tool}{place}: {}", subject.map_or_else(|| input.to_string(), str::to_owned))
}
