//! What the keys that reach a program amount to: unsent text, or an interrupt.

use std::sync::LazyLock;

use crate::emulator::InputModes;
use crate::input::{PASTE_END, PASTE_START};
use crate::{Key, Pattern};

/// One key or report of a terminal: an X10 mouse report, an escape sequence, a key with Alt, or a character.
static STROKE: LazyLock<Pattern> =
    LazyLock::new(|| Pattern::built_in(r"(?s)\x1b\[M...|\x1b\[[ -?]*[@-~]|\x1bO.|\x1b[^\x1b]|."));

#[derive(Default)]
pub(crate) struct Typing {
    /// Text was typed since the last Enter, Ctrl-C or Ctrl-U.
    pub(crate) has_draft: bool,
    in_paste: bool,
    /// How many of the interrupt keys were the last ones pressed.
    matched: usize,
}

impl Typing {
    /// Takes note of `bytes`, and tells whether they complete the keys of `interrupt`.
    pub(crate) fn note(&mut self, bytes: &[u8], modes: InputModes, interrupt: &[Key]) -> bool {
        let mut interrupts = false;
        for stroke in STROKE.0.find_iter(&String::from_utf8_lossy(bytes)).map(|found| found.as_str()) {
            // A viewer's terminal may not know the encoding that the program asked for.
            let is = |key: &Key| stroke == key.encode(modes) || stroke == key.encode(InputModes::default());
            if matches!(stroke, PASTE_START | PASTE_END) {
                self.in_paste = stroke == PASTE_START;
            } else if !stroke.starts_with(char::is_control) {
                (self.has_draft, self.matched) = (true, 0);
            } else if !self.in_paste || is(&Key::CTRL_C) {
                self.in_paste = false;
                self.has_draft &= stroke != "\n" && ![Key::ENTER, Key::CTRL_C, Key::CTRL_U].iter().any(is);
                self.matched = if interrupt.get(self.matched).is_some_and(is) { self.matched + 1 } else { 0 };
                if self.matched > 0 && self.matched == interrupt.len() {
                    (interrupts, self.matched) = (true, 0);
                }
            }
        }
        interrupts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_is_a_draft_and_only_whole_keys_interrupt() {
        let kitty = InputModes { kitty_flags: 1, ..InputModes::default() };
        for (bytes, has_draft, interrupts) in [
            ("rm é", true, false),
            ("ls\rrm\x15", false, false),
            ("rm\x1b[99;5u", false, false),
            ("\x1b[I\x1b[<0;3;4M\x1b[M abc\r\x1bOD\x1bb", false, false),
            ("\x1b[200~rm\r\x1b[201~", true, false),
            ("\x1b", false, true),
            ("\x1b[27u", false, true),
        ] {
            let mut typing = Typing::default();
            let interrupted = typing.note(bytes.as_bytes(), kitty, &["Escape".parse().unwrap()]);
            assert_eq!((typing.has_draft, interrupted), (has_draft, interrupts), "{bytes:?}");
        }
    }
}
