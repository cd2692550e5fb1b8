//! The folder that an attempt works in: making it ready, and measuring what became of it.

use std::path::PathBuf;

use crew_core::{Access, Change, Ending, ErrorKind, EventKind, Failure, JobId, Settlement, Status};
use crew_drivers::{PackageCache, Sharing};
use crew_workspace::{Leftovers, Snapshot, Workspaces, Worktree, name_some};

use super::Attempt;
use crate::worktrees::{self, blocking};

/// A record is read whole for each listing, so a receipt names no more files than this.
const MAX_CHANGES: usize = 2000;

#[derive(Clone)]
pub(super) struct Folder {
    pub(super) path: PathBuf,
    pub(super) workspaces: Workspaces,
    /// The worktree's name, for an isolated job.
    worktree: Option<JobId>,
    /// Or why the changes cannot be measured, which does not stop the job.
    baseline: Result<Snapshot, String>,
    pub(super) package_cache: Option<PackageCache>,
}

impl Folder {
    fn worktree(&self) -> crew_workspace::Result<Option<Worktree>> {
        self.worktree.as_ref().map(|name| self.workspaces.worktree(name.as_str())).transpose()
    }

    fn first_snapshot(&self) -> crew_workspace::Result<Snapshot> {
        self.worktree()?.map_or_else(|| self.workspaces.snapshot(&self.path), |worktree| worktree.snapshot())
    }

    /// The folder as it is now, its changes, and the new folders that are left out of them.
    fn changes_since(
        &self,
        before: &Snapshot,
    ) -> crew_workspace::Result<(Snapshot, Vec<crew_workspace::Change>, Vec<String>)> {
        let now =
            self.worktree()?.map_or_else(|| self.workspaces.snapshot_after(before), |worktree| worktree.snapshot())?;
        let (changes, left_out) = (self.workspaces.changes(before, &now)?, self.workspaces.left_out(before, &now)?);
        Ok((now, changes, left_out))
    }

    /// Moves into the job's worktree, and returns it if it had to be made.
    fn enter_worktree(&mut self) -> crew_workspace::Result<Option<Worktree>> {
        let Some(name) = &self.worktree else { return Ok(None) };
        match self.workspaces.worktree(name.as_str()) {
            Ok(worktree) if worktree.is_set_up()? => {
                self.path = worktree.folder();
                return Ok(None);
            }
            Ok(_) | Err(crew_workspace::Error::NoWorktree(_)) => self.workspaces.discard(name.as_str())?,
            Err(error) => return Err(error),
        }
        let worktree = self.workspaces.create_worktree(name.as_str(), &self.path)?;
        self.path = worktree.folder();
        Ok(Some(worktree))
    }
}

fn unprepared(cause: impl std::fmt::Display) -> Box<Ending> {
    Box::new(Ending::failed(Failure::new(ErrorKind::Other, format!("The job's folder could not be prepared: {cause}"))))
}

