//! The parameters of the tools for jobs and for the library.

use crew_core::{Access, Dispatch, Effort, Isolation, Tier, words};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    pub task: String,
    /// flash is quick and cheap; pro is for hard work.
    pub tier: Option<Tier>,
    pub effort: Option<Effort>,
    /// A name from dsh_worker_config, such as codex. Default: dsh.
    pub worker: Option<String>,
    pub model: Option<String>,
    /// A role from crew_library, such as ecc:architect.
    pub persona: Option<String>,
    /// Start from the completed turns of this job id, or of `caller` (you).
    pub fork: Option<String>,
    /// Default: the project folder.
    pub cwd: Option<String>,
    /// Default: workspace, which writes only in cwd.
    pub access: Option<Access>,
    /// A shell command that must pass after the work, or the job fails.
    pub verify: Option<String>,
    /// Work in a private copy, to be merged with dsh_worker_apply.
    pub isolation: Option<Isolation>,
    /// Share cwd with other jobs that change separate files.
    pub allow_concurrent_cwd: Option<bool>,
    /// Give the worker these tools.
    pub can_delegate: Option<bool>,
    /// The job's deadline.
    pub timeout_seconds: Option<u64>,
    /// Cancel the job when nobody has asked after it for this long.
    pub lease_seconds: Option<u64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    /// Every session's jobs.
    pub all: Option<bool>,
}

words! {
    /// How many of several jobs must end.
    WaitFor { Any = "any", All = "all" }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Collect {
    pub job_id: Option<String>,
    /// Several jobs, instead of job_id.
    pub job_ids: Option<Vec<String>>,
    pub wait_seconds: Option<u64>,
    pub wait: Option<WaitFor>,
    /// Read a long result from this byte on.
    pub offset: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobName {
    pub job_id: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Continue {
    pub job_id: String,
    pub text: String,
    pub timeout_seconds: Option<u64>,
    /// Continue a job of another session.
    pub adopt: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub job_id: String,
    pub message: String,
    /// The id of the question that this answers.
    pub reply_to: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Messages {
    pub job_id: String,
    /// The last next_cursor.
    pub after: Option<u64>,
    pub wait_seconds: Option<u64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Log {
    pub job_id: String,
    /// Default 20, at most 100.
    pub tail: Option<usize>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub worker: Option<String>,
    pub tier: Option<Tier>,
    /// A DSH provider.
    pub provider: Option<String>,
    pub model: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentDispatch {
    pub task: String,
    /// auto (this conversation's choice), codex, claude-code, hy3, wbmodel, or any WORKER[:MODEL].
    pub target: Option<String>,
    /// Default: the project folder.
    pub cwd: Option<String>,
    /// The selector plugin's prompts pass this. The conversation is always the caller's own.
    #[serde(rename = "targetSessionId")]
    #[schemars(skip)]
    pub target_session_id: Option<String>,
}

words! {
    Operation { Start = "start", Followup = "followup" }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Child {
    pub operation: Operation,
    pub prompt: Option<String>,
    /// For followup.
    pub child_id: Option<String>,
    /// A DSH provider, or a worker such as codex.
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    /// A role from crew_library, such as ecc:architect.
    pub persona: Option<String>,
    pub label: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LibraryQuery {
    pub query: Option<String>,
    /// The skill to read.
    pub skill: Option<String>,
    /// One of its files instead.
    pub file: Option<String>,
    /// The last next_offset.
    pub offset: Option<usize>,
}

impl From<Start> for Dispatch {
    fn from(start: Start) -> Self {
        Self {
            task: start.task,
            worker: start.worker,
            model: start.model,
            persona: start.persona,
            fork: start.fork,
            tier: start.tier,
            effort: start.effort,
            cwd: start.cwd,
            access: start.access,
            verify: start.verify,
            isolation: start.isolation,
            allow_concurrent_cwd: start.allow_concurrent_cwd.unwrap_or(false),
            can_delegate: start.can_delegate.unwrap_or(false),
            timeout_seconds: start.timeout_seconds,
            lease_seconds: start.lease_seconds,
            ..Self::default()
        }
    }
}
