//! Redacts the body of a PEM private key. Its lines may be escaped, indented, numbered or quoted, and the footer may
//! be missing. A header that no base64 follows, as in source code that parses keys, hides nothing.

use memchr::memmem;

use super::{Mode, REDACTED, find_partial_match};

const HEADER_PREFIX: &[u8] = b"-----BEGIN ";
const FOOTER_PREFIX: &[u8] = b"-----END ";
const LABEL_SUFFIXES: [&[u8]; 2] = [b"PRIVATE KEY-----", b"PRIVATE KEY BLOCK-----"];
const MAX_HEADER_BYTES: usize = 64;
/// A base64 run of this length counts as a line of the body.
const MIN_LINE_BYTES: usize = 32;
/// The most text between two such lines: encryption headers, line prefixes, or a short last line.
const MAX_GAP_BYTES: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum PrivateKeyFilter {
    #[default]
    Outside,
    AfterHeader,
    InLine,
    AfterLine,
}

impl PrivateKeyFilter {
    pub(super) fn filter_input(&mut self, mode: Mode, input: &[u8], is_final: bool, output: &mut Vec<u8>) -> usize {
        let mut index = 0;
        loop {
            let (consumed, next_state) = match *self {
                Self::Outside => copy_through_header(&input[index..], is_final, output),
                Self::InLine => match input[index..].iter().position(|byte| !is_base64(*byte)) {
                    Some(length) => (length, Some(Self::AfterLine)),
                    None => (input.len() - index, None),
                },
                Self::AfterHeader | Self::AfterLine => self.skip_gap(mode, &input[index..], is_final),
            };
            index += consumed;
            let Some(next_state) = next_state else { return index };
            if (*self, next_state) == (Self::AfterHeader, Self::InLine) {
                output.extend_from_slice(REDACTED);
            }
            *self = next_state;
        }
    }

    /// Returns the number of bytes to drop, and the next state unless more input is needed.
    fn skip_gap(self, mode: Mode, input: &[u8], is_final: bool) -> (usize, Option<Self>) {
        let mut run_length = 0;
        for (index, byte) in input.iter().enumerate() {
            run_length = if is_base64(*byte) { run_length + 1 } else { 0 };
            let gap = &input[..index + 1 - run_length];
            if run_length == MIN_LINE_BYTES {
                let hides_command = mode == Mode::Command && !is_line_break(gap);
                return if hides_command { (0, Some(Self::Outside)) } else { (index + 1, Some(Self::InLine)) };
            }
            if let Some(last_line) = gap.strip_suffix(FOOTER_PREFIX) {
                let is_key_text = self == Self::AfterLine && (mode == Mode::Text || is_line_break(last_line));
                return (if is_key_text { last_line.len() } else { 0 }, Some(Self::Outside));
            }
            if gap.len() > MAX_GAP_BYTES {
                return (0, Some(Self::Outside));
            }
        }
        (0, is_final.then_some(Self::Outside))
    }
}

/// The `n` of an escaped line break is base64, so it may count as a part of the next line.
fn is_line_break(gap: &[u8]) -> bool {
    matches!(gap, b"\n" | b"\r\n" | b"\\" | b"\\n")
}

/// Copies `input` up to the end of the first header. Returns the byte count, and the next state if there is a header.
fn copy_through_header(input: &[u8], is_final: bool, output: &mut Vec<u8>) -> (usize, Option<PrivateKeyFilter>) {
    let mut result = (if is_final { input.len() } else { find_partial_match(input, HEADER_PREFIX) }, None);
    for start in memmem::find_iter(input, HEADER_PREFIX) {
        let window = &input[start..input.len().min(start + MAX_HEADER_BYTES)];
        let find_end = |suffix: &&[u8]| Some(start + memmem::find(window, suffix)? + suffix.len());
        if let Some(end) = LABEL_SUFFIXES.iter().filter_map(find_end).min() {
            result = (end, Some(PrivateKeyFilter::AfterHeader));
            break;
        }
        if window.len() < MAX_HEADER_BYTES && !is_final {
            result = (start, None);
            break;
        }
    }
    output.extend_from_slice(&input[..result.0]);
    result
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
