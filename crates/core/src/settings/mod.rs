//! The user's settings, and what one host session may change of them.

mod document;
mod sandbox;
mod session;

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

pub use document::{SettingsError, cst_value, edit, edit_provider, explain};
pub use sandbox::SandboxSettings;
pub use session::SessionSettings;

use crate::admission::{selector_target, split_target};
use crate::images::{CustomProvider, Names};
use crate::pane::Size;
use crate::{Access, Effort, Mode, Roster, Tier, TierPolicy};

/// Stands for a value that may be a key.
pub const HIDDEN: &str = "(hidden)";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// `false` refuses every job.
    pub enabled: bool,
    /// For a DSH job that names neither a tier nor a model.
    pub default_tier: Tier,
    /// For DSH; other workers use their own. An effort maps to the nearest level that the model has, and ties go up.
    pub default_effort: Effort,
    /// Whom `agent_dispatch` sends to, until a conversation chooses.
    pub default_target: String,
    /// A job's deadline.
    pub default_timeout_seconds: u64,
    /// `flash-only` or `pro-only` overrides whatever tier or model a DSH job asks for.
    pub tier_policy: TierPolicy,
    /// The DSH provider of `flash_model`. Blank is DeepSeek.
    pub flash_provider: String,
    /// Binds the flash tier to another of DSH's models. Blank takes the newest from DSH's own list.
    pub flash_model: String,
    /// As `flash_provider`, for the pro tier.
    pub pro_provider: String,
    /// As `flash_model`, for the pro tier.
    pub pro_model: String,
    /// Hands a flash job that fails, or fails its check, to the targets in `escalation`.
    pub escalate_on_failure: bool,
    /// Stronger targets, each as `WORKER[:MODEL]`, tried in order.
    pub escalation: Vec<String>,
    /// For a worker, the targets that take over on a quota or rate limit.
    pub failover: BTreeMap<String, Vec<String>>,
    /// The most that a job may ask for.
    pub max_access: Access,
    /// Folders beside its project in which a host may start writing jobs.
    pub allowed_roots: Vec<PathBuf>,
    /// Also writable at the `workspace` level.
    pub writable_paths: Vec<PathBuf>,
    pub sandbox: SandboxSettings,
    /// How deep delegation goes.
    pub origin_depth_limit: u64,
    pub limits: Limits,
    /// A command that runs in each new worktree.
    pub worktree_setup: Option<String>,
    /// An unanswered question is denied after this.
    pub question_timeout_seconds: u64,
    /// A silent job shows as stalled after this.
    pub stall_seconds: u64,
    /// How long an idle agent is kept.
    pub warm_minutes: f64,
    /// The daemon exits after this long with no job, agent, pane or call.
    pub daemon_idle_seconds: u64,
    /// Jobs, snapshots and unused package caches are deleted after this many days, from 1 to 3650. `null` keeps jobs for
    /// ever, and the others for 30 days. Unapplied work always stays.
    pub retention_days: Option<u32>,
    /// Who looks at an image after DeepSeek: a name, a list, or `off`, with which no image leaves the machine. Empty
    /// tries `claude-code`, `codex`, `grok` and `agy`, as far as they are enabled.
    pub vision_provider: Names,
    /// For the first provider that is named. Blank is `haiku` for Claude Code, or else the provider's own. A model of
    /// Claude's goes only to Claude Code, or to a custom provider that lists it.
    pub vision_model: String,
    /// Who makes an image: a name, a list, or `off`. Empty tries `codex`, `grok` and `agy`, as far as they are enabled.
    pub imagegen_provider: Names,
    /// Your own APIs and commands for images.
    pub custom_providers: Vec<CustomProvider>,
    /// Merged over the built-in roster, by name and field by field.
    pub workers: Roster,
    /// Names besides loopback's under which the dashboard may be reached, each with or without a port.
    #[serde(rename = "trustedHosts")]
    pub trusted_hosts: Vec<String>,

    // For panes, under the names that the JavaScript plugin gave them.
    /// `false` hides the pane tools and leaves panes to people.
    pub tools: bool,
    /// `false` removes `run_in_background` and refuses `crew pane send --detach`.
    #[serde(rename = "enableRunInBackground")]
    pub enable_run_in_background: bool,
    /// For one host session. The command line counts as one.
    #[serde(rename = "maxPanesPerSession")]
    pub max_panes_per_session: u64,
    /// A pane's width without a viewer, up to 1000.
    pub cols: u16,
    /// Its height, up to 500.
    pub rows: u16,
    /// How long a dismissed pane's program has after its terminal closes. It is then terminated, and killed 0.8 s
    /// later.
    #[serde(rename = "graceMs")]
    pub grace_ms: u64,

    /// Where DSH jobs run: inside DSH Web (`hub`), in a DSH that crew starts (`standalone`), or in the first while
    /// there is one (`auto`).
    pub mode: Mode,
    /// The agent preset of a flash job inside DSH Web. Blank is DSH's default.
    pub preset_flash: String,
    /// The same for a pro job.
    pub preset_pro: String,

    // The JavaScript plugin writes these to the same file. They are kept, and nothing reads them.
    /// Accepted for the JavaScript plugin, which shares the file. It has no effect.
    pub hub_url: String,
    /// The same.
    pub extra_models: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// A job and all that its workers start.
    pub jobs_per_tree: u64,
    /// Jobs at once.
    pub running: u64,
    /// Idle agents that are kept. The oldest closes first.
    pub warm: usize,
    /// A tree that passes this is stopped.
    pub tokens_per_tree: Option<u64>,
    /// Panes in all sessions together.
    pub panes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            default_tier: Tier::Flash,
            default_effort: Effort::Max,
            default_target: "codex".to_owned(),
            default_timeout_seconds: 1800,
            tier_policy: TierPolicy::Auto,
            flash_provider: String::new(),
            flash_model: String::new(),
            pro_provider: String::new(),
            pro_model: String::new(),
            escalate_on_failure: false,
            escalation: vec!["dsh:pro".to_owned()],
            failover: BTreeMap::new(),
            max_access: Access::Workspace,
            allowed_roots: Vec::new(),
            writable_paths: Vec::new(),
            sandbox: SandboxSettings::default(),
            origin_depth_limit: 3,
            limits: Limits::default(),
            worktree_setup: None,
            question_timeout_seconds: 600,
            stall_seconds: 120,
            warm_minutes: 10.0,
            daemon_idle_seconds: 300,
            retention_days: None,
            workers: Roster::default(),
            trusted_hosts: Vec::new(),
            tools: true,
            enable_run_in_background: true,
            max_panes_per_session: 6,
            cols: Size::default().cols,
            rows: Size::default().rows,
            grace_ms: 3000,
            mode: Mode::Auto,
            hub_url: String::new(),
            preset_flash: String::new(),
            preset_pro: String::new(),
            vision_provider: Names::default(),
            vision_model: String::new(),
            imagegen_provider: Names::default(),
            custom_providers: Vec::new(),
            extra_models: BTreeMap::new(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { jobs_per_tree: 25, running: 32, warm: 4, tokens_per_tree: None, panes: 32 }
    }
}

