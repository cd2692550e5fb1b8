//! Removing credentials from text before it is stored. Redact first and truncate afterwards: a credential that has
//! been cut in two is no longer recognized.
//!
//! Three filters run in sequence. Each holds back a bounded suffix that later input could complete to a credential,
//! so the time is linear in the input and a credential is found across chunk boundaries.

mod private_key;
mod tail;
#[cfg(test)]
mod tests;
mod url_password;
mod values;

pub use self::tail::RedactedTail;

use self::private_key::PrivateKeyFilter;
use self::url_password::filter_url_passwords;
use self::values::{Secret, ValueFilter};
use crate::Environment;

const REDACTED: &[u8] = b"[redacted]";

/// Replaces known secret values, PEM private keys and passwords in URLs with `[redacted]`.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Vec<Secret>,
}

/// The state of one text that arrives in chunks. For UTF-8 chunks, each output is UTF-8.
#[derive(Default)]
pub struct RedactionStream {
    mode: Mode,
    values: ValueFilter,
    private_keys: PrivateKeyFilter,
    /// For each filter, the input that it has not consumed.
    pending: [Vec<u8>; 3],
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Text,
    /// A pattern match must not hide shell syntax.
    Command,
}

impl Redactor {
    pub fn from_environment(environment: &Environment) -> Self {
        Self::default().with_secrets(environment.secrets())
    }

    pub fn with_secrets<'a>(mut self, values: impl IntoIterator<Item = &'a str>) -> Self {
        values.into_iter().for_each(|value| self.add_secret(value));
        self
    }

    /// Ignores a `value` shorter than [`Environment::MIN_KEY_BYTES`].
    pub fn add_secret(&mut self, value: &str) {
        if value.len() < Environment::MIN_KEY_BYTES {
            return;
        }
        // A tool's input is stored as JSON, where quotes, backslashes and line breaks are escaped.
        let json = serde_json::Value::from(value).to_string();
        for spelling in [value, &json[1..json.len() - 1]].map(str::as_bytes) {
            if self.secrets.iter().all(|secret| secret.needle() != spelling) {
                self.secrets.push(memchr::memmem::Finder::new(spelling).into_owned());
            }
        }
    }

    pub fn redact_text(&self, text: &str) -> String {
        self.redact_in_mode(text, Mode::Text)
    }

    /// For a step that the user is asked to approve. Otherwise an agent could hide a command from the user by
    /// formatting it as a password or as a part of a key.
    pub fn redact_command(&self, command: &str) -> String {
        self.redact_in_mode(command, Mode::Command)
    }

    fn redact_in_mode(&self, text: &str, mode: Mode) -> String {
        let mut stream = RedactionStream { mode, ..RedactionStream::default() };
        String::from_utf8_lossy_owned(stream.run_filters(self, text.as_bytes(), true))
    }
}

impl RedactionStream {
    /// Returns the output that no later chunk can change.
    pub fn push_chunk(&mut self, redactor: &Redactor, chunk: &[u8]) -> Vec<u8> {
        self.run_filters(redactor, chunk, false)
    }

    /// Returns the remaining output, and resets the stream.
    pub fn finish(&mut self, redactor: &Redactor) -> Vec<u8> {
        std::mem::take(self).run_filters(redactor, &[], true)
    }

    /// Each filter appends to its output buffer, and returns the number of input bytes that it consumed.
    fn run_filters(&mut self, redactor: &Redactor, chunk: &[u8], is_final: bool) -> Vec<u8> {
        let [value_input, key_input, url_input] = &mut self.pending;
        let mut output = Vec::new();
        value_input.extend_from_slice(chunk);
        let consumed = self.values.filter_input(&redactor.secrets, value_input, is_final, key_input);
        value_input.drain(..consumed);
        let consumed = self.private_keys.filter_input(self.mode, key_input, is_final, url_input);
        key_input.drain(..consumed);
        let consumed = filter_url_passwords(self.mode, url_input, is_final, &mut output);
        url_input.drain(..consumed);
        output
    }
}

/// The index of the longest suffix of `input` that is a proper prefix of `pattern`, or else `input.len()`.
fn find_partial_match(input: &[u8], pattern: &[u8]) -> usize {
    let first_index = (input.len() + 1).saturating_sub(pattern.len());
    (first_index..input.len()).find(|index| pattern.starts_with(&input[*index..])).unwrap_or(input.len())
}
