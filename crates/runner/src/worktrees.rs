//! Applying and discarding a worktree. A runner does it, so that the daemon's death cannot leave it half done.

use crew_api::{Applied, Home};
use crew_core::{Environment, JobId, Refusal, Settlement};
use crew_workspace::{Error, Workspaces};

/// The snapshots and worktrees in crew's folder, used with a caller's environment.
pub fn workspaces(home: &Home, environment: &Environment) -> crew_workspace::Result<Workspaces> {
    Workspaces::new(&home.state().join("workspaces"), environment.iter())
}

/// Runs file work off the thread that serves the other jobs.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> crew_workspace::Result<T> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

/// On a thread that nothing waits for, not even the runner's exit. A failure only leaves more for the next day.
pub(crate) fn prune_in_background(home: Home, workspaces: Workspaces) {
    // Settings that cannot be read may well ask for longer than the default.
    let prune = move || home.settings().map(|settings| workspaces.prune_daily(settings.days_of_files()));
    _ = std::thread::Builder::new().spawn(prune);
}

pub(crate) fn undone_note(kept: &std::path::Path) -> String {
    format!("A check was interrupted, so all edits since it began were undone. They are kept in {}.", kept.display())
}

pub(crate) fn settle(
    home: &Home,
    environment: &Environment,
    name: &JobId,
    settlement: Settlement,
    whole_repository: bool,
) -> Result<Applied, Box<Refusal>> {
    let work = || {
        let workspaces = workspaces(home, environment)?;
        if settlement != Settlement::Applied {
            return workspaces.discard(name.as_str()).map(|()| Applied::default());
        }
        let worktree = workspaces.worktree(name.as_str())?;
        let applied = if whole_repository { worktree.apply() } else { worktree.apply_inside_folder() }?;
        // The work is in the working tree now. A worktree that cannot be removed holds nothing that could be lost.
        _ = worktree.remove();
        Ok(Applied {
            changes: applied.changes.into_iter().map(crate::attempt::change).collect(),
            commits: (!applied.commits.is_empty()).then(|| applied.commits.join(" and ")),
            note: applied.undone.as_deref().map(undone_note),
        })
    };
    work().map_err(|error| {
        let refusal = Refusal::unavailable(error.to_string());
        Box::new(match error {
            Error::Conflict(conflicts) => Refusal { conflicts, ..refusal },
            _ => refusal,
        })
    })
}
