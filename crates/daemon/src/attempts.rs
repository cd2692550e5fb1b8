//! Handing a job's attempts to runners: the first one, and those that follow a failure.

use std::rc::Rc;

use crew_api::Error;
use crew_api::hubs::Hubs;
use crew_core::hub::{self, HubTerms};
use crew_core::transcript::{self, Transcript};
use crew_core::{Access, Driver, Environment, EventKind, JobId, Progress, Record, Settings, Status, Target, text};
use crew_drivers::{Launch, Resume, SandboxScope, Sharing};
use crew_runner::protocol::{Assignment, Claim, Order};

use crate::daemon::Daemon;
use crate::pool::Runner;

/// More than could fit into a handover.
const HANDOVER_JOBS: u32 = 50;
const HANDOVER_EVENTS: usize = 4000;

/// Who takes an attempt, and what they are told.
pub(crate) struct Briefing {
    pub(crate) launch: Launch,
    pub(crate) prompt: String,
    pub(crate) instructions: Option<String>,
}

impl Daemon {
    /// The worker as a new job would find it.
    pub(crate) fn locate(&self, worker: &str, environment: &Environment, settings: &Settings) -> Result<Launch, Error> {
        Ok(self.place(worker, environment, settings, Some(&settings.into()), None)?.0)
    }

    /// The worker, and the DSH Web that is to run it. `holder` is the one that had the job's session.
    pub(crate) fn place(
        &self,
        worker: &str,
        environment: &Environment,
        settings: &Settings,
        terms: Option<&HubTerms>,
        holder: Option<u32>,
    ) -> Result<(Launch, Option<u32>), Error> {
        let (name, worker) = settings.workers.find_able(worker)?;
        let hubs = Hubs::of(&self.home);
        let terms = terms.filter(|_| name == hub::WORKER && worker.driver == Some(Driver::Dsh));
        let hub = terms.map(|terms| terms.place(holder, &hubs.running())).transpose()?.flatten();
        let socket = hub.map(|dsh| hubs.socket(dsh));
        Ok((Launch::locate(name, worker, environment.clone(), &self.home.drivers(), socket)?, hub))
    }

    /// The first of the targets that may follow the job's failed attempt whose worker is there.
    pub(crate) fn successor(&self, job: &Record, environment: &Environment) -> Option<(Target, (Launch, Option<u32>))> {
        let targets = crew_core::retry::successors(job);
        let settings = targets.first().and_then(|_| self.settings().ok())?;
        if !job.plan.images.is_empty() {
            settings.image_providers(crew_core::images::ImageWork::Describe, None).ok()?;
        }
        targets.into_iter().find_map(|target| {
            Some((
                target.clone(),
                self.place(&target.worker, environment, &settings, job.plan.hub.as_ref(), None).ok()?,
            ))
        })
    }

    /// What the conversation inherited, and then each of its jobs as far as `last_seq` lets it go. None leaves a job out.
    pub(crate) fn transcript(
        &self,
        conversation: &JobId,
        last_seq: impl Fn(&Record) -> Option<u64>,
    ) -> Result<Transcript, Error> {
        let mut record = self.store.inherited(conversation)?;
        let jobs = self.store.conversation(conversation, HANDOVER_JOBS)?;
        record.trimmed |= jobs.last().is_some_and(|oldest| oldest.id != *conversation);
        for (job, last_seq) in jobs.iter().rev().filter_map(|job| Some((job, last_seq(job)?))) {
            let (events, has_earlier) = self.store.events_until(&job.id, last_seq, HANDOVER_EVENTS)?;
            record.add(&self.store.task(&job.id)?, events);
            record.trimmed |= has_earlier;
        }
        Ok(record)
    }

    /// The prompt for a worker that has no session holding the conversation, and whether history was left out of it.
    pub(crate) fn handover(&self, job: &Record, now: &str, launch: &Launch) -> Result<(String, bool), Error> {
        let last_seq = |stored: &Record| Some(if stored.id == job.id { job } else { stored }.progress.last_seq);
        let (history, trimmed) = self.transcript(job.conversation(), last_seq)?.render(launch.worker.history_bytes());
        Ok((transcript::handover(&history, now), trimmed))
    }

    /// What was said in the conversation since its worker last listened, oldest first. Cancelling takes words back.
    pub(crate) fn unheard(&self, conversation: &JobId) -> Result<Vec<String>, Error> {
        let mut unheard = Vec::new();
        for limit in 1..=HANDOVER_JOBS {
            // One job more each time, because nearly always the last is the only one that needs reading.
            let Some(job) = self.store.conversation(conversation, limit)?.into_iter().nth(limit as usize - 1) else {
                break;
            };
            let Progress { last_seq, undelivered, reached_worker, .. } = job.progress;
            if job.status() != Status::Cancelled {
                // They are the last thing that an attempt reports, but for a note and its ending.
                let reach = if undelivered > 0 { undelivered + 2 } else { 0 };
                let events = self.store.events_after(&job.id, last_seq.saturating_sub(reach.into()), reach)?;
                unheard.extend(events.into_iter().rev().filter_map(|event| match event.kind {
                    EventKind::Undelivered { text } => Some(text),
                    _ => None,
                }));
                unheard.extend((!reached_worker).then(|| self.store.task(&job.id)).transpose()?);
            }
            if reached_worker {
                break;
            }
        }
        unheard.reverse();
        Ok(unheard)
    }

    /// Sends the job's current attempt on its way. The job must be stored as it is here.
    pub(crate) fn assign(&self, job: &Record, claim: Claim, briefing: Briefing) -> Rc<Runner> {
        let Briefing { launch, prompt, instructions } = briefing;
        let Record { plan, progress, .. } = job;
        let terms = format!(
            "{:?}",
            (&plan.cwd, plan.access, &plan.writable_paths, plan.can_delegate.then_some(&claim.credential))
        );
        let own = (launch.sharing() == Sharing::Conversation).then_some((job.conversation().as_str(), terms.as_str()));
        let mut identity = launch.identity();
        if own.is_none() && launch.get_sandbox_scope() == SandboxScope::Process && plan.access < Access::Full {
            // A shared process has one sandbox, so only jobs with the same policy can share it.
            let worktree = plan.isolation.map(|_| job.conversation());
            identity =
                format!("{identity}{:?}", (&plan.cwd, worktree, plan.access, &plan.writable_paths, &plan.sandbox));
        }
        let runner = self.pool.runner_for(&identity, own);
        let timeout = std::time::Duration::from_secs(plan.timeout_seconds);
        runner.send(Order::Start(Box::new(Assignment {
            claim: Claim { record: Some(Box::new(job.clone())), ..claim },
            first_seq: progress.last_seq + 1,
            plan: plan.clone(),
            launch,
            prompt,
            instructions,
            title: progress
                .session
                .is_none()
                .then(|| format!("crew · {}", text::one_line(plan.label.as_ref().unwrap_or(&job.task_preview), 60))),
            fork: progress.original.clone(),
            resume: progress
                .session
                .clone()
                .zip(progress.session_access)
                .map(|(session, access)| Resume { session, access }),
            deadline: job.started_at.checked_add(timeout).unwrap_or(jiff::Timestamp::MAX),
            has_guests: !progress.guests.is_empty(),
            baseline: progress.baseline.clone(),
        })));
        runner
    }
}
