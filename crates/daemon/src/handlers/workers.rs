//! The roster, with what each worker says of itself.

use crew_api::{Ask, Error, WorkerReport};
use crew_core::{Catalog, Environment};
use crew_drivers::{Launch, Sharing};
use crew_runner::protocol::{Order, Report};

use crate::caller::Identity;
use crate::daemon::Daemon;
use crate::pool::fingerprint;
use crate::store::Note;

pub(super) async fn report(
    daemon: &Daemon,
    who: &Identity,
    only: Option<String>,
    ask: Ask,
    sent: Environment,
) -> Result<Vec<WorkerReport>, Error> {
    let settings = daemon.settings()?;
    let environment = who.environment(sent, daemon)?;
    let only = only.map(|name| settings.workers.find(&name).map(|(name, _)| name)).transpose()?;
    let listed = settings
        .workers
        .iter()
        .filter(|(name, worker)| worker.driver.is_some() && only.is_none_or(|only| only == *name));
    let reports = listed.map(async |(name, worker)| {
        let launch = daemon.locate(name, &environment, &settings);
        let installed = launch.is_ok();
        let catalog = async { catalog(daemon, launch?, ask).await }.await;
        WorkerReport {
            name: name.to_owned(),
            label: worker.label.clone(),
            enabled: worker.enabled,
            available: catalog.is_ok(),
            reason: catalog.as_ref().err().map(ToString::to_string),
            installed,
            catalog: catalog.unwrap_or_default(),
        }
    });
    Ok(futures::future::join_all(reports).await)
}

/// Only a good answer is cached, so that a worker shows as available as soon as it has been mended.
async fn catalog(daemon: &Daemon, launch: Launch, ask: Ask) -> Result<Catalog, Error> {
    let key =
        fingerprint(&format!("{:?}", (launch.identity(), crew_drivers::find_program("bwrap", &launch.environment))));
    match (ask, daemon.store.note(Note::Catalog, &key)?) {
        (Ask::Never | Ask::UnlessCached, Some(catalog)) => return Ok(catalog),
        (Ask::Never, None) => return Ok(Catalog::default()),
        _ => daemon.store.forget_note(Note::Catalog, &key)?,
    }
    let scope = format!("asked-{:x}", fastrand::u64(..));
    let own = (launch.sharing() == Sharing::Conversation).then_some((scope.as_str(), ""));
    let runner = daemon.pool.runner_for(&launch.identity(), own);
    let reply = runner.request(|ticket| Order::Describe { ticket, launch: Box::new(launch) }).await;
    if own.is_some() {
        runner.close();
    }
    let Some(Report::Described { catalog, .. }) = reply else {
        return Err(Error::broken("Its runner died while it was being asked."));
    };
    let catalog = catalog.map_err(Error::broken)?;
    daemon.store.save_note(Note::Catalog, &key, &catalog)?;
    Ok(catalog)
}
