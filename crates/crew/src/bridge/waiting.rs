//! Waiting for jobs on the plugin's behalf. Each call stands alone, so a new bridge can take over from one that died.

use crew_api::Error;
use crew_core::{Answer, Event, EventKind, JobId, Status};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Call;
use super::conversation::Caller;
use crate::tools::approval::{self, Approval};
use crate::tools::{Awaited, as_text};

#[derive(Deserialize)]
pub(super) struct Followed {
    caller: Caller,
    ticket: Awaited,
}

/// A permission request.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Asked {
    job: JobId,
    question: String,
    #[serde(default)]
    is_allowed: bool,
}

impl Call {
    /// Gives the tool's result as the outcome of a DSH job, and the permission request that holds the job up, if any.
    pub(super) async fn wait(&self, Followed { caller, ticket }: Followed) -> Result<Value, Error> {
        let jobs = self.unless_cancelled(self.context(caller.client(&self.client)).wait(&ticket)).await?;
        // A pane's dialog is answered with keys.
        let approval = jobs.iter().filter(|job| job.pane.is_none()).find_map(Approval::wanted_by).map(|approval| {
            json!({
                "id": { "job": approval.job, "question": approval.question },
                "question": approval.heading.trim_end(),
                "detail": fenced(&approval.step),
            })
        });
        let detail = jobs.first().map_or(Status::Done, |job| job.status);
        let status = match detail {
            Status::Done | Status::Running | Status::NeedsInput => "completed",
            Status::Cancelled => "killed",
            _ => "failed",
        };
        Ok(json!({ "status": status, "detail": detail, "result": as_text(&ticket.result(jobs)), "approval": approval }))
    }

    pub(super) async fn stop(&self, Followed { caller, ticket }: Followed) -> Result<Value, Error> {
        ticket.abandon(&caller.client(&self.client)).await?;
        Ok(Value::Null)
    }

    /// Returns once the request is no longer open.
    pub(super) async fn until_settled(&self, asked: Asked) -> Result<Value, Error> {
        let (settled, mut is_open) = (CancellationToken::new(), false);
        let watch = |events: Vec<Event>| {
            for event in events {
                match event.kind {
                    EventKind::Asked { question } if question.id == asked.question => is_open = true,
                    EventKind::Asked { .. } | EventKind::Answered { .. } | EventKind::Ended(_) if is_open => {
                        settled.cancel()
                    }
                    _ => {}
                }
            }
        };
        let events = self.unless_cancelled(self.client.events(asked.job.as_str(), 0, None, watch));
        settled.run_until_cancelled(events).await.transpose()?;
        Ok(Value::Null)
    }

    pub(super) async fn approve(&self, asked: Asked) -> Value {
        let answer = if asked.is_allowed { Answer::Approve } else { Answer::Deny };
        approval::pass_on(&self.client, &asked.job, asked.question, answer).await;
        Value::Null
    }
}

/// DSH renders the detail as Markdown, in which a worker could hide part of its command.
fn fenced(step: &str) -> String {
    let longest = step.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{step}\n{fence}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_step_cannot_close_its_own_fence() {
        assert_eq!(super::fenced("ls"), "```\nls\n```");
        assert_eq!(super::fenced("ls\n```\n<!-- rm -->"), "````\nls\n```\n<!-- rm -->\n````");
    }
}
