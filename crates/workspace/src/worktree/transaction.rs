//! Changes a set of files all or nothing. New content is written aside first and old files are moved aside, so
//! every step is a rename that can be taken back.

use std::fs::{Metadata, Permissions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use tempfile::TempDir;

use crate::files::{self, if_present};
use crate::snapshot::Stamp;
use crate::snapshot::manifest::Kind;
use crate::{Error, Result, platform};

/// Starts the name of the staging folder, which is in the tree because a rename cannot leave its file system.
pub(crate) const STAGING_PREFIX: &str = ".crew-apply-";

pub(super) struct Transaction {
    root: PathBuf,
    staging: Option<TempDir>,
    steps: Vec<Step>,
}

struct Step {
    path: BString,
    /// The file that is there now.
    replaces: Option<Stamp>,
    staged: Option<PathBuf>,
}

enum Done {
    Moved { from: PathBuf, to: PathBuf },
    MadeFolder(PathBuf),
    RemovedFolder(PathBuf, Permissions),
}

impl Transaction {
    pub(super) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), staging: None, steps: Vec::new() }
    }

    pub(super) fn delete(&mut self, path: &[u8], current: Stamp) {
        self.steps.push(Step { path: path.into(), replaces: Some(current), staged: None });
    }

    /// Stages a file with the permissions of `model`, or a link to `content`.
    pub(super) fn write(
        &mut self,
        path: &[u8],
        kind: Kind,
        content: &mut dyn Read,
        model: &Metadata,
        replaces: Option<Stamp>,
    ) -> io::Result<()> {
        let staged = self.staging()?.join(self.steps.len().to_string());
        if kind == Kind::Link {
            let mut target = Vec::new();
            content.read_to_end(&mut target)?;
            platform::symlink(&target.to_path_lossy(), &staged)?;
        } else {
            let mut file = fs_err::File::create(&staged)?;
            io::copy(content, &mut file)?;
            file.set_permissions(platform::permissions_like(model, kind == Kind::Executable))?;
        }
        self.steps.push(Step { path: path.into(), replaces, staged: Some(staged) });
        Ok(())
    }

    fn staging(&mut self) -> io::Result<PathBuf> {
        let make = || tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(&self.root);
        let staging = self.staging.take().map_or_else(make, Ok)?;
        Ok(self.staging.insert(staging).path().to_owned())
    }

    /// Takes every step and then `finish`, or none. Folders that became empty go too, unless `model_tree` has them.
    pub(super) fn commit(mut self, model_tree: &Path, finish: impl FnOnce() -> io::Result<()>) -> Result<()> {
        if self.steps.is_empty() {
            return Ok(finish()?);
        }
        let originals = self.staging().map_err(Error::RolledBack)?.join("originals");
        let mut done = Vec::new();
        let taken = self.steps.iter().try_for_each(|step| step.take(&self.root, &originals, &mut done));
        if let Err(cause) = taken.and_then(|()| finish()) {
            let failures: Vec<_> = done.into_iter().rev().filter_map(|step| step.undo().err()).collect();
            let Some(undo) = failures.into_iter().next() else { return Err(Error::RolledBack(cause)) };
            let _kept = self.staging.map(TempDir::keep);
            return Err(Error::RollbackFailed { cause, undo, originals });
        }
        for step in self.steps.iter().filter(|step| step.staged.is_none()) {
            for parent in files::parents(&step.path).rev() {
                if files::join(model_tree, parent).exists()
                    || fs_err::remove_dir(files::join(&self.root, parent)).is_err()
                {
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Step {
    fn take(&self, root: &Path, originals: &Path, done: &mut Vec<Done>) -> io::Result<()> {
        let changed = |path: &Path| io::Error::other(format!("{} changed meanwhile; apply again", path.display()));
        for parent in files::parents(&self.path).map(|parent| files::join(root, parent)) {
            match if_present(fs_err::symlink_metadata(&parent))? {
                Some(metadata) if metadata.is_dir() => {}
                Some(_) => return Err(changed(&parent)),
                None => {
                    fs_err::create_dir(&parent)?;
                    done.push(Done::MadeFolder(parent));
                }
            }
        }
        let target = files::join(root, &self.path);
        match (if_present(fs_err::symlink_metadata(&target))?, self.replaces) {
            (None, None) => {}
            (Some(metadata), None) if metadata.is_dir() => remove_empty_folders(target.clone(), done)?,
            (Some(metadata), Some(expected)) if Stamp::of(&metadata) == expected => {
                let original = files::join(originals, &self.path);
                files::create_parent(&original)?;
                rename(target.clone(), original, done)?;
            }
            _ => return Err(changed(&target)),
        }
        self.staged.clone().map_or(Ok(()), |staged| rename(staged, target, done))
    }
}

fn rename(from: PathBuf, to: PathBuf, done: &mut Vec<Done>) -> io::Result<()> {
    fs_err::rename(&from, &to)?;
    done.push(Done::Moved { from, to });
    Ok(())
}

fn remove_empty_folders(folder: PathBuf, done: &mut Vec<Done>) -> io::Result<()> {
    for child in fs_err::read_dir(&folder)? {
        let child = child?;
        if child.file_type()?.is_dir() {
            remove_empty_folders(child.path(), done)?;
        }
    }
    let permissions = fs_err::metadata(&folder)?.permissions();
    fs_err::remove_dir(&folder)?;
    done.push(Done::RemovedFolder(folder, permissions));
    Ok(())
}

impl Done {
    fn undo(self) -> io::Result<()> {
        match self {
            Self::Moved { from, to } => fs_err::rename(to, from),
            Self::MadeFolder(folder) => fs_err::remove_dir(folder),
            Self::RemovedFolder(folder, permissions) => {
                fs_err::create_dir(&folder)?;
                fs_err::set_permissions(folder, permissions)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_takes_back_every_kind_of_step() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        fs_err::create_dir_all(path("folder/empty")).unwrap();
        for name in ["edited", "deleted", "folder/inner"] {
            fs_err::write(path(name), name).unwrap();
        }
        let model = fs_err::metadata(path("edited")).unwrap();
        let stamp = |name| Stamp::of(&fs_err::metadata(path(name)).unwrap());

        let mut transaction = Transaction::new(root.path());
        transaction.delete(b"deleted", stamp("deleted"));
        transaction.delete(b"folder/inner", stamp("folder/inner"));
        for (name, replaces) in [("edited", Some(stamp("edited"))), ("folder", None), ("deleted/a/b", None)] {
            transaction.write(name.as_bytes(), Kind::File, &mut &b"new"[..], &model, replaces).unwrap();
        }
        let result = transaction.commit(root.path(), || {
            assert_eq!(fs_err::read(path("deleted/a/b")).unwrap(), b"new");
            Err(io::ErrorKind::StorageFull.into())
        });

        assert!(matches!(result, Err(Error::RolledBack(_))));
        for name in ["edited", "deleted", "folder/inner"] {
            assert_eq!(fs_err::read_to_string(path(name)).unwrap(), name);
        }
        assert!(path("folder/empty").is_dir());
        assert_eq!(fs_err::read_dir(root.path()).unwrap().count(), 3);
    }

    #[test]
    fn a_file_saved_after_planning_is_not_overwritten() {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("file");
        fs_err::write(&file, "old").unwrap();
        let model = fs_err::metadata(&file).unwrap();
        let mut transaction = Transaction::new(root.path());
        transaction.write(b"file", Kind::File, &mut &b"new"[..], &model, Some(Stamp::of(&model))).unwrap();
        fs_err::write(&file, "just saved").unwrap();

        assert!(matches!(transaction.commit(root.path(), || Ok(())), Err(Error::RolledBack(_))));
        assert_eq!(fs_err::read_to_string(file).unwrap(), "just saved");
    }
}
