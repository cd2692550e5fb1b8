//! Giving a pane a task or keys, and waiting for what comes of it.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use tokio::sync::MutexGuard;
use tokio::time::{Instant, sleep, sleep_until};

use crate::emulator::Mark;
use crate::input::{self, PASTE_END};
use crate::shared::{Core, after};
use crate::{Error, Input, Key, Outcome, Pane, Phase, Refusal, Snapshot, State};

/// How long a program may take to read input, or to act on an Enter or an interrupt.
const REACTION: Duration = Duration::from_secs(5);
/// How long a paste or a key may take to show. Some never do.
const ECHO: Duration = Duration::from_secs(1);
/// How long an Enter may have no effect at all before it counts as swallowed.
const SWALLOWED: Duration = Duration::from_millis(1500);
/// How long a hook's answer is awaited after its turn has ended.
const LATE_ANSWER: Duration = Duration::from_secs(2);
/// How long after a key has changed the screen the program may report what it means.
const LATE_REPORT: Duration = Duration::from_millis(500);
/// How old a dialog must be to get keys. Claude Code ignores them for about 200 ms, and of Down and Enter it would
/// take only the Enter.
const FRESH_DIALOG: Duration = Duration::from_millis(600);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub outcome: Outcome,
    /// The final answer if `exact`, otherwise the lines that are new.
    pub output: String,
    pub exact: bool,
    /// The pane at the end. Its status names the signal that ended the wait.
    pub snapshot: Snapshot,
    /// Tells a dialog from a later one with the same status.
    pub(crate) activity: u64,
}

/// Input that the program has taken. While this is kept for a task, other tasks wait.
pub struct Sent<'a> {
    pane: &'a Pane,
    mark: Mark,
    _turn: Option<MutexGuard<'a, ()>>,
}

impl Sent<'_> {
    /// Waits for the turn to end and collects its result. After a dialog or a timeout it can be awaited again.
    /// Dropping the future stops the waiting and not the turn: that takes [`Pane::interrupt`].
    pub async fn finish(&self, deadline: Instant) -> Reply {
        self.pane.finish(&self.mark, deadline).await
    }
}

impl Pane {
    /// [`Self::begin`], and then [`Sent::finish`], within one timeout.
    pub async fn send(&self, input: Input, timeout: Duration) -> Result<Reply, Error> {
        let deadline = after(timeout);
        Ok(self.begin(input, deadline, pending()).await?.finish(deadline).await)
    }

