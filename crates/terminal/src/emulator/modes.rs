//! Terminal modes, including those that the grid does not have or does not disclose.

use std::collections::BTreeSet;

use alacritty_terminal::term::TermMode;

use super::{Emulator, Size};

/// The private modes that are plain switches.
pub(super) const SWITCHES: [(u16, TermMode); 11] = [
    (1, TermMode::APP_CURSOR),
    (7, TermMode::LINE_WRAP),
    (25, TermMode::SHOW_CURSOR),
    (1000, TermMode::MOUSE_REPORT_CLICK),
    (1002, TermMode::MOUSE_DRAG),
    (1003, TermMode::MOUSE_MOTION),
    (1004, TermMode::FOCUS_IN_OUT),
    (1005, TermMode::UTF8_MOUSE),
    (1006, TermMode::SGR_MOUSE),
    (1007, TermMode::ALTERNATE_SCROLL),
    (2004, TermMode::BRACKETED_PASTE),
];
const MAX_KEYBOARD_STACK: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Modes {
    /// First and last row of the scroll region, from 1.
    pub(super) region: (u16, u16),
    /// Columns with a tab stop, from 0.
    pub(super) tabs: BTreeSet<usize>,
    columns: usize,
    /// Whether the G1 character set is in use.
    pub(super) shifted: bool,
    /// The kitty keyboard flags of the primary and the alternate screen, the current ones last.
    keyboard: [Vec<u16>; 2],
    pub(super) modify_other_keys: u16,
    /// The argument of the last DECSCUSR.
    pub(super) cursor_style: u16,
    /// Inside a synchronized update. The grid is drawn regardless, so one that never ends hides nothing.
    pub(super) synchronizing: bool,
}

impl Modes {
    pub(super) fn new(size: Size) -> Self {
        let mut modes = Self {
            region: (1, size.rows),
            tabs: BTreeSet::new(),
            columns: 0,
            shifted: false,
            keyboard: Default::default(),
            modify_other_keys: 0,
            cursor_style: 0,
            synchronizing: false,
        };
        modes.resize(size);
        modes
    }

    pub(super) fn resize(&mut self, size: Size) {
        let columns = usize::from(size.cols);
        self.region = (1, size.rows);
        self.tabs.retain(|&column| column < columns);
        self.tabs.extend((self.columns..columns).filter(|column| column % 8 == 0));
        self.columns = columns;
    }
}

/// The modes that decide how keys and pastes are encoded.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct InputModes {
    pub(crate) bracketed_paste: bool,
    pub(crate) application_cursor: bool,
    pub(crate) kitty_flags: u16,
}

impl Emulator {
    pub(crate) fn input_modes(&self) -> InputModes {
        InputModes {
            bracketed_paste: self.is_set(TermMode::BRACKETED_PASTE),
            application_cursor: self.is_set(TermMode::APP_CURSOR),
            kitty_flags: self.keyboard_flags(),
        }
    }

    pub(crate) fn is_synchronizing(&self) -> bool {
        self.modes.synchronizing
    }

    /// Whether a private mode is on, or `None` for one that is not supported.
    pub(super) fn private_mode(&self, number: u16) -> Option<bool> {
        match number {
            6 => Some(self.is_set(TermMode::ORIGIN)),
            47 | 1047 | 1049 => Some(self.is_set(TermMode::ALT_SCREEN)),
            2026 => Some(self.modes.synchronizing),
            _ => SWITCHES.iter().find(|switch| switch.0 == number).map(|switch| self.is_set(switch.1)),
        }
    }

    pub(super) fn set_private_mode(&mut self, number: u16, on: bool) {
        let action = if on { 'h' } else { 'l' };
        match (number, self.private_mode(number)) {
            (1048, _) => self.pass(if on { "\x1b7" } else { "\x1b8" }),
            (47 | 1047 | 1049, Some(was_on)) if was_on != on => {
                self.pass(format!("\x1b[?1049{action}"));
                self.show_keyboard();
            }
            (47 | 1047 | 1049, _) | (_, None) => {}
            (2026, _) => {
                self.modes.synchronizing = on;
                self.show(format!("\x1b[?2026{action}"));
            }
            _ => self.pass(format!("\x1b[?{number}{action}")),
        }
    }

    pub(super) fn keyboard_flags(&self) -> u16 {
        self.modes.keyboard[usize::from(self.is_set(TermMode::ALT_SCREEN))].last().copied().unwrap_or(0)
    }

    /// Pushes (`>`), pops (`<`) or sets (`=`) the kitty keyboard flags.
    pub(super) fn change_keyboard(&mut self, operation: u8, argument: u16, how: u16) {
        let (current, flags) = (self.keyboard_flags(), argument & 0b1_1111);
        let screen = usize::from(self.is_set(TermMode::ALT_SCREEN));
        let stack = &mut self.modes.keyboard[screen];
        match operation {
            b'<' => stack.truncate(stack.len().saturating_sub(argument.max(1).into())),
            b'>' => stack.push(flags),
            _ => {
                stack.pop();
                stack.push(match how {
                    2 => current | flags,
                    3 => current & !flags,
                    _ => flags,
                });
            }
        }
        if stack.len() > MAX_KEYBOARD_STACK {
            stack.remove(0);
        }
        self.show_keyboard();
    }

    /// Viewers get the flags and never the stack, so that detaching has nothing to unwind.
    pub(super) fn show_keyboard(&mut self) {
        self.show(format!("\x1b[={}u", self.keyboard_flags()));
    }
}
