//! An empty directory that exists only so that a read-only mount can cover its path.

use std::fs::File;
use std::path::PathBuf;

/// Any number of sandboxes share one placeholder. The last of them removes it, unless the user has put files in it.
#[derive(Debug)]
pub(crate) struct Placeholder {
    path: PathBuf,
    lock: File,
}

impl Placeholder {
    /// `None` if `path` exists and is not a placeholder.
    #[cfg(unix)]
    pub(crate) fn acquire(path: PathBuf) -> Option<Self> {
        use std::os::unix::fs::{DirBuilderExt, MetadataExt};
        /// The sticky bit distinguishes a placeholder from the user's own empty directory.
        const MARKER: u32 = 0o1000;

        _ = std::fs::DirBuilder::new().mode(0o777 | MARKER).create(&path);
        path.symlink_metadata().ok().filter(|metadata| metadata.is_dir() && metadata.mode() & MARKER != 0)?;
        let lock = File::open(&path).ok()?;
        lock.try_lock_shared().ok()?;
        Some(Self { path, lock })
    }

    #[cfg(not(unix))]
    pub(crate) fn acquire(_path: PathBuf) -> Option<Self> {
        None
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        if self.lock.try_lock().is_ok() {
            _ = fs_err::remove_dir(&self.path);
        }
    }
}
