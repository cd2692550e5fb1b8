//! Becoming the one daemon, and picking up where the last one stopped.

use std::cell::{Cell, RefCell};
use std::fs::{File, TryLockError};
use std::rc::Rc;
use std::time::Duration;

use crew_api::{Build, Error, Home};
use crew_core::{Ending, ErrorKind, EventKind, Failure, Progress, Record, Status};
use crew_platform::Listener;
use crew_runner::protocol::Order;
use jiff::Timestamp;
use tokio::sync::{Mutex, Notify, mpsc};
use tokio_util::sync::CancellationToken;

use crate::daemon::{Daemon, Live};
use crate::pool::{Line, Pool};
use crate::store::{Store, Survives};
use crate::{housekeeping, ingest, monitors, server};

/// Serves until the daemon is idle, stopped or succeeded. Returns at once if another daemon is serving.
pub async fn run(home: Home) -> Result<(), Error> {
    let started = start(home).await;
    crew_api::announce(started.as_ref().map(drop));
    let Some((daemon, listeners, lock)) = started? else { return Ok(()) };
    let status_file = tokio::task::spawn_local(monitors::run(daemon.clone()));
    let serving = futures::future::join_all(listeners.iter().map(|listener| server::serve(&daemon, listener)));
    daemon.exit.run_until_cancelled(serving).await;
    // The sockets go first, or this daemon might remove its successor's. The lock is held to the very end of
    // the process, so that no successor reads the store while this one can still write to it.
    drop(listeners);
    _ = status_file.await;
    std::mem::forget(lock);
    _ = tokio::time::timeout(Duration::from_secs(10), daemon.pool.flush()).await;
    Ok(())
}

async fn start(home: Home) -> Result<Option<(Rc<Daemon>, [Listener; 2], File)>, Error> {
    home.create_state()?;
    let Some(lock) = take_lock(&home).await? else { return Ok(None) };
    monitors::clear(&home);
    crew_api::proof::remove_stale_proofs(&home);
    let build = Build::own()?;
    build.enrol(&home)?;
    crew_platform::write_atomically(&home.daemon_pid_file(), std::process::id().to_string().as_bytes())?;

    let (inbound, reports) = mpsc::channel(ingest::BATCH);
    let daemon = Rc::new(Daemon {
        store: Store::open(&home.state().join("crew.db"))?,
        pool: Pool::new(home.clone(), build.clone(), inbound),
        folder: crew_platform::real_path(home.folder()),
        home,
        build,
        started_at: Timestamp::now(),
        live: RefCell::default(),
        store_fault: RefCell::default(),
        settling: RefCell::default(),
        web_turn: Mutex::default(),
        open_calls: Cell::default(),
        stirred: Notify::new(),
        exit: CancellationToken::new(),
    });
    reattach(&daemon).await?;
    tokio::task::spawn_local(ingest::run(daemon.clone(), reports));
    tokio::task::spawn_local(housekeeping::run(daemon.clone()));
    let listeners = [Listener::bind(&daemon.home.socket())?, Listener::bind(&daemon.home.public_socket())?];
    Ok(Some((daemon, listeners, lock)))
}

/// `None` when another daemon is serving. One that holds the lock and does not answer is starting or exiting.
async fn take_lock(home: &Home) -> Result<Option<File>, Error> {
    let lock = fs_err::File::create(home.daemon_lock_file())?.into_file();
    for _ in 0..6000 {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) if crew_platform::connect(&home.socket()).await.is_ok() => return Ok(None),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(5)).await,
        }
    }
    let remedy = format!("End the process named in {}, and try again", home.daemon_pid_file().display());
    Err(Error::Broken(format!("Another daemon holds the lock and does not answer. {remedy}.")))
}

