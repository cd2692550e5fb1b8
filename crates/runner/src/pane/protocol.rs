//! What a pane's runner is asked on the pane's own socket: one call on each connection, answered as the daemon
//! answers its callers. A new daemon talks to old runners, so these types only grow.

use std::path::PathBuf;

use crew_api::Home;
use crew_core::Environment;
use crew_core::pane::{Seat, Size};
use crew_terminal::{Input, Profile};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::protocol::Claim;

/// Everything that a runner needs to start a pane.
#[derive(Debug, Serialize, Deserialize)]
pub struct Seating {
    pub seat: Seat,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub profile: Profile,
    pub environment: Environment,
    pub size: Size,
    /// How long the program gets to exit after its terminal has been closed.
    pub grace_ms: u64,
}

/// A job that follows one turn.
#[derive(Debug, Serialize, Deserialize)]
pub struct Errand {
    pub claim: Claim,
    pub input: Input,
    pub deadline: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// Gives a `Look` once the program is ready, or at `until`.
    Ready {
        until: Timestamp,
    },
    /// Gives a `Look`.
    Peek {
        lines: Option<usize>,
    },
    /// Gives the `Turn`; or, without `follow`, nothing, as soon as the program has taken the input.
    Send {
        request_id: String,
        input: Input,
        until: Timestamp,
        follow: bool,
    },
    Withdraw {
        request_id: String,
    },
    /// Sends frames and takes gestures. Gives the pane's `Condition` when its program has exited.
    View {
        size: Option<Size>,
        /// Also sends the `Condition` whenever it changes.
        #[serde(default)]
        with_state: bool,
    },
    /// What the program gave to its hook. This is the only call that comes from inside the pane.
    Hook {
        payload: String,
    },
}

/// Holds the pane's socket and its profile's files.
pub fn folder(home: &Home, pane: &str) -> PathBuf {
    home.panes().join(pane)
}

pub fn socket(home: &Home, pane: &str) -> PathBuf {
    folder(home, pane).join("socket")
}

/// The stop reason of a job whose input was typed without any sign that the program took it.
pub const UNCONFIRMED: &str = "unconfirmed";
