//! Puts characters on the grid, and keeps the grid in a state that a repaint can express.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::{CharsetIndex, Handler, NamedMode, StandardCharset};
use unicode_width::UnicodeWidthChar;

use super::Emulator;

/// Combining characters kept on one cell. A subdivision flag, the longest in real use, has six.
pub(super) const MAX_COMBINING: usize = 8;

impl Emulator {
    #[inline]
    pub(super) fn print_ascii(&mut self, text: &[u8]) {
        if self.overwrite_in_row(text) {
            self.last_printed = text.last().map(|&byte| byte.into());
            self.show(text);
        } else {
            for &byte in text {
                self.print(byte.into());
            }
        }
    }

    /// Writes a run at once if it stays within the row and meets nothing special, as nearly all runs do.
    #[inline]
    fn overwrite_in_row(&mut self, text: &[u8]) -> bool {
        let cursor = &self.term.grid().cursor;
        let (point, end) = (cursor.point, cursor.point.column + text.len());
        let mapped = self.modes.shifted || cursor.charsets[CharsetIndex::G0] != StandardCharset::Ascii;
        if mapped || end >= self.term.columns() || self.is_set(TermMode::INSERT) {
            return false;
        }
        let Cell { fg, bg, flags, extra: None, .. } = cursor.template else { return false };
        let grid = self.term.grid_mut();
        let cells = &mut grid[point.line][point.column..end];
        if cells.iter().any(|cell| cell.flags.intersects(Flags::WIDE_CHAR | Flags::WIDE_CHAR_SPACER)) {
            return false;
        }
        for (cell, &byte) in cells.iter_mut().zip(text) {
            *cell = Cell { c: byte.into(), fg, bg, flags, extra: None };
        }
        grid.cursor.point.column = end;
        true
    }

    pub(super) fn print(&mut self, character: char) {
        match character.width() {
            // C1 controls, which some terminals obey even in UTF-8.
            None => return,
            Some(0) if self.combining_at_cursor() >= MAX_COMBINING => return,
            Some(0) => {}
            Some(_) => self.last_printed = Some(character),
        }
        if self.is_set(TermMode::INSERT) {
            self.insert(character);
        } else {
            self.term.input(character);
        }
        self.show(character.encode_utf8(&mut [0; 4]));
    }

    /// The grid's own insert mode tears wide characters apart, so room is made first.
    fn insert(&mut self, character: char) {
        let width = character.width().unwrap_or(0);
        let cursor = &self.term.grid().cursor;
        let wraps = cursor.input_needs_wrap || cursor.point.column + width > self.term.columns();
        self.term.unset_mode(NamedMode::Insert.into());
        if width > 0 && !wraps {
            self.term.insert_blank(width);
            self.mend_cursor_row();
        }
        self.term.input(character);
        self.term.set_mode(NamedMode::Insert.into());
    }

    fn combining_at_cursor(&self) -> usize {
        let grid = self.term.grid();
        let row = &grid[grid.cursor.point.line];
        let mut column = grid.cursor.point.column.0.saturating_sub(usize::from(!grid.cursor.input_needs_wrap));
        if row[Column(column)].flags.contains(Flags::WIDE_CHAR_SPACER) {
            column = column.saturating_sub(1);
        }
        row[Column(column)].zerowidth().map_or(0, <[char]>::len)
    }

    pub(super) fn mend_cursor_row(&mut self) {
        self.mend_row(self.term.grid().cursor.point.line);
    }

    pub(super) fn mend_screen(&mut self) {
        (0..self.size.rows).for_each(|row| self.mend_row(Line(row.into())));
        self.mend_cursor();
    }

    /// Blanks the halves of wide characters that an edit has split, as terminals do.
    fn mend_row(&mut self, line: Line) {
        let last = self.term.last_column().0;
        let row = &mut self.term.grid_mut()[line][..];
        let mut column = 0;
        while column <= last {
            let is_pair = column < last
                && row[column].flags.contains(Flags::WIDE_CHAR)
                && row[column + 1].flags.contains(Flags::WIDE_CHAR_SPACER);
            if is_pair {
                // The halves may come from two characters.
                let mut spacer = row[column].clone();
                spacer.clear_wide();
                spacer.flags.remove(Flags::WRAPLINE);
                spacer.flags |= row[column + 1].flags & (Flags::WIDE_CHAR_SPACER | Flags::WRAPLINE);
                row[column + 1] = spacer;
            } else if row[column].flags.intersects(Flags::WIDE_CHAR | Flags::WIDE_CHAR_SPACER) {
                row[column] = row[column].bg.into();
            }
            column += 1 + usize::from(is_pair);
        }
        for cell in &mut row[..last] {
            cell.flags.remove(Flags::WRAPLINE | Flags::LEADING_WIDE_CHAR_SPACER);
        }
    }

    /// A wrap is pending only in the last column, and origin mode confines the cursor to the scroll region.
    pub(super) fn mend_cursor(&mut self) {
        let (last, confined) = (self.term.last_column(), self.is_set(TermMode::ORIGIN));
        let grid = self.term.grid_mut();
        for cursor in [&mut grid.cursor, &mut grid.saved_cursor] {
            cursor.input_needs_wrap &= cursor.point.column == last;
        }
        if confined {
            let (top, bottom) = self.modes.region;
            grid.cursor.point.line.0 = grid.cursor.point.line.0.clamp(i32::from(top) - 1, i32::from(bottom) - 1);
        }
    }
}
