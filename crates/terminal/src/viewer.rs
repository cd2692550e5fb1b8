//! Watching a pane: a repaint, then its output, through a bounded queue for each viewer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::Size;
use crate::emulator::Emulator;
use crate::shared::Shared;

/// A viewer that falls further behind than this gets a repaint in place of what it missed.
const MAX_QUEUE: usize = 1 << 20;
/// A viewer that gets whole screens gets them no more often than this.
const REDRAW_PACE: Duration = Duration::from_millis(16);

/// Text to write to a terminal of the viewer's size. It ends between sequences, holds no query, and cannot reach the
/// terminal's clipboard, title, palette or window.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    pub bytes: Vec<u8>,
    /// The pane's size, if this frame is a repaint: the first, after a resize, or after falling behind. A repaint
    /// overwrites the terminal's screen, and adds to its scrollback only the lines that it has not had.
    pub repaint: Option<Size>,
}

/// One watcher of a pane. Dropping it detaches; its terminal then needs [`RESTORE_TERMINAL`](crate::RESTORE_TERMINAL).
pub struct Viewer {
    shared: Arc<Shared>,
    id: u64,
    paused_until: Mutex<Option<Instant>>,
}

impl Viewer {
    pub(crate) fn join(shared: Arc<Shared>) -> Self {
        let id = shared.lock().viewers.join();
        Self { shared, id, paused_until: Mutex::default() }
    }

    /// Says how large the viewer's terminal is; until then it is taken to have the pane's size. The pane follows its
    /// smallest viewer, and goes back to its own size when the last has left.
    pub fn fit(&self, size: Size) {
        self.shared.update(|core| {
            if let Some(queue) = core.viewers.queues.get_mut(&self.id) {
                (queue.size, queue.output) = (Some(size), None);
            }
            core.fit_viewers();
        });
    }

    /// The next frame, or `None` when the program has exited and everything has been shown. Safe to cancel.
    pub async fn next(&self) -> Option<Frame> {
        let mut paused_until = self.paused_until.lock().await;
        if let Some(moment) = *paused_until {
            sleep_until(moment).await;
        }
        let frame = self.shared.until(|core| match core.viewers.take(self.id, &mut core.emulator) {
            None if core.exit.is_none() => None,
            frame => Some(frame),
        });
        let frame = frame.await;
        let is_redrawn = self.shared.lock().viewers.queues.get(&self.id).is_some_and(|queue| queue.setting.is_some());
        *paused_until = is_redrawn.then(|| Instant::now() + REDRAW_PACE);
        frame
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.shared.update(|core| {
            if core.viewers.queues.remove(&self.id).is_some_and(|queue| queue.size.is_some()) {
                core.fit_viewers();
            }
        });
    }
}

#[derive(Default)]
pub(crate) struct Viewers {
    queues: BTreeMap<u64, Queue>,
    joined: u64,
}

#[derive(Default)]
struct Queue {
    /// `None` when a repaint is due.
    output: Option<Vec<u8>>,
    /// How far the pane had scrolled at the last frame.
    scrolled: Option<usize>,
    size: Option<Size>,
    /// The modes that its terminal was left in, if that is larger than the pane.
    setting: Option<String>,
}

impl Viewers {
    fn join(&mut self) -> u64 {
        self.joined += 1;
        self.queues.insert(self.joined, Queue::default());
        self.joined
    }

    pub(crate) fn count(&self) -> usize {
        self.queues.len()
    }

    /// The largest size that every viewer can show, if any has given its own.
    pub(crate) fn common_size(&self) -> Option<Size> {
        let sizes = self.queues.values().filter_map(|queue| queue.size);
        sizes.reduce(|a, b| Size { cols: a.cols.min(b.cols), rows: a.rows.min(b.rows) }).map(Size::clamped)
    }

