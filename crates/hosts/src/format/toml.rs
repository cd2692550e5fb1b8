//! TOML, edited through `toml_edit`.

use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, TableLike};

use super::{Fate, Invalid, LONGEST_ONE_LINE_LIST, list_edit};
use crate::tree::Table;

/// New tables get a header down to `[mcp_servers.NAME]`, and are dotted keys below that.
const HEADER_DEPTH: usize = 2;

fn document(text: &str) -> Result<DocumentMut, Invalid> {
    text.parse().map_err(|error: toml_edit::TomlError| Invalid {
        offset: error.span().map_or(0, |span| span.start),
        message: error.message().to_owned(),
    })
}

pub(super) fn parse(text: &str) -> Result<Table, Invalid> {
    Ok(table_data(document(text)?.as_table()))
}

fn table_data(table: &dyn TableLike) -> Table {
    let data = |item: &Item| match item {
        Item::None => Value::Null,
        Item::Value(value) => value_data(value),
        Item::Table(table) => table_data(table).into(),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| table_data(table)).collect(),
    };
    table.iter().map(|(key, item)| (key.to_owned(), data(item))).collect()
}

fn value_data(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::String(text) => text.value().as_str().into(),
        toml_edit::Value::Integer(number) => (*number.value()).into(),
        toml_edit::Value::Float(number) => (*number.value()).into(),
        toml_edit::Value::Boolean(flag) => (*flag.value()).into(),
        toml_edit::Value::Datetime(time) => time.value().to_string().into(),
        toml_edit::Value::Array(items) => items.iter().map(value_data).collect(),
        toml_edit::Value::InlineTable(table) => table_data(table).into(),
    }
}

pub(super) fn edit(text: &str, old: &Table, new: &Table) -> Result<String, Invalid> {
    let mut document = document(text)?;
    let mut editor = Editor {
        closing_comments: document.trailing().as_str().unwrap_or_default().to_owned(),
        is_first: text.trim().is_empty(),
    };
    editor.edit_table(document.as_table_mut(), old, new, Some(0));
    document.set_trailing(editor.closing_comments);
    Ok(document.to_string())
}

struct Editor {
    /// They belong to the user's last table, so they go above the first new one.
    closing_comments: String,
    is_first: bool,
}

impl Editor {
    /// `depth` is `None` inside an inline table, where nothing can have a header.
    fn edit_table(&mut self, table: &mut dyn TableLike, old: &Table, new: &Table, depth: Option<usize>) {
        for key in old.keys().filter(|key| !new.contains_key(*key)) {
            table.remove(key);
        }
        let depth = depth.map(|depth| depth + 1);
        for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
            match (table.get_mut(key), old.get(key), value) {
                (Some(Item::Table(inner)), Some(Value::Object(old)), Value::Object(new)) if !new.is_empty() => {
                    self.edit_table(inner, old, new, depth);
                }
                (Some(Item::Value(present)), Some(old), _) => self.edit_value(present, old, value),
                (Some(Item::ArrayOfTables(tables)), Some(Value::Array(old)), Value::Array(new))
                    if old.len() == new.len() =>
                {
                    for ((inner, old), new) in tables.iter_mut().zip(old).zip(new) {
                        if let (Some(old), Some(new)) = (old.as_object(), new.as_object()) {
                            self.edit_table(inner, old, new, None);
                        }
                    }
                }
                _ => drop(table.insert(key, self.item(value, depth))),
            }
        }
    }

    fn edit_value(&mut self, present: &mut toml_edit::Value, old: &Value, new: &Value) {
        match (&mut *present, old, new) {
            (toml_edit::Value::InlineTable(inner), Value::Object(old), Value::Object(new)) => {
                self.edit_table(inner, old, new, None);
            }
            (toml_edit::Value::Array(array), Value::Array(old), Value::Array(new)) => edit_array(array, old, new),
            _ => {
                let decor = present.decor().clone();
                *present = inline(new);
                *present.decor_mut() = decor;
            }
        }
    }

    fn item(&mut self, value: &Value, depth: Option<usize>) -> Item {
        let (Some(depth), Value::Object(entries)) = (depth, value) else { return inline(value).into() };
        let mut table = toml_edit::Table::new();
        if depth > HEADER_DEPTH {
            if entries.is_empty() {
                return inline(value).into();
            }
            table.set_dotted(true);
        } else if !entries.is_empty() && entries.values().all(Value::is_object) && depth < HEADER_DEPTH {
            table.set_implicit(true);
        } else {
            let mut above = std::mem::take(&mut self.closing_comments);
            if !above.is_empty() && !above.ends_with('\n') {
                above.push('\n');
            }
            if !std::mem::take(&mut self.is_first) {
                above.push('\n');
            }
            table.decor_mut().set_prefix(above);
            table.set_position(Some(isize::MAX));
        }
        self.edit_table(&mut table, &Table::new(), entries, Some(depth));
        table.into()
    }
}

