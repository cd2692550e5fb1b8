//! The WebSockets. Each relays one call to the daemon, and closes when that ends. It is the page that connects again,
//! since only the page knows how much it has seen.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Path, Query, State, WebSocketUpgrade};
use axum::response::Response;
use crew_api::panes::{Gesture, Gestures, View, Viewed};
use crew_api::{Client, Error, Notice, Reply, Request};
use crew_core::pane::Size;
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::api::{EventsMessage, FeedMessage, LinkMessage, PaneGesture, PaneMessage};
use crate::server::Server;

const LATEST_JOBS: u32 = 200;
const PING_EVERY: Duration = Duration::from_secs(15);
/// A page that reads nothing for this long is dropped.
const PATIENCE: Duration = Duration::from_mins(1);
/// Room for the longest paste.
const MAX_MESSAGE_BYTES: usize = 1024 * 1024;

pub(crate) async fn feed(
    State(server): State<Arc<Server>>,
    Extension(client): Extension<Arc<Client>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let translate = |reply| match reply {
        Reply::Notice(Notice::Snapshot(jobs)) => Some(FeedMessage::Snapshot { jobs }),
        Reply::Notice(Notice::Jobs(jobs)) => Some(FeedMessage::Jobs { jobs }),
        Reply::Notice(Notice::Panes) => Some(FeedMessage::Panes),
        _ => None,
    };
    accept(upgrade, server, move |page, heard| {
        relay(client, Request::Feed { latest: LATEST_JOBS }, translate, page, heard)
    })
}

#[derive(Deserialize)]
pub(crate) struct Seen {
    #[serde(default)]
    after: u64,
}

pub(crate) async fn events(
    State(server): State<Arc<Server>>,
    Extension(client): Extension<Arc<Client>>,
    (Path(job), Query(Seen { after })): (Path<String>, Query<Seen>),
    upgrade: WebSocketUpgrade,
) -> Response {
    let translate = |reply| match reply {
        Reply::Notice(Notice::Events(events)) => Some(EventsMessage::Events { events }),
        Reply::Ok(_) => Some(EventsMessage::Ended),
        _ => None,
    };
    let request = Request::Events { job, after, until: None };
    accept(upgrade, server, move |page, heard| relay(client, request, translate, page, heard))
}

#[derive(Deserialize)]
pub(crate) struct Room {
    cols: Option<u16>,
    rows: Option<u16>,
}

pub(crate) async fn pane(
    State(server): State<Arc<Server>>,
    Extension(client): Extension<Arc<Client>>,
    (Path(pane), Query(Room { cols, rows })): (Path<String>, Query<Room>),
    upgrade: WebSocketUpgrade,
) -> Response {
    let size = cols.zip(rows).map(|(cols, rows)| Size { cols, rows });
    accept(upgrade, server, move |mut page, heard| async move {
        let show = async {
            let View { mut frames, gestures } = client.view(&pane, size).await?;
            let frames = async {
                loop {
                    let message = match timeout(PING_EVERY, frames.next()).await.ok().transpose()? {
                        Some(Viewed::Frame(frame)) => PaneMessage::Frame(frame),
                        Some(Viewed::State(condition)) => PaneMessage::State { condition },
                        Some(Viewed::Exited(condition)) => return page.send(&PaneMessage::Exited { condition }).await,
                        Some(Viewed::Lost) => return Ok(()),
                        None => {
                            page.send(&LinkMessage::Ping).await?;
                            continue;
                        }
                    };
                    page.send(&message).await?;
                }
            };
            tokio::select! {
                outcome = frames => outcome,
                () = pass_on(heard, gestures) => Ok(()),
            }
        };
        let outcome = show.await;
        page.close(outcome).await;
    })
}

async fn pass_on(mut heard: Heard, mut gestures: Gestures) {
    while let Some(Ok(message)) = heard.next().await {
        match message.to_text().ok().and_then(|text| serde_json::from_str(text).ok()) {
            Some(PaneGesture::Input { text }) => gestures.send(&Gesture::Input(text.into_bytes())).await,
            Some(PaneGesture::Resize(size)) => gestures.send(&Gesture::Resize(size)).await,
            None => {}
        }
    }
}

async fn relay<M: Serialize + Sync>(
    client: Arc<Client>,
    request: Request,
    translate: impl Fn(Reply) -> Option<M>,
    mut page: Page,
    heard: Heard,
) {
    let tell = async {
        // The daemon takes a closed writing half to mean that the caller has left.
        let (mut replies, _open) = client.follow(request).await?;
        loop {
            match timeout(PING_EVERY, replies.next()).await {
                Err(_) => page.send(&LinkMessage::Ping).await?,
                Ok(None) => return Ok(()),
                Ok(Some(Reply::Err(error))) => return Err(error),
                Ok(Some(reply)) => {
                    if let Some(message) = translate(reply) {
                        page.send(&message).await?;
                    }
                }
            }
        }
    };
    let outcome = tokio::select! {
        outcome = tell => outcome,
        _ = heard.take_while(|message| std::future::ready(message.is_ok())).count() => Ok(()),
    };
    page.close(outcome).await;
}

type Heard = SplitStream<WebSocket>;

struct Page(SplitSink<WebSocket, Message>);

impl Page {
    async fn send(&mut self, message: &impl Serialize) -> Result<(), Error> {
        let sent = self.0.send(Message::text(serde_json::to_string(message)?));
        timeout(PATIENCE, sent).await.map_err(Error::broken)?.map_err(Error::broken)
    }

    /// A fault may pass, so only a request that is wrong in itself is called refused.
    async fn close(mut self, outcome: Result<(), Error>) {
        if let Err(Error::Refused(refusal)) = outcome
            && refusal.code != crew_core::RefusalCode::Unavailable
        {
            _ = self.send(&LinkMessage::Refused { refusal: *refusal }).await;
        }
        _ = timeout(PATIENCE, self.0.close()).await;
    }
}

fn accept<F: Future<Output = ()> + Send + 'static>(
    upgrade: WebSocketUpgrade,
    server: Arc<Server>,
    serve: impl FnOnce(Page, Heard) -> F + Send + 'static,
) -> Response {
    upgrade.protocols(["crew"]).max_message_size(MAX_MESSAGE_BYTES).on_upgrade(async move |socket| {
        let (_visit, (page, heard)) = (server.visit(), socket.split());
        serve(Page(page), heard).await;
    })
}
