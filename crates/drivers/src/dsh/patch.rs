//! The patches that DSH is started with: the user's provider settings, and crew's own rows over them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crew_core::{Access, Environment, ErrorKind, Failure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::sandbox_mode;
use crate::launch::agent_folder;

const COMPANION: &str = include_str!("companion.mjs");
/// The modules that the companion shares with the plugin: each import path, and the source.
const SHARED_MODULES: [(&str, &str); 2] = [
    ("../../../hosts/assets/dsh-plugin/session.js", include_str!("../../../hosts/assets/dsh-plugin/session.js")),
    ("../../../hosts/assets/dsh-plugin/sandbox.js", include_str!("../../../hosts/assets/dsh-plugin/sandbox.js")),
];

#[derive(Deserialize)]
struct Row {
    #[serde(default)]
    insert: Vec<Plugin>,
}

#[derive(Deserialize)]
struct Plugin {
    id: Option<String>,
    name: Option<String>,
}

pub(super) fn dsh_home(environment: &Environment) -> PathBuf {
    agent_folder(environment, "DSH_HOME", ".dsh")
}

/// The first is where DSH Web saves its settings. DSH reads the others by itself.
fn user_patches(environment: &Environment) -> [PathBuf; 3] {
    ["profiles/web", "profiles/acp", ""].map(|folder| dsh_home(environment).join(folder).join("cordis.patch.yml"))
}

/// DSH creates an empty patch at its first start, which must not count as a change of settings.
pub(super) fn read_at_start(environment: &Environment) -> Vec<PathBuf> {
    let has_rows =
        |text: String| text.lines().map(str::trim).any(|line| !matches!(line, "" | "[]") && !line.starts_with('#'));
    user_patches(environment)
        .into_iter()
        .chain([dsh_home(environment).join(".env")])
        .filter(|patch| fs_err::read_to_string(patch).is_ok_and(has_rows))
        .collect()
}

/// Writes crew's patch and companion into `folder`, and returns the arguments that start DSH with them.
pub(super) fn arguments(
    folder: &Path,
    environment: &Environment,
    level: Access,
    image_model: &str,
) -> Result<Vec<OsString>, Failure> {
    fs_err::create_dir_all(folder)?;
    let [web, acp, home] = user_patches(environment);
    // MCP servers run outside the sandbox, and what was added to DSH Web has no place in a worker.
    let is_mcp = |plugin: &Plugin| plugin.name.as_ref().is_some_and(|name| name.contains("dsh-mcp-client"));
    let mut unwanted = inserted_by(&web)?;
    unwanted.extend(inserted_by(&acp)?.into_iter().chain(inserted_by(&home)?).filter(is_mcp));

    if unwanted.iter().any(|plugin| plugin.id.is_none() && is_mcp(plugin)) {
        let cause = format!(
            "An MCP server in a cordis.patch.yml under {} has no `id`, so it cannot be kept from starting outside the sandbox",
            dsh_home(environment).display()
        );
        return Err(Failure::unconfinable(cause).remedy("Give that row an id."));
    }

    let mut rows = level_rows(level, folder);
    // DSH takes images over ACP only if the model that its sessions start on does. Each turn then chooses its own.
    rows.push(json!({ "id": "acp", "config": { "provider": super::models::DEEPSEEK, "model": image_model } }));
    rows.extend(unwanted.into_iter().filter_map(|plugin| plugin.id).map(|id| json!({ "id": id, "disabled": true })));
    let mut companion = COMPANION.to_owned();
    for (import_path, source) in SHARED_MODULES {
        let file = save(folder, "mjs", source)?;
        companion = companion.replace(import_path, &format!("./{}", file.file_name().unwrap_or_default().display()));
    }
    rows.push(json!({ "insert": [{ "id": "crew-companion", "name": save(folder, "mjs", &companion)? }] }));
    let own = save(folder, "json", &Value::from(rows).to_string())?;

    let patches = [web].into_iter().filter(|web| web.is_file()).chain([own]);
    Ok(["--profile".into(), "acp".into()]
        .into_iter()
        .chain(patches.flat_map(|patch| ["--patch".into(), patch.into()]))
        .collect())
}

/// Fixes the level that sessions start at, whatever default the user has chosen for their own.
fn level_rows(level: Access, folder: &Path) -> Vec<Value> {
    let approval = |level| if level == Access::Full { "never" } else { "ask" };
    let preset = |level: &Access| {
        (sandbox_mode(*level).to_owned(), json!({ "sandbox": sandbox_mode(*level), "approval": approval(*level) }))
    };
    let presets: Map<_, _> = Access::ALL.iter().map(preset).collect();
    vec![
        json!({ "id": "sandbox-policy", "config": { "mode": sandbox_mode(level), "workspaceRoot": folder } }),
        json!({ "id": "approval", "config": { "policy": approval(level) } }),
        json!({ "id": "permission", "config": { "presets": presets, "defaultPreset": sandbox_mode(level) } }),
    ]
}

fn inserted_by(patch: &Path) -> Result<Vec<Plugin>, Failure> {
    if !patch.is_file() {
        return Ok(Vec::new());
    }
    let rows: Option<Vec<Row>> = serde_saphyr::from_str(&fs_err::read_to_string(patch)?).map_err(|error| {
        // The lines after the first quote the file, which may hold keys.
        let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
        Failure::new(ErrorKind::Other, format!("DSH's settings in {} cannot be read: {cause}", patch.display()))
            .remedy("Mend that file.")
    })?;
    Ok(rows.into_iter().flatten().flat_map(|row| row.insert).collect())
}

/// Named by its contents, so that runners with other settings or of another version never overwrite it.
fn save(folder: &Path, extension: &str, contents: &str) -> std::io::Result<PathBuf> {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let path = folder
        .join(format!("crew-{:016x}.{extension}", BuildHasherDefault::<DefaultHasher>::default().hash_one(contents)));
    crew_platform::write_atomically(&path, contents.as_bytes())?;
    Ok(path)
}
