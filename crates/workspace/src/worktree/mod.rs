//! Worktrees: linked git worktrees in the state folder, filled with a copy of the caller's files.
//!
//! What crew knows of a worktree is in a record beside it, so nothing that a worker writes in it, its `.git` file
//! included, decides where crew reads or writes.

mod apply;
mod commits;
mod create;
mod include;
mod restore;
mod transaction;
mod unlisted;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use bstr::BString;
use serde::{Deserialize, Serialize};

pub use apply::Applied;
pub use restore::Checkpoint;
pub(crate) use transaction::STAGING_PREFIX;
use unlisted::Unlisted;

use crate::files::{self, if_present};
use crate::git::{self, Git};
use crate::snapshot::Ignoring;
use crate::store::{self, Area, Lock};
use crate::{Access, Error, Result, Snapshot, Workspaces};

const RECORD: &str = "record";

/// A handle on a worktree. Dropping it leaves the worktree as it is; [`Workspaces::worktree`] finds it again.
#[derive(Clone, Debug)]
pub struct Worktree {
    workspaces: Workspaces,
    name: String,
    place: Place,
}

/// What never changes about a worktree.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Place {
    root: OsString,
    /// The caller's folder, relative to either root.
    prefix: BString,
    caller_root: OsString,
    common_dir: OsString,
    /// The name of git's folder for this worktree, in `worktrees` under `common_dir`.
    git_name: String,
    skipped_links: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    place: Place,
    /// The caller's tree when the worktree was made.
    origin: Snapshot,
    /// What differs from this is unapplied work.
    base: Snapshot,
    /// Likewise for commits.
    base_commit: String,
    /// Where the worker's part of the log of `HEAD` begins.
    log_start: usize,
    unlisted: Unlisted,
    setup: Setup,
    was_applied: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Setup {
    NotBegun,
    Begun,
    Finished,
}

/// What would be lost with a worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Leftovers {
    /// Whether there are changes to apply, or `HEAD` has moved.
    pub has_changes: bool,
    /// Commits that `HEAD` has left behind, and that no ref leads to.
    pub stray_commits: Vec<String>,
    /// The `.git` folders of the repositories that the worker made.
    pub histories: Vec<String>,
    /// The ignored files and folders that the worker wrote to, except for packages and caches. They are never applied.
    pub ignored: Vec<String>,
}

impl Leftovers {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Workspaces {
    /// Finds a worktree that [`Workspaces::create_worktree`] made, in any process.
    pub fn worktree(&self, name: &str) -> Result<Worktree> {
        Ok(Worktree { workspaces: self.clone(), name: name.to_owned(), place: self.record(name)?.place })
    }

    /// Every worktree in the state folder.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let names = self.store.list(Area::Worktrees)?.into_iter().map(|entry| entry.file_name());
        let found = names.map(|name| self.worktree(&name.to_string_lossy()));
        found.filter(|result| !matches!(result, Err(Error::NoWorktree(_) | Error::BadName(_)))).collect()
    }

    /// False also for one that was never finished.
    pub fn has_worktree(&self, name: &str) -> bool {
        self.worktree_home(name).is_ok_and(|home| home.join(RECORD).try_exists().unwrap_or(true))
    }

    /// Deletes a worktree with any work in it, or what there is of one that was never finished.
    pub fn discard(&self, name: &str) -> Result<()> {
        match self.worktree(name) {
            Err(Error::NoWorktree(_)) => Ok(self.remove_unfinished(&self.worktree_home(name)?)?),
            found => found?.remove(),
        }
    }

    /// The root of each worktree, and the snapshot that it was made from.
    pub(crate) fn worktree_origins(&self) -> Result<(Vec<OsString>, Vec<Snapshot>)> {
        let origin = |worktree: Worktree| Ok((worktree.place.root, self.record(&worktree.name)?.origin));
        self.worktrees()?.into_iter().map(origin).collect()
    }

    /// The folder that holds a worktree and its record.
    fn worktree_home(&self, name: &str) -> Result<PathBuf> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if (1..=64).contains(&name.len()) && name.chars().all(is_allowed) {
            Ok(self.store.area(Area::Worktrees).join(name))
        } else {
            Err(Error::BadName(name.to_owned()))
        }
    }

    fn record(&self, name: &str) -> Result<Record> {
        let path = self.worktree_home(name)?.join(RECORD);
        let bytes = if_present(fs_err::read(&path))?.ok_or_else(|| Error::NoWorktree(name.to_owned()))?;
        let damaged =
            |_| io::Error::other(format!("{} is damaged; the worktree's files are beside it", path.display()));
        Ok(postcard::from_bytes(&bytes).map_err(damaged)?)
    }

    fn save_record(&self, name: &str, record: &Record) -> Result<()> {
        Ok(store::write_atomically(&self.worktree_home(name)?.join(RECORD), &store::encode(record)?)?)
    }

    /// Git stumbles over worktrees that are half made or half removed.
    fn lock_worktree_list(&self, common_dir: &Path) -> io::Result<Lock> {
        self.store.lock(&format!("worktrees-{}", store::key(common_dir)))
    }
}

