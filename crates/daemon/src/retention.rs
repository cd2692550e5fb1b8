//! Deleting old jobs: for `crew gc`, and once a day where `retention_days` is set.

use std::collections::HashSet;
use std::rc::Rc;

use crew_api::{Error, PruneMode, Pruned};
use crew_core::admission::Caller;
use crew_core::{Environment, JobId, Refusal};
use jiff::{SignedDuration, Timestamp};

use crate::caller::Identity;
use crate::daemon::Daemon;
use crate::store::{Note, Survives};

/// Conversations to a transaction. Other calls are served between two.
const BATCH: usize = 50;

pub(crate) async fn on_request(
    daemon: &Daemon,
    who: &Identity,
    before: Option<Timestamp>,
    mode: PruneMode,
) -> Result<Pruned, Error> {
    if !matches!(who.caller(), Caller::Person) {
        return Err(Refusal::access("Only a person can delete history. They can run `crew gc` themselves.").into());
    }
    let size = daemon.store.size();
    let mut pruned = prune(daemon, before.unwrap_or(Timestamp::UNIX_EPOCH), mode).await?;
    if mode == PruneMode::Delete {
        daemon.store.forget_expired_notes()?;
        daemon.store.shrink()?;
        pruned.freed_bytes = size.saturating_sub(daemon.store.size());
    }
    Ok(pruned)
}

/// Starts a pruning in the background, unless there has been one within a day.
pub(crate) fn keep_up(daemon: &Rc<Daemon>, days: u32) {
    let key = days.to_string();
    let is_due = matches!(daemon.store.note::<bool>(Note::Pruned, &key), Ok(None));
    if !is_due || daemon.store.save_note(Note::Pruned, &key, &true).is_err() {
        return;
    }
    let daemon = daemon.clone();
    tokio::task::spawn_local(async move {
        let before = Timestamp::now() - SignedDuration::from_hours(24 * i64::from(days));
        let outcome = prune(&daemon, before, PruneMode::Delete).await.and_then(|_| {
            // Shrinking holds up every call, and new jobs fill the free pages anyway.
            if daemon.store.is_mostly_free()? { daemon.store.shrink() } else { Ok(()) }
        });
        if let Err(error) = outcome {
            crate::log(format_args!("cannot delete old jobs: {error}"));
        }
    });
}

/// A conversation goes whole or not at all, since each turn builds on those before it.
async fn prune(daemon: &Daemon, before: Timestamp, mode: PruneMode) -> Result<Pruned, Error> {
    let mut pruned = Pruned::default();
    let mut busy_trees = HashSet::new();
    for job in daemon.live.borrow().values().map(|live| &live.record) {
        pruned.busy_since = Some(pruned.busy_since.map_or(job.started_at, |since| since.min(job.started_at)));
        busy_trees.insert(job.tree().clone());
    }
    let mut old = daemon.store.ended_before(before)?;
    // A tree's budget counts its jobs.
    old.retain(|conversation| !busy_trees.contains(&conversation.tree));
    let has_isolated = old.iter().any(|conversation| conversation.is_isolated);
    let busy_folders = if has_isolated { daemon.store.folders_used_since(before)? } else { Vec::new() };
    for batch in old.chunks(BATCH) {
        daemon.store.write(Survives::Crash, || {
            for conversation in batch {
                if conversation.is_isolated && daemon.has_worktree(&conversation.first)? {
                    // What another conversation did in a worktree is as young as that conversation.
                    if busy_folders.iter().any(|folder| folder.iter().any(|name| name == conversation.first.as_str())) {
                        continue;
                    }
                    pruned.unapplied.push(conversation.last.clone());
                    if mode != PruneMode::CountWithUnapplied {
                        continue;
                    }
                }
                let (jobs, events) = daemon.store.count(conversation)?;
                if mode != PruneMode::Delete || daemon.store.delete(conversation)? {
                    (pruned.jobs, pruned.events) = (pruned.jobs + jobs, pruned.events + events);
                }
            }
            Ok(())
        })?;
        tokio::task::yield_now().await;
    }
    Ok(pruned)
}

impl Daemon {
    /// Asks the disk, since a runner may have died before it could report the worktree.
    pub(crate) fn has_worktree(&self, conversation: &JobId) -> Result<bool, Error> {
        let workspaces = crew_runner::workspaces(&self.home, &Environment::default()).map_err(Error::broken)?;
        Ok(workspaces.has_worktree(conversation.as_str()))
    }
}
