//! Reverts changes to protected paths that the backend could not prevent.
//!
//! A mount needs an existing path and does not cover a symlink, and Landlock cannot exclude a path from a writable
//! directory. The monitor compares such paths with their initial state. It moves what it finds, and deletes nothing.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crew_core::SandboxKind;
use crew_platform::real_path;

use crate::Confinement;
use crate::backend::{get_file_id, list_directory};

/// Larger files are compared by size and modification time, and cannot be restored.
const MAX_COPIED_BYTES: u64 = 256 * 1024;
/// The depth to which a protected directory is compared. Deeper levels hold data such as git objects and packages.
const MAX_DEPTH: usize = 1;
/// A deeper tree of empty directories counts as a change.
const MAX_EMPTY_DEPTH: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Violation {
    /// The path was created or changed. That version is now at `saved_as`.
    Reverted {
        path: PathBuf,
        saved_as: PathBuf,
    },
    RevertFailed {
        path: PathBuf,
        reason: String,
    },
    /// A program outside the sandbox replaced the path, which detached its read-only mount.
    Unmounted {
        path: PathBuf,
    },
}

#[derive(Debug, PartialEq)]
enum PathState {
    Missing,
    /// Covered by a read-only mount, for as long as the file id stays the same.
    Mounted(Option<(u64, Option<SystemTime>)>),
    Symlink(PathBuf),
    File(Vec<u8>, Permissions),
    LargeFile(u64, Option<SystemTime>),
    Directory(BTreeMap<PathBuf, PathState>),
    /// A special file, or a directory below [`MAX_DEPTH`].
    Opaque,
}

#[derive(Debug)]
pub struct ProtectedPathMonitor {
    initial_states: BTreeMap<PathBuf, PathState>,
    quarantine_directory: PathBuf,
}

impl ProtectedPathMonitor {
    /// `quarantine_directory` is created when it is first needed.
    pub fn new(confinement: &Confinement, quarantine_directory: PathBuf) -> Self {
        let kind = confinement.get_sandbox().map(|sandbox| sandbox.get_backend().get_kind());
        // Seatbelt matches by path, so it needs no monitor.
        let policy = confinement.get_policy().filter(|_| kind != Some(SandboxKind::Seatbelt));
        let paths = policy.into_iter().flat_map(|policy| &policy.protected_paths);
        let initial_states =
            paths.map(|path| (path.clone(), read_initial_state(path, kind == Some(SandboxKind::Bubblewrap))));
        Self { initial_states: initial_states.collect(), quarantine_directory }
    }

    /// Takes the current state as the initial one, after a step that the user approved.
    pub fn accept_changes(&mut self) {
        for (path, state) in &mut self.initial_states {
            // A file that the step created or replaced has no mount, so its content has to be compared.
            if *state != PathState::Mounted(get_file_id(path)) {
                *state = read_state(path, MAX_DEPTH);
            }
        }
    }

    pub fn revert_changes(&mut self) -> Vec<Violation> {
        let mut violations = Vec::new();
        for (path, initial_state) in &mut self.initial_states {
            if let PathState::Mounted(file_id) = initial_state {
                let current_id = get_file_id(path);
                if current_id.is_none() {
                    *initial_state = PathState::Missing;
                } else if std::mem::replace(file_id, current_id) != current_id {
                    violations.push(Violation::Unmounted { path: path.clone() });
                }
            } else {
                revert_path(path, initial_state, MAX_DEPTH, &self.quarantine_directory, &mut violations);
            }
        }
        violations
    }
}

fn read_initial_state(path: &Path, has_mounts: bool) -> PathState {
    match path.symlink_metadata() {
        Ok(metadata) if has_mounts && !metadata.is_symlink() => PathState::Mounted(get_file_id(path)),
        _ => read_state(path, MAX_DEPTH),
    }
}

