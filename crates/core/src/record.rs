//! A job as it is stored: its plan, and what its events have made of it. Every view is derived from this.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fork::{Fork, Original};
use crate::images::GivenImage;
use crate::{
    Access, Attempt, Ending, Enforcement, Event, EventKind, Holder, Job, JobId, Liveness, Plan, Question, Receipt,
    SandboxKind, Settlement, Status, StopCause, Target, Tokens, text,
};

/// Of denied steps and of neighbours. A record is written again on every change, so it has to stay small.
const MAX_LISTED: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: JobId,
    pub task_preview: String,
    pub turn: u32,
    pub plan: Plan,
    pub started_at: Timestamp,
    pub progress: Progress,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub last_seq: u64,
    pub last_event_at: Option<Timestamp>,
    pub folder: Option<PathBuf>,
    pub baseline: Option<Value>,
    pub settlement: Option<Settlement>,
    /// The conversations that were begun inside the worktree.
    pub guests: Vec<JobId>,
    pub session: Option<String>,
    /// The level that the session was last set to.
    pub session_access: Option<Access>,
    /// The process id of the DSH Web that has the session.
    pub hub: Option<u32>,
    pub fork: Option<Fork>,
    /// The session that a fork's first attempt copies.
    pub original: Option<Original>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub enforced_by: Option<Enforcement>,
    pub sandbox: Option<SandboxKind>,
    pub withheld_env: Vec<String>,
    pub ran_unconfined: bool,
    /// The worker got as far as taking the task.
    pub reached_worker: bool,
    /// How many messages it never got.
    pub undelivered: u32,
    pub step: u32,
    /// Ids and names of the calls that have no result yet.
    pub open_tools: Vec<(String, String)>,
    pub tool_calls: u32,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    pub question: Option<Question>,
    pub denied: Vec<String>,
    pub notes: Vec<String>,
    pub images: Vec<GivenImage>,
    pub made_image: Option<PathBuf>,
    pub shared_with: Vec<JobId>,
    /// Set as soon as a stop is asked for, so that it holds across a restart of the daemon.
    pub stopping: Option<StopCause>,
    /// The attempts that have ended, and who made each.
    pub attempts: Vec<(Target, Attempt)>,
    pub first_failure: Option<String>,
    /// Without its answer, which can be long and is stored apart.
    pub ending: Option<Ending>,
    pub ended_at: Option<Timestamp>,
}

impl Record {
    /// `earlier` is the job that this one continues, whose session and folder it inherits.
    pub fn new(id: JobId, task: &str, plan: Plan, earlier: Option<&Self>, now: Timestamp) -> Self {
        let progress = earlier.map(|Self { progress, .. }| Progress {
            session: progress.session.clone(),
            session_access: progress.session_access,
            hub: progress.hub,
            folder: progress.folder.clone(),
            settlement: progress.settlement,
            guests: if progress.settlement.is_none() { progress.guests.clone() } else { Vec::new() },
            ..Progress::default()
        });
        let (task_preview, turn) = (text::preview(task, 300), earlier.map_or(1, |job| job.turn + 1));
        Self { id, task_preview, turn, plan, started_at: now, progress: progress.unwrap_or_default() }
    }

    pub fn status(&self) -> Status {
        match (&self.progress.ending, &self.progress.question) {
            (Some(ending), _) => ending.status,
            (None, Some(_)) => Status::NeedsInput,
            (None, None) => Status::Running,
        }
    }

    pub fn tree(&self) -> &JobId {
        self.plan.tree.as_ref().unwrap_or(&self.id)
    }

    pub fn conversation(&self) -> &JobId {
        self.plan.opened_by.as_ref().unwrap_or(&self.id)
    }

    /// Where the worker works: its worktree once there is one, or else the folder that the caller named.
    pub fn folder(&self) -> &Path {
        self.progress.folder.as_deref().unwrap_or(&self.plan.cwd)
    }

    /// Notes that `other` may write where this job's changes are measured. Says whether that was so.
    pub fn note_if_sharing(&mut self, other: &Self) -> bool {
        // A worktree that is still to be made will be the job's alone.
        let is_placed = |job: &Self| job.plan.isolation.is_none() || job.progress.folder.is_some();
        let overlap = self.folder().starts_with(other.folder()) || other.folder().starts_with(self.folder());
        let shares = overlap && other.plan.access > Access::ReadOnly && is_placed(self) && is_placed(other);
        let is_news = shares && self.progress.shared_with.len() < MAX_LISTED;
        self.progress.shared_with.extend(is_news.then(|| other.id.clone()));
        is_news
    }

    /// Notes that `other` works in this job's worktree, or in one made from it. Says whether that is news.
    pub fn note_if_guest(&mut self, other: &Self) -> bool {
        let worktree = self.plan.isolation.and(self.progress.folder.as_ref());
        let is_news = worktree.is_some_and(|own| other.plan.cwd.starts_with(own))
            && !self.progress.guests.contains(other.conversation());
        self.progress.guests.extend(is_news.then(|| other.conversation().clone()));
        is_news
    }

