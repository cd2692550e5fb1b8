//! What happens during a job, in words that belong to no vendor. Events are its progress and its transcript.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use crate::images::GivenImage;
use crate::{Answerer, Change, Check, Enforcement, Failure, SandboxKind, Settlement, Status, Tokens};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Event {
    /// Counts from 1 within the job, without gaps.
    pub seq: u64,
    #[ts(as = "String")]
    pub at: Timestamp,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    /// The job's folder is ready. `baseline` is what its changes are measured against.
    Prepared {
        folder: PathBuf,
        baseline: Value,
    },
    /// The job's sandbox is prepared. `sandbox` is `None` where crew has none.
    Confined {
        sandbox: Option<SandboxKind>,
        withheld_env: Vec<String>,
    },
    /// The agent has a session. Sent again when it tells more; what is left out stays as it was.
    Started {
        session: Option<String>,
        model: Option<String>,
        effort: Option<String>,
        enforced_by: Option<Enforcement>,
    },
    /// The worker is reached by a route that cannot be confined, so the job has full access from here on.
    Unconfined,
    /// A model call begins.
    Step,
    /// A piece of what the agent says. Neighbouring pieces join into one message.
    Text {
        text: String,
    },
    /// A piece of the agent's reasoning.
    Thought {
        text: String,
    },
    ToolCall {
        id: String,
        name: String,
        input: String,
    },
    ToolResult {
        id: String,
        failed: bool,
        output: String,
    },
    /// Spent since the last such event.
    Usage {
        tokens: Tokens,
        cost_usd: Option<f64>,
    },
    /// The model call failed and the agent is making it again.
    Retry {
        reason: String,
    },
    Asked {
        question: Question,
    },
    Answered {
        answer: Answer,
    },
    /// A step that the worker was not allowed to take.
    Denied {
        step: String,
    },
    /// The caller's words to the running worker.
    Message {
        text: String,
    },
    /// Such words, which the attempt ended without passing on. They go with the conversation's next turn.
    Undelivered {
        text: String,
    },
    /// Something that the caller should know, which is kept in the job's `note`.
    Note {
        text: String,
    },
    /// Crew is running a command of its own for the job: its setup or its check.
    Command {
        command: String,
    },
    /// How the job's images reached the worker.
    Attached {
        images: Vec<GivenImage>,
    },
    /// The agent's own image tool has saved this file.
    ImageMade {
        path: PathBuf,
    },
    /// The job's worktree has been removed.
    Settled {
        settlement: Settlement,
    },
    /// The attempt is over. The job is too, unless another attempt follows.
    Ended(Box<Ending>),
    /// Sent by a newer crew.
    #[serde(other)]
    Unknown,
}

/// What a worker waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Question {
    /// Tells this question from the job's others, so that a late answer cannot approve the next one.
    pub id: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// `person` for a permission request, `caller` for a question.
    pub answered_by: Answerer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Approve,
    Deny,
    Text(String),
}

/// Why crew stops a job that is still working.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopCause {
    Cancelled,
    LeaseExpired,
    Deadline,
    Budget,
}

/// How an attempt ended, and what crew measured of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Ending {
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    pub failure: Option<Failure>,
    pub stop_reason: String,
    /// The changed files, or why they are not known.
    pub changes: Result<Vec<Change>, String>,
    /// How many changed files there are beyond those in `changes`.
    #[serde(default)]
    pub unlisted_changes: usize,
    /// The folder as the attempt left it, in the form of `Prepared::baseline`.
    pub snapshot: Option<Value>,
    pub check: Option<Check>,
}

impl Ending {
    pub fn new(status: Status, stop_reason: &str, failure: Option<Failure>) -> Self {
        let changes = Err("the job ended before they could be measured".to_owned());
        Self {
            status,
            answer: None,
            failure,
            stop_reason: stop_reason.to_owned(),
            changes,
            unlisted_changes: 0,
            snapshot: None,
            check: None,
        }
    }

    pub fn failed(failure: Failure) -> Self {
        Self::new(Status::Failed, if failure.refusal.is_some() { "refused" } else { "error" }, Some(failure))
    }

    pub fn interrupted(cause: &str) -> Self {
        let failure =
            Failure::new(crate::ErrorKind::Crashed, cause).remedy("Continue the job to pick up where it stopped.");
        Self::new(Status::Interrupted, "interrupted", Some(failure))
    }

    pub fn stopped(cause: StopCause) -> Self {
        use crate::ErrorKind::{Budget, Other};
        let (status, reason, failure) = match cause {
            StopCause::Cancelled => (Status::Cancelled, "cancelled", None),
            StopCause::LeaseExpired => {
                (Status::Cancelled, "lease_expired", Some((Other, "Nobody asked after the job within its lease.")))
            }
            StopCause::Deadline => {
                let message = "The job reached its deadline. Continue it, or give it a longer timeout.";
                (Status::Timeout, "timeout", Some((Other, message)))
            }
            StopCause::Budget => {
                let message = "The job's tree used up its tokens. A person can raise `limits.tokens_per_tree`.";
                (Status::Failed, "budget", Some((Budget, message)))
            }
        };
        Self::new(status, reason, failure.map(|(kind, message)| Failure::new(kind, message)))
    }
}
