//! What a persona's `tools` and `disallowedTools` leave it able to do.

use crew_core::Ability;
use serde_json::Value;

use crate::document::Document;

/// The names that agent files use, in lower case and without `_`.
fn names(ability: Ability) -> &'static [&'static str] {
    match ability {
        Ability::Edit => {
            &["write", "edit", "multiedit", "notebookedit", "writefile", "replace", "searchreplace", "applypatch"]
        }
        Ability::Shell => &["bash", "powershell", "pwsh", "shell", "runshellcommand", "runterminalcommand"],
        Ability::Web => &["webfetch", "websearch"],
        Ability::Subagents => &["agent", "task", "subagent", "spawnsubagent"],
    }
}

pub(crate) fn withheld(document: &Document, warnings: &mut Vec<String>) -> Vec<Ability> {
    let tools = [document.field("tools"), document.field("allowedtools")].into_iter().find(|tools| !tools.is_null());
    let mut denied = listed(document.field("disallowedtools"));
    let allowed = match tools {
        // A table that switches single tools off leaves the others. One that only switches tools on is a list.
        Some(table @ Value::Object(switches)) if switches.values().any(|on| *on != true) => {
            let off = switches.iter().filter(|(_, on)| **on != true).flat_map(|(name, _)| words(name));
            let (others, single): (Vec<_>, Vec<_>) = off.partition(|name| name == "*");
            denied.extend(single);
            (!others.is_empty()).then(|| listed(table))
        }
        Some(Value::String(text)) if matches!(&*text.trim().to_lowercase(), "" | "*" | "all" | "all tools") => None,
        tools => tools.map(listed),
    };
    if tools.is_some_and(|tools| tools.to_string().contains('(')) {
        warnings.push("a pattern in `tools`, such as `Bash(git *)`, counts as the whole tool".to_owned());
    }
    let is_among =
        |list: &[String], ability| list.iter().any(|name| name == "*" || names(ability).contains(&name.as_str()));
    let is_withheld = |ability: &Ability| {
        is_among(&denied, *ability) || allowed.as_ref().is_some_and(|allowed| !is_among(allowed, *ability))
    };
    Ability::ALL.iter().copied().filter(is_withheld).collect()
}

fn listed(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => words(text),
        Value::Array(items) => items.iter().flat_map(listed).collect(),
        Value::Object(switches) => {
            switches.iter().filter(|(_, on)| **on == true).flat_map(|(name, _)| words(name)).collect()
        }
        _ => Vec::new(),
    }
}

/// The names in a text, whatever separates them, without what stands in parentheses. `*` is among them only
/// where it is a whole item, which it is not in `github/*`.
fn words(text: &str) -> Vec<String> {
    let outside = text.split(')').map(|part| part.split('(').next().unwrap_or_default());
    let outside = outside.collect::<Vec<_>>().join(" ");
    let items = outside.split([',', '\n']).map(|item| item.trim_matches([' ', '\t', '-', '[', ']', '"', '\'']));
    let words = outside.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    words
        .chain(items.filter(|item| *item == "*"))
        .filter(|word| !word.is_empty())
        .map(|word| word.to_lowercase().replace('_', ""))
        .collect()
}
