//! The allow-list: which controls and sequences take effect.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::TermMode;
use alacritty_terminal::vte::ansi::{Attr, Color, Handler, NamedColor};

use super::modes::Modes;
use super::{Emulator, Report};

/// A control sequence, taken apart: `ESC [ ? 25 $ p` has the prefix `?`, one argument and the command `$p`.
pub(super) struct Csi<'a> {
    pub(super) prefix: Option<u8>,
    arguments: &'a [u8],
    pub(super) command: &'a [u8],
}

impl<'a> Csi<'a> {
    #[inline]
    fn parse(sequence: &'a [u8]) -> Self {
        let (prefix, rest) = match &sequence[2..] {
            [prefix @ b'<'..=b'?', rest @ ..] => (Some(*prefix), rest),
            rest => (None, rest),
        };
        let (arguments, command) = rest.split_at(rest.iter().take_while(|byte| matches!(byte, b'0'..=b';')).count());
        Self { prefix, arguments, command }
    }

    fn arguments(&self) -> impl Iterator<Item = u16> + use<'a> {
        self.arguments.split(|&byte| byte == b';').map(|argument| {
            let digits = argument.iter().take_while(|byte| byte.is_ascii_digit());
            digits.fold(0u16, |number, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
        })
    }

    /// An absent argument is 0.
    pub(super) fn argument(&self, index: usize) -> u16 {
        self.arguments().nth(index).unwrap_or(0)
    }
}

/// Most sequences in coloured text are a reset or one basic colour, and these need not be parsed a second time.
#[inline]
fn common_attribute(sequence: &[u8]) -> Option<Attr> {
    use NamedColor::{Black, Blue, Cyan, Green, Magenta, Red, White, Yellow};
    const BASIC: [NamedColor; 8] = [Black, Red, Green, Yellow, Blue, Magenta, Cyan, White];
    match sequence[2..] {
        [b'm'] | [b'0', b'm'] => Some(Attr::Reset),
        [b'3', digit @ b'0'..=b'7', b'm'] => Some(Attr::Foreground(Color::Named(BASIC[usize::from(digit - b'0')]))),
        _ => None,
    }
}

impl Emulator {
    pub(super) fn control(&mut self, byte: u8) {
        match byte {
            0x07 => {}
            0x08 => self.term.backspace(),
            b'\t' => self.term.move_forward_tabs(1),
            b'\n' | 0x0b | 0x0c => self.term.linefeed(),
            b'\r' => self.term.carriage_return(),
            0x0e | 0x0f => {
                self.modes.shifted = byte == 0x0e;
                return self.pass([byte]);
            }
            _ => return,
        }
        self.show([byte]);
    }

    pub(super) fn escape(&mut self, sequence: &[u8]) {
        match &sequence[1..] {
            b"7" | b"8" | b"D" | b"E" | b"M" | b"=" | b">" | b"#8" | [b'(' | b')', b'0' | b'B'] => self.pass(sequence),
            b"H" => {
                self.modes.tabs.insert(self.term.grid().cursor.point.column.0);
                self.pass(sequence);
            }
            b"c" => {
                self.modes = Modes::new(self.size);
                self.pass(sequence);
            }
            _ => {}
        }
        self.mend_cursor();
    }

    #[inline]
    pub(super) fn csi(&mut self, sequence: &[u8]) {
        if let Some(attribute) = common_attribute(sequence) {
            self.term.terminal_attribute(attribute);
            return self.show(sequence);
        }
        let csi = Csi::parse(sequence);
        if csi.prefix.is_none() && csi.command == b"m" {
            self.pass(sequence);
        } else {
            self.command(&csi, sequence);
            self.mend_cursor();
        }
    }

