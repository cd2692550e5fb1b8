//! Redacts the password in `scheme://user:password@host`.

use std::ops::Range;

use super::{Mode, REDACTED, find_partial_match};

const SCHEME_SEPARATOR: &[u8] = b"://";
/// Registry tokens that are used as passwords reach about 2 KB.
const MAX_AUTHORITY_BYTES: usize = 4096;

pub(super) fn filter_url_passwords(mode: Mode, input: &[u8], is_final: bool, output: &mut Vec<u8>) -> usize {
    let mut consumed = if is_final { input.len() } else { find_partial_match(input, SCHEME_SEPARATOR) };
    let mut index = 0;
    for separator_index in memchr::memmem::find_iter(input, SCHEME_SEPARATOR) {
        let start = separator_index + SCHEME_SEPARATOR.len();
        let window = &input[start..input.len().min(start + MAX_AUTHORITY_BYTES)];
        let length = window.iter().position(|byte| byte.is_ascii_whitespace() || b"/?#\\\"'`<>".contains(byte));
        if length.is_none() && window.len() < MAX_AUTHORITY_BYTES && !is_final {
            consumed = separator_index;
            break;
        }
        if let Some(password) = find_password(mode, &window[..length.unwrap_or(window.len())]) {
            output.extend_from_slice(&input[index..start + password.start]);
            output.extend_from_slice(REDACTED);
            index = start + password.end;
        }
    }
    output.extend_from_slice(&input[index..consumed]);
    consumed
}

fn find_password(mode: Mode, authority: &[u8]) -> Option<Range<usize>> {
    let end = memchr::memrchr(b'@', authority)?;
    let start = memchr::memchr(b':', &authority[..end])? + 1;
    let password = &authority[start..end];
    let is_placeholder = match password {
        [] | [b'{', .., b'}'] | [b'$', b'{' | b'(', ..] | b"%s" => true,
        [b'$', name @ ..] => name.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_'),
        _ => false,
    };
    let hides_shell_syntax = mode == Mode::Command && password.iter().any(|byte| b"$;&|(){}".contains(byte));
    (!is_placeholder && !hides_shell_syntax).then_some(start..end)
}
