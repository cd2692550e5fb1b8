//! The operating system mechanisms that enforce a policy.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod seatbelt;

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crew_core::{Environment, SandboxKind};
use serde::{Deserialize, Serialize};

use crate::sandbox::LaunchSpec;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Backend {
    Bubblewrap { program: PathBuf },
    Landlock,
    Seatbelt,
}

impl Backend {
    /// The strongest backend that works here, or why none does. Programs in `untrusted_directories` are not used.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only bubblewrap is searched on PATH"))]
    pub fn detect(environment: &Environment, untrusted_directories: &[&Path]) -> Result<Self, String> {
        cfg_select! {
            target_os = "linux" => match bubblewrap::probe(environment, untrusted_directories) {
                Ok(program) => Ok(Self::Bubblewrap { program }),
                Err(_) if landlock::is_supported() => Ok(Self::Landlock),
                Err(reason) => Err(format!("{reason}, and Landlock is disabled or older than Linux 6.2")),
            },
            target_os = "macos" => seatbelt::probe().map(|()| Self::Seatbelt),
            _ => Err("crew has no sandbox for this operating system".to_owned()),
        }
    }

    pub fn get_kind(&self) -> SandboxKind {
        match self {
            Self::Bubblewrap { .. } => SandboxKind::Bubblewrap,
            Self::Landlock => SandboxKind::Landlock,
            Self::Seatbelt => SandboxKind::Seatbelt,
        }
    }

    /// Landlock forbids the mounts that agents' sandboxes need, and Seatbelt profiles do not nest.
    pub(crate) fn supports_nesting(&self) -> bool {
        matches!(self, Self::Bubblewrap { .. })
    }
}

#[cfg(unix)]
pub(crate) fn execute(spec: &LaunchSpec, arguments: &[OsString]) -> io::Result<Infallible> {
    use std::os::unix::process::CommandExt;

    let mut command: std::process::Command = match &spec.backend {
        #[cfg(target_os = "linux")]
        Backend::Bubblewrap { program } => bubblewrap::create_command(program, &spec.policy, arguments)?,
        #[cfg(target_os = "linux")]
        Backend::Landlock => landlock::restrict_process(spec, arguments)?,
        #[cfg(target_os = "macos")]
        Backend::Seatbelt => seatbelt::create_command(&spec.policy, arguments),
        other => return Err(io::Error::other(format!("{} is not available on this system", other.get_kind()))),
    };
    for (name, value) in std::env::vars_os() {
        if spec.policy.is_withheld(&name.to_string_lossy(), &value.to_string_lossy()) {
            command.env_remove(name);
        }
    }
    command.envs(spec.policy.variables.iter().cloned());
    if !spec.policy.allows_signing() {
        // With `commit.gpgsign` on, every commit would fail on the hidden keys.
        let inherited = std::env::var("GIT_CONFIG_PARAMETERS").unwrap_or_default();
        command.env(
            "GIT_CONFIG_PARAMETERS",
            format!("{inherited} 'commit.gpgsign=false' 'tag.gpgsign=false'").trim_start(),
        );
    }
    Err(command.exec())
}

#[cfg(not(unix))]
pub(crate) fn execute(_spec: &LaunchSpec, _arguments: &[OsString]) -> io::Result<Infallible> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The sorted entries of `directory`. Empty if it cannot be read.
pub(crate) fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries
}

/// Changes when `path` is replaced. Inode numbers are reused, so the creation time is part of it.
pub(crate) fn get_file_id(path: &Path) -> Option<(u64, Option<std::time::SystemTime>)> {
    let metadata = path.symlink_metadata().ok()?;
    let inode = cfg_select! {
        unix => std::os::unix::fs::MetadataExt::ino(&metadata),
        _ => 0,
    };
    Some((inode, metadata.created().ok()))
}
