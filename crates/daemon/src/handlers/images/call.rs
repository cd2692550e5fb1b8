//! One call's two ways of getting work done: a job on a worker, and a chore in a runner of its own.
//! Both end when the call does, so a caller who leaves pays for no more.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use crew_api::images::PassedOver;
use crew_api::{Error, Notice};
use crew_core::images::{CustomProvider, ImageWork, Provider};
use crew_core::{Access, Dispatch, Effort, Environment, ErrorKind, Failure, JobId, Record, Settings, StopCause, text};
use crew_drivers::custom::Custom;
use crew_runner::Chore;
use crew_runner::protocol::{Order, Report};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::sync::Semaphore;

use crate::caller::Identity;
use crate::daemon::Daemon;
use crate::handlers::dispatch::dispatch;
use crate::pool::Runner;
use crate::server::Notices;

/// Each is a process that may hold a large image. Further ones wait.
static CHORES: Semaphore = Semaphore::const_new(8);
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A scratch folder of this age was left by a daemon that died.
const ABANDONED: Duration = Duration::from_hours(24);

pub(super) struct Call<'a> {
    pub(super) daemon: &'a Daemon,
    pub(super) who: &'a Identity,
    pub(super) settings: Settings,
    pub(super) environment: Environment,
    pub(super) passed_over: Vec<PassedOver>,
    notices: Notices<'a>,
}

/// Ends what was started for the call.
struct Borrowed<'a> {
    daemon: &'a Daemon,
    runner: Rc<Runner>,
    job: Option<JobId>,
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.job.as_ref().filter(|id| self.daemon.watch(id).is_some()) {
            _ = self.daemon.stop_all(|job| job.id == *id, StopCause::Cancelled);
        }
        // Kept warm, it would take the place of a conversation that someone may continue.
        if !self.runner.is_shared() {
            self.runner.close();
        }
    }
}

impl<'a> Call<'a> {
    pub(super) fn new(
        daemon: &'a Daemon,
        who: &'a Identity,
        sent: Environment,
        notices: Notices<'a>,
    ) -> Result<Self, Error> {
        let (settings, environment) = (daemon.settings()?, who.environment(sent, daemon)?);
        Ok(Self { daemon, who, settings, environment, passed_over: Vec::new(), notices })
    }

    /// The file that the caller means.
    pub(super) fn locate(&self, path: &Path) -> Result<PathBuf, Error> {
        let path = self.who.folder().join(crew_platform::expand_home(path, std::env::home_dir().as_deref()));
        let relative =
            || Error::invalid("The current folder is gone or its name is not Unicode. Give an absolute path.");
        Some(path).filter(|path| path.is_absolute()).ok_or_else(relative)
    }

    /// A folder that lasts as long as the value does.
    pub(super) fn scratch(&self) -> Result<TempDir, Error> {
        let all = self.folder("calls")?;
        for entry in fs_err::read_dir(&all)?.flatten() {
            if entry
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED))
            {
                _ = fs_err::remove_dir_all(entry.path());
            }
        }
        Ok(TempDir::with_prefix_in("call-", all)?)
    }

    pub(super) fn custom(&self, provider: &CustomProvider, model: Option<String>, folder: &Path) -> Custom {
        Custom { provider: provider.clone(), model, environment: self.environment.clone(), folder: folder.to_owned() }
    }

    pub(super) async fn chore<T: DeserializeOwned>(&self, chore: Chore) -> Result<T, Failure> {
        let _place = CHORES.acquire().await;
        let runner = self.daemon.pool.runner_for("", Some((&format!("image-{:x}", fastrand::u64(..)), "")));
        let borrowed = Borrowed { daemon: self.daemon, runner, job: None };
        let file_mask = self.environment.file_mask();
        match borrowed.runner.request(|ticket| Order::Image { ticket, chore: Box::new(chore), file_mask }).await {
            Some(Report::Image { outcome, .. }) => Ok(serde_json::from_value(outcome?).map_err(std::io::Error::from)?),
            _ => Err(Failure::new(ErrorKind::Crashed, "The runner died while it was working on the image.")),
        }
    }

    /// Runs a read-only job in an empty folder, so that the worker meets nothing of the project, and returns it ended.
    pub(super) async fn job(
        &mut self,
        provider: &Provider,
        worker: &str,
        work: ImageWork,
        task: String,
        images: Vec<PathBuf>,
    ) -> Result<Record, Error> {
        let request = Dispatch {
            task,
            images,
            image_work: Some(work),
            worker: Some(worker.to_owned()),
            model: provider.model.clone(),
            effort: Some(Effort::Low),
            cwd: Some(self.folder("empty")?.to_string_lossy().into_owned()),
            access: Some(Access::ReadOnly),
            timeout_seconds: Some(work.timeout_seconds()),
            ..Dispatch::default()
        };
        let (daemon, request_id) = (self.daemon, format!("image-{:x}", fastrand::u128(..)));
        let id = dispatch(daemon, self.who, &request_id, &request, self.environment.clone())?.id;
        let runner = daemon.live.borrow().get(&id).map(|live| live.runner.clone());
        let _borrowed = runner.map(|runner| Borrowed { daemon, runner, job: Some(id.clone()) });
        while let Some(mut changes) = daemon.watch(&id) {
            let progress = daemon.live.borrow().get(&id).map(|live| live.record.summary(Timestamp::now()));
            if let Some(job) = progress {
                self.notices.send(Notice::Progress(Box::new(job))).await?;
            }
            _ = tokio::time::timeout(HEARTBEAT, changes.changed()).await;
        }
        daemon.job(id.as_str())
    }

    /// Notes why the provider did not serve. A job that someone cancelled ends the whole call instead.
    pub(super) fn pass_over(&mut self, provider: &Provider, reason: &Error) -> Result<(), Error> {
        if matches!(reason, Error::Broken(cause) if cause == CANCELLED) {
            return Err(reason.clone());
        }
        let reason = text::one_line(&reason.to_string(), 400);
        self.passed_over.push(PassedOver { provider: provider.name.clone(), reason });
        Ok(())
    }

    pub(super) fn nobody_served(&self, work: ImageWork) -> String {
        let reasons = self.passed_over.iter().map(|passed| format!("- {}: {}", passed.provider, passed.reason));
        let opening = format!("No provider could {work} the image. `{}` says which are tried.", work.setting());
        [opening].into_iter().chain(reasons).collect::<Vec<_>>().join("\n")
    }

    fn folder(&self, name: &str) -> std::io::Result<PathBuf> {
        let folder = self.daemon.home.state().join("images").join(name);
        fs_err::create_dir_all(&folder).map(|()| folder)
    }
}

const CANCELLED: &str = "The provider's job was cancelled.";

/// Why an ended job failed, if it did.
pub(super) fn fault_of(job: &Record) -> Option<Error> {
    if job.status() == crew_core::Status::Cancelled {
        return Some(Error::broken(CANCELLED));
    }
    job.progress.ending.as_ref()?.failure.as_ref().map(Error::broken)
}
