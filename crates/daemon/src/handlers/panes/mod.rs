//! Panes. The daemon decides who reaches which, and each pane's runner does the rest.

mod seat;
mod send;

use std::rc::Rc;
use std::time::Duration;

use crew_api::Error;
use crew_api::panes::{Gesture, Lineup, Look, PaneRequest, Row, Unavailable};
use crew_api::wire::{self, Reader};
use crew_core::admission::panes as rules;
use crew_core::pane::{self, Seat};
use crew_core::{Environment, Refusal, Settings, StopCause};
use crew_platform::Stream;
use crew_runner::pane::protocol::{Call, socket};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::reply;
use super::watch::time_left;
use crate::caller::Identity;
use crate::daemon::Daemon;
use crate::pool::Runner;

/// How long a runner may take beyond what it was asked to wait.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long one runner may hold up a list.
const LIST_PATIENCE: Duration = Duration::from_secs(5);

/// A caller who may use panes.
struct Visit<'a> {
    daemon: &'a Daemon,
    who: &'a Identity,
    settings: Settings,
}

pub(super) async fn handle(daemon: &Daemon, who: &Identity, request: PaneRequest) -> Result<Value, Error> {
    let visit = Visit::new(daemon, who)?;
    match request {
        PaneRequest::List { environment } => reply(visit.list(environment).await),
        PaneRequest::Seat { request_id, worker, until, environment } => {
            reply(visit.seat(request_id, &worker, until, environment).await)
        }
        PaneRequest::Send { request_id, pane, input, until } => visit.send(request_id, &pane, input, until).await,
        PaneRequest::Spawn { request_id, pane, input, timeout_seconds } => {
            reply(visit.spawn(&request_id, &pane, input, timeout_seconds).await)
        }
        PaneRequest::Withdraw { request_id, pane } => {
            visit.ask(&visit.find(&pane)?.0, &Call::Withdraw { request_id }).await
        }
        PaneRequest::Broadcast { request_id, panes, message } => {
            reply(visit.broadcast(&request_id, &panes, message).await)
        }
        PaneRequest::Peek { pane, lines } => visit.ask(&visit.find(&pane)?.0, &Call::Peek { lines }).await,
        PaneRequest::Dismiss { pane } => reply(visit.dismiss(&pane).await),
        PaneRequest::View { .. } => Err(Error::invalid("A view needs its connection to itself.")),
    }
}

/// Joins a viewer to a pane's runner until either leaves. Frames pass unread, and only as fast as the viewer reads.
pub(crate) async fn view(
    daemon: &Daemon,
    who: &Identity,
    (pane, call): (&str, &Call),
    gestures: &mut Reader<ReadHalf<Stream>>,
    viewer: &mut WriteHalf<Stream>,
) -> Result<(), Error> {
    let (seat, _) = Visit::new(daemon, who)?.find(pane)?;
    let stream = crew_platform::connect(&socket(&daemon.home, &seat.id)).await.map_err(|_| gone(&seat))?;
    let (mut frames, mut runner) = tokio::io::split(stream);
    let forward = async {
        _ = wire::send(&mut runner, call).await;
        // Once the runner has gone, its last frames are still to be passed on.
        while let Ok(Some(gesture)) = gestures.next::<Gesture>().await {
            _ = wire::send(&mut runner, &gesture).await;
        }
    };
    tokio::select! {
        () = forward => {}
        _ = tokio::io::copy(&mut frames, viewer) => {}
    }
    Ok(())
}

impl<'a> Visit<'a> {
    fn new(daemon: &'a Daemon, who: &'a Identity) -> Result<Self, Error> {
        let settings = daemon.settings_for(who.session())?;
        rules::may_use(who.caller(), &settings)?;
        Ok(Self { daemon, who, settings })
    }

    /// The panes that the caller reaches, oldest first.
    fn reachable(&self) -> Vec<(Seat, Rc<Runner>)> {
        let mut panes = self.daemon.pool.panes();
        panes.retain(|(seat, runner)| {
            !runner.is_closing() && rules::reaches(self.who.caller(), self.who.session(), seat)
        });
        panes.sort_by_key(|(seat, _)| seat.started_at);
        panes
    }

    /// Another session's pane is as good as not there.
    fn find(&self, typed: &str) -> Result<(Seat, Rc<Runner>), Error> {
        let panes = self.reachable();
        let seats: Vec<_> = panes.iter().map(|(seat, _)| seat).collect();
        Ok(panes[pane::find(typed, &seats)?].clone())
    }

    async fn ask<T: DeserializeOwned>(&self, seat: &Seat, call: &Call) -> Result<T, Error> {
        let until = match call {
            Call::Ready { until } | Call::Send { until, .. } => *until,
            _ => Timestamp::UNIX_EPOCH,
        };
        let socket = socket(&self.daemon.home, &seat.id);
        match timeout(time_left(Some(until)) + PATIENCE, crew_runner::pane::call(&socket, call)).await {
            Ok(Ok(outcome)) => outcome,
            // A refusal would say that nothing was sent.
            Ok(Err(_)) if matches!(call, Call::Send { .. }) => Err(Error::Broken(format!(
                "{} went away: it was dismissed, or its runner died. The input may have been typed and acted on.",
                seat.id
            ))),
            Ok(Err(_)) => Err(gone(seat)),
            Err(_) => Err(silent(seat)),
        }
    }

    async fn row(&self, seat: &Seat) -> Row {
        let look = timeout(LIST_PATIENCE, self.ask::<Look>(seat, &Call::Peek { lines: Some(0) })).await;
        look.ok().and_then(Result::ok).map_or_else(|| Row::new(seat, None), |look| look.pane)
    }

    async fn list(&self, sent: Environment) -> Result<Lineup, Error> {
        let environment = self.who.environment(sent, self.daemon)?;
        let (mut available, mut unavailable) = (Vec::new(), Vec::new());
        for (name, _) in self.settings.workers.iter().filter(|(_, worker)| !worker.pane.is_empty()) {
            match seat::locate(name, &self.settings, environment.clone()) {
                Ok(_) => available.push(name.to_owned()),
                Err(refusal) => unavailable.push(Unavailable { agent: name.to_owned(), reason: refusal.error }),
            }
        }
        let panes = futures::future::join_all(self.reachable().iter().map(|(seat, _)| self.row(seat))).await;
        Ok(Lineup { available, unavailable, panes })
    }

    async fn dismiss(&self, typed: &str) -> Result<String, Error> {
        let (seat, runner) = self.find(typed)?;
        let stopped = self.daemon.stop_all(|job| job.plan.pane.as_ref() == Some(&seat.id), StopCause::Cancelled);
        runner.close();
        stopped?;
        let patience = Duration::from_millis(self.settings.grace_ms) + PATIENCE;
        timeout(patience, runner.gone.cancelled()).await.map_err(|_| silent(&seat))?;
        Ok(seat.id)
    }
}

fn gone(seat: &Seat) -> Error {
    Refusal::unavailable(format!("{} has gone: it was dismissed, or its runner died. Seat a new pane.", seat.id)).into()
}

fn silent(Seat { id, .. }: &Seat) -> Error {
    Error::Broken(format!("{id} does not answer. Ending the process `crew pane run {id}` ends the pane."))
}
