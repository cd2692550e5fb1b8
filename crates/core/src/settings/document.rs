//! The settings file as text: reading it with errors that point at their place, and changing one key in it.

use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value, json};
use serde_path_to_error::Segment;

use crate::images::CustomProvider;
use crate::{Settings, roster, text};

/// How serde's message for an unknown key begins, and what takes its place when a valid key is near.
const UNKNOWN_FIELD: &str = "unknown field";
const NO_SUCH_KEY: &str = "there is no such key";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

impl Settings {
    /// Reads JSON, which may have comments, over the defaults. An empty text is the defaults.
    pub fn parse(text: &str) -> Result<Self, SettingsError> {
        Self::read(text, true)
    }

    /// A line and a column help only where the text `is_saved`, so that someone can look there.
    fn read(text: &str, is_saved: bool) -> Result<Self, SettingsError> {
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
        let root = parsed.map_err(|error| SettingsError(error.to_string()))?.value;
        let at = |path: &[String], cause: &str| {
            let key = (!path.is_empty()).then(|| format!("`{}`", path.join(".")));
            let place = root.as_ref().filter(|_| is_saved).map(|root| place(text, root, path));
            SettingsError(format!("{}: {cause}", key.into_iter().chain(place).collect::<Vec<_>>().join(" ")))
        };

        let mut merged = json!({ "workers": {} });
        for part in roster::BUILT_IN {
            roster::merge(
                &mut merged["workers"],
                serde_json::from_str(part).map_err(|e| SettingsError(e.to_string()))?,
            );
        }
        if let Some(root) = &root {
            if root.as_object().is_none() {
                return Err(at(&[], "the settings must be one JSON object"));
            }
            if let Some(path) = repeated_key(root) {
                return Err(at(&path, "it is set twice; remove one"));
            }
            roster::merge(&mut merged, root.clone().into());
        }
        let settings: Self = serde_path_to_error::deserialize(merged).map_err(|error| {
            let path: Vec<_> = error.path().iter().map(segment_name).collect();
            at(&path, &explain(error.inner()))
        })?;
        match settings.flaw() {
            Some((key, cause)) => Err(at(&[key], &cause)),
            None => Ok(settings),
        }
    }
}

/// A serde error, with its list of every valid key replaced by the nearest one.
pub fn explain(error: &serde_json::Error) -> String {
    let message = error.to_string();
    // A string in the wrong place may well be a key.
    if let Some((_, wanted)) =
        message.strip_prefix("invalid type: string").and_then(|rest| rest.rsplit_once(", expected "))
    {
        let wanted = match wanted {
            "u16" | "u32" | "u64" | "usize" => "a whole number",
            "f64" => "a number",
            other => other,
        };
        return format!("it is a string, and should be {wanted}");
    }
    // Serde quotes the unknown name, and then each valid one, in backticks.
    let mut names = message.split('`').skip(1).step_by(2);
    match names.next().filter(|_| message.starts_with(UNKNOWN_FIELD)) {
        Some(given) => match text::suggestion(given, names) {
            hint if hint.is_empty() => text::preview(&message, 400),
            hint => format!("{NO_SUCH_KEY}{hint}"),
        },
        None => text::preview(&message, 400),
    }
}

/// The text with each dotted key set to its value, or removed. Comments and order are kept.
pub fn edit(saved: &str, changes: &[(&str, Option<&str>)]) -> Result<String, SettingsError> {
    let mut text = saved.to_owned();
    for (key, typed) in changes {
        let as_json = typed.and_then(|typed| serde_json::from_str(typed).ok());
        let as_string = with_value(&text, key, typed.map(Value::from).as_ref())?;
        if typed.is_none() && !is_set(&text, key) {
            check_is_key(key)?;
        }
        // People need not quote a string, not even one that looks like a number.
        text = match as_json.map(|json| with_value(&text, key, Some(&json))).transpose()? {
            Some(edited) if Settings::parse(&edited).is_ok() || Settings::parse(&as_string).is_err() => edited,
            _ => as_string,
        };
    }
    checked(saved, text)
}

/// The text with these fields set in the custom provider `id`, which is added if it is new; or without that provider.
pub fn edit_provider(text: &str, id: &str, fields: Option<Map<String, Value>>) -> Result<String, SettingsError> {
    let is_meant = |provider: &CustomProvider| provider.id.trim().eq_ignore_ascii_case(id.trim());
    let place = Settings::parse(text)?.custom_providers.iter().position(is_meant);
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| SettingsError(error.to_string()))?;
    let providers = root.object_value_or_set().array_value_or_set("custom_providers");
    match (place.and_then(|place| providers.elements().get(place)?.as_object()), fields) {
        (Some(provider), Some(fields)) => {
            fields.into_iter().for_each(|(name, value)| set(&provider, &name, Some(&value)))
        }
        (Some(provider), None) => provider.remove(),
        (None, Some(fields)) => _ = providers.append(cst_value(&fields.into())),
        (None, None) => {}
    }
    checked(text, root.to_string())
}

