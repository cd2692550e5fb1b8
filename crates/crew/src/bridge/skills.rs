//! The library's skills, in the form that DSH's skill provider gives them.

use std::path::PathBuf;

use crew_api::{Error, blocking};
use crew_core::text;
use crew_library::{Entry, Kind, Library, Scope};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Call;

/// DSH lists every skill in each request, and a library has hundreds.
const LIBRARY_DESCRIPTION_CHARS: usize = 60;

#[derive(Deserialize)]
pub(super) struct Lookup {
    folder: Option<PathBuf>,
    #[serde(default)]
    id: String,
}

impl Call {
    pub(super) async fn skills(&self, lookup: Lookup) -> Result<Value, Error> {
        let library = self.library(&lookup);
        // The plugin watches it.
        let folder = library.folder();
        fs_err::create_dir_all(&folder)?;
        let entries = blocking(move || library.list(Kind::Skill).entries).await?;
        // DSH takes only ASCII names, and one other would fail its whole list.
        let skills = entries.iter().filter(|skill| skill.shadowed_by.is_none() && skill.name.is_ascii());
        Ok(json!({ "skills": skills.map(candidate).collect::<Vec<_>>(), "library": folder }))
    }

    pub(super) fn skill(&self, lookup: &Lookup) -> Result<Value, Error> {
        let skill = self.library(lookup).skill(&lookup.id)?;
        Ok(json!({ "content": skill.body, "resourceBase": { "kind": "directory", "path": skill.entry.folder() } }))
    }

    fn library(&self, lookup: &Lookup) -> Library {
        let library = Library::new(self.client.home.folder(), std::env::home_dir().as_deref());
        match &lookup.folder {
            Some(folder) => library.with_project(folder),
            None => library,
        }
    }
}

fn candidate(skill: &Entry) -> Value {
    // Each just after DSH's own skills of the same scope.
    let (rank, chars) = match skill.scope {
        Scope::Project => (250, usize::MAX),
        Scope::User => (550, usize::MAX),
        Scope::Library => (650, LIBRARY_DESCRIPTION_CHARS),
    };
    // DSH refuses a skill without a description.
    let description = if skill.description.is_empty() { &skill.name } else { &skill.description };
    json!({
        "name": skill.name,
        "description": text::preview(description, chars),
        "source": skill.scope,
        "rank": rank,
        "locator": skill.id,
        "invocation": { "modelInvocable": !skill.manual, "userInvocable": true },
    })
}
