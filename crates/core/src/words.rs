//! The closed vocabularies. Each is spelled once, for JSON, schemas, the command line and messages alike.

use crate::text;

/// A word outside its vocabulary.
#[derive(Debug, thiserror::Error)]
#[error("`{given}` is not one of {}{}", valid.join(", "), text::suggestion(given, valid.iter().copied()))]
pub struct UnknownWord {
    pub given: String,
    pub valid: &'static [&'static str],
}

/// Defines an enum of words, ordered as written. Parsing forgives letter case and stray spaces.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, ts_rs::TS)]
        pub enum $name {
            $($(#[$variant_meta])* #[ts(rename = $text)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            pub const WORDS: &[&str] = &[$($text),+];

            pub fn as_str(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::UnknownWord;

            fn from_str(given: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|word| word.as_str().eq_ignore_ascii_case(given.trim()));
                found.copied().ok_or_else(|| $crate::UnknownWord { given: given.to_owned(), valid: Self::WORDS })
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "enum": Self::WORDS })
            }
        }
    };
}

words! {
    /// How far a job may write, narrowest first.
    Access { ReadOnly = "read-only", Workspace = "workspace", Full = "full" }
}

words! {
    /// The mechanism behind crew's sandbox.
    SandboxKind {
        Bubblewrap = "bubblewrap",
        Landlock = "landlock",
        Seatbelt = "seatbelt",
    }
}

words! {
    /// What holds a worker to its access level.
    Enforcement {
        /// crew's sandbox confines the agent's commands and file tools.
        Sandbox = "sandbox",
        /// The agent's own permission checks or sandbox apply crew's rules.
        Permissions = "permissions",
        /// The model has no tools, so it can neither read nor change anything.
        NoTools = "no-tools",
    }
}

words! {
    /// DSH's quick model and its strong one.
    Tier { Flash = "flash", Pro = "pro" }
}

words! {
    /// Whether callers may choose the tier.
    TierPolicy { Auto = "auto", FlashOnly = "flash-only", ProOnly = "pro-only" }
}

words! {
    /// How hard a model is asked to think.
    Effort { Off = "off", Low = "low", Medium = "medium", High = "high", Max = "max" }
}

words! {
    /// Where a job stands.
    Status {
        Running = "running",
        NeedsInput = "needs_input",
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
        Timeout = "timeout",
        Interrupted = "interrupted",
    }
}

words! {
    /// What a running job's recent events say about it.
    Liveness { Starting = "starting", Active = "active", Stalled = "stalled" }
}

words! {
    /// Why a job failed.
    ErrorKind {
        Auth = "auth",
        Quota = "quota",
        RateLimit = "rate_limit",
        Network = "network",
        Model = "model",
        Crashed = "crashed",
        Denied = "denied",
        Verify = "verify",
        Budget = "budget",
        Other = "other",
    }
}

words! {
    /// Why a request was turned down.
    RefusalCode {
        CwdLock = "cwd-lock",
        OriginLoop = "origin-loop",
        OriginDepthExceeded = "origin-depth-exceeded",
        Budget = "budget",
        Access = "access",
        Disabled = "disabled",
        Unavailable = "unavailable",
        Invalid = "invalid",
        /// A fork whose parent's history cannot be had.
        NoHistory = "TRANSPORT_UNAVAILABLE",
    }
}

words! {
    /// Who may say yes to a question. Any caller may say no.
    Answerer { Caller = "caller", Person = "person" }
}

words! {
    /// Where a job works, when not in the caller's own folder.
    Isolation { Worktree = "worktree" }
}

words! {
    /// What became of a worktree that is no more.
    Settlement { Applied = "applied", Discarded = "discarded", Unchanged = "unchanged" }
}

words! {
    /// Which DSH process takes DSH jobs.
    Mode { Auto = "auto", Hub = "hub", Standalone = "standalone" }
}

words! {
    /// The code that speaks a worker's protocol.
    Driver {
        Dsh = "dsh",
        Acp = "acp",
        Agy = "agy",
        Chat = "chat",
        Claude = "claude",
        Codebuddy = "codebuddy",
        Codex = "codex",
        Grok = "grok",
        Workbuddy = "workbuddy",
    }
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Running | Self::NeedsInput)
    }
}

impl TierPolicy {
    /// The only tier that this policy allows, if it allows just one.
    pub fn forced(self) -> Option<Tier> {
        match self {
            Self::Auto => None,
            Self::FlashOnly => Some(Tier::Flash),
            Self::ProOnly => Some(Tier::Pro),
        }
    }
}

impl Tier {
    /// The tier that a tier name or one of DeepSeek's model ids, present or former, stands for.
    pub fn named_by(model: &str) -> Option<Self> {
        let model = model.trim().to_ascii_lowercase();
        let Some(rest) = model.strip_prefix("deepseek-") else { return model.parse().ok() };
        let is_version = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<f32>().is_ok());
        match rest.split_once('-') {
            Some((version, tier)) if is_version(version) => tier.parse().ok(),
            _ => rest.parse().ok(),
        }
    }
}

impl Effort {
    /// The nearest of the levels that a model offers, in the vendor's spelling. Ties go up.
    pub fn nearest<'a>(self, offered: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let wanted = rank(self.as_str())?;
        let ranked = offered.into_iter().filter_map(|level| Some((rank(level)?, level)));
        ranked.min_by_key(|(rank, _)| (rank.abs_diff(wanted), std::cmp::Reverse(*rank))).map(|(_, level)| level)
    }
}

/// Puts the vendors' effort names on one scale, on which crew's five are evenly spaced.
fn rank(level: &str) -> Option<u8> {
    Some(match level {
        "off" | "none" | "disabled" => 0,
        "minimal" => 1,
        "low" => 2,
        "medium" => 4,
        "high" => 6,
        "xhigh" => 7,
        "max" => 8,
        "ultra" => 10,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_forgive_case_and_spaces_and_suggest_the_nearest() {
        assert_eq!(" Read-Only ".parse::<Access>().unwrap(), Access::ReadOnly);
        let error = "flsh".parse::<Tier>().unwrap_err();
        assert_eq!(error.to_string(), "`flsh` is not one of flash, pro; did you mean `flash`?");
    }

    #[test]
    fn effort_maps_to_the_nearest_level_and_ties_go_up() {
        assert_eq!(Effort::Medium.nearest(["off", "low", "high", "max"]), Some("high"));
        assert_eq!(Effort::Off.nearest(["low", "medium", "high"]), Some("low"));
        assert_eq!(Effort::Max.nearest(["low", "high", "xhigh"]), Some("xhigh"));
        assert_eq!(Effort::Off.nearest(["disabled", "minimal", "enabled"]), Some("disabled"));
        assert_eq!(Effort::High.nearest([]), None);
    }

    #[test]
    fn former_and_present_model_ids_name_their_tier() {
        for (model, tier) in [
            ("pro", Some(Tier::Pro)),
            ("deepseek-flash", Some(Tier::Flash)),
            ("deepseek-v4-flash", Some(Tier::Flash)),
            ("deepseek-v4.1-pro", Some(Tier::Pro)),
            ("deepseek-v4-flash-vision-exp", None),
            ("gemini-pro", None),
        ] {
            assert_eq!(Tier::named_by(model), tier, "{model}");
        }
    }
}
