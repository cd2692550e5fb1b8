//! Turning Claude Code's output into events and an outcome.

use std::collections::{HashMap, HashSet};

use crew_core::{ErrorKind, EventKind, Failure, Tokens};
use serde_json::Value;

use super::agent::complaint;
use super::permissions::describe;
use crate::lenient::{Lenient, texts_of};
use crate::{Link, Outcome, blocked};

const EDIT_TOOLS: [&str; 3] = ["Edit", "NotebookEdit", "Write"];

#[derive(Default)]
pub(super) struct Reading {
    login: String,
    /// Claude Code counts cost at Anthropic's prices, whoever answers.
    is_priced: bool,
    last_words: Option<String>,
    /// The message whose text has been passed on as it came.
    streamed: String,
    /// What the streaming call has read, as its start gave it.
    call_input: u64,
    /// Tokens reported since the last result.
    reported: Tokens,
    /// Claude Code's own name for the error that ended the turn.
    error: String,
    /// The calls that crew was asked about. The runner has recorded those that were denied.
    asked: HashSet<String>,
    edits: HashSet<String>,
    /// Approved calls, which Claude Code counts as denied.
    performed_by_crew: HashSet<String>,
    is_sandboxed: bool,
    /// The open commands that run in the sandbox, in words.
    confined: HashMap<String, String>,
}

impl Reading {
    pub(super) fn new(login: String, is_priced: bool, is_sandboxed: bool) -> Self {
        Self { login, is_priced, is_sandboxed, ..Self::default() }
    }

    pub(super) fn asked_about(&mut self, request: &Value) {
        self.asked.extend(request["tool_use_id"].owned_text());
    }

    pub(super) async fn read(&mut self, output: &Value, link: &Link) {
        let is_subagent = output["parent_tool_use_id"].is_string();
        match (output["type"].text(), output["subtype"].text()) {
            ("system", "init") => link.emit(started(output["session_id"].owned_text(), &output["model"])).await,
            ("system", "status") if output["status"] == "requesting" => link.emit(EventKind::Step).await,
            ("system", "api_retry") => {
                let reason = match output["error_status"].as_u64() {
                    Some(status) => format!("{} (HTTP {status})", output["error"].text()),
                    None => "no answer from the provider".to_owned(),
                };
                link.emit(EventKind::Retry { reason }).await;
            }
            ("stream_event", _) if !is_subagent => self.read_stream(&output["event"], link).await,
            // An error comes dressed as the model's words, and again in the result.
            ("assistant", _) if output["error"].is_string() => output["error"].text().clone_into(&mut self.error),
            ("assistant" | "user", _) => {
                let is_spoken = output["type"] == "assistant" && !is_subagent;
                for block in output["message"]["content"].items() {
                    if block["type"] == "text" && is_spoken {
                        self.last_words = block["text"].owned_text();
                        if output["message"]["id"] != self.streamed {
                            link.text(block["text"].text()).await;
                        }
                    } else {
                        self.read_tool_block(block, link).await;
                    }
                }
            }
            _ => {}
        }
    }

    async fn read_stream(&mut self, event: &Value, link: &Link) {
        let delta = &event["delta"];
        match (event["type"].text(), delta["type"].text()) {
            ("message_start", _) => {
                event["message"]["id"].text().clone_into(&mut self.streamed);
                self.call_input = tokens_of_call(&event["message"]["usage"]).input;
                link.emit(started(None, &event["message"]["model"])).await;
            }
            (_, "text_delta") => link.text(delta["text"].text()).await,
            (_, "thinking_delta") => link.emit(EventKind::Thought { text: delta["thinking"].text().to_owned() }).await,
            ("message_delta", _) => {
                let mut tokens = tokens_of_call(&event["usage"]);
                // Providers give the input at the start of a message, at its end, or both.
                tokens.input = tokens.input.max(self.call_input);
                self.reported += tokens;
                link.usage(tokens, None).await;
            }
            _ => {}
        }
    }

    async fn read_tool_block(&mut self, block: &Value, link: &Link) {
        match block["type"].text() {
            "tool_use" => {
                let (id, name) = (block["id"].text(), block["name"].text());
                if EDIT_TOOLS.contains(&name) {
                    self.edits.insert(id.to_owned());
                }
                if self.is_sandboxed && name == "Bash" && block["input"]["dangerouslyDisableSandbox"] != true {
                    self.confined.insert(id.to_owned(), describe(name, &block["input"]));
                }
                link.tool_call(id, name, &block["input"]).await;
            }
            "tool_result" => {
                let content = &block["content"];
                let output = content.owned_text().unwrap_or_else(|| texts_of(content, "text").join("\n"));
                let (id, failed) = (block["tool_use_id"].text(), block["is_error"] == true);
                let is_performed = self.asked.contains(id) && output.starts_with(crate::approved_step::RESULT_PREFIX);
                self.performed_by_crew.extend(is_performed.then(|| id.to_owned()));
                link.tool_result(id, failed && !is_performed, &output).await;
                if let Some(step) = self.confined.remove(id).filter(|_| failed && blocked::by_sandbox(&output)) {
                    link.emit(EventKind::Denied { step }).await;
                }
            }
            _ => {}
        }
    }

