//! Makes a worktree. Git only registers it; the files are copied as they are, so no checkout filter runs.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::Path;

use rayon::prelude::*;

use super::{Place, Record, Setup, Unlisted, Worktree, files_lock, include, resolve};
use crate::files::{self, if_present};
use crate::git::{Git, Repository, index};
use crate::snapshot::manifest::{Entry, Manifest, Scope};
use crate::snapshot::{Ignoring, Stamp, prefix_in};
use crate::{Error, Result, Snapshot, Workspaces, platform, store};

impl Workspaces {
    /// Makes a worktree of the repository around `folder`, with its uncommitted and untracked files and those that
    /// `.worktreeinclude` lists. `name` is 1 to 64 letters, digits, `-` and `_`. A failure leaves nothing behind.
    pub fn create_worktree(&self, name: &str, folder: &Path) -> Result<Worktree> {
        let home = self.worktree_home(name)?;
        let folder = files::real_folder(folder)?;
        let caller = Repository::around(&folder).ok_or_else(|| Error::NotARepository(folder.clone()))?;
        let git = Git::for_writing(self, &caller.root, &caller.git_dir)?;
        files::create_parent(&home)?;
        fs_err::create_dir(&home).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Error::WorktreeExists(name.to_owned()),
            _ => error.into(),
        })?;
        // Tools derive names from the folder's, so it keeps the repository's.
        let root = home.join("tree").join(caller.root.file_name().unwrap_or(OsStr::new("root")));
        let built = self.build(name, &git, &caller, &folder, &root);
        if built.is_err() {
            let _ = self.remove_unfinished(&home);
        }
        built.and_then(|()| self.worktree(name))
    }

    /// For a worktree's home that has no record, so that no worker has been there.
    pub(crate) fn remove_unfinished(&self, home: &Path) -> io::Result<()> {
        let roots = fs_err::read_dir(home.join("tree")).into_iter().flatten().flatten();
        for linked in roots.filter_map(|root| Repository::at(&root.path())) {
            // The `.git` of one that was being removed is a worker's word, so the repository has to name it back.
            let marker = crate::git::follow(&linked.git_dir, &files::read_setting(&linked.git_dir.join("gitdir")));
            if marker.is_some_and(|marker| marker.starts_with(home)) {
                self.unregister(&linked.common_dir, &linked.git_dir)?;
            }
        }
        files::remove_tree(home)
    }

    fn build(&self, name: &str, git: &Git<'_>, caller: &Repository, folder: &Path, root: &Path) -> Result<()> {
        let _files = self.store.lock_shared(&files_lock(&caller.root))?;
        let _blobs = self.keep_blobs()?;
        if folder != caller.root && Manifest::load(&self.store, &self.snapshot(folder)?)?.scope.root() != caller.root {
            return Err(Error::IgnoredFolder(folder.to_owned()));
        }
        let origin = self.snapshot(&caller.root)?;
        let base_commit = resolve(git, "HEAD")?.map_or_else(|| empty_commit(git), Ok)?;
        {
            let _list = self.lock_worktree_list(&caller.common_dir)?;
            git.run(
                git.command(&["worktree", "add", "--quiet", "--detach", "--no-checkout"]).arg(root).arg(&base_commit),
            )?;
        }
        let linked = Repository::at(root).ok_or_else(|| Error::NotARepository(root.to_owned()))?;
        copy_index(caller, &linked)?;
        // Git adds to a log that exists, whatever its settings say. The log is how commits left behind are found.
        store::write_atomically(&linked.git_dir.join("logs/HEAD"), b"")?;
        let base = self.copy_files(&origin, root)?;
        let skipped_links = include::copy(&caller.root, root, &self.store.root)?;
        let prefix = prefix_in(&caller.root, folder);
        fs_err::create_dir_all(files::join(root, &prefix))?;
        // Git takes a submodule without a folder for a deleted one.
        for submodule in index::read(caller, b"").iter().filter(|entry| entry.is_submodule) {
            let source = files::join(&caller.root, &submodule.path);
            if files::check_unmoved(&source).is_ok() && source.starts_with(&caller.root) {
                fs_err::create_dir_all(files::join(root, &submodule.path))?;
            }
        }
        let place = Place {
            root: root.into(),
            prefix,
            caller_root: caller.root.clone().into(),
            common_dir: caller.common_dir.clone().into(),
            git_name: linked.git_dir.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            skipped_links,
        };
        // This reads whatever changed while it was being copied, and any included file that is not ignored.
        let (base, found) = self.follow(&base, Ignoring::AsNow)?;
        let (mut unlisted, setup) = (Unlisted::default(), Setup::NotBegun);
        unlisted.excuse(root, &found)?;
        self.save_record(
            name,
            &Record { place, origin, base, base_commit, log_start: 0, unlisted, setup, was_applied: false },
        )
    }

    /// Copies the files of `origin`, and returns a snapshot of the copies that reuses what it knows of their content.
    fn copy_files(&self, origin: &Snapshot, root: &Path) -> Result<Snapshot> {
        let origin = Manifest::load(&self.store, origin)?;
        let copy = |entry: Entry| {
            let (source, target) = (files::join(origin.scope.root(), &entry.path), files::join(root, &entry.path));
            let Some(()) = if_present(copy_entry(&source, &target))? else { return Ok(None) };
            let is_intact = source.symlink_metadata().is_ok_and(|now| Stamp::of(&now) == entry.stamp);
            let stamp = Stamp::of(&fs_err::symlink_metadata(target)?);
            Ok(Some(Entry { stamp, settled: entry.settled && is_intact, ..entry }))
        };
        let entries = origin.entries(&self.store)?.into_par_iter().map(copy).filter_map(Result::transpose);
        let entries: Vec<Entry> = entries.collect::<io::Result<_>>()?;
        if let Some(newest) = entries.iter().map(|entry| entry.stamp).max_by_key(Stamp::last_touched) {
            newest.settle();
        }
        Manifest::save(&self.store, Scope { root: root.into(), ..origin.scope }, origin.sources, &entries)
    }

    /// Removes git's folder for a linked worktree.
    pub(super) fn unregister(&self, common_dir: &Path, git_dir: &Path) -> io::Result<()> {
        let _list = self.lock_worktree_list(common_dir)?;
        let list = common_dir.join("worktrees");
        if git_dir.parent() == Some(&list) && files::check_unmoved(&list).is_ok() {
            files::remove_tree(git_dir)?;
            // This succeeds only for the last one.
            let _ = fs_err::remove_dir(list);
        }
        Ok(())
    }
}

