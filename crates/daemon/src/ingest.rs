//! Storing what runners report, many reports to a transaction, and acting on it only once it is stored.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use crew_api::Error;
use crew_core::fork::Carrier;
use crew_core::{Ending, Event, EventKind, JobId, Record, Status, StopCause};
use crew_runner::protocol::{Claim, Entry, Order, Report};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::attempts::Briefing;
use crate::daemon::Daemon;
use crate::pool::{Inbound, Runner};
use crate::store::Survives;

pub(crate) const BATCH: usize = 512;

/// A job as one batch leaves it, with the briefing for its next attempt if one is due.
struct Changed {
    record: Record,
    next_attempt: Option<Briefing>,
}

pub(crate) async fn run(daemon: Rc<Daemon>, mut inbound: mpsc::Receiver<(Rc<Runner>, Inbound)>) {
    let mut batch = Vec::new();
    while inbound.recv_many(&mut batch, BATCH).await > 0 {
        // Runners keep what has not been stored, so waiting for the disk loses nothing.
        let changed = loop {
            match daemon.store_batch(&batch) {
                Ok(changed) => break changed,
                Err(error) => daemon.report_fault(error),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        daemon.store_fault.take();
        daemon.publish(batch.drain(..), changed);
        tokio::task::yield_now().await;
    }
}

impl Daemon {
    fn store_batch(&self, batch: &[(Rc<Runner>, Inbound)]) -> Result<BTreeMap<JobId, Changed>, Error> {
        let is_progress = |inbound: &Inbound| match inbound {
            Inbound::Entry(Entry { report: Report::Event { event, .. }, .. }) => {
                !matches!(event.kind, EventKind::Ended(_))
            }
            Inbound::Entry(Entry { report: Report::Settled { .. }, .. }) | Inbound::Lost(_) => false,
            Inbound::Entry(_) => true,
        };
        let survives =
            if batch.iter().all(|(_, inbound)| is_progress(inbound)) { Survives::Crash } else { Survives::PowerLoss };
        let live = self.live.borrow();
        self.store.write(survives, || {
            let mut changed = BTreeMap::new();
            for (runner, inbound) in batch {
                let (named, lost) = match inbound {
                    Inbound::Entry(Entry { report: Report::Event { job, .. }, .. }) => (live.get(job), None),
                    Inbound::Entry(Entry {
                        report: Report::Settled { worktree, settlement, outcome: Ok(_), .. },
                        ..
                    }) => {
                        self.store.settle(worktree, *settlement)?;
                        continue;
                    }
                    Inbound::Entry(_) => continue,
                    Inbound::Lost(_) => (None, Some(live.values())),
                };
                for job in
                    named.into_iter().chain(lost.into_iter().flatten()).filter(|job| Rc::ptr_eq(&job.runner, runner))
                {
                    let unchanged = || Changed { record: job.record.clone(), next_attempt: None };
                    self.store_one(
                        changed.entry(job.record.id.clone()).or_insert_with(unchanged),
                        &job.claim,
                        inbound,
                    )?;
                }
            }
            changed.values().try_for_each(|job| self.store.update(&job.record))?;
            Ok(changed)
        })
    }

    fn store_one(&self, job: &mut Changed, claim: &Claim, inbound: &Inbound) -> Result<(), Error> {
        if job.next_attempt.is_some() || job.record.status().has_ended() {
            return Ok(());
        }
        match inbound {
            // A runner repeats what an earlier daemon stored and did not live to acknowledge.
            Inbound::Entry(Entry { report: Report::Event { event, .. }, .. })
                if event.seq > job.record.progress.last_seq =>
            {
                self.record(&mut job.record, event.clone())?;
                if job.record.status().has_ended() {
                    job.next_attempt = self.prepare_retry(&mut job.record, claim)?;
                }
                Ok(())
            }
            Inbound::Entry(_) => Ok(()),
            Inbound::Lost(cause) => self.interrupt(&mut job.record, cause),
        }
    }

    fn prepare_retry(&self, job: &mut Record, claim: &Claim) -> Result<Option<Briefing>, Error> {
        let Some((target, (launch, hub))) = self.successor(job, &claim.environment) else { return Ok(None) };
        let (prompt, trimmed) = self.handover(job, &self.store.task(&job.id)?, &launch)?;
        let cause = job.progress.ending.as_ref().and_then(|ending| ending.failure.as_ref()).map(|failure| failure.kind);
        let note = match cause.filter(|_| target != job.plan.target) {
            Some(kind) => format!("{} failed ({kind}), and {target} took over with its transcript.", job.plan.target),
            None if job.progress.original.is_some() => {
                "The worker could not copy the session, and was given the transcript instead.".to_owned()
            }
            None => "The worker could not resume its session, and was given the transcript instead.".to_owned(),
        };
        job.retry_on(target);
        job.progress.hub = hub;
        self.store.set_result(&job.id, None)?;
        self.note_handover(job, note, trimmed)?;
        Ok(Some(Briefing { launch, prompt, instructions: self.store.instructions(job.conversation())? }))
    }

    pub(crate) fn note_handover(&self, job: &mut Record, mut text: String, trimmed: bool) -> Result<(), Error> {
        if trimmed {
            text.push_str(" The transcript was trimmed to fit.");
        }
        if let Some(fork) = &mut job.progress.fork {
            (fork.by, fork.trimmed) = (Carrier::Transcript, trimmed);
        }
        self.record_own(job, EventKind::Note { text })
    }

    /// Ends a job that no runner has. It is never run again unasked.
    pub(crate) fn interrupt(&self, job: &mut Record, cause: &str) -> Result<(), Error> {
        let mut ending = job.progress.stopping.map_or_else(|| Ending::interrupted(cause), Ending::stopped);
        if let Some((failure, pane)) = ending.failure.as_mut().zip(job.plan.pane.as_ref()) {
            failure.message = format!("{cause}, and {pane} with it. Seat a new pane.");
        }
        self.record_own(job, EventKind::Ended(Box::new(ending)))
    }

    /// Only while no runner is numbering the job's events.
    pub(crate) fn record_own(&self, job: &mut Record, kind: EventKind) -> Result<(), Error> {
        self.record(job, Event { seq: job.progress.last_seq + 1, at: Timestamp::now(), kind })
    }

    fn record(&self, job: &mut Record, mut event: Event) -> Result<(), Error> {
        if let EventKind::Ended(ending) = &mut event.kind {
            self.store.set_result(&job.id, ending.answer.take().as_deref())?;
        }
        job.apply(&event);
        self.store.append(&job.id, &event)
    }

    fn publish(&self, batch: impl Iterator<Item = (Rc<Runner>, Inbound)>, changed: BTreeMap<JobId, Changed>) {
        let mut stored: Vec<(Rc<Runner>, u64)> = Vec::new();
        let mut has_lost_jobs = false;
        for (runner, inbound) in batch {
            let Inbound::Entry(Entry { number, report }) = inbound else {
                has_lost_jobs |= self.live.borrow().values().any(|job| Rc::ptr_eq(&job.runner, &runner));
                self.pool.remove(&runner);
                self.stirred.notify_one();
                continue;
            };
            if can_wait(number, &report) {
                continue;
            }
            if let Some(ticket) = report.ticket() {
                runner.deliver(ticket, report);
                self.stirred.notify_one();
            }
            stored.pop_if(|(last, _)| Rc::ptr_eq(last, &runner));
            stored.push((runner, number));
        }
        let running = self.live.borrow().len().try_into().unwrap_or(u32::MAX);
        // Before any next attempt, which may go to the runner that still holds the last one.
        for (runner, through) in stored {
            runner.send(Order::Stored { through, running });
        }
        for job in changed.into_values() {
            self.publish_one(job);
        }
        if has_lost_jobs {
            self.recover_drivers();
        }
    }

    fn publish_one(&self, Changed { record, next_attempt }: Changed) {
        let (tree, timed_out) = (record.tree().clone(), (record.status() == Status::Timeout).then(|| record.clone()));
        let is_over_budget =
            record.plan.token_limit.is_some_and(|limit| self.store.tree_use(&tree).is_ok_and(|(_, used)| used > limit));
        let mut live = self.live.borrow_mut();
        let Some(job) = live.get_mut(&record.id) else { return };
        if record.status().has_ended() || next_attempt.is_some() {
            job.runner.used_at.set(Instant::now());
            self.stirred.notify_one();
        }
        if let Some(briefing) = next_attempt {
            job.claim.attempt = record.progress.attempts.len();
            job.runner = self.assign(&record, job.claim.clone(), briefing);
        }
        if record.status().has_ended() {
            live.remove(&record.id);
        } else {
            job.replace(record);
        }
        drop(live);
        let stopped = match timed_out {
            _ if is_over_budget => self.stop_all(|job| *job.tree() == tree, StopCause::Budget),
            Some(job) => self.stop_tree(&job, StopCause::Cancelled),
            None => return,
        };
        if let Err(error) = stopped {
            crate::log(error);
        }
    }

    pub(crate) fn recover_drivers(&self) {
        let (folder, live): (_, Vec<_>) = (self.home.drivers(), self.live.borrow().keys().cloned().collect());
        tokio::task::spawn_blocking(move || crew_drivers::recover(&folder, &live));
    }

    fn report_fault(&self, error: Error) {
        if self.store_fault.replace(Some(error.clone())).is_none() {
            crate::log(error);
        }
        for job in self.live.borrow().values() {
            job.changes.send_modify(|_| {});
        }
    }
}

/// Whether the runner need not be woken to hear that this is stored. Word of a later entry covers it, and a job's last
/// entry is never its text.
fn can_wait(number: u64, report: &Report) -> bool {
    let Report::Event { event, .. } = report else { return false };
    let is_small_piece =
        matches!(&event.kind, EventKind::Text { text } | EventKind::Thought { text } if text.len() < 1024);
    is_small_piece && !number.is_multiple_of(64)
}
