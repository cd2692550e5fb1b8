//! Snapshots of a folder. A file that git's index vouches for is recorded by its id, and any other is copied into
//! the state folder. Nothing is written to the folder or its repository.

pub(crate) mod manifest;
mod prune;
mod rules;
mod scan;
mod stamp;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use manifest::{Content, Entry, Kind, Manifest, Scope};
use scan::{Basis, scan};
pub(crate) use scan::{Found, list};
pub(crate) use stamp::{Stamp, Time};

use crate::git::{Git, Repository};
use crate::store::{self, Area};
use crate::{Error, Result, Workspaces, files};

/// A larger file is listed when it changes, but its content is not stored.
pub const MAX_FILE_BYTES: u64 = 16 << 20;
/// The most files and folders, neither tracked nor ignored, that a snapshot takes on.
pub const MAX_NEW_FILES: usize = 20_000;
/// The most that one snapshot copies. A folder outside git that holds more is refused; in a repository, the largest
/// files go unstored.
pub const MAX_STORED_BYTES: u64 = 256 << 20;

/// Names a snapshot in the state folder. It serialises as a string of 64 characters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Snapshot(String);

/// Which ignore rules a later snapshot goes by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ignoring {
    AsBefore,
    /// For when no worker can have written them.
    AsNow,
}

impl Workspaces {
    /// Records the files under `folder` that git does not ignore.
    pub fn snapshot(&self, folder: &Path) -> Result<Snapshot> {
        let folder = files::real_folder(folder)?;
        let _blobs = self.keep_blobs()?;
        if let Some(repository) = Repository::around(&folder) {
            let (excludes, trust_index) = match Git::find(self, &repository.root, &repository.git_dir) {
                Ok(git) => (self.global_excludes(&git, &repository.root)?, true),
                Err(_) => (None, false),
            };
            let prefix = prefix_in(&repository.root, &folder);
            let scope = Scope::new(repository.root, prefix, excludes);
            if let Some(snapshot) = self.first_snapshot(scope, trust_index, u64::MAX)? {
                return Ok(snapshot);
            }
        }
        // A folder that its repository ignores, as a dotfiles repository ignores most of a home, stands alone.
        let scope = Scope::new(folder.clone(), BString::default(), None);
        let has_git = self.environment.find_program("git", &[&folder]).is_some();
        self.first_snapshot(scope, has_git, MAX_STORED_BYTES)?.ok_or(Error::IgnoredFolder(folder))
    }

    /// Records the folder of `before` again. Use this, not a second [`Workspaces::snapshot`], to measure changes:
    /// it holds even if the repository or its ignore rules were tampered with in between.
    pub fn snapshot_after(&self, before: &Snapshot) -> Result<Snapshot> {
        Ok(self.follow(before, Ignoring::AsBefore)?.0)
    }

    pub(crate) fn follow(&self, before: &Snapshot, ignoring: Ignoring) -> Result<(Snapshot, Found)> {
        let _blobs = self.keep_blobs()?;
        let before = Manifest::load(&self.store, before)?;
        files::check_unmoved(&before.scope.folder())?;
        let earlier = before.entries(&self.store)?;
        let rules = (ignoring == Ignoring::AsBefore).then_some(&before.scope.rules);
        let mut listing = scan(&before.scope, Basis::Following { earlier: &earlier, rules }, &self.store.root)?;
        self.read_files(before.scope.root(), &mut listing.entries)?;
        let mut scope = Scope { left_out: listing.found.left_out.clone(), ..before.scope };
        if ignoring == Ignoring::AsNow {
            scope.rules = listing.found.rules.clone();
        }
        Ok((Manifest::save(&self.store, scope, before.sources, &listing.entries)?, listing.found))
    }

    /// The new folders whose files are not among the changes although no earlier rule ignores them, because a new
    /// rule does and they look like a tool's output.
    pub fn left_out(&self, before: &Snapshot, after: &Snapshot) -> Result<Vec<String>> {
        let [before, after] = [before, after].map(|snapshot| Manifest::load(&self.store, snapshot));
        Ok(after?.scope.left_out.difference(&before?.scope.left_out).map(|path| files::to_text(path)).collect())
    }

