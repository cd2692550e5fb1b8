//! Where CodeBuddy departs from the standard: its tools, its questions, its counts and its endings.

use std::path::Path;

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::ToolCall;
use crew_core::{Access, ErrorKind, EventKind, Failure};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::{Map, Value, json};
use tokio::task::JoinHandle;

use crate::acp::{Connection, Dialect, Reading, Session};
use crate::{Link, Outcome, Turn};

const TOOL_NAME: &str = "codebuddy.ai/toolName";

/// What CodeBuddy and WorkBuddy take rules, hooks and servers from. A worker that wrote these could free itself.
const OWN_FILES: [&str; 4] = [".codebuddy", ".workbuddy", ".mcp.json", "mcp.json"];

#[derive(Default)]
pub(super) struct CodeBuddy {
    connection: Option<Connection>,
    /// Each model call is counted twice, in two spellings, and older versions know only the second.
    counts_in_camel_case: bool,
    counted: Option<Value>,
    /// Why it is making a model call again, until one has gone through.
    retrying: Option<String>,
    /// One retry may be announced several times.
    has_reported_retry: bool,
    /// Each gives its words back if the running turn did not take them.
    steerings: Vec<JoinHandle<Option<String>>>,
}

impl CodeBuddy {
    pub(super) fn on(connection: Option<Connection>) -> Self {
        Self { connection, ..Self::default() }
    }
}

impl Dialect for CodeBuddy {
    fn standardize(&self, mut message: UntypedMessage) -> Option<UntypedMessage> {
        let Some(update) = message.params.get_mut("update").filter(|update| update.is_object()) else {
            return Some(message);
        };
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        let is_from_member = update["_meta"].get("codebuddy.ai/memberEvent").is_some();
        // A call is announced once while its arguments still stream, and again when they are whole.
        let is_early = kind == "tool_call" && update["status"] == "in_progress" && update["rawInput"] == json!({});
        if is_early || (is_from_member && kind == "agent_message_chunk") {
            return None;
        }
        if kind == "tool_call" {
            update["name"] = update["_meta"][TOOL_NAME].clone();
        } else if update["rawOutput"]["type"] == "text" {
            update["content"] = json!([{ "type": "content", "content": update["rawOutput"] }]);
        }
        Some(message)
    }

    /// A command's exit code is only in its output.
    fn was_blocked(&self, call: &ToolCall, output: &str, is_sandboxed: bool) -> bool {
        let has_exit_error = output.contains("\nExit Code: ") && !output.contains("\nExit Code: 0\n");
        is_sandboxed && (has_exit_error || crate::acp::has_failed(call)) && crate::blocked::by_sandbox(output)
    }

    async fn notice(&mut self, message: &UntypedMessage, link: &Link) {
        let meta = &message.params["update"]["_meta"];
        let phase = &meta["codebuddy.ai/agentPhase"];
        match phase["phase"].as_str() {
            Some("retrying") if !std::mem::replace(&mut self.has_reported_retry, true) => {
                let reason = phase["retry"]["reason"].as_str().unwrap_or("model error").to_owned();
                self.retrying = Some(reason.clone());
                link.emit(EventKind::Retry { reason }).await;
            }
            Some("model_requesting") => self.has_reported_retry = false,
            Some("model_done") => self.retrying = None,
            _ => {}
        }
        let Some(tokens) = crate::chat::tokens(&meta["usage"]) else { return };
        let is_camel_case = meta["usage"].get("inputTokens").is_some();
        self.counts_in_camel_case |= is_camel_case;
        let call = meta.get("codebuddy.ai/messageId").cloned();
        if is_camel_case == self.counts_in_camel_case && (is_camel_case || call.is_none() || call != self.counted) {
            self.counted = call;
            link.usage(tokens, None).await;
        }
    }

    fn steer(&mut self, session: &Session, text: &str) -> bool {
        let parameters = json!({ "sessionId": session.id, "contentBlocks": self.content(text) });
        let Ok(request) = UntypedMessage::new("session/steer", parameters) else { return false };
        let (connection, text) = (session.connection.clone(), text.to_owned());
        self.steerings.push(tokio::task::spawn_local(async move {
            let is_taken = connection.call(&request).await.is_ok_and(|reply| reply["steered"] == true);
            (!is_taken).then_some(text)
        }));
        true
    }

    fn allows(&self, call: &ToolCall, turn: &Turn) -> bool {
        let input = call.raw_input.as_ref().unwrap_or(&Value::Null);
        let tool = match call.meta.as_ref().and_then(|meta| meta.get(TOOL_NAME)?.as_str()) {
            Some("DeferExecuteTool") => input["toolName"].as_str().filter(|tool| tool.starts_with("mcp__")),
            tool => tool,
        };
        match tool.unwrap_or_default() {
            _ if turn.access == Access::Full => true,
            "Read" | "Grep" | "Glob" | "LS" | "ViewImage" | "ToolSearch" => ["file_path", "path"]
                .iter()
                .filter_map(|name| input[name].as_str())
                .all(|path| turn.may_read(path.trim().as_ref())),
            "Bash" | "WebFetch" | "WebSearch" => {
                turn.confinement.is_sandboxed() && input["dangerouslyDisableSandbox"] != true
            }
            "Write" | "Edit" | "MultiEdit" => may_edit(&input["file_path"], turn),
            "NotebookEdit" => may_edit(&input["notebook_path"], turn),
            tool => turn.tools.as_ref().is_some_and(|tools| tool.starts_with(&format!("mcp__{}__", tools.name))),
        }
    }

