//! A set of changes to one host's files, carried out in full or not at all.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::setup::{Content, File};
use crate::{Error, Host, diff, disk};

/// One file's text before and after; `None` means that it does not exist. The texts may hold the user's secrets.
pub struct Change {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
    pub(crate) kind: Kind,
    /// The strings or lines that a diff may show.
    pub(crate) generated: BTreeSet<String>,
}

/// Whose a file is, which decides how much of it a diff shows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Whole,
    /// Settings that crew shares with the user.
    Shared,
    /// Code or scaffolding, which holds no setting to look over.
    Packaged,
}

impl Change {
    pub(crate) fn packaged(path: PathBuf, before: Option<String>, after: Option<String>) -> Self {
        Self { path, before, after, kind: Kind::Packaged, generated: BTreeSet::new() }
    }

    pub(crate) fn new(file: File, before: Option<String>, after: Option<String>) -> Self {
        let kind = if matches!(file.content, Content::Shared(_)) { Kind::Shared } else { Kind::Whole };
        Self { generated: diff::generated(&file.content), path: file.path, before, after, kind }
    }

    fn check(&self) -> Result<(), Error> {
        if disk::read(&self.path)? != self.before {
            return Err(Error::Raced { path: self.path.clone() });
        }
        // A rename would replace the file whatever its permissions say.
        if fs_err::metadata(&self.path).is_ok_and(|file| file.permissions().readonly()) {
            return Err(Error::ReadOnly { path: self.path.clone() });
        }
        Ok(())
    }
}

/// What an install or uninstall would do to one host.
pub struct Plan {
    pub host: Host,
    /// Empty if there is nothing to do.
    pub changes: Vec<Change>,
    /// Sentences for the person, true both before and after the plan is carried out.
    pub notes: Vec<String>,
    pub(crate) record: Change,
    pub(crate) folders_to_remove: BTreeSet<PathBuf>,
    pub(crate) backups: PathBuf,
}

/// The outcome of a plan that was carried out.
#[derive(Debug)]
pub struct Applied {
    /// The folder with the earlier version of each changed file, if any existed.
    pub backup: Option<PathBuf>,
}

impl Plan {
    /// The changes as a diff that is safe to share: it hides every string that crew did not generate.
    pub fn diff(&self) -> Result<String, Error> {
        self.changes.iter().map(diff::unified).collect()
    }

    /// Backs up, then writes. If a write fails, the files already written are put back.
    pub fn apply(&self) -> Result<Applied, Error> {
        let mut steps: Vec<_> = self.changes.iter().collect();
        if self.record.before != self.record.after {
            // Even after a crash, the record must know every file that holds something of crew's.
            let is_growing = self.record.after.as_ref().map(String::len) > self.record.before.as_ref().map(String::len);
            steps.insert(if is_growing { 0 } else { steps.len() }, &self.record);
        }
        steps.iter().try_for_each(|step| step.check())?;
        let backup = self.back_up()?;
        let new_folders: BTreeSet<_> = steps.iter().flat_map(|step| disk::missing_folders(&step.path)).collect();
        for (index, step) in steps.iter().enumerate() {
            let Err(cause) = disk::put(&step.path, step.after.as_deref()) else { continue };
            let undone = steps[..index].iter().rev().try_for_each(|done| disk::put(&done.path, done.before.as_deref()));
            disk::remove_empty(new_folders.iter());
            return Err(match undone {
                Ok(()) => Error::Io(cause),
                Err(undo) => Error::HalfDone { cause, undo, backups: backup.unwrap_or_else(|| self.backups.clone()) },
            });
        }
        disk::remove_empty(self.folders_to_remove.iter());
        Ok(Applied { backup })
    }

    /// Backups stay out of the host's folders, where it might load them and a dotfiles repository might publish them.
    fn back_up(&self) -> Result<Option<PathBuf>, Error> {
        let mut existing = self.changes.iter().filter(|change| change.before.is_some()).peekable();
        let Some(first) = existing.peek() else { return Ok(None) };
        let holds_all = |folder: &&std::path::Path| self.changes.iter().all(|change| change.path.starts_with(folder));
        let common = first.path.ancestors().skip(1).find(holds_all).map_or(0, |folder| folder.components().count());
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let folder = self.backups.join(format!("{}-{now}", self.host));
        for change in existing {
            let parts = change.path.components().skip(common);
            let relative: PathBuf = parts.filter(|part| matches!(part, std::path::Component::Normal(_))).collect();
            disk::put(&folder.join(relative), change.before.as_deref())?;
        }
        Ok(Some(folder))
    }
}
