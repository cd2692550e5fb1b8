//! The Linux backend: mount and PID namespaces, set up by bubblewrap.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{IntoRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crew_core::Environment;
use rustix::fs::{MemfdFlags, memfd_create};

use super::list_directory;
use crate::{PathAccess, SandboxPolicy};

const BASE_OPTIONS: &str = "--ro-bind / / --dev /dev --proc /proc --unshare-pid --new-session --die-with-parent";

/// Root keeps its access to other users' files in the workspace, and CAP_SETFCAP, which a nested user namespace needs.
/// Even without capabilities it could write kernel settings, so those are covered.
const ROOT_OPTIONS: &str = "--cap-drop ALL --cap-add CAP_DAC_OVERRIDE --cap-add CAP_FOWNER --cap-add CAP_CHOWN \
    --cap-add CAP_SETFCAP --ro-bind /proc/sys /proc/sys";

/// A home directory with more entries is not rebuilt, because bubblewrap's start-up time is quadratic in its mounts.
const MAX_HOME_ENTRIES: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Mount {
    ReadOnly,
    Writable,
    /// An empty read-only directory.
    Empty,
    /// An empty writable directory that is discarded with the sandbox.
    Temporary,
    /// A file that cannot be opened.
    Inaccessible,
    /// The symlink itself, in a rebuilt directory.
    Symlink,
    /// A writable copy of the file, in a rebuilt directory.
    Copy,
}

fn list_base_options() -> impl Iterator<Item = &'static str> {
    let root_options = if crate::is_root() { ROOT_OPTIONS } else { "" };
    BASE_OPTIONS.split_whitespace().chain(root_options.split_whitespace())
}

/// The path of a `bwrap` that can create a sandbox, or why there is none.
pub(super) fn probe(environment: &Environment, untrusted_directories: &[&Path]) -> Result<PathBuf, String> {
    let is_trusted = |program: &PathBuf| {
        let paths = [program.clone(), crew_platform::real_path(program)];
        program.is_absolute()
            && !untrusted_directories.iter().any(|root| paths.iter().any(|path| path.starts_with(root)))
    };
    let mut candidates =
        std::env::split_paths(environment.get("PATH").unwrap_or_default()).map(|entry| entry.join("bwrap"));
    let program = candidates
        .find(|program| program.is_file() && is_trusted(program))
        .ok_or("bubblewrap (bwrap) is not installed")?;
    let mut command = Command::new(&program);
    command
        .args(list_base_options())
        .args(["--", "/bin/sh", "-c", ":"])
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::null());
    match command.output() {
        Ok(output) if output.status.success() => Ok(program),
        Ok(output) => {
            Err(format!("bubblewrap does not work here ({})", String::from_utf8_lossy(output.stderr.trim_ascii())))
        }
        Err(error) => Err(format!("bubblewrap does not start ({error})")),
    }
}

pub(super) fn create_command(program: &Path, policy: &SandboxPolicy, arguments: &[OsString]) -> io::Result<Command> {
    // The options go through a descriptor, which keeps process listings readable.
    let mut options = Vec::new();
    let mut add_options =
        |words: &[&OsStr]| options.extend(words.iter().flat_map(|word| word.as_encoded_bytes().iter().chain(b"\0")));
    add_options(&list_base_options().map(OsStr::new).collect::<Vec<_>>());
    let mounts = plan_mounts(policy);
    for (path, mount) in &mounts {
        let destination = path.as_os_str();
        match mount {
            Mount::ReadOnly => add_options(&["--ro-bind-try".as_ref(), destination, destination]),
            Mount::Writable => add_options(&["--bind-try".as_ref(), destination, destination]),
            Mount::Empty | Mount::Temporary => add_options(&["--tmpfs".as_ref(), destination]),
            // Bind mounts are `nodev`, so opening this fails with EACCES.
            Mount::Inaccessible => add_options(&["--ro-bind".as_ref(), "/dev/null".as_ref(), destination]),
            Mount::Symlink if let Ok(target) = path.read_link() => {
                add_options(&["--symlink".as_ref(), target.as_os_str(), destination])
            }
            Mount::Copy if let Ok(file) = File::open(path) => {
                add_options(&["--file".as_ref(), pass_descriptor(file)?.as_ref(), destination])
            }
            Mount::Symlink | Mount::Copy => {}
        }
    }
    // Last, because the mount points inside them have to be created first.
    for (path, _) in mounts.iter().filter(|(_, mount)| **mount == Mount::Empty) {
        add_options(&["--remount-ro".as_ref(), path.as_os_str()]);
    }
    let mut options_file = File::from(memfd_create("bwrap-options", MemfdFlags::CLOEXEC)?);
    options_file.write_all(&options)?;
    options_file.rewind()?;
    let mut command = Command::new(program);
    command.args(["--args", &pass_descriptor(options_file)?, "--"]).args(arguments);
    Ok(command)
}