    fn answer<'a>(&mut self, request: &UntypedMessage, link: &'a Link) -> Option<LocalBoxFuture<'a, Value>> {
        let (method, request) = (request.method.as_str(), request.params.clone());
        if method == "_codebuddy.ai/question" {
            let reply = async move {
                let answers = put(&request["schema"]["questions"], link).await;
                json!({ "outcome": if answers.is_some() { "submitted" } else { "cancelled" }, "answers": answers })
            };
            return Some(reply.boxed_local());
        }
        // A question also comes as a request for permission, whose reply has no place for the answer. Merely
        // allowed, it would wait for ever.
        let is_question = request["toolCall"]["_meta"][TOOL_NAME] == "AskUserQuestion";
        let connection = self.connection.clone().filter(|_| is_question && method == "session/request_permission")?;
        let reply = async move {
            let answers = put(&request["toolCall"]["rawInput"]["questions"], link).await;
            let resolution = json!({
                "sessionId": request["sessionId"],
                "toolCallId": request["toolCall"]["toolCallId"],
                "decision": if answers.is_some() { "allow" } else { "deny" },
                "answers": answers,
            });
            let resolution =
                UntypedMessage { method: "_codebuddy.ai/resolveInterruption".to_owned(), params: resolution };
            let is_resolved = connection.call(&resolution).await.is_ok_and(|reply| reply["resolved"] == true);
            json!({ "outcome": { "outcome": "selected", "optionId": if is_resolved { "allow" } else { "reject" } } })
        };
        Some(reply.boxed_local())
    }

    async fn conclude(
        &mut self,
        reply: Result<Value, Failure>,
        reading: Reading,
        link: &Link,
    ) -> Result<Outcome, Failure> {
        for steering in self.steerings.drain(..) {
            if let Ok(Some(text)) = steering.await {
                link.defer(text).await;
            }
        }
        let reply = reply?;
        let (meta, stop) = (&reply["_meta"], reply["stopReason"].as_str());
        let said = match (meta["codebuddy.ai/outcome"].as_str(), meta["codebuddy.ai/errorMessage"].as_str()) {
            (Some("PERMISSION_DENIED"), _) => return Ok(Outcome::cut_short_by_denial(reading.answer())),
            _ if matches!(stop, Some("max_tokens" | "max_turn_requests")) => return Ok(reading.outcome(&reply)),
            // When the model keeps calling a tool that does not exist, it gives up and reports success.
            (None | Some("SUCCESS"), None) if stop == Some("end_turn") && reading.is_empty() => {
                let cause = "CodeBuddy ended its turn with no answer and no finished tool call";
                let failure = Failure::new(ErrorKind::Model, cause).remedy(
                    "The model may have called a tool that it does not have. Continue the job, or use another model.",
                );
                return Ok(Outcome::failed(None, "error", failure));
            }
            // When its retries have run out, it reports the turn as cancelled and gives no error.
            (Some("CANCELLED"), None) if let Some(reason) = &self.retrying => format!("its retries failed ({reason})"),
            // It reports a turn in which any tool call failed, such as a failing test, as a partial success.
            (None | Some("SUCCESS" | "PARTIAL_SUCCESS" | "CANCELLED"), None) => return Ok(reading.outcome(&reply)),
            (Some(said), None) | (_, Some(said)) => said.to_owned(),
        };
        let cause = format!("CodeBuddy ended its turn: {said}");
        let failure = Failure::from_provider(ErrorKind::classify(None, &said), cause, "Log in to it again.");
        Ok(Outcome::failed(reading.answer(), "error", failure))
    }
}

fn may_edit(path: &Value, turn: &Turn) -> bool {
    // CodeBuddy tidies and expands what it is given, so only a plain path is known to mean what it says.
    let plain = path.as_str().filter(|path| *path == path.trim() && !path.starts_with(['~', '$', '%']));
    plain.map(Path::new).is_some_and(|path| {
        let real = crew_platform::real_path(&turn.cwd.join(path));
        let mut parts = real.strip_prefix(&turn.cwd).unwrap_or(&real).iter();
        turn.may_write(path) && !parts.any(|part| OWN_FILES.iter().any(|name| part.eq_ignore_ascii_case(name)))
    })
}

/// Asks the model's questions one after another. `None` when one is declined.
async fn put(questions: &Value, link: &Link) -> Option<Map<String, Value>> {
    let mut answers = Map::new();
    for (index, question) in questions.as_array()?.iter().enumerate() {
        let options = question["options"].as_array().into_iter().flatten();
        let options = options.filter_map(|option| Some(option["label"].as_str()?.to_owned())).collect();
        let answer = link.ask(question["question"].as_str()?.to_owned(), options).await?;
        answers.insert(format!("q_{index}"), answer.into());
    }
    Some(answers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_updates_give_sound_events() {
        let meta = json!({ "usage": { "inputTokens": 1 }, "codebuddy.ai/agentPhase": { "phase": "retrying" } });
        crate::acp::fuzz_dialect(CodeBuddy::default, ("session/update", json!({ "_meta": meta })));
    }
}
