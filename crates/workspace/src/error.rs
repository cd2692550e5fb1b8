//! What can go wrong, in words that can be shown to a person as they are.

use std::io;
use std::path::PathBuf;

use crate::{MAX_NEW_FILES, MAX_STORED_BYTES};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "{0} holds more than {MAX_NEW_FILES} files and folders that git neither tracks nor ignores; \
         use a smaller folder, or list generated files in .gitignore"
    )]
    TooManyFiles(PathBuf),
    #[error(
        "{0} is not tracked by git and holds more than {limit} MiB; \
         use a smaller folder, or list large files in .gitignore",
        limit = MAX_STORED_BYTES >> 20
    )]
    TooLarge(PathBuf),
    #[error("the folder {0} is gone, or has been replaced by a file or a link")]
    FolderGone(PathBuf),
    #[error(
        "the snapshot was pruned, by `crew gc` or for its age (see the `retention_days` setting), or crew's state folder is damaged"
    )]
    SnapshotGone,
    #[error("the two snapshots are of different folders")]
    UnrelatedSnapshots,
    #[error("git was not found on PATH outside the project; install it")]
    NoGit,
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error("{0} is not in a git repository, and a worktree needs one; run `git init` there, or work in place")]
    NotARepository(PathBuf),
    #[error("git ignores {0}, so a worktree would not hold it; start from a folder that git tracks")]
    IgnoredFolder(PathBuf),
    #[error("{0} is not UTF-8 text (it may be UTF-16); save it as UTF-8")]
    NotText(PathBuf),
    #[error("{0:?} cannot name a worktree; use 1 to 64 letters, digits, `-` and `_`")]
    BadName(String),
    #[error("a worktree named {0} already exists; apply or discard it first")]
    WorktreeExists(String),
    #[error("there is no worktree named {0}; it may have been applied or discarded")]
    NoWorktree(String),
    /// The paths are relative to the repository's root.
    #[error(
        "nothing was applied, because these files conflict with the working tree: {}. \
         Undo your changes to them and apply again, or merge them by hand from the worktree",
        .0.iter().map(|path| path.escape_debug().to_string()).collect::<Vec<_>>().join(", ")
    )]
    Conflict(Vec<String>),
    #[error(
        "nothing was applied, because these changes are outside the job's folder: {}. \
         A person can apply them with `crew apply` while no other job writes in the repository",
        name_some(.0)
    )]
    OutsideFolder(Vec<String>),
    #[error("the worktree's setup was interrupted, so it holds no work; continue the job, or discard it")]
    SetupUnfinished,
    #[error("crew has no copy of the earlier content of {}", name_some(.0))]
    NotRestored(Vec<String>),
    #[error(
        "a check that was interrupted changed {}, and crew has no copy of the earlier content. \
         Look at the worktree, and try again to go on with it as it is",
        name_some(.0)
    )]
    CheckNotUndone(Vec<String>),
    #[error("nothing was applied: {0}")]
    RolledBack(io::Error),
    #[error("applying failed ({cause}) and could not be undone ({undo}); the original files are in {originals}")]
    RollbackFailed { cause: io::Error, undo: io::Error, originals: PathBuf },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Paths for a message: the first twenty, and how many more there are.
pub fn name_some(paths: &[String]) -> String {
    let (named, rest) = paths.split_at(paths.len().min(20));
    let named = named.iter().map(|path| path.escape_debug().to_string()).collect::<Vec<_>>().join(", ");
    if rest.is_empty() { named } else { format!("{named} and {} more", rest.len()) }
}
