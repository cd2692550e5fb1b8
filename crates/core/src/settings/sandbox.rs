//! The user's additions to the sandbox's default policy.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Environment;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// More paths to hide from workers. Each is absolute or starts with `~`, and may end in `*`.
    pub deny_read: Vec<String>,
    /// Paths that workers may read although they are hidden by default, or lie inside a `deny_read` path.
    pub allow_read: Vec<String>,
    /// Credential variables that workers and verify commands get. A final `*` matches any suffix.
    pub allow_env: Vec<String>,
}

impl SandboxSettings {
    /// For each list. Every path becomes a mount, of which bubblewrap takes about 2,000.
    pub const MAX_ENTRIES: usize = 1000;

    /// The key of the first invalid list, and the reason.
    pub(super) fn find_error(&self) -> Option<(String, String)> {
        let lists = [("deny_read", &self.deny_read), ("allow_read", &self.allow_read), ("allow_env", &self.allow_env)];
        lists.into_iter().find_map(|(key, entries)| {
            let reason = if entries.len() > Self::MAX_ENTRIES {
                format!("it has {} entries, and the limit is {}", entries.len(), Self::MAX_ENTRIES)
            } else if key == "allow_env" {
                entries.iter().find(|entry| !Environment::is_name(entry.trim().trim_end_matches('*')))?;
                "each entry is the name of a variable, without a value".to_owned()
            } else {
                entries.iter().find_map(|entry| find_path_error(entry))?
            };
            Some((format!("sandbox.{key}"), reason))
        })
    }
}

pub(super) fn find_path_error(entry: &str) -> Option<String> {
    let path = Path::new(entry.trim());
    if !path.is_absolute() && !path.starts_with("~") {
        Some(format!("`{entry}` must be absolute, or start with ~"))
    } else if entry.trim().trim_end_matches('*').contains(['*', '\0']) || entry.contains("**") {
        Some(format!("`{entry}` is not a path: only one final `*` is supported"))
    } else {
        None
    }
}
