//! Giving panes input: for a caller who waits, as a job, and to many at once.

use std::time::Duration;

use crew_api::Error;
use crew_api::panes::{Delivery, Input, Undelivered};
use crew_core::admission::{Facts, panes as rules};
use crew_core::{Environment, Job, JobId, MAX_TASK_BYTES, MAX_TIMEOUT_SECONDS, Plan, Record, Refusal};
use crew_runner::pane::protocol::{Call, Errand, UNCONFIRMED};
use crew_runner::pane::refusal;
use crew_runner::protocol::{Claim, Order};
use jiff::Timestamp;
use serde_json::Value;

use super::{PATIENCE, Visit};
use crate::daemon::Live;
use crate::handlers::dispatch::{new_credential, random};
use crate::store::Survives;

/// How long a broadcast waits for a pane that is working.
const BROADCAST_WAIT: Duration = Duration::from_secs(2);
/// Keys are pressed one by one, and hold the keyboard meanwhile.
const MAX_KEYS: usize = 64;

impl Visit<'_> {
    pub(super) async fn send(
        &self,
        request_id: String,
        pane: &str,
        input: Input,
        until: Timestamp,
    ) -> Result<Value, Error> {
        let input = self.admit(input)?;
        self.ask(&self.find(pane)?.0, &Call::Send { request_id, input, until, follow: true }).await
    }

    /// Gives the job once the pane has taken the input, or has queued it behind a running turn.
    pub(super) async fn spawn(&self, request_id: &str, pane: &str, input: Input, seconds: u64) -> Result<Job, Error> {
        let daemon = self.daemon;
        let id = match daemon.store.by_request(request_id)? {
            Some(job) => job.id,
            None => self.start_job(request_id, pane, input, seconds.clamp(1, MAX_TIMEOUT_SECONDS))?,
        };
        let is_silent = || daemon.live.borrow().get(&id).is_some_and(|live| live.record.progress.last_seq == 0);
        if let Some(mut changes) = daemon.watch(&id) {
            _ = tokio::time::timeout(PATIENCE, changes.wait_for(|_| !is_silent())).await;
        }
        let job = daemon.view(&daemon.job(id.as_str())?)?;
        match (job.code, &job.error) {
            (Some(code), Some(error)) => Err(Refusal::new(code, error).into()),
            (None, Some(error)) if job.stop_reason.as_deref() == Some(UNCONFIRMED) => Err(Error::broken(error)),
            _ => Ok(job),
        }
    }

    fn start_job(&self, request_id: &str, pane: &str, input: Input, seconds: u64) -> Result<JobId, Error> {
        let Self { daemon, who, settings } = self;
        let task = match &input {
            Input::Message(message) if !message.is_empty() => message.clone(),
            Input::Message(_) => "(keys: Enter)".to_owned(),
            Input::Keys(keys) => format!("(keys: {})", keys.join(" ")),
            Input::Nothing => "(the turn that was running)".to_owned(),
        };
        let input = self.admit(input)?;
        let (seat, runner) = self.find(pane)?;
        let mut live = daemon.live.borrow_mut();
        let facts = Facts {
            forked: None,
            persona: None,
            caller: who.caller(),
            source: &who.origin.source,
            session: who.session(),
            settings,
            crew_folder: &daemon.folder,
            cwd: &seat.cwd,
            continued: None,
            live: &live.values().map(|live| &live.record).collect::<Vec<_>>(),
            tree_jobs: 0,
            tree_tokens: 0,
        };
        let plan = Plan { call: who.origin.call.clone(), ..rules::admit_turn(&seat, seconds, &facts)? };
        let job = Record::new(JobId::from_random(random()?), &task, plan, None, Timestamp::now());
        let (id, deadline) = (job.id.clone(), job.started_at + Duration::from_secs(seconds));
        let claim = Claim {
            job: id.clone(),
            attempt: 0,
            environment: Environment::default(),
            credential: new_credential()?,
            record: Some(Box::new(job.clone())),
        };
        daemon.store.write(Survives::PowerLoss, || daemon.store.insert(&job, request_id, &task))?;
        runner.send(Order::Errand(Box::new(Errand { claim: claim.clone(), input, deadline })));
        live.insert(id.clone(), Live::new(job, claim, runner));
        Ok(id)
    }

    pub(super) async fn broadcast(
        &self,
        request_id: &str,
        named: &[String],
        message: String,
    ) -> Result<Delivery, Error> {
        if message.trim().chars().nth(1).is_none() {
            return Err(Error::invalid(
                "A broadcast needs two characters or more. A single key could answer a dialog, so send it to one pane.",
            ));
        }
        let input = self.admit(Input::Message(message))?;
        let mut panes = self.reachable();
        let chosen = named.iter().map(|pane| Ok(self.find(pane)?.0)).collect::<Result<Vec<_>, Error>>()?;
        panes.retain(|(seat, _)| named.is_empty() || chosen.contains(seat));
        if panes.is_empty() {
            return Err(Error::invalid("There are no panes. Seat one with `crew pane seat WORKER`."));
        }
        let until = Timestamp::now() + BROADCAST_WAIT;
        let call = Call::Send { request_id: request_id.to_owned(), input, until, follow: false };
        let outcomes = panes.iter().map(async |(seat, _)| {
            let Err(error) = self.ask::<()>(seat, &call).await else { return Ok(seat.id.clone()) };
            let state = self.row(seat).await.condition().map(|condition| condition.state);
            // The screen follows the first line.
            let reason = error.to_string().lines().next().unwrap_or_default().to_owned();
            Err(Undelivered { pane: seat.id.clone(), state, reason, unconfirmed: matches!(error, Error::Broken(_)) })
        });
        let mut delivery = Delivery::default();
        for outcome in futures::future::join_all(outcomes).await {
            match outcome {
                Ok(pane) => delivery.sent.push(pane),
                Err(undelivered) => delivery.refused.push(undelivered),
            }
        }
        Ok(delivery)
    }

    fn admit(&self, input: Input) -> Result<crew_terminal::Input, Refusal> {
        rules::may_delegate(self.who.caller(), &self.settings)?;
        Ok(match input {
            Input::Message(message) if message.len() > MAX_TASK_BYTES => return Err(Refusal::task_too_long()),
            Input::Message(message) => crew_terminal::Input::Message(message),
            Input::Keys(keys) if keys.len() > MAX_KEYS => {
                return Err(Refusal::invalid(format!("Give at most {MAX_KEYS} keys. Send text as a message.")));
            }
            Input::Keys(keys) => crew_terminal::Input::Keys(
                keys.iter().map(|key| key.parse()).collect::<Result<_, _>>().map_err(refusal)?,
            ),
            Input::Nothing => crew_terminal::Input::Nothing,
        })
    }
}
