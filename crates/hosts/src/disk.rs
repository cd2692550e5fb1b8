//! Reading and atomically replacing a user's file, through symbolic links.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Error, platform};

/// Operating systems give up after about as many.
const MAX_LINKS: usize = 40;

/// The file's text, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>, Error> {
    let bytes = match fs_err::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    String::from_utf8(bytes).map(Some).map_err(|error| {
        let before = String::from_utf8_lossy(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
        Error::syntax(path, &before, "the file is not saved as UTF-8")
    })
}

/// Whether the file has this text anywhere, whatever state the rest of it is in.
pub(crate) fn contains(path: &Path, text: &str) -> bool {
    fs_err::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

/// Gives the file this text, or removes it. A link stays a link, and its target is what changes.
pub(crate) fn put(path: &Path, text: Option<&str>) -> io::Result<()> {
    let path = follow_links(path);
    let Some(text) = text else { return fs_err::remove_file(path) };
    replace(&path, text)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    for folder in missing_folders(path) {
        fs_err::create_dir_all(&folder)?;
        platform::make_private(&folder)?;
    }
    // A temporary file is private from the start, and a new file stays so.
    let mut file = tempfile::Builder::new().prefix(".crew-").tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = fs_err::metadata(path) {
        platform::keep_owner(file.as_file(), &old);
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs_err::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}

/// The folders that writing this file would create, outermost first.
pub(crate) fn missing_folders(file: &Path) -> Vec<PathBuf> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let mut folders: Vec<_> = file.ancestors().skip(1).take_while(is_missing).map(Path::to_owned).collect();
    folders.reverse();
    folders
}

/// Removes those of the folders that are empty. They are sorted, so that children follow their parents.
pub(crate) fn remove_empty<'a>(folders: impl DoubleEndedIterator<Item = &'a PathBuf>) {
    for folder in folders.rev() {
        let _ = fs_err::remove_dir(folder);
    }
}
