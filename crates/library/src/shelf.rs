//! Skills as workers are given them: a folder with a catalog, and one skill of crew's own that tells how to search it.
//!
//! So a request carries one description and not hundreds. And no agent is handed someone else's front matter, in
//! which it would obey hooks and grants of tools.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crew_core::text;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::scan::children;
use crate::{Entry, Kind, Library, Scope};

pub const SEARCH_SKILL: &str = "skill-library";

/// Of descriptions, for an agent that lists every skill in each request.
const DESCRIBED_BYTES: usize = 4096;
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// A folder that is named by its contents, and never changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Shelf(PathBuf);

impl Shelf {
    /// The whole, which is a plugin in Claude Code's layout.
    pub fn plugin(&self) -> &Path {
        &self.0
    }

    /// A folder of skills, with the searching one in it.
    pub fn skills(&self) -> PathBuf {
        self.0.join("skills")
    }

    /// A JSON array with the `name`, `scope`, `path` and short `description` of every skill, for an agent that can
    /// load them by name.
    pub fn index(&self) -> PathBuf {
        self.0.join("index.json")
    }

    fn catalog(&self) -> PathBuf {
        self.skills().join(SEARCH_SKILL).join("catalog.tsv")
    }

    fn search_skill(&self) -> PathBuf {
        self.catalog().with_file_name(crate::entry::SKILL_FILE)
    }
}

impl Library {
    /// The shelf of every skill that wins its name, made in `folder` unless it is there. Without skills there is none.
    pub fn shelf(&self, folder: &Path) -> io::Result<Option<Shelf>> {
        let mut skills = self.list(Kind::Skill).entries;
        skills.retain(|skill| skill.shadowed_by.is_none() && !skill.manual && skill.name != SEARCH_SKILL);
        if skills.is_empty() {
            return Ok(None);
        }
        let mut catalog = String::new();
        for Entry { name, description, path, .. } in &skills {
            _ = writeln!(catalog, "{name}\t{}\t{description}", path.to_string_lossy().replace(char::is_control, "?"));
        }
        let digest = Sha256::new().chain_update(env!("CARGO_PKG_VERSION")).chain_update(&catalog).finalize();
        let stocked = Shelf(folder.join(hex::encode(&digest[..8])));
        if !stocked.0.is_dir() {
            stock(&stocked, folder, &skills, &catalog)?;
        }
        Ok(Some(stocked))
    }
}

fn stock(shelf: &Shelf, folder: &Path, skills: &[Entry], catalog: &str) -> io::Result<()> {
    let age = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    for old in children(folder).iter().filter(|old| age(old).is_some_and(|age| age > KEPT_FOR)) {
        _ = fs_err::remove_dir_all(old);
    }
    let description = description(skills);
    let instructions = format!(
        "---\nname: {SEARCH_SKILL}\ndescription: {}\n---\n\n\
         Each line of this file is one skill, with its name, its file and its description:\n\n{}\n\n\
         1. Search that file for a few words of your task, ignoring case. It is too long to read whole.\n\
         2. Read the file of each skill that fits, and follow it. The paths in a skill start from its own folder.\n",
        json!(description),
        shelf.catalog().display()
    );
    let mut room = DESCRIBED_BYTES;
    let listed = skills.iter().map(|Entry { name, scope, path, description, .. }| {
        let left = room.checked_sub(description.len()).filter(|_| *scope != Scope::Library);
        room = left.unwrap_or(room);
        json!({ "name": name, "scope": scope, "path": path, "description": left.map_or("…", |_| description) })
    });
    let own = json!({ "name": SEARCH_SKILL, "scope": Scope::Library, "path": shelf.search_skill(), "description": description });
    let index: Vec<_> = listed.chain([own]).collect();

    fs_err::create_dir_all(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    let draft = Shelf(staging.path().join("shelf"));
    for (path, contents) in [
        (draft.0.join(".claude-plugin/plugin.json"), json!({ "name": "crew" }).to_string()),
        (draft.index(), json!(index).to_string()),
        (draft.catalog(), catalog.to_owned()),
        (draft.search_skill(), instructions),
    ] {
        fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
        fs_err::write(path, contents)?;
    }
    // Another job may have been quicker.
    fs_err::rename(&draft.0, &shelf.0).or_else(|error| if shelf.0.is_dir() { Ok(()) } else { Err(error) })
}

/// It names the project's and the user's own skills, which are the likeliest to matter.
fn description(skills: &[Entry]) -> String {
    let own = skills.iter().filter(|skill| skill.scope != Scope::Library).map(|skill| skill.name.as_str());
    let own = text::preview(&own.collect::<Vec<_>>().join(", "), 600);
    format!(
        "Finds a skill among {}, by name or by topic. Use it when the task names a skill, or when guidance on a \
         language, framework or workflow would help.{}",
        skills.len(),
        if own.is_empty() { own } else { format!(" Among them: {own}") }
    )
}
