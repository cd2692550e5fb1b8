//! The workers, as data: the built-in entries with the user's merged over them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use crate::{Access, Driver, Enforcement, Refusal, RefusalCode, SandboxKind, text};

/// The built-in workers, and then their terminal UIs.
pub(crate) const BUILT_IN: [&str; 2] = [include_str!("roster.json"), include_str!("panes.json")];

/// Something that can take work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(default, deny_unknown_fields)]
pub struct Worker {
    /// Its name for people.
    pub label: Option<String>,
    /// `false` refuses its jobs and panes.
    pub enabled: bool,
    /// Its protocol. Without one, the entry takes no jobs.
    pub driver: Option<Driver>,
    /// The program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// Set over the caller's environment.
    pub env: BTreeMap<String, String>,
    /// The endpoint, for a worker that is reached over HTTP or that can be pointed at another provider.
    pub url: Option<String>,
    /// The name of the variable that holds the key for `url`.
    pub api_key_env: Option<String>,
    /// Directories in which the agent keeps its login and history, if crew does not know them. They are writable for
    /// this worker.
    pub state_paths: Vec<String>,
    /// For jobs that name none.
    pub model: Option<String>,
    /// The context of its models, which decides how much history it is handed. 131072 if unset.
    pub context_tokens: Option<usize>,
    /// Whether its models take images, where the agent cannot tell.
    pub takes_images: Option<bool>,
    /// A standing grant: jobs on this worker may ask for this level, whatever `max_access` says.
    pub access: Option<Access>,
    /// The interactive command. Without one, the entry cannot be seated in a pane.
    pub pane: Vec<String>,
    /// How that command's state is read, or the name of a worker to share that with.
    pub pane_profile: Value,
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            label: None,
            enabled: true,
            driver: None,
            command: Vec::new(),
            env: BTreeMap::new(),
            url: None,
            api_key_env: None,
            state_paths: Vec::new(),
            model: None,
            context_tokens: None,
            takes_images: None,
            access: None,
            pane: Vec::new(),
            pane_profile: Value::Null,
        }
    }
}

impl Worker {
    /// How much of a conversation it is handed: about a third of its context, which leaves the rest to the work.
    pub fn history_bytes(&self) -> usize {
        self.context_tokens.unwrap_or(128 * 1024).max(1024).saturating_mul(5) / 4
    }

    pub fn has_tiers(&self) -> bool {
        self.driver == Some(Driver::Dsh)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(transparent)]
pub struct Roster(BTreeMap<String, Worker>);

impl Roster {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Worker)> {
        self.0.iter().map(|(name, worker)| (name.as_str(), worker))
    }

    /// The entry that a caller means by `typed`, under its own name.
    pub fn find(&self, typed: &str) -> Result<(&str, &Worker), Refusal> {
        let typed = typed.trim();
        let exact = self.iter().find(|(name, _)| *name == typed);
        exact.or_else(|| self.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed))).ok_or_else(|| {
            let names: Vec<_> = self.iter().map(|(name, _)| name).collect();
            let hint = text::suggestion(typed, names.iter().copied());
            Refusal::invalid(format!(
                "there is no worker `{}` among {}{hint}",
                text::preview(typed, 64),
                names.join(", ")
            ))
        })
    }

    /// As `find`, for an entry that is switched on.
    pub fn find_enabled(&self, typed: &str) -> Result<(&str, &Worker), Refusal> {
        let (name, worker) = self.find(typed)?;
        if !worker.enabled {
            let message =
                format!("{name} is switched off. A person can run `crew config set workers.{name}.enabled true`.");
            return Err(Refusal::new(RefusalCode::Disabled, message));
        }
        Ok((name, worker))
    }

    /// As `find`, for an entry that may take a job.
    pub fn find_able(&self, typed: &str) -> Result<(&str, &Worker), Refusal> {
        let (name, worker) = self.find_enabled(typed)?;
        if worker.driver.is_none() {
            return Err(Refusal::invalid(format!("{name} takes no jobs, because `workers.{name}.driver` is not set.")));
        }
        Ok((name, worker))
    }
}

/// What a worker says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
pub struct Catalog {
    pub version: Option<String>,
    pub models: Vec<Model>,
    /// What the worker can do without asking at the `workspace` level.
    pub unasked: String,
    /// What holds it to that level on this machine.
    pub enforced_by: Option<Enforcement>,
    /// The backend, when that is crew's sandbox.
    pub sandbox: Option<SandboxKind>,
    /// Why it cannot be held to that level, and so runs only with a standing grant of full access.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_grant: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
pub struct Model {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// In the vendor's spelling.
    pub efforts: Vec<String>,
}

/// Lays `over` on `base`: objects member by member, and anything else as a whole.
pub(crate) fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (name, value) in over {
                merge(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}
