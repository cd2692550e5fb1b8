//! The state folder: its layout, its locks, and blobs named by their content.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest as _, Sha256};

use crate::files::{self, if_present};
use crate::{Error, Result, platform};

pub(crate) type Digest = [u8; 32];

pub(crate) fn digest(bytes: &[u8]) -> Digest {
    Sha256::digest(bytes).into()
}

/// A file name that stands for a path.
pub(crate) fn key(path: &Path) -> String {
    hex::encode(&digest(path.as_os_str().as_encoded_bytes())[..12])
}

pub(crate) fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_vec(value).map_err(io::Error::other)
}

#[derive(Clone, Copy)]
pub(crate) enum Area {
    /// File contents and lists of files, by digest.
    Blobs,
    /// File contents taken from a repository, by git's id.
    GitBlobs,
    /// Each snapshot's header, by digest.
    Snapshots,
    /// For each folder, the files that had to be read last time.
    Seen,
    Worktrees,
    /// The history of repositories that workers made in worktrees since applied, and edits that were undone.
    Histories,
    Cache,
    /// A temporary folder for each running command.
    Scratch,
    Locks,
    EmptyRepositories,
}

#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub(crate) root: PathBuf,
}

/// Held until it is dropped or the process ends.
#[must_use]
#[derive(Debug)]
pub(crate) struct Lock(std::fs::File);

impl Lock {
    pub(crate) fn wait_for(path: &Path) -> io::Result<Self> {
        let file = lock_file(path)?;
        file.lock().map(|()| Self(file))
    }

    pub(crate) fn unless_held(path: &Path) -> io::Result<Option<Self>> {
        let file = lock_file(path)?;
        match file.try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => Ok(None),
            locked => Ok(locked.map(|()| Some(Self(file)))?),
        }
    }
}

fn lock_file(path: &Path) -> io::Result<std::fs::File> {
    files::create_parent(path)?;
    Ok(fs_err::OpenOptions::new().create(true).truncate(false).read(true).write(true).open(path)?.into_parts().0)
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started has a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

impl Store {
    pub(crate) fn open(root: &Path) -> Result<Self> {
        if !root.is_dir() {
            fs_err::create_dir_all(root)?;
            platform::make_private(root)?;
        }
        Ok(Self { root: files::real_folder(root)? })
    }

    pub(crate) fn area(&self, area: Area) -> PathBuf {
        self.root.join(match area {
            Area::Blobs => "blobs",
            Area::GitBlobs => "git-blobs",
            Area::Snapshots => "snapshots",
            Area::Seen => "seen",
            Area::Worktrees => "worktrees",
            Area::Histories => "histories",
            Area::Cache => "cache",
            Area::Scratch => "tmp",
            Area::Locks => "locks",
            Area::EmptyRepositories => "empty",
        })
    }

    pub(crate) fn path(&self, area: Area, id: &[u8]) -> PathBuf {
        self.area(area).join(hex::encode(id))
    }

    pub(crate) fn list(&self, area: Area) -> io::Result<Vec<fs_err::DirEntry>> {
        if_present(fs_err::read_dir(self.area(area)))?.into_iter().flatten().collect()
    }

    pub(crate) fn put(&self, area: Area, bytes: &[u8]) -> io::Result<Digest> {
        let id = digest(bytes);
        let path = self.path(area, &id);
        // Comparing the length repairs a blob that a power cut left empty.
        if !path.metadata().is_ok_and(|existing| existing.len() == bytes.len() as u64) {
            write_atomically(&path, bytes)?;
        }
        Ok(id)
    }

    pub(crate) fn get(&self, area: Area, id: &Digest) -> Result<Vec<u8>> {
        if_present(fs_err::read(self.path(area, id)))?.filter(|bytes| digest(bytes) == *id).ok_or(Error::SnapshotGone)
    }

    pub(crate) fn decode<T: DeserializeOwned>(&self, area: Area, id: &Digest) -> Result<T> {
        postcard::from_bytes(&self.get(area, id)?).map_err(|_| Error::SnapshotGone)
    }

    pub(crate) fn lock(&self, name: &str) -> io::Result<Lock> {
        Lock::wait_for(&self.area(Area::Locks).join(name))
    }

    pub(crate) fn lock_shared(&self, name: &str) -> io::Result<Lock> {
        let file = lock_file(&self.area(Area::Locks).join(name))?;
        file.lock_shared().map(|()| Lock(file))
    }
}

pub(crate) fn was_written_since(path: &Path, moment: SystemTime) -> bool {
    path.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|written| written >= moment)
}

/// Readers see the old content or the new, never a part. Unlike [`crew_platform::write_atomically`], it replaces a link
/// and does not write where that leads.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    files::create_parent(path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
