//! How a snapshot is stored: a header, and a sorted list of files cut into chunks that snapshots share.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use bstr::BString;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::rules::Rules;
use super::{Snapshot, Stamp, Time};
use crate::git::index::{ObjectId, id_length};
use crate::store::{self, Area, Digest, Store};
use crate::{Error, Result, files, platform};

/// The average number of entries in a chunk.
const CHUNK_ENTRIES: u32 = 512;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    File,
    Executable,
    Link,
}

impl Kind {
    /// `None` for folders, pipes, sockets and devices.
    pub(crate) fn of(metadata: &Metadata) -> Option<Self> {
        if metadata.is_file() {
            Some(if platform::is_executable(metadata) { Self::Executable } else { Self::File })
        } else {
            metadata.is_symlink().then_some(Self::Link)
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    Stored(Digest),
    /// In the repository around the file, perhaps with other line endings.
    InGit(ObjectId),
    /// Known by its stamp alone.
    Unstored,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) path: BString,
    pub(crate) kind: Kind,
    pub(crate) stamp: Stamp,
    /// Whether any later write changes the stamp. It does not within the clock tick of the last write.
    pub(crate) settled: bool,
    pub(crate) content: Content,
}

/// Where the [`Content::InGit`] of the paths under `prefix` is.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Source {
    pub(crate) prefix: BString,
    pub(crate) objects: OsString,
    pub(crate) sha256: bool,
}

impl Source {
    pub(crate) fn id<'a>(&self, padded: &'a ObjectId) -> &'a [u8] {
        &padded[..id_length(self.sha256)]
    }
}

/// What a snapshot covers.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// Paths are relative to this: the repository's root, or else the folder itself.
    pub(crate) root: OsString,
    /// The folder, relative to the root: empty, or ending in `/`.
    pub(crate) prefix: BString,
    /// The user's global ignore file.
    pub(crate) excludes: Option<OsString>,
    /// The ignore rules from before the job.
    pub(crate) rules: Rules,
    /// What is not covered although those rules do not ignore it.
    pub(crate) left_out: BTreeSet<BString>,
}

impl Scope {
    pub(super) fn new(root: PathBuf, prefix: BString, excludes: Option<PathBuf>) -> Self {
        let (root, excludes) = (root.into(), excludes.map(Into::into));
        Self { root, prefix, excludes, rules: Rules::new(), left_out: BTreeSet::new() }
    }

    pub(crate) fn root(&self) -> &Path {
        Path::new(&self.root)
    }

    pub(crate) fn folder(&self) -> PathBuf {
        files::join(self.root(), &self.prefix)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) scope: Scope,
    /// Sorted by prefix.
    pub(crate) sources: Vec<Source>,
    pub(crate) chunks: Vec<Digest>,
    pub(crate) taken: Time,
}

impl Manifest {
    pub(crate) fn save(store: &Store, scope: Scope, sources: Vec<Source>, entries: &[Entry]) -> Result<Snapshot> {
        // Cuts depend on paths alone, so adding a file disturbs one chunk.
        let ends_chunk = |entry: &Entry| {
            let hash = entry.path.iter().fold(0u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x9e37_79b1));
            hash < u32::MAX / CHUNK_ENTRIES
        };
        let chunks = entries
            .par_split_inclusive(ends_chunk)
            .map(|chunk| store.put(Area::Blobs, &store::encode(&chunk)?))
            .collect::<Result<_, _>>()?;
        let manifest = Self { scope, sources, chunks, taken: std::time::SystemTime::now().into() };
        Ok(Snapshot(hex::encode(store.put(Area::Snapshots, &store::encode(&manifest)?)?)))
    }

    pub(crate) fn load(store: &Store, snapshot: &Snapshot) -> Result<Self> {
        let mut id = Digest::default();
        hex::decode_to_slice(&snapshot.0, &mut id).map_err(|_| Error::SnapshotGone)?;
        store.decode(Area::Snapshots, &id)
    }

    pub(crate) fn entries(&self, store: &Store) -> Result<Vec<Entry>> {
        self.entries_except(store, &[])
    }

    pub(crate) fn entries_except(&self, store: &Store, skipped: &[Digest]) -> Result<Vec<Entry>> {
        let skipped: HashSet<_> = skipped.iter().collect();
        let wanted = self.chunks.par_iter().filter(|chunk| !skipped.contains(chunk));
        let chunks: Vec<Vec<Entry>> = wanted.map(|chunk| store.decode(Area::Blobs, chunk)).collect::<Result<_>>()?;
        let mut entries = Vec::with_capacity(chunks.iter().map(Vec::len).sum());
        entries.extend(chunks.into_iter().flatten());
        Ok(entries)
    }

    /// The innermost repository around `path`.
    pub(crate) fn source(&self, path: &[u8]) -> Option<&Source> {
        self.sources.iter().rfind(|source| path.starts_with(&source.prefix))
    }
}

/// Looks a path up in a sorted list.
pub(crate) fn find<'a>(entries: &'a [Entry], path: &[u8]) -> Option<&'a Entry> {
    entries.binary_search_by(|entry| entry.path.as_slice().cmp(path)).ok().map(|at| &entries[at])
}
