//! Staying with a job: showing what it does, and putting its questions to the person at the terminal.

use std::cell::RefCell;
use std::io::Write;
use std::time::Duration;

use crew_api::{Client, Error, Request};
use crew_core::{Answer, Answerer, Event, EventKind, Job, Question, Status};
use futures::FutureExt;
use tokio::sync::{mpsc, watch};

use super::{ProgressLine, describe, log};

/// What is typed this soon after a question appears was meant for something else.
const TYPE_AHEAD: Duration = Duration::from_millis(250);

/// Returns the job when it has ended, or when it needs input and nobody is here to give it.
pub(crate) async fn attend(client: &Client, job: &Job) -> Result<Job, Error> {
    let id = job.id.as_str();
    super::status("Running", format_args!("{id} on {}", job.who()));
    let line = RefCell::new(None::<ProgressLine>);
    // The question that the events last showed as settled.
    let (settled, mut asked) = (watch::Sender::new(String::new()), String::new());
    let print = |events: Vec<Event>| {
        for event in events {
            match &event.kind {
                EventKind::Asked { question } => asked.clone_from(&question.id),
                EventKind::Answered { .. } | EventKind::Ended(_) => _ = settled.send_replace(asked.clone()),
                _ => {}
            }
            match (log::trail(&event.kind), &*line.borrow()) {
                (Some(words), Some(line)) => line.remark(&words),
                (Some(words), None) => super::remark(words),
                (None, _) => {}
            }
        }
    };
    let trail = client.events(id, 0, None, print).map(drop).shared();

    let converse = async {
        let mut typed = None;
        loop {
            line.replace(Some(ProgressLine::new()));
            let show = |notice| _ = line.borrow().as_ref().map(|line| line.update(notice));
            let job = client.wait(id, None, show).await;
            line.take();
            let job = job?;
            let Some(question) = job.question.as_ref().filter(|_| super::has_person()) else { return Ok(job) };
            let mut settled = settled.subscribe();
            tokio::select! {
                _ = settled.wait_for(|id| *id == question.id) => super::remark(""),
                answer = prompt(question, typed.get_or_insert_with(typed_lines)) => {
                    let Some(answer) = answer else { return Ok(job) };
                    let request = Request::Answer { job: id.to_owned(), question: Some(question.id.clone()), answer };
                    if let Err(error) = client.call::<Job>(request).await {
                        super::remark(error);
                    }
                }
            }
        }
    };
    let alongside = trail.clone().then(|()| std::future::pending::<()>());
    let job: Result<Job, Error> = tokio::select! {
        job = converse => job,
        () = alongside => unreachable!("it never ends"),
    };
    if job.as_ref().is_ok_and(|job| job.status != Status::NeedsInput) {
        trail.await;
    }
    job
}

/// `None` when the input has been closed.
async fn prompt(question: &Question, typed: &mut mpsc::Receiver<String>) -> Option<Answer> {
    let is_permission = question.answered_by == Answerer::Person;
    super::remark(describe::question(question));
    _ = tokio::time::timeout(TYPE_AHEAD, async { while typed.recv().await.is_some() {} }).await;
    _ = write!(std::io::stderr(), "{:>12} ", if is_permission { "Allow? [y/N]" } else { "Answer:" });
    let line = typed.recv().await?;
    let chosen = line.trim().parse::<usize>().ok().and_then(|number| question.options.get(number.checked_sub(1)?));
    Some(match line.trim() {
        word if is_permission && super::is_yes(word) => Answer::Approve,
        word if is_permission || word.is_empty() => Answer::Deny,
        words => Answer::Text(chosen.map_or(words, String::as_str).to_owned()),
    })
}

/// On a thread of its own, because a read from a terminal cannot be called off.
fn typed_lines() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
    });
    receiver
}
