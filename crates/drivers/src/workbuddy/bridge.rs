//! A turn as a one-time automation, which the running app picks up from its database. It runs with full access,
//! shows nothing until it ends, and cannot be stopped once it has started.

use std::time::Duration;

use crew_core::transcript::{self, Transcript};
use crew_core::{Effort, ErrorKind, Event, EventKind, Failure, text};
use tokio::time::Instant;

use super::database::{Automation, Database, LIFETIME, Progress};
use super::ledger::Claim;
use crate::acp::as_plain_text;
use crate::{Control, Launch, Link, Outcome, Turn};

/// The database tells nobody of a change.
const POLL: Duration = Duration::from_millis(250);

/// The scheduler may have read a row just before it was unscheduled. This gives it time to show that.
const SETTLE: Duration = Duration::from_secs(1);

const START_VARIABLE: &str = "CREW_WORKBUDDY_START_SECONDS";
/// The scheduler looks every 30 seconds.
const START_SECONDS: u64 = 90;

const CANNOT_STOP: &str = "WorkBuddy has started the automation, and crew cannot stop it. \
                           The job keeps its workspace until the run ends.";

struct Bridge<'a> {
    launch: &'a Launch,
    database: &'a Database,
    turn: &'a Turn,
    link: &'a Link,
    /// The caller's words since the last automation was written.
    messages: Vec<String>,
    is_cancelled: bool,
}

/// Runs the task, and then one more automation whenever messages have come meanwhile. Handed back to the runner,
/// they would need a session that can be resumed.
pub(super) async fn take_turn(
    launch: &Launch,
    database: &Database,
    turn: &Turn,
    link: &Link,
) -> Result<Outcome, Failure> {
    link.engage()?;
    link.emit(EventKind::Unconfined).await;
    let mut bridge = Bridge { launch, database, turn, link, messages: Vec::new(), is_cancelled: false };
    let mut exchanges = Vec::new();
    let mut task = turn.prompt.clone();
    loop {
        let answer = bridge.run(prompt(&exchanges, &task, launch.worker.history_bytes())).await?;
        while let Some(control) = link.unread_control() {
            bridge.take(control);
        }
        if bridge.is_cancelled || bridge.messages.is_empty() {
            return Ok(Outcome::done(Some(answer)));
        }
        exchanges.push((task, answer));
        task = std::mem::take(&mut bridge.messages).join("\n\n");
    }
}

fn prompt(exchanges: &[(String, String)], task: &str, bytes: usize) -> String {
    if exchanges.is_empty() {
        return as_plain_text(task);
    }
    let mut history = Transcript::default();
    for (task, answer) in exchanges {
        let kind = EventKind::Text { text: answer.clone() };
        history.add(task, vec![Event { seq: 1, at: jiff::Timestamp::UNIX_EPOCH, kind }]);
    }
    transcript::handover(&history.render(bytes).0, task)
}

impl Bridge<'_> {
    /// One automation, from its row to its answer.
    async fn run(&mut self, prompt: String) -> Result<String, Failure> {
        let Self { launch, database, turn, link, .. } = *self;
        let patience = launch.limit(START_VARIABLE, START_SECONDS)?;
        let mut claim = Claim::new(&launch.folder, &turn.job, database)?;
        let automation = Automation {
            id: claim.id().to_owned(),
            name: format!("crew {}", turn.job),
            prompt,
            cwd: turn.cwd.clone(),
            model: turn.target.model.as_deref().map(str::to_lowercase),
            thinks: turn.target.effort.is_some_and(|effort| effort > Effort::Off),
        };
        database.insert(automation).await?;
        if let Err(failure) = self.await_start(claim.id(), patience).await? {
            claim.is_over = true;
            return Err(failure);
        }
        link.emit(EventKind::Step).await;
        let result = tokio::time::timeout(LIFETIME, self.await_end(claim.id())).await.map_err(|_| {
            Failure::new(ErrorKind::Other, "WorkBuddy has not finished the automation in two hours")
                .remedy("Look for it in the app, where it may still be running.")
        })??;
        claim.is_over = true;
        let answer = result.map_err(|said| {
            let cause = format!("WorkBuddy's automation failed: {said}");
            match ErrorKind::classify(None, &said) {
                ErrorKind::Other => Failure::new(ErrorKind::Other, cause).remedy("Its logs/automation.log tells more."),
                kind => Failure::from_provider(kind, cause, "Log in to the WorkBuddy app."),
            }
        })?;
        link.text(&answer).await;
        Ok(answer)
    }

    /// The inner error says why it will never start.
    async fn await_start(&mut self, id: &str, patience: Duration) -> Result<Result<(), Failure>, Failure> {
        let mut idle_since = Instant::now();
        loop {
            let gives_up = self.is_cancelled || idle_since.elapsed() > patience;
            if gives_up {
                self.database.unschedule(id).await?;
                tokio::time::sleep(SETTLE).await;
            }
            match self.database.progress(id).await? {
                Some(Progress::Running { .. } | Progress::Ended { .. }) => return Ok(Ok(())),
                Some(Progress::Withdrawn) => return Ok(Err(withdrawn())),
                Some(Progress::Waiting { .. }) if gives_up => {
                    let waited = text::elapsed(patience.as_secs());
                    let cause = format!("WorkBuddy did not start the automation within {waited}, so nothing ran");
                    return Ok(Err(Failure::new(ErrorKind::Other, cause).remedy("Open the app and log in.")));
                }
                Some(Progress::Waiting { is_queued: true }) => idle_since = Instant::now(),
                Some(Progress::Waiting { is_queued: false }) | None => {}
            }
            self.pause().await;
        }
    }

    /// The answer, or what WorkBuddy says went wrong.
    async fn await_end(&mut self, id: &str) -> Result<Result<String, String>, Failure> {
        let started = |session, model| EventKind::Started { session, model, effort: None, enforced_by: None };
        let (mut known_session, mut has_objected) = (None, false);
        loop {
            if self.is_cancelled && !std::mem::replace(&mut has_objected, true) {
                self.link.cannot_stop(CANNOT_STOP).await;
            }
            match self.database.progress(id).await? {
                Some(Progress::Ended { session, model, result }) => {
                    self.link.emit(started(session, model)).await;
                    return Ok(result);
                }
                Some(Progress::Running { session }) if session != known_session => {
                    known_session.clone_from(&session);
                    self.link.emit(started(session, None)).await;
                }
                Some(Progress::Withdrawn) => return Err(withdrawn()),
                // Its run has vanished, as when the app was restarted. The row must not start a second one.
                Some(Progress::Waiting { .. }) => return Ok(Err("it was dropped before it had ended".to_owned())),
                Some(Progress::Running { .. }) | None => {}
            }
            self.pause().await;
        }
    }

    async fn pause(&mut self) {
        if let Ok(control) = tokio::time::timeout(POLL, self.link.control()).await {
            self.take(control);
        }
    }

    fn take(&mut self, control: Control) {
        match control {
            Control::Cancel => self.is_cancelled = true,
            Control::Steer(text) => self.messages.push(text),
        }
    }
}

fn withdrawn() -> Failure {
    Failure::new(ErrorKind::Other, "The automation was deleted in WorkBuddy.")
}
