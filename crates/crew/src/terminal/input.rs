//! What people type or pipe in.

use std::io::{IsTerminal, Read};

use crew_api::Error;
use crew_core::MAX_TASK_BYTES;

/// Whether a question can be shown and answered.
pub(crate) fn has_person() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub(crate) fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// The argument itself, or standard input for `-`.
pub(crate) fn text_or_stdin(argument: String) -> Result<String, Error> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_TASK_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_TASK_BYTES {
        return Err(crew_core::Refusal::task_too_long().into());
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Error::invalid("Standard input is not UTF-8 text. Save it with that encoding."))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
