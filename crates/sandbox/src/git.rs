//! The files of a git repository that name programs for git to run.

use std::path::{Path, PathBuf};

use crew_workspace::Repository;

/// `commondir` redirects git to another directory's config and hooks.
const PROTECTED_ENTRIES: [&str; 4] = ["config", "config.worktree", "commondir", "hooks"];

/// How deep submodule names and nested submodules are followed below `.git/modules`.
const MAX_MODULE_DEPTH: usize = 8;

pub(crate) fn list_protected_paths(repository: &Repository, home: &Path) -> Vec<PathBuf> {
    let mut git_directories = vec![repository.git_dir.clone(), repository.common_dir.clone()];
    for name in ["modules", "worktrees"] {
        find_git_directories(&repository.common_dir.join(name), MAX_MODULE_DEPTH, &mut git_directories);
    }
    let entries = git_directories.iter().flat_map(|directory| PROTECTED_ENTRIES.map(|name| directory.join(name)));
    let pointer_file = Some(repository.root.join(".git")).filter(|path| !path.is_dir() || path.is_symlink());
    entries.chain(pointer_file).chain(list_configured_paths(repository, home)).collect()
}

/// The values of `core.hooksPath` and `include.path` in the repository's config.
fn list_configured_paths(repository: &Repository, home: &Path) -> Vec<PathBuf> {
    let config = fs_err::read(repository.common_dir.join("config")).unwrap_or_default();
    let parse_line = |line: &str| {
        let (key, value) = line.split_once('=')?;
        let base = match key.trim().to_ascii_lowercase().as_str() {
            "hookspath" => &repository.root,
            "path" => &repository.common_dir,
            _ => return None,
        };
        let path = base.join(crew_platform::expand_home(value.trim().trim_matches('"').as_ref(), Some(home)));
        Some(path).filter(|path| !repository.root.starts_with(crew_platform::real_path(path)))
    };
    String::from_utf8_lossy(&config).lines().filter_map(parse_line).collect()
}

fn find_git_directories(parent: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let entries = parent.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        let directory = entry.path();
        if directory.join("HEAD").exists() {
            find_git_directories(&directory.join("modules"), depth - 1, found);
            found.push(directory);
        } else {
            find_git_directories(&directory, depth - 1, found);
        }
    }
}
