//! Who takes over a job whose attempt has just failed.

use crate::{ErrorKind, Record, Status, Target};

/// The targets that may follow the attempt that ended `job`, best first.
pub fn successors(job: &Record) -> Vec<Target> {
    let (plan, progress) = (&job.plan, &job.progress);
    let Some(ending) = progress.ending.as_ref().filter(|ending| ending.status == Status::Failed) else {
        return Vec::new();
    };
    // Without a baseline the failure was crew's own, in making the worktree, and no worker can mend that.
    if progress.stopping.is_some() || progress.baseline.is_none() {
        return Vec::new();
    }
    if ending.failure.as_ref().is_some_and(|failure| failure.is_final) {
        return Vec::new();
    }
    if ending.failure.as_ref().is_some_and(|failure| failure.lost_session) && progress.attempts.len() == 1 {
        return vec![plan.target.clone()];
    }
    // Nobody admitted the other targets at the level that an unconfined route raised the job to.
    if progress.ran_unconfined {
        return Vec::new();
    }
    let candidates: Vec<_> = match ending.failure.as_ref().map(|failure| failure.kind) {
        Some(ErrorKind::Quota | ErrorKind::RateLimit) => {
            let tried = |worker: &String| progress.attempts.iter().any(|(target, _)| target.worker == *worker);
            let listed = plan.failover.iter().filter(|(from, target)| tried(from) && !tried(&target.worker));
            listed.map(|(_, target)| target).collect()
        }
        Some(ErrorKind::Verify | ErrorKind::Model | ErrorKind::Other) => {
            let is_spent = |worker: &String| {
                progress
                    .attempts
                    .iter()
                    .any(|(_, tried)| tried.worker == *worker && tried.error_kind == Some(ErrorKind::Quota))
            };
            plan.escalation.iter().filter(|target| !is_spent(&target.worker)).collect()
        }
        // A stronger model has the same key, the same network and the same limits.
        _ => Vec::new(),
    };
    candidates
        .into_iter()
        .filter(|target| progress.attempts.iter().all(|(tried, _)| tried != *target))
        .cloned()
        .collect()
}
