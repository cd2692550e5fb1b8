//! Children that DSH runs itself: their model, their effort and their persona. Any other child is a job.

use crew_api::tools::{Child, Operation};
use crew_api::{Client, Error};
use crew_core::admission::{given, selector_target, split_target};
use crew_core::{Dispatch, Model, Refusal, Settings, Tier, text};
use crew_drivers::dsh_terms;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Call;
use super::conversation::{Caller, Kept};
use crate::supply;

/// The plugin looks up a persona only for a session whose id begins so.
const PREFIX: &str = "crew-child-";

#[derive(Deserialize)]
pub(super) struct Route {
    provider: String,
    model: String,
}

pub(super) struct Parent<'a> {
    pub(super) client: &'a Client,
    pub(super) settings: &'a Settings,
    /// What its DSH offers.
    pub(super) models: &'a [Model],
    pub(super) own_model: Option<Route>,
}

impl Parent<'_> {
    /// What the plugin has to do, or `None` for a child that is a job.
    pub(super) async fn native(&self, child: &Child, is_fork: bool) -> Result<Option<Value>, Error> {
        let is_worker = |name| self.settings.workers.find(split_target(selector_target(name)).0).is_ok();
        let is_dshs = |name| self.models.iter().any(|model| model.provider.as_deref() == Some(name));
        let followed = given(child.child_id.as_ref()).filter(|id| id.starts_with(PREFIX));
        let is_native = match child.operation {
            Operation::Start => given(child.provider.as_ref()).is_none_or(|name| is_dshs(name) || !is_worker(name)),
            Operation::Followup => followed.is_some(),
        };
        if !is_native {
            return Ok(None);
        }
        if !self.settings.enabled {
            return Err(Refusal::switched_off().into());
        }
        let prompt = child.prompt.clone().unwrap_or_default();
        let followed = followed.filter(|_| child.operation == Operation::Followup);
        if let Some(id) = followed.filter(|_| prompt.trim().is_empty()) {
            return Ok(Some(json!({ "kind": "answer", "child": self.follow_up(id, child)? })));
        }
        Dispatch { task: prompt.clone(), ..Dispatch::default() }.validate()?;
        let (kind, mut native) = match followed {
            Some(id) => ("followup", self.follow_up(id, child)?),
            None => ("child", self.start(child).await?),
        };
        let label = given(child.label.as_ref()).or(given(child.persona.as_ref())).unwrap_or("child");
        (native["prompt"], native["label"], native["isFork"]) =
            (prompt.into(), text::one_line(label, 80).into(), is_fork.into());
        Ok(Some(json!({ "kind": kind, "child": native })))
    }

    async fn start(&self, child: &Child) -> Result<Value, Error> {
        let library = supply::library(self.client);
        let persona = match given(child.persona.as_ref()) {
            Some(name) => Some(supply::with_ecc(self.client, || library.persona(name)).await?),
            None => None,
        };
        let model = self.model(child, persona.as_ref().and_then(|(persona, _)| persona.tier))?;
        let effort = child.effort.and_then(|effort| effort.nearest(model.efforts.iter().map(String::as_str)));
        let mut options = json!({ "provider": model.provider, "model": model.id });
        let id = format!("{PREFIX}{:032x}", fastrand::u128(..));
        let mut shown = json!({ "childId": id, "provider": model.provider, "model": model.id });
        if let Some(effort) = effort {
            (options["reasoningEffort"], shown["effort"]) = (effort.into(), effort.into());
        }
        if let Some((persona, _)) = &persona {
            shown["persona"] = persona.name.as_str().into();
        }
        Kept { is_child: true, persona, ..Kept::default() }.save(&id, &self.client.home)?;
        Ok(json!({ "options": options, "shown": shown }))
    }

    fn follow_up(&self, id: &str, child: &Child) -> Result<Value, Error> {
        let kept = Kept::of(id, &self.client.home)?;
        if !kept.is_child {
            let id = text::one_line(id, 64);
            return Err(Error::invalid(format!("There is no child {id}. Give the `childId` that `start` returned.")));
        }
        if let Some(typed) = given(child.persona.as_ref()) {
            crate::tools::check_same_persona(typed, kept.persona.as_ref().map(|(own, _)| own.name.as_str()))?;
        }
        Ok(json!({ "shown": { "childId": id } }))
    }

    /// The person's tier policy comes first, then what is named, the persona's tier, and the parent's own model.
    fn model(&self, child: &Child, hint: Option<Tier>) -> Result<&Model, Error> {
        let find = |provider: Option<&str>, model, tier| dsh_terms::serving(self.models, provider, model, tier);
        let own = self.own_model.as_ref();
        let (provider, named) = (given(child.provider.as_ref()), given(child.model.as_ref()));
        let near = provider.or(own.map(|own| own.provider.as_str()));
        let found = if let Some(tier) = self.settings.tier_policy.forced() {
            let (provider, model) = self.settings.binding(tier);
            dsh_terms::serving(self.models, provider.as_deref(), model.as_deref(), Some(tier))
        } else if named.is_some() {
            find(near, named, None).or_else(|| find(provider, named, None))
        } else {
            find(near, None, hint)
                .or_else(|| find(near, own.map(|own| own.model.as_str()), None))
                .or_else(|| self.models.iter().find(|model| model.provider.as_deref() == near))
        };
        found.ok_or_else(|| {
            let wanted = text::one_line(&[provider, named].into_iter().flatten().collect::<Vec<_>>().join("/"), 100);
            let workers = self.settings.workers.iter().filter(|(_, worker)| worker.enabled && worker.driver.is_some());
            Error::invalid(format!(
                "DSH has no model for `{wanted}`. It has:\n{}\n`provider` can also be a worker: {}.",
                super::selector::providers(self.models).join("\n"),
                workers.map(|(name, _)| name).collect::<Vec<_>>().join(", ")
            ))
        })
    }
}

impl Call {
    pub(super) fn persona(&self, child: &Caller) -> Result<Value, Error> {
        let Some((persona, instructions)) = Kept::of(&child.session_id, &self.client.home)?.persona else {
            return Ok(Value::Null);
        };
        let mut withheld = dsh_terms::withheld_tools(&persona.withheld);
        // Another agent would give back whatever the persona takes away.
        if !withheld.is_empty() {
            withheld.extend(super::tools::offered().filter(|tool| !tool.read_only).map(|tool| tool.name));
        }
        Ok(json!({ "instructions": instructions, "withheld": withheld, "isReadOnly": persona.is_read_only() }))
    }
}
