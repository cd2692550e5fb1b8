//! What can be asked about panes. A pane is named by its id, the start of that, or its worker.
//! The camel-case names are those of the JavaScript plugin's tools.

use std::path::PathBuf;

use crew_core::Environment;
use crew_core::pane::{Outcome, Seat, Signal, Size, State};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::io::WriteHalf;
use ts_rs::TS;

use crate::{Client, Error, Notice, Replies, Reply, Request, wire};

/// A request that is sent again with the same `request_id` joins the first, and types nothing twice.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaneRequest {
    /// Gives the [`Lineup`].
    List { environment: Environment },
    /// Starts a worker's `pane` command in the caller's folder. Gives a [`Look`] once it is ready, or at `until`.
    Seat { request_id: String, worker: String, until: Timestamp, environment: Environment },
    /// Gives the [`Turn`] when it has ended, or at `until`.
    Send { request_id: String, pane: String, input: Input, until: Timestamp },
    /// As `Send`, but gives a [`Job`](crew_core::Job) that follows the turn.
    Spawn { request_id: String, pane: String, input: Input, timeout_seconds: u64 },
    /// Takes back a `Send`: its task is not typed, or its turn is interrupted.
    Withdraw { request_id: String, pane: String },
    /// Gives a task to the named panes, or else to all, and gives a [`Delivery`] without waiting for their turns.
    Broadcast { request_id: String, panes: Vec<String>, message: String },
    /// Gives a [`Look`], with the last `lines` of scrollback and screen in place of the screen.
    Peek { pane: String, lines: Option<usize> },
    /// Ends the pane's whole process tree, and gives its id.
    Dismiss { pane: String },
    /// See [`Client::view`].
    View {
        pane: String,
        size: Option<Size>,
        #[serde(default)]
        with_state: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// A task. An empty one presses Enter, and a single character answers a dialog.
    Message(String),
    /// Keys by name, pressed whatever the pane shows.
    Keys(Vec<String>),
    /// Only waits for the turn that is running.
    Nothing,
}

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Lineup {
    /// The workers that can be seated.
    pub available: Vec<String>,
    pub unavailable: Vec<Unavailable>,
    /// Oldest first.
    pub panes: Vec<Row>,
}

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Unavailable {
    pub agent: String,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub id: String,
    pub session_id: Option<String>,
    pub agent_id: String,
    pub label: String,
    pub cwd: PathBuf,
    /// In milliseconds since 1970.
    pub started_at: i64,
    /// Missing while the pane's runner does not answer.
    #[serde(flatten)]
    #[ts(skip)]
    pub terminal: Option<Terminal>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Terminal {
    #[serde(flatten)]
    pub size: Size,
    /// The process at the top of the pane's tree.
    pub pid: Option<u32>,
    pub watchers: usize,
    #[serde(flatten)]
    pub condition: Condition,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Condition {
    /// `running` or `exited`.
    pub status: String,
    pub state: State,
    pub signal: Signal,
    /// The program's own words: what it asks, or what failed.
    pub detail: Option<String>,
    /// In a dialog, the option that Enter would choose.
    pub highlighted: Option<String>,
    #[serde(rename = "exitCode")]
    pub exit_code: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Look {
    pub pane: Row,
    pub screen: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub outcome: Outcome,
    /// The final answer if `exact`, otherwise the lines that are new.
    pub output: String,
    pub exact: bool,
    /// The pane at the end. Its signal is the one that ended the wait.
    pub look: Look,
}

#[derive(Debug, Default, Serialize, Deserialize, TS)]
pub struct Delivery {
    /// The panes that took the message.
    pub sent: Vec<String>,
    pub refused: Vec<Undelivered>,
}

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Undelivered {
    pub pane: String,
    pub state: Option<State>,
    pub reason: String,
    /// The task may have been typed all the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
}

/// Text to write to the viewer's terminal. It holds no query, and cannot reach the clipboard, title or palette.
#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Frame {
    pub text: String,
    /// The pane's size, if this frame is a repaint.
    pub repaint: Option<Size>,
}

/// What a viewer sends after its call, one to a line.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gesture {
    /// What the person typed, as their terminal sent it.
    Input(Vec<u8>),
    Resize(Size),
}

/// The two directions of a view, which can be used at once.
pub struct View {
    pub frames: Frames,
    pub gestures: Gestures,
}

pub struct Frames(Replies);
pub struct Gestures(WriteHalf<crew_platform::Stream>);

pub enum Viewed {
    Frame(Frame),
    /// At the start, and whenever it changes.
    State(Box<Condition>),
    /// The program has exited, and everything has been shown.
    Exited(Box<Condition>),
    /// The daemon or the pane went away. A new view carries on, or is refused.
    Lost,
}

impl Row {
    pub fn new(seat: &Seat, terminal: Option<Terminal>) -> Self {
        let Seat { id, worker: agent_id, label, cwd, owner: session_id, started_at, .. } = seat.clone();
        Self { id, session_id, agent_id, label, cwd, started_at: started_at.as_millisecond(), terminal }
    }

    pub fn condition(&self) -> Option<&Condition> {
        self.terminal.as_ref().map(|terminal| &terminal.condition)
    }
}

impl Input {
    /// Some models fill in every parameter, so an empty message beside keys, and an empty list, count as left out.
    pub fn of(message: Option<String>, keys: Vec<String>) -> Result<Self, Error> {
        match message {
            Some(message) if keys.is_empty() => Ok(Self::Message(message)),
            None if keys.is_empty() => Ok(Self::Nothing),
            Some(message) if !message.is_empty() => Err(Error::invalid("Give a message or keys, not both.")),
            _ => Ok(Self::Keys(keys)),
        }
    }
}

impl Client {
    /// Watches a pane: a repaint, and then its output. The pane takes the size of its smallest viewer. A viewer that
    /// gives no size must follow the one in each repaint.
    pub async fn view(&self, pane: &str, size: Option<Size>) -> Result<View, Error> {
        let request = Request::Pane(PaneRequest::View { pane: pane.to_owned(), size, with_state: true });
        let (replies, writer) = self.follow(request).await?;
        Ok(View { frames: Frames(replies), gestures: Gestures(writer) })
    }
}

impl Frames {
    /// Safe to use in `select!`.
    pub async fn next(&mut self) -> Result<Viewed, Error> {
        match self.0.next().await {
            Some(Reply::Notice(Notice::Frame(frame))) => Ok(Viewed::Frame(frame)),
            Some(Reply::Notice(Notice::State(condition))) => Ok(Viewed::State(condition)),
            Some(Reply::Ok(condition)) => Ok(Viewed::Exited(serde_json::from_value(condition)?)),
            Some(Reply::Err(error)) => Err(error),
            _ => Ok(Viewed::Lost),
        }
    }
}

impl Gestures {
    /// A failure shows as a lost view.
    pub async fn send(&mut self, gesture: &Gesture) {
        _ = wire::send(&mut self.0, gesture).await;
    }
}