impl Attempt {
    /// If isolation fails, the attempt fails. It never falls back to the caller's own folder.
    pub(super) async fn prepare(&mut self) -> Result<Folder, Box<Ending>> {
        let (plan, claim) = (self.assignment.plan.clone(), &self.assignment.claim);
        let worktree = plan.isolation.map(|_| plan.opened_by.clone().unwrap_or(claim.job.clone()));
        let workspaces = worktrees::workspaces(&self.runner.home, &claim.environment).map_err(unprepared)?;
        let (mut folder, made, undone) = blocking(move || {
            let mut folder =
                Folder { path: plan.cwd, workspaces, worktree, baseline: Err(String::new()), package_cache: None };
            // The caller's folder may be another job's worktree.
            let outer = folder.workspaces.enter(&folder.path)?;
            let made = folder.enter_worktree()?;
            let undone = folder.workspaces.enter(&folder.path)?.or(outer);
            // Without the cache a worker can still work, with more permission requests.
            let cache = match plan.access {
                Access::ReadOnly => {
                    folder.workspaces.package_cache(&folder.path, crew_workspace::Access::ReadOnly).ok()
                }
                Access::Workspace => {
                    folder.workspaces.package_cache(&folder.path, crew_workspace::Access::Workspace).ok()
                }
                Access::Full => None,
            };
            folder.package_cache = cache.map(|cache| PackageCache {
                variables: cache
                    .variables
                    .iter()
                    .map(|(name, path)| ((*name).to_owned(), path.to_string_lossy().into_owned()))
                    .collect(),
                folders: cache.folders,
            });
            Ok((folder, made, undone))
        })
        .await
        .map_err(unprepared)?;

        if let Some(kept) = undone {
            self.note(worktrees::undone_note(&kept));
        }
        let is_new = made.is_some();
        if let Some(worktree) = made {
            self.furnish(&folder, worktree).await?;
        }
        let inherited =
            self.assignment.baseline.clone().filter(|_| !is_new).and_then(|value| serde_json::from_value(value).ok());
        let measured = folder.clone();
        folder.baseline = match inherited {
            Some(baseline) => Ok(baseline),
            None => blocking(move || measured.first_snapshot()).await,
        };
        let baseline = serde_json::json!(folder.baseline.as_ref().ok());
        self.reporter.report(EventKind::Prepared { folder: folder.path.clone(), baseline });
        worktrees::prune_in_background(self.runner.home.clone(), folder.workspaces.clone());
        Ok(folder)
    }

    /// Runs the setup in a new worktree, which is removed if that fails.
    async fn furnish(&mut self, folder: &Folder, worktree: Worktree) -> Result<(), Box<Ending>> {
        self.note_paths(
            "Links in `.worktreeinclude` that lead out of the repository were not copied",
            worktree.skipped_links(),
        );
        match self.assignment.plan.worktree_setup.clone() {
            Some(_) if self.assignment.plan.access == Access::ReadOnly => {
                self.note(
                    "`worktree_setup` was skipped, because a read-only job cannot write to its worktree.".to_owned(),
                );
            }
            Some(setup) => {
                let begun = worktree.clone();
                blocking(move || begun.begin_setup()).await.map_err(unprepared)?;
                if let Err(ending) = self.set_up(folder, setup).await {
                    // If it stays, the next turn rebuilds it.
                    _ = blocking(move || worktree.remove()).await;
                    return Err(ending);
                }
            }
            None => {}
        }
        blocking(move || worktree.finish_setup()).await.map_err(unprepared)
    }

    /// Records the changes in the ending, and returns the snapshot that they lead to.
    pub(super) async fn measure(&mut self, folder: &Folder, ending: &mut Ending) -> Option<Snapshot> {
        let folder = folder.clone();
        let measured = match folder.baseline.clone() {
            Ok(before) => blocking(move || folder.changes_since(&before)).await,
            Err(reason) => Err(reason),
        };
        let (snapshot, changes, left_out) = measured.map_err(|reason| ending.changes = Err(reason)).ok()?;
        self.note_paths("The changes leave out new folders that ignore rules written during the job cover", &left_out);
        ending.snapshot = Some(serde_json::json!(snapshot));
        ending.unlisted_changes = changes.len().saturating_sub(MAX_CHANGES);
        ending.changes = Ok(changes.into_iter().take(MAX_CHANGES).map(change).collect());
        Some(snapshot)
    }

