//! What the installers need to know of this user and this binary.

use std::path::{Path, PathBuf};

use crew_api::tools::{TOOLS, ToolSet};
use crew_api::{Client, Error, Home};
use crew_core::Environment;
use crew_hosts::{Context, DshChoices};
use crew_platform::real_path;

/// What workers need of the user's environment, where a host passes on only the variables that are named to it.
const FORWARDED: &[&str] = &[
    Home::VARIABLE,
    "DEEPSEEK_API_KEY",
    "DEEPSEEK_BASE_URL",
    "DSH_HOME",
    "DSH_TELEMETRY_DISABLED",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CONFIG_DIR",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "CODEX_API_KEY",
    "CODEX_HOME",
    "XAI_API_KEY",
    "GROK_HOME",
    "GEMINI_API_KEY",
    "CODEBUDDY_API_KEY",
    "CODEBUDDY_BASE_URL",
    "CODEBUDDY_CONFIG_DIR",
    "WORKBUDDY_CONFIG_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
];

pub(crate) fn context(client: &Client) -> Result<Context, Error> {
    // Broken settings must not stop an uninstall. `crew doctor` reports them.
    let settings = client.home.settings().unwrap_or_default();
    let forwarded = FORWARDED.iter().copied().chain(settings.key_names().filter(|name| !FORWARDED.contains(name)));
    let approved = TOOLS.iter().filter(|tool| {
        matches!(tool.set, ToolSet::Workers | ToolSet::Library) || (tool.set == ToolSet::Images && tool.read_only)
    });
    Ok(Context {
        home: std::env::home_dir().ok_or_else(|| Error::invalid("Your home folder is not known. Set HOME."))?,
        env: client.environment.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        crew: lasting_path(&client.build.path, &client.environment),
        state_dir: client.home.state(),
        approved_tools: approved.map(|tool| tool.name.to_owned()).collect(),
        forwarded_vars: forwarded.map(str::to_owned).collect(),
        settings_file: client.home.settings_file(),
        dsh: DshChoices::default(),
    })
}

/// A package manager keeps each version in a folder of its own and moves a link at an upgrade. So a link to this
/// binary outlasts its real path: the one that the user ran, or else the one on the PATH.
fn lasting_path(real: &Path, environment: &Environment) -> PathBuf {
    // npm upgrades in place, and its link leads to a Node script until that has run once.
    if real.iter().any(|part| part == "node_modules") {
        return real.to_owned();
    }
    let on_path = |name: &str| crew_drivers::find_program(name, environment);
    let typed = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let ran = if typed.components().count() == 1 { typed.to_str().and_then(on_path) } else { anchored(&typed) };
    let links_here = |path: &PathBuf| path != real && real_path(path) == real;
    ran.into_iter().chain(on_path("crew")).find(links_here).unwrap_or_else(|| real.to_owned())
}

/// The absolute path, which must not depend on the current folder's staying where it is.
fn anchored(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let Some(climb) = path.ancestors().find(|ancestor| ancestor.ends_with("..")) else { return Some(path) };
    Some(real_path(climb).join(path.strip_prefix(climb).ok()?))
}
