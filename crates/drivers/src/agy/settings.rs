//! The user's Antigravity settings, read only to see whether they let it act without asking.
//!
//! Nothing but its asking holds Antigravity to a level, and no flag overrides these settings.

use std::io::ErrorKind::NotFound;
use std::path::PathBuf;

use crew_core::{Access, Environment};
use serde_json::Value;

use crate::lenient::Lenient;

/// The allow rules that change nothing.
const READING_RULES: [&str; 2] = ["read_file", "read_url"];

pub(super) fn file(environment: &Environment) -> PathBuf {
    crate::launch::home(environment).join(".gemini/antigravity-cli/settings.json")
}

/// Why the settings would let Antigravity go beyond `access`, if they would.
pub(super) fn laxness(environment: &Environment, access: Access, is_printed: bool) -> Option<String> {
    let file = file(environment);
    let text = match fs_err::read_to_string(&file) {
        Err(error) if error.kind() == NotFound => return None,
        text => text.map_err(|error| error.to_string()),
    };
    let settings = text.and_then(|text| match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(Value::Null),
        text => serde_json::from_str(text).map_err(|error| error.to_string()),
    });
    let finding = match settings {
        Ok(settings) => format!("has {}, which lets it act unasked", lax_entry(&settings, access, is_printed)?),
        Err(error) => format!("cannot be read ({error})"),
    };
    Some(format!("Antigravity cannot be held to {access} access, because {} {finding}", file.display()))
}

fn lax_entry(settings: &Value, access: Access, is_printed: bool) -> Option<String> {
    let other_than = |key: &str, strict: &[&str]| {
        let value = settings[key].as_str().filter(|value| !value.is_empty() && !strict.contains(value))?;
        Some(format!("`{key}: {value}`"))
    };
    let is_read_only = access == Access::ReadOnly;
    let asking = ["request-review", "strict", "proceed-in-sandbox"];
    let mut rules = settings["permissions"]["allow"].items().iter().filter_map(Value::as_str);
    other_than("toolPermission", if is_read_only { &asking[..2] } else { &asking })
        // Print mode has no flag that chooses the asking mode over a saved one.
        .or_else(|| other_than("agentMode", &["default"]).filter(|_| is_read_only && is_printed))
        .or_else(|| {
            (settings["allowNonWorkspaceAccess"] == true && !is_read_only)
                .then(|| "`allowNonWorkspaceAccess`".to_owned())
        })
        .or_else(|| {
            let rule =
                rules.find(|rule| !READING_RULES.contains(&rule.split('(').next().unwrap_or_default().trim()))?;
            Some(format!("the allow rule `{rule}`"))
        })
}