fn is_set(text: &str, key: &str) -> bool {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    let Some(root) = parsed.ok().and_then(|parsed| parsed.value) else { return false };
    key.trim().split('.').try_fold(&root, |value, name| Some(&value.as_object()?.get(name)?.value)).is_some()
}

/// Removing a misspelt key would seem to succeed, and leave the one that was meant in force.
fn check_is_key(key: &str) -> Result<(), SettingsError> {
    match Settings::read(&with_value("", key, Some(&json!({})))?, false) {
        Err(fault) if fault.0.contains(NO_SUCH_KEY) || fault.0.contains(UNKNOWN_FIELD) => Err(fault),
        _ => Ok(()),
    }
}

/// The `edited` text, if it is sound. A fault is given its place only if it is in the `saved` text too.
fn checked(saved: &str, edited: String) -> Result<String, SettingsError> {
    let Err(fault) = Settings::read(&edited, false) else { return Ok(edited) };
    let is_old = Settings::read(saved, false).is_err_and(|old| old.0 == fault.0);
    Err(Settings::parse(saved).err().filter(|_| is_old).unwrap_or(fault))
}

fn with_value(text: &str, key: &str, value: Option<&Value>) -> Result<String, SettingsError> {
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| SettingsError(error.to_string()))?;
    let not_an_object = |what: &str| SettingsError(format!("{what} is not a JSON object, so `{key}` cannot be set"));
    let mut object = root.object_value_or_create().ok_or_else(|| not_an_object("the file"))?;
    let mut parents: Vec<_> = key.trim().split('.').collect();
    let last = parents.pop().unwrap_or_default();
    for name in parents {
        if value.is_none() && object.get(name).is_none() {
            return Ok(text.to_owned());
        }
        object = object.object_value_or_create(name).ok_or_else(|| not_an_object(&format!("`{name}`")))?;
    }
    set(&object, last, value);
    Ok(root.to_string())
}

fn set(object: &CstObject, name: &str, value: Option<&Value>) {
    match (object.get(name), value.map(cst_value)) {
        (Some(property), Some(value)) => property.set_value(value),
        (Some(property), None) => property.remove(),
        (None, Some(value)) => _ = object.append(name, value),
        (None, None) => {}
    }
}

/// A value in the form that an edit of JSON text takes.
pub fn cst_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(cst_value).collect()),
        Value::Object(table) => {
            CstInputValue::Object(table.iter().map(|(key, value)| (key.clone(), cst_value(value))).collect())
        }
    }
}

fn segment_name(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}

/// `at line 3, column 5`, for as much of `path` as the text spells out.
fn place(text: &str, root: &ast::Value, path: &[String]) -> String {
    let (mut value, mut offset) = (root, root.start());
    for name in path {
        let Some(property) = value.as_object().and_then(|object| object.get(name)) else { break };
        (value, offset) = (&property.value, property.start());
    }
    let before = text[..offset].trim_start_matches('\u{feff}');
    let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
    format!("at line {}, column {column}", before.matches('\n').count() + 1)
}