fn read_state(path: &Path, depth: usize) -> PathState {
    let Ok(metadata) = path.symlink_metadata() else { return PathState::Missing };
    if let Ok(target) = path.read_link() {
        PathState::Symlink(target)
    } else if metadata.is_dir() && depth > 0 {
        let entries = list_directory(path).into_iter().map(|entry| {
            let state = read_state(&entry, depth - 1);
            (entry, state)
        });
        PathState::Directory(entries.collect())
    } else if metadata.is_file() && metadata.len() > MAX_COPIED_BYTES {
        PathState::LargeFile(metadata.len(), metadata.modified().ok())
    } else if metadata.is_file()
        && let Ok(content) = fs_err::read(path)
    {
        PathState::File(content, metadata.permissions())
    } else {
        PathState::Opaque
    }
}

fn revert_path(
    path: &Path,
    initial_state: &PathState,
    depth: usize,
    quarantine_directory: &Path,
    violations: &mut Vec<Violation>,
) {
    let current_state = read_state(path, depth);
    match (initial_state, &current_state) {
        _ if *initial_state == current_state => {}
        // An agent's own sandbox creates empty mount points while a command runs. An empty `commondir` breaks git.
        (PathState::Missing, _) if has_no_content(path, MAX_EMPTY_DEPTH) && !path.ends_with("commondir") => {}
        (PathState::LargeFile(..) | PathState::Opaque, _) => {
            violations
                .push(Violation::RevertFailed { path: path.to_owned(), reason: "crew has no copy of it".to_owned() });
        }
        (PathState::Directory(initial_entries), PathState::Directory(current_entries)) => {
            let added_entries = current_entries.keys().filter(|entry| !initial_entries.contains_key(*entry));
            for entry in initial_entries.keys().chain(added_entries) {
                let state = initial_entries.get(entry).unwrap_or(&PathState::Missing);
                revert_path(entry, state, depth - 1, quarantine_directory, violations);
            }
        }
        _ => {
            let reverted = quarantine_path(path, quarantine_directory).and_then(|saved_as| {
                match restore_state(path, initial_state) {
                    Ok(()) => Ok(saved_as),
                    Err(error) => {
                        Err(io::Error::other(format!("{error}; the changed version is {}", saved_as.display())))
                    }
                }
            });
            let path = path.to_owned();
            violations.push(match reverted {
                Ok(saved_as) => Violation::Reverted { path, saved_as },
                Err(error) => Violation::RevertFailed { path, reason: error.to_string() },
            });
        }
    }
}

/// Whether `path` is an empty file, or a directory with only such files and directories down to `depth`.
fn has_no_content(path: &Path, depth: usize) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| {
        let is_entry_empty = |entry: std::fs::DirEntry| has_no_content(&entry.path(), depth - 1);
        let is_tree_empty =
            || path.read_dir().is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_entry_empty)));
        metadata.is_file() && metadata.len() == 0 || metadata.is_dir() && depth > 0 && is_tree_empty()
    })
}

/// Moves `path` into a new subdirectory of `quarantine_directory`, or into one beside it on another file system.
fn quarantine_path(path: &Path, quarantine_directory: &Path) -> io::Result<PathBuf> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    if real_path(parent) != parent {
        return Err(io::Error::other(format!("{} was replaced by a symlink", parent.display())));
    }
    fs_err::create_dir_all(quarantine_directory)?;
    let move_into = |directory: &Path| {
        let container = tempfile::TempDir::with_prefix_in("crew-denied-", directory)?;
        match fs_err::rename(path, container.path().join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(container.keep().join(name)),
        }
    };
    move_into(quarantine_directory).or_else(|_| move_into(parent))
}

fn restore_state(path: &Path, state: &PathState) -> io::Result<()> {
    match state {
        PathState::Missing => Ok(()),
        #[cfg(unix)]
        PathState::Symlink(target) => fs_err::os::unix::fs::symlink(target, path),
        PathState::File(content, permissions) => {
            // `create_new` does not follow a symlink that the worker creates in the meantime.
            let mut file = fs_err::File::create_new(path)?;
            file.set_permissions(permissions.clone())?;
            io::Write::write_all(&mut file, content)
        }
        PathState::Directory(entries) => {
            fs_err::create_dir(path)?;
            entries.iter().try_for_each(|(entry, state)| restore_state(entry, state))
        }
        _ => Err(io::Error::other("crew has no copy of its earlier content")),
    }
}
