//! Decides what applying a worktree does to each of the caller's files.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io::{self, Read};
use std::path::Path;

use bstr::{BString, ByteSlice};
use gix_validate::path::component;

use super::transaction::Transaction;
use super::{Record, Setup, Worktree, unlisted};
use crate::diff::merge::{merge, pick};
use crate::diff::{Delta, Version};
use crate::files::{self, if_present};
use crate::snapshot::manifest::{self, Entry, Kind, Manifest};
use crate::snapshot::{self, Ignoring, Stamp};
use crate::{Change, Error, Result, Snapshot, platform};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applied {
    /// The worktree's changes, all of which the caller's working tree now has.
    pub changes: Vec<Change>,
    /// Where the worker's commits are kept: refs under `refs/crew/`, and a folder for each repository that it made.
    pub commits: Vec<String>,
    /// The folder that keeps the edits of an interrupted check, which were undone first.
    pub undone: Option<std::path::PathBuf>,
}

impl Worktree {
    /// Merges the unapplied work into the caller's working tree as uncommitted changes, all or nothing.
    /// The worktree stays, with the ignored files in it.
    pub fn apply(&self) -> Result<Applied> {
        self.apply_under(b"")
    }

    /// As [`Worktree::apply`], but refuses if anything has changed outside [`Worktree::folder`].
    pub fn apply_inside_folder(&self) -> Result<Applied> {
        self.apply_under(&self.place.prefix)
    }

    fn apply_under(&self, prefix: &[u8]) -> Result<Applied> {
        let _lock = self.lock()?;
        files::check_unmoved(self.caller_root())?;
        let outer = self.workspaces.enter(self.caller_root())?;
        let undone = self.undo_interrupted_check()?.or(outer);
        let mut record = self.workspaces.record(&self.name)?;
        if record.setup == Setup::Begun {
            return Err(Error::SetupUnfinished);
        }
        let (now, found) = self.workspaces.follow(&record.base, Ignoring::AsBefore)?;
        if !prefix.is_empty() {
            let paths = self.workspaces.deltas(&record.base, &now)?.map(|delta| Ok(delta?.path));
            let paths: Vec<_> = paths.collect::<Result<_>>()?;
            let outside: Vec<_> =
                paths.iter().filter(|path| !path.starts_with(prefix)).map(|path| files::to_text(path)).collect();
            if !outside.is_empty() {
                return Err(Error::OutsideFolder(outside));
            }
        }
        let (transaction, changes) = self.plan(&record, &now)?;

        let (head, strays) = (self.new_commit(&record)?, self.stray_commits(&record)?);
        let mut commits: Vec<_> =
            head.iter().chain(&strays).map(|commit| self.keep_commit(commit)).collect::<Result<_>>()?;
        record.base_commit = head.unwrap_or(record.base_commit);
        let unlisted = record.unlisted.charge(self.root(), &found)?.clone();
        (record.base, record.was_applied) = (now, true);
        let save = || self.workspaces.save_record(&self.name, &record).map_err(io::Error::other);
        transaction.commit(self.root(), save)?;
        for history in unlisted.iter().filter(|path| unlisted::is_history(path)) {
            commits.push(self.keep_history(history)?.display().to_string());
        }
        Ok(Applied { changes, commits, undone })
    }

    fn plan(&self, record: &Record, now: &Snapshot) -> Result<(Transaction, Vec<Change>)> {
        let store = &self.workspaces.store;
        let mut plan = Plan {
            worktree: self,
            origin: Manifest::load(store, &record.origin)?.entries(store)?,
            was_applied: record.was_applied,
            deleted: HashMap::new(),
            transaction: Transaction::new(self.caller_root()),
        };
        let (mut changes, mut conflicts) = (Vec::new(), Vec::new());
        // Deletions come first, because they make way for a file that replaces a folder, or the reverse.
        for is_deletion in [true, false] {
            for delta in self.workspaces.deltas(&record.base, now)? {
                let delta = delta?;
                if delta.new.is_none() == is_deletion {
                    changes.push(delta.summary());
                    if !plan.add(&delta).map_err(Error::RolledBack)? {
                        conflicts.push(files::to_text(&delta.path));
                    }
                }
            }
        }
        conflicts.sort();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        if conflicts.is_empty() { Ok((plan.transaction, changes)) } else { Err(Error::Conflict(conflicts)) }
    }
}

struct Plan<'a> {
    worktree: &'a Worktree,
    origin: Vec<Entry>,
    was_applied: bool,
    /// The files that will be deleted, by their path in lower case.
    deleted: HashMap<Vec<u8>, Vec<(BString, Stamp)>>,
    transaction: Transaction,
}

/// What the caller has at a path, once the planned deletions are done.
enum Ours {
    Nothing,
    File(Kind, Metadata),
    /// A folder with files in it, a special file, or a parent that is a file or a link.
    Obstacle,
}

