//! Finding the definitions in one folder, without following a link anywhere that it should not lead.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::entry::SKILL_FILE;
use crate::{Entry, Kind, Listing, Problem, Scope};

/// People sort their definitions into a level or two of folders.
const MAX_DEPTH: usize = 3;
/// Of files and folders that are looked at.
const MAX_VISITED: usize = 20_000;

/// A folder of personas or of skills.
pub(crate) struct Root {
    pub(crate) kind: Kind,
    pub(crate) folder: PathBuf,
    /// The real path that links must stay within. The user's own folders have none: people link their files there.
    pub(crate) fence: Option<PathBuf>,
    /// A library's source that has no folder for the kind, and so may itself be a skill.
    pub(crate) is_bare: bool,
}

/// The real paths of a root's definition files, in the order of their names.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) problems: Vec<Problem>,
    visited: HashSet<PathBuf>,
}

/// The real path of `path`, if that lies within `fence`.
pub(crate) fn within(path: &Path, fence: Option<&Path>) -> Result<PathBuf, Problem> {
    let real = dunce::canonicalize(path).map_err(|error| Problem::new(path, error.kind().to_string()))?;
    match fence.filter(|fence| !real.starts_with(fence)) {
        Some(fence) => Err(Problem::new(path, format!("it leads out of {}", fence.display()))),
        None if real.to_str().is_none() => {
            Err(Problem::new(Path::new(&*path.to_string_lossy()), "its name is not Unicode"))
        }
        None => Ok(real),
    }
}

/// What is in a folder, in the order of the names, less what is hidden.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    let listed = folder.read_dir().into_iter().flatten().flatten().take(MAX_VISITED);
    let shown = listed.filter(|child| !child.file_name().as_encoded_bytes().starts_with(b"."));
    let mut children: Vec<_> = shown.map(|child| child.path()).collect();
    children.sort();
    children
}

fn is_named(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

impl Root {
    pub(crate) fn find(&self) -> Found {
        let mut found = Found::default();
        self.visit(&self.folder, 0, &mut found);
        if found.visited.len() >= MAX_VISITED {
            found.problems.push(Problem::new(&self.folder, format!("only its first {MAX_VISITED} files were read")));
        }
        found
    }

    pub(crate) fn list(&self, scope: Scope, source: &str) -> Listing {
        let Found { files, mut problems, .. } = self.find();
        let read = files.iter().map(|file| Entry::read(self.kind, file, scope, source));
        let entries = read.filter_map(|read| read.map_err(|problem| problems.push(problem)).ok());
        Listing { entries: entries.filter(|(_, file)| !file.is_for_hosts).map(|(entry, _)| entry).collect(), problems }
    }

    fn visit(&self, path: &Path, depth: usize, found: &mut Found) {
        let is_markdown = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
        let is_persona = self.kind == Kind::Persona && is_markdown && !is_named(path, "README.md");
        if path.is_symlink() && !path.exists() {
            return found.problems.push(Problem::new(path, "this link leads nowhere; mend it or remove it"));
        }
        if found.visited.len() >= MAX_VISITED || !(is_persona || path.is_dir()) {
            return;
        }
        let real = match within(path, self.fence.as_deref()) {
            Ok(real) if found.visited.insert(real.clone()) => real,
            Ok(_) => return,
            Err(problem) => return found.problems.push(problem),
        };
        if !real.is_dir() {
            return found.files.push(real);
        }
        let children = children(&real);
        if let Some(file) =
            children.iter().find(|child| is_named(child, SKILL_FILE)).filter(|_| depth > 0 || self.is_bare)
        {
            match within(file, Some(&real)) {
                _ if self.kind == Kind::Persona => {}
                Ok(target) => found.files.push(if target.parent() == Some(&real) { target } else { file.clone() }),
                Err(problem) => found.problems.push(problem),
            }
        // A plugin among a host's skills, such as crew's own, belongs to that host.
        } else if depth < MAX_DEPTH && (depth == 0 || !real.join(".claude-plugin").exists()) {
            for child in children {
                self.visit(&child, depth + 1, found);
            }
        }
    }
}
