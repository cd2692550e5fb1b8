//! Cuts a program's output into whole tokens.
//!
//! An unfinished sequence or character waits here, so the emulator and the viewers never stand in the middle of
//! one and a viewer can join after any read. The emulator's own parser cannot do this: it hides both its state and
//! the raw bytes, and it buffers an endless string without limit.

/// A longer sequence is dropped. This is the longest status report that OSC 7501 allows.
const MAX_SEQUENCE: usize = 4096;
/// Bounds how far one token can scroll the screen.
pub(super) const MAX_TEXT: usize = 256;

const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
const ESC: u8 = 0x1b;
const DEL: u8 = 0x7f;

#[derive(Debug, Clone, Copy)]
pub(super) enum Token<'a> {
    /// Printable ASCII.
    Ascii(&'a [u8]),
    /// Any other character; U+FFFD stands for invalid UTF-8.
    Char(char),
    Control(u8),
    /// An escape sequence with its `ESC`.
    Escape(&'a [u8]),
    /// A control sequence with its `ESC [`.
    Csi(&'a [u8]),
    /// An operating system command, without introducer and terminator.
    Osc(&'a [u8]),
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Ground,
    Utf8,
    Escape,
    Csi,
    Osc,
    /// Inside DCS, APC, PM or SOS.
    Ignored,
}

#[derive(Debug, Default)]
pub(super) struct Scanner {
    state: State,
    held: Vec<u8>,
}

impl Scanner {
    pub(super) fn scan(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Token)) {
        while let Some(&byte) = bytes.first() {
            let whole = if self.state == State::Ground { whole_token(bytes) } else { None };
            let used = match whole {
                Some((token, length)) => {
                    emit(token);
                    length
                }
                None => usize::from(self.step(byte, &mut emit)),
            };
            bytes = &bytes[used..];
        }
    }

    /// Returns false if the byte ended a broken character and must be read again.
    fn step(&mut self, byte: u8, emit: &mut impl FnMut(Token)) -> bool {
        match (self.state, byte) {
            (State::Utf8, _) => return self.continue_character(byte, emit),
            (State::Osc, BEL | ESC) => {
                if self.held.len() <= MAX_SEQUENCE {
                    emit(Token::Osc(&self.held));
                }
                self.begin(if byte == ESC { State::Escape } else { State::Ground });
            }
            (_, ESC) => self.begin(State::Escape),
            (_, CAN | SUB) => self.begin(State::Ground),
            (State::Ignored, _) | (State::Osc, ..0x20) | (_, DEL) => {}
            (_, ..0x20) => emit(Token::Control(byte)),
            (State::Ground, _) => {
                self.begin(State::Utf8);
                self.continue_character(byte, emit);
            }
            (State::Escape, b'[') if self.held.len() == 1 => {
                self.state = State::Csi;
                self.hold(byte);
            }
            (State::Escape, b']') if self.held.len() == 1 => self.begin(State::Osc),
            (State::Escape, b'P' | b'X' | b'^' | b'_') if self.held.len() == 1 => self.begin(State::Ignored),
            (State::Escape, 0x30..) | (State::Csi, 0x40..) => {
                self.hold(byte);
                if self.held.len() <= MAX_SEQUENCE && byte.is_ascii() {
                    emit(if self.state == State::Csi { Token::Csi(&self.held) } else { Token::Escape(&self.held) });
                }
                self.begin(State::Ground);
            }
            _ => self.hold(byte),
        }
        true
    }

    fn continue_character(&mut self, byte: u8, emit: &mut impl FnMut(Token)) -> bool {
        self.held.push(byte);
        let (character, used) = match str::from_utf8(&self.held) {
            Ok(text) => (text.chars().next(), true),
            Err(error) if error.error_len().is_none() => return true,
            Err(_) => (None, false),
        };
        emit(Token::Char(character.unwrap_or(char::REPLACEMENT_CHARACTER)));
        self.begin(State::Ground);
        used
    }

    fn begin(&mut self, state: State) {
        self.state = state;
        self.held.clear();
        if state == State::Escape {
            self.held.push(ESC);
        }
    }

    fn hold(&mut self, byte: u8) {
        if self.held.len() <= MAX_SEQUENCE {
            self.held.push(byte);
        }
    }
}

/// The two kinds of token that make up most output, taken without copying.
#[inline]
fn whole_token(bytes: &[u8]) -> Option<(Token<'_>, usize)> {
    let bytes = &bytes[..bytes.len().min(MAX_TEXT)];
    match bytes {
        [b' '..=b'~', ..] => {
            let length = bytes.iter().position(|byte| !matches!(byte, b' '..=b'~')).unwrap_or(bytes.len());
            Some((Token::Ascii(&bytes[..length]), length))
        }
        [ESC, b'[', rest @ ..] => {
            let last = 2 + rest.iter().position(|byte| !matches!(byte, 0x20..0x40))?;
            matches!(bytes[last], 0x40..DEL).then(|| (Token::Csi(&bytes[..=last]), last + 1))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_sequences_take_bounded_memory() {
        for opening in ["\x1b]0;", "\x1b[", "\x1b_", "\x1bP", "\x1b "] {
            let mut scanner = Scanner::default();
            scanner.scan(opening.as_bytes(), |token| panic!("{token:?}"));
            scanner.scan(&vec![b'#'; 100_000], |token| panic!("{token:?}"));
            assert!(scanner.held.len() <= MAX_SEQUENCE + 1);
        }
    }
}
