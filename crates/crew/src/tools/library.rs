//! `crew_library`: searching the personas and skills, and reading a skill.

use crew_api::tools::LibraryQuery;
use crew_api::{Client, Error};
use crew_core::text;
use crew_library::{Kind, Library};
use serde_json::{Value, json};

use super::fit;
use crate::supply;

/// Of each kind.
const MAX_MATCHES: usize = 8;

pub(super) async fn call(client: &Client, query: LibraryQuery) -> Result<Value, Error> {
    let library = supply::library(client);
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let Some(name) = given(query.skill) else { return Ok(search(&library, &query.query.unwrap_or_default())) };
    let skill = supply::with_ecc(client, || library.skill(&name)).await?;
    let file = given(query.file).map(|file| skill.read(&file)).transpose()?;
    let files = fit::leading(skill.files().iter().map(|file| json!(file)), 2000);
    let page = json!({ "name": skill.entry.id, "folder": skill.entry.folder(), "files": files });
    Ok(fit::page(page, "text", file.as_deref().unwrap_or(&skill.body), query.offset.unwrap_or(0)))
}

fn search(library: &Library, query: &str) -> Value {
    let mut found = json!({});
    for kind in Kind::ALL {
        let mut entries = library.list(*kind).search(query).entries;
        entries.retain(|entry| !entry.manual && entry.shadowed_by.is_none());
        let rows = entries.iter().take(MAX_MATCHES);
        let rows = rows.map(|entry| json!({ "name": entry.id, "description": text::preview(&entry.description, 200) }));
        found[format!("{kind}s")] = rows.collect();
        found[format!("{kind}s_found")] = entries.len().into();
    }
    if library.installed().is_empty() {
        found["note"] = "No library is installed. Any `ecc:` name, such as `ecc:planner`, fetches ECC.".into();
    }
    found
}
