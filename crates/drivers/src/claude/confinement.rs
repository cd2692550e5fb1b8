//! Claude Code inside crew's sandbox, and crew's policy as Claude Code's own permission rules.

use std::path::Path;

use crew_core::Environment;
use crew_sandbox::{AgentNeeds, Confinement};
use serde_json::{Value, json};

use super::user::{self, UserSettings};
use crate::lenient::Lenient;
use crate::{Launch, descriptors};

/// The variable that selects a cloud provider, with that provider's credential variables and files.
const CLOUD_PROVIDERS: [(&str, &str, &str); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", "AWS_*", "~/.aws"),
    ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_*", "~/.config/gcloud"),
    ("CLAUDE_CODE_USE_FOUNDRY", "AZURE_*", "~/.azure"),
];

pub(crate) fn get_needs(launch: &Launch) -> AgentNeeds {
    let mut needs = descriptors::get_needs(launch, "claude");
    if launch.worker.url.is_some() {
        // It has a config directory of its own, and nothing of the user's login.
        needs.state_directories = vec![launch.folder.join("claude").display().to_string()];
        needs.readable_paths.clear();
        return needs;
    }
    let mut environment = launch.environment.clone();
    for (name, value) in UserSettings::read(&launch.environment).iter().flat_map(UserSettings::variables) {
        environment.set(name, value);
    }
    for (switch, variables, path) in CLOUD_PROVIDERS {
        if environment.get(switch).is_some_and(|value| !matches!(value, "0" | "false")) {
            needs.variables.push(variables.to_owned());
            needs.readable_paths.push(path.to_owned());
        }
    }
    needs.readable_paths.retain(|path| !path.starts_with("~/.claude.json"));
    needs.private_home_file = Some(crew_platform::real_path(&crate::launch::home(&environment)).join(".claude.json"));
    needs.private_directories =
        ["shell-snapshots", "session-env", "sessions"].map(|name| user::folder(&environment).join(name)).into();
    needs
}

/// Makes protected paths a permission request. Without crew's sandbox, also denies reading hidden paths.
pub(super) fn add_permission_rules(settings: &mut Value, confinement: &Confinement) {
    let Some(policy) = confinement.get_policy() else { return };
    let create_rules =
        |tool: &str, path: &Path| ["", "/**"].map(|suffix| json!(format!("{tool}({}{suffix})", format_pattern(path))));
    let permissions = &mut settings["permissions"];
    append_items(&mut permissions["ask"], policy.list_protected_paths().flat_map(|path| create_rules("Edit", path)));
    if !confinement.is_sandboxed() {
        append_items(
            &mut permissions["deny"],
            policy.list_hidden_trees().iter().flat_map(|path| create_rules("Read", path)),
        );
    }
}

/// An absolute path as a gitignore-style pattern with two leading slashes. `C:\a` is `//c/a`.
fn format_pattern(path: &Path) -> String {
    let mut text = path.to_string_lossy().into_owned();
    if cfg!(windows)
        && let Some((drive, rest)) = text.split_once(':')
    {
        text = format!("/{}{}", drive.to_lowercase(), rest.replace('\\', "/"));
    }
    let escape = |character: char| "\\*?[]".contains(character).then_some('\\').into_iter().chain([character]);
    format!("/{}", text.chars().flat_map(escape).collect::<String>())
}

pub(super) fn append_items(list: &mut Value, items: impl IntoIterator<Item = Value>) {
    *list = list.items().iter().cloned().chain(items).collect();
}

/// Keeps Claude Code's own credentials from its commands, with a script that its shell runs before each one.
pub(super) fn unset_credentials(environment: &mut Environment, confinement: &Confinement) -> std::io::Result<()> {
    let Some((sandbox, policy)) = confinement.get_sandbox().zip(confinement.get_policy()) else { return Ok(()) };
    let mut names = policy.list_agent_credentials(environment);
    names.retain(|name| Environment::is_name(name));
    let script = sandbox.get_input_directory().join("claude-env.sh");
    fs_err::write(&script, format!("unset CLAUDE_ENV_FILE {}\n", names.join(" ")))?;
    environment.set("CLAUDE_ENV_FILE", script.to_string_lossy());
    Ok(())
}
