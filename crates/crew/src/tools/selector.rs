//! `agent_dispatch`: a task for the agent that a conversation has chosen, answered under a line that says who ran.

use crew_api::tools::AgentDispatch;
use crew_api::{Client, Error};
use crew_core::{Dispatch, Job, SessionSettings, text};

use super::fit;

/// Returns the target as the result will name it, and the request for it.
pub(super) async fn request(client: &Client, arguments: AgentDispatch) -> Result<(String, Dispatch), Error> {
    let named = arguments.target.map(|target| target.trim().to_owned());
    let target = if let Some(target) = named.filter(|target| !target.is_empty() && !target.eq_ignore_ascii_case("auto"))
    {
        target
    } else {
        let session = client.configure(SessionSettings::default()).await?;
        serde_json::from_value(session.settings["default_target"].clone())?
    };
    let worker = Some(crew_core::admission::selector_target(&target).to_owned());
    Ok((target, Dispatch { task: arguments.task, worker, cwd: arguments.cwd, ..Dispatch::default() }))
}

/// Everything in the first line but the target is as the agent reported it.
pub(super) fn answer(target: &str, job: &Job) -> String {
    let reported =
        |value: &Option<String>| value.as_deref().map_or("unknown".to_owned(), |value| text::one_line(value, 80));
    let time = text::elapsed(job.elapsed_seconds(jiff::Timestamp::now()));
    let heading = format!("[{target} · {} · {time} · session {}]", reported(&job.model), reported(&job.session_id));
    let denied = job.receipt.iter().flat_map(|receipt| &receipt.denied).take(5).map(|step| format!("Denied: {step}"));
    let asked = job.question.iter().map(|question| format!("It asks: {}", question.text));
    let remarks: Vec<_> = fit::guidance(job)
        .into_iter()
        .chain(job.error.clone())
        .chain(asked)
        .chain(job.note.clone())
        .chain(denied)
        .collect();
    let remarks = text::clip(&remarks.join("\n"), 3000).into_owned();
    let result = text::clip(job.result.as_deref().unwrap_or_default(), fit::RESULT_BYTES - 500 - remarks.len());
    let ending = format!("[{} · {}]", job.id, job.status);
    [heading.as_str(), &result, &remarks, &ending]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}
