//! A unified diff in colour.

use anstyle::{AnsiColor, Style};
use crew_core::text;

use super::style::BOLD;

const MARKS: [(&str, Style); 6] = [
    ("diff ", BOLD),
    ("--- ", BOLD),
    ("+++ ", BOLD),
    ("@@", AnsiColor::Cyan.on_default()),
    ("+", AnsiColor::Green.on_default()),
    ("-", AnsiColor::Red.on_default()),
];

pub(crate) fn patch_lines(patch: &str) -> Vec<String> {
    let coloured = |line: &str| {
        let style = MARKS.into_iter().find(|(mark, _)| line.starts_with(mark)).unwrap_or_default().1;
        format!("{style}{line}{style:#}")
    };
    text::printable(patch).lines().map(coloured).collect()
}
