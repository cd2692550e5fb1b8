//! A request that crew turned down, so that nothing ran.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Hop, JobId, RefusalCode};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, TS)]
#[error("{error}")]
pub struct Refusal {
    /// The cause and the remedy, in words.
    pub error: String,
    pub code: RefusalCode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<Box<Holder>>,
    /// The chain of delegation that the request would have made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<Hop>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    /// The files that kept a worktree from being applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
    /// What was not found: a program, a library, or the caller's history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
}

/// The job that holds a workspace lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub job_id: JobId,
    pub backend: String,
    #[ts(as = "String")]
    pub started_at: Timestamp,
    pub cwd: PathBuf,
}

impl Refusal {
    pub fn new(code: RefusalCode, error: impl Into<String>) -> Self {
        Self {
            error: error.into(),
            code,
            holder: None,
            chain: Vec::new(),
            limit: None,
            conflicts: Vec::new(),
            missing: None,
        }
    }

    pub fn invalid(error: impl Into<String>) -> Self {
        Self::new(RefusalCode::Invalid, error)
    }

    pub fn access(error: impl Into<String>) -> Self {
        Self::new(RefusalCode::Access, error)
    }

    pub fn unidentified() -> Self {
        Self::access(
            "This call seems to come from inside a worker, and crew cannot tell which job that is. \
             Start the job with `can_delegate` to let it hand work on.",
        )
    }

    pub fn switched_off() -> Self {
        let message = "Delegation is switched off. Do the task yourself, or ask the person to switch it on.";
        Self::new(RefusalCode::Disabled, message)
    }

    pub fn task_too_long() -> Self {
        Self::invalid("The text is over the limit of 1 MB. Put the material in a file, and name the file instead.")
    }

    pub fn no_history(cause: &str) -> Self {
        let code = RefusalCode::NoHistory;
        Self::new(code, format!("{code}: {cause}. Start a job that is no fork, with what it must know in its task."))
    }

    pub fn unavailable(error: impl Into<String>) -> Self {
        Self::new(RefusalCode::Unavailable, error)
    }
}
