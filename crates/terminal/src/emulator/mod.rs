//! A headless terminal: bytes in; grid, replies and reports out. It owns no PTY and reads no clock.
//!
//! Output passes an allow-list. What passes is drawn on the grid and repeated for viewers, so both see the same
//! stream. Queries are answered here, and everything else (clipboard, palette, window and title changes, links,
//! images) reaches nobody.

mod modes;
mod print;
mod queries;
mod repaint;
mod scanner;
mod sequences;
#[cfg(test)]
mod tests;
mod text;

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::Processor;
use crew_core::pane::Size;

pub(crate) use self::modes::InputModes;
use self::modes::Modes;
pub use self::repaint::RESTORE_TERMINAL;
use self::scanner::{Scanner, Token};
pub(crate) use self::text::Mark;

/// Lines of scrollback that a pane keeps.
pub const SCROLLBACK: usize = 2000;
/// The grid does not count the lines that it forgets, so its history is trimmed here, before it can fill up. This
/// is the room that one token needs: a screenful, or a run of text on the narrowest screen.
const HEADROOM: usize = Size::MAX.rows as usize + scanner::MAX_TEXT;

/// Keeps the grid's trait off the public type.
struct GridSize(Size);

impl Dimensions for GridSize {
    fn total_lines(&self) -> usize {
        self.screen_lines()
    }

    fn screen_lines(&self) -> usize {
        self.0.rows.into()
    }

    fn columns(&self) -> usize {
        self.0.cols.into()
    }
}

/// Something that a program said about itself.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Report {
    Title(String),
    /// The body of an OSC 7501 sequence.
    Status(String),
}

/// What output caused besides changes to the grid.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    /// Answers to the program's queries.
    pub(crate) replies: Vec<u8>,
    /// The output as viewers may have it: whole, harmless sequences and valid UTF-8.
    pub(crate) display: Vec<u8>,
    pub(crate) reports: Vec<Report>,
}

pub(crate) struct Emulator {
    scanner: Scanner,
    term: Term<VoidListener>,
    parser: Processor,
    size: Size,
    modes: Modes,
    last_printed: Option<char>,
    /// How many lines have ever left the top of the primary screen.
    scrolled: usize,
    /// The length of the scrollback when `scrolled` was last brought up to date.
    history: usize,
    effects: Effects,
}

impl Emulator {
    pub(crate) fn new(size: Size) -> Self {
        let config = Config { scrolling_history: SCROLLBACK + HEADROOM, ..Config::default() };
        Self {
            scanner: Scanner::default(),
            term: Term::new(config, &GridSize(size), VoidListener),
            parser: Processor::new(),
            size,
            modes: Modes::new(size),
            last_printed: None,
            scrolled: 0,
            history: 0,
            effects: Effects::default(),
        }
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Effects {
        self.effects.display.reserve(bytes.len());
        let mut scanner = std::mem::take(&mut self.scanner);
        scanner.scan(bytes, |token| {
            match token {
                Token::Ascii(text) => self.print_ascii(text),
                Token::Char(character) => self.print(character),
                Token::Control(byte) => self.control(byte),
                Token::Escape(sequence) => self.escape(sequence),
                Token::Csi(sequence) => self.csi(sequence),
                Token::Osc(body) => self.osc(&String::from_utf8_lossy(body)),
            }
            self.count_scrolling();
        });
        self.scanner = scanner;
        std::mem::take(&mut self.effects)
    }

    pub(crate) fn size(&self) -> Size {
        self.size
    }

    pub(crate) fn scrolled(&self) -> usize {
        self.scrolled
    }

    pub(crate) fn resize(&mut self, size: Size) {
        self.size = size;
        self.term.resize(GridSize(size));
        self.modes.resize(size);
        self.mend_screen();
        self.on_primary(|this| {
            this.mend_screen();
            // A taller screen takes lines back from the scrollback.
            this.scrolled = this.scrolled.saturating_sub(this.history.saturating_sub(this.term.history_size()));
            this.count_scrolling();
        });
    }

    fn is_set(&self, mode: TermMode) -> bool {
        self.term.mode().contains(mode)
    }

    /// Runs `action` with the primary screen in front, which is the only way to reach it.
    fn on_primary<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> T {
        if !self.is_set(TermMode::ALT_SCREEN) {
            return action(self);
        }
        // Switching back clears the alternate screen.
        let alternate = self.term.grid().clone();
        self.term.swap_alt();
        let result = action(self);
        self.term.swap_alt();
        *self.term.grid_mut() = alternate;
        result
    }

    #[inline]
    fn count_scrolling(&mut self) {
        let history = self.term.history_size();
        if history == self.history || self.is_set(TermMode::ALT_SCREEN) {
            return;
        }
        self.scrolled += history.saturating_sub(self.history);
        self.history = history.min(SCROLLBACK);
        if history > SCROLLBACK {
            self.term.grid_mut().update_history(SCROLLBACK);
            self.term.grid_mut().update_history(SCROLLBACK + HEADROOM);
        }
    }

    /// Applies a sequence to the grid and repeats it for viewers.
    #[inline]
    fn pass(&mut self, sequence: impl AsRef<[u8]>) {
        self.parser.advance(&mut self.term, sequence.as_ref());
        self.show(sequence);
    }

    #[inline]
    fn show(&mut self, bytes: impl AsRef<[u8]>) {
        self.effects.display.extend_from_slice(bytes.as_ref());
    }
}
