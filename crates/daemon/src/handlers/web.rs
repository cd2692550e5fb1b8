//! Letting a person into the dashboard. Its server takes orders from the daemon alone.

use crew_api::web::{COMMAND, Login, Order};
use crew_api::wire::{self, Reader};
use crew_api::{Error, start_own};
use crew_core::admission::Caller;
use crew_core::{Environment, Refusal};
use tokio::time::{Duration, timeout};

use crate::caller::Identity;
use crate::daemon::Daemon;

pub(crate) const DASHBOARD_DENIED: &str =
    "The dashboard is for people, since it can approve anything. Run `crew web` in your own terminal.";
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn login(daemon: &Daemon, who: &Identity, environment: Environment) -> Result<Login, Error> {
    check_is_person(who)?;
    let _turn = daemon.web_turn.lock().await;
    let order = Order::Admit { build: daemon.build.clone(), folder: who.folder().to_owned(), environment };
    if let Heard::Admitted(login) = tell(daemon, &order).await? {
        return Ok(login);
    }
    start_own(&daemon.home, &daemon.build.path, &[COMMAND]).await?;
    match tell(daemon, &order).await? {
        Heard::Admitted(login) => Ok(login),
        _ => Err(Error::Broken(format!("The dashboard's server exited. See {}.", daemon.home.log_file().display()))),
    }
}

pub(super) async fn stop(daemon: &Daemon, who: &Identity) -> Result<bool, Error> {
    check_is_person(who)?;
    let _turn = daemon.web_turn.lock().await;
    Ok(matches!(tell(daemon, &Order::Leave).await?, Heard::Left))
}

fn check_is_person(who: &Identity) -> Result<(), Refusal> {
    matches!(who.caller(), Caller::Person).then_some(()).ok_or_else(|| Refusal::access(DASHBOARD_DENIED))
}

enum Heard {
    Nobody,
    Left,
    Admitted(Login),
}

async fn tell(daemon: &Daemon, order: &Order) -> Result<Heard, Error> {
    let Ok(mut stream) = crew_platform::connect(&daemon.home.web_socket()).await else { return Ok(Heard::Nobody) };
    _ = wire::send(&mut stream, order).await;
    let answer = timeout(PATIENCE, Reader::new(stream, wire::MAX_REQUEST_BYTES).next()).await.map_err(|_| {
        Error::Broken(format!("The dashboard's server does not answer. End the process `crew {COMMAND}`."))
    })?;
    Ok(answer.ok().flatten().map_or(Heard::Left, Heard::Admitted))
}
