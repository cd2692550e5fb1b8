//! What the pane's handle, its pump and its viewers share, and how they wait for it to change.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::emulator::{Emulator, Mark, Report};
use crate::platform::Writer;
use crate::state::Tracker;
use crate::typing::Typing;
use crate::viewer::Viewers;
use crate::{Error, Exit, MAX_MESSAGE, Refusal, Rules, Signal, Size, Snapshot, State, Status};

/// With this much input unread, further queries go unanswered.
const MAX_REPLY_BACKLOG: usize = 64 << 10;
const MAX_BACKLOG: usize = 2 * MAX_MESSAGE;

pub(crate) struct Shared {
    core: Mutex<Core>,
    pub(crate) rules: Arc<Rules>,
    pub(crate) changed: Notify,
    /// Wakes the pump when there is input to write.
    pub(crate) input_queued: Notify,
}

pub(crate) struct Core {
    pub(crate) emulator: Emulator,
    pub(crate) tracker: Tracker,
    pub(crate) viewers: Viewers,
    /// The screen as it was last seen, and how often it has changed.
    pub(crate) mark: Mark,
    pub(crate) changes: u64,
    /// The screen as it was before the last task.
    pub(crate) before_task: Mark,
    /// Input that the PTY has not taken yet.
    pub(crate) backlog: VecDeque<u8>,
    /// `None` once the terminal is closed.
    pub(crate) writer: Option<Writer>,
    /// Nothing was typed since the last task, so any text in the prompt is what is left of it.
    pub(crate) draft_is_ours: bool,
    pub(crate) typing: Typing,
    /// The process group that made the last report, where the profile promises none.
    reporter: Option<i32>,
    pub(crate) exit: Option<Exit>,
    /// The size while no viewer decides it.
    own_size: Size,
    rules: Arc<Rules>,
}

impl Shared {
    pub(crate) fn new(rules: Rules, size: Size, writer: Writer) -> Self {
        let rules = Arc::new(rules);
        let emulator = Emulator::new(size);
        let core = Core {
            mark: emulator.mark(),
            before_task: emulator.mark(),
            emulator,
            tracker: Tracker::new(Arc::clone(&rules), Instant::now()),
            viewers: Viewers::default(),
            changes: 0,
            backlog: VecDeque::new(),
            writer: Some(writer),
            draft_is_ours: false,
            typing: Typing::default(),
            reporter: None,
            exit: None,
            own_size: size,
            rules: Arc::clone(&rules),
        };
        Self { core: Mutex::new(core), rules, changed: Notify::new(), input_queued: Notify::new() }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Core> {
        self.core.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the core and wakes those who wait.
    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut Core) -> T) -> T {
        let mut core = self.lock();
        let result = change(&mut core);
        if !core.backlog.is_empty() {
            self.input_queued.notify_one();
        }
        self.changed.notify_waiters();
        result
    }

    /// Waits until `check` gives a value. It is asked after every event, and when time alone changes the status.
    pub(crate) async fn until<T>(&self, mut check: impl FnMut(&mut Core) -> Option<T>) -> T {
        loop {
            let changed = pin!(self.changed.notified());
            let wake = {
                let mut core = self.lock();
                let wake = core.tracker.next_change(Instant::now());
                if let Some(value) = check(&mut core) {
                    return value;
                }
                wake
            };
            match wake {
                Some(moment) => _ = timeout_at(moment, changed).await,
                None => changed.await,
            }
        }
    }

    /// Whether `condition` came true before `deadline`.
    pub(crate) async fn wait(&self, deadline: Instant, mut condition: impl FnMut(&mut Core) -> bool) -> bool {
        timeout_at(deadline, self.until(|core| condition(core).then_some(()))).await.is_ok()
    }

    /// Waits for the screen to stay unchanged for `quiet`, but no longer than `limit`: some never stop moving.
    pub(crate) async fn settle(&self, quiet: Duration, limit: Duration) {
        let end = after(limit);
        let mut changes = self.lock().changes;
        while Instant::now() < end && self.wait(end.min(after(quiet)), |core| core.changes != changes).await {
            changes = self.lock().changes;
        }
    }
}

/// The moment `duration` from now. One too far off to represent becomes a year.
pub(crate) fn after(duration: Duration) -> Instant {
    Instant::now() + duration.min(Duration::from_hours(365 * 24))
}

