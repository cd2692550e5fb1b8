//! Turns what happens in one attempt into numbered events, with no key in them.

use std::rc::Rc;
use std::time::Duration;

use crew_core::redaction::{RedactionStream, Redactor};
use crew_core::{Environment, Event, EventKind, JobId, Question};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::journal::Journal;
use crate::protocol::Report;
use crate::sanitize;

/// Models stream a few letters at a time. What comes within this time of the last event waits, and makes one event.
const GATHER: Duration = Duration::from_millis(25);
const GATHER_BYTES: usize = 64 * 1024;

pub(crate) struct Reporter {
    journal: Rc<Journal>,
    job: JobId,
    next_seq: u64,
    redactor: Redactor,
    /// Of the current message or thought.
    stream: RedactionStream,
    gathered: String,
    gathers_thought: bool,
    due: Option<Instant>,
    flushed_at: Instant,
}

impl Reporter {
    pub(crate) fn new(journal: Rc<Journal>, job: JobId, first_seq: u64, environment: &Environment) -> Self {
        Self {
            journal,
            job,
            next_seq: first_seq,
            redactor: Redactor::from_environment(environment),
            stream: RedactionStream::default(),
            gathered: String::new(),
            gathers_thought: false,
            due: None,
            flushed_at: Instant::now(),
        }
    }

    pub(crate) fn conceal(&mut self, key: &str) {
        self.redactor.add_secret(key);
    }

    pub(crate) fn would_redact(&self, text: &str) -> bool {
        self.redactor.redact_text(text) != text
    }

    pub(crate) fn redact_and_clip(&self, text: &str, max_bytes: usize) -> String {
        crew_core::text::clip(&self.redactor.redact_text(text), max_bytes).into_owned()
    }

    pub(crate) fn sanitize_question(&self, question: Question) -> Question {
        sanitize::sanitize_question(&self.redactor, question)
    }

    pub(crate) fn next_seq(&self) -> u64 {
        self.next_seq
    }

    pub(crate) fn report(&mut self, kind: EventKind) {
        let is_thought = matches!(kind, EventKind::Thought { .. });
        let (EventKind::Text { text } | EventKind::Thought { text }) = &kind else {
            // A token count can arrive in the middle of a message, and so in the middle of a credential.
            self.write_gathered(!matches!(kind, EventKind::Usage { .. }));
            return self.write(sanitize::sanitize_event(&self.redactor, kind));
        };
        if is_thought != self.gathers_thought {
            self.write_gathered(true);
            self.gathers_thought = is_thought;
        }
        self.gathered.push_str(text);
        self.due.get_or_insert(self.flushed_at + GATHER);
        if self.gathered.len() > GATHER_BYTES {
            self.flush();
        }
    }

    /// When [`Self::flush`] should be called.
    pub(crate) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Writes the gathered text, except for an ending that the next piece might complete to a key.
    pub(crate) fn flush(&mut self) {
        self.flushed_at = Instant::now();
        self.write_gathered(false);
    }

    fn write_gathered(&mut self, ends_message: bool) {
        self.due = None;
        let mut bytes = self.stream.push_chunk(&self.redactor, std::mem::take(&mut self.gathered).as_bytes());
        if ends_message {
            bytes.extend(self.stream.finish(&self.redactor));
        }
        let text = String::from_utf8_lossy_owned(bytes);
        if !text.is_empty() {
            self.write(if self.gathers_thought { EventKind::Thought { text } } else { EventKind::Text { text } });
        }
    }

    fn write(&mut self, kind: EventKind) {
        let event = Event { seq: self.next_seq, at: Timestamp::now(), kind };
        self.next_seq += 1;
        self.journal.add(Report::Event { job: self.job.clone(), event });
    }
}
