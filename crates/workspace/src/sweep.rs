//! Freeing the space of what is old, and of what killed processes have left behind.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::store::{self, Area};
use crate::{Result, Workspaces, files};

const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    /// What is older than this goes.
    pub before: SystemTime,
    /// Only measures.
    pub dry_run: bool,
}

impl Sweep {
    pub fn older_than(age: Duration) -> Self {
        Self { before: SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH), dry_run: false }
    }

    /// Removes those of the files and folders that have not been written to since. Returns their size, as every
    /// sweep does.
    pub fn remove_old(self, paths: impl IntoIterator<Item = PathBuf>) -> io::Result<u64> {
        paths.into_iter().filter(|path| self.is_old(path)).map(|path| self.remove(&path)).sum()
    }

    pub(crate) fn is_old(self, path: &Path) -> bool {
        !store::was_written_since(path, self.before)
    }

    pub(crate) fn remove(self, path: &Path) -> io::Result<u64> {
        let bytes = size_of(path);
        if !self.dry_run && path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            files::remove_tree(path)?;
        } else if !self.dry_run {
            files::if_present(fs_err::remove_file(path))?;
        }
        Ok(bytes)
    }
}

fn size_of(path: &Path) -> u64 {
    let files = files::walk_where(path, |_| true).filter(|(_, metadata)| !metadata.is_dir());
    files.map(|(_, metadata)| metadata.len()).sum()
}

impl Workspaces {
    /// Prunes what is older than `days`, unless that was done within a day. One that was cut short is redone.
    pub fn prune_daily(&self, days: u32) -> Result<()> {
        let _alone = self.store.lock("prune")?;
        let (marker, yesterday) = (self.store.root.join("pruned"), Sweep::older_than(DAY));
        if !yesterday.is_old(&marker) {
            return Ok(());
        }
        let sweep = Sweep::older_than(DAY * days);
        let outcome = self.prune_snapshots(sweep).and(self.prune_caches(sweep)).and(self.prune_leftovers(yesterday));
        store::write_atomically(&marker, b"")?;
        outcome.map(drop)
    }

    /// Removes scratch folders, and worktrees that were half made or half removed. No job that began before the
    /// sweep's moment may be running.
    pub fn prune_leftovers(&self, sweep: Sweep) -> Result<u64> {
        let mut bytes = sweep.remove_old(self.store.list(Area::Scratch)?.iter().map(fs_err::DirEntry::path))?;
        for home in self.store.list(Area::Worktrees)? {
            let is_worktree = self.has_worktree(&home.file_name().to_string_lossy());
            if !is_worktree && home.path().is_dir() && sweep.is_old(&home.path()) {
                bytes += size_of(&home.path());
                if !sweep.dry_run {
                    self.remove_unfinished(&home.path())?;
                }
            }
        }
        Ok(bytes)
    }

    /// Removes what applying a worktree has set aside, of which there is no other copy.
    pub fn prune_histories(&self, sweep: Sweep) -> Result<u64> {
        Ok(sweep.remove_old(self.store.list(Area::Histories)?.iter().map(fs_err::DirEntry::path))?)
    }
}
