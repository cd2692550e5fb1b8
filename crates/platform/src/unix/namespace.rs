//! Finds a program that bubblewrap has started in a PID namespace, from outside that namespace.

use rustix::process::{Pid, Signal};

use super::process::parent_of;

/// The namespace's init process adopts its orphans, so they never become the keeper's children.
pub(super) struct PidNamespace {
    init: u32,
    pub(super) program: Pid,
}

impl PidNamespace {
    /// `None` unless `launcher` is bubblewrap with a running program.
    pub(super) fn find(launcher: Pid) -> Option<Self> {
        let init = *list_children(launcher.as_raw_pid().try_into().ok()?).first()?;
        (get_inner_pid(init)? == 1).then_some(())?;
        let program = list_children(init).into_iter().find(|child| get_inner_pid(*child) == Some(2))?;
        Some(Self { init, program: Pid::from_raw(program.try_into().ok()?)? })
    }

    /// Kills the processes that have lost their parent, with all their descendants.
    pub(super) fn kill_orphans(&self) {
        let mut pending = list_children(self.init);
        while let Some(process) = pending.pop() {
            if let Some(pid) = process.try_into().ok().and_then(Pid::from_raw).filter(|pid| *pid != self.program) {
                // A stopped process cannot start another child after its children have been listed.
                _ = rustix::process::kill_process(pid, Signal::STOP);
                pending.extend(list_children(process));
                _ = rustix::process::kill_process(pid, Signal::KILL);
            }
        }
    }
}

fn list_children(parent: u32) -> Vec<u32> {
    // The `children` files need a kernel option.
    if !std::path::Path::new("/proc/thread-self/children").exists() {
        return super::keeper::listed_processes().filter(|process| parent_of(*process) == Some(parent)).collect();
    }
    let threads = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: Vec<_> =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.iter().flat_map(|list| list.split_whitespace()).filter_map(|pid| pid.parse().ok()).collect()
}

/// The process's id in its innermost PID namespace.
fn get_inner_pid(process: u32) -> Option<u32> {
    let status = std::fs::read(format!("/proc/{process}/status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| line.strip_prefix("NSpid:")?.split_whitespace().last()?.parse().ok())
}