    /// Crew's own commands are the only open calls without an id.
    pub fn is_running_command(&self) -> bool {
        self.progress.open_tools.iter().any(|(id, _)| id.is_empty())
    }

    /// Whether the job keeps other writers out of its folder. A worktree is its job's alone.
    pub fn locks_folder(&self) -> bool {
        let has_worktree = self.plan.isolation.is_some() && self.progress.folder.is_some();
        self.plan.holds_lock || (has_worktree && self.plan.access > Access::ReadOnly)
    }

    /// Whether any turn of `other`'s conversation is above this job.
    pub fn is_below(&self, other: &Self) -> bool {
        self.plan.ancestors.contains(other.conversation())
    }

    pub fn holder(&self) -> Holder {
        let backend = self.plan.target.worker.clone();
        Holder { job_id: self.id.clone(), backend, started_at: self.started_at, cwd: self.folder().to_owned() }
    }

    pub fn apply(&mut self, event: &Event) {
        let progress = &mut self.progress;
        progress.last_seq = event.seq;
        progress.last_event_at = Some(event.at);
        match &event.kind {
            EventKind::Prepared { folder, baseline } => {
                progress.folder = Some(folder.clone());
                progress.baseline = Some(baseline.clone());
                progress.settlement = None;
                progress.open_tools.clear();
            }
            EventKind::Confined { sandbox, withheld_env } => {
                (progress.sandbox, progress.withheld_env) = (*sandbox, withheld_env.clone());
            }
            EventKind::Settled { settlement } => progress.settlement = Some(*settlement),
            EventKind::Started { session, model, effort, enforced_by } => {
                progress.session = session.clone().or(progress.session.take());
                progress.reached_worker = true;
                progress.session_access = Some(self.plan.access);
                progress.model = model.clone().or(progress.model.take());
                progress.effort = effort.clone().or(progress.effort.take());
                progress.enforced_by = enforced_by.or(progress.enforced_by);
            }
            EventKind::Unconfined if self.plan.access < Access::Full => {
                (self.plan.access, progress.ran_unconfined) = (Access::Full, true);
                progress.withheld_env.clear();
            }
            EventKind::Step => {
                progress.step += 1;
                progress.open_tools.clear();
            }
            EventKind::ToolCall { id, name, .. } => {
                progress.tool_calls += 1;
                if progress.open_tools.len() == 16 {
                    progress.open_tools.remove(0);
                }
                progress.open_tools.push((id.clone(), text::preview(name, 80)));
            }
            EventKind::ToolResult { id, .. } => progress.open_tools.retain(|(open, _)| open != id),
            EventKind::Command { command } => {
                progress.open_tools = vec![(String::new(), text::preview(command, 80))];
            }
            EventKind::Usage { tokens, cost_usd } => {
                *progress.tokens.get_or_insert_default() += *tokens;
                progress.cost_usd = cost_usd.map(|cost| cost + progress.cost_usd.unwrap_or(0.0)).or(progress.cost_usd);
            }
            EventKind::Undelivered { .. } => progress.undelivered += 1,
            EventKind::Asked { question } => progress.question = Some(question.clone()),
            EventKind::Answered { .. } => progress.question = None,
            EventKind::Denied { step } if progress.denied.len() < MAX_LISTED => {
                progress.denied.push(text::preview(step, 200));
            }
            EventKind::Attached { images } => progress.images.clone_from(images),
            EventKind::ImageMade { path } => progress.made_image = Some(path.clone()),
            EventKind::Note { text } if !progress.notes.contains(text) => progress.notes.push(text.clone()),
            EventKind::Ended(ending) => {
                let attempt = Attempt {
                    worker: self.plan.target.worker.clone(),
                    model: progress.model.clone(),
                    status: ending.status,
                    error_kind: ending.failure.as_ref().map(|failure| failure.kind),
                };
                progress.attempts.push((self.plan.target.clone(), attempt));
                progress.open_tools.clear();
                progress.question = None;
                progress.ending = Some(Ending { answer: None, ..(**ending).clone() });
                progress.ended_at = Some(event.at);
            }
            _ => {}
        }
    }

    /// Takes back the ending of the last attempt, and hands the job to `target`.
    pub fn retry_on(&mut self, target: Target) {
        let progress = &mut self.progress;
        let failure = progress.ending.take().and_then(|ending| ending.failure);
        progress.first_failure = progress.first_failure.take().or(failure.map(|f| text::preview(&f.message, 200)));
        (progress.session, progress.model, progress.effort) = (None, None, None);
        (progress.enforced_by, progress.ended_at, progress.original) = (None, None, None);
        progress.images.clear();
        // A standing grant belongs to one worker.
        self.plan.may_run_unconfined &= target.worker == self.plan.target.worker || self.plan.access == Access::Full;
        // The transcript holds them.
        progress.undelivered = 0;
        self.plan.target = target;
    }

