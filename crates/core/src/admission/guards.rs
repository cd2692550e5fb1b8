//! What stops runaway trees, and keeps workers from trampling each other.

use std::path::Path;

use super::{Caller, Facts};
use crate::{Hop, Record, Refusal, RefusalCode};

/// The job's chain of delegation, and the depth limit that its own children inherit.
pub(super) fn extend_chain(hop: Hop, isolated: bool, facts: &Facts) -> Result<(Vec<Hop>, u64), Refusal> {
    let parent = facts.caller.job();
    let limit = parent.map_or(u64::MAX, |job| job.plan.depth_limit).min(facts.settings.origin_depth_limit);
    let mut chain = parent.map_or_default(|job| job.plan.chain.clone());
    // A job in a worktree is known by the folder that it was given, and also by the worktree, where its worker is.
    let same_as_parent = parent.is_some_and(|job| job.plan.target.worker == hop.backend && job.folder() == hop.cwd);
    let repeats =
        same_as_parent || chain.iter().any(|earlier| earlier.backend == hop.backend && earlier.cwd == hop.cwd);
    let (worker, folder) = (hop.backend.clone(), hop.cwd.display().to_string());
    chain.push(hop);

    // Each worktree is a folder of its own, so a job that asks for one repeats nothing.
    let (code, message) = if repeats && !isolated {
        let message = format!("{worker} already works in {folder} further up this chain, so this would be a loop.");
        (RefusalCode::OriginLoop, message)
    } else if chain.len() as u64 > limit {
        (RefusalCode::OriginDepthExceeded, format!("Delegation stops at depth {limit} (`origin_depth_limit`)."))
    } else {
        return Ok((chain, limit));
    };
    Err(Refusal { chain, limit: Some(limit), ..Refusal::new(code, format!("{message} Do the task yourself.")) })
}

pub(super) fn check_budget(facts: &Facts) -> Result<(), Refusal> {
    let limits = &facts.settings.limits;
    let checks = [
        ("running", facts.live.len() as u64, Some(limits.running), "jobs are running. Wait for one to end"),
        (
            "jobs_per_tree",
            facts.tree_jobs,
            Some(limits.jobs_per_tree),
            "jobs were started in this tree. Do the rest yourself",
        ),
        ("tokens_per_tree", facts.tree_tokens, limits.tokens_per_tree, "tokens were spent in this tree. Finish up"),
    ];
    match checks.into_iter().find(|(_, used, limit, _)| limit.is_some_and(|limit| *used >= limit)) {
        Some((key, used, limit, words)) => {
            let message = format!("{used} {words}, or a person can raise `limits.{key}`.");
            Err(Refusal { limit, ..Refusal::new(RefusalCode::Budget, message) })
        }
        None => Ok(()),
    }
}

/// A second writer is refused. A job lends its lock to one of the jobs below it at a time.
pub(super) fn check_lock(cwd: &Path, caller: Caller, live: &[&Record]) -> Result<(), Refusal> {
    let parent = caller.job();
    let lends = |job: &Record| parent.is_some_and(|own| own.id == job.id || own.is_below(job));
    // Worktrees lie in crew's folder, which is no reason to refuse a job in the home folder around it.
    let overlaps =
        |job: &Record| (job.plan.holds_lock && job.folder().starts_with(cwd)) || cwd.starts_with(job.folder());
    let borrows = |job: &Record| {
        parent.is_some_and(|own| job.plan.holds_lock && job.plan.ancestors.last() == Some(own.conversation()))
    };
    let in_the_way = |job: &&&Record| job.locks_folder() && !lends(job) && (overlaps(job) || borrows(job));
    let Some(holder) = live.iter().find(in_the_way).map(|job| job.holder()) else { return Ok(()) };
    let message = format!(
        "{} ({}) is writing in {}. Wait for it, or work in a worktree (`isolation: \"worktree\"`, `--worktree`), or, \
         if the two jobs change separate files, pass `allow_concurrent_cwd` (`--allow-concurrent-cwd`).",
        holder.job_id,
        holder.backend,
        holder.cwd.display()
    );
    Err(Refusal { holder: Some(Box::new(holder)), ..Refusal::new(RefusalCode::CwdLock, message) })
}
