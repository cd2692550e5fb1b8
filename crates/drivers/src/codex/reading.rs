//! Turning a thread's notifications into events.

use std::collections::HashMap;

use crew_core::{EventKind, Tokens};
use serde_json::{Value, json};

use super::errors;
use crate::lenient::{Lenient, texts_of};
use crate::{Link, blocked};

#[derive(Default)]
pub(super) struct Reading {
    pub(super) answer: Option<String>,
    /// Whether the provider has been heard from in this turn, if only with an error.
    pub(super) has_heard: bool,
    /// Messages that no model call has followed. One that just misses the end of a turn is only written down.
    pub(super) unheard: Vec<String>,
    is_sandboxed: bool,
    /// The model call that is under way has been reported.
    in_step: bool,
    /// The message whose text has been passed on as it came.
    streamed: String,
    /// The thread's running total, as last reported.
    total: Option<Tokens>,
    /// The open commands and edits that crew has not been asked about.
    unasked: HashMap<String, OpenItem>,
}

pub(super) struct OpenItem {
    pub(super) description: String,
    /// The changes of an edit.
    pub(super) changes: Value,
}

impl Reading {
    pub(super) fn new(is_sandboxed: bool) -> Self {
        Self { is_sandboxed, ..Self::default() }
    }

    /// An item that Codex asks about. From here on it is the runner that records its denial.
    pub(super) fn asked_about(&mut self, item: &Value) -> Option<OpenItem> {
        self.unasked.remove(item.text())
    }

    /// A resumed thread repeats its last usage.
    pub(super) fn read_earlier(&mut self, params: &Value) {
        if let Some(usage) = params.get("tokenUsage") {
            self.total = Some(tokens(&usage["total"]));
        }
    }

    pub(super) async fn read(&mut self, method: &str, params: &Value, link: &Link) {
        let item = &params["item"];
        match method {
            "turn/started" => self.step(link).await,
            "item/started" if item["type"] == "userMessage" => {
                // The prompt itself comes before anything has been heard.
                self.unheard.extend(texts_of(&item["content"], "text").into_iter().filter(|_| self.has_heard));
            }
            "item/started" => {
                self.has_heard = true;
                self.step(link).await;
                self.begin(item, link).await;
            }
            "item/completed" => self.complete(item, link).await,
            "item/agentMessage/delta" => {
                params["itemId"].text().clone_into(&mut self.streamed);
                link.text(params["delta"].text()).await;
            }
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                link.emit(EventKind::Thought { text: params["delta"].text().to_owned() }).await;
            }
            "thread/tokenUsage/updated" => self.count(&params["tokenUsage"], link).await,
            "model/rerouted" => {
                let model = params["toModel"].owned_text();
                link.emit(EventKind::Started { session: None, model, effort: None, enforced_by: None }).await;
            }
            "error" if params["willRetry"] == true => {
                self.has_heard = true;
                link.emit(EventKind::Retry { reason: errors::retry_reason(&params["error"]).to_owned() }).await;
            }
            _ => {}
        }
    }

    /// Codex does not announce a model call, so one is known by the first thing that comes of it.
    async fn step(&mut self, link: &Link) {
        self.unheard.clear();
        if !std::mem::replace(&mut self.in_step, true) {
            link.emit(EventKind::Step).await;
        }
    }

    /// Usage ends a model call. The same figures come again when only the rate limits have changed.
    async fn count(&mut self, usage: &Value, link: &Link) {
        let total = tokens(&usage["total"]);
        if self.total.replace(total) != Some(total) {
            self.step(link).await;
            (self.has_heard, self.in_step) = (true, false);
            link.usage(tokens(&usage["last"]), None).await;
        }
    }

    async fn begin(&mut self, item: &Value, link: &Link) {
        let Some((name, input)) = as_call(item) else { return };
        let subject = item["command"].owned_text().unwrap_or_else(|| edited_paths(item).join(", "));
        self.unasked.insert(
            item["id"].text().to_owned(),
            OpenItem { description: format!("{name}: {subject}"), changes: item["changes"].clone() },
        );
        link.tool_call(item["id"].text(), name, &input).await;
    }

    async fn complete(&mut self, item: &Value, link: &Link) {
        if let Some(path) = item["savedPath"].as_str().filter(|_| item["type"] == "imageGeneration") {
            link.emit(EventKind::ImageMade { path: path.into() }).await;
        }
        if item["type"] == "agentMessage" {
            if item["id"] != self.streamed {
                link.text(item["text"].text()).await;
            }
            self.answer = item["text"].owned_text().or(self.answer.take());
        } else if as_call(item).is_some() {
            let status = item["status"].text();
            // Codex asks about only some of the commands that its sandbox blocks.
            // A patch is validated before it starts, so a failed one could not be written.
            let is_write_error = item["type"] == "fileChange" || blocked::by_sandbox(item["aggregatedOutput"].text());
            let was_blocked = self.is_sandboxed && status == "failed" && is_write_error;
            if let Some(OpenItem { description: step, .. }) =
                self.unasked.remove(item["id"].text()).filter(|_| status == "declined" || was_blocked)
            {
                link.emit(EventKind::Denied { step }).await;
            }
            let output = item["aggregatedOutput"].owned_text().or_else(|| item["error"]["message"].owned_text());
            let output = output.unwrap_or_else(|| texts_of(&item["result"]["content"], "text").join("\n"));
            link.tool_result(item["id"].text(), matches!(status, "failed" | "declined"), &output).await;
        }
    }
}

