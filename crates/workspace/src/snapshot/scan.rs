//! Lists the files of a folder as git would see them, nested repositories included, without reading any.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use bstr::{BStr, BString};
use rayon::prelude::*;

use super::manifest::{self, Content, Entry, Kind, Scope, Source};
use super::rules::{Rules, is_bulk};
use super::{MAX_FILE_BYTES, MAX_NEW_FILES, Stamp};
use crate::files::{self, if_present, read_setting};
use crate::git::Repository;
use crate::git::index::{self, Tracked};
use crate::git::patterns::Patterns;
use crate::worktree::STAGING_PREFIX;
use crate::{Error, Result};

/// What is known from earlier, which spares reading the files that have not changed.
#[derive(Clone, Copy)]
pub(super) enum Basis<'a> {
    /// The files that were read last time, and git's index if git is there to fetch what the index names.
    Fresh { seen: &'a [Entry], trust_index: bool },
    /// An earlier snapshot. Its files stay covered even if they are ignored by now, and the index, which the
    /// worker may have rewritten, only says what is tracked.
    /// With `rules`, a new file is ignored only if those ignore it too.
    Following { earlier: &'a [Entry], rules: Option<&'a Rules> },
}

pub(super) struct Listing {
    /// Sorted. Those that are not `settled` have yet to be read.
    pub(super) entries: Vec<Entry>,
    pub(super) found: Found,
    /// Whether the ignore rules exclude the folder itself.
    pub(super) is_ignored: bool,
}

/// What a scan comes across besides the files that it covers.
#[derive(Default)]
pub(crate) struct Found {
    /// The repositories, sorted.
    pub(crate) sources: Vec<Source>,
    /// The outermost files and folders that are not covered.
    pub(crate) ignored: BTreeSet<BString>,
    /// Those among them that the earlier rules do not ignore.
    pub(super) left_out: BTreeSet<BString>,
    /// The rules that are in force now.
    pub(super) rules: Rules,
}

struct Scan<'a> {
    scope: &'a Scope,
    basis: Basis<'a>,
    state: &'a Path,
    global_excludes: Vec<u8>,
    new_files: AtomicUsize,
    found: Mutex<Found>,
    /// Stretches of the sorted list, each the files between two subfolders of one folder.
    runs: Mutex<Vec<Vec<Entry>>>,
    failure: OnceLock<Error>,
}

/// What bears on one folder.
#[derive(Clone, Default)]
struct Context<'a> {
    index: Arc<Vec<Tracked>>,
    /// The part of `index` that is under the folder.
    tracked: Range<usize>,
    earlier: &'a [Entry],
    ignores: Patterns,
    converted: Patterns,
    is_ignored: bool,
    /// The same two by the earlier rules.
    ignored_before: Patterns,
    was_ignored: bool,
}

pub(super) fn scan(scope: &Scope, basis: Basis<'_>, state: &Path) -> Result<Listing> {
    // Unlike the pattern files in a working tree, this one is often a link.
    let excludes = scope.excludes.as_ref().and_then(|path| dunce::canonicalize(path).ok());
    let global_excludes = excludes.map_or_default(|path| read_setting(&path));
    let scan = Scan {
        scope,
        basis,
        state,
        global_excludes,
        new_files: 0.into(),
        found: Mutex::default(),
        runs: Mutex::default(),
        failure: OnceLock::new(),
    };
    let (Basis::Fresh { seen: earlier, .. } | Basis::Following { earlier, .. }) = basis;
    let mut context = Context { earlier, ..Context::default() };
    if let Some(repository) = Repository::at(scope.root()) {
        context = scan.enter(&repository, b"", &context);
    }
    let mut above = &b""[..];
    for folder in files::parents(&scope.prefix) {
        scan.read_patterns(&mut context, &files::join(scope.root(), above), above, |_| true);
        context = context.descend(folder);
        above = folder;
    }
    let is_ignored = context.is_ignored && context.tracked.is_empty();
    rayon::scope(|tasks| scan.folder(tasks, &scope.prefix, context))?;
    if let Some(failure) = scan.failure.into_inner() {
        return Err(failure);
    }

    let mut runs = scan.runs.into_inner().unwrap_or_else(PoisonError::into_inner);
    runs.sort_unstable_by(|a, b| a[0].path.cmp(&b[0].path));
    let mut entries = Vec::with_capacity(runs.iter().map(Vec::len).sum());
    entries.extend(runs.into_iter().flatten());
    let mut found = scan.found.into_inner().unwrap_or_else(PoisonError::into_inner);
    found.sources.sort_by(|a, b| a.prefix.cmp(&b.prefix));
    Ok(Listing { entries, found, is_ignored })
}