    fn command(&mut self, csi: &Csi, sequence: &[u8]) {
        let first = csi.argument(0);
        match (csi.prefix, csi.command) {
            (None, [b'A'..=b'I' | b'L' | b'M' | b'S' | b'T' | b'Z' | b'`' | b'a' | b'd' | b'e' | b'f']) => {
                // With more arguments, `T` starts highlight tracking, which freezes an xterm.
                if csi.arguments().count() <= 2 {
                    self.pass(sequence);
                }
            }
            (None, b"s") => self.pass("\x1b7"),
            (None, b"u") => self.pass("\x1b8"),
            (None, [edit @ (b'@' | b'J' | b'K' | b'P' | b'X')]) => self.edit(*edit, first),
            (None, b"b") => self.repeat(first),
            (None, b"g") => self.clear_tabs(first),
            (None, b"r") => self.set_region(first, csi.argument(1)),
            (None, b"h") if first == 4 => self.pass("\x1b[4h"),
            (None, b"l") if first == 4 => self.pass("\x1b[4l"),
            (None, b" q") if first <= 6 => {
                self.modes.cursor_style = first;
                self.show(format!("\x1b[{first} q"));
            }
            (None, b"!p") => self.soft_reset(),
            (Some(b'?'), [action @ (b'h' | b'l')]) => {
                csi.arguments().for_each(|mode| self.set_private_mode(mode, *action == b'h'));
            }
            (Some(b'>'), b"m") if first == 4 => {
                self.modes.modify_other_keys = csi.argument(1).min(2);
                self.show(format!("\x1b[>4;{}m", self.modes.modify_other_keys));
            }
            (Some(operation @ b'<'..=b'>'), b"u") => self.change_keyboard(operation, first, csi.argument(1)),
            _ => self.answer_csi(csi),
        }
    }

    pub(super) fn osc(&mut self, body: &str) {
        match body.split_once(';') {
            Some(("0" | "2", title)) => self.effects.reports.push(Report::Title(title.to_owned())),
            Some(("7501", status)) if !status.starts_with('?') => {
                self.effects.reports.push(Report::Status(status.to_owned()));
            }
            Some((command, arguments)) => self.answer_osc(command, arguments),
            None => {}
        }
    }

    fn edit(&mut self, command: u8, argument: u16) {
        let cursor = self.term.grid().cursor.point;
        let mut argument = usize::from(argument);
        // Two slips of the grid: it deletes left of the cursor when the count is too large, and it spares the
        // first row when clearing upwards from the second.
        if command == b'P' {
            argument = argument.min(self.term.columns() - cursor.column.0);
        } else if (command, argument, cursor.line) == (b'J', 1, Line(1)) {
            self.term.grid_mut().reset_region(..Line(1));
        }
        self.pass(format!("\x1b[{argument}{}", char::from(command)));
        self.mend_cursor_row();
    }

    /// Viewers get the characters themselves: one that has just joined does not know which to repeat.
    fn repeat(&mut self, count: u16) {
        let Some(character) = self.last_printed else { return };
        for _ in 0..count.clamp(1, self.size.cols) {
            self.print(character);
        }
    }

    fn clear_tabs(&mut self, which: u16) {
        match which {
            0 => _ = self.modes.tabs.remove(&self.term.grid().cursor.point.column.0),
            3 => self.modes.tabs.clear(),
            _ => return,
        }
        self.pass(format!("\x1b[{which}g"));
    }

    fn set_region(&mut self, top: u16, bottom: u16) {
        let (top, bottom) = (top.max(1), if bottom == 0 { self.size.rows } else { bottom.min(self.size.rows) });
        if top < bottom {
            self.modes.region = (top, bottom);
            self.pass(format!("\x1b[{top};{bottom}r"));
        }
    }

    /// The grid lacks DECSTR, so it is spelled out.
    fn soft_reset(&mut self) {
        let cursor = self.term.grid().cursor.point;
        self.modes.shifted = false;
        self.pass("\x1b[?1l\x1b[?6l\x1b[?25h\x1b[4l\x1b>\x1b[m\x1b(B\x1b)B\x0f");
        self.set_region(0, 0);
        self.pass(format!("\x1b7\x1b[{};{}H", cursor.line + 1, cursor.column + 1));
    }

    /// The cursor's row and column as the program counts them.
    pub(super) fn cursor_position(&self) -> (i32, usize) {
        let point = self.term.grid().cursor.point;
        let top = if self.is_set(TermMode::ORIGIN) { self.modes.region.0 } else { 1 };
        (point.line.0 + 2 - i32::from(top), point.column.0 + 1)
    }
}