    /// Types a task and confirms that it was submitted, or presses keys.
    ///
    /// Tasks take turns, and one is typed only into an idle pane. Keys are pressed at once, since later they might
    /// answer a dialog that their sender never saw. `deadline` and `withdrawn` end a task's wait for its turn;
    /// typing, once begun, is seen through, which takes some seconds with a program that does not react.
    pub async fn begin(
        &self,
        input: Input,
        deadline: Instant,
        withdrawn: impl Future<Output = ()>,
    ) -> Result<Sent<'_>, Error> {
        let mark = match input {
            Input::Nothing => self.shared.lock().before_task.clone(),
            Input::Keys(keys) => self.send_keys(&keys).await?,
            Input::Message(message) => match self.key_meant_by(&message) {
                // A program that reads whole lines sees the character only after Enter.
                Some(key) if key.is_text() && line_limit(&self.shared.lock()).is_some() => {
                    self.send_keys(&[key, Key::ENTER]).await?
                }
                Some(key) => self.send_keys(&[key]).await?,
                None => return self.send_task(input::task_text(&message)?, deadline, withdrawn).await,
            },
        };
        Ok(Sent { pane: self, mark, _turn: None })
    }

    /// Stops the turn, if there is one, and leaves the program running.
    pub async fn interrupt(&self) -> Result<Snapshot, Error> {
        let keyboard = self.keyboard.lock().await;
        // At rest the same keys quit an agent or answer its dialog. A silent program may be busy at any time.
        let is_busy =
            |core: &mut Core| core.tracker.turn.open || !(core.tracker.reports() || self.shared.rules.reports_state);
        if is_busy(&mut self.shared.lock()) {
            self.shared.lock().tracker.turn.interrupted = true;
            self.press(&self.shared.rules.interrupt).await?;
            drop(keyboard);
            self.shared.wait(after(REACTION), |core| !core.tracker.turn.open || core.exit.is_some()).await;
            self.let_paint().await;
        }
        Ok(self.peek())
    }

    /// Gives the program a moment to finish drawing what it has just reported.
    pub(crate) async fn let_paint(&self) {
        // A dialog gets longer, because the caller will choose from what it shows.
        let (quiet, limit) = if self.status().state == State::Blocked { (150, 250) } else { (30, 100) };
        self.shared.settle(Duration::from_millis(quiet), Duration::from_millis(limit)).await;
    }

    /// A single character is a task only where it cannot be an answer.
    fn key_meant_by(&self, message: &str) -> Option<Key> {
        let key = if message.is_empty() { Key::ENTER } else { Key::typing(message)? };
        let mut core = self.shared.lock();
        let at_prompt = core.tracker.reports() && core.certain_state() == Some(State::Idle);
        (!(key.is_text() && at_prompt)).then_some(key)
    }

    async fn send_task(
        &self,
        text: String,
        deadline: Instant,
        withdrawn: impl Future<Output = ()>,
    ) -> Result<Sent<'_>, Error> {
        let pasted = pin!(async {
            let turn = self.take_turn(deadline).await?;
            loop {
                let keyboard = self.keyboard_when_idle(deadline).await?;
                // The state is checked again in the same step that writes.
                if let Some(mark) = self.shared.update(|core| paste(core, &text))? {
                    return Ok::<_, Error>((turn, keyboard, mark));
                }
            }
        });
        let (turn, _keyboard, mark) = tokio::select! {
            biased;
            () = withdrawn => return Err(Error::Withdrawn),
            pasted = pasted => pasted?,
        };
        self.submit(&mark).await?;
        Ok(Sent { pane: self, mark, _turn: Some(turn) })
    }

    /// An earlier sender may keep its turn through a dialog, and no task waits behind one of those.
    async fn take_turn(&self, deadline: Instant) -> Result<MutexGuard<'_, ()>, Error> {
        tokio::select! {
            biased;
            turn = self.turn.lock() => Ok(turn),
            blocked = self.shared.wait(deadline, |core| core.status().state == State::Blocked) => {
                Err(self.shared.lock().refusal(if blocked { Refusal::Blocked } else { Refusal::Busy }))
            }
        }
    }

    /// Waits out a running turn, and gives the keyboard with an empty prompt under it.
    async fn keyboard_when_idle(&self, deadline: Instant) -> Result<MutexGuard<'_, ()>, Error> {
        let is_decided = |core: &mut Core| core.certain_state().is_some_and(|state| state != State::Working);
        let decided = self.shared.wait(deadline, is_decided).await;
        let state = self.status().state;
        let refusal = match state {
            State::Starting => Some(Refusal::NotReady),
            State::Blocked => Some(Refusal::Blocked),
            State::Exited => Some(Refusal::Exited),
            State::Working | State::Idle => (!decided).then_some(Refusal::Busy),
        };
        if let Some(reason) = refusal {
            return Err(self.shared.lock().refusal(reason));
        }
        if !self.shared.wait(after(ECHO), |core| core.backlog.is_empty()).await {
            return Err(self.shared.lock().refusal(Refusal::NotReading));
        }
        let keyboard = self.keyboard.lock().await;
        self.clear_draft().await?;
        Ok(keyboard)
    }

    /// Agents put an interrupted task back into their prompt. That is cleared; a person's text is not.
    async fn clear_draft(&self) -> Result<(), Error> {
        let Some(rule) = &self.shared.rules.draft else {
            let mut core = self.shared.lock();
            return if core.typing.has_draft { Err(core.refusal(Refusal::Draft)) } else { Ok(()) };
        };
        let is_clear = |core: &mut Core| {
            core.certain_state() != Some(State::Idle) || !rule.before_cursor.0.is_match(&core.emulator.before_cursor())
        };
        let (cut_short, quiet_at) =
            self.shared.update(|core| (core.tracker.turn.has_no_result(), core.tracker.quiet_at()));
        let is_ours = cut_short && self.shared.lock().draft_is_ours;
        // Claude Code reports the interruption first and puts the task back afterwards.
        if is_ours && self.shared.wait(quiet_at, |core| !is_clear(core)).await {
            self.let_paint().await;
        }
        // In the middle of a frame the cursor can be anywhere.
        if self.shared.wait(after(LATE_REPORT), is_clear).await {
            return Ok(());
        }
        if is_ours {
            self.shared.lock().draft_is_ours = false;
            self.press(&rule.clear).await?;
            if self.shared.wait(after(REACTION), is_clear).await {
                return Ok(());
            }
        }
        Err(self.shared.lock().refusal(Refusal::Draft))
    }

    /// Presses Enter after the paste, and confirms that the program took it.
    async fn submit(&self, before_paste: &Mark) -> Result<(), Error> {
        let not_submitted = || Error::NotSubmitted(Box::new(self.peek()));
        let activity = self.shared.lock().tracker.activity;
        if !self.drain().await {
            // If the program wakes up later, it must not be left inside the paste.
            self.shared.update(|core| {
                core.backlog.clear();
                core.backlog.extend(PASTE_END.bytes().filter(|_| core.emulator.input_modes().bracketed_paste));
            });
            return Err(not_submitted());
        }
        let echoed = self.shared.wait(after(ECHO), |core| core.mark != *before_paste).await;
        sleep(Duration::from_millis(self.shared.rules.submit_delay_ms.into())).await;

        let (changes, reports) = self.shared.update(|core| (core.changes, core.tracker.reports()));
        let taken = |core: &mut Core| {
            let reports = reports && core.tracker.reports();
            core.exit.is_some() || if reports { core.tracker.activity != activity } else { core.changes != changes }
        };
        if !self.shared.update(enter) {
            return Err(not_submitted());
        }
        if self.shared.wait(after(SWALLOWED), taken).await {
            return Ok(());
        }
        // Only a program that echoes, reports its turns and shows no change has certainly ignored the Enter.
        if reports && echoed {
            self.shared.update(|core| core.changes == changes && enter(core));
        }
        if self.shared.wait(after(REACTION), taken).await {
            return Ok(());
        }
        // The program acted without a report, so the last one was not its own: a child's, read after the child ended.
        if !self.shared.rules.reports_state && self.shared.lock().changes != changes {
            self.shared.update(|core| core.tracker.forget_reports(Instant::now()));
            return Ok(());
        }
        Err(not_submitted())
    }

    /// Waits until the PTY has taken all input, as long as it keeps taking some.
    async fn drain(&self) -> bool {
        loop {
            let left = self.shared.update(|core| if core.exit.is_some() { 0 } else { core.backlog.len() });
            if left == 0 {
                return true;
            }
            if !self.shared.wait(after(REACTION), |core| core.backlog.len() < left || core.exit.is_some()).await {
                return false;
            }
        }
    }

    async fn send_keys(&self, keys: &[Key]) -> Result<Mark, Error> {
        let keyboard = self.keyboard.lock().await;
        if self.status().state == State::Blocked {
            let drawn_at = self.shared.lock().tracker.changed_at;
            sleep_until(drawn_at + FRESH_DIALOG).await;
        }
        let (mark, before, activity) = self.shared.update(|core| {
            core.draft_is_ours = false;
            core.tracker.begin_keys();
            (core.mark.clone(), core.status(), core.tracker.activity)
        });
        self.press(keys).await?;
        drop(keyboard);
        let reported = |core: &mut Core| core.tracker.activity != activity || core.status() != before;
        self.shared.wait(after(ECHO), |core| reported(core) || core.mark != mark).await;
        self.shared.wait(after(LATE_REPORT), reported).await;
        Ok(mark)
    }

    /// Presses keys one by one: a program takes keys that arrive together as a paste or as one sequence.
    async fn press(&self, keys: &[Key]) -> Result<(), Error> {
        for (index, &key) in keys.iter().enumerate() {
            if index > 0 {
                sleep(Duration::from_millis(self.shared.rules.submit_delay_ms.into())).await;
            }
            let typed = self.shared.update(|core| type_key(core, key));
            typed.map_err(|refusal| if index == 0 { refusal } else { Error::NotSubmitted(Box::new(self.peek())) })?;
        }
        Ok(())
    }

    async fn finish(&self, mark: &Mark, deadline: Instant) -> Reply {
        let has_ended = |core: &mut Core| match core.certain_state() {
            None | Some(State::Working) => false,
            // Keys may have answered one dialog and led to another that is not reported.
            Some(State::Starting) => Instant::now() >= core.tracker.quiet_at(),
            Some(_) => true,
        };
        let ended = self.shared.wait(deadline, has_ended).await;
        let has_answer_hook = self.shared.rules.has_answer_hook();
        if ended {
            let nothing_due = |core: &mut Core| {
                let turn = &core.tracker.turn;
                let finished = matches!(turn.end, Some((Phase::Done, _))) && !turn.interrupted;
                !(has_answer_hook && finished && turn.answer.is_none()) || core.exit.is_some()
            };
            self.shared.wait(after(LATE_ANSWER), nothing_due).await;
            self.let_paint().await;
        }

        let mut core = self.shared.lock();
        let mut snapshot = core.snapshot();
        let turn = &core.tracker.turn;
        let outcome = match (snapshot.status.state, &turn.end) {
            (State::Exited, _) => Outcome::Exited,
            (State::Blocked, _) => Outcome::Blocked,
            _ if !ended || turn.open => Outcome::TimedOut,
            (_, Some((Phase::Error, detail))) => {
                snapshot.status.detail.clone_from(detail);
                Outcome::Failed
            }
            _ if turn.answer.is_some() => Outcome::Done,
            _ if turn.interrupted => Outcome::Interrupted,
            (_, Some((Phase::Idle, _))) if has_answer_hook => Outcome::Interrupted,
            _ => Outcome::Done,
        };
        let answer = turn.answer.clone().filter(|answer| outcome == Outcome::Done && !answer.is_empty());
        Reply {
            outcome,
            exact: answer.is_some(),
            output: answer.unwrap_or_else(|| core.emulator.since(mark)),
            snapshot,
            activity: core.tracker.activity,
        }
    }
}

