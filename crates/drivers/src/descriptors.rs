//! Where each known agent keeps its login and history, and which variables hold its keys.

use std::path::Path;

use crew_sandbox::{AgentDescriptor, AgentNeeds};

use crate::Launch;

const KEYCHAINS: &str = "~/Library/Keychains";

pub(crate) const AGENTS: &[AgentDescriptor] = &[
    describe("dsh", &["$DSH_HOME", "~/.dsh"], &[], &["DEEPSEEK_*"]),
    describe(
        "claude",
        &["$CLAUDE_CONFIG_DIR", "~/.claude"],
        &["~/.claude.json*", KEYCHAINS],
        &["ANTHROPIC_*", "CLAUDE_*"],
    ),
    describe("codex", &["$CODEX_HOME", "~/.codex"], &[KEYCHAINS], &["OPENAI_*", "CODEX_*"]),
    describe("grok", &["$GROK_HOME", "~/.grok"], &[], &["XAI_*", "GROK_*"]),
    describe("agy", &["~/.gemini/antigravity-cli"], &["~/.gemini/config", KEYCHAINS], &["GEMINI_*", "GOOGLE_API_KEY"]),
    describe(
        "codebuddy",
        &["$CODEBUDDY_CONFIG_DIR", "~/.codebuddy"],
        &["~/.local/share/CodeBuddyExtension"],
        &["CODEBUDDY_*"],
    ),
    describe("workbuddy", &["$WORKBUDDY_CONFIG_DIR", "~/.workbuddy", "~/.workbuddy-ai"], &[], &["CODEBUDDY_*"]),
    describe(
        "opencode",
        &["~/.local/share/opencode", "~/.local/state/opencode", "~/.cache/opencode", "~/.config/opencode"],
        &[],
        &["OPENCODE_*"],
    ),
    describe("gemini", &["~/.gemini"], &[], &["GEMINI_*", "GOOGLE_API_KEY"]),
    describe("qwen", &["~/.qwen"], &[], &["QWEN_*", "DASHSCOPE_API_KEY", "OPENAI_API_KEY"]),
    describe("kimi", &["~/.kimi-code"], &["~/.kimi"], &["KIMI_*"]),
    describe("copilot", &["$COPILOT_HOME", "~/.copilot"], &["~/.config/github-copilot", KEYCHAINS], &["COPILOT_*"]),
    describe("cline", &["~/.cline"], &[], &["CLINE_*"]),
    describe("cursor", &["~/.cursor"], &["~/.config/cursor"], &["CURSOR_*"]),
];

/// Programs that start an agent and are not one. Their directories must not become writable.
const INTERPRETERS: &[&str] = &[
    "bash", "bun", "bunx", "cargo", "deno", "docker", "env", "go", "java", "node", "npm", "npx", "pipx", "pnpm",
    "podman", "python", "python3", "sh", "ssh", "uv", "uvx", "yarn", "zsh",
];

const fn describe(
    name: &'static str,
    state_directories: &'static [&'static str],
    config_paths: &'static [&'static str],
    variables: &'static [&'static str],
) -> AgentDescriptor {
    AgentDescriptor { name, state_directories, config_paths, variables }
}

/// The needs of the known agent `name`. A directory from a variable replaces the default one.
pub(crate) fn get_needs(launch: &Launch, name: &str) -> AgentNeeds {
    let to_strings = |templates: &[&str]| templates.iter().map(|template| (*template).to_owned()).collect();
    let Some(agent) = AGENTS.iter().find(|agent| agent.name == name) else { return AgentNeeds::default() };
    let is_set =
        |template: &&str| template.strip_prefix('$').is_some_and(|name| launch.environment.get(name).is_some());
    let relocated = agent.state_directories.iter().copied().find(is_set);
    AgentNeeds {
        state_directories: relocated
            .map_or_else(|| to_strings(agent.state_directories), |template| vec![template.to_owned()]),
        readable_paths: to_strings(agent.config_paths),
        variables: to_strings(agent.variables),
        ..AgentNeeds::default()
    }
}

