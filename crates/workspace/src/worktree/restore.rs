//! Takes back what a check did to a worktree, so that it is not applied as if it were work.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use bstr::{BStr, BString};
use serde::{Deserialize, Serialize};

use super::Worktree;
use super::transaction::Transaction;
use crate::files::{self, if_present};
use crate::snapshot::Ignoring;
use crate::store::{self, Area, Lock};
use crate::{Error, Result, Snapshot, Workspaces};

/// A state of a worktree to return to. It is on disk too, so that a check is undone even if this process dies.
#[derive(Debug)]
pub struct Checkpoint {
    state: State,
    /// Shows that the check is still running.
    _running: Lock,
}

#[derive(Debug, Serialize, Deserialize)]
struct State {
    snapshot: Snapshot,
    ignored: BTreeSet<BString>,
}

impl Workspaces {
    /// Call it before work begins in `folder`, so that undoing a check never undoes that work with it.
    /// Gives the folder that keeps what it has undone.
    pub fn enter(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let below = folder.strip_prefix(self.store.area(Area::Worktrees)).ok();
        let Some(name) = below.and_then(|below| below.iter().next()) else { return Ok(None) };
        let worktree = self.worktree(&name.to_string_lossy())?;
        let undone = worktree.undo_interrupted_check()?;
        worktree.drop_checkpoint().map(|()| undone)
    }
}

impl Worktree {
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let mut record = self.workspaces.record(&self.name)?;
        let (snapshot, found) = self.workspaces.follow(&record.base, Ignoring::AsBefore)?;
        record.unlisted.charge(self.root(), &found)?;
        self.workspaces.save_record(&self.name, &record)?;
        let (state, running) = (State { snapshot, ignored: found.ignored }, Lock::wait_for(&self.check_lock()?)?);
        store::write_atomically(&self.checkpoint_file()?, &store::encode(&state)?)?;
        Ok(Checkpoint { state, _running: running })
    }

    /// Undoes every addition, change and deletion since `checkpoint`. Ignored files stay, but do not count as work.
    pub fn restore(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.return_to(&checkpoint.state)
    }

    /// Leaves whatever the check writes in place.
    pub fn drop_checkpoint(&self) -> Result<()> {
        if_present(fs_err::remove_file(self.checkpoint_file()?))?;
        Ok(())
    }

    /// The worktree as it was before a check that is running or was interrupted.
    pub(super) fn before_check(&self) -> Result<Option<Snapshot>> {
        Ok(self.saved_state()?.map(|state| state.snapshot))
    }

    /// Gives the folder that keeps what was undone, if anything was.
    pub(super) fn undo_interrupted_check(&self) -> Result<Option<PathBuf>> {
        let Some(_alone) = Lock::unless_held(&self.check_lock()?)? else { return Ok(None) };
        let Some(state) = self.saved_state()? else { return Ok(None) };
        // A person may have edited the worktree since, and that cannot be told from the check's doing.
        let (now, mut patch) = (self.workspaces.snapshot_after(&state.snapshot)?, Vec::new());
        self.workspaces.write_patch(&state.snapshot, &now, &mut patch)?;
        let kept = (!patch.is_empty()).then(|| self.new_history());
        if let Some(kept) = &kept {
            store::write_atomically(&kept.join("undone.patch"), &patch)?;
            self.keep_unstored(&state.snapshot, &now, &kept.join("files"))?;
        }
        self.return_to(&state).map(|()| kept).map_err(|error| match error {
            Error::NotRestored(paths) => Error::CheckNotUndone(paths),
            other => other,
        })
    }

    /// Copies the changed files that are too large for a patch.
    fn keep_unstored(&self, before: &Snapshot, now: &Snapshot, folder: &Path) -> Result<()> {
        for delta in self.workspaces.deltas(before, now)? {
            let delta = delta?;
            let [file, copy] = [self.root(), folder].map(|root| files::join(root, &delta.path));
            if delta.new.is_some_and(|new| new.bytes.is_none()) && file.symlink_metadata()?.is_file() {
                fs_err::create_dir_all(copy.parent().unwrap_or(folder))?;
                fs_err::copy(file, copy)?;
            }
        }
        Ok(())
    }

    fn checkpoint_file(&self) -> Result<PathBuf> {
        Ok(self.workspaces.worktree_home(&self.name)?.join("checkpoint"))
    }

    fn check_lock(&self) -> Result<PathBuf> {
        Ok(self.checkpoint_file()?.with_extension("lock"))
    }

    fn saved_state(&self) -> Result<Option<State>> {
        let path = self.checkpoint_file()?;
        let damaged =
            |_| io::Error::other(format!("{} is damaged; delete it to keep the check's edits", path.display()));
        Ok(if_present(fs_err::read(&path))?.map(|bytes| postcard::from_bytes(&bytes).map_err(damaged)).transpose()?)
    }

    fn return_to(&self, checkpoint: &State) -> Result<()> {
        let now = self.workspaces.snapshot_after(&checkpoint.snapshot)?;
        let lost = self.undo(checkpoint, &now).map_err(|error| match error {
            Error::RolledBack(cause) => Error::Io(cause),
            other => other,
        })?;
        let mut record = self.workspaces.record(&self.name)?;
        let (_, found) = self.workspaces.follow(&checkpoint.snapshot, Ignoring::AsBefore)?;
        record.unlisted.excuse(self.root(), &found)?;
        self.workspaces.save_record(&self.name, &record)?;
        self.drop_checkpoint()?;
        if lost.is_empty() { Ok(()) } else { Err(Error::NotRestored(lost)) }
    }

    /// Returns the files that cannot be brought back.
    fn undo(&self, checkpoint: &State, now: &Snapshot) -> Result<Vec<String>> {
        // These only look new, if the check changed the ignore rules.
        let was_ignored =
            |path: &[u8]| files::parents(path).chain([path]).any(|outer| checkpoint.ignored.contains(BStr::new(outer)));
        let plain_file = fs_err::File::create(self.workspaces.worktree_home(&self.name)?.join("plain"))?.metadata()?;
        let (mut transaction, mut lost) = (Transaction::new(self.root()), Vec::new());
        // Deletions come first, because they make way for a file that replaces a folder, or the reverse.
        for is_deletion in [true, false] {
            for delta in self.workspaces.deltas(&checkpoint.snapshot, now)? {
                let delta = delta?;
                let (path, current) = (&delta.path, delta.new.map(|new| new.entry.stamp));
                match (delta.old, current) {
                    (None, Some(current)) if is_deletion && !was_ignored(path) => transaction.delete(path, current),
                    (Some(old), _) if !is_deletion => {
                        let Some(bytes) = old.bytes else {
                            lost.push(files::to_text(path));
                            continue;
                        };
                        let own =
                            files::join(self.root(), path).symlink_metadata().ok().filter(std::fs::Metadata::is_file);
                        let model = own.as_ref().unwrap_or(&plain_file);
                        transaction.write(path, old.entry.kind, &mut bytes.as_slice(), model, current)?;
                    }
                    _ => {}
                }
            }
        }
        transaction.commit(self.caller_root(), || Ok(()))?;
        Ok(lost)
    }
}
