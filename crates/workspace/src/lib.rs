//! Snapshots, diffs, worktrees and verify commands. Knows nothing of agents or jobs.
//!
//! Everything starts at [`Workspaces`], and every call blocks. Any number of threads and processes may share one
//! state folder.

mod command;
mod diff;
mod environment;
mod error;
mod files;
mod git;
mod platform;
mod snapshot;
mod store;
mod sweep;
mod worktree;

use std::ffi::OsString;
use std::path::Path;

pub use command::{Access, Cancel, Ending, Outcome, PackageCache, ShellCommand, TAIL_BYTES};
pub use diff::{Change, Status};
pub use error::{Error, Result, name_some};
pub use git::{Repository, outer_git_dir};
pub use snapshot::{MAX_FILE_BYTES, MAX_NEW_FILES, MAX_STORED_BYTES, Snapshot};
pub use sweep::Sweep;
pub use worktree::{Applied, Checkpoint, Leftovers, Worktree};

use environment::Environment;
use store::Store;

/// Crew's data about workspaces, used on behalf of one caller. Cheap to make and to clone.
#[derive(Clone, Debug)]
pub struct Workspaces {
    store: Store,
    environment: Environment,
}

impl Workspaces {
    /// `state` is a folder for this crate alone; it is created, private to the user, if it is missing.
    /// `environment` is all that child processes inherit, and its `PATH` is where programs are found.
    pub fn new(
        state: &Path,
        environment: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Result<Self> {
        Ok(Self { store: Store::open(state)?, environment: Environment::new(environment) })
    }
}