/// Copies a file with its permissions, or a link as a link.
pub(super) fn copy_entry(source: &Path, target: &Path) -> io::Result<()> {
    let is_link = fs_err::symlink_metadata(source)?.is_symlink();
    files::create_parent(target)?;
    if is_link {
        platform::symlink(&fs_err::read_link(source)?, target)
    } else {
        fs_err::copy(source, target).map(drop)
    }
}

/// With the caller's index, `git status` in the worktree shows what it shows the caller.
fn copy_index(caller: &Repository, linked: &Repository) -> io::Result<()> {
    for file in fs_err::read_dir(&caller.git_dir)? {
        let name = file?.file_name();
        if name == "index" || name.as_encoded_bytes().starts_with(b"sharedindex.") {
            let mut source = files::open_regular(&caller.git_dir.join(&name))?;
            io::copy(&mut source, &mut fs_err::File::create(linked.git_dir.join(&name))?)?;
        }
    }
    Ok(())
}

/// A worktree needs a commit to stand on, and a new repository has none.
fn empty_commit(git: &Git<'_>) -> Result<String> {
    let tree = git.run(&mut git.command(&["mktree"]))?;
    let mut command = git.command(&["commit-tree", "--no-gpg-sign", "-m", "Start from an empty repository", &tree]);
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "crew").env(format!("GIT_{role}_EMAIL"), "crew@localhost");
    }
    git.run(&mut command)
}
