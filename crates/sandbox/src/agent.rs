//! What an agent keeps on disk and in variables: hidden from other workers, and usable by its own.

use std::path::PathBuf;

/// Paths are [templates](crate::template).
#[derive(Debug)]
pub struct AgentDescriptor {
    pub name: &'static str,
    /// Directories with its login and history. Its own worker may write them, apart from the configuration in them.
    pub state_directories: &'static [&'static str],
    /// Its other credentials and settings. Its own worker may only read them.
    pub config_paths: &'static [&'static str],
    /// Patterns for the variables that hold its own credentials.
    pub variables: &'static [&'static str],
}

/// What one worker's process needs, beyond its workspace. Paths are [templates](crate::template).
#[derive(Debug, Default)]
pub struct AgentNeeds {
    /// Created if missing.
    pub state_directories: Vec<String>,
    pub readable_paths: Vec<String>,
    /// Directories that unconfined sessions of the agent execute files from, and that its worker must still write.
    /// Under bubblewrap the worker gets empty ones of its own.
    pub private_directories: Vec<PathBuf>,
    /// A file in the home directory that the agent rewrites and unconfined sessions obey. Under bubblewrap the worker
    /// gets a copy, in a home directory whose top level is writable and temporary.
    pub private_home_file: Option<PathBuf>,
    pub variables: Vec<String>,
}

/// Entries of any agent's state directory that other workers may read.
pub(crate) const SHARED_STATE_ENTRIES: &[&str] = &["skills", "rules", "CLAUDE.md", "AGENTS.md", "bin", "worktrees"];

/// Entries of a state directory that the agent's unconfined sessions execute or obey.
#[rustfmt::skip]
pub(crate) const PROTECTED_STATE_ENTRIES: &[&str] = &[
    "settings.json", "settings.local.json", "config.toml", "managed_config.toml", "sandbox.toml", ".env", "models.json",
    "mcp.json", ".mcp.json", "mcp_config.json", "mcp-config.json", "hooks", "hooks.json", "hooks-paths",
    "trusted_folders.toml", "trustedFolders.json", "CLAUDE.md", "AGENTS.md", "GEMINI.md", "CODEBUDDY.md", "agents",
    "commands", "rules", "config.json", "opencode.json", "opencode.jsonc", "agent", "command", "plugin", "tool", "tools",
];

/// The same, for entries that agents update by themselves. They are protected once they exist, and not monitored.
pub(crate) const INSTALLED_STATE_ENTRIES: &[&str] = &[
    "skills",
    "plugins",
    "extensions",
    "bin",
    "local",
    "downloads",
    "packages",
    "node_modules",
    "worktrees",
    ".claude.json",
];

/// Directories among those two lists that the user's own session may create during a job.
pub(crate) const PLACEHOLDER_STATE_ENTRIES: &[&str] = &["agents", "commands", "rules", "plugins", "skills"];
