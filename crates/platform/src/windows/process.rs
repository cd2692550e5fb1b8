//! Starting processes apart from their starter.

use std::os::windows::io::{AsRawHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::process::{ChildStdout, Command, Stdio};
use std::{env, io, ptr};

use tokio::process::ChildStdout as Output;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::{CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW};

pub use crate::process_table::command_line;

/// What a process needs of the environment to run at all.
pub const SYSTEM_VARIABLES: &[&str] = &["SystemRoot", "SystemDrive", "TEMP", "TMP", "USERPROFILE"];

/// Marks the process between a starter and the one that it detaches.
const GO_BETWEEN: &str = "CREW_DETACH";
/// Handles are multiples of four, and the lowest free ones are given out first.
const LAST_HANDLE: usize = 1 << 16;

/// Gives the command a console of its own with no window, where this one's Ctrl-C does not reach it.
/// A new process group would do that too, but would turn Ctrl-C off for everything below, panes included.
pub fn in_own_group(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

/// Starts `crew` outside this process's console, its tree and, where the host allows that, its job object.
/// Returns its standard output.
pub fn spawn_detached(mut command: Command) -> io::Result<ChildStdout> {
    // The new console's host may inherit these before the go-between can act.
    [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()]
        .into_iter()
        .for_each(withhold);
    // The search for a program needs this, and some hosts do not pass it on. Nothing else could be started.
    command.env("PATHEXT", ".COM;.EXE;.BAT;.CMD");
    command.env(GO_BETWEEN, "1").stdin(Stdio::null()).stdout(Stdio::piped());
    let broken_away = command.creation_flags(CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB).spawn();
    let mut child = broken_away.or_else(|_| command.creation_flags(CREATE_NO_WINDOW).spawn())?;
    child.wait()?;
    child.stdout.take().ok_or_else(|| io::ErrorKind::BrokenPipe.into())
}

/// Waits for `rest`. Here a pipe wakes nobody unless it is being read.
pub async fn unwatched(output: Output, rest: impl Future<Output = ()>) -> io::Result<Output> {
    rest.await;
    Ok(output)
}

/// The first call of `main`. In a process that [`spawn_detached`] started, it starts the same command again and
/// exits, so that a host's `taskkill /T`, which follows parents, stops short of the new one.
pub fn finish_detaching() -> io::Result<()> {
    if env::var_os(GO_BETWEEN).is_none() {
        return Ok(());
    }
    // A handle that came down from the caller, such as a CI job's pipe, would be held open for hours.
    (4..LAST_HANDLE).step_by(4).map(ptr::without_provenance_mut).for_each(withhold);
    Command::new(env::current_exe()?).args(env::args_os().skip(1)).env_remove(GO_BETWEEN).spawn()?;
    std::process::exit(0)
}

#[expect(unsafe_code, reason = "the standard library cannot stop a handle from being inherited")]
fn withhold(handle: RawHandle) {
    // SAFETY: the call follows no pointer, and only fails for a number that is no handle.
    unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
}

/// Windows has none: a new file inherits its folder's access list.
pub fn file_mask() -> Option<u16> {
    None
}

pub fn set_file_mask(_mask: u16) {}