    pub(crate) fn queue(&mut self, bytes: &[u8]) {
        for queue in self.queues.values_mut() {
            match &mut queue.output {
                Some(output) if output.len() + bytes.len() <= MAX_QUEUE => output.extend_from_slice(bytes),
                output => *output = None,
            }
        }
    }

    pub(crate) fn repaint_all(&mut self) {
        self.queues.values_mut().for_each(|queue| queue.output = None);
    }

    fn take(&mut self, id: u64, emulator: &mut Emulator) -> Option<Frame> {
        let queue = self.queues.get_mut(&id)?;
        let seen = queue.scrolled.replace(emulator.scrolled());
        let output = queue.output.replace(Vec::new());
        if output.as_ref().is_some_and(Vec::is_empty) {
            return None;
        }
        // The program's own output would wrap and scroll in the wrong places on a larger terminal.
        let terminal = queue.size.unwrap_or(emulator.size());
        let is_larger = terminal != emulator.size();
        let setting = std::mem::replace(&mut queue.setting, is_larger.then(|| emulator.setting()));
        let missed = seen.map_or(usize::MAX, |seen| emulator.scrolled().saturating_sub(seen));
        let Some(mut bytes) = output.filter(|_| !is_larger || (missed == 0 && setting == queue.setting)) else {
            return Some(Frame { bytes: emulator.repaint(terminal, missed), repaint: Some(emulator.size()) });
        };
        if is_larger {
            return Some(Frame { bytes: emulator.redraw(), repaint: None });
        }
        if emulator.is_synchronizing() {
            // The program may never end its update, and the viewer's terminal would show nothing until it did.
            bytes.extend_from_slice(b"\x1b[?2026l");
        }
        Some(Frame { bytes, repaint: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_viewer_that_fell_behind_catches_up_without_repeating_scrollback() {
        let size = Size { cols: 20, rows: 3 };
        let (mut pane, mut terminal, mut viewers) = (Emulator::new(size), Emulator::new(size), Viewers::default());
        let id = viewers.join();
        let redraws = "\rspinning".repeat(MAX_QUEUE / 8);
        let steps = [("1\r\n2\r\n3\r\n4\r\n", true), ("5\r\n", false), (&format!("6\r\n7\r\n{redraws}"), true)];
        for (output, repaints) in steps {
            viewers.queue(&pane.feed(output.as_bytes()).display);
            let frame = viewers.take(id, &mut pane).unwrap();
            assert_eq!(frame.repaint.is_some(), repaints);
            terminal.feed(&frame.bytes);
            assert_eq!(terminal.tail(99), pane.tail(99));
        }
        assert_eq!(viewers.take(id, &mut pane), None);

        viewers.queue(&pane.feed(b"\x1b[?2026hstuck").display);
        terminal.feed(&viewers.take(id, &mut pane).unwrap().bytes);
        assert!(!terminal.is_synchronizing());
    }

    #[test]
    fn a_larger_terminal_shows_the_panes_own_rows() {
        let large = Size { cols: 20, rows: 6 };
        let (mut pane, mut terminal) = (Emulator::new(Size { cols: 5, rows: 3 }), Emulator::new(large));
        let mut viewers = Viewers::default();
        let id = viewers.join();
        viewers.queues.get_mut(&id).unwrap().size = Some(large);
        terminal.feed(b"\x1b[5Hstale");
        for (output, shown, repaints) in [
            ("abcdefg", "abcde\nfg", true),
            ("hijk\x1b[H\x1b[99CX", "abcdX\nfghij\nk", false),
            ("\x1b[99H\nnew", "fghij\nk\nnew", true),
            ("\x1b[?1049h\x1b[Hfull", "full", true),
        ] {
            viewers.queue(&pane.feed(output.as_bytes()).display);
            let frame = viewers.take(id, &mut pane).unwrap();
            terminal.feed(&frame.bytes);
            assert_eq!((terminal.screen().as_str(), frame.repaint.is_some()), (shown, repaints));
        }
    }
}
