//! The four plugins that crew replaces: finding them in a profile, and carrying their settings into crew's.

use std::path::Path;

use crew_core::{Settings, settings};
use serde_json::{Value, json};

use super::profile::{PATCH_FILE, Profile};
use crate::plan::Kind;
use crate::{Change, Context, Error, Host, diff, disk, format, tree};

/// Its `config.json` and `.env` are crew's own, so there is nothing to carry over.
const WORKERS: &str = "@zseven-w/dsh-crew";
const PANES: &str = "@dshworks/dsh-crew";
const SELECTOR: &str = "dsh-agent-selector";
const ECC: &str = "dsh-ecc";

/// The id by which a profile's patch file configures the panes plugin.
const PANES_ROW: &str = "dsh-crew";

/// The last two have been published under scopes as well.
pub(super) fn is_replaced(package: &str) -> bool {
    [WORKERS, PANES].contains(&package) || [SELECTOR, ECC].contains(&unscoped(package))
}

fn unscoped(package: &str) -> &str {
    package.rsplit('/').next().unwrap_or(package)
}

/// Those among the profile's bundles. One that a patch file loads is an error, since crew edits no YAML.
pub(super) fn find(profile: &Profile) -> Result<Vec<String>, Error> {
    let path = profile.folder.join(PATCH_FILE);
    // DSH reports a patch file that is broken, and may read one that crew cannot.
    let patches = patches(&path).unwrap_or_default();
    let inserted = patches.iter().filter_map(|patch| patch["insert"].as_array()).flatten();
    let mut loaded = inserted.filter(|row| row["disabled"] != true).filter_map(|row| row["name"].as_str());
    if let Some(name) = loaded.find(|name| is_replaced(name)) {
        let message = format!("it inserts {name}, which crew replaces, so that row must go");
        return Err(Error::Content { path, message });
    }
    Ok(profile.bundles()?.into_iter().filter(|name| is_replaced(name)).collect())
}

fn patches(path: &Path) -> Option<Vec<Value>> {
    let Some(text) = disk::read(path).ok()? else { return Some(Vec::new()) };
    serde_saphyr::from_str(&format::plain(&text)).ok()
}

/// One old setting, and where it goes if crew has a place for it.
struct Carried {
    from: String,
    to: Option<(String, Value)>,
}

/// The change to crew's settings. What the person has set in crew already stays.
pub(super) fn take_over(
    plugins: &[String],
    profile: &Profile,
    context: &Context,
    notes: &mut Vec<String>,
) -> Result<Option<Change>, Error> {
    let path = &context.settings_file;
    let mut carried = Vec::new();
    for plugin in plugins {
        notes.push(format!("{plugin} is switched off, and its files stay. `crew uninstall dsh` switches it back on."));
        match unscoped(plugin) {
            SELECTOR => carried.extend(selector(context, notes)),
            ECC => notes.push("For ECC's personas and skills, run `crew library add ecc`.".to_owned()),
            _ if plugin == PANES => carried.extend(panes(profile, notes)),
            _ => {}
        }
    }
    if carried.is_empty() {
        return Ok(None);
    }
    let before = disk::read(path)?;
    let original = format::plain(before.as_deref().unwrap_or_default());
    Settings::parse(&original).map_err(|error| Error::Content { path: path.clone(), message: error.to_string() })?;
    let own = format::parse(path, &original)?;
    let (mut text, mut taken, mut left, mut shown) = (original.clone(), Vec::new(), Vec::new(), Vec::new());
    for Carried { from, to } in carried {
        let free = to.filter(|(key, _)| tree::get(&own, &key.split('.').collect::<Vec<_>>()).is_none());
        let Some((key, value, edited)) = free.and_then(|(key, value)| {
            let edited = settings::edit(&text, &[(&key, Some(&value.to_string()))]).ok()?;
            Some((key, value, edited))
        }) else {
            left.push(from);
            continue;
        };
        // A command's arguments and variables may hold keys.
        if value.is_string() {
            shown.extend(diff::strings(&value));
        }
        text = edited;
        taken.push(key);
    }
    if !left.is_empty() {
        notes.push(format!("Not taken over, as crew has its own value or no place for this one: {}.", left.join(", ")));
    }
    if taken.is_empty() {
        return Ok(None);
    }
    notes.push(format!("Taken over into {}: {}.", path.display(), taken.join(", ")));
    let after = format::rewrite(path, before.as_deref().unwrap_or_default(), &format::parse(path, &text)?)?;
    let generated = shown.into_iter().collect();
    Ok(Some(Change { path: path.clone(), before, after: Some(after), kind: Kind::Shared, generated }))
}

