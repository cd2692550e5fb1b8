//! What a worker takes from the user's own Claude Code set-up.
//!
//! Claude Code adds up the allow rules, extra folders and sandbox exceptions of all its settings files, and no flag
//! takes one back. So it is started without any of them, and given only the parts that cannot widen a level.

use std::io::{ErrorKind as IoErrorKind, Read};
use std::path::{Path, PathBuf};

use crew_core::{Environment, ErrorKind, Failure};
use crew_sandbox::SandboxPolicy;
use serde_json::{Value, json};

use crate::launch::agent_folder;

/// Preferences and restrictions.
const KEPT: &[&str] = &[
    "/alwaysThinkingEnabled",
    "/attribution",
    "/autoMemoryEnabled",
    "/cleanupPeriodDays",
    "/includeCoAuthoredBy",
    "/language",
    "/permissions/ask",
    "/permissions/deny",
    "/sandbox/credentials",
    "/sandbox/enableWeakerNestedSandbox",
    "/sandbox/filesystem/denyRead",
    "/sandbox/filesystem/denyWrite",
    "/sandbox/network/allowedDomains",
    "/sandbox/network/deniedDomains",
];

/// The lists in a project's settings that can only narrow access.
const PROJECT_RESTRICTIONS: &[&str] = &[
    "/permissions/ask",
    "/permissions/deny",
    "/sandbox/filesystem/denyRead",
    "/sandbox/filesystem/denyWrite",
    "/sandbox/network/deniedDomains",
];

/// What belongs to the user's own account, and so is not for another provider.
const ACCOUNT: &[&str] = &[
    "/apiKeyHelper",
    "/availableModels",
    "/awsAuthRefresh",
    "/awsCredentialExport",
    "/effortLevel",
    "/forceLoginMethod",
    "/forceLoginOrgUUID",
    "/gcpAuthRefresh",
    "/model",
    "/modelOverrides",
];

/// What is passed on of one instruction file.
const INSTRUCTION_BYTES: u64 = 64 * 1024;

pub(super) struct UserSettings(Value);

impl UserSettings {
    pub(super) fn read(environment: &Environment) -> Result<Self, Failure> {
        Self::read_file(&settings_file(environment))
    }

    fn read_file(file: &Path) -> Result<Self, Failure> {
        let text = match fs_err::read_to_string(file) {
            Err(error) if matches!(error.kind(), IoErrorKind::NotFound | IoErrorKind::NotADirectory) => String::new(),
            text => text?,
        };
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Ok(Self(Value::Null)),
            text => serde_json::from_str(text).map(Self).map_err(|error| {
                Failure::new(ErrorKind::Other, format!("{} is not valid JSON: {error}", file.display()))
                    .remedy("Correct it, so that its deny rules can hold for the worker too.")
            }),
        }
    }

    pub(super) fn kept(&self, with_account: bool) -> Value {
        let mut kept = json!({});
        for pointer in KEPT.iter().chain(if with_account { ACCOUNT } else { &[] }) {
            if let Some(value) = self.0.pointer(pointer) {
                *get_or_insert(&mut kept, pointer) = value.clone();
            }
        }
        kept
    }

    /// These often hold keys, so they go into the process's environment and not onto its command line.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&String, String)> {
        let variables = self.0["env"].as_object().into_iter().flatten();
        variables.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    }
}

fn get_or_insert<'a>(settings: &'a mut Value, pointer: &str) -> &'a mut Value {
    pointer.split('/').skip(1).fold(settings, |parent, name| &mut parent[name])
}

/// Adds the deny and ask rules of the projects in `directories` to `settings`.
pub(super) fn add_project_restrictions<'a>(
    settings: &mut Value,
    directories: impl Iterator<Item = &'a Path>,
) -> Result<(), Failure> {
    for file in directories
        .flat_map(|directory| ["settings.json", "settings.local.json"].map(|name| directory.join(".claude").join(name)))
    {
        let project = UserSettings::read_file(&file)?;
        for pointer in PROJECT_RESTRICTIONS {
            if let Some(rules) = project.0.pointer(pointer).and_then(Value::as_array) {
                super::confinement::append_items(get_or_insert(settings, pointer), rules.clone());
            }
        }
    }
    Ok(())
}

pub(crate) fn folder(environment: &Environment) -> PathBuf {
    agent_folder(environment, "CLAUDE_CONFIG_DIR", ".claude")
}

pub(super) fn settings_file(environment: &Environment) -> PathBuf {
    folder(environment).join("settings.json")
}

/// The user's and the project's `CLAUDE.md` files, which Claude Code reads only along with their settings.
pub(super) fn instructions(environment: &Environment, cwd: &Path, policy: Option<&SandboxPolicy>) -> String {
    let mut files = vec![folder(environment).join("CLAUDE.md")];
    for folder in cwd.ancestors().collect::<Vec<_>>().into_iter().rev() {
        for file in ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"].map(|name| folder.join(name)) {
            // A link that leads out of the project would show the model a file that a deny rule may cover.
            if !files.contains(&file) && crew_platform::real_path(&file).starts_with(folder) {
                files.push(file);
            }
        }
    }
    let section = |file: &PathBuf| {
        let mut bytes = Vec::new();
        fs_err::File::open(file).ok()?.take(INSTRUCTION_BYTES).read_to_end(&mut bytes).ok()?;
        let (file, text) = (file.display(), String::from_utf8_lossy(&bytes));
        Some(format!("Follow these instructions from {file}. Read any file that they import with `@`.\n\n{text}\n\n"))
    };
    files
        .iter()
        .filter(|file| file.is_file() && policy.is_none_or(|policy| policy.check_readable(file).is_ok()))
        .filter_map(section)
        .collect()
}
