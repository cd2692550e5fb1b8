//! Frees the space of old snapshots.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::manifest::{Content, Entry, Manifest};
use super::{Snapshot, Time};
use crate::store::{Area, Digest, Lock, Store};
use crate::{Error, Result, Sweep, Workspaces};

const BLOBS_LOCK: &str = "blobs";
/// How many files are deleted at a time. A new snapshot waits for one such batch at most.
const BATCH: usize = 500;

impl Workspaces {
    /// Holds off [`Workspaces::prune_snapshots`] while blobs are written that no snapshot names yet.
    pub(crate) fn keep_blobs(&self) -> io::Result<Lock> {
        self.store.lock_shared(BLOBS_LOCK)
    }

    /// The snapshots of worktrees stay.
    pub fn prune_snapshots(&self, sweep: Sweep) -> Result<u64> {
        let (cutoff, mut bytes) = (Time::from(sweep.before), 0);
        let (roots, origins) = self.worktree_origins()?;
        let mut marks = Marks::default();
        let mut garbage = marks.visit_new(&self.store, |snapshot, manifest| {
            manifest.taken >= cutoff || origins.contains(snapshot) || roots.contains(&manifest.scope.root)
        })?;
        // What names blobs goes before the blobs.
        for area in [Area::Seen, Area::Blobs, Area::GitBlobs] {
            garbage.extend(self.store.list(area)?.iter().map(fs_err::DirEntry::path).filter(|path| !marks.keeps(path)));
        }
        for batch in garbage.chunks(BATCH) {
            let _blobs = self.store.lock(BLOBS_LOCK)?;
            marks.visit_new(&self.store, |_, _| true)?;
            for path in batch.iter().filter(|path| !marks.keeps(path)) {
                bytes += sweep.remove(path)?;
            }
        }
        Ok(bytes)
    }
}

/// What the snapshots that stay refer to.
#[derive(Default)]
struct Marks {
    visited: HashSet<Snapshot>,
    chunks: HashSet<Digest>,
    contents: HashSet<Digest>,
}

impl Marks {
    /// Goes through the snapshots that it has not seen yet, and returns the files of those that do not stay.
    fn visit_new(&mut self, store: &Store, stays: impl Fn(&Snapshot, &Manifest) -> bool) -> Result<Vec<PathBuf>> {
        let mut garbage = Vec::new();
        for file in store.list(Area::Snapshots)? {
            let snapshot = Snapshot(file.file_name().to_string_lossy().into_owned());
            if !self.visited.insert(snapshot.clone()) {
                continue;
            }
            let manifest = unless_gone(Manifest::load(store, &snapshot))?;
            let Some(manifest) = manifest.filter(|manifest| stays(&snapshot, manifest)) else {
                garbage.push(file.path());
                continue;
            };
            for chunk in manifest.chunks.into_iter().filter(|chunk| self.chunks.insert(*chunk)) {
                let entries: Vec<Entry> = unless_gone(store.decode(Area::Blobs, &chunk))?.unwrap_or_default();
                self.contents.extend(entries.iter().filter_map(|entry| match entry.content {
                    Content::Stored(id) | Content::InGit(id) => Some(id),
                    Content::Unstored => None,
                }));
            }
        }
        Ok(garbage)
    }

    fn keeps(&self, file: &Path) -> bool {
        let mut id = hex::decode(file.file_name().unwrap_or_default().as_encoded_bytes()).unwrap_or_default();
        id.resize(32, 0);
        self.chunks.contains(id.as_slice()) || self.contents.contains(id.as_slice())
    }
}

fn unless_gone<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::SnapshotGone) => Ok(None),
        other => other.map(Some),
    }
}
