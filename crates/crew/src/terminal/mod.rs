//! What people see. Results go to standard output and everything else to standard error. Text from agents passes
//! through `text::printable` before any style is added, so that it cannot drive the terminal.

mod attend;
pub(crate) mod describe;
mod input;
mod log;
mod patch;
mod progress;

use std::io::{IsTerminal, Write};

use crew_api::Error;
use crew_core::{Job, RefusalCode, Status, text};
use serde::Serialize;

pub(crate) use attend::attend;
pub(crate) use input::{has_person, is_yes, text_or_stdin};
pub(crate) use log::Log;
pub(crate) use patch::patch_lines;
pub(crate) use progress::ProgressLine;

pub(crate) mod style {
    use anstyle::{AnsiColor, Style};

    pub(crate) const BOLD: Style = Style::new().bold();
    pub(crate) const DIM: Style = Style::new().dimmed();
    pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
    pub(crate) const BUSY: Style = AnsiColor::Cyan.on_default().bold();
    pub(crate) const WARN: Style = AnsiColor::Yellow.on_default().bold();
    pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Exit(pub(crate) u8);

impl Exit {
    pub(crate) const DONE: Self = Self(0);
    pub(crate) const ENDED_OTHERWISE: Self = Self(1);
    pub(crate) const USAGE: Self = Self(2);
    pub(crate) const REFUSED: Self = Self(3);
    pub(crate) const NEEDS_INPUT: Self = Self(4);

    pub(crate) fn of(job: &Job) -> Self {
        match job.status {
            Status::Done => Self::DONE,
            Status::NeedsInput => Self::NEEDS_INPUT,
            _ if job.code.is_some() => Self::REFUSED,
            _ => Self::ENDED_OTHERWISE,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    /// Prints the value as JSON, or else the words for it.
    pub(crate) fn report(self, value: &impl Serialize, words: impl FnOnce() -> String) -> Result<(), Error> {
        if self.json {
            return write_json(value, true);
        }
        let words = words();
        if words.is_empty() { Ok(()) } else { write_styled(&(words + "\n")) }
    }

    /// The end of a job that was waited for: its answer alone on standard output, and the rest beside it.
    pub(crate) fn outcome(self, job: &Job) -> Result<Exit, Error> {
        self.answer(job, job.result.as_ref())?;
        remark(describe::closing_lines(job));
        Ok(Exit::of(job))
    }

    /// Prints the value as JSON, or else an agent's answer: as it is into a pipe, and made harmless for a terminal.
    pub(crate) fn answer(self, value: &impl Serialize, answer: Option<&String>) -> Result<(), Error> {
        if self.json {
            return write_json(value, true);
        }
        let Some(answer) = answer else { return Ok(()) };
        let shown = if std::io::stdout().is_terminal() { &text::printable(answer) } else { answer };
        write(format!("{shown}{}", if shown.ends_with('\n') { "" } else { "\n" }).as_bytes())
    }

    pub(crate) fn error(self, error: &Error) -> Exit {
        if matches!(error, Error::Broken(cause) if cause == READER_LEFT) {
            return Exit::ENDED_OTHERWISE;
        }
        if self.json {
            _ = write_json(&error.to_refusal(), true);
        }
        remark(format_args!("{}error:{:#} {}", style::BAD, style::BAD, text::printable(&error.to_string())));
        match error {
            Error::Refused(refusal) if refusal.code == RefusalCode::Invalid => Exit::USAGE,
            Error::Refused(_) => Exit::REFUSED,
            Error::Broken(_) => Exit::ENDED_OTHERWISE,
        }
    }
}

/// Not worth a message: it is how `crew logs | head` ends.
const READER_LEFT: &str = "standard output was closed";

fn write_to(mut stream: impl Write, bytes: &[u8]) -> Result<(), Error> {
    stream.write_all(bytes).and_then(|()| stream.flush()).map_err(|error| match error.kind() {
        std::io::ErrorKind::BrokenPipe => Error::broken(READER_LEFT),
        _ => Error::Broken(format!("cannot write to standard output: {error}")),
    })
}

/// Byte for byte.
pub(crate) fn write(bytes: &[u8]) -> Result<(), Error> {
    write_to(std::io::stdout().lock(), bytes)
}

/// Styles are left out where the output is not a terminal that wants them.
pub(crate) fn write_styled(text: &str) -> Result<(), Error> {
    write_to(anstream::stdout().lock(), text.as_bytes())
}

pub(crate) fn write_json(value: &impl Serialize, pretty: bool) -> Result<(), Error> {
    let text = if pretty { serde_json::to_string_pretty(value) } else { serde_json::to_string(value) }?;
    write((text + "\n").as_bytes())
}

/// A line on standard error.
pub(crate) fn remark(words: impl std::fmt::Display) {
    _ = anstream::stderr().write_all(format!("{words}\n").as_bytes());
}

/// A line in the manner of Cargo: a coloured verb in the margin, and then what it applies to.
pub(crate) fn status(verb: &str, rest: impl std::fmt::Display) {
    remark(margin(style::BUSY, verb, rest));
}

pub(crate) fn margin(style: anstyle::Style, verb: &str, rest: impl std::fmt::Display) -> String {
    format!("{style}{verb:>12}{style:#} {rest}")
}

/// One of crew's own words, as it stands in the margin.
pub(crate) fn capitalised(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

/// The width of a table's `WORKER` column.
pub(crate) fn worker_width(names: impl Iterator<Item = String>) -> usize {
    names.map(|name| name.len()).fold("WORKER".len(), usize::max)
}

/// As in `1 file` and `2 files`.
pub(crate) fn counted(count: usize, noun: impl std::fmt::Display) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
