//! What differs between operating systems.

pub(crate) use imp::*;

#[cfg(unix)]
mod imp {
    use std::ffi::OsStr;
    use std::fs::{File, Metadata};
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    use std::path::Path;

    /// Whether commands quoted for `sh` suit programs that use the system's shell, as Grok and claude-hud do.
    pub(crate) const SYSTEM_SHELL_IS_POSIX: bool = true;

    pub(crate) fn is_variable(key: &OsStr, name: &str) -> bool {
        key == name
    }

    pub(crate) fn shell_path(path: &str) -> String {
        path.to_owned()
    }

    pub(crate) fn make_private(folder: &Path) -> std::io::Result<()> {
        fs_err::set_permissions(folder, PermissionsExt::from_mode(0o700))
    }

    /// Only root may give a file away, so a refusal is no reason to stop.
    pub(crate) fn keep_owner(file: &File, old: &Metadata) {
        let _ = fchown(file, Some(old.uid()), Some(old.gid()));
    }
}

#[cfg(windows)]
mod imp {
    use std::ffi::OsStr;
    use std::fs::{File, Metadata};
    use std::path::Path;

    /// `cmd.exe` quotes differently.
    pub(crate) const SYSTEM_SHELL_IS_POSIX: bool = false;

    pub(crate) fn is_variable(key: &OsStr, name: &str) -> bool {
        key.eq_ignore_ascii_case(name)
    }

    /// Claude Code runs the status line with Git Bash.
    pub(crate) fn shell_path(path: &str) -> String {
        path.replace('\\', "/")
    }

    /// A folder in the user's profile inherits the profile's access list.
    #[expect(clippy::unnecessary_wraps, reason = "the Unix side can fail")]
    pub(crate) fn make_private(_folder: &Path) -> std::io::Result<()> {
        Ok(())
    }

    pub(crate) fn keep_owner(_file: &File, _old: &Metadata) {}
}