    pub(super) async fn conclude(&mut self, result: &Value, link: &Link) -> Outcome {
        self.settle_usage(result, link).await;
        self.report_denials(result["permission_denials"].items(), link).await;
        // Its `subtype` says "success" even when the model call failed.
        if result["is_error"] != true {
            return Outcome::done(result["result"].owned_text());
        }
        let cause = Some(complaint(result)).filter(|cause| !cause.is_empty());
        let cause = cause.unwrap_or_else(|| format!("Claude Code ended its turn with {}", result["subtype"]));
        let status = result["api_error_status"].as_u64().and_then(|status| status.try_into().ok());
        let kind = match (ErrorKind::classify(status, &cause), self.error.as_str()) {
            (ErrorKind::Quota, _) | (_, "billing_error") => ErrorKind::Quota,
            (_, "authentication_failed") => ErrorKind::Auth,
            (_, "rate_limit") => ErrorKind::RateLimit,
            (_, "model_not_found" | "max_output_tokens" | "invalid_request") => ErrorKind::Model,
            (kind, _) => kind,
        };
        Outcome::failed(self.last_words.take(), "error", Failure::from_provider(kind, cause, &self.login))
    }

    /// Reports the cost, and the tokens that no stream showed: those of subagents and side requests.
    /// `total_cost_usd` is of no use for this, since it counts the whole session.
    async fn settle_usage(&mut self, result: &Value, link: &Link) {
        let Some(by_model) = result["model_usage_since_last_result"].as_object().filter(|all| !all.is_empty()) else {
            return;
        };
        let sum = |fields: &[&str]| -> u64 {
            by_model.values().flat_map(|usage| fields.iter().map(|field| usage[field].count())).sum()
        };
        let reported = std::mem::take(&mut self.reported);
        let rest = Tokens {
            input: sum(&["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"])
                .saturating_sub(reported.input),
            output: sum(&["outputTokens"]).saturating_sub(reported.output),
            reasoning: sum(&["thinkingTokens"]).saturating_sub(reported.reasoning),
        };
        let cost =
            |usage: &Value| usage["costUSD"].as_f64().filter(|_| self.is_priced && usage["costBasis"] != "unknown");
        link.usage(rest, by_model.values().map(cost).sum()).await;
    }

    async fn report_denials(&self, denials: &[Value], link: &Link) {
        for denial in denials.iter().filter(|denial| !self.asked.contains(denial["tool_use_id"].text())) {
            link.emit(EventKind::Denied { step: describe(denial["tool_name"].text(), &denial["tool_input"]) }).await;
        }
        let denied = denials.iter().filter_map(|denial| denial["tool_use_id"].owned_text());
        let denied: HashSet<_> = denied.filter(|id| !self.performed_by_crew.contains(id)).collect();
        if !self.edits.is_empty() && self.edits.is_subset(&denied) {
            link.note("Every edit that the worker tried was denied, whatever its answer says.").await;
        }
    }
}

fn started(session: Option<String>, model: &Value) -> EventKind {
    EventKind::Started { session, model: model.owned_text(), effort: None, enforced_by: None }
}

fn tokens_of_call(usage: &Value) -> Tokens {
    let input = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    Tokens {
        input: input.iter().map(|field| usage[field].count()).sum(),
        output: usage["output_tokens"].count(),
        reasoning: usage["output_tokens_details"]["thinking_tokens"].count(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_output_gives_sound_events() {
        let usage = serde_json::json!({ "input_tokens": 1, "cache_read_input_tokens": 2, "output_tokens": 3 });
        let spent =
            serde_json::json!({ "inputTokens": 1, "cacheReadInputTokens": 2, "outputTokens": 3, "costUSD": 0.1 });
        let stream = serde_json::json!([
            { "type": "system", "subtype": "init", "session_id": "s", "model": "m" },
            { "type": "stream_event", "event": { "type": "message_start", "message": { "id": "1", "usage": usage } } },
            { "type": "stream_event", "event": { "delta": { "type": "text_delta", "text": "中" } } },
            { "type": "stream_event", "event": { "type": "message_delta", "usage": usage } },
            { "type": "assistant", "message": { "content": [{ "type": "tool_use", "id": "t", "name": "Bash", "input": { "command": "ls" } }] } },
            { "type": "user", "message": { "content": [{ "type": "tool_result", "tool_use_id": "t", "is_error": true, "content": "Read-only file system" }] } },
            { "type": "result", "is_error": true, "result": "API Error: 429", "api_error_status": 429,
              "model_usage_since_last_result": { "a": spent, "b": spent }, "permission_denials": [{ "tool_name": "Edit", "tool_input": {} }] },
        ]);
        crate::link::fuzz_reader(&stream, &async |messages, link| {
            let mut reading = Reading::new(String::new(), true, true);
            for message in messages {
                reading.read(message, link).await;
                if message["type"] == "result" {
                    reading.conclude(message, link).await;
                }
            }
        });
    }
}