/// The needs of an ACP agent, inferred from its command and its worker's name.
pub(crate) fn infer_needs(launch: &Launch) -> AgentNeeds {
    let file_names = launch.worker.command.iter().filter_map(|word| Path::new(word).file_stem()?.to_str());
    let mut names = file_names.filter(|name| !name.starts_with('-') && !INTERPRETERS.contains(name));
    let program_name = names.next().unwrap_or(&launch.name);
    let words = [program_name, &launch.name].into_iter().flat_map(|name| name.split(['-', '_', '@']));
    if let Some(name) = words.into_iter().find(|word| AGENTS.iter().any(|agent| agent.name == *word)) {
        return match name {
            "claude" => crate::claude::confinement::get_needs(launch),
            "opencode" => get_opencode_needs(launch),
            _ => get_needs(launch, name),
        };
    }
    let is_program = launch.program.file_stem().is_some_and(|stem| stem == program_name);
    let name = if is_program { program_name } else { &launch.name };
    let home = crate::launch::home(&launch.environment);
    let candidates = [".", ".local/share/", ".local/state/", ".cache/"].map(|prefix| format!("{prefix}{name}"));
    let mut directories: Vec<_> = candidates.iter().filter(|directory| home.join(directory).is_dir()).collect();
    if directories.is_empty() && launch.worker.state_paths.is_empty() {
        directories.push(&candidates[0]);
    }
    AgentNeeds {
        state_directories: directories.into_iter().map(|directory| format!("~/{directory}")).collect(),
        variables: vec![format!("{}_*", name.replace('-', "_"))],
        ..AgentNeeds::default()
    }
}

/// OpenCode supports many providers, so its config says which keys are its own.
fn get_opencode_needs(launch: &Launch) -> AgentNeeds {
    let directory = crate::launch::agent_folder(&launch.environment, "XDG_CONFIG_HOME", ".config").join("opencode");
    let files = ["opencode.jsonc", "opencode.json", "config.json"].map(|name| directory.join(name));
    if !files.iter().any(|file| file.exists()) {
        // Otherwise OpenCode creates this protected file, which would be reported as a denied step.
        _ = fs_err::create_dir_all(&directory)
            .and_then(|()| fs_err::write(&files[0], r#"{ "$schema": "https://opencode.ai/config.json" }"#));
    }
    let files = files.into_iter().chain(launch.environment.get("OPENCODE_CONFIG").map(Into::into));
    let texts = files.filter_map(|file| fs_err::read_to_string(file).ok());
    let texts = texts.chain(launch.environment.get("OPENCODE_CONFIG_CONTENT").map(str::to_owned));
    let mut needs = get_needs(launch, "opencode");
    needs.variables.extend(texts.flat_map(|text| list_referenced_keys(&text)));
    needs
}

/// The variables that a Codex or Grok `config.toml` names as its providers' keys and headers.
pub(crate) fn list_provider_variables(config_file: &Path) -> Vec<String> {
    let document: toml_edit::DocumentMut =
        fs_err::read_to_string(config_file).unwrap_or_default().parse().unwrap_or_default();
    let tables = ["model_providers", "model"].into_iter().filter_map(|key| document.get(key)?.as_table_like());
    let mut names = Vec::new();
    for (_, provider) in tables.flat_map(toml_edit::TableLike::iter) {
        let key = provider.get("env_key");
        let alternatives =
            key.and_then(toml_edit::Item::as_array).into_iter().flatten().filter_map(toml_edit::Value::as_str);
        let headers = provider.get("env_http_headers").and_then(toml_edit::Item::as_table_like).into_iter();
        let header_values = headers.flat_map(toml_edit::TableLike::iter).map(|(_, value)| value);
        names.extend(
            header_values.chain(key).filter_map(toml_edit::Item::as_str).chain(alternatives).map(str::to_owned),
        );
    }
    names
}

/// The variables that a JSON config file references as `${NAME}` or `{env:NAME}` in an `apiKey` field.
pub(crate) fn list_referenced_keys(config_text: &str) -> Vec<String> {
    let values = config_text.split("\"apiKey\"").skip(1).filter_map(|rest| rest.split('"').nth(1));
    let references = values.flat_map(|value| value.split('{').skip(1)).filter_map(|rest| Some(rest.split_once('}')?.0));
    references.map(|reference| reference.trim_start_matches("env:").trim().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_provider_variables_are_read_from_a_toml_config() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let config = "[model_providers.a]\nenv_key = 'A_KEY'\nenv_http_headers = { X = 'A_TOKEN' }\n\
                      [model.b]\nenv_key = ['B_KEY']\n[mcp_servers.c]\nbearer_token_env_var = 'GH_TOKEN'\nenv_key = 'C'\n";
        fs_err::write(&file, config).unwrap();
        assert_eq!(list_provider_variables(file.path()), ["A_TOKEN", "A_KEY", "B_KEY"]);
    }

    #[test]
    fn only_api_key_references_are_read_from_a_json_config() {
        let config =
            r#"{"a": {"apiKey": "{env:A_KEY}"}, "b": {"apiKey": "${B_KEY}"}, "mcp": {"token": "{env:GH_TOKEN}"}}"#;
        assert_eq!(list_referenced_keys(config), ["A_KEY", "B_KEY"]);
    }
}
