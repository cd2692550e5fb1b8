//! A conversation's target: choosing it, telling the model of it, and the jobs that show who really answered.

use std::collections::BTreeMap;

use crew_api::{Ask, CalledJob, Client, Error, Request, SessionReport, WorkerReport};
use crew_core::admission::{selector_target, split_target};
use crew_core::{Access, Model, SessionSettings, settings, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Call;
use super::conversation::Caller;

/// Of each provider and worker, in the catalogue.
const LISTED_MODELS: usize = 8;
const MAX_TARGET_CHARS: usize = 200;

#[derive(Deserialize)]
pub(super) struct Choice {
    #[serde(flatten)]
    caller: Caller,
    target: String,
    /// The person has agreed to the standing grant.
    #[serde(default)]
    grant: bool,
}

#[derive(Deserialize)]
pub(super) struct Turn {
    #[serde(flatten)]
    caller: Caller,
    models: Vec<Model>,
}

async fn configure(client: &Client, default_target: Option<String>) -> Result<SessionReport, Error> {
    client.configure(SessionSettings { default_target, ..SessionSettings::default() }).await
}

fn chosen(session: SessionReport) -> Value {
    json!({ "target": session.target.unwrap_or_default() })
}

impl Call {
    pub(super) async fn target(&self, caller: Caller) -> Result<Value, Error> {
        configure(&caller.client(&self.client), None).await.map(chosen)
    }

    pub(super) async fn set_target(&self, Choice { caller, target, grant }: Choice) -> Result<Value, Error> {
        let (client, target) = (caller.client(&self.client), target.trim());
        if target.chars().count() > MAX_TARGET_CHARS || target.contains(char::is_control) {
            return Err(Error::invalid("A target is WORKER or WORKER:MODEL, on one short line."));
        }
        if !target.is_empty()
            && let Some((worker, reason)) = lacking_grant(&client, split_target(selector_target(target)).0).await?
        {
            if !grant {
                let mut reply = chosen(configure(&client, None).await?);
                let label = worker.label.as_ref().unwrap_or(&worker.name);
                reply["needsGrant"] = json!({ "worker": worker.name, "label": label, "reason": reason });
                return Ok(reply);
            }
            let key = format!("workers.{}.access", worker.name);
            client.home.edit_settings(|text| settings::edit(text, &[(&key, Some(Access::Full.as_str()))]))?;
        }
        configure(&client, Some(target.to_owned())).await.map(chosen)
    }

    pub(super) async fn called_jobs(&self, caller: Caller) -> Result<Value, Error> {
        Ok(json!(caller.client(&self.client).call::<Vec<CalledJob>>(Request::CalledJobs).await?))
    }

    /// What the model is told along with a person's message.
    pub(super) async fn briefing(&self, Turn { caller, models }: Turn) -> Result<Value, Error> {
        let client = caller.client(&self.client);
        let (session, workers) = futures::try_join!(configure(&client, None), client.workers(None, Ask::Never))?;
        let reminder = session.target.map(|target| {
            let text = format!(
                "The person has chosen `{target}` for the message above only. Send its task there: call agent_dispatch \
                 with `target: \"auto\"`, and put in `task` all that it needs, since it cannot see this conversation. \
                 Do not do the task yourself. Pass on its answer, or its failure."
            );
            json!({ "summary": format!("Target: {target}"), "text": text })
        });
        Ok(json!({ "catalogue": catalogue(&models, &workers), "reminder": reminder }))
    }
}

/// The worker with the reason, if it cannot be confined and has no grant yet.
async fn lacking_grant(client: &Client, typed: &str) -> Result<Option<(WorkerReport, String)>, Error> {
    let settings = client.home.settings()?;
    let (name, worker) = settings.workers.find_able(typed)?;
    if worker.access == Some(Access::Full) || !worker.driver.is_some_and(crew_drivers::may_need_grant) {
        return Ok(None);
    }
    // Its own settings decide, and may have changed since it was last asked.
    let report = client.workers(Some(name), Ask::Always).await?.pop();
    Ok(report.and_then(|mut report| report.catalog.needs_grant.take().map(|reason| (report, reason))))
}

fn catalogue(models: &[Model], workers: &[WorkerReport]) -> String {
    let workers = workers.iter().filter(|worker| worker.available);
    let workers: Vec<_> =
        workers.map(|worker| line(&worker.name, &worker.catalog.models.iter().collect::<Vec<_>>())).collect();
    format!(
        "For spawn and spawn_fork, `provider` is one of DSH's, with these models (and efforts):\n{}\nOr it is a worker, \
         which agent_dispatch also takes as its target:\n{}\nAn effort becomes the nearest that the model has. \
         crew_library finds personas, such as ecc:code-reviewer.",
        providers(models).join("\n"),
        if workers.is_empty() { "(none is installed)".to_owned() } else { workers.join("\n") },
    )
}

/// A line for each of DSH's providers.
pub(super) fn providers(models: &[Model]) -> Vec<String> {
    let mut providers = BTreeMap::<_, Vec<_>>::new();
    for model in models {
        providers.entry(model.provider.as_deref().unwrap_or_default()).or_default().push(model);
    }
    providers.iter().map(|(name, models)| line(name, models)).collect()
}

/// Neighbours with the same efforts share one list of them.
fn line(name: &str, models: &[&Model]) -> String {
    let (listed, rest) = models.split_at(models.len().min(LISTED_MODELS));
    let groups = listed.chunk_by(|one, other| one.efforts == other.efforts).map(|group| {
        let ids = group.iter().map(|model| text::one_line(&model.id, 80)).collect::<Vec<_>>().join(", ");
        if group[0].efforts.is_empty() { ids } else { format!("{ids} ({})", group[0].efforts.join("/")) }
    });
    let groups: Vec<_> = groups.chain((!rest.is_empty()).then(|| format!("{} more", rest.len()))).collect();
    if groups.is_empty() { format!("- {name}") } else { format!("- {name}: {}", groups.join("; ")) }
}
