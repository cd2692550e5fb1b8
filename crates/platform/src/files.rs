//! Paths, whole-file writes and lock files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The path with its links resolved, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_owned(),
    })
}

/// The path with the home folder in place of a leading `~`.
pub fn expand_home(path: &Path, home: Option<&Path>) -> PathBuf {
    home.zip(path.strip_prefix("~").ok()).map_or_else(|| path.to_owned(), |(home, rest)| home.join(rest))
}

/// Replaces a file in one step, so that a reader never sees half of it. A link to the file stays a link,
/// and the file keeps its permissions. A new file is private.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = real_path(path);
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(contents)?;
    if let Ok(existing) = path.metadata() {
        file.as_file().set_permissions(existing.permissions())?;
    }
    fs_err::rename(file.path(), &path)?;
    file.disable_cleanup(true);
    Ok(())
}

/// Waits until no other process holds the lock at `path`, and holds it for as long as the file stays open.
pub fn lock_file(path: &Path) -> io::Result<std::fs::File> {
    let file = fs_err::File::create(path)?.into_file();
    file.lock()?;
    Ok(file)
}
