//! Settings that one host session has changed for itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::admission::{selector_target, split_target};
use crate::{Effort, MAX_TIMEOUT_SECONDS, Mode, Refusal, Settings, Tier, TierPolicy};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SessionSettings {
    /// Forget this session's earlier changes first.
    pub reset: Option<bool>,
    /// false stops delegation in this session.
    pub enabled: Option<bool>,
    pub default_tier: Option<Tier>,
    pub default_effort: Option<Effort>,
    /// Whom agent_dispatch sends to.
    pub default_target: Option<String>,
    pub default_timeout_seconds: Option<u64>,
    pub tier_policy: Option<TierPolicy>,
    pub escalate_on_failure: Option<bool>,
    pub origin_depth_limit: Option<u64>,
    pub flash_provider: Option<String>,
    pub flash_model: Option<String>,
    pub pro_provider: Option<String>,
    pub pro_model: Option<String>,
    /// hub runs dsh jobs inside DSH Web.
    pub mode: Option<Mode>,
    pub preset_flash: Option<String>,
    pub preset_pro: Option<String>,
}

impl SessionSettings {
    /// These settings after `change`, unless that would loosen a limit that the person has set.
    pub fn changed_by(self, change: Self, person: &Settings) -> Result<Self, Refusal> {
        if change.default_timeout_seconds.is_some_and(|seconds| !(1..=MAX_TIMEOUT_SECONDS).contains(&seconds)) {
            return Err(Refusal::invalid(format!("default_timeout_seconds must be from 1 to {MAX_TIMEOUT_SECONDS}")));
        }
        if change.origin_depth_limit.is_some_and(|limit| !(1..=32).contains(&limit)) {
            return Err(Refusal::invalid("origin_depth_limit must be from 1 to 32"));
        }
        change
            .default_target
            .iter()
            .filter(|target| !target.is_empty())
            .try_for_each(|target| person.workers.find(split_target(selector_target(target)).0).map(drop))?;
        let policy_binds = person.tier_policy != TierPolicy::Auto;
        let rebinds = [&change.flash_provider, &change.flash_model, &change.pro_provider, &change.pro_model];
        let loosened = [
            ("enabled", change.enabled == Some(true) && !person.enabled),
            ("origin_depth_limit", change.origin_depth_limit.is_some_and(|limit| limit > person.origin_depth_limit)),
            ("tier_policy", policy_binds && change.tier_policy.is_some_and(|policy| policy != person.tier_policy)),
            ("tier_policy", policy_binds && rebinds.iter().any(|value| value.is_some())),
        ];
        if let Some((key, _)) = loosened.iter().find(|(_, loosened)| *loosened) {
            return Err(Refusal::access(format!(
                "a session can tighten `{key}` and cannot loosen it. A person can, with `crew config set {key} VALUE`."
            )));
        }
        let old = if change.reset == Some(true) { Self::default() } else { self };
        Ok(Self {
            enabled: change.enabled.or(old.enabled),
            default_tier: change.default_tier.or(old.default_tier),
            default_effort: change.default_effort.or(old.default_effort),
            // An empty one takes the choice back.
            default_target: change.default_target.or(old.default_target).filter(|target| !target.is_empty()),
            default_timeout_seconds: change.default_timeout_seconds.or(old.default_timeout_seconds),
            tier_policy: change.tier_policy.or(old.tier_policy),
            escalate_on_failure: change.escalate_on_failure.or(old.escalate_on_failure),
            origin_depth_limit: change.origin_depth_limit.or(old.origin_depth_limit),
            flash_provider: change.flash_provider.or(old.flash_provider),
            flash_model: change.flash_model.or(old.flash_model),
            pro_provider: change.pro_provider.or(old.pro_provider),
            pro_model: change.pro_model.or(old.pro_model),
            mode: change.mode.or(old.mode),
            preset_flash: change.preset_flash.or(old.preset_flash),
            preset_pro: change.preset_pro.or(old.preset_pro),
            ..Self::default()
        })
    }

    /// The settings in force for the session. The person's limits win, also those set after the session's changes.
    pub fn over(self, mut settings: Settings) -> Settings {
        settings.enabled &= self.enabled.unwrap_or(true);
        settings.origin_depth_limit = settings.origin_depth_limit.min(self.origin_depth_limit.unwrap_or(u64::MAX));
        settings.default_tier = self.default_tier.unwrap_or(settings.default_tier);
        settings.default_effort = self.default_effort.unwrap_or(settings.default_effort);
        settings.default_target = self.default_target.unwrap_or(settings.default_target);
        settings.default_timeout_seconds = self.default_timeout_seconds.unwrap_or(settings.default_timeout_seconds);
        settings.escalate_on_failure = self.escalate_on_failure.unwrap_or(settings.escalate_on_failure);
        settings.mode = self.mode.unwrap_or(settings.mode);
        settings.preset_flash = self.preset_flash.unwrap_or(settings.preset_flash);
        settings.preset_pro = self.preset_pro.unwrap_or(settings.preset_pro);
        if settings.tier_policy == TierPolicy::Auto {
            settings.tier_policy = self.tier_policy.unwrap_or(TierPolicy::Auto);
            settings.flash_provider = self.flash_provider.unwrap_or(settings.flash_provider);
            settings.flash_model = self.flash_model.unwrap_or(settings.flash_model);
            settings.pro_provider = self.pro_provider.unwrap_or(settings.pro_provider);
            settings.pro_model = self.pro_model.unwrap_or(settings.pro_model);
        }
        settings
    }
}
