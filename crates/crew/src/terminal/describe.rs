//! Jobs in words.

use std::fmt::Display;

use anstyle::Style;
use crew_core::fork::Carrier;
use crew_core::{Answerer, Change, Job, Liveness, Question, Receipt, Status, text};
use jiff::Timestamp;

use super::style::{BAD, BOLD, BUSY, DIM, GOOD, WARN};
use super::{capitalised, margin, worker_width};

/// Changed files that are named when a job ends. `crew show` names them all.
const CLOSING_CHANGES: usize = 10;

/// Printable, and lined up beside the margin.
pub(super) fn indented(words: &str) -> String {
    text::printable(words.trim_end()).replace('\n', "\n             ")
}

fn style_of(status: Status) -> Style {
    match status {
        Status::Done => GOOD,
        Status::Running => BUSY,
        Status::NeedsInput | Status::Cancelled => WARN,
        Status::Failed | Status::Timeout | Status::Interrupted => BAD,
    }
}

pub(super) fn status_margin(status: Status, rest: impl Display) -> String {
    let word = status.as_str().replace('_', " ");
    margin(style_of(status), &capitalised(&word), rest)
}

pub(super) fn question(question: &Question) -> String {
    let verb = if question.answered_by == Answerer::Person { "Permission" } else { "Question" };
    let options = (1..).zip(&question.options).map(|(number, option)| format!("\n{number}. {option}"));
    margin(WARN, verb, indented(&options.fold(question.text.clone(), |words, option| words + &option)))
}

/// What follows the answer when a job has been waited for.
pub(super) fn closing_lines(job: &Job) -> String {
    let mut lines = job.receipt.as_ref().map_or_default(|receipt| measured(receipt, CLOSING_CHANGES));
    lines.push(headline(job));
    lines.extend(what_next(job));
    lines.join("\n")
}

/// `crew show`.
pub(crate) fn details(job: &Job) -> String {
    let field = |name: &str, value: &str| margin(BOLD, name, indented(value));
    let mut lines = vec![headline(job), field("Task", &job.task), field("Folder", &job.cwd.to_string_lossy())];
    lines.push(field("Started", &format!("{:.0} by {}", job.started_at, job.source)));
    lines.extend(job.pane.iter().map(|pane| field("Pane", pane)));
    lines.extend(job.parent.iter().map(|parent| field("Parent", parent.as_str())));
    lines.extend(job.continued_from.iter().map(|earlier| field("Continues", earlier.as_str())));
    lines.extend(job.persona.iter().map(|persona| field("Persona", persona)));
    lines.extend(job.label.iter().map(|label| field("Label", label)));
    lines.extend(job.session_id.iter().map(|session| field("Session", session)));
    if let Some(receipt) = &job.receipt {
        let backend = receipt.sandbox.map_or_default(|kind| format!(": {kind}"));
        let held_by = receipt.enforced_by.map_or_default(|by| format!(" ({by}{backend})"));
        lines.push(field("Access", &format!("{}{held_by}", receipt.access)));
        lines.extend((!receipt.withheld_env.is_empty()).then(|| field("Withheld", &receipt.withheld_env.join(" "))));
        lines.extend(receipt.denied.iter().map(|step| margin(WARN, "Denied", indented(step))));
        lines.extend(measured(receipt, usize::MAX));
    }
    lines.extend(job.note.iter().map(|note| margin(WARN, "Note", indented(note))));
    lines.extend(what_next(job));
    lines.extend(job.result.iter().map(|result| format!("\n{}", text::printable(result.trim_end()))));
    lines.join("\n")
}

