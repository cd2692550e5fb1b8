//! Telling running things what to do: cancel, steer, answer, and stop the daemon.

use std::time::Duration;

use crew_api::{DaemonStatus, Error};
use crew_core::admission::{self, Caller};
use crew_core::{Answer, Answerer, Job, MAX_TASK_BYTES, Question, Record, Refusal, StopCause};
use crew_runner::protocol::{Input, Order, Report};
use jiff::Timestamp;

use crate::caller::Identity;
use crate::daemon::Daemon;

/// Longer than a runner takes to end even an agent that ignores it.
const CANCEL_LIMIT: Duration = Duration::from_secs(15);

pub(super) async fn cancel(daemon: &Daemon, who: &Identity, job: &str) -> Result<Job, Error> {
    let job = daemon.job(job)?;
    may_say_no(who, &job)?;
    admission::panes::may_interrupt(&job.plan, who.caller(), who.session())?;
    let notes = |id| daemon.live.borrow().get(id).map(|live| live.record.progress.notes.len());
    let stopped = daemon.stop_tree(&job, StopCause::Cancelled)?;
    let endings = stopped.iter().map(|id| {
        let (mut changes, before) = (daemon.watch(id), notes(id));
        async move {
            // A new note says that the job cannot be stopped.
            while let Some(changes) = &mut changes
                && changes.changed().await.is_ok()
                && notes(id) == before
            {}
        }
    });
    _ = tokio::time::timeout(CANCEL_LIMIT, futures::future::join_all(endings)).await;
    daemon.view(&daemon.job(job.id.as_str())?)
}

pub(super) async fn message(
    daemon: &Daemon,
    who: &Identity,
    job: &str,
    text: String,
    reply_to: Option<String>,
) -> Result<Job, Error> {
    if text.trim().is_empty() || text.len() > MAX_TASK_BYTES {
        return Err(Error::invalid("A message must have some text, and at most 1 MB of it."));
    }
    let job = daemon.job(job)?;
    admission::panes::check_not_in_pane(&job.plan)?;
    admission::may_direct(&job, who.caller(), &daemon.settings()?, &daemon.folder)?;
    if job.is_running_command() && job.progress.question.is_none() {
        return Err(Error::invalid(format!(
            "{} is running its check or its setup, with no worker to hear you. Continue it when it has ended.",
            job.id
        )));
    }
    let question =
        if reply_to.is_some() { Some(open_question(&job, reply_to)?) } else { job.progress.question.as_ref() };
    match question {
        Some(Question { id, answered_by: Answerer::Caller, .. }) => {
            deliver(daemon, &job, Input::Answer { question: id.clone(), answer: Answer::Text(text) }).await
        }
        // Words never approve a step. They go first, so that the worker has them when it hears the no.
        Some(Question { id, .. }) => {
            deliver(daemon, &job, Input::Message(text)).await?;
            deliver(daemon, &job, Input::Answer { question: id.clone(), answer: Answer::Deny }).await
        }
        None => deliver(daemon, &job, Input::Message(text)).await,
    }
}

pub(super) async fn answer(
    daemon: &Daemon,
    who: &Identity,
    job: &str,
    question: Option<String>,
    answer: Answer,
) -> Result<Job, Error> {
    let job = daemon.job(job)?;
    admission::panes::check_not_in_pane(&job.plan)?;
    let question = open_question(&job, question)?;
    match (&answer, question.answered_by, who.caller()) {
        (Answer::Deny, ..) => may_say_no(who, &job)?,
        (_, _, Caller::Person) => {}
        (_, Answerer::Caller, caller) => admission::may_direct(&job, caller, &daemon.settings()?, &daemon.folder)?,
        (_, Answerer::Person, _) => {
            let message = format!(
                "Only a person can approve a step. They can run `crew approve {} --question {}` in their own terminal.",
                job.id, question.id
            );
            return Err(Refusal::access(message).into());
        }
    }
    deliver(daemon, &job, Input::Answer { question: question.id.clone(), answer }).await
}

/// Idle runtimes close with the daemon. A runner that has work keeps it, and starts the next daemon.
pub(super) async fn stop_daemon(daemon: &Daemon) -> DaemonStatus {
    let idle = daemon.idle_runners();
    for runner in &idle {
        runner.close();
    }
    _ = tokio::time::timeout(
        CANCEL_LIMIT,
        futures::future::join_all(idle.iter().map(|runner| runner.gone.cancelled())),
    )
    .await;
    super::status::daemon(daemon)
}

/// Stopping or denying widens nothing, so it needs no reach. A worker still minds only the jobs below its own.
fn may_say_no(who: &Identity, job: &Record) -> Result<(), Refusal> {
    if who.is_outside_workers() { Ok(()) } else { admission::is_below(job, who.caller()) }
}

fn open_question(job: &Record, wanted: Option<String>) -> Result<&Question, Error> {
    match (&job.progress.question, wanted) {
        (Some(open), Some(wanted)) if open.id != wanted => Err(Error::invalid(format!(
            "{} has moved on from question {wanted} to {}. Read that one first.",
            job.id, open.id
        ))),
        (Some(open), _) => Ok(open),
        (None, _) => {
            Err(Error::invalid(format!("{} is not waiting for an answer. Its status is {}.", job.id, job.status())))
        }
    }
}

async fn deliver(daemon: &Daemon, job: &Record, input: Input) -> Result<Job, Error> {
    let runner = daemon.live.borrow().get(&job.id).map(|live| live.runner.clone());
    let Some(runner) = runner else {
        return Err(Error::invalid(format!(
            "{} has ended ({}). Continue it to give it another turn.",
            job.id,
            job.status()
        )));
    };
    match runner.request(|ticket| Order::Input { ticket, job: job.id.clone(), input }).await {
        Some(Report::Taken { taken: true, .. }) => Ok(daemon.job(job.id.as_str())?.summary(Timestamp::now())),
        _ => Err(Error::invalid(format!(
            "{} could not take that: it has moved on, or has too many messages waiting. Look at it again.",
            job.id
        ))),
    }
}
