//! What other processes were started by and with, on systems without `/proc`.

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// A process's arguments, or the title that it has put in their place. `None` when they cannot be read.
pub fn command_line(pid: u32) -> Option<String> {
    let words =
        look_up(pid, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always), |process| process.cmd().to_vec())?;
    (!words.is_empty()).then(|| words.join(" ".as_ref()).to_string_lossy().into_owned())
}

/// The processes that were started with `variable`, given as `NAME=value`.
pub(crate) fn marked(variable: &str) -> Vec<u32> {
    select(|_, process| process.environ().iter().any(|entry| entry == variable))
}

pub(crate) fn look_up<T>(pid: u32, wanted: ProcessRefreshKind, read: impl FnOnce(&Process) -> T) -> Option<T> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(pid));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
    system.process(pid).map(read)
}

pub(crate) fn with_environment() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always)
}

pub(crate) fn select(is_wanted: impl Fn(&System, &Process) -> bool) -> Vec<u32> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, with_environment());
    system
        .processes()
        .values()
        .filter(|process| is_wanted(&system, process))
        .map(|process| process.pid().as_u32())
        .collect()
}