/// The lock that an apply holds alone, and that those who copy the caller's files share.
fn files_lock(caller_root: &Path) -> String {
    format!("files-{}", store::key(caller_root))
}

impl Worktree {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The top of the worktree.
    pub fn root(&self) -> &Path {
        Path::new(&self.place.root)
    }

    /// The counterpart of the folder that the worktree was made from.
    pub fn folder(&self) -> PathBuf {
        files::join(self.root(), &self.place.prefix)
    }

    /// The top of the working tree that [`Worktree::apply`] writes to.
    pub fn caller_root(&self) -> &Path {
        Path::new(&self.place.caller_root)
    }

    /// The links that `.worktreeinclude` lists but that were not copied, because they lead out of the repository.
    pub fn skipped_links(&self) -> &[String] {
        &self.place.skipped_links
    }

    /// Whether [`Worktree::finish_setup`] was reached. If not, no worker has been in the worktree.
    pub fn is_set_up(&self) -> Result<bool> {
        Ok(self.workspaces.record(&self.name)?.setup == Setup::Finished)
    }

    /// Call it before a setup command. Until [`Worktree::finish_setup`], nothing can be applied.
    pub fn begin_setup(&self) -> Result<()> {
        self.workspaces.save_record(&self.name, &Record { setup: Setup::Begun, ..self.workspaces.record(&self.name)? })
    }

    /// Declares that the worktree is ready for a worker, and that what a setup command wrote is not work.
    pub fn finish_setup(&self) -> Result<()> {
        let mut record = self.workspaces.record(&self.name)?;
        if record.setup == Setup::Begun {
            let (base, found) = self.workspaces.follow(&record.base, Ignoring::AsNow)?;
            record.unlisted.excuse(self.root(), &found)?;
            (record.base, record.log_start) = (base, self.head_log().len());
            if let Some(commit) = self.new_commit(&record)? {
                record.base_commit = commit;
            }
        }
        self.workspaces.save_record(&self.name, &Record { setup: Setup::Finished, ..record })
    }

    /// Records the whole worktree as it would be applied now. Use it in place of [`Workspaces::snapshot`], which
    /// would read every file.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.before_check()?.map_or_else(|| self.workspaces.snapshot_after(&self.base()?), Ok)
    }

    /// The state after creation, setup or the last apply. What differs from it is unapplied work.
    pub fn base(&self) -> Result<Snapshot> {
        Ok(self.workspaces.record(&self.name)?.base)
    }

    /// The work that has not been applied.
    pub fn leftovers(&self) -> Result<Leftovers> {
        let mut record = self.workspaces.record(&self.name)?;
        let (now, found) = self.workspaces.follow(&record.base, Ignoring::AsBefore)?;
        let has_changes = self.workspaces.deltas(&record.base, &now)?.next().transpose()?.is_some();
        let unlisted = record.unlisted.charge(self.root(), &found)?.iter().map(|path| files::to_text(path));
        let (histories, ignored) = unlisted.partition(|path| unlisted::is_history(path.as_bytes()));
        Ok(Leftovers {
            has_changes: has_changes || self.new_commit(&record)?.is_some(),
            stray_commits: self.stray_commits(&record)?,
            histories,
            ignored,
        })
    }

    /// Deletes the worktree, with any work in it. It needs no git, and succeeds if the worktree is already gone.
    pub fn remove(&self) -> Result<()> {
        let _lock = self.lock()?;
        let git_dir = self.git_dir();
        // After a `git worktree prune`, git may have given the name to another worktree.
        let pointer = files::read_setting(&git_dir.join("gitdir"));
        // A removal that was cut short may have taken the pointer already.
        if pointer.is_empty() || git::follow(&git_dir, &pointer).is_none_or(|marker| marker.starts_with(self.root())) {
            self.workspaces.unregister(Path::new(&self.place.common_dir), &git_dir)?;
        }
        for folder in [self.root(), &self.folder()] {
            for access in [Access::ReadOnly, Access::Workspace] {
                files::remove_tree(&self.workspaces.cargo_target(Path::new(&self.place.common_dir), folder, access))?;
            }
        }
        // Moved aside first: applying a worktree that is half deleted would delete the caller's files.
        let aside = self.workspaces.store.area(Area::Worktrees).join(format!("{}.removed", self.name));
        files::remove_tree(&aside)?;
        if_present(fs_err::rename(self.workspaces.worktree_home(&self.name)?, &aside))?;
        Ok(files::remove_tree(&aside)?)
    }

    fn lock(&self) -> io::Result<Lock> {
        self.workspaces.store.lock(&files_lock(self.caller_root()))
    }

    fn git_dir(&self) -> PathBuf {
        Path::new(&self.place.common_dir).join("worktrees").join(&self.place.git_name)
    }
}

fn resolve(git: &Git<'_>, reference: &str) -> Result<Option<String>> {
    let commit = git.query(&["rev-parse", "--quiet", "--verify", &format!("{reference}^{{commit}}")])?;
    Ok(commit.map(|id| String::from_utf8_lossy(&id).into_owned()))
}
