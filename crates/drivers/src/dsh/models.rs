//! Tiers and model names, resolved against the list that DSH itself gives.

use crew_core::{ErrorKind, Failure, Model, Target, Tier};

use crate::acp::{Choice, Session};

pub(super) const DEEPSEEK: &str = "deepseek-official";

pub(super) const IMAGE_MODEL: &str = "deepseek-flash";

/// DSH spells a model as the JSON array `[provider, id]`.
pub(super) fn split(value: &str) -> Option<(String, String)> {
    serde_json::from_str(value).ok()
}

/// DSH also offers the profile's default model when no provider lists it, and then has only its id for a name.
pub(super) fn is_listed(choice: &Choice) -> bool {
    split(&choice.value).is_some_and(|(provider, id)| provider != DEEPSEEK || id != choice.name)
}

/// The value of the model option that serves the target.
pub(super) fn choose(session: &Session, target: &Target) -> Result<String, Failure> {
    let listed = session.model_choices().iter().filter(|choice| is_listed(choice));
    let described = |choice: &Choice| {
        split(&choice.value).map(|(provider, id)| Model { id, provider: Some(provider), ..Model::default() })
    };
    let (offered, values): (Vec<_>, Vec<_>) =
        listed.filter_map(|choice| Some((described(choice)?, &choice.value))).unzip();
    let provider = target.provider.as_deref();
    let chosen = serving(&offered, provider, target.model.as_deref(), target.tier);
    match offered.iter().zip(values).find(|(model, _)| Some(*model) == chosen) {
        Some((_, value)) => Ok(value.clone()),
        None if provider.is_none_or(|wanted| wanted == DEEPSEEK) && !offered.iter().any(is_deepseeks) => {
            Err(missing_key(session))
        }
        None => {
            let wanted = target.model.as_deref().or(target.tier.map(Tier::as_str)).unwrap_or_default();
            let wanted = target.provider.as_ref().map_or(wanted.to_owned(), |provider| format!("{provider}/{wanted}"));
            Err(Failure::unknown_model(
                session.connection.name(),
                &wanted,
                offered.iter().map(|model| model.id.as_str()),
            ))
        }
    }
}

/// The model of that name, or else the newest of its tier. `tier` counts only when no model is named.
pub fn serving<'a>(
    offered: &'a [Model],
    provider: Option<&str>,
    model: Option<&str>,
    tier: Option<Tier>,
) -> Option<&'a Model> {
    let candidates = || offered.iter().filter(|offer| provider.is_none_or(|wanted| wanted == provider_of(offer)));
    let is_named = |offer: &&Model| {
        model.is_some_and(|model| offer.id == model || format!("{}/{}", provider_of(offer), offer.id) == model)
    };
    candidates().find(is_named).or_else(|| {
        let tier = model.map_or(tier, Tier::named_by)?;
        // Another provider's copy of a model is paid for elsewhere, so it serves a tier only when it is asked for.
        candidates()
            .filter(|offer| (provider.is_some() || is_deepseeks(offer)) && Tier::named_by(&offer.id) == Some(tier))
            .max_by_key(|offer| (provider_of(offer) == DEEPSEEK, version(&offer.id)))
    })
}

fn provider_of(model: &Model) -> &str {
    model.provider.as_deref().unwrap_or_default()
}

fn is_deepseeks(model: &Model) -> bool {
    provider_of(model).starts_with("deepseek")
}

/// The id of DeepSeek's model that takes images. Older releases list one apart from the tiers.
pub(super) fn for_images(session: &Session) -> Option<String> {
    let listed =
        session.model_choices().iter().filter(|choice| is_listed(choice)).filter_map(|choice| split(&choice.value));
    let own = listed.filter(|(provider, _)| provider == DEEPSEEK).map(|(_, id)| id);
    own.filter(|id| id == IMAGE_MODEL || id.contains("vision")).max_by_key(|id| id == IMAGE_MODEL)
}

/// Without a key, DSH starts as usual and lists no DeepSeek model.
pub(super) fn missing_key(session: &Session) -> Failure {
    session.connection.provider_failure(ErrorKind::Auth, "no DeepSeek API key was found")
}

/// Orders ids by their version. One without a version follows the newest model, and so comes last.
fn version(id: &str) -> Vec<u32> {
    let numbers = id.split('-').find_map(|part| part.strip_prefix('v'));
    numbers.map_or(vec![u32::MAX], |numbers| numbers.split('.').filter_map(|number| number.parse().ok()).collect())
}
