//! Writes the emulator's state as the sequences that put another terminal of the same size into that state.

use std::fmt::{Display, Write};

use alacritty_terminal::grid::{Cursor, Dimensions, Grid, Row};
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::{CharsetIndex, Color, StandardCharset};

use super::Emulator;
use super::modes::SWITCHES;
use crate::Size;

/// Undoes the modes that a pane can set. Alternate scroll stays, because terminals differ in their default.
macro_rules! reset_modes {
    () => {
        concat!(
            "\x18\x1b[=0u\x1b[?1049l\x1b[=0u\x1b[>4;0m",
            "\x1b[?1l\x1b[?6l\x1b[?7h\x1b[?25h\x1b[?2004l\x1b[4l\x1b>",
            "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1005l\x1b[?1006l",
            "\x1b[r\x1b[m\x1b(B\x1b)B\x0f\x1b[0 q",
        )
    };
}

/// What a viewer writes to its terminal when it detaches, whatever state the pane left it in. The cursor ends on a
/// fresh line below the pane's primary screen.
pub const RESTORE_TERMINAL: &str = concat!(reset_modes!(), "\x1b[?2026l\x1b[?5W\x1b[9999;1H\r\n");

const ATTRIBUTES: [(Flags, &str); 11] = [
    (Flags::BOLD, "1"),
    (Flags::DIM, "2"),
    (Flags::ITALIC, "3"),
    (Flags::UNDERLINE, "4"),
    (Flags::DOUBLE_UNDERLINE, "4:2"),
    (Flags::UNDERCURL, "4:3"),
    (Flags::DOTTED_UNDERLINE, "4:4"),
    (Flags::DASHED_UNDERLINE, "4:5"),
    (Flags::INVERSE, "7"),
    (Flags::HIDDEN, "8"),
    (Flags::STRIKEOUT, "9"),
];
const LAYOUT: Flags =
    Flags::WRAPLINE.union(Flags::WIDE_CHAR).union(Flags::WIDE_CHAR_SPACER).union(Flags::LEADING_WIDE_CHAR_SPACER);

impl Emulator {
    /// Replaces the viewer's screen and adds the last `scrollback` lines to its own scrollback, which is kept.
    /// A `terminal` that is larger than the pane shows it in its top left corner.
    pub(crate) fn repaint(&mut self, terminal: Size, scrollback: usize) -> Vec<u8> {
        let mut painter = Painter::new(terminal.cols == self.size.cols);
        painter.put(concat!("\x1b[?2026h", reset_modes!()));
        if terminal.rows > self.size.rows {
            painter.put(format_args!("\x1b[{}H\x1b[J", self.size.rows + 1));
        }
        painter.put("\x1b[3g");
        for column in &self.modes.tabs {
            painter.put(format_args!("\x1b[{}G\x1bH", column + 1));
        }
        // The region makes a taller terminal scroll where the pane does.
        painter.put(format_args!("\x1b[1;{}r", self.size.rows));

        let alternate = self.is_set(TermMode::ALT_SCREEN);
        self.on_primary(|this| {
            let grid = this.term.grid();
            painter.screen(grid, scrollback.min(grid.history_size()));
            if alternate {
                painter.cursor(grid, &grid.cursor, 1);
                painter.put("\x1b[?1049h\x1b(B\x1b)B");
            }
        });
        let grid = self.term.grid();
        if alternate {
            painter.screen(grid, 0);
        }
        painter.cursor(grid, &grid.saved_cursor, 1);
        painter.put("\x1b7\x1b(B\x1b)B");

        let (top, bottom) = self.modes.region;
        let origin = self.is_set(TermMode::ORIGIN);
        painter.put(format_args!("\x1b[{top};{bottom}r{}", if origin { "\x1b[?6h" } else { "" }));
        painter.cursor(grid, &grid.cursor, if origin { top } else { 1 });
        self.paint_modes(&mut painter);
        painter.put("\x1b[?2026l");
        painter.out.into_bytes()
    }

    /// Draws the screen and the cursor again on a larger terminal whose [`Self::setting`] is right already.
    pub(crate) fn redraw(&self) -> Vec<u8> {
        let (mut painter, grid) = (Painter::new(false), self.term.grid());
        painter.put("\x1b[?2026h\x1b[?25l\x1b[?6l\x1b[4l\x1b[r\x1b[m\x1b(B\x0f");
        painter.screen(grid, 0);
        painter.cursor(grid, &grid.cursor, 1);
        painter.put(if self.cursor_hidden() { "\x1b[?2026l" } else { "\x1b[?25h\x1b[?2026l" });
        painter.out.into_bytes()
    }

    /// The modes that a redraw leaves as they are.
    pub(crate) fn setting(&self) -> String {
        let modes = *self.term.mode() - TermMode::SHOW_CURSOR;
        format!(
            "{} {} {} {}",
            modes.bits(),
            self.modes.cursor_style,
            self.modes.modify_other_keys,
            self.keyboard_flags()
        )
    }

