//! This process's own terminal in raw mode.

use std::io;

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::ConsoleEvent;

/// Passes keys and output through untouched until it is dropped.
#[derive(Debug)]
pub struct Console {
    saved: Termios,
    resized: Signal,
    endings: [Signal; 3],
}

impl Console {
    pub fn raw() -> io::Result<Self> {
        let endings =
            [signal(SignalKind::terminate())?, signal(SignalKind::hangup())?, signal(SignalKind::interrupt())?];
        let console = Self { saved: tcgetattr(io::stdin())?, resized: signal(SignalKind::window_change())?, endings };
        let mut raw = console.saved.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(console)
    }

    /// Safe to use in `select!`.
    pub async fn event(&mut self) -> ConsoleEvent {
        let [terminated, hung_up, interrupted] = &mut self.endings;
        tokio::select! {
            _ = self.resized.recv() => return ConsoleEvent::Resized,
            _ = terminated.recv() => {}
            _ = hung_up.recv() => {}
            _ = interrupted.recv() => {}
        }
        ConsoleEvent::Ended
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        // Unread input goes too: the shell would take a late mouse report for typing.
        _ = tcsetattr(io::stdin(), OptionalActions::Flush, &self.saved);
    }
}
