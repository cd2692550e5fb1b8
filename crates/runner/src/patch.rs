//! The patch between a job's snapshots.

use std::io::Write;

use crew_api::{Error, Home, Snapshots};
use crew_core::Environment;

/// Without `snapshots.after`, the patch ends at the current state of the job's directory.
pub fn write_patch(
    home: &Home,
    environment: &Environment,
    snapshots: Snapshots,
    output: impl Write,
) -> Result<(), Error> {
    let workspaces = crate::workspaces(home, environment).map_err(Error::broken)?;
    let before = serde_json::from_value(snapshots.before)?;
    let after = match (snapshots.after, snapshots.worktree) {
        (Some(after), _) => Ok(serde_json::from_value(after)?),
        (None, Some(name)) => workspaces.worktree(name.as_str()).and_then(|worktree| worktree.snapshot()),
        (None, None) => workspaces.snapshot_after(&before),
    };
    after.and_then(|after| workspaces.write_patch(&before, &after, output)).map_err(Error::broken)
}
