//! The grid as plain text: the screen, the scrollback, and what is new since a mark.

use alacritty_terminal::grid::{Dimensions, Row};
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::{Cell, Flags};

use super::repaint::{characters, rows, wraps};
use super::{Emulator, SCROLLBACK};

/// What is new is cut to its last lines.
const MAX_NEW_LINES: usize = 200;

/// The screen at one moment. Two marks are equal if nothing visible happened between them, colours aside.
#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Mark {
    scrolled: usize,
    alternate: bool,
    cursor: (i32, usize),
    rows: Vec<String>,
}

impl Mark {
    /// The visible rows, without trailing blanks.
    pub(crate) fn screen(&self) -> String {
        let used = self.rows.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1);
        self.rows[..used].join("\n")
    }
}

impl Emulator {
    pub(crate) fn screen(&self) -> String {
        self.mark().screen()
    }

    /// The last `count` lines of scrollback and screen, with wrapped rows joined.
    pub(crate) fn tail(&mut self, count: usize) -> String {
        let mut lines = self.on_primary(|this| join(rows(this.term.grid(), this.term.history_size())));
        if self.is_set(TermMode::ALT_SCREEN) {
            lines.extend(join(rows(self.term.grid(), 0)));
        }
        lines[lines.len().saturating_sub(count)..].join("\n")
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark {
            scrolled: self.scrolled,
            alternate: self.is_set(TermMode::ALT_SCREEN),
            cursor: self.cursor_position(),
            rows: rows(self.term.grid(), 0).map(trimmed_text).collect(),
        }
    }

    /// The lines that were written or changed since `mark`. It says so if there were more than it holds.
    pub(crate) fn since(&self, mark: &Mark) -> String {
        let grid = self.term.grid();
        let alternate = self.is_set(TermMode::ALT_SCREEN);
        let scrolled = if alternate { 0 } else { self.scrolled.saturating_sub(mark.scrolled) };
        let kept = scrolled.min(grid.history_size());
        let lost = scrolled - kept;
        let mut old: Vec<_> = mark.rows.iter().filter(|_| alternate == mark.alternate).map(Some).collect();
        let new_rows = rows(grid, kept).enumerate().filter(|(index, row)| {
            let text = trimmed_text(row);
            // A full-screen program scrolls by redrawing, so there an old row may stand anywhere.
            let seen = if alternate {
                old.iter_mut().find(|old| **old == Some(&text))
            } else {
                old.get_mut(lost + index).filter(|old| **old == Some(&text))
            };
            seen.and_then(Option::take).is_none() || text.is_empty()
        });
        let mut lines = join(new_rows.map(|(_, row)| row));
        if alternate {
            lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
        }
        let blank = lines.iter().take_while(|line| line.is_empty()).count();
        let cut = (lines.len() - blank).saturating_sub(MAX_NEW_LINES);
        let text = lines[blank + cut..].join("\n");
        match lost + cut {
            0 => text,
            omitted => format!(
                "[{omitted} earlier lines omitted: output keeps the last {MAX_NEW_LINES}. `crew pane peek PANE -n LINES`, \
                 or crew_peek with `lines`, reaches {SCROLLBACK} lines back]\n{text}"
            ),
        }
    }

    /// The lowest text in reverse video.
    pub(crate) fn reversed_text(&self) -> Option<String> {
        let reversed = |row: &Row<Cell>| text(row[..].iter().filter(|cell| cell.flags.contains(Flags::INVERSE)));
        // A single cell is a cursor that the program draws itself.
        let texts = rows(self.term.grid(), 0).map(|row| reversed(row).trim().to_owned());
        texts.filter(|text| text.chars().count() > 1).last()
    }

    /// What stands left of the cursor.
    pub(crate) fn before_cursor(&self) -> String {
        let point = self.term.grid().cursor.point;
        text(&self.term.grid()[point.line][..point.column])
    }

    pub(crate) fn cursor_hidden(&self) -> bool {
        !self.is_set(TermMode::SHOW_CURSOR)
    }
}

fn text<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> String {
    let spacers = Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER;
    cells.into_iter().filter(|cell| !cell.flags.intersects(spacers)).flat_map(characters).collect()
}

fn trimmed_text(row: &Row<Cell>) -> String {
    let blanks = row[..].iter().rev().take_while(|cell| cell.c == ' ' && cell.extra.is_none()).count();
    let mut text = text(&row[..][..row.len() - blanks]);
    text.truncate(text.trim_end().len());
    text
}

/// Rows as lines, without blank lines at the end.
fn join<'a>(rows: impl Iterator<Item = &'a Row<Cell>>) -> Vec<String> {
    let mut lines = vec![String::new()];
    for row in rows {
        if let Some(line) = lines.last_mut() {
            line.push_str(&if wraps(row) { text(row) } else { trimmed_text(row) });
        }
        if !wraps(row) {
            lines.push(String::new());
        }
    }
    while lines.pop_if(|line| line.is_empty()).is_some() {}
    lines
}
