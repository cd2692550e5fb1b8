//! Reads settings as plain data, and writes changed data back with the fewest changes to the text.

mod json;
mod toml;

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;
use similar::{Algorithm, DiffTag};

use crate::Error;
use crate::tree::Table;

const BOM: &str = "\u{feff}";

/// A longer list gets a line for each item.
const LONGEST_ONE_LINE_LIST: usize = 5;

/// A parser's message and the byte offset that it is about.
struct Invalid {
    offset: usize,
    message: String,
}

/// The text without a byte order mark and with Unix line endings.
pub(crate) fn plain(text: &str) -> String {
    text.trim_start_matches(BOM).replace("\r\n", "\n")
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

/// A file with no settings. Hosts reject a JSON file that has no text at all.
pub(crate) fn empty(path: &Path) -> &'static str {
    if is_toml(path) { "" } else { "{}\n" }
}

fn located(path: &Path, text: &str, invalid: Invalid) -> Error {
    Error::syntax(path, text.get(..invalid.offset).unwrap_or(text), invalid.message)
}

/// The settings in a TOML or JSON file. An empty file has none.
pub(crate) fn parse(path: &Path, text: &str) -> Result<Table, Error> {
    let text = plain(text);
    if is_toml(path) { toml::parse(&text) } else { json::parse(&text) }.map_err(|invalid| located(path, &text, invalid))
}

/// The text, changed to hold `wanted`.
pub(crate) fn rewrite(path: &Path, text: &str, wanted: &Table) -> Result<String, Error> {
    let present = parse(path, text)?;
    if present == *wanted {
        return Ok(text.to_owned());
    }
    let source = plain(text);
    let edit = if is_toml(path) { toml::edit } else { json::edit };
    let print = |table| edit(&source, &present, table).map_err(|invalid| located(path, &source, invalid));
    let (unedited, edited) = (print(&present)?, print(wanted)?);
    // The TOML editor gathers scattered dotted keys even when it changes nothing. Taking its own
    // reprint as the base undoes that, unless the edit lies among the lines that it moved.
    [unedited, source.clone()]
        .iter()
        .map(|base| splice(text, base, &edited))
        .chain([edited.clone()])
        .find(|result| parse(path, result).is_ok_and(|table| table == *wanted))
        .ok_or_else(|| Error::Content { path: path.to_owned(), message: "crew cannot edit this layout safely".into() })
}

/// Makes in `original` the changes that turn `base` into `edited`. Other lines keep their bytes, and comment lines stay.
fn splice(original: &str, base: &str, edited: &str) -> String {
    let body = original.trim_start_matches(BOM);
    let newline = if body.matches("\r\n").count() * 2 > body.matches('\n').count() { "\r\n" } else { "\n" };
    let kept: Vec<_> = body.split_inclusive('\n').collect();
    let (base, edited): (Vec<_>, Vec<_>) = (base.lines().collect(), edited.lines().collect());
    // How many of each comment line the edit loses. The same text may stand in several places.
    let mut lost = HashMap::<_, isize>::new();
    for (lines, step) in [(&base, 1), (&edited, -1)] {
        for line in lines.iter().filter(|line| is_comment(line)) {
            *lost.entry(*line).or_default() += step;
        }
    }
    let mut lines = Vec::new();
    for change in similar::capture_diff_slices(Algorithm::Myers, &base, &edited) {
        let (tag, old, new) = change.as_tag_tuple();
        let old = kept.get(old).unwrap_or_default();
        if tag == DiffTag::Equal {
            lines.extend(old);
        } else {
            for (index, line) in old.iter().enumerate() {
                if let Some(count) = lost.get_mut(line.trim_end_matches(['\r', '\n'])).filter(|count| **count > 0) {
                    *count -= 1;
                    lines.extend(old[..index].last().filter(|above| above.trim().is_empty()));
                    lines.push(*line);
                }
            }
            lines.extend(&edited[new]);
        }
    }
    let mut result = original[..original.len() - body.len()].to_owned();
    for line in lines {
        result.push_str(line);
        if !line.ends_with('\n') {
            result.push_str(newline);
        }
    }
    if !body.is_empty() && !body.ends_with('\n') {
        result.truncate(result.trim_end_matches(['\r', '\n']).len());
    }
    result
}

fn is_comment(line: &str) -> bool {
    let line = line.trim();
    line.starts_with('#') || line.starts_with("//") || (line.starts_with("/*") && line.ends_with("*/"))
}

/// What becomes of one item of a list.
enum Fate<'a> {
    Kept,
    Replaced(&'a Value),
    Removed,
}

/// The fate of each old item, and the items to append, that turn one list into another.
fn list_edit<'a>(old: &[Value], mut new: &'a [Value]) -> (Vec<Fate<'a>>, &'a [Value]) {
    let in_place = old.len() == new.len();
    let mut fates = Vec::new();
    for item in old {
        fates.push(match new {
            [next, rest @ ..] if in_place || next == item => {
                new = rest;
                if next == item { Fate::Kept } else { Fate::Replaced(next) }
            }
            _ => Fate::Removed,
        });
    }
    (fates, new)
}
