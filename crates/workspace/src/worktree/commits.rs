//! The commits that a worker made in a worktree, and keeping them when the worktree goes.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{Record, Worktree, resolve};
use crate::git::Git;
use crate::store::Area;
use crate::{Result, files};

impl Worktree {
    fn git(&self) -> Result<Git<'_>> {
        Git::find(&self.workspaces, self.caller_root(), Path::new(&self.place.common_dir))
    }

    /// The worktree's `HEAD`, if it has moved.
    pub(super) fn new_commit(&self, record: &Record) -> Result<Option<String>> {
        let head = resolve(&self.git()?, &format!("worktrees/{}/HEAD", self.place.git_name))?;
        Ok(head.filter(|head| *head != record.base_commit))
    }

    pub(super) fn head_log(&self) -> Vec<u8> {
        files::read_setting(&self.git_dir().join("logs/HEAD"))
    }

    /// The commits that a checkout or a reset left behind, and that nothing else leads to.
    pub(super) fn stray_commits(&self, record: &Record) -> Result<Vec<String>> {
        let log = self.head_log();
        let left = log.get(record.log_start..).unwrap_or(&log).lines().filter_map(|line| {
            let (ids, action) = line.split_once_str("\t")?;
            let old = ids.split_str(" ").next()?.to_str().ok()?;
            let has_left = action.starts_with(b"checkout:") || action.starts_with(b"reset:");
            (has_left && old != record.base_commit && old.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(old)
        });
        let mut strays = Vec::new();
        for commit in left.rev() {
            let (git, head) = (self.git()?, format!("worktrees/{}/HEAD", self.place.git_name));
            let mut command = git.command(&["rev-list", "--ignore-missing", "-1", commit, "--not", "--glob=refs/*"]);
            if !git.run(command.args([&head, &record.base_commit]).args(&strays).arg("--"))?.is_empty() {
                strays.push(commit.to_owned());
            }
        }
        Ok(strays)
    }

    /// Points the first of `refs/crew/NAME`, `NAME.2` and so on at `commit` that loses nothing by it.
    pub(super) fn keep_commit(&self, commit: &str) -> Result<String> {
        let git = Git::for_writing(&self.workspaces, self.caller_root(), Path::new(&self.place.common_dir))?;
        let mut number = 1;
        loop {
            let reference = format!("refs/crew/{}", self.numbered_name(number));
            let old = resolve(&git, &reference)?.unwrap_or_default();
            if old.is_empty() || git.query(&["merge-base", "--is-ancestor", &old, commit])?.is_some() {
                git.run(&mut git.command(&["update-ref", "--no-deref", &reference, commit, &old]))?;
                return Ok(reference);
            }
            number += 1;
        }
    }

    /// Moves the `.git` of a repository that the worker made to the state folder. In the caller's tree, the hooks and
    /// settings in it would take effect unseen.
    pub(super) fn keep_history(&self, git_folder: &[u8]) -> Result<PathBuf> {
        let source = files::join(self.root(), git_folder);
        files::check_unmoved(&source)?;
        let target = files::join(&self.new_history(), git_folder);
        files::create_parent(&target)?;
        fs_err::rename(source, &target)?;
        Ok(target)
    }

    /// A folder that outlasts the worktree, and does not exist yet.
    pub(super) fn new_history(&self) -> PathBuf {
        let place = |number| self.workspaces.store.area(Area::Histories).join(self.numbered_name(number));
        let mut number = 1;
        while place(number).exists() {
            number += 1;
        }
        place(number)
    }

    fn numbered_name(&self, number: u32) -> String {
        if number == 1 { self.name.clone() } else { format!("{}.{number}", self.name) }
    }
}