impl<'a> Scan<'a> {
    /// Starts over with a repository's own index and rules.
    fn enter(&self, repository: &Repository, prefix: &[u8], outer: &Context<'a>) -> Context<'a> {
        let index = Arc::new(index::read(repository, prefix));
        let mut context = Context {
            tracked: 0..index.len(),
            index,
            earlier: outer.earlier,
            ignored_before: outer.ignored_before.clone(),
            was_ignored: outer.was_ignored,
            ..Context::default()
        };
        let info = repository.common_dir.join("info");
        self.found().rules.entry(prefix.into()).or_default().starts_over = true;
        self.add_ignores(&mut context, prefix, self.global_excludes.clone());
        self.add_ignores(&mut context, prefix, read_setting(&info.join("exclude")));
        // The second may use the macros of the first.
        for file in [repository.root.join(".gitattributes"), info.join("attributes")] {
            context.converted.add_converted(prefix, &read_setting(&file));
        }
        let objects = repository.common_dir.join("objects").into();
        let source = Source { prefix: prefix.into(), objects, sha256: repository.uses_sha256() };
        self.found().sources.push(source);
        context
    }

    fn found(&self) -> MutexGuard<'_, Found> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn earlier_rules(&self) -> Option<&'a Rules> {
        match self.basis {
            Basis::Following { rules, .. } => rules,
            Basis::Fresh { .. } => None,
        }
    }

    fn add_ignores(&self, context: &mut Context<'_>, prefix: &[u8], text: Vec<u8>) {
        if !text.is_empty() {
            context.ignores.add(prefix, &text);
            self.found().rules.entry(prefix.into()).or_default().texts.push(text);
        }
    }

    fn read_patterns(&self, context: &mut Context<'_>, folder: &Path, prefix: &[u8], has: impl Fn(&str) -> bool) {
        let read = |name| if has(name) { read_setting(&folder.join(name)) } else { Vec::new() };
        self.add_ignores(context, prefix, read(".gitignore"));
        context.converted.add_converted(prefix, &read(".gitattributes"));
        if let Some(rules) = self.earlier_rules().and_then(|rules| rules.get(BStr::new(prefix))) {
            if rules.starts_over {
                (context.ignored_before, context.was_ignored) = (Patterns::default(), false);
            }
            rules.texts.iter().for_each(|text| context.ignored_before.add(prefix, text));
        }
    }

    fn is_newly_ignored(&self, path: &[u8], context: &Context<'_>) -> bool {
        self.earlier_rules().is_some()
            && context.ignores(path)
            && !context.was_ignored
            && !context.ignored_before.matches(path)
    }

    fn leave_out(&self, path: &[u8]) {
        let mut found = self.found();
        found.ignored.insert(path.into());
        found.left_out.insert(path.into());
    }

    /// Each subfolder is a task, not a call, so that no depth overflows the stack.
    fn folder<'s>(&'s self, tasks: &rayon::Scope<'s>, prefix: &[u8], mut context: Context<'a>) -> Result<()> {
        let path = files::join(self.scope.root(), prefix);
        let is_top = prefix == self.scope.prefix;
        if path == self.state || self.failure.get().is_some() {
            return Ok(());
        }
        let children = match if_present(list(&path, prefix)) {
            // What cannot be seen has not been deleted.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && !is_top => {
                self.add_run(self.covered(&context).to_vec());
                return Ok(());
            }
            other => other?.unwrap_or_default(),
        };
        let has = |name: &str| children.binary_search_by(|(path, _)| path[prefix.len()..].cmp(name.as_bytes())).is_ok();
        if !is_top
            && (has(".git") || has(".git/"))
            && let Some(repository) = Repository::at(&path)
        {
            context = self.enter(&repository, prefix, &context);
        }
        self.read_patterns(&mut context, &path, prefix, has);
        // Tools mark their folders with a `.gitignore` that ignores everything, itself included.
        if !is_top
            && has(".gitignore")
            && context.tracked.is_empty()
            && context.earlier.is_empty()
            && self.is_newly_ignored(&[prefix, b".gitignore"].concat(), &context)
            && is_bulk(&path)
        {
            self.leave_out(prefix);
            return Ok(());
        }
        for (path, _) in children.iter().filter(|(path, _)| path[prefix.len()..].starts_with(STAGING_PREFIX.as_bytes()))
        {
            self.leave_out(path);
        }