    /// Runs the check, and sees to it that what the check writes is not taken for work later on.
    pub(super) async fn verify_without_trace(
        &mut self,
        folder: &Folder,
        command: String,
        before_check: Option<Snapshot>,
        ending: &mut Ending,
    ) {
        let (checked, has_guests) = (folder.clone(), self.has_guests.get());
        let checkpoint = blocking(move || {
            let Some(worktree) = checked.worktree()? else { return Ok(None) };
            let checkpoint = worktree.checkpoint()?;
            if has_guests {
                worktree.drop_checkpoint()?;
            }
            Ok(Some((checkpoint, worktree)))
        })
        .await;
        self.verify(folder, command, ending).await;
        let restored = match checkpoint {
            Ok(None) => return self.carry_baseline_forward(folder, before_check, ending).await,
            Ok(Some((checkpoint, worktree))) => {
                let has_guests = self.has_guests.get();
                let outcome = blocking(move || {
                    let restored = (!has_guests).then(|| worktree.restore(&checkpoint));
                    // What stays is told of now, and must not be undone later with whatever comes after it.
                    worktree.drop_checkpoint()?;
                    restored.transpose()
                });
                outcome.await.and_then(|restored| restored.ok_or_else(|| "another job works there too".to_owned()))
            }
            Err(reason) => Err(reason),
        };
        if let Err(reason) = restored {
            self.note(format!("What the check changed in the worktree was not all undone, and would be applied with the work: {reason}."));
        }
    }

    /// In the caller's own folder the check's files stay, so the next attempt has to measure from a baseline with them.
    async fn carry_baseline_forward(&mut self, folder: &Folder, before_check: Option<Snapshot>, ending: &mut Ending) {
        let may_escalate = ending.status == Status::Failed && !self.assignment.plan.escalation.is_empty();
        let Some((before, after)) = folder.baseline.clone().ok().zip(before_check).filter(|_| may_escalate) else {
            return;
        };
        let workspaces = folder.workspaces.clone();
        // If this fails, the next receipt lists too much, which hides nothing.
        if let Ok([baseline, after]) = blocking(move || workspaces.carry_forward(&before, &after)).await {
            ending.snapshot = Some(serde_json::json!(after));
            self.reporter
                .report(EventKind::Prepared { folder: folder.path.clone(), baseline: serde_json::json!(baseline) });
        }
    }

    /// Removes a worktree that holds no work, and tells of work that the changes do not show.
    pub(super) async fn release(&mut self, folder: Folder) {
        if folder.worktree.is_none() {
            return;
        }
        let examined = folder.clone();
        let Ok(Some(leftovers)) =
            blocking(move || examined.worktree()?.map(|worktree| worktree.leftovers()).transpose()).await
        else {
            return;
        };
        let Leftovers { stray_commits, histories, ignored, .. } = &leftovers;
        self.note_paths("The worker left commits behind, which applying keeps under refs/crew/", stray_commits);
        self.note_paths(
            "The worker made repositories. Applying takes their files, and keeps their history in crew's folder",
            histories,
        );
        self.note_paths("The worker wrote ignored files, which are never applied. Copy what you need from the worktree before you apply or discard it", ignored);
        if !leftovers.is_empty() || self.has_guests.get() {
            return;
        }
        if self.assignment.launch.sharing() == Sharing::Conversation {
            // The agent was started in the folder, and would be left in a deleted one.
            self.runner.tear_down().await;
        }
        if blocking(move || folder.worktree()?.map_or(Ok(()), |worktree| worktree.remove())).await.is_ok() {
            self.reporter.report(EventKind::Settled { settlement: Settlement::Unchanged });
        }
    }

    fn note(&mut self, text: String) {
        self.reporter.report(EventKind::Note { text });
    }

    fn note_paths(&mut self, text: &str, paths: &[String]) {
        if !paths.is_empty() {
            self.note(format!("{text}: {}", name_some(paths)));
        }
    }
}

pub(crate) fn change(change: crew_workspace::Change) -> Change {
    let status = match change.status {
        crew_workspace::Status::Added => "added",
        crew_workspace::Status::Modified => "modified",
        crew_workspace::Status::Deleted => "deleted",
    };
    Change {
        path: change.path,
        status: status.to_owned(),
        added: change.added.map(u64::from),
        removed: change.removed.map(u64::from),
    }
}
