//! The plugin's folder, which is all crew's: it is made to hold this version's files and no others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::context::Launch;
use crate::{Change, Error, disk};

pub(super) const NAME: &str = "dsh-crew-plugin";

/// The plugin as an npm package: each file's path, with `/` between folders, and its text.
pub const DSH_PLUGIN_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/dsh_plugin.rs"));

fn modules(home: &Path) -> PathBuf {
    home.join("profiles").join("node_modules")
}

pub(super) fn write(home: &Path, launch: &Launch) -> Result<Vec<Change>, Error> {
    let folder = modules(home).join(NAME);
    let place = |name: &str| name.split('/').fold(folder.clone(), |path, part| path.join(part));
    let mut wanted: BTreeMap<_, _> = Contents::of(&folder)?.files.into_iter().map(|path| (path, None)).collect();
    wanted.extend(DSH_PLUGIN_FILES.iter().map(|(name, text)| (place(name), Some((*text).to_owned()))));
    let binary = json!({ "program": launch.program, "home": launch.crew_home });
    wanted.insert(place("crew.json"), Some(format!("{binary:#}\n")));
    changes(wanted)
}

/// The changes, and the folders that they may leave empty.
pub(super) fn remove(home: &Path) -> Result<(Vec<Change>, BTreeSet<PathBuf>), Error> {
    let Contents { files, mut folders } = Contents::of(&modules(home).join(NAME))?;
    if !files.is_empty() {
        folders.insert(modules(home));
    }
    Ok((changes(files.into_iter().map(|path| (path, None)))?, folders))
}

fn changes(wanted: impl IntoIterator<Item = (PathBuf, Option<String>)>) -> Result<Vec<Change>, Error> {
    let mut changes = Vec::new();
    for (path, after) in wanted {
        let before = disk::read(&path)?;
        if before != after {
            changes.push(Change::packaged(path, before, after));
        }
    }
    Ok(changes)
}

/// What lies in a folder, less links and hidden files, which crew never puts there.
#[derive(Default)]
struct Contents {
    files: Vec<PathBuf>,
    folders: BTreeSet<PathBuf>,
}

impl Contents {
    fn of(root: &Path) -> Result<Self, Error> {
        if root.is_symlink() {
            let message = "this is a link, and crew would overwrite or delete the files behind it".to_owned();
            return Err(Error::Content { path: root.to_owned(), message });
        }
        let (mut contents, mut unread) = (Self::default(), Vec::from_iter(root.is_dir().then(|| root.to_owned())));
        while let Some(folder) = unread.pop() {
            for entry in fs_err::read_dir(&folder)? {
                let entry = entry?;
                match entry.file_type()? {
                    _ if entry.file_name().to_string_lossy().starts_with('.') => {}
                    kind if kind.is_dir() => unread.push(entry.path()),
                    kind if kind.is_file() => contents.files.push(entry.path()),
                    _ => {}
                }
            }
            contents.folders.insert(folder);
        }
        Ok(contents)
    }
}
