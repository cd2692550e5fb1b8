//! Lists and figures.

use crew_api::{DaemonStatus, Error, Listing};
use crew_core::Record;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::caller::Identity;
use crate::daemon::Daemon;

pub(super) fn jobs(daemon: &Daemon, who: &Identity, all: bool, limit: u32) -> Result<Listing, Error> {
    let now = Timestamp::now();
    let scope = who.get_read_scope()?;
    let own_job = who.caller().job();
    let owner = who.session().filter(|_| !all);
    let is_listed = |job: &Record| match own_job {
        Some(own_job) => job.is_below(own_job) || (all && scope.contains(job)),
        None => owner.is_none_or(|owner| job.plan.owner.as_deref() == Some(owner)),
    };

    let ended = match own_job {
        Some(own_job) => daemon.store.list_ended_descendants(own_job.conversation(), all, limit)?,
        None => daemon.store.latest_ended(owner, limit)?,
    };
    let mut jobs: Vec<_> = ended.iter().map(|job| job.summary(now)).collect();
    let mut locks = Vec::new();
    for live in daemon.live.borrow_mut().values_mut().filter(|live| scope.contains(&live.record)) {
        locks.extend(live.record.plan.holds_lock.then(|| live.record.holder()));
        if is_listed(&live.record) {
            jobs.push(live.record.summary(now));
            if live.record.plan.owner.as_deref() == who.session() {
                live.asked_after_at = Instant::now();
            }
        }
    }
    jobs.sort_by_key(|job| std::cmp::Reverse(job.started_at));
    Ok(Listing { jobs, locks })
}

pub(super) fn daemon(daemon: &Daemon) -> DaemonStatus {
    DaemonStatus {
        pid: std::process::id(),
        version: daemon.build.version.clone(),
        program: daemon.build.path.clone(),
        started_at: daemon.started_at,
        running_jobs: daemon.live.borrow().len(),
        runners: daemon.pool.all().iter().filter_map(|runner| runner.pid.get()).collect(),
        panes: daemon.pool.panes().len(),
    }
}