fn repeated_key(value: &ast::Value) -> Option<Vec<String>> {
    let mut seen = std::collections::HashSet::new();
    value.as_object()?.properties.iter().find_map(|property| {
        let name = property.name.as_str();
        let below = if seen.insert(name) { repeated_key(&property.value)? } else { Vec::new() };
        Some([vec![name.to_owned()], below].concat())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Access, Driver, Tier};

    fn error(text: &str) -> String {
        Settings::parse(text).unwrap_err().to_string()
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = Settings::parse(r#"{"default_tier":"pro"}"#).unwrap();
        assert_eq!(clean.default_tier, Tier::Pro);
        assert_eq!(
            Settings::parse("\u{feff}{\r\n  // strong\r\n  \"default_tier\": \" Pro\",\r\n}\r\n").unwrap(),
            clean
        );
        assert_eq!(Settings::parse("").unwrap(), Settings::parse("{}").unwrap());
    }

    #[test]
    fn errors_give_the_place_and_the_nearest_name() {
        assert_eq!(
            error("{\n  \"limits\": { \"runing\": 3 }\n}"),
            "`limits.runing` at line 2, column 15: there is no such key; did you mean `running`?"
        );
        assert_eq!(
            error(r#"{"max_access": "ful"}"#),
            "`max_access` at line 1, column 2: `ful` is not one of read-only, workspace, full; did you mean `full`?"
        );
        assert_eq!(error(r#"{"stall_seconds": 0}"#), "`stall_seconds` at line 1, column 2: it must be from 1 to 86400");
        assert_eq!(
            error(r#"{"enabled":true,"enabled":false}"#),
            "`enabled` at line 1, column 2: it is set twice; remove one"
        );
        assert!(error(r#"{"workers": {"dsh": {"env": "sk-1"}}}"#).ends_with("it is a string, and should be a map"));
        assert!(error(r#"{"workers": {"dsh": {"api_key_env": "sk-1"}}}"#).ends_with("that holds the key, not the key"));
        assert!(error("{\n\"a\": [").contains("line 2"));
        assert!(error(r#"{"escalation": ["dhs:pro"]}"#).contains("no worker `dhs`"));
    }

    #[test]
    fn workers_merge_over_the_roster_field_by_field() {
        let text = r#"{"workers": {"dsh": {"access": "full"}, "gemini": {"driver": "acp", "command": ["gemini"]}}}"#;
        let workers = Settings::parse(text).unwrap().workers;
        let (_, dsh) = workers.find("DSH").unwrap();
        assert_eq!((dsh.driver, dsh.access), (Some(Driver::Dsh), Some(Access::Full)));
        assert!(workers.find_able("gemini").is_ok());
    }

    #[test]
    fn an_edit_keeps_the_rest_and_is_checked() {
        let text = "{\n  // mine\n  \"default_tier\": \"pro\"\n}\n";
        let edited = edit(text, &[("limits.running", Some("8"))]).unwrap();
        assert!(edited.starts_with("{\n  // mine\n  \"default_tier\": \"pro\",\n"));
        assert_eq!(Settings::parse(&edited).unwrap().limits.running, 8);
        assert_eq!(Settings::parse(&edit("", &[("pro_model", Some("4"))]).unwrap()).unwrap().pro_model, "4");
        assert!(edit(text, &[("max_acess", Some("full"))]).unwrap_err().to_string().contains("`max_access`?"));
        assert!(!edit(text, &[("default_tier", None)]).unwrap().contains("pro"));
    }

    #[test]
    fn a_refused_edit_points_only_at_a_line_that_is_in_the_file() {
        let refusal = |saved, key| edit(saved, &[(key, Some("3"))]).unwrap_err().to_string();
        assert_eq!(refusal("{}", "limits.runing"), "`limits.runing`: there is no such key; did you mean `running`?");
        assert!(edit("", &[("rows", Some("many"))]).unwrap_err().to_string().ends_with("should be a whole number"));
        let saved = "{\"stall_seconds\": 0}";
        assert_eq!(refusal(saved, "limits.running"), error(saved));
    }

    #[test]
    fn only_a_key_that_is_there_or_could_be_is_removed() {
        let remove = |key| edit(r#"{"stray": 1}"#, &[("stray", None), (key, None)]).map_err(|error| error.to_string());
        for key in ["max_access", "limits.running", "workers.gone", "workers.dsh.access", "failover.dsh"] {
            assert!(remove(key).is_ok(), "{key}");
        }
        for key in ["max_acess", "workers.dsh.acess"] {
            assert!(remove(key).unwrap_err().ends_with("access`?"), "{key}");
        }
        assert!(remove("zzzzzzzz").is_err());
        for saved in ["", "// nothing yet\n"] {
            assert!(edit(saved, &[("max_acess", None)]).unwrap_err().to_string().ends_with("`max_access`?"));
            assert!(edit(saved, &[("max_access", None)]).is_ok());
        }
    }

    #[test]
    fn fuzzed_settings_are_refused_or_edited_in_one_key() {
        let samples = [
            "\u{feff}{\r\n  // 我的\r\n  \"default_tier\": \"pro\", /* a */\r\n  \"limits\": { \"running\": 3, \"warm\": 1 },\r\n}\r\n",
            r#"{"workers": {"g": {"driver": "acp", "command": ["g", "\u4e2d"], "env": {"A": "1"}}}, "escalation": ["g:x"], "warm_minutes": 0.5}"#,
            "// nothing yet\n",
        ];
        crew_testkit::fuzz::text(300, &samples, |text| {
            let edited = edit(text, &[("limits.running", Some("8")), ("pro_model", Some(text))]);
            let Ok(mut expected) = Settings::parse(text) else { return };
            let edited = Settings::parse(&edited.unwrap()).unwrap();
            assert!(edited.pro_model == text || serde_json::from_str::<Value>(text).is_ok());
            (expected.limits.running, expected.pro_model) = (8, edited.pro_model.clone());
            assert_eq!(edited, expected);
        });
    }
}
