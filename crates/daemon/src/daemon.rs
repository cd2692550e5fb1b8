//! What a daemon holds in memory. All of it can be rebuilt from the store and the runners.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use crew_api::{Build, Error, Home};
use crew_core::{Job, JobId, Record, Settings, Status, StopCause};
use crew_runner::protocol::{Claim, Order};
use jiff::Timestamp;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::pool::{Pool, Runner};
use crate::store::{Note, Store, Survives};

pub(crate) struct Daemon {
    pub(crate) home: Home,
    /// The real path of crew's folder.
    pub(crate) folder: PathBuf,
    pub(crate) build: Build,
    pub(crate) started_at: Timestamp,
    pub(crate) store: Store,
    pub(crate) pool: Pool,
    /// Every job that has not ended. A record changes here only after the change is stored.
    pub(crate) live: RefCell<BTreeMap<JobId, Live>>,
    /// Set while the runners' reports cannot be stored, so that waiting callers hear why nothing moves.
    pub(crate) store_fault: RefCell<Option<Error>>,
    /// The jobs whose worktree is being applied or discarded, each as the writer that it is meanwhile.
    pub(crate) settling: RefCell<Vec<Record>>,
    /// Held while the dashboard's server is told something, so that only one is ever started.
    pub(crate) web_turn: Mutex<()>,
    pub(crate) open_calls: Cell<usize>,
    /// Wakes the housekeeping: a job, a call or a runner has come or gone.
    pub(crate) stirred: Notify,
    pub(crate) exit: CancellationToken,
}

pub(crate) struct Live {
    pub(crate) record: Record,
    pub(crate) claim: Claim,
    pub(crate) runner: Rc<Runner>,
    /// Sent on every change, and dropped when the job ends.
    pub(crate) changes: watch::Sender<Status>,
    /// For the lease.
    pub(crate) asked_after_at: Instant,
}

impl Live {
    pub(crate) fn new(record: Record, claim: Claim, runner: Rc<Runner>) -> Self {
        Self { changes: watch::Sender::new(record.status()), record, claim, runner, asked_after_at: Instant::now() }
    }

    pub(crate) fn replace(&mut self, record: Record) {
        self.changes.send_replace(record.status());
        self.record = record;
    }
}

impl Daemon {
    /// The person's settings, with their paths made real.
    pub(crate) fn settings(&self) -> Result<Settings, Error> {
        let mut settings = self.home.settings()?;
        for path in settings.allowed_roots.iter_mut().chain(&mut settings.writable_paths) {
            *path = crew_platform::real_path(&crew_platform::expand_home(path, std::env::home_dir().as_deref()));
        }
        Ok(settings)
    }

    /// The settings in force for a host session.
    pub(crate) fn settings_for(&self, session: Option<&str>) -> Result<Settings, Error> {
        let changes = session.map(|session| self.store.note(Note::Session, session)).transpose()?.flatten();
        Ok(crew_core::SessionSettings::over(changes.unwrap_or_default(), self.settings()?))
    }

    /// A job by its id or a prefix of it. Asking renews its lease.
    pub(crate) fn job(&self, typed: &str) -> Result<Record, Error> {
        let job = self.store.find(typed)?;
        if let Some(live) = self.live.borrow_mut().get_mut(&job.id) {
            live.asked_after_at = Instant::now();
        }
        Ok(job)
    }

    pub(crate) fn view(&self, job: &Record) -> Result<Job, Error> {
        Ok(Job { continued_by: self.next_turn(job)?, ..job.view(self.store.result(&job.id)?, Timestamp::now()) })
    }

    /// Each names its next turn, which may not be among them.
    pub(crate) fn summaries(&self, jobs: &[Record]) -> Result<Vec<Job>, Error> {
        let now = Timestamp::now();
        jobs.iter().map(|job| Ok(Job { continued_by: self.next_turn(job)?, ..job.summary(now) })).collect()
    }

    fn next_turn(&self, job: &Record) -> Result<Option<JobId>, Error> {
        if job.status().has_ended() { self.store.next_turn(job) } else { Ok(None) }
    }

    /// Every unfinished job and the `latest` others, oldest first, of one session or of all.
    pub(crate) fn recent(&self, owner: Option<&str>, latest: u32) -> Result<Vec<Record>, Error> {
        let mut jobs = self.store.latest_ended(owner, latest)?;
        let is_meant = |job: &&Record| owner.is_none() || job.plan.owner.as_deref() == owner;
        jobs.extend(self.live.borrow().values().map(|live| &live.record).filter(is_meant).cloned());
        jobs.sort_by_key(|job| job.started_at);
        Ok(jobs)
    }

    /// `None` for a job that has ended.
    pub(crate) fn watch(&self, job: &JobId) -> Option<watch::Receiver<Status>> {
        self.live.borrow().get(job).map(|live| live.changes.subscribe())
    }

    /// Stops a job and every job below it, and returns those that were still running.
    pub(crate) fn stop_tree(&self, root: &Record, cause: StopCause) -> Result<Vec<JobId>, Error> {
        self.stop_all(|job| job.id == root.id || job.is_below(root), cause)
    }

    pub(crate) fn stop_all(&self, is_meant: impl Fn(&Record) -> bool, cause: StopCause) -> Result<Vec<JobId>, Error> {
        let mut live = self.live.borrow_mut();
        let mut stopped = Vec::new();
        for live in live.values_mut().filter(|live| is_meant(&live.record)) {
            stopped.push(live.record.id.clone());
            if live.record.progress.stopping.is_none() {
                // The order goes out even when the disk is full: stopping work must always be possible.
                live.runner.send(Order::Stop { job: live.record.id.clone(), cause });
                live.record.progress.stopping = Some(cause);
            }
        }
        let save = || stopped.iter().filter_map(|id| live.get(id)).try_for_each(|live| self.store.update(&live.record));
        self.store.write(Survives::Crash, save)?;
        Ok(stopped)
    }
}
