//! The parameters of the pane tools.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Seat {
    /// A name from crew_list.
    pub agent: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Send {
    pub pane: String,
    /// The task. Empty presses Enter, and one character answers a dialog.
    pub message: Option<String>,
    /// Instead of message, such as Down, Enter, Escape, Ctrl-C, y.
    pub keys: Option<Vec<String>>,
    #[serde(rename = "timeoutSeconds", alias = "timeout_seconds")]
    pub timeout_seconds: Option<u64>,
    /// Return a job id for dsh_worker_result.
    pub run_in_background: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Peek {
    pub pane: String,
    /// The last lines, scrollback included.
    pub lines: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dismiss {
    pub pane: String,
}
