//! Whether a job may start, and on what terms. This is the one door: a pure function of the request and the facts.

mod access;
mod guards;
pub mod panes;
mod settle;
mod target;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use access::{is_below, may_direct, may_write_in};
pub use settle::{may_apply_in, may_settle};
pub use target::{selector_target, split_target};

use crate::images::ImageWork;
use crate::{
    Access, Dispatch, Hop, MAX_TASK_BYTES, MAX_TIMEOUT_SECONDS, Persona, Plan, Record, Refusal, Settings, Status, text,
};

const MAX_CHECK_BYTES: usize = 8 * 1024;
const MAX_IMAGES: usize = 20;

/// Who is asking, as the daemon has established it.
#[derive(Clone, Copy, Debug)]
pub enum Caller<'a> {
    /// The command line outside any worker.
    Person,
    /// An agent that is not a worker, calling a tool from its project folder. `ceiling` is its own level, where it says.
    Host { project: &'a Path, ceiling: Access },
    /// A job's worker. `ceiling` is its level, or lower where it is not certain which of several jobs it is.
    Worker { job: &'a Record, ceiling: Access },
    /// Something inside a worker that cannot show which job it belongs to.
    Unidentified,
}

/// What admission needs to know of the world. Every path in it is a real path.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    pub caller: Caller<'a>,
    pub source: &'a str,
    pub session: Option<&'a str>,
    pub settings: &'a Settings,
    /// Where crew keeps its settings and state.
    pub crew_folder: &'a Path,
    /// The folder that the request names, or that the continued job was given.
    pub cwd: &'a Path,
    pub continued: Option<&'a Record>,
    /// The last job of the conversation that the request forks.
    pub forked: Option<&'a Record>,
    /// The one that the request names.
    pub persona: Option<&'a Persona>,
    /// Every job that has not ended.
    pub live: &'a [&'a Record],
    /// What the calling worker's tree has used so far.
    pub tree_jobs: u64,
    pub tree_tokens: u64,
}

impl<'a> Caller<'a> {
    pub fn job(self) -> Option<&'a Record> {
        match self {
            Self::Worker { job, .. } => Some(job),
            _ => None,
        }
    }
}

pub fn admit(request: &Dispatch, facts: &Facts) -> Result<Plan, Refusal> {
    let settings = facts.settings;
    request.validate()?;
    if !request.images.is_empty() {
        settings.listed(ImageWork::Describe)?;
    }
    // Such a job hands over no task, has nobody to ask, and must not take its image to a worker who is no provider.
    let serves_tool = request.image_work.is_some();
    if !settings.enabled && !serves_tool {
        return Err(Refusal::switched_off());
    }
    let parent = facts.caller.job();
    if parent.is_some_and(|job| job.progress.stopping.is_some() || job.status().has_ended()) {
        return Err(Refusal::access("Your own job has been stopped, so it can start no others."));
    }
    let earlier = facts.continued.map(|job| &job.plan);
    if let Some(continued) = facts.continued {
        check_continuation(request, continued, facts)?;
    }

    if let (Some(forked), Some(own)) = (facts.forked, parent)
        && forked.conversation() != own.conversation()
    {
        is_below(forked, facts.caller).map_err(|_| {
            Refusal::access(format!("A worker forks only itself or the jobs below it, and {} is neither.", forked.id))
        })?;
    }

    if let Some(forked) = facts.forked.filter(|job| is_another_sessions(job, request, facts)) {
        let id = &forked.id;
        return Err(Refusal::access(format!(
            "{id} belongs to another session. Continue it here with `adopt: true` before you fork it."
        )));
    }

    let persona = earlier.map_or(facts.persona, |plan| plan.persona.as_ref());
    let hint = persona.and_then(|persona| persona.tier);
    let target = target::choose(request, earlier.map(|plan| &plan.target), hint, settings)?;
    let narrowed = persona.is_some_and(Persona::is_read_only).then_some(Access::ReadOnly);
    let wanted = narrowed.or(request.access).or(earlier.map(|plan| plan.access));
    let access = access::grant(wanted, &target.worker, facts)?;
    let is_granted = wanted.is_none() && access::may_use_standing_grant(&target.worker, facts);
    let isolation = earlier.map_or(request.isolation, |plan| plan.isolation);
    let hop = Hop { backend: target.worker.clone(), cwd: facts.cwd.to_owned(), source: facts.source.to_owned() };
    // A next turn keeps its conversation's place in the tree, whoever asks for it.
    let (chain, depth_limit) = match earlier {
        Some(plan) => (plan.chain.clone(), plan.depth_limit.min(settings.origin_depth_limit)),
        None => guards::extend_chain(hop, isolation.is_some(), facts)?,
    };
    let below_parent =
        || parent.iter().flat_map(|job| job.plan.ancestors.iter().chain([job.conversation()])).cloned().collect();
    guards::check_budget(facts)?;

    let shares_folder = request.allow_concurrent_cwd || earlier.is_some_and(shares_its_folder);
    let holds_lock = access > Access::ReadOnly && isolation.is_none() && !shares_folder;
    if holds_lock {
        guards::check_lock(facts.cwd, facts.caller, facts.live)?;
    }
    let (escalation, failover) =
        if serves_tool { (Vec::new(), Vec::new()) } else { target::fallbacks(&target, access, facts) };
    Ok(Plan {
        target,
        pane: None,
        cwd: facts.cwd.to_owned(),
        access,
        may_run_unconfined: access == Access::Full || is_granted,
        writable_paths: settings.writable_paths.clone(),
        sandbox: settings.sandbox.clone(),
        isolation,
        holds_lock,
        verify: request
            .verify
            .clone()
            .or(earlier.and_then(|plan| plan.verify.clone()))
            .filter(|c| !c.trim().is_empty()),
        worktree_setup: isolation.and(settings.worktree_setup.clone()),
        can_delegate: request.can_delegate || earlier.is_some_and(|plan| plan.can_delegate),
        timeout_seconds: request.timeout_seconds.unwrap_or(settings.default_timeout_seconds),
        question_timeout_seconds: if serves_tool { 0 } else { settings.question_timeout_seconds },
        stall_seconds: settings.stall_seconds,
        lease_seconds: request.lease_seconds,
        token_limit: settings.limits.tokens_per_tree,
        depth_limit,
        hub: Some(settings.into()),
        escalation,
        failover,
        chain,
        ancestors: earlier.map_or_else(below_parent, |plan| plan.ancestors.clone()),
        parent: earlier.map_or(parent.map(|job| job.id.clone()), |plan| plan.parent.clone()),
        tree: parent.map(|job| job.tree().clone()).or(earlier.and_then(|plan| plan.tree.clone())),
        continued_from: facts.continued.map(|job| job.id.clone()),
        opened_by: facts.continued.map(|job| job.conversation().clone()),
        source: facts.source.to_owned(),
        owner: parent.map_or(facts.session.map(str::to_owned), |job| job.plan.owner.clone()),
        call: None,
        persona: persona.cloned(),
        images: request.images.clone(),
        image_work: request.image_work,
        label: given(request.label.as_ref())
            .map(|label| text::one_line(label, 80))
            .or(earlier.and_then(|plan| plan.label.clone())),
        race: given(request.race.as_ref()).map(|race| text::one_line(race, 80)),
    })
}