    /// Brings both snapshots up to date in the files that have changed since `after`, but not between the two. The
    /// new pair has the same changes, and what happened since will not be measured against its first.
    pub fn carry_forward(&self, before: &Snapshot, after: &Snapshot) -> Result<[Snapshot; 2]> {
        let _blobs = self.keep_blobs()?;
        let (now, found) = self.follow(after, Ignoring::AsBefore)?;
        let changed: BTreeSet<_> = self.deltas(before, after)?.map(|delta| Ok(delta?.path)).collect::<Result<_>>()?;
        let later =
            self.deltas(after, &now)?.map(|delta| delta.map(|delta| (delta.path, delta.new.map(|new| new.entry))));
        let mut later: BTreeMap<_, _> = later.collect::<Result<_>>()?;
        later.retain(|path, _| !changed.contains(path));
        let left_out = &found.left_out - &Manifest::load(&self.store, after)?.scope.left_out;
        let carry = |snapshot| {
            let mut manifest = Manifest::load(&self.store, snapshot)?;
            let mut entries = manifest.entries(&self.store)?;
            entries.retain(|entry| !later.contains_key(&entry.path));
            entries.extend(later.values().flatten().cloned());
            entries.sort_by(|a, b| a.path.cmp(&b.path));
            manifest.scope.left_out.extend(left_out.iter().cloned());
            Manifest::save(&self.store, manifest.scope, manifest.sources, &entries)
        };
        Ok([carry(before)?, carry(after)?])
    }

    /// `None` if the folder is ignored.
    fn first_snapshot(&self, scope: Scope, trust_index: bool, max_bytes: u64) -> Result<Option<Snapshot>> {
        let seen_path = self.store.area(Area::Seen).join(store::key(&scope.folder()));
        let seen_bytes = fs_err::read(&seen_path).unwrap_or_default();
        let (seen_root, mut seen): (BString, Vec<Entry>) = postcard::from_bytes(&seen_bytes).unwrap_or_default();
        let root = BString::from(scope.root.as_encoded_bytes());
        seen.retain(|_| seen_root == root);

        let mut listing = scan(&scope, Basis::Fresh { seen: &seen, trust_index }, &self.store.root)?;
        if listing.is_ignored {
            return Ok(None);
        }
        let is_outside_git = |entry: &&Entry| !matches!(entry.content, Content::InGit(_));
        let sizes = listing.entries.iter().filter(is_outside_git).map(|entry| entry.stamp.size);
        if sizes.filter(|&size| size <= MAX_FILE_BYTES).sum::<u64>() > max_bytes {
            return Err(Error::TooLarge(scope.folder()));
        }
        self.read_files(scope.root(), &mut listing.entries)?;

        let now_seen = store::encode(&(root, listing.entries.iter().filter(is_outside_git).collect::<Vec<_>>()))?;
        if now_seen != seen_bytes {
            store::write_atomically(&seen_path, &now_seen)?;
        }
        let scope = Scope { rules: listing.found.rules, left_out: listing.found.left_out, ..scope };
        Manifest::save(&self.store, scope, listing.found.sources, &listing.entries).map(Some)
    }

    /// Stores the content of the entries that are not settled, smallest first, as far as the limits allow.
    fn read_files(&self, root: &Path, entries: &mut [Entry]) -> Result<()> {
        let mut unread: Vec<_> = entries.iter_mut().filter(|entry| !entry.settled).collect();
        unread.sort_by_key(|entry| entry.stamp.size);
        let mut total = 0;
        let fitting = unread.iter().map(|entry| entry.stamp.size).take_while(|&size| {
            total += size;
            size <= MAX_FILE_BYTES && total <= MAX_STORED_BYTES
        });
        let fitting = fitting.count();
        let now = SystemTime::now();
        unread[..fitting].par_iter_mut().try_for_each(|entry| {
            // A file that cannot be read is still known by its stamp.
            if let Ok(bytes) = read_content(&files::join(root, &entry.path), entry.kind) {
                entry.content = Content::Stored(self.store.put(Area::Blobs, &bytes)?);
                entry.settled = entry.stamp.time_to_settle(now).is_zero();
            }
            Ok::<_, Error>(())
        })?;
        for entry in unread.into_iter().filter(|entry| entry.content == Content::Unstored) {
            entry.stamp.settle();
            entry.settled = true;
        }
        Ok(())
    }

    fn global_excludes(&self, git: &Git<'_>, root: &Path) -> Result<Option<PathBuf>> {
        let configured = git.query(&["config", "--type=path", "--get", "core.excludesFile"])?;
        Ok(configured.map(|path| root.join(path.to_path_lossy())).or_else(|| {
            let settings = self.environment.path("XDG_CONFIG_HOME");
            Some(settings.or_else(|| Some(self.environment.home()?.join(".config")))?.join("git/ignore"))
        }))
    }
}

/// A file's bytes, or where a link points.
pub(crate) fn read_content(path: &Path, kind: Kind) -> std::io::Result<Vec<u8>> {
    if kind == Kind::Link { files::read_link(path) } else { files::read_regular(path, MAX_FILE_BYTES) }
}

/// `folder` relative to `root`: empty, or ending in `/`.
pub(crate) fn prefix_in(root: &Path, folder: &Path) -> BString {
    folder.iter().skip(root.iter().count()).fold(BString::default(), |prefix, name| files::child(&prefix, name, true))
}
