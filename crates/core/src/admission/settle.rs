//! Whether a worktree may be applied or discarded now. Applying is writing, and is admitted as a writer is.

use std::path::Path;

use super::{Caller, guards, may_direct, may_write_in};
use crate::{Record, Refusal, Settings, Settlement};

/// `turns` is the job's conversation, newest first, which shares one worktree. `others` holds every running job,
/// and the last turn of each conversation that was begun inside that worktree.
pub fn may_settle(
    job: &Record,
    turns: &[Record],
    how: Settlement,
    caller: Caller,
    settings: &Settings,
    crew_folder: &Path,
    others: &[Record],
) -> Result<(), Refusal> {
    let (id, last) = (&job.id, turns.first().unwrap_or(job));
    may_direct(last, caller, settings, crew_folder)?;
    let (ended, live): (Vec<_>, Vec<_>) = others.iter().partition(|other| other.status().has_ended());
    let is_inside = |other: &Record| last.progress.folder.as_ref().is_some_and(|own| other.plan.cwd.starts_with(own));
    let has_worktree = |other: &Record| {
        other.plan.isolation.and(other.progress.folder.as_ref()).is_some() && other.progress.settlement.is_none()
    };
    let changed_nothing = |turn: &Record| {
        turn.progress.ending.as_ref().is_some_and(|ending| ending.changes.as_ref().is_ok_and(Vec::is_empty))
    };

    let fault = if job.plan.isolation.is_none() {
        format!("{id} had no worktree: its changes are in {} already.", job.plan.cwd.display())
    } else if let Some(user) = live.iter().find(|other| other.id == last.id || is_inside(other)) {
        format!("{} is still working in that worktree. Wait for it, or cancel it.", user.id)
    } else if job.progress.settlement == Some(Settlement::Unchanged) {
        format!("{id} changed nothing, so its worktree has been removed.")
    } else if let Some(settlement) = job.progress.settlement {
        format!("The worktree of {id} has been {settlement} already.")
    } else if !turns.iter().take_while(|turn| turn.id != *id).all(changed_nothing) {
        format!(
            "Later turns have changed that worktree too. Look at `crew diff {0}`, and name {0} to mean all of it.",
            last.id
        )
    } else if let Some(guest) = ended.iter().find(|other| has_worktree(other)) {
        format!("{} has a worktree that was made from this one. Apply or discard that first.", guest.id)
    } else if how == Settlement::Applied {
        return may_apply_in(&job.plan.cwd, caller, settings, crew_folder, others);
    } else {
        return Ok(());
    };
    Err(Refusal::invalid(fault))
}

/// Whether the caller may write in `folder`, and none of the running `jobs` holds it.
pub fn may_apply_in(
    folder: &Path,
    caller: Caller,
    settings: &Settings,
    crew_folder: &Path,
    jobs: &[Record],
) -> Result<(), Refusal> {
    may_write_in(folder, caller, settings, crew_folder)?;
    guards::check_lock(folder, caller, &jobs.iter().filter(|job| !job.status().has_ended()).collect::<Vec<_>>())
}
