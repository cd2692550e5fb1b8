//! The runner's socket: serving one daemon after another, and starting a new one when there is none.

use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use crew_api::wire::{self, Reader};
use crew_api::{Build, Error, Home};
use crew_platform::{Listener, Stream};

use crate::protocol::{Greeting, Order};
use crate::runner::Runner;

/// How long a runner with no work waits for a daemon. A handover takes a fraction of it.
const IDLE_ALONE: Duration = Duration::from_secs(10);

/// Runs until a daemon closes this runner, or it has neither work nor a daemon.
pub async fn serve(home: Home, key: String) -> Result<(), Error> {
    serve_in(&home.runners(), home, key).await
}

pub(crate) async fn serve_in(folder: &Path, home: Home, key: String) -> Result<(), Error> {
    let socket = folder.join(std::process::id().to_string());
    let ready = Build::own().and_then(|build| Ok((build, Listener::bind(&socket)?))).map_err(Error::from);
    crew_api::announce(ready.as_ref().map(drop));
    let (build, listener) = ready?;
    let runner = Runner::new(home, build);

    // The next daemon is heard only when the last one's orders have been read to their end.
    loop {
        let daemon = tokio::select! {
            () = call_for_daemon(&runner, &socket) => break,
            daemon = runner.home.next_daemon(&listener) => daemon,
        };
        if runner.finished.run_until_cancelled(attend(&runner, &key, daemon)).await.is_none_or(|closed| closed.is_ok())
        {
            break;
        }
    }
    runner.tear_down().await;
    drop(runner.settling.lock().await);
    Ok(())
}

/// Keeps starting a daemon while there is something to report. Returns when the runner should give up.
async fn call_for_daemon(runner: &Runner, socket: &Path) {
    let mut pause = Duration::from_millis(100);
    // Without its socket, which goes when crew's folder is deleted, no daemon could ever find this runner.
    while !runner.is_idle() && socket.exists() {
        _ = crew_api::start_daemon(&runner.home, &runner.build).await;
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(IDLE_ALONE);
    }
    tokio::time::sleep(IDLE_ALONE).await;
}

/// Succeeds when the daemon closes this runner, and fails when the daemon is gone.
async fn attend(runner: &Rc<Runner>, key: &str, stream: Stream) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(stream);
    let seat = runner.pane.get().map(|pane| pane.seat.clone());
    wire::send(&mut writer, &Greeting { key: key.to_owned(), claims: runner.claims(), seat }).await?;
    let mut orders = Reader::new(reader, wire::MAX_REPLY_BYTES);
    let obey = async {
        loop {
            let order = match orders.next().await {
                // An order that a newer daemon knows and this runner does not.
                Err(error) if error.kind() == io::ErrorKind::InvalidData => continue,
                order => order?.ok_or(io::ErrorKind::UnexpectedEof)?,
            };
            match order {
                Order::Close => {
                    // The daemon takes the end of the connection to mean that nothing is left.
                    runner.tear_down().await;
                    return Ok(());
                }
                order => runner.obey(order),
            }
        }
    };
    let report = async {
        _ = runner.journal.stream_to(&mut writer).await;
        std::future::pending().await
    };
    tokio::select! {
        outcome = obey => outcome,
        never = report => never,
    }
}
