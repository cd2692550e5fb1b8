//! JSON, with comments and trailing commas, edited through its concrete syntax tree.

use crew_core::settings::cst_value;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::{Fate, Invalid, LONGEST_ONE_LINE_LIST, list_edit};
use crate::tree::Table;

/// The parser's defaults would pass mistakes, such as a missing comma, that hosts reject.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

fn document(text: &str) -> Result<CstRootNode, Invalid> {
    CstRootNode::parse(text, &SYNTAX)
        .map_err(|error| Invalid { offset: error.range().start, message: error.kind().to_string() })
}

pub(super) fn parse(text: &str) -> Result<Table, Invalid> {
    let root = document(text)?;
    match root.to_serde_value() {
        Some(Value::Object(table)) => Ok(table),
        None if root.value().is_none() => Ok(Table::new()),
        _ => Err(Invalid { offset: text.len() - text.trim_start().len(), message: "Expected a JSON object".into() }),
    }
}

pub(super) fn edit(text: &str, old: &Table, new: &Table) -> Result<String, Invalid> {
    let root = document(text)?;
    edit_object(&root.object_value_or_set(), old, new);
    Ok(root.to_string())
}

fn edit_object(object: &CstObject, old: &Table, new: &Table) {
    let named = |key: &String| {
        let mut properties = object.properties();
        properties.retain(|property| property.decoded_name().as_ref() == Some(key));
        properties
    };
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        // Of a repeated key, the last counts.
        let Some(property) = named(key).pop() else {
            if let Some(node) = object.append(key, cst_value(value)).value() {
                spread_long_lists(&node);
            }
            continue;
        };
        match (property.object_value(), property.array_value(), old.get(key), value) {
            (Some(inner), _, Some(Value::Object(old)), Value::Object(new)) => edit_object(&inner, old, new),
            (_, Some(inner), Some(Value::Array(old)), Value::Array(new)) => edit_array(&inner, old, new),
            _ => property.set_value(cst_value(value)),
        }
    }
    for property in old.keys().filter(|key| !new.contains_key(*key)).flat_map(named) {
        property.remove();
    }
}

fn spread_long_lists(node: &CstNode) {
    if let Some(array) = node.as_array().filter(|array| array.elements().len() > LONGEST_ONE_LINE_LIST) {
        array.ensure_multiline();
    }
    node.children().iter().for_each(spread_long_lists);
}

fn edit_array(array: &CstArray, old: &[Value], new: &[Value]) {
    let (fates, appended) = list_edit(old, new);
    for (element, fate) in array.elements().into_iter().zip(fates) {
        match fate {
            Fate::Kept => {}
            Fate::Replaced(value) => replace(array, element, value),
            Fate::Removed => element.remove(),
        }
    }
    if appended.len() > LONGEST_ONE_LINE_LIST {
        array.ensure_multiline();
    }
    for value in appended {
        array.append(cst_value(value));
    }
}

fn replace(array: &CstArray, element: CstNode, value: &Value) {
    if let Some(string) = element.as_string_lit() {
        string.replace_with(cst_value(value));
    } else if let Some(object) = element.as_object() {
        object.replace_with(cst_value(value));
    } else {
        array.insert(element.element_index().unwrap_or_default(), cst_value(value));
        element.remove();
    }
}
