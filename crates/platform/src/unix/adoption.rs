//! macOS hands every orphan to launchd. A keeper knows its own by a variable that they inherit, or else by their
//! process group. One that drops both is lost.

use rustix::process::{Pid, getpgid};
use sysinfo::{Process, System};

use crate::process_table::{look_up, select, with_environment};

/// Holds the keeper's id.
pub(super) const MARK: &str = "DSH_CREW_KEEPER";
/// Marks and groups can be made to name each other.
const DEEPEST: usize = 256;

/// As on Linux: the keeper for an orphan, 0 at the top of the tree, and `None` for a process that is gone.
pub(crate) fn parent_of(pid: u32) -> Option<u32> {
    let is_there = |parent: &u32| look_up(*parent, with_environment(), |_| ()).is_some();
    Some(look_up(pid, with_environment(), guardian)?.filter(is_there).unwrap_or(0))
}

/// Everything below `keeper`, less the tree of `spared`.
pub(super) fn descendants(keeper: u32, spared: Option<u32>) -> Vec<u32> {
    let is_below = |system: &System, process: &Process| {
        let up = |pid: &u32| guardian(system.process(sysinfo::Pid::from_u32(*pid))?);
        let line = std::iter::successors(Some(process.pid().as_u32()), up).take(DEEPEST);
        line.take_while(|pid| Some(*pid) != spared).skip(1).any(|pid| pid == keeper)
    };
    select(is_below).into_iter().filter(|pid| *pid != keeper).collect()
}

fn guardian(process: &Process) -> Option<u32> {
    let own = process.pid().as_u32();
    let named = || {
        process.environ().iter().find_map(|entry| entry.to_str()?.strip_prefix(MARK)?.strip_prefix('=')?.parse().ok())
    };
    let leader = || getpgid(Some(Pid::from_raw(own.try_into().ok()?)?)).ok()?.as_raw_pid().try_into().ok();
    let parent = process.parent().map(sysinfo::Pid::as_u32).filter(|parent| *parent > 1);
    parent.or_else(named).or_else(leader).filter(|guardian| *guardian != own)
}
