//! What is sent to a pane, and the bytes that stand for it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::emulator::InputModes;

/// The longest message, in bytes.
pub const MAX_MESSAGE: usize = 1 << 20;
pub(crate) const PASTE_START: &str = "\x1b[200~";
pub(crate) const PASTE_END: &str = "\x1b[201~";

/// Flags of the kitty keyboard protocol.
const DISAMBIGUATE: u16 = 1;
const REPORT_ALL_KEYS: u16 = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// A task. An empty one presses Enter, and a single character answers a dialog.
    Message(String),
    /// Keys to press, whatever the pane shows.
    Keys(Vec<Key>),
    /// Only waits for the turn that is running, or gives the result of the last one.
    Nothing,
}

/// A key, by its name in any letter case: `Enter`, `Down`, `Ctrl-C`, `y`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key(Kind);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Character(char),
    Ctrl(u8),
    /// A key that sends one control character.
    Control(u8),
    Cursor(char),
    Function(&'static str),
}

const NAMED: [(&str, Kind); 16] = [
    ("Enter", Key::ENTER.0),
    ("Escape", Kind::Control(0x1b)),
    ("Esc", Kind::Control(0x1b)),
    ("Tab", Kind::Control(b'\t')),
    ("Shift-Tab", Kind::Function("Z")),
    ("Backspace", Kind::Control(0x7f)),
    ("Delete", Kind::Function("3~")),
    ("Space", Kind::Character(' ')),
    ("Up", Kind::Cursor('A')),
    ("Down", Kind::Cursor('B')),
    ("Right", Kind::Cursor('C')),
    ("Left", Kind::Cursor('D')),
    ("Home", Kind::Cursor('H')),
    ("End", Kind::Cursor('F')),
    ("PageUp", Kind::Function("5~")),
    ("PageDown", Kind::Function("6~")),
];

pub(crate) fn names() -> String {
    NAMED.map(|(name, _)| name).join(", ")
}

impl Key {
    pub const ENTER: Self = Self(Kind::Control(b'\r'));
    pub const CTRL_C: Self = Self(Kind::Ctrl(b'c'));
    pub(crate) const CTRL_U: Self = Self(Kind::Ctrl(b'u'));

    /// The key that types `text`, if that is a single character.
    pub(crate) fn typing(text: &str) -> Option<Self> {
        let character = char::from_str(text).ok()?;
        Some(Self(match u8::try_from(character) {
            Ok(b'\r' | b'\n') => Self::ENTER.0,
            Ok(byte @ (b'\t' | 0x1b | 0x7f)) => Kind::Control(byte),
            Ok(byte @ 1..=26) => Kind::Ctrl(b'a' + byte - 1),
            _ if character.is_control() => return None,
            _ => Kind::Character(character),
        }))
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self.0, Kind::Character(character) if !character.is_whitespace())
    }

    pub(crate) fn encode(self, modes: InputModes) -> String {
        let all = modes.kitty_flags & REPORT_ALL_KEYS != 0;
        let disambiguate = all || modes.kitty_flags & DISAMBIGUATE != 0;
        match self.0 {
            Kind::Character(character) => character.into(),
            Kind::Ctrl(letter) if disambiguate => format!("\x1b[{letter};5u"),
            Kind::Ctrl(letter) => char::from(letter & 0x1f).into(),
            Kind::Control(byte) if all || (disambiguate && byte == 0x1b) => format!("\x1b[{byte}u"),
            Kind::Control(byte) => char::from(byte).into(),
            Kind::Cursor(last) if modes.application_cursor && !disambiguate => format!("\x1bO{last}"),
            Kind::Cursor(last) => format!("\x1b[{last}"),
            Kind::Function(rest) => format!("\x1b[{rest}"),
        }
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let plain = name.trim().to_ascii_lowercase().replace('+', "-");
        let named = NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(&plain)).map(|&(_, kind)| Self(kind));
        let with_ctrl = match plain.strip_prefix("ctrl-").map(str::as_bytes) {
            Some(&[letter @ b'a'..=b'z']) => Some(Self(Kind::Ctrl(letter))),
            _ => None,
        };
        named
            .or(with_ctrl)
            .or_else(|| Self::typing(name))
            .ok_or_else(|| Error::UnknownKey(name.escape_debug().to_string()))
    }
}

impl TryFrom<String> for Key {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        match (key.0, NAMED.iter().find(|named| named.1 == key.0)) {
            (_, Some(&(name, _))) => name.to_owned(),
            (Kind::Ctrl(letter), _) => format!("Ctrl-{}", char::from(letter.to_ascii_uppercase())),
            _ => key.encode(InputModes::default()),
        }
    }
}

/// A task as it will be typed: line breaks as `\n`, and no other control character than Tab, so that nothing in it
/// can end the paste or act as a key.
pub(crate) fn task_text(message: &str) -> Result<String, Error> {
    if message.len() > MAX_MESSAGE {
        return Err(Error::TooLong);
    }
    let lines = message.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let text = lines.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), "");
    match text.trim_end() {
        "" => Err(Error::NoText),
        text => Ok(text.to_owned()),
    }
}

/// The bytes of a terminal that pastes `text`.
pub(crate) fn paste(text: &str, modes: InputModes) -> String {
    let text = text.replace('\n', "\r");
    if modes.bracketed_paste { format!("{PASTE_START}{text}{PASTE_END}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: InputModes = InputModes { bracketed_paste: true, application_cursor: false, kitty_flags: 0 };

    #[test]
    fn control_characters_cannot_leave_the_paste() {
        let text = task_text("\u{feff}a\x1b[201~\r\n\x03b\u{9b}201~\x1b\x1b[201~[201~\tc\n").unwrap();
        assert_eq!(paste(&text, PLAIN), "\x1b[200~a[201~\rb201~[201~[201~\tc\x1b[201~");
    }

    #[test]
    fn unusable_messages_are_rejected() {
        assert!(matches!(task_text(" \x1b\r\n"), Err(Error::NoText)));
        assert!(matches!(task_text(&"x".repeat(MAX_MESSAGE + 1)), Err(Error::TooLong)));
    }

    #[test]
    fn keys_follow_the_programs_modes() {
        let application = InputModes { application_cursor: true, ..PLAIN };
        let kitty = InputModes { kitty_flags: 7, ..PLAIN };
        for (name, modes, bytes) in [
            (" down ", PLAIN, "\x1b[B"),
            ("Down", application, "\x1bOB"),
            ("ctrl+c", PLAIN, "\x03"),
            ("Ctrl-C", kitty, "\x1b[99;5u"),
            ("ESC", kitty, "\x1b[27u"),
            ("Enter", kitty, "\r"),
            ("Y", PLAIN, "Y"),
            ("+", PLAIN, "+"),
        ] {
            let key: Key = name.parse().unwrap();
            assert_eq!(key.encode(modes), bytes, "{name}");
            assert_eq!(String::from(key).parse::<Key>().unwrap(), key);
        }
        assert!("Dwon".parse::<Key>().unwrap_err().to_string().contains("Down"));
    }
}
