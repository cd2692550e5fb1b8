//! Access only narrows: a job reaches no further than whoever starts or directs it.

use std::path::Path;

use super::{Caller, Facts};
use crate::{Access, Record, Refusal, Settings, Worker};

/// The level that the job runs at.
pub(super) fn grant(wanted: Option<Access>, worker: &str, facts: &Facts) -> Result<Access, Refusal> {
    let (name, worker) = facts.settings.workers.find(worker)?;
    let allowed = allowed_for(worker, facts.settings);
    let inherited = match facts.caller {
        Caller::Unidentified => return Err(Refusal::unidentified()),
        Caller::Worker { ceiling, .. } | Caller::Host { ceiling, .. } => ceiling,
        Caller::Person => Access::Full,
    };
    let level = wanted.unwrap_or(Access::Workspace.min(allowed).min(inherited));
    if level > inherited {
        let message = format!(
            "Your own {} has {inherited} access, so it cannot start a job with {level} access.",
            own(facts.caller)
        );
        return Err(Refusal::access(message));
    }
    if level > allowed {
        return Err(Refusal::access(format!(
            "{level} access is above the limit, which is {allowed}. A person can raise it for every worker with \
             `crew config set max_access {level}`, or for this one with `crew config set workers.{name}.access {level}`."
        )));
    }
    if level > Access::ReadOnly {
        may_write_in(facts.cwd, facts.caller, facts.settings, facts.crew_folder)?;
    }
    Ok(level)
}

/// Whether the worker may run unconfined where it cannot be held to its level. A person made that grant for the
/// sake of hosts, so it serves every host that may write at all.
pub(super) fn may_use_standing_grant(worker: &str, facts: &Facts) -> bool {
    let needed = if matches!(facts.caller, Caller::Host { .. }) { Access::Workspace } else { Access::Full };
    facts.settings.workers.find(worker).is_ok_and(|(_, worker)| worker.access == Some(Access::Full))
        && grant(Some(needed), worker, facts).is_ok()
}

/// What a caller's level belongs to.
fn own(caller: Caller) -> &'static str {
    if caller.job().is_some() { "job" } else { "session" }
}

fn allowed_for(worker: &Worker, settings: &Settings) -> Access {
    worker.access.map_or(settings.max_access, |grant| grant.max(settings.max_access))
}

/// Whether the caller may have something written in `folder`, or as the file of that name.
pub fn may_write_in(folder: &Path, caller: Caller, settings: &Settings, crew_folder: &Path) -> Result<(), Refusal> {
    let (own, extra) = match caller {
        Caller::Person => return Ok(()),
        Caller::Unidentified => return Err(Refusal::unidentified()),
        Caller::Worker { ceiling: Access::ReadOnly, .. } | Caller::Host { ceiling: Access::ReadOnly, .. } => {
            let own = own(caller);
            return Err(Refusal::access(format!(
                "Your own {own} has read-only access, so nothing can be written for it."
            )));
        }
        Caller::Worker { job, .. } => (job.folder(), &[][..]),
        Caller::Host { project, .. } => (project, settings.allowed_roots.as_slice()),
    };
    let shown = folder.display();
    if !folder.starts_with(own) && !extra.iter().any(|root| folder.starts_with(root)) {
        let remedy = if caller.job().is_some() { "" } else { " A person can add it to the `allowed_roots` setting." };
        let message =
            format!("{shown} is outside {}, so only read-only access is allowed there.{remedy}", own.display());
        return Err(Refusal::access(message));
    }
    // A worker's worktree is the one place inside crew's folder that is its own.
    let in_own_worktree = caller.job().is_some() && own.starts_with(crew_folder) && own != crew_folder;
    if crew_folder.starts_with(folder) || (folder.starts_with(crew_folder) && !in_own_worktree) {
        return Err(Refusal::access(format!(
            "{shown} holds crew's own settings or state, which a worker must not change. Name a place in a project."
        )));
    }
    Ok(())
}

/// Whether the caller may tell this job what to do. That takes the reach to have started it.
pub fn may_direct(job: &Record, caller: Caller, settings: &Settings, crew_folder: &Path) -> Result<(), Refusal> {
    let ceiling = match caller {
        Caller::Person => return Ok(()),
        Caller::Unidentified | Caller::Worker { .. } => return is_below(job, caller),
        Caller::Host { ceiling, .. } => {
            allowed_for(settings.workers.find(&job.plan.target.worker)?.1, settings).min(ceiling)
        }
    };
    match job.plan.access {
        level if level > ceiling => {
            Err(Refusal::access(format!("{} has {level} access, which is more than yours.", job.id)))
        }
        Access::ReadOnly => Ok(()),
        _ => may_write_in(&job.plan.cwd, caller, settings, crew_folder),
    }
}

/// Whether the caller is a worker, and the job lies below its own. Such a job was admitted within its reach.
pub fn is_below(job: &Record, caller: Caller) -> Result<(), Refusal> {
    match caller {
        Caller::Worker { job: own, ceiling } if job.is_below(own) && job.plan.access <= ceiling => Ok(()),
        Caller::Worker { .. } => {
            Err(Refusal::access(format!("A worker directs only the jobs below its own, and {} is not one.", job.id)))
        }
        _ => Err(Refusal::unidentified()),
    }
}