    fn paint_modes(&self, painter: &mut Painter) {
        // Off first: in some terminals, turning one mouse mode off ends them all.
        for (on, action) in [(false, 'l'), (true, 'h')] {
            for (number, _) in SWITCHES.iter().filter(|switch| self.is_set(switch.1) == on) {
                painter.put(format_args!("\x1b[?{number}{action}"));
            }
        }
        let others = [
            (self.is_set(TermMode::INSERT), "\x1b[4h"),
            (self.is_set(TermMode::APP_KEYPAD), "\x1b="),
            (self.modes.shifted, "\x0e"),
        ];
        others.iter().filter(|mode| mode.0).for_each(|mode| painter.put(mode.1));
        let (style, other_keys) = (self.modes.cursor_style, self.modes.modify_other_keys);
        painter.put(format_args!("\x1b[{style} q\x1b[>4;{other_keys}m\x1b[={}u", self.keyboard_flags()));
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Style {
    foreground: Color,
    background: Color,
    underline: Option<Color>,
    flags: Flags,
}

impl Style {
    pub(super) fn of(cell: &Cell) -> Self {
        Self { foreground: cell.fg, background: cell.bg, underline: cell.underline_color(), flags: cell.flags - LAYOUT }
    }
}

pub(super) fn wraps(row: &Row<Cell>) -> bool {
    row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE))
}

/// A cell's character with those that combine with it.
pub(super) fn characters(cell: &Cell) -> impl Iterator<Item = char> {
    std::iter::once(cell.c).chain(cell.zerowidth().unwrap_or_default().iter().copied())
}

/// The last `scrollback` rows of the history, then the screen.
pub(super) fn rows(grid: &Grid<Cell>, scrollback: usize) -> impl Iterator<Item = &Row<Cell>> {
    (0..scrollback + grid.screen_lines()).map(move |index| &grid[Line(0) - scrollback + index])
}

struct Painter {
    out: String,
    pen: Style,
    /// The terminal is as wide as the pane, and so wraps where the pane does.
    can_wrap: bool,
}

impl Painter {
    fn new(can_wrap: bool) -> Self {
        Self { out: String::new(), pen: Style::of(&Cell::default()), can_wrap }
    }

    fn put(&mut self, text: impl Display) {
        // Writing to a string cannot fail.
        _ = write!(self.out, "{text}");
    }

    fn screen(&mut self, grid: &Grid<Cell>, scrollback: usize) {
        let plain = Style::of(&Cell::default());
        self.style(plain);
        // Row by row, because many terminals move a screen that is cleared at once into their scrollback.
        for row in (1..=grid.screen_lines()).rev() {
            self.put(format_args!("\x1b[{row}H\x1b[2K"));
        }
        let mut continues = false;
        for (index, row) in rows(grid, scrollback).enumerate() {
            if continues {
                // The terminal must wrap by itself to know that the two rows are one line.
                self.put(" \r");
            } else if index > 0 {
                self.put("\r\n");
            }
            continues = self.can_wrap && wraps(row);
            let is_blank = |cell: &&Cell| Style::of(cell) == plain && characters(cell).eq([' ']);
            let blanks = if continues { 0 } else { row[..].iter().rev().take_while(is_blank).count() };
            row[..Column(row.len() - blanks)].iter().for_each(|cell| self.cell(cell));
            self.style(plain);
        }
    }

    fn cell(&mut self, cell: &Cell) {
        if !cell.flags.contains(Flags::WIDE_CHAR_SPACER) {
            self.style(Style::of(cell));
            self.out.extend(characters(cell));
        }
    }

    /// Places the cursor, with its pen. `top` is the row that the terminal counts from.
    fn cursor(&mut self, grid: &Grid<Cell>, cursor: &Cursor<Cell>, top: u16) {
        let mut point = cursor.point;
        if cursor.input_needs_wrap && grid[point].flags.contains(Flags::WIDE_CHAR_SPACER) {
            point.column -= 1;
        }
        self.put(format_args!("\x1b[{};{}H", point.line.0 + 2 - i32::from(top), point.column + 1));
        if cursor.input_needs_wrap {
            // Only writing the last cell leaves a wrap pending.
            self.cell(&grid[point]);
        }
        self.style(Style::of(&cursor.template));
        for (index, select) in [(CharsetIndex::G0, "\x1b(0"), (CharsetIndex::G1, "\x1b)0")] {
            if cursor.charsets[index] != StandardCharset::Ascii {
                self.put(select);
            }
        }
    }

    fn style(&mut self, style: Style) {
        if style == self.pen {
            return;
        }
        self.pen = style;
        self.put("\x1b[0");
        for (_, code) in ATTRIBUTES.iter().filter(|attribute| style.flags.contains(attribute.0)) {
            self.put(format_args!(";{code}"));
        }
        for (base, colour) in [(30, Some(style.foreground)), (40, Some(style.background)), (50, style.underline)] {
            match colour {
                Some(Color::Spec(rgb)) => self.put(format_args!(";{};2;{};{};{}", base + 8, rgb.r, rgb.g, rgb.b)),
                Some(Color::Indexed(index)) => self.put(format_args!(";{};5;{index}", base + 8)),
                Some(Color::Named(name)) => match name as usize {
                    index @ 0..8 => self.put(format_args!(";{}", base + index)),
                    index @ 8..16 => self.put(format_args!(";{}", base + 52 + index)),
                    _ => {}
                },
                None => {}
            }
        }
        self.put('m');
    }
}
