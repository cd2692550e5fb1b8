//! CodeBuddy's ACP over HTTP, as lines. Each message is a POST, and the reply to a request is a stream of events:
//! whatever the agent sends meanwhile, and then the response.

use std::io;

use crew_core::{ErrorKind, Failure};
use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::http::{self, Server};

const ROOT: &str = "api/v1";
const QUEUE: usize = 64;

#[derive(Clone)]
pub(super) struct Api {
    pub(super) server: Server,
    pub(super) base: Url,
    /// Says which connection a request belongs to.
    headers: HeaderMap,
}

/// As much of a message as tells its kind.
#[derive(Default, Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<IgnoredAny>,
}

impl Envelope {
    fn of(line: &str) -> Self {
        serde_json::from_str(line).unwrap_or_default()
    }
}

impl Api {
    /// `url` is the server's address, with or without the path of its ACP endpoint.
    pub(super) fn new(server: Server, mut url: Url) -> Self {
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(path.strip_suffix(&format!("{ROOT}/acp")).unwrap_or(&path));
        Self { server, base: url, headers: HeaderMap::new() }
    }

    pub(super) async fn json(&self, method: Method, path: &str) -> Result<Value, Failure> {
        self.server.json(self.server.fetch(self.request(method, path)).await?).await
    }

    /// Opens a connection, which ends when the stream is dropped.
    pub(super) async fn lines(
        &self,
    ) -> Result<
        (impl Sink<String, Error = io::Error> + Send + use<>, impl Stream<Item = io::Result<String>> + Send + use<>),
        Failure,
    > {
        let granted = self.json(Method::POST, "acp/connect").await?;
        let mut api = self.clone();
        for (header, field) in [("acp-connection-id", "connectionId"), ("acp-session-token", "sessionToken")] {
            let value = granted[field].as_str().and_then(|value| HeaderValue::try_from(value).ok());
            let missing = || self.server.failure(ErrorKind::Other, &format!("gave no `{field}` for a connection"));
            api.headers.insert(header, value.ok_or_else(missing)?);
        }
        let (outgoing, to_send) = futures::channel::mpsc::channel(QUEUE);
        let (received, mut incoming) = mpsc::channel(QUEUE);
        tokio::task::spawn_local(async move {
            tokio::select! {
                Err(error) = api.carry(to_send, &received) => drop(received.send(Err(error)).await),
                () = received.closed() => {}
            }
            drop(received);
            // The server also drops a connection that stays unused.
            _ = api.server.send(api.request(Method::DELETE, "acp")).await;
        });
        Ok((outgoing.sink_map_err(io::Error::other), futures::stream::poll_fn(move |task| incoming.poll_recv(task))))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.server.request(method, http::below(&self.base, &format!("{ROOT}/{path}")));
        let request = request.header("x-codebuddy-request", "1").header(ACCEPT, "application/json, text/event-stream");
        request.headers(self.headers.clone())
    }

    /// Posts the messages in their order, so that a cancel cannot overtake its prompt, and reads the replies at once.
    async fn carry(
        &self,
        to_send: impl Stream<Item = String>,
        received: &mpsc::Sender<io::Result<String>>,
    ) -> io::Result<()> {
        let posted = to_send.then(async |line| {
            let Envelope { id, method } = Envelope::of(&line);
            let response = self.server.fetch(self.request(Method::POST, "acp").body(line)).await;
            Ok((response.map_err(|failure| lost(&failure))?, method.and(id)))
        });
        posted.try_for_each_concurrent(QUEUE, |(response, id)| self.pass_on(response, id, received)).await
    }

    /// `awaited` is the id of the request that `response` must answer. It has no time limit: an agent is silent
    /// while its command runs or its question waits.
    async fn pass_on(
        &self,
        response: Response,
        awaited: Option<Value>,
        received: &mpsc::Sender<io::Result<String>>,
    ) -> io::Result<()> {
        let Some(awaited) = awaited else { return Ok(()) };
        let mut messages = if http::is_whole(&response) {
            futures::stream::iter([Ok(self.server.json(response).await.map_err(|failure| lost(&failure))?.to_string())])
                .left_stream()
        } else {
            http::events(response).right_stream()
        };
        while let Some(message) = messages.try_next().await? {
            let envelope = Envelope::of(&message);
            received.send(Ok(message)).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
            if envelope.method.is_none() && envelope.id.as_ref() == Some(&awaited) {
                return Ok(());
            }
        }
        Err(io::Error::other("closed the connection before it had answered"))
    }
}

fn lost(failure: &Failure) -> io::Error {
    io::Error::other(format!("lost its connection: {}", failure.message))
}
