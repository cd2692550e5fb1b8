//! `crew jobs`, `show`, `logs` and `wait`.

use clap::Args;
use crew_api::{Client, Error, Listing, Request};
use crew_core::{Event, Job, Status};
use jiff::Timestamp;
use serde_json::json;

use crate::terminal::{self, Exit, Output, ProgressLine, describe};
use crate::tools::seconds_from_now;

#[derive(Debug, Args)]
pub(crate) struct Jobs {
    /// How many ended jobs to list; running ones always are
    #[arg(short = 'n', long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(..=10_000))]
    limit: u32,
}

#[derive(Debug, Args)]
pub(crate) struct Logs {
    /// A job's id, or the start of one
    job: String,
    /// Keep printing until the job ends. With --json, one event to a line
    #[arg(short, long)]
    follow: bool,
}

#[derive(Debug, Args)]
pub(crate) struct Wait {
    /// Job ids, or their starts
    #[arg(required = true)]
    jobs: Vec<String>,
    /// Return when the first has ended
    #[arg(long)]
    any: bool,
    /// Give up waiting after this long; the jobs carry on
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
}

impl Jobs {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let Listing { jobs, .. } = Client::new()?.call(Request::Jobs { all: true, limit: self.limit }).await?;
        if jobs.is_empty() && !output.json {
            terminal::remark("There are no jobs yet. Start one with `crew run TASK`.");
        }
        output.report(&jobs, || describe::table(&jobs))?;
        Ok(Exit::DONE)
    }
}

pub(crate) async fn show(job: &str, output: Output) -> Result<Exit, Error> {
    let job = Client::new()?.show(job).await?;
    output.report(&job, || describe::details(&job))?;
    Ok(Exit::DONE)
}

impl Logs {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let until = (!self.follow).then_some(Timestamp::UNIX_EPOCH);
        let (mut log, mut gathered) = (terminal::Log::default(), Vec::new());
        let reader_left = tokio_util::sync::CancellationToken::new();
        let print = |events: Vec<Event>| {
            let written = match (output.json, self.follow) {
                (true, false) => return gathered.extend(events),
                (true, true) => events.iter().try_for_each(|event| terminal::write_json(event, false)),
                (false, _) => terminal::write_styled(&events.iter().map(|event| log.render(event)).collect::<String>()),
            };
            if written.is_err() {
                reader_left.cancel();
            }
        };
        let job =
            reader_left.run_until_cancelled(Client::new()?.events(&self.job, 0, until, print)).await.transpose()?;
        match job {
            Some(job) if output.json && !self.follow => {
                terminal::write_json(&crate::tools::log_of(&job, &crew_core::transcript::join_pieces(gathered)), true)?;
            }
            Some(_) if !output.json => terminal::write_styled(log.finish())?,
            _ => {}
        }
        Ok(Exit::DONE)
    }
}

impl Wait {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let until = self.timeout.map(seconds_from_now);
        let line = ProgressLine::new();
        let request = Request::Wait { jobs: self.jobs, all: !self.any, until, with_progress: line.is_shown() };
        let jobs: Vec<Job> = Client::new()?.call_with(request, |notice| line.update(notice)).await?;
        drop(line);
        if let [job] = jobs.as_slice() {
            return output.outcome(job);
        }
        output
            .report(&json!({ "jobs": jobs }), || jobs.iter().map(describe::details).collect::<Vec<_>>().join("\n\n"))?;
        let any_ended = jobs.iter().any(|job| job.status.has_ended());
        let awaited = jobs.iter().filter(|job| !(self.any && any_ended && job.status == Status::Running));
        Ok(awaited.map(Exit::of).max().unwrap_or(Exit::DONE))
    }
}
