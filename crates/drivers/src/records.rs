//! Small JSON files that drivers keep in their private folder, one subfolder for each kind.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) fn new_id() -> io::Result<String> {
    Ok(format!("{:016x}", getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?))
}

pub(crate) fn path(folder: &Path, kind: &str, id: &str) -> PathBuf {
    folder.join(kind).join(format!("{id}.json"))
}

pub(crate) fn all(folder: &Path, kind: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let files = fs_err::read_dir(folder.join(kind)).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "json"))
}

pub(crate) fn read<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs_err::read(file)?)?)
}

pub(crate) fn write(file: &Path, value: &impl Serialize) -> io::Result<()> {
    file.parent().map_or(Ok(()), crew_platform::create_private_dir)?;
    crew_platform::write_atomically(file, &serde_json::to_vec(value)?)
}

pub(crate) fn remove_if_older(file: &Path, age: Duration) {
    let changed = fs_err::metadata(file).and_then(|meta| meta.modified());
    if changed.is_ok_and(|changed| changed.elapsed().is_ok_and(|elapsed| elapsed > age)) {
        // What cannot be removed now is tried again next time.
        _ = fs_err::remove_file(file);
    }
}
