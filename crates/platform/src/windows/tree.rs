//! Who is above whom. Windows gives an orphan no new parent, so a keeper's job object stands in for that.

use super::handles::{Job, Process};

/// Two processes of the same tick could name each other.
const DEEPEST: usize = 256;

/// The process and everything above it, nearest first. `None` when it is gone or cannot be looked at.
pub fn lineage(pid: u32) -> Option<Vec<u32>> {
    let process = Process::open(pid)?;
    let keepers = Process::ids().into_iter().filter(|id| Job::of(*id).is_some_and(|job| job.members().contains(&pid)));
    let nearest_keeper = keepers.filter_map(Process::open).max_by_key(|keeper| keeper.started);
    let mut line: Vec<_> = with_parents(process).collect();
    if let Some(keeper) = nearest_keeper.filter(|keeper| !line.contains(&keeper.id)) {
        line.extend(with_parents(keeper));
    }
    Some(line)
}

/// The members of a keeper's job object that have lost a parent on the way up to it.
pub(super) fn orphans(keeper: u32) -> Vec<Process> {
    let members = Job::of(keeper).map(|job| job.members()).unwrap_or_default();
    let is_orphan =
        |id: &u32| Process::open(*id).is_some_and(|process| with_parents(process).all(|above| above != keeper));
    members.into_iter().filter(is_orphan).filter_map(Process::open).collect()
}

fn with_parents(process: Process) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(process), Process::parent).take(DEEPEST).map(|process| process.id)
}
