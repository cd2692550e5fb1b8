//! Work that no snapshot covers: ignored files, and the history of repositories inside the worktree.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::files;
use crate::snapshot::{Found, Stamp};
use crate::store::{self, Digest};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Unlisted {
    /// Each outermost path, with a digest of the stamps under it, as it was last seen.
    seen: BTreeMap<BString, Digest>,
    /// Those that the worker wrote to.
    work: BTreeSet<BString>,
}

impl Unlisted {
    /// Takes whatever was written since the last look for the worker's doing, and returns all that is.
    pub(super) fn charge(&mut self, root: &Path, found: &Found) -> io::Result<&BTreeSet<BString>> {
        let before = std::mem::take(&mut self.seen);
        self.excuse(root, found)?;
        let written = self.seen.iter().filter(|(path, stamps)| before.get(*path) != Some(stamps));
        self.work.extend(written.map(|(path, _)| path.clone()));
        Ok(&self.work)
    }

    /// Takes whatever was written since the last look for the doing of a setup or a check.
    pub(super) fn excuse(&mut self, root: &Path, found: &Found) -> io::Result<()> {
        let nested = found.sources.iter().filter(|source| !source.prefix.is_empty());
        let histories = nested.map(|source| BString::from([&source.prefix, &b".git/"[..]].concat()));
        self.seen.clear();
        for path in found.ignored.iter().cloned().chain(histories) {
            // A mere `git status` writes to the rest of a `.git`.
            let top =
                files::join(root, &[path.as_slice(), if is_history(&path) { &b"objects"[..] } else { b"" }].concat());
            let files = files::walk(&top).filter(|(_, metadata)| !metadata.is_dir());
            let stamps: BTreeMap<_, _> =
                files.map(|(path, metadata)| (path.into_os_string(), Stamp::of(&metadata))).collect();
            if !stamps.is_empty() {
                self.seen.insert(path, store::digest(&store::encode(&stamps)?));
            }
        }
        self.work.retain(|path| self.seen.contains_key(path));
        Ok(())
    }
}

pub(super) fn is_history(path: &[u8]) -> bool {
    path.ends_with(b"/.git/")
}
