//! Events as lines.

use crew_core::{Answer, Event, EventKind, text};
use serde_json::Value;

use super::style::{BAD, BUSY, DIM, WARN};
use super::{describe, margin};

/// The whole transcript, for `crew logs`. Pieces of text are printed as they come.
#[derive(Default)]
pub(crate) struct Log {
    /// Set while a line of text is open: whether it is a thought.
    open: Option<bool>,
}

impl Log {
    pub(crate) fn render(&mut self, event: &Event) -> String {
        let is_thought = matches!(event.kind, EventKind::Thought { .. });
        if let EventKind::Text { text } | EventKind::Thought { text } = &event.kind {
            let break_line = if self.open == Some(is_thought) { "" } else { self.finish() };
            self.open = Some(is_thought);
            let style = if is_thought { DIM } else { anstyle::Style::new() };
            return format!("{break_line}{style}{}{style:#}", text::printable(text));
        }
        let line = match &event.kind {
            EventKind::Step => Some(margin(DIM, "Step", format_args!("{DIM}{:.0}{DIM:#}", event.at))),
            EventKind::ToolCall { name, input, .. } => {
                Some(margin(BUSY, &text::one_line(name, 60), text::printable(input)))
            }
            EventKind::ToolResult { failed: true, output, .. } => {
                Some(margin(BAD, "Failed", describe::indented(output)))
            }
            EventKind::ToolResult { output, .. } => Some(margin(DIM, "Result", describe::indented(output))),
            EventKind::Asked { question } => Some(describe::question(question)),
            EventKind::Answered { answer: Answer::Approve } => Some(margin(BUSY, "Approved", "")),
            EventKind::Answered { answer: Answer::Text(text) } => {
                Some(margin(BUSY, "Answered", describe::indented(text)))
            }
            EventKind::Ended(ending) => {
                let cause = ending.failure.as_ref().map(|failure| describe::indented(&failure.message));
                Some(describe::status_margin(ending.status, cause.unwrap_or_default()))
            }
            other => trail(other),
        };
        line.map_or_default(|line| format!("{}{line}\n", self.finish()))
    }

    /// Ends an open line of text.
    pub(crate) fn finish(&mut self) -> &'static str {
        self.open.take().map_or("", |_| "\n")
    }
}

/// The few events that leave a line behind while a job is watched.
pub(super) fn trail(event: &EventKind) -> Option<String> {
    let (style, verb, words) = match event {
        EventKind::ToolCall { name, input, .. } => (DIM, text::one_line(name, 40), gist(input)),
        EventKind::Command { command } => (BUSY, "Executing".to_owned(), command.clone()),
        EventKind::Message { text } => (BUSY, "Message".to_owned(), text.clone()),
        EventKind::Retry { reason } => (WARN, "Retrying".to_owned(), reason.clone()),
        EventKind::Denied { step } => (WARN, "Denied".to_owned(), step.clone()),
        EventKind::Note { text } => return Some(margin(WARN, "Note", describe::indented(text))),
        _ => return None,
    };
    Some(margin(style, &verb, text::one_line(&words, 100)))
}

/// The argument of a tool call that says most about it.
fn gist(input: &str) -> String {
    let arguments: Value = serde_json::from_str(input).unwrap_or_default();
    let telling = ["command", "cmd", "file_path", "path", "target_file", "pattern", "query", "url", "description"];
    telling
        .iter()
        .find_map(|name| arguments[name].as_str())
        .unwrap_or(if input == "null" { "" } else { input })
        .to_owned()
}
