//! A session's settings that are chosen from a list, such as its model and its effort.

use agent_client_protocol::v1::schema::{
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOptions,
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Select {
    pub(crate) id: String,
    pub(crate) category: Option<SessionConfigOptionCategory>,
    pub(crate) current: String,
    pub(crate) choices: Vec<Choice>,
}

#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub(crate) value: String,
    pub(crate) name: String,
}

/// The lists in a reply's `configOptions`, if it has any. One that cannot be read hides no other.
pub(crate) fn selects(reply: &Value) -> Option<Vec<Select>> {
    let options = reply.get("configOptions")?.as_array()?.iter();
    Some(options.filter_map(|option| select(SessionConfigOption::deserialize(option).ok()?)).collect())
}

fn select(option: SessionConfigOption) -> Option<Select> {
    let SessionConfigKind::Select(list) = option.kind else { return None };
    let entries = match list.options {
        SessionConfigSelectOptions::Ungrouped(entries) => entries,
        SessionConfigSelectOptions::Grouped(groups) => groups.into_iter().flat_map(|group| group.options).collect(),
        _ => return None,
    };
    let choices =
        entries.into_iter().map(|entry| Choice { value: entry.value.to_string(), name: entry.name }).collect();
    Some(Select {
        id: option.id.to_string(),
        category: option.category,
        current: list.current_value.to_string(),
        choices,
    })
}
