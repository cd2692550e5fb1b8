//! Answers to a program's questions about its terminal. No answer repeats text that the program chose.

use alacritty_terminal::term::TermMode;

use super::Emulator;
use super::sequences::Csi;

/// Viewers differ and may be absent, so programs are told of a common font size and a dark theme.
const CELL_PIXELS: (u16, u16) = (8, 16);
const FOREGROUND: u32 = 0x00e5_e5e5;
const BACKGROUND: u32 = 0;

impl Emulator {
    pub(super) fn answer_csi(&mut self, csi: &Csi) {
        let (row, column) = self.cursor_position();
        let (cols, rows) = (self.size.cols, self.size.rows);
        let (width, height) = CELL_PIXELS;
        let setting = |on: Option<bool>| on.map_or(0, |on| if on { 1 } else { 2 });
        let answer = match (csi.prefix, csi.command, csi.argument(0)) {
            (None, b"c", 0) => "[?62;22c".to_owned(),
            (Some(b'>'), b"c", 0) => "[>1;10;0c".to_owned(),
            (Some(b'>'), b"q", 0) => format!("P>|crew {}\x1b\\", env!("CARGO_PKG_VERSION")),
            (None, b"n", 5) => "[0n".to_owned(),
            (None, b"n", 6) => format!("[{row};{column}R"),
            (Some(b'?'), b"n", 6) => format!("[?{row};{column}R"),
            (Some(b'?'), b"n", 996) => "[?997;1n".to_owned(),
            (Some(b'?'), b"u", _) => format!("[?{}u", self.keyboard_flags()),
            (Some(b'?'), b"m", 4) => format!("[>4;{}m", self.modes.modify_other_keys),
            (Some(b'?'), b"$p", mode) => format!("[?{mode};{}$y", setting(self.private_mode(mode))),
            (None, b"$p", mode) => format!("[{mode};{}$y", setting((mode == 4).then(|| self.is_set(TermMode::INSERT)))),
            (None, b"t", 14) => format!("[4;{};{}t", rows * height, cols * width),
            (None, b"t", 16) => format!("[6;{height};{width}t"),
            (None, b"t", 18) => format!("[8;{rows};{cols}t"),
            _ => return,
        };
        self.reply(&answer);
    }

    pub(super) fn answer_osc(&mut self, command: &str, arguments: &str) {
        match command {
            "7501" => self.reply("]7501;?\x1b\\"),
            "10" | "11" | "12" => {
                // Further arguments ask for the following colours.
                let colours = [("10", FOREGROUND), ("11", BACKGROUND), ("12", FOREGROUND)];
                let asked = colours.into_iter().skip_while(|colour| colour.0 != command).zip(arguments.split(';'));
                for ((number, colour), _) in asked.filter(|(_, argument)| *argument == "?") {
                    let [_, r, g, b] = colour.to_be_bytes();
                    self.reply(&format!("]{number};rgb:{r:02x}{r:02x}/{g:02x}{g:02x}/{b:02x}{b:02x}\x1b\\"));
                }
            }
            _ => {}
        }
    }

    fn reply(&mut self, after_escape: &str) {
        self.effects.replies.push(0x1b);
        self.effects.replies.extend_from_slice(after_escape.as_bytes());
    }
}