    /// The job for a list: without its result and its receipt.
    pub fn summary(&self, now: Timestamp) -> Job {
        let Self { plan, progress, .. } = self;
        let failure = progress.ending.as_ref().and_then(|ending| ending.failure.as_ref());
        let unheard =
            (progress.undelivered > 0).then_some("A message did not reach the worker; the next turn will carry it.");
        let notes: Vec<_> = progress.notes.iter().map(String::as_str).chain(unheard).collect();
        let escalated = !progress.attempts.is_empty() && plan.escalation.contains(&plan.target);
        let mode = match progress.hub {
            Some(_) => "hub",
            None if plan.target.worker == crate::hub::WORKER => "standalone",
            None => "cli",
        };
        Job {
            id: self.id.clone(),
            status: self.status(),
            worker: plan.target.worker.clone(),
            tier: plan.target.tier,
            model: progress.model.clone(),
            effort: progress.effort.clone(),
            mode: mode.to_owned(),
            persona: plan.persona.as_ref().map(|persona| persona.name.clone()),
            label: plan.label.clone(),
            race: plan.race.clone(),
            pane: plan.pane.clone(),
            source: plan.source.clone(),
            task: self.task_preview.clone(),
            cwd: plan.cwd.clone(),
            worktree: plan.isolation.and(progress.folder.clone()).filter(|_| progress.settlement.is_none()),
            worktree_settled: progress.settlement,
            turn: self.turn,
            step: progress.step,
            current_tool: progress.open_tools.last().map(|(_, name)| name.clone()),
            tool_calls: progress.tool_calls,
            tokens: progress.tokens,
            liveness: (self.status() == Status::Running).then(|| self.liveness(now)),
            origin_depth: plan.chain.len(),
            origin_chain: plan.chain.clone(),
            parent: plan.parent.clone(),
            continued_from: plan.continued_from.clone(),
            continued_by: None,
            conversation: plan.opened_by.clone(),
            session_id: progress.session.clone(),
            started_at: self.started_at,
            ended_at: progress.ended_at,
            question: progress.question.clone(),
            result: None,
            error: failure.map(|failure| text::preview(&failure.message, 300)),
            error_kind: failure.map(|failure| failure.kind),
            code: failure.and_then(|failure| failure.refusal),
            stop_reason: progress.ending.as_ref().map(|ending| ending.stop_reason.clone()),
            escalated,
            flash_failure: progress.first_failure.clone().filter(|_| escalated),
            note: (!notes.is_empty()).then(|| notes.join(" ")),
            receipt: None,
        }
    }

    /// The whole job.
    pub fn view(&self, result: Option<String>, now: Timestamp) -> Job {
        let ending = self.progress.ending.as_ref();
        let error = ending.and_then(|ending| ending.failure.as_ref()).map(|failure| failure.message.clone());
        Job { result, error, receipt: ending.map(|ending| self.receipt(ending)), ..self.summary(now) }
    }

    /// When the job will count as stalled, unless an event comes first.
    pub fn stalls_at(&self) -> Timestamp {
        let silence = std::time::Duration::from_secs(self.plan.stall_seconds);
        self.progress.last_event_at.unwrap_or(self.started_at).checked_add(silence).unwrap_or(Timestamp::MAX)
    }

    fn liveness(&self, now: Timestamp) -> Liveness {
        if now >= self.stalls_at() {
            Liveness::Stalled
        } else if self.progress.last_seq <= 1 + u64::from(self.plan.access < Access::Full) {
            Liveness::Starting
        } else {
            Liveness::Active
        }
    }

    fn receipt(&self, ending: &Ending) -> Receipt {
        let progress = &self.progress;
        let duration = progress.ended_at.unwrap_or(self.started_at).duration_since(self.started_at);
        let unlisted = Some(ending.unlisted_changes).filter(|count| *count > 0);
        let unlisted = unlisted.map(|count| format!("{count} more files changed; `crew diff` shows them all"));
        Receipt {
            worker: self.plan.target.worker.clone(),
            model: progress.model.clone(),
            effort: progress.effort.clone(),
            session: progress.session.clone(),
            duration_ms: duration.as_millis().try_into().unwrap_or(0),
            cost_usd: progress.cost_usd,
            access: self.plan.access,
            enforced_by: progress.enforced_by,
            sandbox: progress.sandbox.filter(|_| progress.enforced_by == Some(Enforcement::Sandbox)),
            withheld_env: progress.withheld_env.clone(),
            denied: progress.denied.clone(),
            changes: ending.changes.clone().ok(),
            changes_reason: ending.changes.as_ref().err().cloned().or(unlisted),
            changes_shared_with: progress.shared_with.clone(),
            verify: ending.check.clone(),
            attempts: progress.attempts.iter().map(|(_, attempt)| attempt.clone()).collect(),
            fork: progress.fork.clone(),
            images: progress.images.clone(),
        }
    }
}
