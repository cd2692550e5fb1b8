//! The local protocol. A connection carries one [`Call`], any number of notices, and one final [`Reply`].
//! Old clients talk to new daemons, so these types only grow.

use std::path::PathBuf;

use crew_core::{
    Access, Answer, Catalog, Change, Dispatch, Environment, Event, Holder, Hop, HostCall, Job, JobId, SessionSettings,
    Settlement, Status,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use crate::images::ImageRequest;
use crate::panes::{Condition, Frame, PaneRequest};
use crate::proof::ProofSecret;
use crate::{Build, Error};

#[derive(Debug, Serialize, Deserialize)]
pub struct Call<R = Request> {
    pub build: Build,
    pub origin: Origin,
    pub request: R,
}

/// What a client says of itself. Whether it is inside a worker, the daemon finds out on its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// False for a tool call.
    pub by_person: bool,
    /// The kind of host, or `cli`.
    pub source: String,
    /// The host's session.
    pub session: Option<String>,
    /// The host's project, or the command line's working folder.
    pub folder: PathBuf,
    /// Shows which job a worker is.
    pub credential: Option<String>,
    /// Session ids that agents set in their commands' environment: weaker evidence of the same.
    pub vendor_sessions: Vec<String>,
    /// The digest in the name of the file that proves that this call comes from no sandbox. See [`crate::proof`].
    pub proof: Option<u64>,
    /// The preimage of `proof`.
    pub proof_secret: Option<ProofSecret>,
    /// What the host's own sandbox allows the session, for a host that can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<HostCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reach {
    pub access: Access,
    /// The project, in place of the origin's `folder`: an agent can change that one by itself.
    pub root: PathBuf,
}

/// Jobs are named by their id, or by a prefix that is unique among the jobs that the caller may read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Gives the [`Job`] once it is stored. Sent again with the same `request_id`, it gives the same job.
    Dispatch { request_id: String, dispatch: Box<Dispatch>, environment: Environment },
    /// Gives a [`Listing`] of every unfinished job and the latest others, of the caller's session unless `all`.
    Jobs { all: bool, limit: u32 },
    /// Gives the latest [`Job`]s that match, without their results.
    Search(Search),
    /// Sends every unfinished job and the `latest` others, and then whatever changes, until the caller leaves.
    Feed { latest: u32 },
    /// Gives a job's whole task.
    Task { job: String },
    /// Gives the [`Usage`] of the last `days`, which begin at midnight this far east of UTC.
    Usage { days: u16, offset_minutes: i16 },
    /// Gives a [`CalledJob`] for each of the latest jobs that the session's tool calls started, oldest first.
    CalledJobs,
    /// Gives each whole [`Job`] when one (or `all`) has ended, when one needs input, or at `until`.
    Wait { jobs: Vec<String>, all: bool, until: Option<Timestamp>, with_progress: bool },
    /// Sends a job's events as notices, and follows it until it ends or `until`. Gives the [`Job`] without its result.
    Events { job: String, after: u64, until: Option<Timestamp> },
    /// Gives the job's last `count` events, with pieces of text joined.
    LastEvents { job: String, count: usize },
    /// Stops the job's tree, and gives the whole [`Job`].
    Cancel { job: String },
    /// Steers the job, or answers its question. Gives the [`Job`].
    Message { job: String, text: String, reply_to: Option<String> },
    /// Gives the [`Job`]. With `question`, the answer counts for that question only.
    Answer { job: String, question: Option<String>, answer: Answer },
    /// Gives the [`Snapshots`] that a job's changes lie between.
    Snapshots { job: String },
    /// Gives the job's patch in base64, for a caller that cannot open the snapshot store.
    Patch { job: String, environment: Environment },
    /// Applies or discards a job's worktree, and gives what was [`Applied`].
    Settle { job: String, settlement: Settlement, environment: Environment },
    /// Sends progress as notices. The work ends with the call.
    Image { request: ImageRequest, environment: Environment },
    /// Changes the caller's session, and gives a [`SessionReport`].
    Configure { change: Box<SessionSettings> },
    /// Gives a [`WorkerReport`] for each worker, or for the one named.
    Workers { only: Option<String>, ask: Ask, environment: Environment },
    /// Each says what it gives.
    Pane(PaneRequest),
    /// Deletes the conversations that ended before `before`, shrinks the store, and gives what was [`Pruned`].
    Prune { before: Option<Timestamp>, mode: PruneMode },
    /// For a person: gives a [`Login`](crate::web::Login) to the dashboard, whose jobs will run in this environment.
    Login { environment: Environment },
    /// For a person: stops the dashboard's server, and gives whether there was one.
    StopWeb,
    /// Gives the [`DaemonStatus`].
    Status,
    /// Gives the [`DaemonStatus`], and exits.
    Stop,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Search {
    /// Words that each occur in the job's id, task, folder, label, worker, model, persona or source.
    pub text: Option<String>,
    pub statuses: Option<Vec<Status>>,
    pub worker: Option<String>,
    pub race: Option<String>,
    /// Only jobs older than this one.
    pub before: Option<String>,
    pub limit: u32,
}

