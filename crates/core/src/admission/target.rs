//! Which worker, model and effort take a job, and who follows if they fail.

use super::{Facts, access, given};
use crate::{Access, Dispatch, Refusal, Settings, Target, Tier};

/// Splits `WORKER[:MODEL]`. Model ids may hold colons of their own.
pub fn split_target(target: &str) -> (&str, Option<&str>) {
    target.split_once(':').map_or((target, None), |(worker, model)| (worker, Some(model)))
}

/// The `WORKER[:MODEL]` that a target of `agent_dispatch` stands for. Three have names of their own there.
pub fn selector_target(target: &str) -> &str {
    let names = [("claude-code", "claude"), ("hy3", "workbuddy:hy3"), ("wbmodel", "workbuddy-custom")];
    names.iter().find(|(name, _)| name.eq_ignore_ascii_case(target.trim())).map_or(target, |(_, worker)| worker)
}

/// `hint` takes the place of the default tier.
pub(super) fn choose(
    request: &Dispatch,
    earlier: Option<&Target>,
    hint: Option<Tier>,
    settings: &Settings,
) -> Result<Target, Refusal> {
    let provider = given(request.provider.as_ref());
    let in_roster = provider.map(selector_target).filter(|name| settings.workers.find(split_target(name).0).is_ok());
    let named = given(request.worker.as_ref()).or(in_roster);
    let (name, model) =
        split_target(earlier.map(|target| target.worker.as_str()).or(named).unwrap_or(crate::hub::WORKER));
    let (name, worker) = settings.workers.find_able(name)?;
    let model = request.model.as_deref().or(model).map(str::trim).filter(|model| !model.is_empty());
    let effort = request.effort.or(earlier.and_then(|target| target.effort));
    let forced = settings.tier_policy.forced().filter(|_| worker.has_tiers());

    let unchanged = model.is_none() && request.tier.is_none();
    if let Some(earlier) = earlier.filter(|target| unchanged && forced.is_none_or(|tier| target.tier == Some(tier))) {
        return Ok(Target { effort, ..earlier.clone() });
    }
    let model = model.or(worker.model.as_deref().filter(|_| request.tier.is_none() || !worker.has_tiers()));
    let mut target =
        Target { worker: name.to_owned(), tier: None, provider: None, model: model.map(str::to_owned), effort };
    if worker.has_tiers() {
        target.effort = effort.or(Some(settings.default_effort));
        target.tier = forced.or(model.map_or(request.tier.or(hint).or(Some(settings.default_tier)), Tier::named_by));
        // An id is kept as it is: DSH may list it, and if not, the driver falls back to its tier.
        let names_an_id = forced.is_none() && model.is_some_and(|model| model.parse::<Tier>().is_err());
        if let Some(tier) = target.tier.filter(|_| !names_an_id) {
            (target.provider, target.model) = settings.binding(tier);
        }
        if let Some(provider) = provider.filter(|_| in_roster.is_none() && forced.is_none()) {
            (target.provider, target.model) = (Some(provider.to_owned()), model.map(str::to_owned));
        }
    }
    Ok(target)
}

/// The escalation and failover lists, less every target that this job could not have been sent to directly.
pub(super) fn fallbacks(first: &Target, access: Access, facts: &Facts) -> (Vec<Target>, Vec<(String, Target)>) {
    let settings = facts.settings;
    let admitted = |name: &String| {
        let request = Dispatch { worker: Some(name.clone()), effort: first.effort, ..Dispatch::default() };
        let target = choose(&request, None, None, settings).ok()?;
        (target != *first && access::grant(Some(access), &target.worker, facts).is_ok()).then_some(target)
    };
    // A job climbs from flash, or from its own place in the list. A job sent to any other worker stays there.
    let place = settings.escalation.iter().position(|name| *name == first.to_string()).map(|place| place + 1);
    let start = place.or((first.tier == Some(Tier::Flash)).then_some(0));
    let climbs = settings.escalate_on_failure && settings.tier_policy.forced() != Some(Tier::Flash);
    let ladder = start.filter(|_| climbs).map_or(&[][..], |start| &settings.escalation[start..]);

    let mut failover = Vec::new();
    for (from, names) in &settings.failover {
        let Ok((from, _)) = settings.workers.find(split_target(from).0) else { continue };
        failover.extend(names.iter().filter_map(admitted).map(|target| (from.to_owned(), target)));
    }
    (ladder.iter().filter_map(admitted).collect(), failover)
}
