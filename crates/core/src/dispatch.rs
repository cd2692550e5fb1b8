//! The one request that starts work, and the plan that admission makes of it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::fork::History;
use crate::images::ImageWork;
use crate::{Access, Effort, Isolation, JobId, Persona, Tier};

pub const MAX_TASK_BYTES: usize = 1024 * 1024;
pub const MAX_TIMEOUT_SECONDS: u64 = 21_600;

/// What a caller asks for. Whatever is left out comes from the settings, or from the job that is continued.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
#[serde(default)]
pub struct Dispatch {
    pub task: String,
    /// `WORKER` or `WORKER:MODEL`.
    pub worker: Option<String>,
    /// A roster name in place of `worker`, or else one of DSH's providers.
    pub provider: Option<String>,
    pub model: Option<String>,
    pub tier: Option<Tier>,
    pub effort: Option<Effort>,
    /// Relative to the caller's folder.
    pub cwd: Option<String>,
    pub access: Option<Access>,
    pub verify: Option<String>,
    pub isolation: Option<Isolation>,
    pub allow_concurrent_cwd: bool,
    pub can_delegate: bool,
    pub timeout_seconds: Option<u64>,
    pub lease_seconds: Option<u64>,
    /// The job, by id or prefix, whose conversation this one carries on.
    pub continues: Option<String>,
    /// Lets a host continue a job of another session.
    pub adopt: bool,
    pub persona: Option<String>,
    /// The job whose conversation this one starts from, or [`crate::fork::CALLER`].
    pub fork: Option<String>,
    /// A host's own conversation, for a fork of the caller.
    #[ts(skip)]
    pub history: Option<History>,
    /// Absolute paths of images that go with the task.
    pub images: Vec<PathBuf>,
    /// Set by the daemon alone, for a job that serves an image tool.
    #[serde(skip)]
    pub image_work: Option<ImageWork>,
    pub label: Option<String>,
    /// The entries of one race share a name.
    pub race: Option<String>,
}

/// Who takes an attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub worker: String,
    pub tier: Option<Tier>,
    pub provider: Option<String>,
    /// Without one, the tier or the worker's own default decides.
    pub model: Option<String>,
    pub effort: Option<Effort>,
}

impl std::fmt::Display for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.tier.map(Tier::as_str).or(self.model.as_deref()) {
            Some(model) => write!(formatter, "{}:{model}", self.worker),
            None => formatter.write_str(&self.worker),
        }
    }
}

/// One step in a chain of delegation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Hop {
    pub backend: String,
    pub cwd: PathBuf,
    pub source: String,
}

/// A tool call, as its host knows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCall {
    pub id: String,
    pub turn: u64,
}

/// An admitted job. It is fixed at dispatch, apart from the target, which moves on with each attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub target: Target,
    /// The pane whose turn this job follows. No driver runs such a job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pane: Option<String>,
    /// The real path of the folder that the caller named.
    pub cwd: PathBuf,
    pub access: Access,
    /// The job has full access, or its worker has a standing grant of it and nobody asked for less.
    pub may_run_unconfined: bool,
    pub writable_paths: Vec<PathBuf>,
    #[serde(default)]
    pub sandbox: crate::settings::SandboxSettings,
    pub isolation: Option<Isolation>,
    pub holds_lock: bool,
    pub verify: Option<String>,
    pub worktree_setup: Option<String>,
    pub can_delegate: bool,
    pub timeout_seconds: u64,
    pub question_timeout_seconds: u64,
    pub stall_seconds: u64,
    pub lease_seconds: Option<u64>,
    pub token_limit: Option<u64>,
    pub depth_limit: u64,
    pub hub: Option<crate::hub::HubTerms>,
    /// Stronger targets, in order, for a failure that one of them could fix.
    pub escalation: Vec<Target>,
    /// For a worker, who takes over when it runs out of quota.
    pub failover: Vec<(String, Target)>,
    /// Ends with this job's own hop.
    pub chain: Vec<Hop>,
    /// The conversations above this job, from the root of the tree down.
    pub ancestors: Vec<JobId>,
    /// The job whose worker began this conversation.
    pub parent: Option<JobId>,
    /// The job at the root, against whose budget this one counts.
    pub tree: Option<JobId>,
    pub continued_from: Option<JobId>,
    /// The first job of the conversation that this one carries on.
    pub opened_by: Option<JobId>,
    /// The kind of host that asked, or `cli`.
    pub source: String,
    /// The host session that the job belongs to.
    pub owner: Option<String>,
    /// The tool call of that session's which started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<HostCall>,
    pub persona: Option<Persona>,
    #[serde(default)]
    pub images: Vec<PathBuf>,
    pub image_work: Option<ImageWork>,
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub race: Option<String>,
}