/// The tokens of the jobs that began on a day and ended on a worker.
#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Usage {
    /// As in `2027-01-31`.
    pub day: String,
    pub worker: String,
    pub input: u64,
    pub output: u64,
}

/// When a worker is started to ask it about itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Never,
    UnlessCached,
    Always,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Notice(Notice),
    Ok(Value),
    Err(Error),
    /// The daemon is older than the client, and did nothing. The client enrols its build and calls again.
    Outdated,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Progress(Box<Job>),
    Events(Vec<Event>),
    Frame(Frame),
    State(Box<Condition>),
    /// Takes the place of all that a feed has sent before.
    Snapshot(Vec<Job>),
    /// Jobs that are new or have changed.
    Jobs(Vec<Job>),
    /// A pane has been seated, or has gone.
    Panes,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    /// Newest first.
    pub jobs: Vec<Job>,
    pub locks: Vec<Holder>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SessionReport {
    /// As they are in force for the session, without the roster.
    pub settings: Value,
    /// The caller's chain of delegation, which is empty for a host.
    pub chain: Vec<Hop>,
    /// The target that the session has chosen for itself.
    #[serde(default)]
    pub target: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CalledJob {
    pub call_id: String,
    pub turn: u64,
    pub job: Job,
}

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct WorkerReport {
    pub name: String,
    pub label: Option<String>,
    pub enabled: bool,
    pub available: bool,
    /// Why it is not available, with the remedy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Its program was found.
    pub installed: bool,
    #[serde(flatten)]
    pub catalog: Catalog,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DaemonStatus {
    pub pid: u32,
    pub version: String,
    pub program: PathBuf,
    pub started_at: Timestamp,
    pub running_jobs: usize,
    /// The process id of each runner.
    pub runners: Vec<u32>,
    #[serde(default)]
    pub panes: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshots {
    pub before: Value,
    /// Missing while the job runs, and after an interruption.
    pub after: Option<Value>,
    pub worktree: Option<JobId>,
}

#[derive(Debug, Default, Serialize, Deserialize, TS)]
pub struct Applied {
    pub changes: Vec<Change>,
    /// The ref that keeps the worker's commits, if it made any.
    pub commits: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PruneMode {
    Delete,
    Count,
    /// Counts as if the worktrees had been discarded.
    CountWithUnapplied,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Pruned {
    pub jobs: u64,
    pub events: u64,
    pub freed_bytes: u64,
    /// The last job of each conversation that is old enough and still has its worktree, newest first.
    pub unapplied: Vec<JobId>,
    /// When the oldest running job began.
    pub busy_since: Option<Timestamp>,
}
