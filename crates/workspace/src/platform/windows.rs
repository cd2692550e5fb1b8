//! Files and process trees on Windows.

use std::ffi::OsStr;
use std::fs::{Metadata, Permissions};
use std::io;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::path::Path;
use std::process::{Command, Stdio};

use fs_err::os::windows::fs::OpenOptionsExt;

use super::Pipes;
use crate::environment::Environment;
use crate::snapshot::Time;

pub(crate) const NULL_DEVICE: &str = "/dev/null";
const FILE_FLAG_OPEN_REPARSE_POINT: u32 = 0x0020_0000;

pub(crate) fn same_variable(name: &OsStr, wanted: &str) -> bool {
    name.eq_ignore_ascii_case(wanted)
}

pub(crate) fn hide_window(command: &mut Command) {
    crew_platform::in_own_group(command);
}

pub(crate) fn open_unfollowed(path: &Path) -> io::Result<fs_err::File> {
    fs_err::OpenOptions::new().read(true).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path)
}

pub(crate) fn inode(_: &Metadata) -> Option<(Time, u32)> {
    None
}

pub(crate) fn is_executable(_: &Metadata) -> bool {
    false
}

pub(crate) fn permissions_like(model: &Metadata, _executable: bool) -> Permissions {
    model.permissions()
}

/// A folder in the user's profile is private already.
#[expect(clippy::unnecessary_wraps, reason = "it can fail on Unix")]
pub(crate) fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    if link.parent().is_some_and(|folder| folder.join(target).is_dir()) {
        fs_err::os::windows::fs::symlink_dir(target, link)
    } else {
        fs_err::os::windows::fs::symlink_file(target, link)
    }
}

/// A symbolic link needs a privilege, and a hard link would let writes through to the original.
pub(crate) fn share_file(original: &Path, link: &Path) -> io::Result<()> {
    fs_err::copy(original, link).map(drop)
}

/// The process at the top of a command's tree, with the shell that it keeps.
pub(crate) fn supervisor(keeper: &Path, environment: &Environment) -> Command {
    let mut command = crew_platform::kept(keeper, environment.path("ComSpec").unwrap_or_else(|| "cmd.exe".into()));
    command.env_clear().envs(environment.variables());
    command
}

/// A command and all that it starts. Dropping it ends them.
pub(crate) struct ProcessTree {
    keeper: u32,
    /// Keeps the id from going to another process.
    _handle: OwnedHandle,
}

impl ProcessTree {
    pub(crate) fn spawn(mut keeper: Command, line: &str) -> io::Result<(Self, Pipes)> {
        let (output, output_end) = io::pipe()?;
        keeper.args(crew_platform::SHELL_SWITCHES).arg(line);
        keeper.stdin(Stdio::null()).stdout(output_end.try_clone()?).stderr(output_end);
        crew_platform::in_own_group(&mut keeper);
        let mut keeper = keeper.spawn()?;
        let tree = Self { keeper: keeper.id(), _handle: keeper.as_handle().try_clone_to_owned()? };
        Ok((tree, Pipes { output, wait_for_exit: Box::new(move || keeper.wait().ok()?.code()) }))
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        crew_platform::dismiss_keeper(self.keeper);
    }
}
