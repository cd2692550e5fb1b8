//! The tools that read a job's events: its log, and what it has said.

use crew_api::tools::{Log, Messages};
use crew_api::{Client, Error, Request};
use crew_core::{Event, EventKind, Job, text, transcript};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Context, fit, seconds_from_now};

pub(crate) fn log_of(job: &Job, events: &[Event]) -> Value {
    json!({ "id": job.id, "status": job.status, "events": events })
}

pub(super) async fn log(client: &Client, arguments: Log) -> Result<Value, Error> {
    let job = client.show(&arguments.job_id).await?;
    let count = arguments.tail.unwrap_or(20).clamp(1, 100);
    let events: Vec<Event> = client.call(Request::LastEvents { job: job.id.to_string(), count }).await?;
    let newest_first = events.iter().rev().map(|event| {
        let mut row = json!(event);
        for (name, field) in row.as_object_mut().into_iter().flatten() {
            match field {
                Value::String(words) => *words = text::preview(words, 400),
                _ if ["baseline", "snapshot", "changes"].contains(&name.as_str()) => *field = Value::Null,
                _ => {}
            }
        }
        fit::without_empty_fields(row)
    });
    let mut log = log_of(&job, &[]);
    log["events"] = fit::leading(newest_first, fit::RESULT_BYTES - 200).into_iter().rev().collect();
    Ok(log)
}

pub(super) async fn messages(context: &Context, arguments: Messages) -> Result<Value, Error> {
    let after = arguments.after.unwrap_or(0);
    let until = Some(seconds_from_now(arguments.wait_seconds.unwrap_or(0)).min(context.limit));
    let (mut events, has_message) = (Vec::new(), CancellationToken::new());
    let watch = |more| {
        events.extend(more);
        if !said(&events, after).is_empty() {
            has_message.cancel();
        }
    };
    let (client, job) = (&context.client, &arguments.job_id);
    has_message.run_until_cancelled(client.events(job, after, until, watch)).await.transpose()?;

    // The wait ended at the first message. Whatever else is there by now comes along.
    let after_these = events.last().map_or(after, |event| event.seq);
    let job = client.events(job, after_these, Some(Timestamp::UNIX_EPOCH), |more| events.extend(more)).await?;
    let all = said(&events, after);
    let count = all.len();
    let messages = fit::leading(all.into_iter(), fit::RESULT_BYTES - 200);
    let next_cursor = messages.last().map_or(json!(after), |message| message["seq"].clone());
    let closed = job.status.has_ended() && messages.len() == count;
    Ok(json!({ "id": job.id, "messages": messages, "next_cursor": next_cursor, "has_gap": false, "closed": closed }))
}

/// Whole messages and questions. Text that nothing follows yet is still being written.
fn said(events: &[Event], after: u64) -> Vec<Value> {
    let mut joined = transcript::join_pieces(events.iter().filter(|event| event.seq > after).cloned());
    joined.pop_if(|event| matches!(event.kind, EventKind::Text { .. }));
    let rows = joined.into_iter().filter_map(|Event { seq, at, kind }| match kind {
        EventKind::Text { text } => Some(json!({ "seq": seq, "at": at, "text": text::clip(&text, 2400) })),
        EventKind::Asked { question } => {
            Some(json!({ "seq": seq, "at": at, "text": text::clip(&question.text, 2400), "question_id": question.id }))
        }
        _ => None,
    });
    rows.collect()
}
