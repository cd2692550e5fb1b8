//! A job that follows one turn of a pane. Whatever becomes of the job, the pane stays seated.

use std::rc::Rc;

use crew_core::pane::Outcome;
use crew_core::{Answer, Answerer, Ending, ErrorKind, EventKind, Failure, Question, Refusal, Status, StopCause};
use crew_terminal::{Input, Reply};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::protocol::{Errand, UNCONFIRMED};
use super::{MAX_REFUSAL_BYTES, Seated, instant, refusal};
use crate::journal::Journal;
use crate::reporter::Reporter;

type Stop = watch::Receiver<Option<StopCause>>;

pub(crate) async fn run(seated: Rc<Seated>, journal: Rc<Journal>, errand: Errand, stop: Stop) {
    let mut reporter = Reporter::new(journal, errand.claim.job, 1, &seated.environment);
    let ending = work(&seated, &mut reporter, errand.input, instant(errand.deadline), &stop).await;
    let changes = Err("not measured in a pane".to_owned());
    reporter.report(EventKind::Ended(Box::new(Ending { changes, ..ending })));
}

/// The daemon holds back the job's id until its first event, so that a refusal reaches the sender at once.
async fn work(seated: &Seated, reporter: &mut Reporter, input: Input, deadline: Instant, stop: &Stop) -> Ending {
    let (pane, id) = (&seated.pane, &seated.seat.id);
    let stopped = || async { _ = stop.clone().wait_for(Option::is_some).await };
    let cancelled = || Ending::stopped(stop.borrow().unwrap_or(StopCause::Cancelled));
    if matches!(input, Input::Message(_)) && pane.is_busy() {
        reporter.report(EventKind::Note { text: format!("{id} was busy, so the task had to wait for its turn.") });
    }
    let sent = match pane.begin(input, deadline, stopped()).await {
        Ok(sent) => sent,
        Err(crew_terminal::Error::Withdrawn) => return cancelled(),
        Err(error @ crew_terminal::Error::NotSubmitted(_)) => {
            let failure =
                Failure::new(ErrorKind::Other, reporter.redact_and_clip(&error.to_string(), MAX_REFUSAL_BYTES));
            return Ending::new(Status::Failed, UNCONFIRMED, Some(failure));
        }
        Err(error) => {
            let message = reporter.redact_and_clip(&error.to_string(), MAX_REFUSAL_BYTES);
            return Ending::failed(Refusal { error: message, ..refusal(error) }.into());
        }
    };
    reporter.report(EventKind::Started { session: None, model: None, effort: None, enforced_by: None });
    reporter.report(EventKind::Step);

    let mut dialogs = 0;
    loop {
        let Some(reply) = seated.follow(&sent, deadline, stopped()).await else { return cancelled() };
        if reply.outcome != Outcome::Blocked || Instant::now() >= deadline {
            reporter.report(EventKind::Text { text: reply.output.clone() });
            return ending(id, reply);
        }
        dialogs += 1;
        let text = reporter.redact_and_clip(&reply.snapshot.to_string(), MAX_REFUSAL_BYTES);
        let question = Question { id: format!("q{dialogs}"), text, options: Vec::new(), answered_by: Answerer::Caller };
        reporter.report(EventKind::Asked { question });
        tokio::select! {
            () = stopped() => {}
            changed = timeout_at(deadline, pane.dialog_closed(&reply)) => if changed.is_ok() {
                reporter.report(EventKind::Answered { answer: Answer::Text("(in the pane)".to_owned()) });
            },
        }
    }
}

fn ending(pane: &str, Reply { outcome, output, snapshot, .. }: Reply) -> Ending {
    let failure = |kind, cause: &str| Some(Failure::new(kind, cause));
    let (status, reason, failure) = match outcome {
        Outcome::Done => (Status::Done, format!("end_turn:{}", snapshot.status.signal), None),
        Outcome::Interrupted => (Status::Cancelled, "interrupted".to_owned(), None),
        Outcome::Failed => {
            let cause = snapshot.status.detail.as_deref().unwrap_or("The program reported an error.");
            (Status::Failed, "error".to_owned(), failure(ErrorKind::classify(None, cause), cause))
        }
        Outcome::Exited => {
            let code = snapshot.exit.and_then(|exit| exit.code).map(|code| format!(" with code {code}"));
            let cause = format!("The program in {pane} exited{}.", code.unwrap_or_default());
            (Status::Failed, "exited".to_owned(), failure(ErrorKind::Crashed, &cause))
        }
        Outcome::TimedOut | Outcome::Blocked => {
            let cause = format!("The job reached its deadline. The turn in {pane} goes on.");
            (Status::Timeout, "timeout".to_owned(), failure(ErrorKind::Other, &cause))
        }
    };
    Ending { answer: Some(output), ..Ending::new(status, &reason, failure) }
}