impl Core {
    pub(crate) fn output(&mut self, bytes: &[u8]) {
        let effects = self.emulator.feed(bytes);
        if self.backlog.len() < MAX_REPLY_BACKLOG {
            self.backlog.extend(&effects.replies);
        }
        if !effects.display.is_empty() {
            self.viewers.queue(&effects.display);
            self.look();
        }
        let now = Instant::now();
        self.drop_stale_reports(now);
        if !self.rules.reports_state && effects.reports.iter().any(|report| matches!(report, Report::Status(_))) {
            self.reporter = self.writer.as_ref().and_then(Writer::foreground);
        }
        effects.reports.iter().for_each(|report| self.tracker.report(report, now));
    }

    /// What a shell's child has reported says nothing about the shell.
    fn drop_stale_reports(&mut self, now: Instant) {
        let has_left = |group: &mut i32| self.writer.as_ref().is_some_and(|writer| writer.foreground() != Some(*group));
        if self.reporter.take_if(has_left).is_some() {
            self.tracker.forget_reports(now);
        }
    }

    /// Brings the tracker up to date with the screen.
    pub(crate) fn look(&mut self) {
        let (mark, now) = (self.emulator.mark(), Instant::now());
        if mark != self.mark {
            self.tracker.touch(now);
            self.changes += 1;
            self.mark = mark;
        }
        self.tracker.see(self.mark.screen(), &self.emulator.before_cursor(), self.emulator.cursor_hidden(), now);
    }

    /// Resizes the terminal for those who watch it, and repaints them.
    pub(crate) fn fit_viewers(&mut self) {
        let size = self.viewers.common_size().unwrap_or(self.own_size);
        if size != self.emulator.size() {
            // Only a terminal that is closing refuses, and its last screen still has to fit.
            self.writer.iter().for_each(|writer| _ = writer.resize(size));
            self.emulator.resize(size);
            self.viewers.repaint_all();
            self.look();
        }
    }

    /// Queues all of `bytes` for the program, or none.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.writer.is_none() {
            return Err(self.refusal(Refusal::Exited));
        }
        if self.backlog.len() + bytes.len() > MAX_BACKLOG {
            return Err(self.refusal(Refusal::NotReading));
        }
        self.backlog.extend(bytes);
        Ok(())
    }

    /// Writes keys, and notes what they do to the prompt and to the turn.
    pub(crate) fn type_keys(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.write(bytes)?;
        // A silent program also looks busy while it echoes a draft.
        let in_turn = self.tracker.turn.open || (self.status().state == State::Working && !self.typing.has_draft);
        let interrupts = self.typing.note(bytes, self.emulator.input_modes(), &self.rules.interrupt);
        // An answer hook tells more surely: the same key may only have closed a menu.
        self.tracker.turn.interrupted |= interrupts && in_turn && !self.rules.has_answer_hook();
        Ok(())
    }

    pub(crate) fn refusal(&mut self, reason: Refusal) -> Error {
        Error::Refused { reason, snapshot: Box::new(self.snapshot()) }
    }

    pub(crate) fn status(&mut self) -> Status {
        if self.exit.is_some() {
            return Status { state: State::Exited, signal: Signal::Process, detail: None };
        }
        let now = Instant::now();
        self.drop_stale_reports(now);
        self.tracker.advance(now);
        self.tracker.status(now)
    }

    /// The state, or `None` while the screen may yet turn out to be a dialog.
    pub(crate) fn certain_state(&mut self) -> Option<State> {
        (self.exit.is_some() || !self.tracker.is_in_doubt(Instant::now())).then(|| self.status().state)
    }

    pub(crate) fn snapshot(&mut self) -> Snapshot {
        let (status, screen) = (self.status(), self.emulator.screen());
        let highlighted = matches!(status.state, State::Blocked | State::Starting).then(|| {
            let marked = self.rules.highlight.0.captures_iter(&screen).last();
            let marked = marked.and_then(|found| Some(found.get(1)?.as_str().trim().to_owned()));
            marked.or_else(|| self.emulator.reversed_text())
        });
        Snapshot {
            status,
            highlighted: highlighted.flatten(),
            screen,
            size: self.emulator.size(),
            exit: self.exit.clone(),
        }
    }
}
