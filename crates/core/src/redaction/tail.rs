//! The end of a process's output, redacted before it is truncated.

use std::collections::VecDeque;

use super::{RedactionStream, Redactor};

#[derive(Default)]
pub struct RedactedTail {
    redactor: Redactor,
    stream: RedactionStream,
    bytes: VecDeque<u8>,
    max_bytes: usize,
}

impl RedactedTail {
    pub fn new(redactor: Redactor, max_bytes: usize) -> Self {
        Self { redactor, max_bytes, ..Self::default() }
    }

    pub fn push_chunk(&mut self, chunk: &[u8]) {
        self.bytes.extend(self.stream.push_chunk(&self.redactor, chunk));
        self.bytes.drain(..self.bytes.len().saturating_sub(self.max_bytes));
    }

    /// At most `max_bytes`, with U+FFFD for bytes that are not UTF-8.
    pub fn into_text(mut self) -> String {
        self.bytes.extend(self.stream.finish(&self.redactor));
        let mut text = String::from_utf8_lossy_owned(self.bytes.into());
        text.split_off(text.ceil_char_boundary(text.len().saturating_sub(self.max_bytes)))
    }
}
