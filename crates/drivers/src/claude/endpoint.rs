//! Pointing Claude Code at another provider, with that provider's key and nothing of the user's Anthropic login.

use crew_core::{Environment, ErrorKind, Failure};

use crate::Launch;

/// The variables that start so carry a login or choose a provider.
const ACCOUNT_VARIABLES: &[&str] =
    &["ANTHROPIC_", "CLAUDE_CODE_API_KEY", "CLAUDE_CODE_OAUTH_", "CLAUDE_CODE_USE_", "CLAUDE_SECURESTORAGE_"];

/// Subagents and side requests ask for models by these.
const MODEL_VARIABLES: &[&str] = &[
    "ANTHROPIC_DEFAULT_FABLE_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
];

/// How a worker with an endpoint of its own gets a good key.
pub(super) fn login(launch: &Launch) -> Option<String> {
    let url = launch.worker.url.as_ref()?;
    Some(match &launch.worker.api_key_env {
        Some(name) => format!("Set {name} to a valid key for {url}, {}.", crate::launch::key_places()),
        None => format!("Name the variable that holds the key for {url} in `workers.{}.api_key_env`.", launch.name),
    })
}

/// Does nothing for a worker without a `url`.
pub(super) fn redirect(environment: &mut Environment, launch: &Launch, model: Option<&str>) -> Result<(), Failure> {
    let (Some(url), Some(login)) = (&launch.worker.url, login(launch)) else { return Ok(()) };
    let key = match &launch.worker.api_key_env {
        Some(name) => launch.environment.get(name).ok_or_else(|| {
            Failure::from_provider(ErrorKind::Auth, format!("{} has no key: {name} is not set", launch.name), &login)
        })?,
        // A local server needs none, but Claude Code calls no model without one.
        None => "no-key",
    };
    let is_account = |name: &str| ACCOUNT_VARIABLES.iter().any(|start| name.to_ascii_uppercase().starts_with(start));
    *environment =
        environment.iter().filter(|(name, _)| launch.worker.env.contains_key(*name) || !is_account(name)).collect();
    // A stored login belongs to its config folder, in the keychain too.
    environment.set("CLAUDE_CONFIG_DIR", launch.folder.join("claude").to_string_lossy());
    environment.set("ANTHROPIC_BASE_URL", url.trim());
    // Providers differ in the header that they read.
    environment.set("ANTHROPIC_API_KEY", key);
    environment.set("ANTHROPIC_AUTH_TOKEN", key);
    environment.set_default("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    environment.set_default("CLAUDE_CODE_DISABLE_UNKNOWN_MODEL_WINDOW_ENFORCEMENT", "1");
    if let Some(model) = model {
        for name in MODEL_VARIABLES {
            environment.set_default(name, model);
        }
    }
    Ok(())
}
