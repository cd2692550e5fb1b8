//! Results that a host can take in whole: no empty fields, under 16 KB, and saying in words what to do next.

use crew_api::Listing;
use crew_core::{Answerer, Job, Question, Status, text};
use serde_json::{Value, json};

/// Hosts cut results from about 20 KB on, or move them to a file.
pub(super) const RESULT_BYTES: usize = 15_500;
const LISTING_BYTES: usize = 8000;

pub(super) fn job(job: Job) -> Value {
    let mut jobs = jobs(vec![job]);
    jobs["jobs"][0].take()
}

pub(super) fn jobs(mut jobs: Vec<Job>) -> Value {
    let results: Vec<_> = jobs.iter_mut().map(|job| job.result.take()).collect();
    let within = |allowance| {
        let rows = jobs.iter().zip(&results).map(|(job, result)| shortened(job.clone(), result.as_deref(), allowance));
        json!({ "jobs": rows.collect::<Vec<_>>() })
    };
    // With many jobs, their results matter more than the rest of their views.
    let brief = |allowance| {
        let mut value = within(allowance);
        let kept = ["id", "status", "result", "error", "error_kind", "question"];
        for row in value["jobs"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            row.retain(|name, _| kept[..if allowance == 0 { 2 } else { kept.len() }].contains(&name.as_str()));
        }
        value["note"] = "Shortened to fit. Ask for one job_id to get its receipt and its whole result.".into();
        value
    };
    let allowances = |least| {
        std::iter::successors(Some(RESULT_BYTES), |bytes| Some(bytes * 7 / 8)).take_while(move |bytes| *bytes > least)
    };
    let mut attempts = allowances(1000).map(within).chain(allowances(40).map(brief));
    attempts.find(|value| size(value) <= RESULT_BYTES).unwrap_or_else(|| brief(0))
}

/// The job with each of its long parts cut to about `allowance` bytes.
fn shortened(mut job: Job, result: Option<&str>, allowance: usize) -> Job {
    let cut = |text: &mut String| *text = text::clip(text, allowance).into_owned();
    let mut notes: Vec<_> = guidance(&job).into_iter().chain(job.note.take()).collect();
    job.result = result.map(|result| text::clip(result, allowance).into_owned());
    if result.is_some_and(|result| result.len() > allowance) {
        let head = allowance * 2 / 3;
        notes.push(format!(
            "The result is cut. Read on with dsh_worker_result and `offset: {head}`, or `crew show {}`.",
            job.id
        ));
    }
    job.error.iter_mut().chain(job.question.iter_mut().map(|question| &mut question.text)).for_each(cut);
    if let Some(receipt) = &mut job.receipt {
        let most = allowance / 200;
        receipt.denied.truncate(most);
        receipt.verify.iter_mut().map(|check| &mut check.tail).for_each(cut);
        if let Some(changes) = receipt.changes.as_mut().filter(|changes| changes.len() > most) {
            receipt.changes_reason = Some(format!("the first {most} of {}; `crew show` lists more", changes.len()));
            changes.truncate(most);
        }
    }
    job.note = Some(notes.join(" ")).filter(|note| !note.is_empty());
    job
}

/// Some hosts show a model nothing but the text, so whatever is not plain success is said in words.
pub(super) fn guidance(job: &Job) -> Option<String> {
    let id = &job.id;
    Some(match (job.status, &job.question) {
        (Status::Done, _) if job.worktree.is_some() => {
            "The work is in a worktree until dsh_worker_apply merges it.".to_owned()
        }
        (Status::Done, _) => return None,
        (Status::Running, _) => "Still running. Wait for it with dsh_worker_result and wait_seconds.".to_owned(),
        (Status::NeedsInput, _) if let Some(pane) = &job.pane => {
            format!("{pane} shows a dialog. Answer it with crew_send and `keys`, or ask the person.")
        }
        (Status::NeedsInput, Some(Question { id: question, answered_by: Answerer::Person, .. })) => format!(
            "The worker needs a person's permission: ask them to run `crew approve {id} --question {question}`, then wait again. \
             To deny it, send dsh_worker_message."
        ),
        (Status::NeedsInput, _) => {
            "The worker has a question. Answer it with dsh_worker_message, then wait again.".to_owned()
        }
        (Status::Failed, _) => "The job failed. Say so, and do not answer in the worker's name.".to_owned(),
        (status, _) if let Some(pane) = &job.pane => {
            format!("The job did not finish ({status}). crew_peek shows what became of {pane}.")
        }
        (status, _) => format!("The job did not finish ({status}). dsh_worker_continue can pick it up."),
    })
}

/// `page` with as much of `text` in its `field` as fits, from `offset` on, and the offset that comes next.
pub(super) fn page(mut page: Value, field: &str, text: &str, offset: usize) -> Value {
    let start = text.floor_char_boundary(offset);
    let mut bytes = RESULT_BYTES;
    loop {
        let end = text.ceil_char_boundary(start + bytes);
        page[field] = text[start..end].into();
        page["next_offset"] = json!((end < text.len()).then_some(end));
        // A reader has to get on, even where the rest of the page leaves no room.
        if size(&page) <= RESULT_BYTES || bytes < 100 {
            return without_empty_fields(page);
        }
        bytes = bytes * 7 / 8;
    }
}

/// Unfinished jobs, then the latest others for as long as they fit, then the locks.
pub(super) fn listing(Listing { mut jobs, locks }: Listing) -> Value {
    jobs.sort_by_key(|job| job.status.has_ended());
    let locks = (1..).zip(locks).map(|(number, holder)| {
        json!({ "kind": "cwd-lock", "id": format!("cwd-lock-{number}"), "cwd": holder.cwd, "holder": holder })
    });
    let locks = leading(locks, LISTING_BYTES / 4);
    let unfinished = jobs.iter().filter(|job| !job.status.has_ended()).count();
    let room = LISTING_BYTES - locks.iter().map(size).sum::<usize>();
    let mut rows = leading(jobs.iter().map(|job| json!(shortened_row(job))), room);
    if rows.len() < unfinished {
        // Every running job is listed, if only in a few words.
        let now = jiff::Timestamp::now();
        let brief = |job: &Job| json!({ "id": job.id, "status": job.status, "progress": job.progress_line(now) });
        rows = leading(jobs.iter().map(brief), RESULT_BYTES - LISTING_BYTES / 4);
    }
    rows.into_iter().chain(locks).collect()
}

fn shortened_row(job: &Job) -> Job {
    let mut job = job.clone();
    if let Some(question) = &mut job.question {
        question.text = text::preview(&question.text, 300);
    }
    job
}

/// As many of the first rows as fit in `bytes`.
pub(super) fn leading(rows: impl Iterator<Item = Value>, bytes: usize) -> Vec<Value> {
    let mut used = 0;
    rows.take_while(|row| {
        used += size(row) + 1;
        used <= bytes
    })
    .collect()
}

pub(super) fn without_empty_fields(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without_empty_fields(item.take())),
        Value::Object(fields) => fields.retain(|_, field| {
            *field = without_empty_fields(field.take());
            !(field.is_null() || *field == "" || *field == json!([]) || *field == json!({}))
        }),
        _ => {}
    }
    value
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}