impl Settings {
    pub const MAX_RETENTION_DAYS: u32 = 3650;

    /// How long snapshots and unused package caches are kept. They are large, so there is always a limit.
    pub fn days_of_files(&self) -> u32 {
        self.retention_days.unwrap_or(30)
    }

    /// The provider and the model that the user has bound to a tier. What is blank is left to DSH's own list.
    pub fn binding(&self, tier: Tier) -> (Option<String>, Option<String>) {
        let chosen = |value: &str| Some(value.trim().to_owned()).filter(|value| !value.is_empty());
        match tier {
            Tier::Flash => (chosen(&self.flash_provider), chosen(&self.flash_model)),
            Tier::Pro => (chosen(&self.pro_provider), chosen(&self.pro_model)),
        }
    }

    /// The variables that hold the keys of the user's own workers and providers.
    pub fn key_names(&self) -> impl Iterator<Item = &str> {
        let workers = self.workers.iter().filter_map(|(_, worker)| worker.api_key_env.as_deref());
        let providers = self.custom_providers.iter().map(|provider| provider.api_key_env.trim());
        workers.chain(providers).filter(|name| !name.is_empty())
    }

    /// The settings as JSON that is safe to print: whatever may be a key is hidden.
    pub fn shown(&self) -> Value {
        let mut shown = serde_json::json!(self);
        let workers = shown["workers"].as_object_mut().into_iter().flat_map(|workers| workers.values_mut());
        for worker in workers {
            for place in ["/env", "/pane_profile/env"] {
                let variables = worker.pointer_mut(place).and_then(Value::as_object_mut).into_iter().flatten();
                variables.for_each(|(_, value)| *value = HIDDEN.into());
            }
        }
        let providers = shown["custom_providers"].as_array_mut().into_iter().flatten();
        providers.filter_map(|provider| provider.get_mut("api_key")).for_each(|key| *key = HIDDEN.into());
        shown
    }

