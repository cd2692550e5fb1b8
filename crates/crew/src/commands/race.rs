//! `crew race`: one task on several workers, each in a worktree.

use clap::Args;
use crew_api::{Client, Error, Notice};
use crew_core::{Dispatch, Event, EventKind, Isolation, Job, Status, text};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::json;

use super::run::{Opening, Terms};
use crate::supply;
use crate::terminal::style::BOLD;
use crate::terminal::{self, Exit, Output, ProgressLine, describe};

#[derive(Debug, Args)]
pub(crate) struct Race {
    /// What to do; `-` reads it from standard input
    task: String,
    /// An entry. Give two or more
    #[arg(long, required = true, value_name = "WORKER[:MODEL]")]
    to: Vec<String>,
    /// The folder to start from [default: the current one]
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    cwd: Option<String>,
    /// Cancel the others as soon as one passes the check
    #[arg(long, requires = "verify")]
    first: bool,
    #[command(flatten)]
    opening: Opening,
    #[command(flatten)]
    terms: Terms,
}

impl Race {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        if self.to.len() < 2 {
            return Err(Error::invalid("A race needs two entries or more. Give `--to` once for each."));
        }
        let client = Client::new()?;
        let task = Dispatch { cwd: self.cwd, isolation: Some(Isolation::Worktree), ..self.terms.dispatch(self.task)? };
        let task = self.opening.add_to(Dispatch { race: Some(format!("race-{:08x}", fastrand::u32(..))), ..task });
        let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
        _ = (&mut interrupt).now_or_never();

        let mut entries = Vec::new();
        let race = async {
            for worker in self.to {
                let job = supply::dispatch_with_dsh(
                    &client,
                    &Client::request_id(),
                    Dispatch { worker: Some(worker), ..task.clone() },
                )
                .await?;
                terminal::status("Running", format_args!("{} on {}", job.id, job.who()));
                entries.push(job.id.to_string());
            }
            watch(&client, &entries, self.first).await
        };
        let raced = tokio::select! {
            raced = race => raced,
            _ = interrupt => Ok(()),
        };
        // A job that has ended is left as it is.
        let cancels = entries.iter().map(|job| client.cancel(job));
        let mut jobs = futures::future::try_join_all(cancels).await?;
        raced?;

        jobs.sort_by_key(|job| (job.status != Status::Done, job.worktree.is_none(), job.ended_at));
        let winner = jobs.first().filter(|job| job.status == Status::Done).map(|job| &job.id);
        output.report(&json!({ "jobs": jobs, "winner": winner }), || table(&jobs))?;
        let kept: Vec<_> = jobs.iter().filter(|job| job.worktree.is_some()).map(|job| job.id.as_str()).collect();
        if !kept.is_empty() {
            terminal::remark(format_args!(
                "Worktrees are kept for {}. Look at one with `crew diff`, take it with `crew apply`, and `crew discard` the rest.",
                kept.join(", ")
            ));
        }
        Ok(if winner.is_some() { Exit::DONE } else { Exit::ENDED_OTHERWISE })
    }
}

/// Returns when every entry has ended or, with `first`, one has passed.
async fn watch(client: &Client, entries: &[String], first: bool) -> Result<(), Error> {
    let line = ProgressLine::new();
    let follow = async |id: &String| {
        let tell = |events: Vec<Event>| {
            for event in events {
                if let EventKind::Asked { question } = event.kind {
                    line.remark(&describe::how_to_answer(id, &question));
                }
            }
        };
        let show = async {
            // A wait returns at each question, and the answer may come from anywhere.
            while client.wait(id, None, |notice| line.update(notice)).await.is_ok_and(|job| !job.status.has_ended()) {
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            job = client.events(id, 0, None, tell) => job,
            never = show => never,
        }
    };
    let mut running: FuturesUnordered<_> = entries.iter().map(follow).collect();
    while let Some(job) = running.next().await.transpose()? {
        if first && job.status == Status::Done {
            break;
        }
        line.update(Notice::Progress(Box::new(job)));
    }
    Ok(())
}

fn table(jobs: &[Job]) -> String {
    let who = |job: &Job| {
        text::one_line(&job.model.as_ref().map_or(job.who(), |model| format!("{}:{model}", job.worker)), 40)
    };
    let width = terminal::worker_width(jobs.iter().map(who));
    let row = |[id, who, status, check, diff, time, tokens]: [&str; 7]| {
        format!("{id:12}  {who:width$}  {status:11}  {check:6}  {diff:20}  {time:>6}  {tokens:>12}")
    };
    let rows = jobs.iter().map(|job| {
        let receipt = job.receipt.as_ref();
        let check = receipt
            .and_then(|receipt| receipt.verify.as_ref())
            .map_or("-", |check| if check.passed { "passed" } else { "failed" });
        let diff = receipt.and_then(|receipt| receipt.changes.as_ref()).map_or("unknown".to_owned(), |changes| {
            let (added, removed): (u64, u64) =
                (changes.iter().filter_map(|c| c.added).sum(), changes.iter().filter_map(|c| c.removed).sum());
            format!("{} +{added} -{removed}", terminal::counted(changes.len(), "file"))
        });
        let time = text::elapsed(job.elapsed_seconds(jiff::Timestamp::now()));
        let tokens = job.tokens.map_or("-".to_owned(), |tokens| tokens.to_string());
        row([job.id.as_str(), &who(job), job.status.as_str(), check, &diff, &time, &tokens])
    });
    let heading = format!("{BOLD}{}{BOLD:#}", row(["JOB", "WORKER", "STATUS", "CHECK", "DIFF", "TIME", "TOKENS"]));
    [heading].into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}