/// `crew jobs`.
pub(crate) fn table(jobs: &[Job]) -> String {
    let now = Timestamp::now();
    let who = |job: &Job| text::one_line(&job.who(), 24);
    let width = worker_width(jobs.iter().map(who));
    let heading = format!(
        "{BOLD}{:12}  {:11}  {:width$}  {:>7}  {:>12}  TASK{BOLD:#}",
        "JOB", "STATUS", "WORKER", "TIME", "TOKENS"
    );
    let rows = jobs.iter().map(|job| {
        let stalled = job.liveness == Some(Liveness::Stalled);
        let (style, status) = if stalled { (WARN, "stalled") } else { (style_of(job.status), job.status.as_str()) };
        let tokens = job.tokens.map_or_default(|tokens| tokens.to_string());
        let (time, task) = (text::elapsed(job.elapsed_seconds(now)), text::one_line(&job.task, 48));
        format!("{:12}  {style}{status:11}{style:#}  {:width$}  {time:>7}  {tokens:>12}  {task}", job.id, who(job))
    });
    jobs.first().map(|_| heading).into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

fn headline(job: &Job) -> String {
    let Some(receipt) = &job.receipt else {
        return status_margin(job.status, format_args!("{} · {}", job.id, job.progress_line(Timestamp::now())));
    };
    let mut parts = vec![job.id.to_string(), job.worker.clone()];
    parts.extend(
        receipt
            .model
            .iter()
            .map(|model| receipt.effort.as_ref().map_or(model.clone(), |effort| format!("{model} ({effort})"))),
    );
    parts.extend(job.tokens.map(|tokens| format!("{tokens} tokens")));
    parts.extend(receipt.cost_usd.map(|cost| format!("${cost:.4}")));
    parts.push(match receipt.duration_ms {
        millis @ ..10_000 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        millis => text::elapsed(millis / 1000),
    });
    status_margin(job.status, text::one_line(&parts.join(" · "), 200))
}

fn measured(receipt: &Receipt, most_changes: usize) -> Vec<String> {
    let changes = receipt.changes.as_deref().unwrap_or_default();
    let mut lines: Vec<_> = changes.iter().take(most_changes).map(change).collect();
    lines.extend(
        (changes.len() > most_changes)
            .then(|| margin(DIM, "", format_args!("and {} more", changes.len() - most_changes))),
    );
    lines.extend(receipt.images.iter().map(|image| {
        let by = image.provider.as_ref().map_or_default(|provider| format!(" by {provider}"));
        margin(DIM, "Image", indented(&format!("{} ({}{by})", image.path.display(), image.given_as)))
    }));
    lines.extend(receipt.changes_reason.iter().map(|reason| margin(DIM, "Changes", indented(reason))));
    if !changes.is_empty() && !receipt.changes_shared_with.is_empty() {
        let others: Vec<_> = receipt.changes_shared_with.iter().map(ToString::to_string).collect();
        lines.push(margin(WARN, "Shared", format_args!("some of these changes may be those of {}", others.join(", "))));
    }
    lines.extend(receipt.fork.iter().map(|fork| {
        let (style, cut) = if fork.trimmed { (WARN, ", trimmed to fit") } else { (DIM, "") };
        let means = if fork.by == Carrier::Vendor { "a copy of its session" } else { "its transcript" };
        margin(style, "Forked", format_args!("from {} with {means}{cut}", fork.from))
    }));
    lines.extend(receipt.verify.iter().map(|check| {
        if check.passed {
            margin(GOOD, "Passed", indented(&check.command))
        } else {
            margin(BAD, "Check", indented(&format!("{}\n{}", check.command, check.tail)))
        }
    }));
    lines
}

pub(crate) fn change(change: &Change) -> String {
    let counts = change.added.zip(change.removed).map(|(added, removed)| format!(" {DIM}+{added} -{removed}{DIM:#}"));
    let path = text::printable(&change.path).replace('\n', "\\n");
    margin(BOLD, &change.status, format_args!("{path}{}", counts.unwrap_or_default()))
}

/// The error, or the question with the commands that answer it.
fn what_next(job: &Job) -> Vec<String> {
    let id = &job.id;
    let mut lines = Vec::new();
    if let Some(error) = &job.error {
        lines.push(margin(BAD, job.error_kind.map_or("error", crew_core::ErrorKind::as_str), indented(error)));
    }
    lines.extend(job.question.iter().map(|asked| match &job.pane {
        Some(pane) => {
            let commands = format_args!("Answer in `crew pane attach {pane}`. `crew wait {id}` then gives the result.");
            format!("{}\n{}", question(asked), margin(DIM, "", commands))
        }
        None => how_to_answer(id.as_str(), asked),
    }));
    if let Some(worktree) = job.worktree.as_ref().filter(|_| job.status.has_ended()) {
        let words = format!(
            "{}\nTake its work with `crew apply {id}`, or drop it with `crew discard {id}`.",
            worktree.display()
        );
        lines.push(margin(BOLD, "Worktree", indented(&words)));
    }
    lines
}

pub(crate) fn how_to_answer(id: &str, asked: &Question) -> String {
    let yes = match asked.answered_by {
        Answerer::Person => format!("crew approve {id} --question {}", asked.id),
        Answerer::Caller => format!("crew message {id} TEXT"),
    };
    let commands = format_args!("Answer with `{yes}` or `crew deny {id}`. `crew wait {id}` then gives the result.");
    format!("{}\n{}", question(asked), margin(DIM, "", commands))
}
