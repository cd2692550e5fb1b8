//! File calls for trees that somebody else controls, and paths as git spells them: bytes, separated by `/`.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use crate::{Error, Result, platform};

/// Opens a regular file. A link is not followed, and a pipe does not block.
pub(crate) fn open_regular(path: &Path) -> io::Result<fs_err::File> {
    let file = platform::open_unfollowed(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other(format!("{} is not a regular file", path.display())))
    }
}

pub(crate) fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(path)?;
    let mut bytes = Vec::with_capacity(usize::try_from(file.metadata()?.len().min(limit)).unwrap_or(0));
    if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("{} is over {limit} bytes", path.display())));
    }
    Ok(bytes)
}

/// Reads a file such as `.gitignore`. As in git, one that cannot be read says nothing.
pub(crate) fn read_setting(path: &Path) -> Vec<u8> {
    read_regular(path, crate::MAX_FILE_BYTES).unwrap_or_default()
}

pub(crate) fn read_link(path: &Path) -> io::Result<Vec<u8>> {
    Ok(fs_err::read_link(path)?.into_os_string().into_encoded_bytes())
}

/// Turns "there is no such file" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// The real path of a folder that must exist.
pub(crate) fn real_folder(folder: &Path) -> Result<PathBuf> {
    if_present(dunce::canonicalize(folder))?
        .filter(|real| real.is_dir())
        .ok_or_else(|| Error::FolderGone(folder.into()))
}

/// Makes sure that a real path found earlier still leads to a folder, and through no link.
pub(crate) fn check_unmoved(folder: &Path) -> Result<()> {
    if real_folder(folder)? == folder { Ok(()) } else { Err(Error::FolderGone(folder.into())) }
}

/// Removes a tree, read-only folders included.
pub(crate) fn remove_tree(path: &Path) -> io::Result<()> {
    match if_present(fs_err::remove_dir_all(path)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            unlock_folders(path)?;
            fs_err::remove_dir_all(path)
        }
        other => other.map(drop),
    }
}

fn unlock_folders(path: &Path) -> io::Result<()> {
    if fs_err::symlink_metadata(path)?.is_dir() {
        platform::make_private(path)?;
        for child in fs_err::read_dir(path)? {
            unlock_folders(&child?.path())?;
        }
    }
    Ok(())
}

pub(crate) fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs_err::create_dir_all)
}

pub(crate) fn join(root: &Path, relative: &[u8]) -> PathBuf {
    let mut path = root.to_owned();
    path.extend(relative.split_str("/").filter(|name| !name.is_empty()).map(ByteSlice::to_os_str_lossy));
    path
}

/// `prefix` is empty or ends in `/`. The result ends in `/` for a folder, so that paths sort as in git's index.
pub(crate) fn child(prefix: &[u8], name: &OsStr, is_folder: bool) -> BString {
    [prefix, name.as_encoded_bytes(), if is_folder { b"/" } else { b"" }].concat().into()
}

/// The folders that lead to `path`, outermost first, each ending in `/`.
pub(crate) fn parents(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    (0..path.len()).filter(|&at| path[at] == b'/').map(|at| &path[..=at])
}

/// A path in the quoted form that git reads in patches, if it needs quoting.
pub(crate) fn quote(path: &[u8]) -> String {
    let is_plain = |c: char| !c.is_control() && c != '"' && c != '\\';
    if let Some(plain) = path.to_str().ok().filter(|text| text.chars().all(is_plain)) {
        return plain.to_owned();
    }
    let escaped = path.iter().map(|&byte| match byte {
        b'"' | b'\\' | b'\n' | b'\t' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A path as text: itself if it is UTF-8, otherwise quoted.
pub(crate) fn to_text(path: &[u8]) -> String {
    path.to_str().map_or_else(|_| quote(path), str::to_owned)
}

/// Whether a folder is known to be a tool's own: installed packages, or a cache.
pub(crate) fn is_generated(folder: &Path) -> bool {
    ["node_modules", "__pycache__"].iter().any(|name| folder.ends_with(name))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|name| folder.join(name).exists())
}

/// `top` and all that can be seen under it, without following links or entering generated folders.
pub(crate) fn walk(top: &Path) -> impl Iterator<Item = (PathBuf, std::fs::Metadata)> {
    walk_where(top, |folder| !is_generated(folder))
}

pub(crate) fn walk_where(top: &Path, enters: fn(&Path) -> bool) -> impl Iterator<Item = (PathBuf, std::fs::Metadata)> {
    let mut pending = vec![top.to_owned()];
    std::iter::from_fn(move || {
        loop {
            let path = pending.pop()?;
            let Ok(metadata) = path.symlink_metadata() else { continue };
            if metadata.is_dir() && enters(&path) {
                pending.extend(fs_err::read_dir(&path).into_iter().flatten().flatten().map(|child| child.path()));
            }
            return Some((path, metadata));
        }
    })
}
