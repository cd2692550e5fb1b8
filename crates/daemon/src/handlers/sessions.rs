//! A host session's own settings. They are stored, because a host may run several tool servers for one session.

use crew_api::{CalledJob, Error, SessionReport};
use crew_core::{HostCall, Refusal, SessionSettings};
use jiff::Timestamp;

use crate::caller::Identity;
use crate::daemon::Daemon;
use crate::store::Note;

const MAX_CALLED_JOBS: u32 = 1000;

pub(super) fn configure(daemon: &Daemon, who: &Identity, change: SessionSettings) -> Result<SessionReport, Error> {
    if change != SessionSettings::default() {
        let Some(session) = who.session().filter(|_| who.is_outside_workers()) else {
            return Err(
                Refusal::access("Only a host can change its session's settings. A worker can read them.").into()
            );
        };
        let current: SessionSettings = daemon.store.note(Note::Session, session)?.unwrap_or_default();
        daemon.store.save_note(Note::Session, session, &current.changed_by(change, &daemon.settings()?)?)?;
    }
    let chain = who.caller().job().map_or_default(|job| job.plan.chain.clone());
    let mut settings = daemon.settings_for(who.session())?.shown();
    settings["workers"].take();
    settings["hub_reachable"] = (!crew_api::hubs::Hubs::of(&daemon.home).running().is_empty()).into();
    let own = who.session().map(|session| daemon.store.note::<SessionSettings>(Note::Session, session)).transpose()?;
    Ok(SessionReport { settings, chain, target: own.flatten().and_then(|own| own.default_target) })
}

pub(super) fn called_jobs(daemon: &Daemon, who: &Identity) -> Result<Vec<CalledJob>, Error> {
    let Some(session) = who.session().filter(|_| who.is_outside_workers()) else { return Ok(Vec::new()) };
    let jobs = daemon.recent(Some(session), MAX_CALLED_JOBS)?;
    let now = Timestamp::now();
    let called = jobs.iter().filter_map(|job| {
        let HostCall { id, turn } = job.plan.call.clone()?;
        Some(CalledJob { call_id: id, turn, job: job.summary(now) })
    });
    Ok(called.collect())
}
