//! Files and process trees on Unix.

use std::ffi::OsStr;
use std::fs::{Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use fs_err::os::unix::fs::OpenOptionsExt;
use rustix::fs::OFlags;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::Pipes;
use crate::environment::Environment;
use crate::snapshot::Time;

pub(crate) const NULL_DEVICE: &str = "/dev/null";
const SHELL: &str = "/bin/sh";

pub(crate) fn same_variable(name: &OsStr, wanted: &str) -> bool {
    name == wanted
}

pub(crate) fn hide_window(_: &mut Command) {}

pub(crate) fn open_unfollowed(path: &Path) -> io::Result<fs_err::File> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    fs_err::OpenOptions::new().read(true).custom_flags(flags.bits().cast_signed()).open(path)
}

/// The change time, and the part of the inode's number that git's index keeps.
pub(crate) fn inode(metadata: &Metadata) -> Option<(Time, u32)> {
    let changed =
        Time { seconds: metadata.ctime().try_into().ok()?, nanoseconds: metadata.ctime_nsec().try_into().ok()? };
    Some((changed, (metadata.ino() & u64::from(u32::MAX)).try_into().ok()?))
}

pub(crate) fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

pub(crate) fn permissions_like(model: &Metadata, executable: bool) -> Permissions {
    let mode = model.mode() & 0o777;
    Permissions::from_mode(match (is_executable(model), executable) {
        (false, true) => mode | 0o100 | (mode & 0o044) >> 2,
        (true, false) => mode & !0o111,
        _ => mode,
    })
}

pub(crate) fn make_private(folder: &Path) -> io::Result<()> {
    fs_err::set_permissions(folder, Permissions::from_mode(0o700))
}

pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::symlink(target, link)
}

pub(crate) fn share_file(original: &Path, link: &Path) -> io::Result<()> {
    symlink(original, link)
}

/// The process at the top of a command's tree. A sandbox adds its own program and arguments to it.
pub(crate) fn supervisor(keeper: &Path, environment: &Environment) -> Command {
    let mut command = crew_platform::keeper(keeper);
    command.env_clear().envs(environment.variables());
    command
}

/// A command and all that it starts. Dropping it ends them.
pub(crate) struct ProcessTree(Child);

impl ProcessTree {
    pub(crate) fn spawn(mut keeper: Command, line: &str) -> io::Result<(Self, Pipes)> {
        let (output, output_end) = io::pipe()?;
        keeper.args([SHELL, "-c", "--", line]).stdin(Stdio::null()).stdout(output_end.try_clone()?).stderr(output_end);
        crew_platform::in_own_group(&mut keeper);
        let keeper = keeper.spawn()?;
        let pid = Pid::from_child(&keeper);
        // Without reaping it, so that its id stays its own until the tree is dropped.
        let wait_for_exit = Box::new(move || {
            let exited = || waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            rustix::io::retry_on_intr(exited).ok()??.exit_status()
        });
        Ok((Self(keeper), Pipes { output, wait_for_exit }))
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        crew_platform::dismiss_keeper(self.0.id());
        let _ = self.0.wait();
        crew_platform::sweep_after_keeper(self.0.id());
    }
}
