//! Starting processes apart from their starter, and reading who started whom.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdout, Command, Stdio};

use rustix::fs::Mode;
use tokio::process::ChildStdout as Output;

#[cfg(not(target_os = "linux"))]
pub use crate::process_table::command_line;

/// What a process needs of the environment to run at all.
pub const SYSTEM_VARIABLES: &[&str] = &["HOME"];

/// Keeps the signals that are sent to this process's group from reaching the command.
pub fn in_own_group(command: &mut Command) {
    command.process_group(0);
}

/// Starts a process that is neither in this one's session nor its child, so that a host which kills its own
/// process group or tree leaves it running. Returns its standard output.
#[expect(unsafe_code, reason = "the standard library cannot fork twice")]
pub fn spawn_detached(mut command: Command) -> io::Result<ChildStdout> {
    let detach = || {
        rustix::process::setsid()?;
        // SAFETY: these calls take no pointers and are async-signal-safe, in a child that has one thread.
        unsafe {
            // A descriptor that the caller inherited, such as a CI job's pipe, would be held open for hours.
            #[cfg(target_os = "linux")]
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
            #[cfg(not(target_os = "linux"))]
            for descriptor in 3..libc::getdtablesize().min(4096) {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        }
    };
    // SAFETY: `detach` neither allocates nor takes a lock.
    let mut child = unsafe { command.pre_exec(detach) }.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    child.wait()?;
    child.stdout.take().ok_or_else(|| io::ErrorKind::BrokenPipe.into())
}

/// Waits for `rest`. What the child writes meanwhile does not wake this process.
pub async fn unwatched(output: Output, rest: impl Future<Output = ()>) -> io::Result<Output> {
    let pipe = output.into_owned_fd()?;
    rest.await;
    Output::from_std(pipe.into())
}

/// The first call of `main`. Here [`spawn_detached`] leaves nothing to do.
pub fn finish_detaching() -> io::Result<()> {
    Ok(())
}

/// 0 at the top of the tree, and `None` for a process that is gone.
#[cfg(target_os = "linux")]
pub(crate) fn parent_of(pid: u32) -> Option<u32> {
    let Ok(stat) = std::fs::read(format!("/proc/{pid}/stat")) else {
        // With `hidepid`, the processes of other users, such as the login shell's parent, exist and cannot be read.
        let probe = rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid.try_into().ok()?)?);
        return (probe == Err(rustix::io::Errno::PERM)).then_some(0);
    };
    // The name before the last parenthesis is the process's own choice, and may hold anything.
    let fields = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(fields).ok()?.split_whitespace().nth(1)?.parse().ok()
}

/// A process's arguments, or the title that it has put in their place. `None` when they cannot be read.
#[cfg(target_os = "linux")]
pub fn command_line(pid: u32) -> Option<String> {
    let bytes = fs_err::read(format!("/proc/{pid}/cmdline")).ok()?;
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).replace('\0', " "))
}

/// The permissions that this process withholds from the files that it creates.
pub fn file_mask() -> Option<u16> {
    // The only way to read it is to set it. Meanwhile it is as strict as can be.
    let mask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    rustix::process::umask(mask);
    u64::from(mask.bits()).try_into().ok()
}

#[cfg_attr(target_os = "macos", expect(clippy::useless_conversion, reason = "a mode is wider on Linux"))]
pub fn set_file_mask(mask: u16) {
    rustix::process::umask(Mode::from_bits_truncate(mask.into()));
}
