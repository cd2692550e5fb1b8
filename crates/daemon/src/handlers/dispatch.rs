//! Starting a job: gather the facts, admit, store, and only then hand it to a runner.

use std::path::{Path, PathBuf};

use crew_api::Error;
use crew_core::admission::{self, Facts};
use crew_core::{Dispatch, Environment, Job, JobId, Plan, Record, transcript};
use crew_runner::protocol::{Claim, Order};
use jiff::Timestamp;

use super::opening::Opening;
use crate::attempts::Briefing;
use crate::caller::Identity;
use crate::daemon::{Daemon, Live};
use crate::store::Survives;

pub(super) fn dispatch(
    daemon: &Daemon,
    who: &Identity,
    request_id: &str,
    request: &Dispatch,
    sent: Environment,
) -> Result<Job, Error> {
    if let Some(job) = daemon.store.by_request(request_id)? {
        return daemon.view(&job);
    }
    let settings = daemon.settings_for(who.session())?;
    let environment = who.environment(sent, daemon)?;
    // Whichever of its jobs is named, a conversation goes on from its last.
    let earlier = request.continues.as_deref().map(|job| daemon.store.last_of(job)).transpose()?;
    let cwd = existing_folder(
        &earlier.as_ref().map_or_else(|| request.folder_from(who.folder()), |job| job.plan.cwd.clone()),
    )?;
    if request.image_work.is_none() && earlier.is_none() {
        daemon.check_readable(who, &environment, std::slice::from_ref(&cwd))?;
    }
    if request.image_work.is_none() && !request.images.is_empty() {
        daemon.check_readable(who, &environment, &request.images)?;
    }
    let mut opening = Opening::find(daemon, who, request, &cwd, &environment)?;
    let (tree_jobs, tree_tokens) =
        who.caller().job().map(|job| daemon.store.tree_use(job.tree())).transpose()?.unwrap_or_default();

    let plan = {
        let (live, settling) = (daemon.live.borrow(), daemon.settling.borrow());
        let facts = Facts {
            caller: who.caller(),
            source: who.caller().job().map_or(&who.origin.source, |job| &job.plan.target.worker),
            session: who.session(),
            settings: &settings,
            crew_folder: &daemon.folder,
            cwd: &cwd,
            continued: earlier.as_ref(),
            forked: opening.forked.as_ref(),
            persona: opening.persona.as_ref(),
            live: &live.values().map(|live| &live.record).chain(settling.iter()).collect::<Vec<_>>(),
            tree_jobs,
            tree_tokens,
        };
        Plan { call: who.origin.call.clone(), ..admission::admit(request, &facts)? }
    };
    let holder = earlier.as_ref().and_then(|job| job.progress.hub.filter(|_| job.progress.session.is_some()));
    let (launch, hub) = daemon.place(&plan.target.worker, &environment, &settings, plan.hub.as_ref(), holder)?;
    let mut job = Record::new(JobId::from_random(random()?), &request.task, plan, earlier.as_ref(), Timestamp::now());
    job.progress.hub = hub;
    let neighbours = share_folder(daemon, &mut job);

    let needs_handover = earlier.is_some() && job.progress.session.is_none();
    let handover = needs_handover.then(|| daemon.handover(&job, &request.task, &launch)).transpose()?;
    let unheard =
        earlier.as_ref().filter(|_| !needs_handover).map(|job| daemon.unheard(job.conversation())).transpose()?;
    let forking = opening.fork(daemon, request, &mut job, &launch)?;
    let kept = earlier.map(|job| daemon.store.instructions(job.conversation())).transpose()?.flatten();
    daemon.store.write(Survives::PowerLoss, || {
        daemon.store.insert(&job, request_id, &request.task)?;
        opening.store(daemon, &job)?;
        if let Some((_, trimmed)) = handover {
            daemon.note_handover(
                &mut job,
                "The last turn left no session, so the worker was given the transcript.".to_owned(),
                trimmed,
            )?;
            daemon.store.update(&job)?;
        }
        neighbours.iter().try_for_each(|neighbour| daemon.store.update(neighbour))
    })?;

    let credential = new_credential()?;
    let claim = Claim { job: job.id.clone(), attempt: 0, environment, credential, record: None };
    let prompt = handover.map(|(prompt, _)| prompt).or(forking).unwrap_or_else(|| {
        transcript::after_unheard(&unheard.unwrap_or_default(), &request.task, launch.worker.history_bytes())
    });
    let runner =
        daemon.assign(&job, claim.clone(), Briefing { launch, prompt, instructions: opening.instructions.or(kept) });
    let view = job.summary(Timestamp::now());
    let mut live = daemon.live.borrow_mut();
    for neighbour in neighbours {
        let Some(live) = live.get_mut(&neighbour.id) else { continue };
        if !neighbour.progress.guests.is_empty() {
            live.runner.send(Order::HasGuests { job: neighbour.id.clone() });
        }
        live.replace(neighbour);
    }
    live.insert(job.id.clone(), Live::new(job, claim, runner));
    Ok(view)
}

pub(super) fn existing_folder(path: &Path) -> Result<PathBuf, Error> {
    let fault = match dunce::canonicalize(path) {
        _ if !path.is_absolute() => {
            "cannot be found, because the current folder is gone or its name is not Unicode".to_owned()
        }
        Ok(real) if real.to_str().is_none() => "has a name that is not Unicode".to_owned(),
        Ok(real) if real.is_dir() => return Ok(real),
        Ok(_) => "is a file".to_owned(),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => "does not exist".to_owned(),
        Err(error) => format!("cannot be used: {error}"),
    };
    Err(Error::invalid(format!("The folder {} {fault}. Give an existing folder as `cwd`.", path.display())))
}

/// Notes on the new job who else writes in its folder. Returns the running jobs that have had to take note of it.
fn share_folder(daemon: &Daemon, job: &mut Record) -> Vec<Record> {
    let mut neighbours = Vec::new();
    for other in daemon.live.borrow().values().map(|live| &live.record) {
        job.note_if_sharing(other);
        let mut other = other.clone();
        if other.note_if_sharing(job) | other.note_if_guest(job) {
            neighbours.push(other);
        }
    }
    neighbours
}

pub(super) fn new_credential() -> Result<String, Error> {
    Ok(format!("{:016x}{:016x}", random()?, random()?))
}

pub(super) fn random() -> Result<u64, Error> {
    getrandom::u64().map_err(Error::broken)
}