/// Pastes a task if the pane is still idle, and gives the screen as it was before.
fn paste(core: &mut Core, text: &str) -> Result<Option<Mark>, Error> {
    if core.certain_state() != Some(State::Idle) {
        return Ok(None);
    }
    if let Some(limit) = line_limit(core).filter(|&limit| text.lines().any(|line| line.len() > limit)) {
        return Err(Error::LineTooLong(limit));
    }
    // The second line would answer whatever the first one asks.
    if text.contains('\n') && !core.emulator.input_modes().bracketed_paste {
        return Err(Error::SeveralLines);
    }
    core.write(input::paste(text, core.emulator.input_modes()).as_bytes())?;
    core.tracker.begin_task(text.to_owned());
    core.draft_is_ours = true;
    core.before_task = core.mark.clone();
    Ok(Some(core.mark.clone()))
}

/// Presses the Enter that submits a task, unless a dialog has opened since the paste.
fn enter(core: &mut Core) -> bool {
    let status = core.status();
    // The pasted text itself can look like a question, so for a silent program the screen proves nothing.
    let blocked = status.state == State::Blocked || core.tracker.is_in_doubt(Instant::now());
    if blocked && core.tracker.reports() {
        return false;
    }
    status.state == State::Exited || type_key(core, Key::ENTER).is_ok()
}

fn type_key(core: &mut Core, key: Key) -> Result<(), Error> {
    core.type_keys(key.encode(core.emulator.input_modes()).as_bytes())?;
    core.tracker.touch(Instant::now());
    Ok(())
}

fn line_limit(core: &Core) -> Option<usize> {
    core.writer.as_ref()?.line_limit()
}
