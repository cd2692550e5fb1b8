//! Who is asked to look at an image or to make one, and in which order.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::admission::split_target;
use crate::{Driver, Refusal, RefusalCode, Settings, text, words};

/// Workers that go by other names as providers. The first name for each is the one that results show.
const ALIASES: [(&str, &str); 4] =
    [("deepseek", DSH), ("deepseek-native", DSH), ("native", DSH), ("claude-code", "claude")];
const DSH: &str = "dsh";

words! {
    /// What a provider is asked for.
    ImageWork { Describe = "describe", Generate = "generate" }
}

words! {
    /// How an attached image reached the worker.
    GivenAs { Native = "native", Transcription = "transcription" }
}

words! {
    CustomKind { Api = "api", Cli = "cli" }
}

/// An attached image, in a receipt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct GivenImage {
    pub path: PathBuf,
    pub given_as: GivenAs,
    /// Who transcribed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
}

/// A setting that names providers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(untagged, expecting = "expected a provider's name, or a list of names")]
pub enum Names {
    One(String),
    List(Vec<String>),
}

/// An entry of `custom_providers`. The JavaScript plugin may save more fields, which are passed over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
pub struct CustomProvider {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Option<CustomKind>,
    pub models: Vec<String>,
    pub base_url: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_key: String,
    pub api_key_env: String,
    pub imagegen_model: String,
    pub vision_command: String,
    pub imagegen_command: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Provider {
    pub name: String,
    /// Without one, the provider's own default serves.
    pub model: Option<String>,
    pub route: Route,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    /// A job on the worker of this name.
    Worker(String),
    Custom(Box<CustomProvider>),
}

impl Default for Names {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Names {
    fn each(&self) -> Vec<&str> {
        let names = match self {
            Self::One(names) => names.split(',').collect(),
            Self::List(names) => names.iter().map(String::as_str).collect::<Vec<_>>(),
        };
        names.into_iter().map(str::trim).filter(|name| !name.is_empty()).collect()
    }
}

impl CustomProvider {
    pub fn is_api(&self) -> bool {
        self.kind.map_or(!self.base_url.trim().is_empty(), |kind| kind == CustomKind::Api)
    }

    fn default_model(&self, work: ImageWork) -> Option<String> {
        match work {
            ImageWork::Describe => self.models.iter().find_map(|model| chosen(model)),
            ImageWork::Generate => chosen(&self.imagegen_model),
        }
    }
}

impl ImageWork {
    pub fn timeout_seconds(self) -> u64 {
        match self {
            Self::Describe => 240,
            Self::Generate => 480,
        }
    }

    pub fn setting(self) -> &'static str {
        match self {
            Self::Describe => "vision_provider",
            Self::Generate => "imagegen_provider",
        }
    }
}

impl Settings {
    /// The providers to try in turn, or just the one that the caller names.
    pub fn image_providers(&self, work: ImageWork, only: Option<&str>) -> Result<Vec<Provider>, Refusal> {
        let listed = self.listed(work)?;
        let mut providers = listed.iter().map(|name| self.provider(name, work)).collect::<Result<Vec<_>, _>>()?;
        if listed.is_empty() {
            let built_in = ["claude", "codex", "grok", "agy"].into_iter();
            let enabled = built_in.filter(|name| self.workers.find_able(name).is_ok());
            providers.extend(enabled.filter_map(|name| self.provider(name, work).ok()));
        }
        if work == ImageWork::Describe {
            self.give_vision_model(&mut providers, !listed.is_empty());
            let is_placed = providers.iter().any(|provider| provider.is_worker(DSH));
            // Whoever names only a model of their own may be keeping images from everyone else.
            let is_alone = matches!(providers.as_slice(), [Provider { route: Route::Custom(_), .. }]);
            if !is_placed && !is_alone && self.workers.find_able(DSH).is_ok() {
                providers.insert(0, Provider::worker(DSH, None));
            }
        }
        if let Some(only) = only.filter(|name| !name.trim().is_empty()) {
            let named = self.provider(only, work)?;
            let has_model = split_target(only).1.is_some();
            let as_listed = providers.into_iter().find(|listed| listed.route == named.route && !has_model);
            providers = vec![as_listed.unwrap_or(named)];
        }
        for provider in &mut providers {
            provider.model = provider.model.take().or_else(|| self.default_model(provider, work));
        }
        Ok(providers)
    }

    /// The names in the setting, unless it is `off`.
    pub(crate) fn listed(&self, work: ImageWork) -> Result<Vec<&str>, Refusal> {
        let (names, effect) = match work {
            ImageWork::Describe => (self.vision_provider.each(), "no image leaves this machine"),
            ImageWork::Generate => (self.imagegen_provider.each(), "no image is made"),
        };
        if names.iter().any(|name| name.eq_ignore_ascii_case("off")) {
            let key = work.setting();
            let message = format!("`{key}` is off, so {effect}. A person can run `crew config unset {key}`.");
            return Err(Refusal::new(RefusalCode::Disabled, message));
        }
        Ok(names)
    }

