//! Reading and changing the settings and the keys. A key goes in, and never comes out.

use crew_api::{Client, Error};
use crew_core::settings::{self, HIDDEN};
use crew_core::{Environment, Settings};
use crew_web::api::{Configuration, Key};
use serde_json::{Map, Value};

/// Those that the built-in workers read.
const USUAL_KEYS: [&str; 6] =
    ["DEEPSEEK_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "XAI_API_KEY", "GEMINI_API_KEY", "CODEBUDDY_API_KEY"];

pub(super) fn read(client: &Client) -> Result<Configuration, Error> {
    let (settings, mut saved): (Settings, _) = (client.home.settings()?, Environment::default());
    client.home.add_keys(&mut saved)?;
    let mut keys: Vec<Key> = Vec::new();
    for name in USUAL_KEYS.into_iter().chain(settings.key_names()).chain(saved.iter().map(|(name, _)| name)) {
        if keys.iter().all(|key| key.name != name) {
            let from_shell = client.environment.get(name).is_some();
            keys.push(Key { name: name.to_owned(), is_set: from_shell || saved.get(name).is_some(), from_shell });
        }
    }
    Ok(Configuration { settings: settings.shown(), keys })
}

pub(super) fn change(client: &Client, changes: &Map<String, Value>) -> Result<Configuration, Error> {
    check_nothing_is_hidden(changes)?;
    let texts: Vec<_> =
        changes.iter().map(|(key, value)| (key, (!value.is_null()).then(|| value.to_string()))).collect();
    let changes: Vec<_> = texts.iter().map(|(key, text)| (key.as_str(), text.as_deref())).collect();
    client.home.edit_settings(|text| settings::edit(text, &changes))?;
    read(client)
}

pub(super) fn set_key(client: &Client, name: &str, value: &str) -> Result<Configuration, Error> {
    client.home.set_key(name, value)?;
    read(client)
}

pub(super) fn save_provider(client: &Client, provider: Map<String, Value>) -> Result<Configuration, Error> {
    check_nothing_is_hidden(&provider)?;
    let id = provider.get("id").and_then(Value::as_str).filter(|id| !id.trim().is_empty());
    let id = id.ok_or_else(|| Error::invalid("Give the provider an id."))?.to_owned();
    client.home.edit_settings(|text| settings::edit_provider(text, &id, Some(provider)))?;
    read(client)
}

pub(super) fn remove_provider(client: &Client, id: &str) -> Result<Configuration, Error> {
    client.home.edit_settings(|text| settings::edit_provider(text, id, None))?;
    read(client)
}

/// Saving what was shown would put the placeholder where the key is.
fn check_nothing_is_hidden(values: &Map<String, Value>) -> Result<(), Error> {
    let placeholder = Value::from(HIDDEN).to_string();
    match values.iter().find(|(_, value)| value.to_string().contains(&placeholder)) {
        Some((key, _)) => {
            Err(Error::invalid(format!("`{key}` holds a hidden value. Leave it out, or give a new one.")))
        }
        None => Ok(()),
    }
}
