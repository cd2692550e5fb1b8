//! `crew run` and `crew continue`.

use std::time::Duration;

use clap::Args;
use crew_api::{Client, Error};
use crew_core::{Access, Dispatch, Effort, Isolation, Tier};
use futures::FutureExt;

use crate::cli::word;
use crate::supply;
use crate::terminal::{self, Exit, Output, attend, text_or_stdin};

#[derive(Debug, Args)]
pub(crate) struct Run {
    /// What to do; `-` reads it from standard input
    task: String,
    /// Who does it, as `crew workers` names them [default: dsh]
    #[arg(long, value_name = "WORKER[:MODEL]")]
    to: Option<String>,
    /// DSH's quick or strong model
    #[arg(long, ignore_case = true, value_parser = word::<Tier>(Tier::WORDS))]
    tier: Option<Tier>,
    /// The folder to work in [default: the current one]
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    cwd: Option<String>,
    /// Work in a private copy, to be merged with `crew apply`
    #[arg(long)]
    worktree: bool,
    /// Share the folder with other jobs that change separate files
    #[arg(long)]
    allow_concurrent_cwd: bool,
    /// Give the worker crew's tools
    #[arg(long)]
    can_delegate: bool,
    #[command(flatten)]
    opening: Opening,
    #[command(flatten)]
    terms: Terms,
    /// Print the job's id and return at once
    #[arg(long)]
    detach: bool,
}

#[derive(Debug, Args)]
pub(crate) struct Continue {
    /// A job's id, or the start of one
    job: String,
    /// What to do next; `-` reads it from standard input
    text: String,
    #[command(flatten)]
    terms: Terms,
    /// Print the job's id and return at once
    #[arg(long)]
    detach: bool,
}

/// What a conversation begins with, and keeps.
#[derive(Debug, Args)]
pub(crate) struct Opening {
    /// The worker's role, as `crew personas` names them
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    persona: Option<String>,
    /// Start from the completed turns of this job, or of `caller`, the agent that runs this command
    #[arg(long, value_name = "JOB", value_parser = not_blank)]
    fork: Option<String>,
}

/// An unset shell variable must not start a job without its limits or its history.
fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty; give a value, or leave the option out") } else { Ok(text.to_owned()) }
}

impl Opening {
    pub(crate) fn add_to(self, dispatch: Dispatch) -> Dispatch {
        Dispatch { persona: self.persona, fork: self.fork, ..dispatch }
    }
}

/// What can be chosen anew for each turn.
#[derive(Debug, Args)]
pub(crate) struct Terms {
    /// How hard the model thinks
    #[arg(long, ignore_case = true, value_parser = word::<Effort>(Effort::WORDS))]
    effort: Option<Effort>,
    /// Where the worker may write [default: workspace]
    #[arg(long, ignore_case = true, value_parser = word::<Access>(Access::WORDS))]
    access: Option<Access>,
    /// A shell command that must pass after the work, or the job fails
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// The job's deadline
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// An image to go with the task. A model that takes none gets a transcription
    #[arg(long = "image", value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    images: Vec<String>,
}

impl Terms {
    pub(crate) fn dispatch(self, task: String) -> Result<Dispatch, Error> {
        let Self { effort, access, verify, timeout: timeout_seconds, images } = self;
        let images = images.iter().map(|image| super::image::attachable(image)).collect::<Result<_, _>>()?;
        Ok(Dispatch {
            task: text_or_stdin(task)?,
            effort,
            access,
            verify,
            timeout_seconds,
            images,
            ..Dispatch::default()
        })
    }
}

impl Run {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let dispatch = Dispatch {
            worker: self.to,
            tier: self.tier,
            cwd: self.cwd,
            isolation: self.worktree.then_some(Isolation::Worktree),
            allow_concurrent_cwd: self.allow_concurrent_cwd,
            can_delegate: self.can_delegate,
            ..self.terms.dispatch(self.task)?
        };
        start(self.opening.add_to(dispatch), self.detach, output).await
    }
}

impl Continue {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        start(Dispatch { continues: Some(self.job), ..self.terms.dispatch(self.text)? }, self.detach, output).await
    }
}

async fn start(request: Dispatch, detach: bool, output: Output) -> Result<Exit, Error> {
    let client = Client::new()?;
    // Listening from before the dispatch, so that no Ctrl-C can leave a job behind.
    let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
    _ = (&mut interrupt).now_or_never();

    let request_id = Client::request_id();
    let mut dispatched = std::pin::pin!(supply::dispatch_with_dsh(&client, &request_id, request));
    let (job, is_interrupted) = tokio::select! {
        job = &mut dispatched => (job?, false),
        // A dispatch that is under way gets a moment to name its job. An install that is under way is given up.
        _ = &mut interrupt => match tokio::time::timeout(Duration::from_secs(1), dispatched).await {
            Ok(job) => (job?, true),
            Err(_) => return Ok(Exit::ENDED_OTHERWISE),
        },
    };
    if !is_interrupted {
        if detach {
            return output.report(&job, || job.id.to_string()).map(|()| Exit::DONE);
        }
        tokio::select! {
            job = attend(&client, &job) => return output.outcome(&job?),
            _ = interrupt => {}
        }
    }
    terminal::status("Cancelling", &job.id);
    tokio::select! {
        job = client.cancel(job.id.as_str()) => output.outcome(&job?),
        _ = tokio::signal::ctrl_c() => Ok(Exit::ENDED_OTHERWISE),
    }
}