/// Leaves `file` open across `exec`, and returns its descriptor number.
fn pass_descriptor(file: impl Into<OwnedFd>) -> io::Result<String> {
    let descriptor = file.into();
    rustix::io::fcntl_setfd(&descriptor, rustix::io::FdFlags::empty())?;
    Ok(descriptor.into_raw_fd().to_string())
}

/// The mounts, each before those inside it.
fn plan_mounts(policy: &SandboxPolicy) -> BTreeMap<PathBuf, Mount> {
    let mut mounts = BTreeMap::new();
    let is_home_rebuilt = rebuild_home(policy, &mut mounts);
    for (path, access) in policy.list_rules().filter(|(path, _)| *path != policy.home || !is_home_rebuilt) {
        let Ok(metadata) = path.metadata() else { continue };
        let Some(parent) = path.parent() else { continue };
        let (outer_path, outer_access) = policy.lookup_rule(parent);
        let mount = match access {
            PathAccess::Hidden if outer_access == PathAccess::Hidden || (is_home_rebuilt && parent == policy.home) => {
                continue;
            }
            PathAccess::Hidden if metadata.is_dir() => Mount::Empty,
            PathAccess::Hidden => Mount::Inaccessible,
            PathAccess::ReadOnly => Mount::ReadOnly,
            PathAccess::Writable => Mount::Writable,
        };
        mounts.insert(path.to_owned(), mount);
        if outer_access == PathAccess::Writable && access != PathAccess::Writable {
            // A mount point cannot be renamed, so the path cannot be moved away together with a directory above it.
            for directory in parent.ancestors().take_while(|directory| *directory != outer_path) {
                mounts.entry(directory.to_owned()).or_insert(Mount::Writable);
            }
        }
    }
    mounts.extend(policy.private_directories.iter().map(|directory| (directory.clone(), Mount::Temporary)));
    mounts
}

/// Builds the home directory from its visible entries. A mount over a hidden file would be detached when a program
/// outside the sandbox replaces that file, and could not cover one that is created later.
fn rebuild_home(policy: &SandboxPolicy, mounts: &mut BTreeMap<PathBuf, Mount>) -> bool {
    let entries = list_directory(&policy.home);
    let is_read_only = policy.lookup_rule(&policy.home).1 == PathAccess::ReadOnly;
    if !is_read_only || policy.home.parent().is_none() || !policy.home.is_dir() || entries.len() > MAX_HOME_ENTRIES {
        return false;
    }
    mounts
        .insert(policy.home.clone(), if policy.private_home_file.is_some() { Mount::Temporary } else { Mount::Empty });
    for entry in entries {
        let mount = match policy.lookup_rule(&entry).1 {
            _ if policy.private_home_file.as_ref() == Some(&entry) => Mount::Copy,
            _ if entry.is_symlink() => Mount::Symlink,
            PathAccess::Hidden if policy.has_visible_content(&entry) => Mount::Empty,
            PathAccess::Hidden => continue,
            _ => Mount::ReadOnly,
        };
        mounts.insert(entry, mount);
    }
    true
}
