//! What Grok adds to ACP: tokens, retries, messages to a running turn, and questions.

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::{CancelNotification, ToolCall};
use crew_core::{EventKind, Failure, Tokens};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::task::JoinHandle;

use crate::acp::{Connection, Dialect, Reading, Session, has_failed};
use crate::{Link, Outcome, Turn, blocked};

#[derive(Default)]
pub(super) struct Extensions {
    reported: Tokens,
    /// Messages for the running turn that the model may not have seen yet, oldest first.
    steers: Vec<Steer>,
    /// How many of `steers` Grok has queued.
    queued: usize,
}

struct Steer {
    text: String,
    session: String,
    connection: Connection,
    sending: JoinHandle<()>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    #[serde(default)]
    options: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    label: String,
}

impl Extensions {
    async fn spend(&mut self, tokens: Tokens, link: &Link) {
        if tokens != Tokens::default() {
            self.reported += tokens;
            link.usage(tokens, None).await;
        }
    }
}

/// The kind and the body of one of Grok's own session updates.
fn update(message: &UntypedMessage) -> Option<(&str, &Value)> {
    let update = message.params.get("update").filter(|_| message.method == "_x.ai/session_notification")?;
    Some((update["sessionUpdate"].as_str()?, update))
}

fn count(usage: &Value, name: &str) -> u64 {
    crate::lenient::Lenient::count(&usage[name])
}

impl Dialect for Extensions {
    /// Without this, Grok wraps the prompt in tags of its own.
    fn meta(&self) -> Option<Map<String, Value>> {
        Some(Map::from_iter([("verbatim".to_owned(), true.into())]))
    }

    fn takes_images(&self) -> bool {
        true
    }

    fn ends_message(&self, message: &UntypedMessage) -> bool {
        matches!(update(message), Some(("response_completed" | "retry_state", _)))
    }

    fn was_blocked(&self, call: &ToolCall, output: &str, is_sandboxed: bool) -> bool {
        has_failed(call)
            && (is_sandboxed && blocked::by_sandbox(output) || output.contains("Denied by permission policy"))
    }

    async fn notice(&mut self, message: &UntypedMessage, link: &Link) {
        let output = &message.params["update"]["rawOutput"];
        if let Some(path) = output["path"].as_str().filter(|_| output["type"] == "ImageGen") {
            link.emit(EventKind::ImageMade { path: path.into() }).await;
        }
        match update(message) {
            Some(("response_completed", update)) => {
                // After every model call Grok looks at its queue before it ends the turn.
                self.steers.drain(..std::mem::take(&mut self.queued));
                let count = |name| count(&update["usage"], name);
                let input = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"].map(count);
                let (output, reasoning) = (count("output_tokens"), count("reasoning_tokens"));
                self.spend(Tokens { input: input.iter().sum(), output, reasoning }, link).await;
            }
            Some(("retry_state", update)) if update["type"] == "retrying" => {
                let reason = update["reason"].as_str().unwrap_or("the model call failed").to_owned();
                link.emit(EventKind::Retry { reason }).await;
            }
            _ if message.method == "_x.ai/session/interjection" => self.queued = self.steers.len().min(self.queued + 1),
            _ => {}
        }
    }

    fn steer(&mut self, session: &Session, text: &str) -> bool {
        let params = json!({ "sessionId": session.id, "text": text });
        let (request, peer) =
            (UntypedMessage { method: "_x.ai/interject".to_owned(), params }, session.connection.clone());
        // A Grok that does not take it queues nothing, and the words are handed back at the end of the turn.
        let sending = tokio::task::spawn_local(async move { _ = peer.call(&request).await });
        let (session, connection) = (session.id.clone(), session.connection.clone());
        self.steers.push(Steer { text: text.to_owned(), session, connection, sending });
        true
    }

    /// Grok approves its own steps, and asks only where the user's rules say that a person must be asked.
    fn allows(&self, _call: &ToolCall, _turn: &Turn) -> bool {
        false
    }

    fn answer<'a>(&mut self, request: &UntypedMessage, link: &'a Link) -> Option<LocalBoxFuture<'a, Value>> {
        match request.method.as_str() {
            "_x.ai/ask_user_question" => {
                Some(ask(Vec::deserialize(&request.params["questions"]).ok()?, link).boxed_local())
            }
            // Plan mode is the model's own choice, and leaving it widens nothing.
            "_x.ai/exit_plan_mode" => Some(std::future::ready(json!({ "outcome": "approved" })).boxed_local()),
            _ => None,
        }
    }

    async fn conclude(
        &mut self,
        reply: Result<Value, Failure>,
        reading: Reading,
        link: &Link,
    ) -> Result<Outcome, Failure> {
        for Steer { text, session, connection, sending } in std::mem::take(&mut self.steers) {
            // Words that came too late would start a turn that nobody watches.
            _ = sending.await;
            connection.notify(&CancelNotification::new(session));
            link.defer(text).await;
        }
        let reply = match reply {
            // Grok has an error for what the standard has a stop reason for.
            Err(failure) if failure.message.contains("max_tokens_truncation") => json!({ "stopReason": "max_tokens" }),
            reply => reply?,
        };
        // The turn's total also counts its subagents, whose model calls belong to other sessions.
        let rest = |name, reported| count(&reply["_meta"]["usage"], name).saturating_sub(reported);
        let Tokens { input, output, reasoning } = self.reported;
        let rest = Tokens {
            input: rest("inputTokens", input),
            output: rest("outputTokens", output),
            reasoning: rest("reasoningTokens", reasoning),
        };
        self.spend(rest, link).await;
        Ok(reading.outcome(&reply))
    }
}

async fn ask(questions: Vec<Question>, link: &Link) -> Value {
    let mut answers = Map::new();
    for Question { question, options } in questions {
        let options = options.into_iter().map(|choice| choice.label).collect();
        let Some(answer) = link.ask(question.clone(), options).await else { break };
        answers.insert(question, json!([answer]));
    }
    if answers.is_empty() {
        json!({ "outcome": "cancelled" })
    } else {
        json!({ "outcome": "accepted", "answers": answers })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_updates_give_sound_events() {
        let usage = json!({ "input_tokens": 1, "cache_read_input_tokens": 2, "output_tokens": 3 });
        let own = json!({ "sessionUpdate": "response_completed", "usage": usage });
        crate::acp::fuzz_dialect(Extensions::default, ("_x.ai/session_notification", own));
    }
}