        let is_hidden = |path: &[u8]| {
            let name = &path[prefix.len()..];
            name == b".git" || name == b".git/" || name.starts_with(STAGING_PREFIX.as_bytes())
        };
        for (path, _) in children.iter().filter(|(path, _)| path.ends_with(b"/") && !is_hidden(path)) {
            let inner = context.descend(path);
            let is_known = !inner.tracked.is_empty()
                || !self.covered(&inner).is_empty()
                || context.find(&path[..path.len() - 1]).is_some_and(|entry| entry.is_submodule);
            if is_known || self.admit(path, &context)? {
                let path = path.clone();
                tasks.spawn(move |tasks| {
                    if let Err(failure) = self.folder(tasks, &path, inner) {
                        self.failure.get_or_init(|| failure);
                    }
                });
            }
        }
        for run in children.split(|(path, _)| path.ends_with(b"/")) {
            let shown = run.par_iter().with_min_len(512).filter(|(path, _)| !is_hidden(path));
            let entries = shown.filter_map(|(path, child)| self.file(path, child, &context).transpose());
            self.add_run(entries.collect::<Result<_>>()?);
        }
        Ok(())
    }

    fn add_run(&self, run: Vec<Entry>) {
        if !run.is_empty() {
            self.runs.lock().unwrap_or_else(PoisonError::into_inner).push(run);
        }
    }

    fn file(&self, path: &BString, child: &fs_err::DirEntry, context: &Context<'_>) -> Result<Option<Entry>> {
        let tracked = context.find(path);
        let earlier = manifest::find(context.earlier, path);
        let is_known = tracked.is_some() || earlier.is_some() && matches!(self.basis, Basis::Following { .. });
        if !is_known && !self.admit(path, context)? {
            return Ok(None);
        }
        let Some(metadata) = if_present(child.metadata())? else { return Ok(None) };
        let Some(kind) = Kind::of(&metadata) else { return Ok(None) };
        let stamp = Stamp::of(&metadata);

        let in_git = tracked.and_then(|entry| entry.clean).filter(|(clean, _)| {
            matches!(self.basis, Basis::Fresh { trust_index: true, .. })
                && *clean == stamp
                && stamp.size <= MAX_FILE_BYTES
                && !context.converted.matches(path)
        });
        let unchanged = earlier.filter(|entry| entry.settled && entry.stamp == stamp && entry.kind == kind);
        let known = in_git.map(|(_, id)| Content::InGit(id)).or(unchanged.map(|entry| entry.content));
        Ok(Some(Entry {
            path: path.clone(),
            kind,
            stamp,
            settled: known.is_some(),
            content: known.unwrap_or(Content::Unstored),
        }))
    }

    /// Whether a new file or folder is covered. If so, it counts towards the limit.
    fn admit(&self, path: &[u8], context: &Context<'_>) -> Result<bool> {
        let is_newly_ignored = self.is_newly_ignored(path, context);
        if !is_newly_ignored && context.ignores(path) {
            self.found().ignored.insert(path.into());
            Ok(false)
        } else if is_newly_ignored && path.ends_with(b"/") && is_bulk(&files::join(self.scope.root(), path)) {
            self.leave_out(path);
            Ok(false)
        } else if self.new_files.fetch_add(1, Ordering::Relaxed) < MAX_NEW_FILES {
            Ok(true)
        } else {
            Err(Error::TooManyFiles(self.scope.folder()))
        }
    }

    fn covered(&self, context: &Context<'a>) -> &'a [Entry] {
        if matches!(self.basis, Basis::Following { .. }) { context.earlier } else { &[] }
    }
}

impl Context<'_> {
    fn find(&self, path: &[u8]) -> Option<&Tracked> {
        let tracked = &self.index[self.tracked.clone()];
        tracked.binary_search_by(|entry| entry.path.as_slice().cmp(path)).ok().map(|at| &tracked[at])
    }

    fn ignores(&self, path: &[u8]) -> bool {
        self.is_ignored || self.ignores.matches(path)
    }

    fn descend(&self, prefix: &[u8]) -> Self {
        Self {
            tracked: under(&self.index, prefix, |entry| &entry.path),
            earlier: &self.earlier[under(self.earlier, prefix, |entry| &entry.path)],
            is_ignored: self.ignores(prefix),
            was_ignored: self.was_ignored || self.ignored_before.matches(prefix),
            ..self.clone()
        }
    }
}

fn under<T>(sorted: &[T], prefix: &[u8], path: impl Fn(&T) -> &BString) -> Range<usize> {
    let start = sorted.partition_point(|item| path(item).as_slice() < prefix);
    start..start + sorted[start..].partition_point(|item| path(item).starts_with(prefix))
}

/// A folder's children with their paths, sorted.
pub(crate) fn list(folder: &Path, prefix: &[u8]) -> io::Result<Vec<(BString, fs_err::DirEntry)>> {
    let mut children = Vec::new();
    for child in fs_err::read_dir(folder)? {
        let child = child?;
        if let Some(file_type) = if_present(child.file_type())? {
            children.push((files::child(prefix, &child.file_name(), file_type.is_dir()), child));
        }
    }
    children.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    Ok(children)
}
