//! The daemon's socket: one call on each connection.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use crew_api::panes::PaneRequest;
use crew_api::wire::{self, Reader};
use crew_api::{Build, Call, Error, Notice, Reply, Request};
use crew_platform::{Listener, Stream};
use crew_runner::pane;
use tokio::io::WriteHalf;

use crate::authorization::authorize_request;
use crate::daemon::Daemon;
use crate::handlers;

/// How long a client may take to send its call.
const CALL_LIMIT: Duration = Duration::from_secs(30);

/// A handler's way to tell its caller something before the reply.
pub(crate) struct Notices<'a>(&'a mut WriteHalf<Stream>);

impl Notices<'_> {
    /// Waits for a slow caller, which holds up only its own call.
    pub(crate) async fn send(&mut self, notice: Notice) -> Result<(), Error> {
        Ok(wire::send(self.0, &Reply::Notice(notice)).await?)
    }
}

pub(crate) async fn serve(daemon: &Rc<Daemon>, listener: &Listener) {
    loop {
        let (stream, pid) =
            listener.admit(Some, |error| crate::log(format_args!("cannot accept a call: {error}"))).await;
        let daemon = daemon.clone();
        daemon.open_calls.update(|calls| calls + 1);
        daemon.stirred.notify_one();
        tokio::task::spawn_local(async move {
            // A caller that has gone away needs no more from here. Its jobs carry on.
            _ = answer(&daemon, stream, pid).await;
            daemon.open_calls.update(|calls| calls - 1);
            daemon.stirred.notify_one();
        });
    }
}

async fn answer(daemon: &Rc<Daemon>, stream: Stream, pid: Option<u32>) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(stream);
    let mut reader = Reader::new(reader, wire::MAX_REQUEST_BYTES);
    let Call { build, origin, request } =
        match tokio::time::timeout(CALL_LIMIT, reader.next::<Call<serde_json::Value>>()).await? {
            Ok(Some(call)) => call,
            Ok(None) => return Ok(()),
            Err(error) => return wire::send(&mut writer, &Reply::Err(unreadable(&error))).await,
        };
    let identity = daemon.identify(pid, origin);
    // Read only now, because a newer client may send a request that this daemon does not know.
    let request = serde_json::from_value::<Request>(request);
    let is_about_this_daemon = matches!(request, Ok(Request::Status | Request::Stop));
    if identity.is_outside_workers() && !is_about_this_daemon && daemon.gives_way_to(&build) {
        return wire::send(&mut writer, &Reply::Outdated).await;
    }

    let request = request.map_err(|error| unreadable(&error));
    let request = match request.and_then(|request| authorize_request(daemon, &identity, request)) {
        Ok(request) => request,
        Err(error) => return wire::send(&mut writer, &Reply::Err(error)).await,
    };

    if let Request::Pane(PaneRequest::View { pane, size, with_state }) = request.as_request() {
        let call = pane::protocol::Call::View { size: *size, with_state: *with_state };
        let viewed = handlers::panes::view(daemon, &identity, (pane, &call), &mut reader, &mut writer).await;
        return if let Err(error) = viewed { wire::send(&mut writer, &Reply::Err(error)).await } else { Ok(()) };
    }

    // What a runner is doing for it has to be recorded, whether or not the caller stays to hear of it.
    let must_finish = matches!(
        request.as_request(),
        Request::Settle { .. }
            | Request::Login { .. }
            | Request::Workers { .. }
            | Request::Pane(PaneRequest::Seat { .. })
    );
    // A runner's reply is heard only once all that came before it has been stored.
    let needs_reply = must_finish || matches!(request.as_request(), Request::Message { .. } | Request::Answer { .. });
    let is_stop = matches!(request.as_request(), Request::Stop);
    let handled = handlers::handle(daemon, &identity, request, Notices(&mut writer));
    let outcome = tokio::select! {
        biased;
        outcome = handled => outcome,
        fault = lasting_store_fault(daemon), if needs_reply => Err(fault),
        _ = reader.next::<()>(), if !must_finish => return Ok(()),
    };
    let exits = is_stop && outcome.is_ok();
    let sent = wire::send(&mut writer, &outcome.map_or_else(Reply::Err, Reply::Ok)).await;
    if exits {
        daemon.exit.cancel();
    }
    sent
}

async fn lasting_store_fault(daemon: &Daemon) -> Error {
    loop {
        tokio::time::sleep(Duration::from_secs(3)).await;
        if let Some(fault) = daemon.store_fault.borrow().as_ref() {
            return Error::Broken(format!("{fault} The request may have been carried out all the same."));
        }
    }
}

fn unreadable(error: &dyn std::error::Error) -> Error {
    Error::invalid(format!("The daemon cannot read the request: {}", crew_core::text::preview(&error.to_string(), 200)))
}

impl Daemon {
    /// Whether a client of this build should be served by another daemon. This one exits once every process
    /// that might start the next would start a newer build, or when its own file is gone and it can start no runner.
    fn gives_way_to(&self, client: &Build) -> bool {
        if *client == self.build {
            return false;
        }
        let is_succeeded = Build::newest_known(&self.home).is_some_and(|newest| newest.is_newer_than(&self.build));
        if is_succeeded || !self.build.is_on_disk() {
            self.exit.cancel();
            return true;
        }
        client.is_newer_than(&self.build) && client.is_on_disk()
    }
}
