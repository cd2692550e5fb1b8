//! The directory that holds one sandbox's own files.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Once;
use std::time::Duration;

use tempfile::TempDir;

use crate::backend::list_directory;

/// A younger directory may not be locked yet.
const MIN_ABANDONED_AGE: Duration = Duration::from_mins(1);

/// Removed when it is dropped. It is locked until then, which distinguishes it from one whose process was killed.
#[derive(Debug)]
pub(crate) struct ScratchDirectory {
    directory: TempDir,
    _lock: File,
}

impl ScratchDirectory {
    /// The first call in a process also removes the abandoned directories in `parent`.
    pub(crate) fn create(parent: &Path) -> io::Result<Self> {
        static CLEAN_UP: Once = Once::new();
        CLEAN_UP.call_once(|| remove_abandoned_directories(parent));
        fs_err::create_dir_all(parent)?;
        let directory = TempDir::new_in(crew_platform::real_path(parent))?;
        let lock = File::open(directory.path())?;
        lock.lock()?;
        Ok(Self { directory, _lock: lock })
    }

    pub(crate) fn get_path(&self) -> &Path {
        self.directory.path()
    }
}

fn remove_abandoned_directories(parent: &Path) {
    for path in list_directory(parent) {
        let age = path.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
        if age > Some(MIN_ABANDONED_AGE) && File::open(&path).is_ok_and(|directory| directory.try_lock().is_ok()) {
            _ = fs_err::remove_dir_all(path);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_an_old_unlocked_directory_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let in_use = ScratchDirectory::create(parent.path()).unwrap();
        let [abandoned, new] = [(); 2].map(|()| TempDir::new_in(parent.path()).unwrap());
        for path in [in_use.get_path(), abandoned.path()] {
            File::open(path).unwrap().set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
        }
        remove_abandoned_directories(parent.path());
        assert_eq!([in_use.get_path(), abandoned.path(), new.path()].map(Path::exists), [true, false, true]);
    }
}
