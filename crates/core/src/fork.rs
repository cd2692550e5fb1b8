//! A job that starts from what another conversation already knows.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::transcript::Transcript;
use crate::{Driver, words};

/// Names the conversation of whoever asks, in place of a job.
pub const CALLER: &str = "caller";

/// The completed turns of a conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub transcript: Transcript,
    /// Where a vendor holds the same turns, whole.
    #[serde(default)]
    pub original: Option<Original>,
}

/// A vendor's session that is to be copied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Original {
    pub driver: Driver,
    pub session: String,
    /// Where it worked.
    pub folder: PathBuf,
    /// The vendor's id for the end of the last completed turn, when the session has gone on since.
    pub through: Option<String>,
}

words! {
    /// What carried the history to the child.
    Carrier { Vendor = "vendor", Transcript = "transcript" }
}

/// What a receipt says of a fork.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Fork {
    /// A job's id, or [`CALLER`].
    pub from: String,
    pub by: Carrier,
    /// Some of the history was left out, to fit the child's context.
    pub trimmed: bool,
}
