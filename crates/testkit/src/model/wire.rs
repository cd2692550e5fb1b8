//! A reply in each of the three formats: the least that the real agents accept.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::{
    Request, Usage,
    step::{Content, Stream},
};

#[derive(Clone, Copy)]
pub(super) enum Wire {
    /// Anthropic Messages: DSH and Claude Code.
    Messages,
    /// OpenAI Responses: Codex.
    Responses,
    /// Chat Completions: DSH 0.1, Grok and CodeBuddy.
    Chat,
}

impl Wire {
    pub(super) fn of(request: &Request) -> Option<Self> {
        match (request.method.as_str(), request.path.rsplit('/').next()?) {
            ("POST", "messages") => Some(Self::Messages),
            ("POST", "responses") => Some(Self::Responses),
            ("POST", "completions") => Some(Self::Chat),
            _ => None,
        }
    }
}

pub(super) struct Reply<'a> {
    wire: Wire,
    model: &'a str,
    content: &'a Content,
    usage: Usage,
    at_token_limit: bool,
    number: u64,
}

impl<'a> Reply<'a> {
    pub(super) fn new(wire: Wire, model: &'a str, content: &'a Content, stream: &Stream) -> Self {
        static REPLIES: AtomicU64 = AtomicU64::new(1);
        let possible = matches!(wire, Wire::Responses) || !matches!(content, Content::Code(_));
        assert!(possible, "only Codex takes `Step::code`");
        Self {
            wire,
            model,
            content,
            usage: stream.usage,
            at_token_limit: stream.at_token_limit,
            number: REPLIES.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// What the deltas carry: the text, or a tool's input.
    pub(super) fn payload(&self) -> String {
        match self.content {
            Content::Text(text) | Content::Code(text) => text.clone(),
            Content::Tool { input, .. } => input.to_string(),
        }
    }

    /// The events before the first delta.
    pub(super) fn opening(&self) -> String {
        match self.wire {
            Wire::Messages => {
                let start = json!({"message": self.message(false)});
                event("message_start", start)
                    + &event("content_block_start", json!({"index": 0, "content_block": self.block(false)}))
            }
            Wire::Responses => {
                event("response.created", json!({"response": {"id": self.id("resp")}}))
                    + &event("response.output_item.added", json!({"output_index": 0, "item": self.item("")}))
            }
            Wire::Chat => self.chat_chunk(&self.chat_message(""), false),
        }
    }

    pub(super) fn delta(&self, piece: &str) -> String {
        match (self.wire, self.content) {
            (Wire::Messages, Content::Text(_)) => {
                event("content_block_delta", json!({"index": 0, "delta": {"type": "text_delta", "text": piece}}))
            }
            (Wire::Messages, _) => {
                let delta = json!({"type": "input_json_delta", "partial_json": piece});
                event("content_block_delta", json!({"index": 0, "delta": delta}))
            }
            (Wire::Responses, content) => {
                let kind = match content {
                    Content::Text(_) => "response.output_text.delta",
                    Content::Tool { .. } => "response.function_call_arguments.delta",
                    Content::Code(_) => "response.custom_tool_call_input.delta",
                };
                event(
                    kind,
                    json!({"item_id": self.item("")["id"], "output_index": 0, "content_index": 0, "delta": piece}),
                )
            }
            (Wire::Chat, Content::Text(_)) => self.chat_chunk(&json!({"content": piece}), false),
            (Wire::Chat, _) => {
                self.chat_chunk(&json!({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}), false)
            }
        }
    }

    /// The events after the last delta.
    pub(super) fn closing(&self) -> String {
        match self.wire {
            Wire::Messages => {
                let end = json!({"delta": {"stop_reason": self.stop()}, "usage": {"output_tokens": self.usage.output}});
                event("content_block_stop", json!({"index": 0}))
                    + &event("message_delta", end)
                    + &event("message_stop", json!({}))
            }
            Wire::Responses => {
                event("response.output_item.done", json!({"output_index": 0, "item": self.item(&self.payload())}))
                    + &event("response.completed", json!({"response": self.whole()}))
            }
            Wire::Chat => self.chat_chunk(&json!({}), true) + "data: [DONE]\n\n",
        }
    }

    /// The reply to a request that asked for no stream.
    pub(super) fn whole(&self) -> Value {
        match self.wire {
            Wire::Messages => self.message(true),
            Wire::Responses => {
                let output = [self.item(&self.payload())];
                json!({"id": self.id("resp"), "status": "completed", "output": output, "usage": self.tokens()})
            }
            Wire::Chat => {
                let choice =
                    json!({"index": 0, "message": self.chat_message(&self.payload()), "finish_reason": self.stop()});
                self.chat("chat.completion", &choice, true)
            }
        }
    }

    fn id(&self, prefix: &str) -> String {
        format!("{prefix}_{}", self.number)
    }

    fn stop(&self) -> &'static str {
        match (self.wire, self.content) {
            (Wire::Messages, _) if self.at_token_limit => "max_tokens",
            _ if self.at_token_limit => "length",
            (Wire::Messages, Content::Text(_)) => "end_turn",
            (Wire::Messages, _) => "tool_use",
            (_, Content::Text(_)) => "stop",
            _ => "tool_calls",
        }
    }

    fn tokens(&self) -> Value {
        let Usage { input, output, cached } = self.usage;
        let (prompt, total, details) = (input + cached, input + cached + output, json!({"cached_tokens": cached}));
        match self.wire {
            Wire::Messages => {
                json!({"input_tokens": input, "cache_read_input_tokens": cached, "output_tokens": output})
            }
            Wire::Responses => json!({
                "input_tokens": prompt, "input_tokens_details": details, "output_tokens": output, "total_tokens": total,
            }),
            Wire::Chat => json!({
                "prompt_tokens": prompt, "prompt_tokens_details": details, "completion_tokens": output, "total_tokens": total,
            }),
        }
    }

    fn message(&self, complete: bool) -> Value {
        let mut message = json!({
            "id": self.id("msg"), "type": "message", "role": "assistant", "model": self.model,
            "content": [], "usage": self.tokens(),
        });
        if complete {
            message["content"] = json!([self.block(true)]);
            message["stop_reason"] = self.stop().into();
        } else {
            message["usage"]["output_tokens"] = 0.into();
        }
        message
    }

    fn block(&self, complete: bool) -> Value {
        match self.content {
            Content::Tool { name, input, .. } => {
                let input = if complete { input.clone() } else { json!({}) };
                json!({"type": "tool_use", "id": self.id("toolu"), "name": name, "input": input})
            }
            _ => json!({"type": "text", "text": if complete { self.payload() } else { String::new() }}),
        }
    }

    fn item(&self, payload: &str) -> Value {
        let call = self.id("call");
        match self.content {
            Content::Text(_) => {
                let content = json!([{"type": "output_text", "text": payload}]);
                json!({"type": "message", "id": self.id("msg"), "role": "assistant", "content": content})
            }
            Content::Tool { name, namespace, .. } => json!({
                "type": "function_call", "id": self.id("fc"), "call_id": call,
                "name": name, "namespace": namespace, "arguments": payload,
            }),
            Content::Code(_) => {
                json!({"type": "custom_tool_call", "id": self.id("ctc"), "call_id": call, "name": "exec", "input": payload})
            }
        }
    }

    fn chat_message(&self, payload: &str) -> Value {
        match self.content {
            Content::Tool { name, .. } => {
                let function = json!({"name": name, "arguments": payload});
                let call = json!({"index": 0, "id": self.id("call"), "type": "function", "function": function});
                json!({"role": "assistant", "tool_calls": [call]})
            }
            _ => json!({"role": "assistant", "content": payload}),
        }
    }

    fn chat_chunk(&self, delta: &Value, last: bool) -> String {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": last.then(|| self.stop())});
        format!("data: {}\n\n", self.chat("chat.completion.chunk", &choice, last))
    }

    fn chat(&self, object: &str, choice: &Value, last: bool) -> Value {
        json!({
            "id": self.id("chat"), "object": object, "created": 0, "model": self.model,
            "choices": [choice], "usage": last.then(|| self.tokens()),
        })
    }
}

fn event(kind: &str, mut fields: Value) -> String {
    fields["type"] = kind.into();
    format!("event: {kind}\ndata: {fields}\n\n")
}