/// The tool's name and input, for an item that is a tool call.
fn as_call(item: &Value) -> Option<(&str, Value)> {
    Some(match item["type"].text() {
        "commandExecution" => ("exec_command", json!({ "command": item["command"] })),
        "fileChange" => ("apply_patch", json!({ "changes": item["changes"] })),
        "mcpToolCall" => (item["tool"].text(), item["arguments"].clone()),
        "webSearch" => ("web_search", json!({ "query": item["query"] })),
        "imageGeneration" => ("imagegen", json!({ "prompt": item["revisedPrompt"] })),
        "imageView" => ("view_image", json!({ "path": item["path"] })),
        _ => return None,
    })
}

/// A file that is moved is written under its new name.
fn edited_paths(item: &Value) -> Vec<String> {
    let paths = item["changes"].items().iter().flat_map(|change| [&change["path"], &change["kind"]["move_path"]]);
    paths.filter_map(Lenient::owned_text).collect()
}

fn tokens(usage: &Value) -> Tokens {
    Tokens {
        input: usage["inputTokens"].count(),
        output: usage["outputTokens"].count(),
        reasoning: usage["reasoningOutputTokens"].count(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_notifications_give_sound_events() {
        let usage = json!({ "inputTokens": 1, "outputTokens": 2 });
        let command = json!({ "type": "commandExecution", "id": "c", "command": "ls", "status": "failed", "aggregatedOutput": "Read-only file system" });
        let stream = json!([
            ["item/started", { "item": command }],
            ["item/completed", { "item": command }],
            ["item/started", { "item": { "type": "fileChange", "id": "f", "changes": [{ "path": "a", "kind": { "move_path": "b" } }] } }],
            ["item/agentMessage/delta", { "itemId": "m", "delta": "中" }],
            ["item/completed", { "item": { "type": "agentMessage", "id": "m", "text": "中" } }],
            ["error", { "willRetry": true, "error": { "message": "Reconnecting 1/5", "additionalDetails": "429" } }],
            ["thread/tokenUsage/updated", { "tokenUsage": { "total": usage, "last": usage } }],
        ]);
        crate::link::fuzz_reader(&stream, &async |messages, link| {
            let mut reading = Reading::new(true);
            for message in messages {
                reading.read(message[0].text(), &message[1], link).await;
            }
        });
    }
}
