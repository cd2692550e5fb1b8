//! Finds a repository's folders without starting git.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::files::{is_generated, read_setting};

/// How many directories, nearest first, are searched for nested repositories.
const MAX_SEARCHED_DIRECTORIES: usize = 200;

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the working tree.
    pub root: PathBuf,
    /// Holds this working tree's `HEAD` and index.
    pub git_dir: PathBuf,
    /// Holds the objects, refs and config. It differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

impl Repository {
    /// The innermost repository around `folder`, which is a real path.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// The repository around the real path `directory`, and those near its top. Generated directories are skipped,
    /// because tools delete and clone repositories in them.
    pub fn find_all(directory: &Path) -> Vec<Self> {
        let mut repositories = Vec::from_iter(Self::around(directory));
        let mut pending = VecDeque::from([directory.to_owned()]);
        for _ in 0..MAX_SEARCHED_DIRECTORIES {
            let Some(parent) = pending.pop_front() else { break };
            if parent != directory && is_generated(&parent) {
                continue;
            }
            for entry in fs_err::read_dir(&parent).into_iter().flatten().flatten() {
                if entry.file_name() == ".git" {
                    repositories.extend(Self::at(&parent).filter(|_| parent != directory));
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push_back(entry.path());
                }
            }
        }
        repositories
    }

    pub(crate) fn at(root: &Path) -> Option<Self> {
        let marker = root.join(".git");
        let git_dir = if marker.is_dir() {
            dunce::canonicalize(marker).ok()?
        } else {
            follow(root, read_setting(&marker).strip_prefix(b"gitdir: ")?)?
        };
        let common_dir = follow(&git_dir, &read_setting(&git_dir.join("commondir")))?;
        let is_valid = git_dir.join("HEAD").symlink_metadata().is_ok() && common_dir.join("objects").is_dir();
        is_valid.then(|| Self { root: root.to_owned(), git_dir, common_dir })
    }

    pub(crate) fn uses_sha256(&self) -> bool {
        names_sha256(&read_setting(&self.common_dir.join("config")))
    }
}

/// Whether a config's last `extensions.objectFormat` is `sha256`.
fn names_sha256(config: &[u8]) -> bool {
    let config = config.strip_prefix("\u{feff}".as_bytes()).unwrap_or(config).replace("\r\n", "\n");
    let mut bytes = config.into_iter().chain(*b"\n\n");
    let (mut section, mut entry) = (Vec::new(), Vec::new());
    let (mut is_sha256, mut in_quotes, mut in_comment) = (false, false, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\n' => {
                let format = entry.strip_prefix(b"objectformat=").filter(|_| section == b"[extensions");
                is_sha256 = format.map_or(is_sha256, |format| format == b"sha256");
                (in_quotes, in_comment) = (false, false);
                entry.clear();
            }
            _ if in_comment || byte.is_ascii_whitespace() => {}
            b'\\' => entry.extend(bytes.next().filter(|escaped| *escaped != b'\n')),
            b'"' => in_quotes = !in_quotes,
            b'#' | b';' if !in_quotes => in_comment = true,
            b']' if !in_quotes && entry.starts_with(b"[") => section = std::mem::take(&mut entry),
            _ => entry.push(byte.to_ascii_lowercase()),
        }
    }
    is_sha256
}

/// The folder with the refs and objects of the repository around `folder`, unless it lies inside `folder`.
pub fn outer_git_dir(folder: &Path) -> Option<PathBuf> {
    let folder = crew_platform::real_path(folder);
    Some(Repository::around(&folder)?.common_dir).filter(|common_dir| !common_dir.starts_with(&folder))
}

/// Resolves the path that a pointer file holds.
pub(crate) fn follow(base: &Path, pointer: &[u8]) -> Option<PathBuf> {
    let path = pointer.trim_end_with(|last| matches!(last, '\r' | '\n'));
    dunce::canonicalize(base.join(path.to_path().ok()?)).ok()
}
