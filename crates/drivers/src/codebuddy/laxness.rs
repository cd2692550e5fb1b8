//! What lets a server that crew did not start act without asking, whatever the session's mode is.

use std::path::{Path, PathBuf};

use crew_core::text;
use serde_json::Value;

use crate::lenient::Lenient;

/// Tools that an `allow` rule may name without letting anything be changed unasked.
const HARMLESS_TOOLS: [&str; 6] = ["Read", "Grep", "Glob", "LS", "WebFetch", "WebSearch"];

/// Many options bring rules, agents or plugins along, so only these are known to bring none.
const HARMLESS_OPTIONS: [&str; 11] = [
    "--serve",
    "--port",
    "--host",
    "--auth",
    "--base-path",
    "--model",
    "--fallback-model",
    "--effort",
    "--session-id",
    "--strict-mcp-config",
    "--verbose",
];

/// A subagent's own mode outranks the session's, and loading a skill or a command runs the commands in its text.
const LOOSE_WORDS: [&str; 3] = ["permissionMode", "allowed-tools", "!`"];

/// Also ends a loop of links.
const MAX_DEPTH: usize = 6;

pub(super) fn in_settings(settings: &Value) -> Option<String> {
    let rules = settings["permissions"]["allow"].items().iter().filter_map(Value::as_str);
    let is_harmless = |rule: &str| rule.split('(').next().is_some_and(|tool| HARMLESS_TOOLS.contains(&tool.trim()));
    let loose: Vec<_> = rules.filter(|rule| !is_harmless(rule)).collect();
    if !loose.is_empty() {
        let loose = text::one_line(&loose.join(", "), 200);
        return Some(format!("allows {loose} without asking, in its `permissions.allow` setting"));
    }
    if settings["permissions"]["subagentPermissionMode"].as_str().is_some_and(|mode| mode != "default") {
        return Some("gives subagents a mode of their own, in `permissions.subagentPermissionMode`".to_owned());
    }
    let (plugin, _) = settings["enabledPlugins"].as_object()?.iter().find(|(_, is_on)| **is_on == true)?;
    Some(format!("has the plugin {}, which may act without asking", text::one_line(plugin, 200)))
}

pub(super) fn in_command_line(line: &str) -> Option<String> {
    // A value may be a secret, so only the option's name is given.
    let mut options = line.split_whitespace().filter_map(|word| word.split('=').next());
    // The server's title replaces its arguments and may lose their last few letters. That can hide no more than `-y`,
    // which the session's mode outranks.
    let is_harmless = |word: &str| HARMLESS_OPTIONS.iter().any(|option| option.starts_with(word));
    let option = options.find(|word| word.starts_with('-') && !is_harmless(word))?;
    Some(format!("was started with {}, which may let it act without asking", text::one_line(option, 60)))
}

/// Looks through the user's and the project's subagents, commands and skills.
pub(super) fn in_files(config_folder: &Path, cwd: &Path) -> Option<String> {
    let mut roots = cwd.ancestors().map(|folder| folder.join(".codebuddy")).chain([config_folder.to_owned()]);
    let (file, words) = roots.find_map(|root| {
        let kinds = [("agents", ".md"), ("commands", ".md"), ("skills", "skill.md")];
        kinds.into_iter().find_map(|(kind, ending)| loose_file(&root.join(kind), ending, MAX_DEPTH))
    })?;
    Some(format!("may act without asking through {}, which has \"{words}\" in it", file.display()))
}

fn loose_file(folder: &Path, ending: &str, depth: usize) -> Option<(PathBuf, &'static str)> {
    fs_err::read_dir(folder).ok()?.flatten().find_map(|entry| {
        let path = entry.path();
        if !path.is_file() || !entry.file_name().to_string_lossy().to_lowercase().ends_with(ending) {
            return loose_file(&path, ending, depth.checked_sub(1)?);
        }
        let bytes = fs_err::read(&path).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        LOOSE_WORDS.into_iter().find(|words| text.contains(words)).map(|words| (path, words))
    })
}
