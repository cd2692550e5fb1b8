//! The keeper: the parent of an agent, which sees to it that nothing of the agent outlives its runner.
//!
//! On Linux it is a subreaper, so even a process that left the group and lost its parent becomes its child.
//! macOS has no such thing: there it ends the processes that it can still tell for its own.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};
#[cfg(target_os = "linux")]
use rustix::{
    event::{PollFd, PollFlags},
    process::{PidfdFlags, WaitId, WaitIdOptions},
};
use tokio::signal::unix::{SignalKind, signal};

#[cfg(not(target_os = "linux"))]
use crate::process_table::marked;

/// How long an agent gets to save its session before it is killed.
const GRACE: Duration = Duration::from_millis(800);

/// Runs `program` until it exits, this process is dismissed, or `owner` dies; then ends the whole tree.
/// Returns the program's exit code.
pub async fn keep(owner: u32, program: &OsString, arguments: &[OsString]) -> io::Result<u8> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut child_changed = signal(SignalKind::child())?;
    let (mut dismissed, mut hung_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let mut tidy_up = signal(SignalKind::user_defined1())?;
    // In a terminal these reach the program as well, and are its to act on.
    let _left_to_the_program = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);

    let mut command = Command::new(program);
    #[cfg(not(target_os = "linux"))]
    command.env(super::adoption::MARK, std::process::id().to_string());
    let main = Pid::from_child(&command.args(arguments).spawn()?);
    // The program alone holds the pipes from here on, so they close when it closes them.
    let null = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;

    let mut exited = std::pin::pin!(async {
        loop {
            while let Ok(Some((child, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                if child == main {
                    return status;
                }
            }
            tokio::select! {
                _ = child_changed.recv() => {}
                _ = tidy_up.recv() => {
                    #[cfg(target_os = "linux")]
                    super::namespace::PidNamespace::find(main).inspect(super::namespace::PidNamespace::kill_orphans);
                    end_children(Some(main));
                }
            }
        }
    });
    // A terminal that closes tells only the leader of its session. How long the program then gets is the owner's choice.
    let pass_on_hang_up = async {
        while hung_up.recv().await.is_some() {
            _ = rustix::process::kill_process(main, Signal::HUP);
        }
    };
    let mut grace = GRACE;
    let mut status = tokio::select! {
        status = &mut exited => Some(status),
        _ = dismissed.recv() => None,
        () = pass_on_hang_up => None,
        () = death_of(owner) => {
            // Without its runner above it, a worker's calls would look like a person's.
            grace = Duration::ZERO;
            None
        }
    };
    #[cfg(not(target_os = "linux"))]
    let traced = if status.is_none() { super::adoption::descendants(std::process::id(), None) } else { Vec::new() };
    if status.is_none() {
        // bubblewrap does not forward signals: its exit would kill the program without a grace period.
        #[cfg(target_os = "linux")]
        let main = super::namespace::PidNamespace::find(main).map_or(main, |namespace| namespace.program);
        _ = rustix::process::kill_process(main, Signal::TERM);
        status = tokio::time::timeout(grace, exited).await.ok();
    }
    #[cfg(not(target_os = "linux"))]
    for process in traced {
        send(process, Signal::KILL);
    }
    end_children(None);
    Ok(status.map_or(128 + 9, exit_code))
}

fn exit_code(status: WaitStatus) -> u8 {
    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(1)
}

/// Kills direct children only, whose numbers cannot be reused before they are reaped here. Their own children
/// then become direct children in turn.
#[cfg(target_os = "linux")]
fn end_children(spared: Option<Pid>) {
    // Asking after a process as a child is many times as quick as reading who its parent is.
    let without_reaping = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let is_child = |process: &Pid| rustix::process::waitid(WaitId::Pid(*process), without_reaping).is_ok();
    while spared.is_some() || !matches!(rustix::process::wait(WaitOptions::NOHANG), Err(rustix::io::Errno::CHILD)) {
        let doomed = listed_processes().filter_map(pid).filter(is_child).filter(|child| Some(*child) != spared);
        // One that has become another user's cannot be killed, and must not be waited for.
        let killed: Vec<_> =
            doomed.filter(|child| rustix::process::kill_process(*child, Signal::KILL).is_ok()).collect();
        if killed.is_empty() {
            return;
        }
        for child in killed {
            _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn end_children(spared: Option<Pid>) {
    let spared = spared.and_then(|spared| spared.as_raw_pid().try_into().ok());
    crate::end_marked(
        None,
        || super::adoption::descendants(std::process::id(), spared),
        |process| send(process, Signal::KILL),
    );
}

#[cfg(target_os = "linux")]
pub(super) fn listed_processes() -> impl Iterator<Item = u32> {
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Asks a keeper that has not been reaped yet to end the processes that have lost their parent.
pub fn end_orphans(keeper: u32) {
    send(keeper, Signal::USR1);
}

/// Kills the processes that were started with `variable`, given as `NAME=value`, anywhere or `below` one.
pub fn end_processes_marked(variable: &str, below: Option<u32>) {
    crate::end_marked(below, || marked(variable), |process| send(process, Signal::KILL));
}

#[cfg(target_os = "linux")]
fn marked(variable: &str) -> Vec<u32> {
    let is_marked = |process: &u32| {
        let environment = std::fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes())
    };
    listed_processes().filter(is_marked).collect()
}

async fn death_of(owner: u32) {
    let (died, death) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let is_parent = || rustix::process::getppid() == pid(owner);
        #[cfg(target_os = "linux")]
        if let Some(Ok(handle)) = pid(owner).map(|owner| rustix::process::pidfd_open(owner, PidfdFlags::empty())) {
            while is_parent() {
                _ = rustix::event::poll(&mut [PollFd::new(&handle, PollFlags::IN)], None);
            }
        }
        while is_parent() {
            std::thread::sleep(Duration::from_millis(500));
        }
        died.send(())
    });
    _ = death.await;
}

/// Asks a keeper that has not been reaped yet to end its tree and exit.
pub fn dismiss_keeper(keeper: u32) {
    send(keeper, Signal::TERM);
}

/// Kills what is left in the group of a keeper that has just exited, in case it was killed before it could tidy up.
pub fn sweep_after_keeper(keeper: u32) {
    if let Some(group) = pid(keeper) {
        _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
}

fn send(process: u32, signal: Signal) {
    if let Some(process) = pid(process) {
        _ = rustix::process::kill_process(process, signal);
    }
}

fn pid(number: u32) -> Option<Pid> {
    Pid::from_raw(number.try_into().ok()?)
}
