//! `crew pane`.

mod attach;
mod words;

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use crew_api::panes::{Delivery, PaneRequest};
use crew_api::{Client, Error, Home, Request, wire};
use crew_core::pane::{Outcome, State};
use crew_core::text;
use crew_runner::pane::protocol::Call;
use jiff::Timestamp;

use crate::terminal::{self, Exit, Output, text_or_stdin};
use crate::tools::panes::{self, Sending};

/// An agent waits for its hook.
const HOOK_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, Subcommand)]
pub(crate) enum Pane {
    /// Start a worker's own terminal UI in a new pane, and print the pane's id
    Seat {
        /// Who takes the seat, as `crew pane list` names them
        worker: String,
        /// The folder to work in [default: the current one]
        #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
        cwd: Option<PathBuf>,
    },
    /// Type a task, wait for the turn to end and print the answer
    Send(Send),
    /// Print a pane's screen
    Peek {
        #[command(flatten)]
        name: Name,
        /// Print this many last lines instead, scrollback included
        #[arg(short = 'n', long)]
        lines: Option<usize>,
    },
    /// Watch a pane and type in it, until you press Ctrl-]
    Attach(attach::Attach),
    /// Give one task to every pane that can take it, without waiting for the answers
    Broadcast {
        /// The task; `-` reads it from standard input
        text: String,
        /// Only to this pane; may be repeated
        #[arg(long, value_name = "PANE")]
        to: Vec<String>,
    },
    /// List the panes, and who can be seated
    List,
    /// End a pane with everything that it started
    Dismiss(Name),
    #[command(hide = true)]
    Run { id: String },
    #[command(hide = true)]
    Hook { socket: PathBuf, payload: Option<String> },
}

#[derive(Debug, Args)]
pub(crate) struct Name {
    /// A pane's id, the start of one, or its worker
    pane: String,
}

#[derive(Debug, Args)]
pub(crate) struct Send {
    #[command(flatten)]
    name: Name,
    /// The task; `-` reads it from standard input. One character answers a dialog, and "" presses Enter.
    /// Without text or keys, wait for the turn that is running
    text: Option<String>,
    /// Press these instead, such as `Down Enter`, `Escape` or `Ctrl-C`
    #[arg(long, value_name = "KEY", num_args = 1.., conflicts_with = "text")]
    keys: Vec<String>,
    /// Stop waiting after this long; the turn goes on [default: 180, or 1800 with --detach]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// Print the id of a job that follows the turn, and return
    #[arg(long)]
    detach: bool,
}

impl Pane {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        match self {
            Self::Seat { worker, cwd } => return seat(worker, cwd, output).await,
            Self::Send(send) => return send.execute(output).await,
            Self::Attach(attach) => return attach.execute(output).await,
            Self::Broadcast { text, to } => return broadcast(text, to, output).await,
            Self::Peek { name, lines } => {
                let look = panes::peek(&Client::new()?, name.pane, lines).await?;
                output.report(&panes::peeked(&look), || text::printable(&look.screen))?;
                terminal::remark(words::standing(&look.pane, None));
            }
            Self::List => {
                let lineup = panes::list(&Client::new()?).await?;
                output.report(&panes::listed(&lineup), || words::lineup(&lineup))?;
            }
            Self::Dismiss(name) => {
                let closed = panes::dismiss(&Client::new()?, name.pane).await?;
                output.report(&closed, || format!("Dismissed {}.", closed["paneId"].as_str().unwrap_or_default()))?;
            }
            Self::Run { id } => crew_runner::pane::serve(Home::find()?, id).await?,
            // Agents act on what a hook prints and on how it exits, so it does neither, whatever happens.
            Self::Hook { socket, payload } => _ = tokio::time::timeout(HOOK_LIMIT, hook(socket, payload)).await,
        }
        Ok(Exit::DONE)
    }
}

async fn seat(worker: String, cwd: Option<PathBuf>, output: Output) -> Result<Exit, Error> {
    let mut client = Client::new()?;
    client.origin.folder.extend(cwd);
    let look = panes::seat(&client, Client::request_id(), worker, Timestamp::MAX).await?;
    output.report(&panes::seated(&look), || look.pane.id.clone())?;
    terminal::remark(words::seated(&look));
    let is_blocked = look.pane.condition().is_some_and(|condition| condition.state == State::Blocked);
    Ok(if is_blocked { Exit::NEEDS_INPUT } else { Exit::DONE })
}

impl Send {
    async fn execute(self, output: Output) -> Result<Exit, Error> {
        let client = Client::new()?;
        let sending = Sending::new(crew_api::tools::panes::Send {
            pane: self.name.pane,
            message: self.text.map(text_or_stdin).transpose()?,
            keys: Some(self.keys),
            timeout_seconds: self.timeout,
            run_in_background: None,
        })?;
        if self.detach {
            let job = sending.spawn(&client).await?;
            return output.report(&panes::spawned(&job), || job.id.to_string()).map(|()| Exit::DONE);
        }
        let turn = sending.wait(&client, Timestamp::MAX, tokio::signal::ctrl_c()).await?;
        let shown = if turn.outcome == Outcome::Blocked { &turn.look.screen } else { &turn.output };
        output.answer(&panes::answered(&turn), Some(shown))?;
        terminal::remark(words::standing(&turn.look.pane, Some(turn.outcome)));
        Ok(match turn.outcome {
            Outcome::Done => Exit::DONE,
            Outcome::Blocked => Exit::NEEDS_INPUT,
            _ => Exit::ENDED_OTHERWISE,
        })
    }
}

async fn broadcast(text: String, panes: Vec<String>, output: Output) -> Result<Exit, Error> {
    let request = PaneRequest::Broadcast { request_id: Client::request_id(), panes, message: text_or_stdin(text)? };
    let delivery: Delivery = Client::new()?.call(Request::Pane(request)).await?;
    output.report(&delivery, || words::delivery(&delivery))?;
    if delivery.refused.iter().any(|pane| pane.unconfirmed) {
        return Ok(Exit::ENDED_OTHERWISE);
    }
    Ok(if delivery.refused.is_empty() { Exit::DONE } else { Exit::REFUSED })
}

/// Returns once the pane has the payload, so that the agent's next report cannot overtake it.
async fn hook(socket: PathBuf, argument: Option<String>) -> std::io::Result<()> {
    let mut payload = argument.unwrap_or_default();
    if payload.is_empty() {
        std::io::stdin().take(wire::MAX_REQUEST_BYTES as u64).read_to_string(&mut payload)?;
    }
    crew_runner::pane::call::<()>(&socket, &Call::Hook { payload }).await.map(drop)
}