fn edit_array(array: &mut Array, old: &[Value], new: &[Value]) {
    let (fates, appended) = list_edit(old, new);
    for (index, fate) in fates.into_iter().enumerate().rev() {
        match fate {
            Fate::Kept => {}
            Fate::Replaced(value) => drop(array.replace(index, inline(value))),
            Fate::Removed => {
                // A comment after an item's comma is stored in front of the next item.
                let removed = array.remove(index);
                let comment = prefix(&removed).rsplit_once('\n').map_or("", |(comment, _)| comment);
                if comment.contains('#') {
                    if let Some(next) = array.get_mut(index) {
                        let joined = join_comment(comment, prefix(next));
                        next.decor_mut().set_prefix(joined);
                    } else {
                        array.set_trailing(join_comment(comment, array.trailing().as_str().unwrap_or_default()));
                    }
                }
            }
        }
    }
    append(array, appended);
}

fn join_comment(comment: &str, following: &str) -> String {
    format!("{comment}\n{}", following.strip_prefix('\n').unwrap_or(following))
}

fn prefix(value: &toml_edit::Value) -> &str {
    value.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default()
}

/// Appends in the list's own style: on one line, or each on its own.
fn append(array: &mut Array, items: &[Value]) {
    let mut indent = array.iter().last().and_then(|last| Some(prefix(last).rsplit_once('\n')?.1.to_owned()));
    if array.is_empty() && items.len() > LONGEST_ONE_LINE_LIST {
        indent = Some("  ".to_owned());
        array.set_trailing_comma(true);
    }
    let Some(indent) = indent.filter(|_| !items.is_empty()) else { return array.extend(items.iter().map(inline)) };
    // Without a trailing comma, what precedes the bracket is stored behind the last item.
    let mut closing = array.trailing().as_str().unwrap_or_default().to_owned();
    if let Some(last) = array.iter_mut().last() {
        closing.insert_str(0, last.decor().suffix().and_then(|suffix| suffix.as_str()).unwrap_or_default());
        last.decor_mut().set_suffix("");
    }
    let (mut comment, bracket_indent) = closing.rsplit_once('\n').unwrap_or_default();
    for item in items {
        array.push_formatted(inline(item).decorated(format!("{}\n{indent}", std::mem::take(&mut comment)), ""));
    }
    array.set_trailing(format!("\n{bracket_indent}"));
}

fn inline(value: &Value) -> toml_edit::Value {
    match value {
        // TOML has no null, and reads as one only for a float that JSON lacks.
        Value::Null => f64::NAN.into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Into::into),
        Value::String(text) => text.into(),
        Value::Array(items) => {
            let mut array = Array::new();
            append(&mut array, items);
            array.into()
        }
        Value::Object(table) => table.iter().map(|(key, value)| (key, inline(value))).collect(),
    }
}
