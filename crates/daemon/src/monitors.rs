//! The daemon's file in `status.d`, which the status line and outside monitors read instead of calling the daemon.

use std::rc::Rc;
use std::time::Duration;

use crew_api::{Error, Home, RECENT_JOBS_SPAN};
use crew_core::{Job, Record};
use jiff::Timestamp;
use serde::Serialize;

use crate::daemon::Daemon;

/// Between two writes, however fast events come.
const PAUSE: Duration = Duration::from_millis(500);
/// While jobs are silent: their liveness changes, and monitors pass over a file that is not fresh.
const REFRESH: Duration = Duration::from_secs(30);
const MAX_ENDED: u32 = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shard {
    updated_at: Timestamp,
    writer: String,
    /// Oldest first.
    jobs: Vec<Row>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    #[serde(flatten)]
    job: Job,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity_last_event_at: Option<Timestamp>,
}

/// Keeps the file up to date until the daemon exits, and then removes it.
pub(crate) async fn run(daemon: Rc<Daemon>) {
    let mut was_failing = false;
    loop {
        // Jobs matter more than their display, so a failure is only logged, and once.
        let failure = write(&daemon).await.err();
        if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
            crate::log(format_args!("cannot write the status file: {error}"));
        }
        was_failing = failure.is_some();
        if daemon.exit.run_until_cancelled(next_change(&daemon)).await.is_none() {
            return clear(&daemon.home);
        }
    }
}

async fn next_change(daemon: &Daemon) {
    tokio::time::sleep(PAUSE).await;
    let changed = daemon.store.jobs_changed.notified();
    if daemon.live.borrow().is_empty() {
        changed.await;
    } else {
        _ = tokio::time::timeout(REFRESH, changed).await;
    }
}

async fn write(daemon: &Daemon) -> Result<(), Error> {
    let now = Timestamp::now();
    let is_recent = |job: &&Record| job.progress.ended_at.is_none_or(|end| now.duration_since(end) < RECENT_JOBS_SPAN);
    let row = |job: &Record| Row { job: job.summary(now), activity_last_event_at: job.progress.last_event_at };
    let jobs = daemon.recent(None, MAX_ENDED)?.iter().filter(is_recent).map(row).collect();

    let path = daemon.home.status_file(std::process::id());
    let writer = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let folder = daemon.home.status_folder();
    let save = move || {
        crew_platform::create_private_dir(&folder)?;
        crew_platform::write_atomically(&path, &serde_json::to_vec(&Shard { updated_at: now, writer, jobs })?)
    };
    Ok(crew_api::blocking(save).await??)
}

/// Removes what any daemon has written, or left half written. Only the holder of the daemon's lock may call it.
pub(crate) fn clear(home: &Home) {
    for entry in fs_err::read_dir(home.status_folder()).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.starts_with("daemon-") || name.starts_with(".tmp")) {
            _ = fs_err::remove_file(entry.path());
        }
    }
}
