//! Copies the ignored files that `.worktreeinclude` lists.

use std::io::ErrorKind;
use std::path::{Component, Path};

use bstr::BString;

use super::create::copy_entry;
use crate::files::{self, if_present};
use crate::git::patterns::Patterns;
use crate::{Error, MAX_FILE_BYTES, Result, snapshot};

/// Returns the links that were left out.
pub(super) fn copy(from: &Path, to: &Path, state: &Path) -> Result<Vec<String>> {
    let list = from.join(".worktreeinclude");
    let Some(real) = if_present(dunce::canonicalize(&list))? else { return Ok(Vec::new()) };
    let text = files::read_regular(&real, MAX_FILE_BYTES)?;
    if text.contains(&0) {
        return Err(Error::NotText(list));
    }
    let mut patterns = Patterns::default();
    patterns.add(b"", &text);

    let mut skipped = Vec::new();
    let mut pending = vec![(BString::default(), false)];
    while let Some((prefix, is_folder_listed)) = pending.pop() {
        let children = match if_present(snapshot::list(&files::join(from, &prefix), &prefix)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && !is_folder_listed => continue,
            other => other?.unwrap_or_default(),
        };
        for (path, child) in children {
            if child.file_name() == ".git" || child.path() == state {
                continue;
            }
            let is_listed = patterns.verdict(&path).unwrap_or(is_folder_listed);
            if path.ends_with(b"/") {
                pending.push((path, is_listed));
            } else if is_listed && files::join(to, &path).symlink_metadata().is_err() {
                let file_type = child.file_type()?;
                if file_type.is_symlink() && leads_outside(from, &child.path(), files::parents(&path).count())? {
                    skipped.push(files::to_text(&path));
                } else if file_type.is_symlink() || file_type.is_file() {
                    if_present(copy_entry(&child.path(), &files::join(to, &path)))?;
                }
            }
        }
    }
    skipped.sort();
    Ok(skipped)
}

/// Whether a copy of `link`, which is `depth` folders below the root, would lead out of the worktree.
fn leads_outside(root: &Path, link: &Path, depth: usize) -> Result<bool> {
    let end_depth = fs_err::read_link(link)?.components().try_fold(depth, |depth, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    });
    Ok(end_depth.is_none() || dunce::canonicalize(link).is_ok_and(|real| !real.starts_with(root)))
}
