//! Telling a watcher of every change to any job, as it happens.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use crew_api::{Error, Notice};
use crew_core::{Job, JobId, Record};
use jiff::Timestamp;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::TryRecvError;
use tokio::time::sleep;

use super::watch::time_left;
use crate::daemon::Daemon;
use crate::server::Notices;

/// Changes go out no more often than this.
const PACE: Duration = Duration::from_millis(40);
const MAX_LATEST: u32 = 1000;

pub(super) async fn feed(daemon: &Daemon, latest: u32, mut notices: Notices<'_>) -> Result<Infallible, Error> {
    let mut panes = daemon.pool.panes_changed.subscribe();
    // A watcher that falls too far behind starts again.
    loop {
        let (mut changes, mut told_at) = (daemon.store.changes.subscribe(), Timestamp::now());
        let mut jobs = daemon.recent(None, latest.min(MAX_LATEST))?;
        jobs.reverse();
        notices.send(Notice::Snapshot(daemon.summaries(&jobs)?)).await?;
        loop {
            // A job stalls by saying nothing, so no write tells of it.
            let stalls = |job: &Record| Some(job.stalls_at()).filter(|moment| *moment > told_at);
            let next_stall = daemon.live.borrow().values().filter_map(|live| stalls(&live.record)).min();
            let first = tokio::select! {
                news = changes.recv() => match news {
                    Ok(job) => Some(job),
                    Err(_) => break,
                },
                () = sleep(time_left(next_stall)) => None,
                _ = panes.changed() => {
                    notices.send(Notice::Panes).await?;
                    continue;
                }
            };
            let Some(mut ids) = waiting(&mut changes) else { break };
            ids.extend(first);
            let now = Timestamp::now();
            let has_stalled = |job: &&Record| stalls(job).is_some_and(|moment| moment <= now);
            ids.extend(
                daemon.live.borrow().values().map(|live| &live.record).filter(has_stalled).map(|job| job.id.clone()),
            );
            told_at = now;
            let Some(jobs) = ids.iter().map(|job| summary(daemon, job, now)).collect() else {
                sleep(PACE).await;
                break;
            };
            notices.send(Notice::Jobs(jobs)).await?;
            sleep(PACE).await;
        }
    }
}

/// The jobs that have changed meanwhile. `None` when some were missed.
fn waiting(changes: &mut Receiver<JobId>) -> Option<BTreeSet<JobId>> {
    let mut jobs = BTreeSet::new();
    loop {
        match changes.try_recv() {
            Ok(job) => _ = jobs.insert(job),
            Err(TryRecvError::Empty) => return Some(jobs),
            Err(_) => return None,
        }
    }
}

/// `None` for a job that has been deleted, or whose write was rolled back. Only a snapshot can say so.
fn summary(daemon: &Daemon, job: &JobId, now: Timestamp) -> Option<Job> {
    let live = daemon.live.borrow().get(job).map(|live| live.record.summary(now));
    live.or_else(|| Some(daemon.store.find(job.as_str()).ok()?.summary(now)))
}
