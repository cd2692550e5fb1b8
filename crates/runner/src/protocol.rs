//! The runner protocol: JSON lines over a byte stream that the daemon opens. A new daemon talks to old runners,
//! so these types only grow.

use crew_api::{Applied, Error};
use crew_core::fork::Original;
use crew_core::pane::Seat;
use crew_core::{Answer, Catalog, Environment, Event, Failure, JobId, Plan, Record, Refusal, Settlement, StopCause};
use crew_drivers::{Launch, Resume};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Chore;
use crate::pane::protocol::{Errand, Seating};

/// The hidden command under which `crew` is a runner.
pub const COMMAND: &str = "runner";

/// From the daemon.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Start(Box<Assignment>),
    Stop {
        job: JobId,
        cause: StopCause,
    },
    /// Answered with [`Report::Taken`].
    Input {
        ticket: u64,
        job: JobId,
        input: Input,
    },
    /// Answered with [`Report::Described`].
    Describe {
        ticket: u64,
        launch: Box<Launch>,
    },
    /// Another job works in this one's worktree, which therefore has to be left as it is.
    HasGuests {
        job: JobId,
    },
    /// Answered with [`Report::Settled`].
    Settle {
        ticket: u64,
        worktree: JobId,
        settlement: Settlement,
        environment: Environment,
        /// Whether changes outside the job's folder may be applied.
        #[serde(default)]
        whole_repository: bool,
    },
    /// Answered with [`Report::Image`].
    Image {
        ticket: u64,
        chore: Box<Chore>,
        /// The caller's, for the file that is saved.
        file_mask: Option<u16>,
    },
    /// Makes this runner a pane's. Answered with [`Report::Seated`].
    Seat {
        ticket: u64,
        seating: Box<Seating>,
    },
    Errand(Box<Errand>),
    /// Every entry up to this number is in the store, and can be forgotten.
    Stored {
        through: u64,
        /// How many jobs are running in all.
        #[serde(default)]
        running: u32,
    },
    /// End the agent and exit.
    Close,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Message(String),
    Answer { question: String, answer: Answer },
}

/// One attempt at a job.
#[derive(Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub claim: Claim,
    pub first_seq: u64,
    pub plan: Plan,
    pub launch: Launch,
    pub prompt: String,
    /// The body of the plan's persona.
    pub instructions: Option<String>,
    /// For a new session in DSH Web.
    pub title: Option<String>,
    pub resume: Option<Resume>,
    pub fork: Option<Original>,
    pub deadline: Timestamp,
    /// See [`Order::HasGuests`].
    pub has_guests: bool,
    /// What an earlier attempt measured its changes against.
    pub baseline: Option<Value>,
}

/// What only the runner remembers of a job, and gives back to a new daemon.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub job: JobId,
    /// How many attempts came before this one.
    pub attempt: usize,
    pub environment: Environment,
    pub credential: String,
    /// The job as the attempt began, with the folder and the session that it then got. For a store that has lost it.
    #[serde(default)]
    pub record: Option<Box<Record>>,
}

/// The runner's first line on each connection. Every entry that is not yet stored follows it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Greeting {
    /// Says which jobs this runner can serve. The daemon chose it.
    pub key: String,
    pub claims: Vec<Claim>,
    #[serde(default)]
    pub seat: Option<Seat>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub number: u64,
    pub report: Report,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Event {
        job: JobId,
        event: Event,
    },
    /// False when the job was past taking the input.
    Taken {
        ticket: u64,
        taken: bool,
    },
    Described {
        ticket: u64,
        catalog: Result<Catalog, Failure>,
    },
    Seated {
        ticket: u64,
        outcome: Result<(), Error>,
    },
    Settled {
        ticket: u64,
        worktree: JobId,
        settlement: Settlement,
        outcome: Result<Applied, Box<Refusal>>,
    },
    Image {
        ticket: u64,
        outcome: Result<Value, Failure>,
    },
}

impl Report {
    /// That of the order which this replies to.
    pub fn ticket(&self) -> Option<u64> {
        match self {
            Self::Event { .. } => None,
            Self::Taken { ticket, .. }
            | Self::Described { ticket, .. }
            | Self::Seated { ticket, .. }
            | Self::Settled { ticket, .. }
            | Self::Image { ticket, .. } => Some(*ticket),
        }
    }
}
