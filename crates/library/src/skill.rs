//! Loading a skill and its extra files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crew_core::Refusal;

use crate::document::read_text;
use crate::scan::{children, within};
use crate::{Entry, Kind, Library, Problem};

const MAX_FILES: usize = 2000;

pub struct Skill {
    pub entry: Entry,
    pub body: String,
}

impl Library {
    pub fn skill(&self, typed: &str) -> Result<Skill, Refusal> {
        self.load(Kind::Skill, typed).map(|(entry, body)| Skill { entry, body })
    }
}

impl Skill {
    /// Its extra files, relative to its folder.
    pub fn files(&self) -> Vec<PathBuf> {
        let folder = self.entry.folder();
        let mut files = files_in(folder, &mut Vec::new());
        files.retain(|file| folder.join(file) != self.entry.path);
        files
    }

    /// One of its files, which must really lie in its folder.
    pub fn read(&self, file: &str) -> Result<String, Refusal> {
        let folder = self.entry.folder();
        // One answer for what is absent and what is outside, so that it tells nothing of other folders.
        let real = within(&folder.join(file.trim()), Some(folder)).map_err(|_| {
            let (id, file) = (&self.entry.id, crew_core::text::one_line(file, 200));
            Refusal::invalid(format!("{id} has no file `{file}` inside its folder. Name one of those that it lists."))
        })?;
        read_text(&real).map_err(|problem| Refusal::invalid(problem.to_string()))
    }
}

/// The plain files of a skill, relative to its real `folder`. A link counts as what it leads to, if that is inside.
pub(crate) fn files_in(folder: &Path, problems: &mut Vec<Problem>) -> Vec<PathBuf> {
    let (mut files, mut links_followed) = (Vec::new(), HashSet::new());
    let mut waiting = children(folder);
    for _ in 0..MAX_FILES {
        let Some(path) = waiting.pop() else { break };
        match within(&path, Some(folder)) {
            Ok(real) if real.is_file() => files.extend(path.strip_prefix(folder).map(Path::to_owned)),
            // A link to a folder above itself would never end.
            Ok(real) if path.is_symlink() && (path.starts_with(&real) || !links_followed.insert(real.clone())) => {}
            Ok(_) => waiting.extend(children(&path)),
            Err(problem) => problems.push(problem),
        }
    }
    if !waiting.is_empty() {
        problems.push(Problem::new(folder, format!("a skill's files past the first {MAX_FILES} are left out")));
    }
    files.sort();
    files
}
