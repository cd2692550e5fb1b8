//! What the daemon tells the dashboard's server: one order on each connection. The two may be of different builds,
//! so these types only grow.

use std::path::PathBuf;

use crew_core::Environment;
use serde::{Deserialize, Serialize};

use crate::Build;

/// The hidden command that runs the server.
pub const COMMAND: &str = "web-server";

/// A server that leaves gives no answer, and the connection closes when it has gone.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Answered with a [`Login`] for a person in this folder. A server of another build leaves.
    Admit {
        build: Build,
        folder: PathBuf,
        environment: Environment,
    },
    Leave,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Login {
    /// Works once.
    pub url: String,
    /// As in `127.0.0.1:4242`.
    pub address: String,
    /// The part of the URL that `/api/login` exchanges for a token.
    pub code: String,
    /// The server's process.
    pub pid: u32,
}