/// Some models fill in every parameter, so an empty one counts as left out.
pub fn given(text: Option<&String>) -> Option<&str> {
    text.map(|text| text.trim()).filter(|text| !text.is_empty())
}

fn shares_its_folder(plan: &Plan) -> bool {
    plan.access > Access::ReadOnly && plan.isolation.is_none() && !plan.holds_lock
}

fn check_continuation(request: &Dispatch, continued: &Record, facts: &Facts) -> Result<(), Refusal> {
    let id = &continued.id;
    panes::check_not_in_pane(&continued.plan)?;
    if let Some(busy) = facts.live.iter().find(|job| job.conversation() == continued.conversation()) {
        let state = if busy.status() == Status::NeedsInput { "waiting for an answer" } else { "still running" };
        let message = format!("{} is {state}. Send it a message, or wait for it to end.", busy.id);
        return Err(Refusal::invalid(message));
    }
    if is_another_sessions(continued, request, facts) {
        return Err(Refusal::access(format!(
            "{id} belongs to another session. Pass `adopt: true` to continue it here."
        )));
    }
    if facts.caller.job().is_some() {
        is_below(continued, facts.caller)?;
    }
    // A vendor copies the session as it is when the fork starts, so a turn that began now would be in the copy.
    let is_copying = |job: &Record| {
        let wanted = job.progress.original.as_ref().filter(|_| !job.progress.reached_worker);
        wanted.is_some_and(|original| continued.progress.session.as_ref() == Some(&original.session))
    };
    facts.live.iter().find(|job| is_copying(job)).map_or(Ok(()), |fork| {
        Err(Refusal::invalid(format!("{} is still copying the session of {id}. Try again in a moment.", fork.id)))
    })
}

fn is_another_sessions(job: &Record, request: &Dispatch, facts: &Facts) -> bool {
    matches!(facts.caller, Caller::Host { .. }) && job.plan.owner.as_deref() != facts.session && !request.adopt
}

impl Dispatch {
    /// The checks that need no facts. A client makes them too, to refuse without sending a huge request.
    pub fn validate(&self) -> Result<(), Refusal> {
        let fault = if self.task.trim_start_matches('\u{feff}').trim().is_empty() {
            "The task is empty. Say what the worker should do.".to_owned()
        } else if self.task.len() > MAX_TASK_BYTES {
            return Err(Refusal::task_too_long());
        } else if self.verify.as_ref().is_some_and(|command| command.len() > MAX_CHECK_BYTES) {
            "The check is over the limit of 8 KB. Put it in a script, and run the script.".to_owned()
        } else if self.timeout_seconds.is_some_and(|seconds| !(1..=MAX_TIMEOUT_SECONDS).contains(&seconds)) {
            format!("The timeout must be from 1 to {MAX_TIMEOUT_SECONDS} seconds.")
        } else if self.continues.is_some() && (self.persona.is_some() || self.fork.is_some()) {
            "A conversation keeps the persona and the history that it began with. Fork it instead.".to_owned()
        } else if self.images.len() > MAX_IMAGES || !self.images.iter().all(|image| image.is_absolute()) {
            format!("A job takes at most {MAX_IMAGES} images, each by its absolute path.")
        } else if self.lease_seconds.is_some_and(|seconds| !(1..=3600).contains(&seconds)) {
            "The lease must be from 1 to 3600 seconds.".to_owned()
        } else {
            return Ok(());
        };
        Err(Refusal::invalid(fault))
    }

    /// The folder that the request names, for a caller who is in `folder`.
    pub fn folder_from(&self, folder: &Path) -> PathBuf {
        match self.cwd.as_deref() {
            None | Some("" | "current") => folder.to_owned(),
            Some(cwd) => folder.join(cwd),
        }
    }
}