impl Plan<'_> {
    /// Returns false for a conflict.
    fn add(&mut self, delta: &Delta) -> io::Result<bool> {
        let path = &delta.path;
        if !self.is_writable(path) {
            return Ok(false);
        }
        let (kind, metadata) = match (self.ours(path)?, &delta.new) {
            (Ours::File(kind, metadata), _) => (kind, metadata),
            (Ours::Nothing, None) => return Ok(true),
            // A file that setup made, and that the caller never had, is simply new to the caller.
            (Ours::Nothing, Some(new))
                if delta.old.is_none() || !self.was_applied && manifest::find(&self.origin, path).is_none() =>
            {
                return self.take(new, None).map(|()| true);
            }
            _ => return Ok(false),
        };
        let stamp = Stamp::of(&metadata);
        let bytes = match snapshot::read_content(&files::join(self.worktree.caller_root(), path), kind) {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => None,
            other => Some(other?),
        };
        let is_unchanged = delta.old.as_ref().is_some_and(|old| match &old.bytes {
            Some(_) => old.entry.kind == kind && old.bytes == bytes,
            None => manifest::find(&self.origin, path).is_some_and(|entry| entry.stamp == stamp),
        });
        let Some(new) = &delta.new else {
            if is_unchanged {
                self.deleted.entry(path.to_lowercase()).or_default().push((path.clone(), stamp));
                self.transaction.delete(path, stamp);
            }
            return Ok(is_unchanged);
        };
        if is_unchanged {
            return self.take(new, Some(&metadata)).map(|()| true);
        }
        let Some((ours, theirs)) = bytes.zip(new.bytes.as_ref()) else {
            return Ok(kind == new.entry.kind && kind != Kind::Link && self.is_already_there(path)?);
        };
        if kind == new.entry.kind && ours == *theirs {
            return Ok(true);
        }
        let merged = delta.old.as_ref().and_then(|old| {
            let kinds = [old.entry.kind, kind, new.entry.kind];
            let merged_kind = pick(&kinds[0], kinds[1], kinds[2]).filter(|_| !kinds.contains(&Kind::Link))?;
            Some((merged_kind, merge(old.bytes.as_ref()?, &ours, theirs)?))
        });
        let Some((merged_kind, merged)) = merged else { return Ok(false) };
        self.transaction.write(path, merged_kind, &mut merged.as_slice(), &metadata, Some(stamp))?;
        Ok(true)
    }

    /// Plans to put the worktree's version in place, keeping the permissions of the file that it replaces.
    fn take(&mut self, new: &Version, ours: Option<&Metadata>) -> io::Result<()> {
        let Entry { path, kind, stamp, .. } = &new.entry;
        let source = files::join(self.worktree.root(), path);
        let theirs = fs_err::symlink_metadata(&source)?;
        if Stamp::of(&theirs) != *stamp {
            return Err(io::Error::other(format!("{} is still being changed; apply again", source.display())));
        }
        let mut content: Box<dyn Read> = match &new.bytes {
            Some(bytes) => Box::new(bytes.as_slice()),
            None => Box::new(files::open_regular(&source)?),
        };
        let model = ours.filter(|ours| ours.is_file()).unwrap_or(&theirs);
        self.transaction.write(path, *kind, &mut content, model, ours.map(Stamp::of))
    }

    /// Compares the two sides of a file that is too large to hold in memory.
    fn is_already_there(&self, path: &[u8]) -> io::Result<bool> {
        let open = |root| files::open_regular(&files::join(root, path));
        let mut sides = [open(self.worktree.caller_root())?, open(self.worktree.root())?];
        loop {
            let mut blocks = [Vec::new(), Vec::new()];
            for (side, block) in sides.iter_mut().zip(&mut blocks) {
                side.take(1 << 20).read_to_end(block)?;
            }
            if blocks[0] != blocks[1] || blocks[0].is_empty() {
                return Ok(blocks[0] == blocks[1]);
            }
        }
    }

    /// False for `.git` under any name that a file system takes for it, and for git's and crew's own data.
    fn is_writable(&self, path: &[u8]) -> bool {
        let options =
            component::Options { protect_windows: platform::HAS_RESERVED_NAMES, protect_hfs: true, protect_ntfs: true };
        let root = self.worktree.caller_root();
        let target = files::join(root, path);
        let reserved = [Path::new(&self.worktree.place.common_dir), &self.worktree.workspaces.store.root];
        path.split_str("/").all(|name| component(name.as_bstr(), None, options).is_ok())
            && !reserved.iter().any(|folder| target.starts_with(folder) && !root.starts_with(folder))
    }

    fn ours(&self, path: &[u8]) -> io::Result<Ours> {
        let inspect = |path: &[u8]| {
            let metadata = if_present(fs_err::symlink_metadata(files::join(self.worktree.caller_root(), path)))?;
            Ok::<_, io::Error>(metadata.filter(|metadata| !self.is_deleted(path, metadata)))
        };
        for parent in files::parents(path) {
            match inspect(&parent[..parent.len() - 1])? {
                None => return Ok(Ours::Nothing),
                Some(metadata) if metadata.is_dir() => {}
                Some(_) => return Ok(Ours::Obstacle),
            }
        }
        let Some(metadata) = inspect(path)? else { return Ok(Ours::Nothing) };
        Ok(match Kind::of(&metadata) {
            Some(kind) => Ours::File(kind, metadata),
            None if metadata.is_dir() && self.will_be_empty(&[path, b"/"].concat())? => Ours::Nothing,
            None => Ours::Obstacle,
        })
    }

    /// The stamp tells whether a name in another case is the same file, as it is on macOS and Windows.
    fn is_deleted(&self, path: &[u8], metadata: &Metadata) -> bool {
        let mut candidates = self.deleted.get(&path.to_lowercase()).into_iter().flatten();
        candidates.any(|(deleted, stamp)| deleted == path || *stamp == Stamp::of(metadata))
    }

    fn will_be_empty(&self, prefix: &[u8]) -> io::Result<bool> {
        for (path, child) in snapshot::list(&files::join(self.worktree.caller_root(), prefix), prefix)? {
            let goes = if path.ends_with(b"/") {
                self.will_be_empty(&path)?
            } else {
                self.is_deleted(&path, &child.metadata()?)
            };
            if !goes {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
