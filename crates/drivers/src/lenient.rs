//! Reading JSON whose shape an agent may change.

use serde_json::Value;

/// Reads messages leniently, since agents add and drop fields between releases: what is missing is empty.
pub(crate) trait Lenient {
    fn text(&self) -> &str;
    fn owned_text(&self) -> Option<String>;
    fn items(&self) -> &[Value];
    fn count(&self) -> u64;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn owned_text(&self) -> Option<String> {
        self.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    /// Capped, so that counts can be added up.
    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default().min(u32::MAX.into())
    }
}

/// One field of every item of a list, where it is text.
pub(crate) fn texts_of(list: &Value, field: &str) -> Vec<String> {
    list.items().iter().filter_map(|item| item[field].owned_text()).collect()
}
