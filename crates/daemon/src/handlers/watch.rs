//! Waiting for jobs and following their events.

use std::time::Duration;

use crew_api::{Error, Notice};
use crew_core::{Event, Job, JobId, Record, Status, text};
use futures::future::select_all;
use jiff::Timestamp;
use tokio::sync::watch::Receiver;

use crate::daemon::Daemon;
use crate::server::Notices;

/// A request that names more is rejected before any job is read.
pub(crate) const MAX_WAIT_JOBS: usize = 1000;
/// Progress goes out no more often than this.
const PACE: Duration = Duration::from_millis(80);
/// And at least this often, which shows a stall and keeps a host's idle timer from running out.
const HEARTBEAT: Duration = Duration::from_secs(5);
const PAGE: u32 = 256;

pub(super) async fn wait(
    daemon: &Daemon,
    named: &[String],
    all: bool,
    until: Option<Timestamp>,
    mut notices: Option<Notices<'_>>,
) -> Result<Vec<Job>, Error> {
    if !(1..=MAX_WAIT_JOBS).contains(&named.len()) {
        return Err(Error::invalid(format!("Name from 1 to {MAX_WAIT_JOBS} jobs.")));
    }
    let ids = named.iter().map(|job| Ok(daemon.job(job)?.id)).collect::<Result<Vec<_>, Error>>()?;
    let mut reported = vec![None; ids.len()];
    loop {
        let mut running: Vec<_> = ids.iter().filter_map(|id| daemon.watch(id)).collect();
        let needs_input = running.iter().any(|job| *job.borrow() == Status::NeedsInput);
        let enough_ended = if all { running.is_empty() } else { running.len() < ids.len() };
        let time_left = time_left(until);
        if needs_input || enough_ended || time_left.is_zero() {
            return ids.iter().map(|id| daemon.view(&daemon.job(id.as_str())?)).collect();
        }
        if let Some(fault) = daemon.store_fault.borrow().clone() {
            let ids = ids.iter().map(JobId::as_str).collect::<Vec<_>>().join(", ");
            return Err(Error::Broken(format!("{fault} Then wait again for {}.", text::preview(&ids, 400))));
        }
        if let Some(notices) = &mut notices {
            for job in news(daemon, &ids, &mut reported) {
                notices.send(Notice::Progress(Box::new(job))).await?;
            }
        }
        let mut moving = running.clone();
        let settles = select_all(running.iter_mut().map(|job| Box::pin(stops_running(job))));
        let moves = async {
            tokio::time::sleep(PACE).await;
            _ = select_all(moving.iter_mut().map(|job| Box::pin(job.changed()))).await;
        };
        tokio::select! {
            _ = settles => {}
            () = moves => {}
            () = tokio::time::sleep(time_left.min(HEARTBEAT)) => reported.fill(None),
        }
    }
}

/// The running jobs that have had events since they were last reported.
fn news(daemon: &Daemon, ids: &[JobId], reported: &mut [Option<u64>]) -> Vec<Job> {
    let live = daemon.live.borrow();
    let jobs = ids.iter().zip(reported).filter_map(|(id, reported)| {
        let job = &live.get(id)?.record;
        (reported.replace(job.progress.last_seq) != Some(job.progress.last_seq)).then_some(job)
    });
    jobs.map(|job| job.summary(Timestamp::now())).collect()
}

async fn stops_running(job: &mut Receiver<Status>) {
    _ = job.wait_for(|status| *status != Status::Running).await;
}

pub(super) async fn events(
    daemon: &Daemon,
    job: &str,
    mut after: u64,
    until: Option<Timestamp>,
    mut notices: Notices<'_>,
) -> Result<Job, Error> {
    let id = daemon.job(job)?.id;
    loop {
        let changes = daemon.watch(&id);
        let page = daemon.store.events_after(&id, after, PAGE)?;
        let is_full = page.len() == PAGE as usize;
        if let Some(last) = page.last() {
            after = last.seq;
            notices.send(Notice::Events(page)).await?;
        }
        if is_full {
            tokio::task::yield_now().await;
            continue;
        }
        match (changes, time_left(until)) {
            (Some(mut changes), time_left) if !time_left.is_zero() => {
                _ = tokio::time::timeout(time_left, changes.changed()).await
            }
            _ => return Ok(daemon.job(id.as_str())?.summary(Timestamp::now())),
        }
    }
}

pub(super) fn last_events(daemon: &Daemon, job: &str, count: usize) -> Result<Vec<Event>, Error> {
    let Record { id, progress, .. } = daemon.job(job)?;
    Ok(daemon.store.events_until(&id, progress.last_seq, count.min(PAGE as usize))?.0)
}

pub(super) fn time_left(until: Option<Timestamp>) -> Duration {
    until
        .map_or(Duration::from_hours(24), |until| until.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}
