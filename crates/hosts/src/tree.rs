//! Edits to settings as plain data, whatever format they were read from.

use serde_json::{Map, Value};

pub(crate) type Table = Map<String, Value>;

/// Says which setting has a type that crew cannot add to.
pub(crate) struct WrongType(pub(crate) String);

/// The table at `path`, created if need be.
pub(crate) fn table<'a>(root: &'a mut Table, path: &[&str]) -> Result<&'a mut Table, WrongType> {
    path.iter().try_fold(root, |parent, key| {
        slot(parent, key, Table::new().into())
            .as_object_mut()
            .ok_or_else(|| WrongType(format!("`{key}` must hold keys and values")))
    })
}

/// The value at `path`, if there is one.
pub(crate) fn get<'a>(root: &'a Table, path: &[&str]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(root.get(*first)?, |value, key| value.get(key))
}

/// The table at `path`, if there is one.
pub(crate) fn existing_table<'a>(root: &'a mut Table, path: &[&str]) -> Option<&'a mut Table> {
    path.iter().try_fold(root, |table, key| table.get_mut(*key)?.as_object_mut())
}

fn slot<'a>(parent: &'a mut Table, key: &str, empty: Value) -> &'a mut Value {
    let value = parent.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = empty;
    }
    value
}

/// Appends those of the items that the list `key` lacks.
pub(crate) fn add_items(parent: &mut Table, key: &str, items: &[String]) -> Result<(), WrongType> {
    if items.is_empty() {
        return Ok(());
    }
    let list = slot(parent, key, Value::Array(Vec::new()))
        .as_array_mut()
        .ok_or_else(|| WrongType(format!("`{key}` must be a list")))?;
    for item in items {
        if !list.iter().any(|present| present == item) {
            list.push(item.as_str().into());
        }
    }
    Ok(())
}

/// Removes the items from the list at `path`, and whatever that leaves empty.
pub(crate) fn remove_items(root: &mut Table, path: &[&str], items: &[String]) -> bool {
    prune(root, path, &mut |value| {
        let Some(list) = value.as_array_mut() else { return Pruned::Nothing };
        let length = list.len();
        list.retain(|present| !items.iter().any(|item| present == item));
        match list.len() {
            left if left == length => Pruned::Nothing,
            0 => Pruned::All,
            _ => Pruned::Part,
        }
    })
}

/// Removes the value at `path` if `condition` holds for it, and whatever that leaves empty.
pub(crate) fn remove_if(root: &mut Table, path: &[&str], condition: impl Fn(&Value) -> bool) -> bool {
    prune(root, path, &mut |value| if condition(value) { Pruned::All } else { Pruned::Nothing })
}

#[derive(PartialEq)]
enum Pruned {
    Nothing,
    Part,
    All,
}

fn prune(parent: &mut Table, path: &[&str], cut: &mut dyn FnMut(&mut Value) -> Pruned) -> bool {
    let [key, rest @ ..] = path else { return false };
    let pruned = match parent.get_mut(*key) {
        Some(value) if rest.is_empty() => cut(value),
        Some(Value::Object(child)) => match (prune(child, rest, cut), child.is_empty()) {
            (false, _) => Pruned::Nothing,
            (true, false) => Pruned::Part,
            (true, true) => Pruned::All,
        },
        _ => Pruned::Nothing,
    };
    if pruned == Pruned::All {
        parent.shift_remove(*key);
    }
    pruned != Pruned::Nothing
}

/// Puts back into `current` what `original` has and `stripped` lacks, wherever the user has not decided otherwise.
///
/// `stripped` is the file as it was installed, less crew's settings. So the difference is what the install displaced.
pub(crate) fn restore(current: &mut Table, stripped: &Table, original: &Table, is_root: bool) {
    for (key, old) in original {
        let base = stripped.get(key);
        if base == Some(old) {
            continue;
        }
        if current.get(key) == base {
            current.insert(key.clone(), old.clone());
            continue;
        }
        match (current.get_mut(key), old) {
            // A deeper table that was displaced whole is one entry, and two entries must not be mixed.
            (Some(Value::Object(now)), Value::Object(old)) if is_root || base.is_some() => {
                restore(now, base.and_then(Value::as_object).unwrap_or(&Table::new()), old, false);
            }
            (Some(Value::Array(now)), Value::Array(old)) => {
                let base = base.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
                for item in old {
                    if !base.contains(item) && !now.contains(item) {
                        now.push(item.clone());
                    }
                }
            }
            _ => {}
        }
    }
}

/// The dotted names of the settings that differ.
pub(crate) fn differences(a: &Table, b: &Table) -> Vec<String> {
    let keys = a.keys().chain(b.keys().filter(|key| !a.contains_key(*key)));
    keys.flat_map(|key| match (a.get(key), b.get(key)) {
        (a, b) if a == b => Vec::new(),
        (Some(Value::Object(a)), Some(Value::Object(b))) => {
            differences(a, b).iter().map(|inner| format!("{key}.{inner}")).collect()
        }
        _ => vec![key.clone()],
    })
    .collect()
}
