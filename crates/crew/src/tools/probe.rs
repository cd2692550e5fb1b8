//! Testing a worker with one small real job.

use crew_api::images::Verdict;
use crew_api::tools::Probe;
use crew_api::{Client, Error};
use crew_core::{Access, Dispatch, Effort, Job, JobId, Status, Tier, hub};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::fit;

const LIMIT_SECONDS: u64 = 120;

pub(super) struct Outcome {
    job: Job,
    has_used_tool: bool,
}

/// The worker has to read a word that only a file holds, so a right answer proves a tool call.
pub(super) async fn probe(client: &Client, probe: Probe, until: Option<Timestamp>) -> Result<Outcome, Error> {
    let folder = tempfile::Builder::new().prefix("crew-probe-").tempdir()?;
    let word = format!("crew-{:08x}", fastrand::u32(..));
    fs_err::write(folder.path().join("probe.txt"), &word)?;
    let model = match (probe.provider, probe.model) {
        (Some(provider), Some(model)) => Some(format!("{provider}/{model}")),
        (Some(_), None) => return Err(Error::invalid("Give `model` with `provider`.")),
        (None, model) => model,
    };
    let dispatch = Dispatch {
        task: "This is a connection test. Read the file probe.txt in the current folder, and reply with its contents only.".to_owned(),
        worker: probe.worker,
        tier: probe.tier,
        model,
        effort: Some(Effort::Low),
        cwd: Some(folder.path().to_string_lossy().into_owned()),
        access: Some(Access::ReadOnly),
        timeout_seconds: Some(LIMIT_SECONDS),
        ..Dispatch::default()
    };
    let id = client.dispatch(&Client::request_id(), dispatch).await?.id;
    let mut job = client.wait(id.as_str(), until, drop).await?;
    if !job.status.has_ended() {
        let cause = job
            .question
            .map_or("it did not finish in time".to_owned(), |question| format!("it asked: {}", question.text));
        job = Job {
            error: Some(format!("The probe was cancelled, because {cause}")),
            ..client.cancel(id.as_str()).await?
        };
    }
    let has_used_tool = job.tool_calls > 0 && job.result.as_ref().is_some_and(|result| result.contains(&word));
    Ok(Outcome { job, has_used_tool })
}

/// The tool's result.
pub(super) fn tested(Outcome { job, has_used_tool }: &Outcome) -> Value {
    fit::without_empty_fields(json!({
        "status": if job.status == Status::Done { "ok" } else { "failed" },
        "tool_call_verified": has_used_tool,
        "checked_at": Timestamp::now(),
        "job_id": job.id,
        "worker": job.worker,
        "mode": job.mode,
        "model": job.model,
        "error": job.error,
        "error_kind": job.error_kind,
    }))
}

/// A probe's outcome in words for people, with its job if one ran.
pub(crate) async fn test_worker(client: &Client, worker: &str) -> (Verdict, Option<JobId>) {
    let tier = (worker == hub::WORKER).then_some(Tier::Flash);
    let Outcome { job, has_used_tool } =
        match probe(client, Probe { worker: Some(worker.to_owned()), tier, ..Probe::default() }, None).await {
            Ok(outcome) => outcome,
            Err(error) => return (Verdict { ok: Some(false), detail: error.to_string() }, None),
        };
    let (ok, verdict) = match (job.status == Status::Done, has_used_tool) {
        (true, true) => (Some(true), "answered and used a tool"),
        (true, false) => (None, "answered without reading the test file"),
        (false, _) => (Some(false), job.error.as_deref().unwrap_or("failed")),
    };
    let facts = [Some(format!("path: {}", job.mode)), job.model, Some(job.id.to_string())];
    let detail = format!("{verdict} ({})", facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
    (Verdict { ok, detail }, Some(job.id))
}
