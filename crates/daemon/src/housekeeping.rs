//! Everything that happens because time has passed: leases run out, warm runtimes close, an idle daemon exits.
//! One timer serves them all, set for the next thing that is due.

use std::rc::Rc;
use std::time::Duration;

use crew_core::{Settings, StopCause};
use tokio::time::Instant;

use crate::daemon::Daemon;
use crate::pool::Runner;

pub(crate) async fn run(daemon: Rc<Daemon>) {
    loop {
        // A broken settings file must not keep processes alive for ever.
        let settings = daemon.home.settings().unwrap_or_default();
        if let Some(days) = settings.retention_days {
            crate::retention::keep_up(&daemon, days);
        }
        let is_idle = daemon.open_calls.get() == 0 && daemon.live.borrow().is_empty() && daemon.pool.is_empty();
        let exit_at = is_idle.then(|| Instant::now() + Duration::from_secs(settings.daemon_idle_seconds));
        let due = [daemon.expire_leases(), daemon.close_cold_runners(&settings), exit_at];
        match due.into_iter().flatten().min() {
            None => daemon.stirred.notified().await,
            Some(due) => {
                if tokio::time::timeout_at(due, daemon.stirred.notified()).await.is_err() && is_idle {
                    return daemon.exit.cancel();
                }
            }
        }
    }
}

impl Daemon {
    /// The runners that have no work, most recently used first.
    pub(crate) fn idle_runners(&self) -> Vec<Rc<Runner>> {
        let live = self.live.borrow();
        let has_work =
            |runner: &Rc<Runner>| runner.owes_replies() || live.values().any(|job| Rc::ptr_eq(&job.runner, runner));
        let mut idle: Vec<_> = self.pool.all().into_iter().filter(|runner| !has_work(runner)).collect();
        idle.sort_by_key(|runner| std::cmp::Reverse(runner.used_at.get()));
        idle
    }

    /// Returns when the next one is due to close.
    fn close_cold_runners(&self, settings: &Settings) -> Option<Instant> {
        let warm_for = Duration::from_secs_f64(settings.warm_minutes * 60.0);
        let mut kept = Vec::new();
        for runner in self.idle_runners().into_iter().filter(|runner| !runner.is_closing()) {
            let cold_at = runner.used_at.get() + warm_for;
            if kept.len() < settings.limits.warm && cold_at > Instant::now() && !self.pool.is_outdated(&runner) {
                kept.push(cold_at);
            } else {
                runner.close();
            }
        }
        kept.pop()
    }

    /// Returns when the next one is due to run out.
    fn expire_leases(&self) -> Option<Instant> {
        let now = Instant::now();
        let mut leases = Vec::new();
        for job in self.live.borrow_mut().values_mut().filter(|job| job.record.progress.stopping.is_none()) {
            if job.changes.receiver_count() > 0 {
                job.asked_after_at = now;
            }
            let ends_at =
                job.record.plan.lease_seconds.map(|seconds| job.asked_after_at + Duration::from_secs(seconds));
            leases.extend(ends_at.map(|ends_at| (ends_at, job.record.clone())));
        }
        for (_, job) in leases.extract_if(.., |(ends_at, _)| *ends_at <= now) {
            if let Err(error) = self.stop_tree(&job, StopCause::LeaseExpired) {
                crate::log(error);
            }
        }
        leases.into_iter().map(|(ends_at, _)| ends_at).min()
    }
}
