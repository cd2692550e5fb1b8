//! Copying the definitions out of a source, and nothing else of it.

use std::path::{Path, PathBuf};

use crew_core::Refusal;

use crate::document::Document;
use crate::scan::Root;
use crate::skill::files_in;
use crate::{Kind, Listing, Scope, unavailable};

const MAX_BYTES: u64 = 512 * 1024 * 1024;

/// Where a source keeps one kind. Only the first place that exists counts, because collections hold copies and
/// translations of their definitions in the others.
fn place(source: &Path, kind: Kind) -> Option<PathBuf> {
    let places = ["", ".agents", ".claude"].map(|parent| source.join(parent).join(kind.folder_name()));
    places.into_iter().find(|folder| folder.is_dir())
}

/// Copies one kind from the real path `source` into `library`. The entries' paths are relative to `library`.
pub(crate) fn copy(source: &Path, library: &Path, name: &str, kind: Kind) -> Result<Listing, Refusal> {
    // Otherwise the source is itself a skill, or a folder of definitions.
    let is_bare =
        source.join(crate::entry::SKILL_FILE).exists() || Kind::ALL.iter().all(|kind| place(source, *kind).is_none());
    let Some(folder) = (if is_bare { Some(source.to_owned()) } else { place(source, kind) }) else {
        return Ok(Listing::default());
    };
    let found = Root { kind, folder, fence: Some(source.to_owned()), is_bare }.list(Scope::Library, name);
    let mut listing = Listing { entries: Vec::new(), problems: found.problems };
    let mut bytes = 0;
    for mut entry in found.entries {
        if is_bare && kind == Kind::Persona && !Document::read(&entry.path).is_ok_and(|file| file.has_front_matter()) {
            continue;
        }
        let (from, file) = (entry.folder().to_owned(), PathBuf::from(entry.path.file_name().unwrap_or_default()));
        // The same place as in the source, so that what one skill says of its neighbours stays true.
        let mut to = from.strip_prefix(source).unwrap_or(Path::new("")).to_owned();
        if !to.starts_with(kind.folder_name()) {
            let own_name = (kind == Kind::Skill && from == source).then_some(&entry.name);
            to = Path::new(kind.folder_name()).join(own_name.map_or(to, PathBuf::from));
        }
        let files = if kind == Kind::Skill { files_in(&from, &mut listing.problems) } else { vec![file.clone()] };
        for file in files {
            bytes += fs_err::metadata(from.join(&file)).map_err(unavailable)?.len();
            if bytes > MAX_BYTES {
                return Err(Refusal::invalid(format!("The source's {kind}s are over the limit of 512 MB.")));
            }
            let target = library.join(&to).join(&file);
            fs_err::create_dir_all(target.parent().unwrap_or(library)).map_err(unavailable)?;
            fs_err::copy(from.join(&file), target).map_err(unavailable)?;
        }
        entry.path = to.join(file);
        listing.entries.push(entry);
    }
    // A download is gone by the time that anyone reads these.
    for problem in &mut listing.problems {
        problem.path = Path::new(name).join(problem.path.strip_prefix(source).unwrap_or(&problem.path));
        problem.message = problem.message.replace(&*source.to_string_lossy(), name);
    }
    Ok(listing)
}
