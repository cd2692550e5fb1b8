//! Reading CodeBuddy's own files, which WorkBuddy shares. They hold keys, so no message quotes them.

use std::io;
use std::path::{Path, PathBuf};

use crew_core::{Environment, ErrorKind, Failure};
use serde_json::Value;

use crate::launch::agent_folder;
use crate::lenient::Lenient;

pub(super) const SETTINGS: &str = "settings.json";
pub(super) const MODELS: &str = "models.json";

/// An entry of `models.json`: a model that the user reaches with a key of their own.
pub(crate) struct CustomModel {
    pub(crate) id: String,
    name: Option<String>,
    url: Option<String>,
    key: Option<String>,
    pub(crate) api: Option<String>,
    pub(crate) reasons: bool,
    pub(crate) temperature: Option<f64>,
    pub(crate) max_output_tokens: Option<u64>,
}

pub(super) fn folder(environment: &Environment) -> PathBuf {
    agent_folder(environment, "CODEBUDDY_CONFIG_DIR", ".codebuddy")
}

/// The files that CodeBuddy is started with.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    vec![folder.join(SETTINGS), folder.join(MODELS)]
}

/// A missing or empty file is `null`.
pub(super) fn read(file: &Path) -> Result<Value, Failure> {
    let text = match fs_err::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Value::Null),
        text => text?,
    };
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &jsonc_parser::ParseOptions::default())
        .map_err(|error| Failure::new(ErrorKind::Other, format!("{} is not JSON: {error}", file.display())))
}

impl CustomModel {
    /// How CodeBuddy and WorkBuddy mark such a model's id in their lists.
    pub(crate) const PREFIX: &str = "custom-local:";

    /// Takes a bare list, or an object with `models`.
    pub(crate) fn read_all(file: &Path) -> Result<Vec<Self>, Failure> {
        let root = read(file)?;
        Ok(root.get("models").unwrap_or(&root).items().iter().filter_map(Self::from_entry).collect())
    }

    fn from_entry(entry: &Value) -> Option<Self> {
        let text = |field: &str| entry[field].as_str().map(str::trim).filter(|text| !text.is_empty()).map(String::from);
        Some(Self {
            id: text("id")?,
            name: text("name"),
            url: text("url"),
            key: text("apiKey"),
            api: text("api"),
            reasons: entry["supportsReasoning"] == true,
            temperature: entry["temperature"].as_f64(),
            max_output_tokens: entry["maxOutputTokens"].as_u64(),
        })
    }

    pub(crate) fn is_called(&self, typed: &str) -> bool {
        let typed = typed.strip_prefix(Self::PREFIX).unwrap_or(typed);
        std::iter::once(&self.id).chain(&self.name).any(|name| name.eq_ignore_ascii_case(typed))
    }

    /// The error says what is wrong with the field.
    pub(crate) fn url(&self, environment: &Environment) -> Result<String, String> {
        expand(self.url.as_deref().ok_or("is missing")?, environment)
    }

    /// Empty for a model that takes none.
    pub(crate) fn key(&self, environment: &Environment) -> Result<String, String> {
        expand(self.key.as_deref().unwrap_or_default(), environment)
    }
}

/// Replaces each `${NAME}`, but none that a value brings along.
fn expand(mut rest: &str, environment: &Environment) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, (name, after))) =
        rest.split_once("${").and_then(|(before, open)| Some((before, open.split_once('}')?)))
    {
        let unset = || format!("needs {name}, which is not set {}", crate::launch::key_places());
        expanded.extend([before, environment.get(name.trim()).ok_or_else(unset)?]);
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_once() {
        let environment = [("A", "${B}"), ("B", "b")].into_iter().collect();
        assert_eq!(expand("x${A}/${B}$c${", &environment).unwrap(), "x${B}/b$c${");
        assert!(expand("${C}", &environment).unwrap_err().starts_with("needs C,"));
    }
}
