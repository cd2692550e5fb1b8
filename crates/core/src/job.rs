//! A job as callers see it. Scripts and prompts depend on these names.

use std::fmt::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::fork::Fork;
use crate::images::GivenImage;
use crate::{
    Access, Enforcement, ErrorKind, Hop, JobId, Liveness, Question, RefusalCode, SandboxKind, Settlement, Status, Tier,
    text,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Job {
    pub id: JobId,
    pub status: Status,
    pub worker: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// `standalone` for crew's own DSH, `hub` for DSH Web, `cli` for every other worker.
    pub mode: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The entries of one race share a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub race: Option<String>,
    /// The pane whose turn this job follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pane: Option<String>,
    pub source: String,
    /// The start of the task.
    pub task: String,
    pub cwd: PathBuf,
    /// Where an isolated job works.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<PathBuf>,
    /// Why an isolated job has no worktree any more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree_settled: Option<Settlement>,
    pub turn: u32,
    pub step: u32,
    #[serde(rename = "currentTool", default, skip_serializing_if = "Option::is_none")]
    pub current_tool: Option<String>,
    #[serde(rename = "toolCalls")]
    pub tool_calls: u32,
    /// Left out until the worker reports any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub liveness: Option<Liveness>,
    pub origin_depth: usize,
    pub origin_chain: Vec<Hop>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<JobId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continued_from: Option<JobId>,
    /// The conversation's next job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continued_by: Option<JobId>,
    /// The first job of the conversation, for a job that continues one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<JobId>,
    #[serde(rename = "sessionId", default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(rename = "startedAt")]
    #[ts(as = "String")]
    pub started_at: Timestamp,
    #[serde(rename = "endedAt", default, skip_serializing_if = "Option::is_none")]
    #[ts(as = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_kind: Option<ErrorKind>,
    /// For a job whose worker was found unfit for it before any model was called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<RefusalCode>,
    #[serde(rename = "stopReason", default, skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub escalated: bool,
    /// The start of the error that made the job escalate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flash_failure: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Tokens {
    /// Everything that the model read, from its cache too.
    pub input: u64,
    pub output: u64,
    /// The part of `output` that was reasoning.
    pub reasoning: u64,
}

/// What crew itself measured. Whatever it does not know is `null`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Receipt {
    pub worker: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub session: Option<String>,
    pub duration_ms: u64,
    pub cost_usd: Option<f64>,
    pub access: Access,
    pub enforced_by: Option<Enforcement>,
    /// The backend, when `enforced_by` is `sandbox`.
    pub sandbox: Option<SandboxKind>,
    /// The names of the caller's variables that the worker did not get.
    pub withheld_env: Vec<String>,
    pub denied: Vec<String>,
    pub changes: Option<Vec<Change>>,
    /// Why `changes` is `null` or incomplete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes_reason: Option<String>,
    /// Jobs that wrote in the same folder at the same time. Some of the changes may be theirs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes_shared_with: Vec<JobId>,
    pub verify: Option<Check>,
    pub attempts: Vec<Attempt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<Fork>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<GivenImage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Change {
    pub path: String,
    /// `added`, `modified` or `deleted`.
    pub status: String,
    /// Lines; `null` for a file that is not text.
    pub added: Option<u64>,
    pub removed: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Check {
    pub command: String,
    pub passed: bool,
    pub exit_code: Option<i32>,
    pub tail: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Attempt {
    pub worker: String,
    pub model: Option<String>,
    pub status: Status,
    pub error_kind: Option<ErrorKind>,
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.reasoning = self.reasoning.saturating_add(more.reasoning);
    }
}

impl std::fmt::Display for Tokens {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", text::count(self.input), text::count(self.output))
    }
}

impl Job {
    pub fn elapsed_seconds(&self, now: Timestamp) -> u64 {
        self.ended_at.unwrap_or(now).duration_since(self.started_at).as_secs().try_into().unwrap_or(0)
    }

    /// `dsh:pro`, or the bare name of a worker without tiers.
    pub fn who(&self) -> String {
        self.tier.map_or_else(|| self.worker.clone(), |tier| format!("{}:{tier}", self.worker))
    }

    /// One line on what the job is doing: `dsh:pro · step 3 · bash · 21.7k/606 tokens · 2m14s`.
    pub fn progress_line(&self, now: Timestamp) -> String {
        let mut line = self.who();
        let mut add = |part: &dyn std::fmt::Display| _ = write!(line, " · {part}");
        match (self.status, self.liveness) {
            (Status::Running, Some(liveness @ (Liveness::Starting | Liveness::Stalled))) => add(&liveness),
            (Status::Running, _) => {}
            (status, _) => add(&status),
        }
        if self.step > 0 {
            add(&format_args!("step {}", self.step));
        }
        if let Some(tool) = &self.current_tool {
            add(&text::one_line(tool, 40));
        }
        if let Some(tokens) = self.tokens {
            add(&format_args!("{tokens} tokens"));
        }
        add(&text::elapsed(self.elapsed_seconds(now)));
        line
    }
}
