//! Prepares an event for storage: redacts credentials, and only then truncates long text.

use crew_core::redaction::Redactor;
use crew_core::{Answerer, EventKind, Failure, Question, text};
use serde_json::Value;

/// For a tool's input or output. The agent's own history has the full text.
const MAX_TOOL_TEXT_BYTES: usize = 8 * 1024;
/// The text events hold all of a longer answer.
const MAX_ANSWER_BYTES: usize = 16 * 1024 * 1024;
/// Enough for the output tail of a failed setup command.
const MAX_DIAGNOSTIC_BYTES: usize = 12 * 1024;
const MAX_QUESTION_BYTES: usize = 32 * 1024;
const MAX_OPTION_COUNT: usize = 20;
const MAX_LABEL_CHARS: usize = 200;

pub(crate) fn sanitize_event(redactor: &Redactor, kind: EventKind) -> EventKind {
    let mut kind = match kind {
        // The directory and the session id must stay usable, and neither comes from model output.
        // A question is sanitized when it is queued.
        EventKind::Prepared { .. } | EventKind::Started { .. } | EventKind::Asked { .. } => return kind,
        _ => redact_event(redactor, kind),
    };
    match &mut kind {
        EventKind::ToolCall { name, input, .. } => {
            *name = text::preview(name, MAX_LABEL_CHARS);
            clip_in_place(input, MAX_TOOL_TEXT_BYTES);
        }
        EventKind::ToolResult { output, .. } => clip_in_place(output, MAX_TOOL_TEXT_BYTES),
        EventKind::Note { text } | EventKind::Retry { reason: text } => clip_in_place(text, MAX_DIAGNOSTIC_BYTES),
        EventKind::Ended(ending) => {
            if let Some(answer) = &mut ending.answer {
                clip_in_place(answer, MAX_ANSWER_BYTES);
            }
            if let Some(failure) = &mut ending.failure {
                clip_in_place(&mut failure.message, MAX_DIAGNOSTIC_BYTES);
            }
        }
        _ => {}
    }
    kind
}

pub(crate) fn sanitize_question(redactor: &Redactor, mut question: Question) -> Question {
    question.text = match question.answered_by {
        Answerer::Person => redactor.redact_command(&question.text),
        Answerer::Caller => redactor.redact_text(&question.text),
    };
    clip_in_place(&mut question.text, MAX_QUESTION_BYTES);
    let options = question.options.iter().take(MAX_OPTION_COUNT);
    question.options = options.map(|option| text::preview(&redactor.redact_text(option), MAX_LABEL_CHARS)).collect();
    question
}

pub(crate) fn sanitize_failure(redactor: &Redactor, mut failure: Failure) -> Failure {
    failure.message = redactor.redact_text(&failure.message);
    clip_in_place(&mut failure.message, MAX_DIAGNOSTIC_BYTES);
    failure
}

fn clip_in_place(text: &mut String, max_bytes: usize) {
    if text.len() > max_bytes {
        *text = text::clip(text, max_bytes).into_owned();
    }
}

/// Goes through JSON, so that a new event field is redacted by default.
fn redact_event(redactor: &Redactor, kind: EventKind) -> EventKind {
    let Ok(mut value) = serde_json::to_value(&kind) else { return kind };
    if redact_value(redactor, &mut value) { serde_json::from_value(value).unwrap_or(kind) } else { kind }
}

/// Returns whether `value` changed.
fn redact_value(redactor: &Redactor, value: &mut Value) -> bool {
    match value {
        Value::String(text) => {
            let original = std::mem::replace(text, redactor.redact_text(text));
            original != *text
        }
        Value::Array(items) => items.iter_mut().fold(false, |changed, item| redact_value(redactor, item) | changed),
        Value::Object(members) => members
            .iter_mut()
            .filter(|(name, _)| !matches!(name.as_str(), "type" | "snapshot" | "changes"))
            .fold(false, |changed, (_, member)| redact_value(redactor, member) | changed),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use crew_core::{Ending, ErrorKind};

    use super::*;

    const API_KEY: &str = "ZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZ";

    /// Texts in which the key spans the first or the second cut of `text::clip`.
    fn create_texts(max_bytes: usize) -> [String; 2] {
        let filler = |length: usize| ".".repeat(length);
        [
            format!("{}{API_KEY}{}", filler(max_bytes * 2 / 3 - 20), filler(max_bytes)),
            format!("{}{API_KEY}{}", filler(max_bytes), filler(max_bytes / 3 - 20)),
        ]
    }

    #[track_caller]
    fn assert_sanitized(value: &impl serde::Serialize, max_bytes: usize) {
        let json = serde_json::to_string(value).unwrap();
        assert!(!json.contains('Z') && json.contains("bytes left out") && json.len() < max_bytes + 1000, "{json}");
    }

    #[test]
    fn truncation_leaves_no_part_of_a_key() {
        let redactor = Redactor::default().with_secrets([API_KEY]);
        for text in create_texts(MAX_TOOL_TEXT_BYTES) {
            let name = format!("{}{API_KEY}", ".".repeat(MAX_LABEL_CHARS - 20));
            let call = EventKind::ToolCall { id: String::new(), name, input: text.clone() };
            for kind in [call, EventKind::ToolResult { id: String::new(), failed: false, output: text }] {
                assert_sanitized(&sanitize_event(&redactor, kind), MAX_TOOL_TEXT_BYTES);
            }
        }
        for text in create_texts(MAX_DIAGNOSTIC_BYTES) {
            let failure = Failure::new(ErrorKind::Other, &text);
            assert_sanitized(&sanitize_failure(&redactor, failure.clone()), MAX_DIAGNOSTIC_BYTES);
            for kind in [EventKind::Ended(Box::new(Ending::failed(failure))), EventKind::Note { text }] {
                assert_sanitized(&sanitize_event(&redactor, kind), MAX_DIAGNOSTIC_BYTES);
            }
        }
        for text in create_texts(MAX_QUESTION_BYTES) {
            let options = vec![format!("{}{API_KEY}", ".".repeat(MAX_LABEL_CHARS - 20))];
            let question = Question { id: String::new(), text, options, answered_by: Answerer::Person };
            assert_sanitized(&sanitize_question(&redactor, question), MAX_QUESTION_BYTES);
        }
    }
}