    /// `NAME[:MODEL]`.
    fn provider(&self, typed: &str, work: ImageWork) -> Result<Provider, Refusal> {
        let (name, model) = split_target(typed);
        let (name, model) = (name.trim(), model.and_then(chosen));
        if let Some(custom) = self.custom_providers.iter().find(|custom| custom.id.trim().eq_ignore_ascii_case(name)) {
            return Ok(Provider { name: custom.id.clone(), model, route: Route::Custom(Box::new(custom.clone())) });
        }
        let worker = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map_or(name, |(_, own)| own);
        let Ok((worker, entry)) = self.workers.find(worker) else {
            let custom = self.custom_providers.iter().map(|custom| custom.id.as_str());
            let known: Vec<_> = ["deepseek", "claude-code", "codex", "grok", "agy"].into_iter().chain(custom).collect();
            let (shown, hint) = (text::preview(name, 64), text::suggestion(name, known.iter().copied()));
            return Err(Refusal::invalid(format!(
                "there is no image provider `{shown}` among {}{hint}",
                known.join(", ")
            )));
        };
        if work == ImageWork::Generate && !matches!(entry.driver, Some(Driver::Codex | Driver::Grok | Driver::Agy)) {
            return Err(Refusal::invalid(format!(
                "{name} cannot make images. Name codex, grok, agy or a custom provider."
            )));
        }
        Ok(Provider::worker(worker, model))
    }

    /// `vision_model` is for the first provider that the user named. The JavaScript plugin saves `haiku` there
    /// whatever the provider is, so a model of Claude's goes only to those that have it.
    fn give_vision_model(&self, providers: &mut [Provider], are_named: bool) {
        let Some(model) = chosen(&self.vision_model) else { return };
        let is_claudes =
            ["haiku", "sonnet", "opus", "claude"].iter().any(|name| model.to_lowercase().starts_with(name));
        let is_meant = |provider: &&mut Provider| match &provider.route {
            Route::Custom(custom) if custom.models.contains(&model) => true,
            _ if is_claudes => self.is_anthropics(provider),
            _ => are_named && !provider.is_worker(DSH),
        };
        if let Some(meant) = providers.iter_mut().find(is_meant) {
            meant.model.get_or_insert(model);
        }
    }

    fn default_model(&self, provider: &Provider, work: ImageWork) -> Option<String> {
        match &provider.route {
            Route::Custom(custom) => custom.default_model(work),
            Route::Worker(_) => self.is_anthropics(provider).then(|| "haiku".to_owned()),
        }
    }

    fn is_anthropics(&self, provider: &Provider) -> bool {
        let mut entries = self.workers.iter().filter(|(name, _)| provider.is_worker(name));
        entries.any(|(_, worker)| worker.driver == Some(Driver::Claude) && worker.url.is_none())
    }
}

impl Provider {
    fn worker(worker: &str, model: Option<String>) -> Self {
        let name = ALIASES.iter().find(|(_, own)| *own == worker).map_or(worker, |(alias, _)| alias);
        Self { name: name.to_owned(), model, route: Route::Worker(worker.to_owned()) }
    }

    fn is_worker(&self, name: &str) -> bool {
        matches!(&self.route, Route::Worker(worker) if worker == name)
    }
}

fn chosen(model: &str) -> Option<String> {
    Some(model.trim().to_owned()).filter(|model| !model.is_empty() && !model.eq_ignore_ascii_case("default"))
}

#[cfg(test)]
mod tests {
    use super::ImageWork::{Describe, Generate};
    use super::*;

    fn order(settings: &str, work: ImageWork, only: Option<&str>) -> String {
        let own = r#""custom_providers": [{"id": "own", "type": "api", "models": ["a", "b"], "imagegen_model": "c"}]"#;
        let shown = |Provider { name, model, .. }| model.map_or(name.clone(), |model| format!("{name}:{model}"));
        match Settings::parse(&format!("{{{own}, {settings}}}")).unwrap().image_providers(work, only) {
            Ok(providers) => providers.into_iter().map(shown).collect::<Vec<_>>().join(" "),
            Err(refusal) => refusal.error,
        }
    }

    #[test]
    fn deepseek_goes_first_and_a_model_stays_with_its_provider() {
        for (settings, expected) in [
            ("", "deepseek claude-code:haiku codex grok"),
            (r#""vision_model": "opus", "workers": {"dsh": {"enabled": false}}"#, "claude-code:opus codex grok"),
            (r#""vision_provider": "codex", "vision_model": "haiku""#, "deepseek codex"),
            (r#""vision_provider": [" Codex", "grok", "own"], "vision_model": "x""#, "deepseek codex:x grok own:a"),
            (r#""vision_provider": "grok:g, native", "vision_model": "x""#, "grok:g deepseek"),
            (r#""vision_provider": "own", "vision_model": "haiku""#, "own:a"),
            (r#""vision_provider": "own", "vision_model": "b""#, "own:b"),
        ] {
            assert_eq!(order(settings, Describe, None), expected, "{settings}");
        }
        assert_eq!(order(r#""vision_provider": "codex", "vision_model": "x""#, Describe, Some("grok")), "grok");
        assert_eq!(order(r#""workers": {"agy": {"enabled": true}}"#, Generate, None), "codex grok agy");
        assert_eq!(order("", Generate, Some("OWN")), "own:c");
    }

    #[test]
    fn off_holds_against_a_named_provider_and_mistakes_are_named() {
        assert!(order(r#""vision_provider": "OFF""#, Describe, Some("own")).contains("no image leaves"));
        assert!(order(r#""vision_provider": "codx""#, Describe, None).ends_with("did you mean `codex`?"));
        assert!(order("", Generate, Some("claude")).contains("cannot make images"));
    }
}
