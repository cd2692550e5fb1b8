//! Answering what Codex asks during a turn.

use crew_core::Access;
use serde_json::{Value, json};

use super::reading::OpenItem;
use super::rpc::not_taken;
use crate::approved_step::{Decision, FileChange, FileEdit, Step, request_approval};
use crate::lenient::{Lenient, texts_of};
use crate::{Link, Turn};

/// The reply to a request, and a message that has to reach the model with it. `announced` is the item that the request
/// is about. An approval holds for one step only.
pub(super) async fn reply(
    request: &Value,
    announced: Option<OpenItem>,
    turn: &Turn,
    link: &Link,
) -> (Value, Option<String>) {
    let params = &request["params"];
    let mut message = None;
    let result = match request["method"].text() {
        "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" if turn.access == Access::Full => {
            json!({ "decision": "accept" })
        }
        "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" => {
            let step = parse_step(params, announced.as_ref(), turn);
            let decision =
                request_approval(describe(params, announced.map(|item| item.description)), step, turn, link).await;
            if let Decision::Performed(result) = &decision {
                message = Some(result.to_message());
            }
            json!({ "decision": if matches!(decision, Decision::Allowed) { "accept" } else { "decline" } })
        }
        // crew's sandbox cannot be widened for the rest of a turn. The model can still ask for each command or edit.
        "item/permissions/requestApproval"
            if turn.confinement.is_sandboxed() && !params["permissions"]["fileSystem"].is_null() =>
        {
            json!({ "scope": "turn", "permissions": {} })
        }
        "item/permissions/requestApproval" => {
            let step = format!("Use for the rest of the turn: {}", params["permissions"]);
            let allowed = turn.access == Access::Full || link.permit(step).await;
            json!({ "scope": "turn", "permissions": if allowed { params["permissions"].clone() } else { json!({}) } })
        }
        "item/tool/requestUserInput" => {
            let mut answers = json!({});
            for question in params["questions"].items() {
                let options = texts_of(&question["options"], "label");
                let Some(answer) = link.ask(question["question"].text().to_owned(), options).await else { break };
                answers[question["id"].text()] = json!({ "answers": [answer] });
            }
            json!({ "answers": answers })
        }
        _ => return (not_taken(&request["id"]), None),
    };
    (json!({ "id": request["id"], "result": result }), message)
}

fn parse_step(params: &Value, announced: Option<&OpenItem>, turn: &Turn) -> Option<Step> {
    if let Some(line) = params["command"].owned_text() {
        let step = Step::Command { line, directory: turn.cwd.join(params["cwd"].text()) };
        // A request for one host comes from a command that is running already.
        return params["networkApprovalContext"].is_null().then_some(step);
    }
    let mut edits = Vec::new();
    for change in announced?.changes.as_array()? {
        let mut add_edit = |file_change| edits.push(FileEdit::new(change["path"].text().as_ref(), file_change, turn));
        let diff = change["diff"].text();
        match (change["kind"]["type"].text(), change["kind"]["move_path"].as_str()) {
            ("add", _) => add_edit(FileChange::Write(diff.to_owned())),
            ("delete", _) => add_edit(FileChange::Delete),
            ("update", None) => add_edit(FileChange::Patch(diff.to_owned())),
            ("update", Some(destination)) => {
                let suffix = format!("\n\nMoved to: {destination}");
                add_edit(FileChange::Patch(diff.strip_suffix(&suffix).unwrap_or(diff).to_owned()));
                add_edit(FileChange::MoveTo(turn.cwd.join(destination)));
            }
            _ => return None,
        }
    }
    Some(Step::Edits(edits))
}

fn describe(params: &Value, announced: Option<String>) -> String {
    let command = params["command"].as_str().map(|command| format!("Run outside the sandbox: {command}"));
    let step = command.or(announced).unwrap_or_else(|| params.to_string());
    match params["reason"].as_str() {
        Some(reason) => format!("{step} ({reason})"),
        None => step,
    }
}

/// Puts the questions that a message carries, during which the model works on. Gives the words to send back.
pub(super) async fn answers_to(questions: &Value, link: &Link) -> Option<String> {
    let mut answers = Vec::new();
    for question in questions.items() {
        let (title, options) = (question["title"].text(), question["options"].items());
        let options = options.iter().filter_map(Lenient::owned_text).collect();
        let Some(answer) = link.ask(title.to_owned(), options).await else { break };
        answers.push(format!("You asked: {title}\nThe answer: {answer}"));
    }
    (!answers.is_empty()).then(|| answers.join("\n\n"))
}