/// Every unfinished job is either claimed by a living runner, or interrupted.
async fn reattach(daemon: &Daemon) -> Result<(), Error> {
    let folders = [daemon.home.runners(), daemon.home.panes()];
    let mut greetings = Vec::new();
    for folder in &folders {
        greetings.extend(fs_err::read_dir(folder)?.flatten().filter_map(|socket| {
            let pid = socket.file_name().to_str()?.parse().ok()?;
            Some(async move { Line::open(folder, pid).await.map_err(|_| socket.path()) })
        }));
    }
    let greetings = futures::future::join_all(greetings).await;
    let dead_sockets: Vec<_> = greetings.iter().filter_map(|greeting| greeting.as_ref().err().cloned()).collect();
    let mut claims = Vec::new();
    for (line, greeting) in greetings.into_iter().flatten() {
        let runner = daemon.pool.adopt(greeting.key, greeting.seat, line);
        claims.extend(greeting.claims.into_iter().map(|claim| (claim, runner.clone())));
    }

    let panes = daemon.pool.panes();
    for entry in fs_err::read_dir(daemon.home.panes())?.flatten() {
        // The folder of a pane that died while no daemon was there. A socket is no folder, and stays.
        if panes.iter().all(|(seat, _)| entry.file_name() != seat.id.as_str()) && entry.path().is_dir() {
            _ = fs_err::remove_dir_all(entry.path());
        }
    }

    for job in claims.iter().filter_map(|(claim, _)| claim.record.as_deref()) {
        restore_if_lost(&daemon.store, job)?;
    }
    for mut job in daemon.store.unfinished()? {
        let is_current =
            |claim: &crew_runner::protocol::Claim| claim.job == job.id && claim.attempt == job.progress.attempts.len();
        if let Some(place) = claims.iter().position(|(claim, _)| is_current(claim)) {
            let (claim, runner) = claims.swap_remove(place);
            if let Some(cause) = job.progress.stopping {
                runner.send(Order::Stop { job: job.id.clone(), cause });
            }
            daemon.live.borrow_mut().insert(job.id.clone(), Live::new(job, claim, runner));
        } else {
            daemon.store.write(Survives::Crash, || {
                // A runner that dies leaves its socket. With none left, no runner can have had the job in silence.
                daemon.end_unclaimed(&mut job, dead_sockets.is_empty())?;
                daemon.store.update(&job)
            })?;
        }
    }
    // Only now, so that the next daemon sees them too if this one dies first.
    for socket in dead_sockets {
        _ = fs_err::remove_file(socket);
    }
    daemon.recover_drivers();
    Ok(())
}

impl Daemon {
    fn end_unclaimed(&self, job: &mut Record, has_lost_no_runner: bool) -> Result<(), Error> {
        let Progress { last_seq, session, stopping, .. } = &job.progress;
        // The daemon's one event before it hands a job on is the note that a later turn has no session to resume.
        let own_events = u64::from(job.turn > 1 && session.is_none());
        let has_no_trace = *last_seq <= own_events && stopping.is_none();
        let has_its_pane = self.pool.panes().iter().any(|(seat, _)| job.plan.pane.as_ref() == Some(&seat.id));
        if let Some(cause) = stopping.filter(|_| has_its_pane) {
            return self.record_own(job, EventKind::Ended(Box::new(Ending::stopped(cause))));
        }
        if has_its_pane && !has_no_trace {
            let pane = job.plan.pane.as_deref().unwrap_or_default();
            let failure =
                Failure::new(ErrorKind::Crashed, "The job's end is not in the store, and its task may have run");
            let failure = failure.remedy(format!("Look at {pane} before you send it again."));
            let ending = Ending::new(Status::Interrupted, "interrupted", Some(failure));
            return self.record_own(job, EventKind::Ended(Box::new(ending)));
        }
        if !(has_no_trace && (has_lost_no_runner || has_its_pane)) {
            return self.interrupt(job, "The job's runner was gone when the daemon started");
        }
        let remedy = if job.plan.pane.is_some() { "Send the task again." } else { "Continue the job to run it." };
        let failure =
            Failure::new(ErrorKind::Crashed, "The daemon died before it had handed the job on, so nothing ran");
        let ending = Ending::new(Status::Interrupted, "interrupted", Some(failure.remedy(remedy)));
        self.record_own(job, EventKind::Ended(Box::new(Ending { changes: Ok(Vec::new()), ..ending })))
    }
}

/// The store has been replaced while the job ran, with a backup or with nothing.
fn restore_if_lost(store: &Store, job: &Record) -> Result<(), Error> {
    match store.find(job.id.as_str()) {
        Err(Error::Refused(_)) => {}
        Ok(stored) if stored.progress.attempts.len() < job.progress.attempts.len() => {
            return store.write(Survives::PowerLoss, || store.update(job));
        }
        found => return found.map(drop),
    }
    let mut job = job.clone();
    // Another worker would get only the start of the task.
    (job.plan.escalation, job.plan.failover) = (Vec::new(), Vec::new());
    let note = "The store was replaced while this job ran, so its earlier events are lost, with its persona's text and all \
        but the start of its task. No other worker takes it over.";
    job.progress.notes.push(note.to_owned());
    store.write(Survives::PowerLoss, || store.insert(&job, job.id.as_str(), &job.task_preview))
}
