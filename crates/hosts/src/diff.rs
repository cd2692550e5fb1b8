//! Shows a change without showing the user's secrets.
//!
//! Any string or comment of the user's may hold one. So a settings file is not quoted: the settings that differ are
//! printed afresh, with only the strings that crew generates left readable.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use similar::TextDiff;

use crate::hosts::masked_status_line;
use crate::plan::Kind;
use crate::setup::Content;
use crate::texts::MARK;
use crate::tree::Table;
use crate::{Change, Error, format};

const MASK: &str = "…";

/// What a diff may show: the lines of a file that is all crew's, or the strings that crew puts into empty settings.
pub(crate) fn generated(content: &Content) -> BTreeSet<String> {
    match content {
        Content::Whole(text) => text.lines().map(str::to_owned).collect(),
        Content::Shared(sections) => {
            let mut settings = Table::new();
            for section in sections {
                // Empty settings have no value of a wrong type.
                let _ = section.add(&mut settings, &mut Vec::new());
            }
            strings(&settings.into()).into_iter().collect()
        }
    }
}

pub(crate) fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(table) => table.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

pub(crate) fn unified(change: &Change) -> Result<String, Error> {
    let Change { path, generated, .. } = change;
    let [before, after] =
        [&change.before, &change.after].map(|text| format::plain(text.as_deref().unwrap_or_default()));
    let body = if change.kind == Kind::Packaged {
        String::new()
    } else if change.kind == Kind::Shared {
        let (before, after) = (format::parse(path, &before)?, format::parse(path, &after)?);
        let print = |table, other| format::rewrite(path, "", &changed(table, other, generated));
        let (old, new) = (print(&before, &after)?, print(&after, &before)?);
        // These are not the file's lines, so they get no numbers. The unchanged ones name the enclosing tables.
        let diff = TextDiff::from_lines(&old, &new);
        diff.iter_all_changes().map(|line| [&line.tag().to_string(), line.value().trim_end(), "\n"].concat()).collect()
    } else {
        let [old, new] = [before, after].map(|text| masked_lines(&text, generated));
        TextDiff::from_lines(&old, &new).unified_diff().context_radius(0).to_string()
    };
    let name = |text: &Option<String>| text.as_ref().map_or("/dev/null".into(), |_| path.to_string_lossy());
    Ok(format!("--- {}\n+++ {}\n{body}", name(&change.before), name(&change.after)))
}

fn masked_lines(text: &str, generated: &BTreeSet<String>) -> String {
    if text.is_empty() || text.contains(MARK) {
        text.lines().flat_map(|line| [if generated.contains(line) { line } else { MASK }, "\n"]).collect()
    } else {
        format!("({} lines that are not crew's)\n", text.lines().count())
    }
}

/// What `table` has and `other` lacks, masked.
fn changed(table: &Table, other: &Table, generated: &BTreeSet<String>) -> Table {
    let entries = table.iter().filter(|(key, value)| other.get(*key) != Some(value)).map(|(key, value)| {
        let shown = match (value, other.get(key)) {
            (Value::Object(table), Some(Value::Object(other))) => changed(table, other, generated).into(),
            (Value::Array(items), Some(Value::Array(others))) => {
                let others: HashSet<_> = others.iter().collect();
                items.iter().filter(|item| !others.contains(item)).map(|item| mask(item, generated)).collect()
            }
            _ => mask(value, generated),
        };
        (key.clone(), shown)
    });
    entries.collect()
}

fn mask(value: &Value, generated: &BTreeSet<String>) -> Value {
    match value {
        Value::String(text) if !generated.contains(text) => masked_status_line(text).unwrap_or(MASK).into(),
        Value::Object(table) => changed(table, &Table::new(), generated).into(),
        Value::Array(items) => items.iter().map(|item| mask(item, generated)).collect(),
        _ => value.clone(),
    }
}
