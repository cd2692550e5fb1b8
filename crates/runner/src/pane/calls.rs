//! The pane's own socket, from both ends.

use std::io;
use std::path::Path;
use std::rc::Rc;

use crew_api::panes::{Frame, Gesture, Look};
use crew_api::wire::{self, Reader};
use crew_api::{Error, Home, Notice, Reply};
use crew_core::pane::Size;
use crew_platform::{Listener, Stream};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{ReadHalf, WriteHalf};
use tokio::time::Instant;

use super::protocol::Call;
use super::{Seated, condition, instant, refusal};

/// Makes one call that has no notices.
pub async fn call<T: DeserializeOwned>(socket: &Path, call: &Call) -> io::Result<Result<T, Error>> {
    let mut stream = crew_platform::connect(socket).await?;
    wire::send(&mut stream, call).await?;
    match Reader::new(stream, wire::MAX_REPLY_BYTES).next().await? {
        Some(Reply::Ok(value)) => Ok(Ok(serde_json::from_value(value)?)),
        Some(Reply::Err(error)) => Ok(Err(error)),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// A worker can reach this socket from inside its sandbox, and is neither the daemon nor inside the pane.
pub(super) async fn serve(listener: Listener, home: Home, seated: Rc<Seated>) {
    let is_inside = |pid| crew_platform::lineage(pid).is_some_and(|line| line.contains(&std::process::id()));
    let judge = |pid: Option<u32>| {
        let is_daemon = home.is_daemon(pid?);
        (is_daemon || is_inside(pid?)).then_some(is_daemon)
    };
    loop {
        let (stream, is_daemon) = listener.admit(judge, drop).await;
        tokio::task::spawn_local(answer(seated.clone(), stream, is_daemon));
    }
}

async fn answer(seated: Rc<Seated>, stream: Stream, is_daemon: bool) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(stream);
    let mut reader = Reader::new(reader, wire::MAX_REQUEST_BYTES);
    let outcome = match reader.next().await {
        Ok(Some(Call::Hook { payload })) => {
            seated.pane.hook(&payload).map(|()| Value::Null).map_err(|error| refusal(error).into())
        }
        _ if !is_daemon => return Ok(()),
        Ok(None) => return Ok(()),
        Err(_) => Err(Error::invalid("This pane was seated by an older crew, which cannot do that. Seat a new one.")),
        Ok(Some(Call::Ready { until })) => {
            Ok(json!(seated.look(seated.pane.ready(instant(until) - Instant::now()).await)))
        }
        Ok(Some(Call::Peek { lines })) => {
            let Look { pane, screen } = seated.look(seated.pane.peek());
            Ok(json!(Look { pane, screen: lines.map_or(screen, |lines| seated.pane.scrollback(lines)) }))
        }
        Ok(Some(Call::Send { request_id, input, until, follow })) => {
            seated.send(&request_id, input, instant(until), follow).await
        }
        Ok(Some(Call::Withdraw { request_id })) => {
            seated.withdraw(&request_id).await;
            Ok(Value::Null)
        }
        Ok(Some(Call::View { size, with_state })) => {
            view(&seated, size, with_state, &mut reader, &mut writer).await?;
            Ok(json!(condition(&seated.pane.peek())))
        }
    };
    wire::send(&mut writer, &outcome.map_or_else(Reply::Err, Reply::Ok)).await
}

/// Succeeds when the program has exited, and fails when the viewer has left.
async fn view(
    seated: &Seated,
    size: Option<Size>,
    with_state: bool,
    gestures: &mut Reader<ReadHalf<Stream>>,
    frames: &mut WriteHalf<Stream>,
) -> io::Result<()> {
    let viewer = seated.pane.view();
    if let Some(size) = size {
        viewer.fit(size);
    }
    let show = async {
        let mut known = None;
        loop {
            let state_changes = async {
                if let Some(known) = &known {
                    seated.pane.status_change(known).await;
                }
            };
            let notice = tokio::select! {
                frame = viewer.next() => match frame {
                    Some(crew_terminal::Frame { bytes, repaint }) => {
                        Notice::Frame(Frame { text: String::from_utf8_lossy(&bytes).into_owned(), repaint })
                    }
                    None => return Ok(()),
                },
                () = state_changes, if with_state => {
                    let snapshot = seated.pane.peek();
                    let state = Box::new(condition(&snapshot));
                    known = Some(snapshot.status);
                    Notice::State(state)
                }
            };
            wire::send(frames, &Reply::Notice(notice)).await?;
        }
    };
    let listen = async {
        loop {
            match gestures.next().await?.ok_or(io::ErrorKind::UnexpectedEof)? {
                // As in any terminal, what a program no longer reads is lost.
                Gesture::Input(bytes) => _ = seated.pane.input(&bytes).await,
                Gesture::Resize(size) => viewer.fit(size),
            }
        }
    };
    tokio::select! {
        outcome = show => outcome,
        outcome = listen => outcome,
    }
}