    /// The first value that has the right type and still cannot be used: its key, and why.
    fn flaw(&self) -> Option<(String, String)> {
        const DAY: u64 = 86_400;
        let ranges = [
            ("default_timeout_seconds", self.default_timeout_seconds, crate::MAX_TIMEOUT_SECONDS),
            ("origin_depth_limit", self.origin_depth_limit, 32),
            ("question_timeout_seconds", self.question_timeout_seconds, DAY),
            ("stall_seconds", self.stall_seconds, DAY),
            ("daemon_idle_seconds", self.daemon_idle_seconds, DAY),
            ("retention_days", self.days_of_files().into(), Self::MAX_RETENTION_DAYS.into()),
            ("graceMs", self.grace_ms, 60_000),
        ];
        if let Some((key, _, most)) = ranges.iter().find(|(_, value, most)| !(1..=*most).contains(value)) {
            return Some(((*key).to_owned(), format!("it must be from 1 to {most}")));
        }
        let (size, least, most) = (Size { cols: self.cols, rows: self.rows }, Size::MIN, Size::MAX);
        if size != size.clamped() {
            let key = if size.cols == size.clamped().cols { "rows" } else { "cols" };
            let bounds = format!("{} to {} columns and {} to {} rows", least.cols, most.cols, least.rows, most.rows);
            return Some((key.to_owned(), format!("a pane has {bounds}")));
        }
        if !(0.0..=1440.0).contains(&self.warm_minutes) {
            return Some(("warm_minutes".to_owned(), "it must be from 0 to 1440".to_owned()));
        }
        for (key, paths) in [("allowed_roots", &self.allowed_roots), ("writable_paths", &self.writable_paths)] {
            if let Some(path) = paths.iter().find(|path| !path.is_absolute() && !path.starts_with("~")) {
                return Some((key.to_owned(), format!("`{}` must be absolute, or start with ~", path.display())));
            }
        }
        let state_paths = self.workers.iter().flat_map(|(_, worker)| &worker.state_paths);
        let state_error = state_paths
            .filter_map(|path| sandbox::find_path_error(path))
            .map(|reason| ("workers".to_owned(), reason))
            .next();
        if let Some(error) = self.sandbox.find_error().or(state_error) {
            return Some(error);
        }
        if let Some((name, _)) = self
            .workers
            .iter()
            .find(|(_, worker)| !worker.api_key_env.as_deref().is_none_or(crate::Environment::is_name))
        {
            return Some((
                "workers".to_owned(),
                format!("`{name}.api_key_env` names the variable that holds the key, not the key"),
            ));
        }
        let escalation = self.escalation.iter().map(|target| ("escalation", target));
        let failover = self.failover.iter().flat_map(|(from, to)| to.iter().chain([from])).map(|t| ("failover", t));
        let named = escalation.chain(failover).map(|(key, target)| (key, target.as_str()));
        named.chain([("default_target", selector_target(&self.default_target))]).find_map(|(key, target)| {
            let refusal = self.workers.find(split_target(target).0).err()?;
            Some((key.to_owned(), refusal.error))
        })
    }
}
