//! What differs between two snapshots.

pub(crate) mod lines;
pub(crate) mod merge;
mod patch;

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::Path;

use bstr::{BString, ByteSlice};

use crate::files::{self, if_present};
use crate::git::blobs;
use crate::snapshot::manifest::{Content, Entry, Manifest};
use crate::store::Area;
use crate::{Error, Result, Snapshot, Workspaces};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Relative to the repository's root, or else to the folder, with `/`. It may hold control characters.
    /// A name that is not UTF-8 is quoted as git quotes it.
    pub path: String,
    pub status: Status,
    /// Lines. `None` for a binary file, and for one whose content was not stored.
    pub added: Option<u32>,
    pub removed: Option<u32>,
}

/// A file as one snapshot has it.
pub(crate) struct Version {
    pub(crate) entry: Entry,
    /// `None` if the content was not stored.
    pub(crate) bytes: Option<Vec<u8>>,
}

/// A file that differs. At least one side is there.
pub(crate) struct Delta {
    pub(crate) path: BString,
    pub(crate) old: Option<Version>,
    pub(crate) new: Option<Version>,
}

/// The content of one side, where a missing file is empty.
fn content(side: Option<&Version>) -> Option<&[u8]> {
    side.map_or(Some(&[]), |version| version.bytes.as_deref())
}

impl Delta {
    pub(crate) fn summary(&self) -> Change {
        let status = match (&self.old, &self.new) {
            (None, _) => Status::Added,
            (_, None) => Status::Deleted,
            _ => Status::Modified,
        };
        let texts = content(self.old.as_ref()).zip(content(self.new.as_ref()));
        let edits = texts.filter(|(old, new)| lines::is_text(old) && lines::is_text(new));
        let edits = edits.map(|(old, new)| lines::edits(&lines::split(old), &lines::split(new)));
        let count = |side: fn(&lines::Edit) -> usize| edits.as_ref()?.iter().map(side).sum::<usize>().try_into().ok();
        Change {
            path: files::to_text(&self.path),
            status,
            added: count(|edit| edit.new.len()),
            removed: count(|edit| edit.old.len()),
        }
    }
}

impl Workspaces {
    /// The files that differ, sorted by path. From this call on, the state folder holds all that the patch between
    /// the two snapshots needs, whatever becomes of the repository.
    pub fn changes(&self, before: &Snapshot, after: &Snapshot) -> Result<Vec<Change>> {
        self.deltas(before, after)?.map(|delta| Ok(delta?.summary())).collect()
    }

    /// Writes the changes as a patch for `git apply`, one file at a time.
    pub fn write_patch(&self, before: &Snapshot, after: &Snapshot, output: impl Write) -> Result<()> {
        let sha256 = Manifest::load(&self.store, before)?.source(b"").is_some_and(|source| source.sha256);
        let mut output = BufWriter::new(output);
        for delta in self.deltas(before, after)? {
            patch::write(&delta?, sha256, &mut output)?;
        }
        Ok(output.flush()?)
    }

    /// Loads each file's content only when the iterator reaches it.
    pub(crate) fn deltas(&self, before: &Snapshot, after: &Snapshot) -> Result<impl Iterator<Item = Result<Delta>>> {
        let manifests = [Manifest::load(&self.store, before)?, Manifest::load(&self.store, after)?];
        if manifests[0].scope.folder() != manifests[1].scope.folder() {
            return Err(Error::UnrelatedSnapshots);
        }
        let mut pairs = BTreeMap::<BString, [Option<Entry>; 2]>::new();
        for side in 0..2 {
            for entry in manifests[side].entries_except(&self.store, &manifests[1 - side].chunks)? {
                let pair = pairs.entry(entry.path.clone()).or_default();
                pair[side] = Some(entry);
            }
        }
        pairs.retain(|_, pair| !matches!(pair, [Some(old), Some(new)] if is_same(old, new)));
        for side in 0..2 {
            self.fetch_from_git(&manifests[side], pairs.values().filter_map(|pair| pair[side].as_ref()))?;
        }
        let load = move |(path, [old, new]): (BString, [Option<Entry>; 2])| {
            let old = old.map(|entry| self.version(&manifests[0], entry)).transpose()?;
            let new = new.map(|entry| self.version(&manifests[1], entry)).transpose()?;
            let was_rewritten_alike = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| {
                old.entry.kind == new.entry.kind && old.bytes.is_some() && old.bytes == new.bytes
            });
            Ok((!was_rewritten_alike).then_some(Delta { path, old, new }))
        };
        Ok(pairs.into_iter().map(load).filter_map(Result::transpose))
    }

    fn fetch_from_git<'a>(&self, manifest: &Manifest, entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        for entry in entries {
            if let Content::InGit(id) = &entry.content
                && let Some(source) = manifest.source(&entry.path)
                && !self.store.path(Area::GitBlobs, source.id(id)).exists()
            {
                wanted.entry((Path::new(&source.objects), source.sha256)).or_default().push(source.id(id));
            }
        }
        for ((objects, sha256), ids) in wanted.into_iter().filter(|((objects, _), _)| objects.is_dir()) {
            let _blobs = self.keep_blobs()?;
            blobs::fetch(self, manifest.scope.root(), objects, sha256, &ids)?;
        }
        Ok(())
    }

    fn version(&self, manifest: &Manifest, entry: Entry) -> Result<Version> {
        let bytes = match (&entry.content, manifest.source(&entry.path)) {
            (Content::Stored(id), _) => Some(self.store.get(Area::Blobs, id)?),
            (Content::InGit(id), Some(source)) => {
                let blob = if_present(fs_err::read(self.store.path(Area::GitBlobs, source.id(id))))?;
                blob.and_then(|blob| as_checked_out(blob, entry.stamp.size))
            }
            _ => None,
        };
        Ok(Version { entry, bytes })
    }
}

fn is_same(old: &Entry, new: &Entry) -> bool {
    old.kind == new.kind && old.content == new.content && (old.content != Content::Unstored || old.stamp == new.stamp)
}

/// Git may store with LF what it checks out with CRLF. The file's size tells which it was, or that it was neither.
fn as_checked_out(blob: Vec<u8>, size: u64) -> Option<Vec<u8>> {
    let bytes = if blob.len() as u64 == size { blob } else { lines::to_lf(&blob).replace("\n", "\r\n") };
    (bytes.len() as u64 == size).then_some(bytes)
}