fn unreadable(path: &Path) -> String {
    format!("{} cannot be read, so its settings are not taken over.", path.display())
}

fn selector(context: &Context, notes: &mut Vec<String>) -> Vec<Carried> {
    let files = [Host::Dsh.folder(context), context.home.join(".dsh")]
        .map(|home| home.join("agent-selector").join("config.json"));
    let Some(path) = files.iter().find(|path| path.exists()) else { return Vec::new() };
    let Ok(config) = disk::read(path).and_then(|text| format::parse(path, &text.unwrap_or_default())) else {
        notes.push(unreadable(path));
        return Vec::new();
    };
    let carry = |(from, value): (String, Value)| {
        let to = match from.as_str() {
            "defaultTarget" => Some("default_target"),
            "codexModel" => Some("workers.codex.model"),
            "hy3Model" => Some("workers.workbuddy.model"),
            "wbCustomModel" => Some("workers.workbuddy-custom.model"),
            // It names a model of another provider, on which every job would fail at Anthropic.
            "claudeModel" if context.var("ANTHROPIC_BASE_URL").is_some() => Some("workers.claude.model"),
            _ => None,
        };
        Carried { to: to.map(|key| (key.to_owned(), value)), from }
    };
    config.into_iter().filter(|(_, value)| !value.is_null() && value != "").map(carry).collect()
}

fn panes(profile: &Profile, notes: &mut Vec<String>) -> Vec<Carried> {
    let path = profile.folder.join(PATCH_FILE);
    let Some(patches) = patches(&path) else {
        notes.push(unreadable(&path));
        return Vec::new();
    };
    // A later patch replaces the whole of a row's config.
    let mut rows = patches.iter().rev().filter(|patch| patch["id"] == PANES_ROW);
    let config = rows.find_map(|row| row["config"].as_object()).into_iter().flatten();
    let carry = |(key, value): (&String, &Value)| match value.as_array() {
        Some(agents) if key == "agents" => agents.iter().flat_map(agent).collect(),
        // crew has these under the same names.
        _ => vec![Carried { from: key.clone(), to: Some((key.clone(), value.clone())) }],
    };
    config.flat_map(carry).collect()
}

/// A built-in worker also takes jobs, which a setting for its pane must not change.
fn agent(agent: &Value) -> Vec<Carried> {
    let id = agent["id"].as_str().unwrap_or_default();
    let built_in = Settings::parse("").ok().and_then(|settings| Some(settings.workers.find(id).ok()?.1.pane.clone()));
    let program = agent.get("command").cloned().or_else(|| Some(json!(built_in.as_ref()?.first()?)));
    let command: Vec<_> = program.iter().chain(agent["args"].as_array().into_iter().flatten()).collect();
    let is_off = agent["enabled"] == false;
    let carry = |(field, value): (&String, &Value)| {
        let to = match field.as_str() {
            "enabled" if is_off && built_in.is_some() => Some(("pane", json!([]))),
            "command" | "args" if !(is_off && built_in.is_some()) => {
                if field == "args" && agent.get("command").is_some() {
                    return None;
                }
                Some(("pane", json!(command)))
            }
            "label" | "env" | "enabled" if built_in.is_none() => Some((field.as_str(), value.clone())),
            "id" | "enabled" => return None,
            _ => None,
        };
        let to = to.filter(|_| !id.is_empty() && !id.contains('.'));
        Some(Carried {
            from: format!("agents.{id}.{field}"),
            to: to.map(|(key, value)| (format!("workers.{id}.{key}"), value)),
        })
    };
    agent.as_object().into_iter().flatten().filter_map(carry).collect()
}
