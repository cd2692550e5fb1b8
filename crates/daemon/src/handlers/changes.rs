//! A job's changes: finding them for a diff, and applying or discarding its worktree.

use crew_api::{Applied, Error, Snapshots};
use crew_core::admission;
use crew_core::{Environment, JobId, Record, Settlement, Status};
use crew_runner::protocol::{Order, Report};

use crate::caller::Identity;
use crate::daemon::Daemon;

pub(super) fn snapshots(daemon: &Daemon, job: &str) -> Result<Snapshots, Error> {
    let job = daemon.job(job)?;
    let ending = job.progress.ending.as_ref();
    let Some(before) = job.progress.baseline.clone().filter(|baseline| !baseline.is_null()) else {
        let message = match ending.map(|ending| &ending.changes) {
            Some(Ok(_)) => format!("{} has no changes, because nothing ran.", job.id),
            Some(Err(reason)) => format!("The changes of {} are not known: {reason}", job.id),
            None => format!("The changes of {} are not known: it has not begun yet", job.id),
        };
        return Err(crew_core::Refusal::unavailable(message).into());
    };
    let worktree = job.plan.isolation.map(|_| job.conversation().clone());
    // Applying brings the earlier turns' work too, so the diff of a worktree begins where its unapplied work does.
    let turns =
        worktree.as_ref().map(|name| daemon.store.conversation(name, u32::MAX)).transpose()?.unwrap_or_default();
    let unapplied = turns.into_iter().rev().filter(|turn| turn.progress.settlement.is_none() && turn.turn <= job.turn);
    let before =
        unapplied.filter_map(|turn| turn.progress.baseline).find(|baseline| !baseline.is_null()).unwrap_or(before);
    Ok(Snapshots { before, after: ending.and_then(|ending| ending.snapshot.clone()), worktree })
}

pub(super) async fn settle(
    daemon: &Daemon,
    who: &Identity,
    job: &str,
    settlement: Settlement,
    sent: Environment,
) -> Result<Applied, Error> {
    let mut named = daemon.job(job)?;
    let name = named.conversation().clone();
    // It may have made a new worktree, and have died before it could say so.
    if named.status() == Status::Interrupted && daemon.has_worktree(&name)? {
        named.progress.settlement = None;
    }
    let turns = daemon.store.conversation(&name, u32::MAX)?;
    let mut others: Vec<_> = daemon.live.borrow().values().map(|live| live.record.clone()).collect();
    for guest in turns.first().iter().flat_map(|last| &last.progress.guests) {
        others.extend(daemon.store.conversation(guest, 1)?.into_iter().filter(|guest| guest.status().has_ended()));
    }
    let settings = daemon.settings()?;
    admission::may_settle(&named, &turns, settlement, who.caller(), &settings, &daemon.folder, &others)?;
    // A job that was given a part of a repository may have changed the rest of its copy too.
    let root = named.plan.cwd.ancestors().find(|folder| folder.join(".git").exists());
    let whole_repository = root
        .is_some_and(|root| admission::may_apply_in(root, who.caller(), &settings, &daemon.folder, &others).is_ok());
    let environment = who.environment(sent, daemon)?;
    let _settling = Settling::begin(daemon, named, settlement)?;

    // This closes a warm agent that was started in the worktree.
    let runner = daemon.pool.runner_for("", Some((name.as_str(), "settling")));
    let reply = runner
        .request(|ticket| Order::Settle { ticket, worktree: name.clone(), settlement, environment, whole_repository })
        .await;
    runner.close();
    let Some(Report::Settled { outcome, .. }) = reply else {
        return Err(Error::broken(
            "The runner died meanwhile. Look at the working tree with `git status`, and try again.",
        ));
    };
    outcome.map_err(Error::Refused)
}

/// While it lasts, admission sees the job as running, and as a writer in the caller's folder if it is being applied.
struct Settling<'a>(&'a Daemon, JobId);

impl<'a> Settling<'a> {
    fn begin(daemon: &'a Daemon, mut job: Record, settlement: Settlement) -> Result<Self, Error> {
        if daemon.settling.borrow().iter().any(|other| other.conversation() == job.conversation()) {
            return Err(Error::invalid(format!("The worktree of {} is being applied or discarded already.", job.id)));
        }
        (job.plan.isolation, job.progress.folder, job.plan.holds_lock) =
            (None, None, settlement == Settlement::Applied);
        for live in daemon.live.borrow_mut().values_mut().filter(|_| job.plan.holds_lock) {
            if live.record.note_if_sharing(&job) {
                daemon.store.update(&live.record)?;
            }
        }
        let id = job.id.clone();
        daemon.settling.borrow_mut().push(job);
        Ok(Self(daemon, id))
    }
}

impl Drop for Settling<'_> {
    fn drop(&mut self) {
        self.0.settling.borrow_mut().retain(|job| job.id != self.1);
    }
}
