//! One connection to an agent, on the official crate, with its traffic sorted by session.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::io;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{ClientCapabilities, Implementation, InitializeRequest, InitializeResponse};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, Error, ErrorCode, JsonRpcMessage, Lines, UntypedMessage, is_incoming_transport_closed,
};
use crew_core::{ErrorKind, Failure};
use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::process::{Process, starting};

/// What an agent sends about one session.
pub(crate) enum Incoming {
    Notification(UntypedMessage),
    Request(UntypedMessage, Box<Responder>),
}

type Routes = Arc<Mutex<HashMap<String, mpsc::Sender<Incoming>>>>;

/// The errors in the agent's latest replies, newest first. A shared agent may fail many jobs at once.
type LastErrors = Rc<RefCell<VecDeque<Error>>>;
const KEPT_ERRORS: usize = 64;

/// The agent ends when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Connection(Rc<Shared>);

struct Shared {
    name: String,
    login: String,
    peer: ConnectionTo<Agent>,
    /// `None` for an agent that is reached over the network.
    process: Option<Process>,
    routes: Routes,
    /// The latest notification of each method that named no session.
    announcements: watch::Receiver<HashMap<String, Value>>,
    closed: CancellationToken,
    /// Why crew itself stopped reading.
    broken: Arc<OnceLock<String>>,
    last_errors: LastErrors,
    greeting: OnceCell<InitializeResponse>,
    _stops_reading: tokio_util::sync::DropGuard,
}

impl Connection {
    /// Shakes hands over a transport of JSON lines. `login` says how this agent gets a good key.
    pub(crate) async fn open(
        name: &str,
        login: String,
        process: Option<Process>,
        lines: (
            impl Sink<String, Error = io::Error> + Send + 'static,
            impl Stream<Item = io::Result<String>> + Send + 'static,
        ),
    ) -> Result<Self, Failure> {
        Box::pin(Self::open_as(ClientCapabilities::new(), name, login, process, lines)).await
    }

    /// As [`Self::open`], for an agent that has to be told more about its client.
    pub(crate) async fn open_as(
        capabilities: ClientCapabilities,
        name: &str,
        login: String,
        process: Option<Process>,
        (outgoing, incoming): (
            impl Sink<String, Error = io::Error> + Send + 'static,
            impl Stream<Item = io::Result<String>> + Send + 'static,
        ),
    ) -> Result<Self, Failure> {
        let (routes, closed, broken) = (Routes::default(), CancellationToken::new(), Arc::new(OnceLock::new()));
        let (announce, announcements) = watch::channel(HashMap::new());
        let (connected, peer) = oneshot::channel();
        let note_break = broken.clone();
        let incoming = incoming.inspect_err(move |error| _ = note_break.set(error.to_string()));
        let last_errors = LastErrors::default();
        let (others, rest) = futures::channel::mpsc::channel(16);
        tokio::task::spawn_local(closed.clone().run_until_cancelled_owned(sort(
            incoming,
            routes.clone(),
            announce,
            last_errors.clone(),
            others,
        )));
        let reading = read(Lines::new(outgoing, rest), routes.clone(), connected);
        let ending = closed.clone();
        tokio::task::spawn_local(async move {
            ending.run_until_cancelled(reading).await;
            ending.cancel();
        });
        let Ok(peer) = peer.await else { return Err(death(name, process.as_ref(), &broken).await) };
        let connection = Self(Rc::new(Shared {
            name: name.to_owned(),
            login,
            peer,
            process,
            routes,
            announcements,
            broken,
            last_errors,
            greeting: OnceCell::new(),
            _stops_reading: closed.clone().drop_guard(),
            closed,
        }));
        let hello = InitializeRequest::new(ProtocolVersion::V1)
            .client_capabilities(capabilities)
            .client_info(Implementation::new("crew", env!("CARGO_PKG_VERSION")));
        let greeting = starting(name, connection.call(&hello)).await?;
        _ = connection.0.greeting.set(serde_json::from_value(greeting).map_err(|error| connection.nonsense(&error))?);
        Ok(connection)
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.0.closed.is_cancelled() && self.0.process.as_ref().is_none_or(Process::is_running)
    }

    pub(crate) fn greeting(&self) -> Option<&InitializeResponse> {
        self.0.greeting.get()
    }

    pub(crate) fn declares_images(&self) -> bool {
        self.greeting().is_some_and(|greeting| greeting.agent_capabilities.prompt_capabilities.image)
    }

    pub(crate) fn version(&self) -> Option<String> {
        self.greeting()?.agent_info.as_ref().map(|agent| agent.version.clone())
    }

    /// Sends a request at once. The reply stays JSON, because agents put what matters beside the standard fields.
    pub(crate) fn call<R: JsonRpcMessage>(
        &self,
        request: &R,
    ) -> impl Future<Output = Result<Value, Failure>> + use<'_, R> {
        let sent = request.to_untyped_message().map(|request| self.0.peer.send_request(request).block_task());
        async move {
            match self.0.closed.run_until_cancelled(sent.map_err(|error| self.nonsense(&error))?).await {
                Some(Ok(value)) => Ok(value),
                Some(Err(error)) if self.is_from_agent(&error) => Err(self.failure(&error)),
                _ => Err(self.death().await),
            }
        }
    }

    /// The crate fails calls by itself when the agent goes, and an agent may go straight after its own error.
    fn is_from_agent(&self, error: &Error) -> bool {
        !is_incoming_transport_closed(error) && (self.is_open() || self.0.last_errors.borrow().contains(error))
    }

    pub(crate) fn notify(&self, notification: &impl JsonRpcMessage) {
        // If the agent is gone, the call that is waiting for it says so.
        _ = notification.to_untyped_message().and_then(|message| self.0.peer.send_notification(message));
    }

    /// Starts to collect what the agent sends about a session, until the receiver is dropped.
    pub(crate) async fn subscribe(&self, session: &str) -> mpsc::Receiver<Incoming> {
        let (sender, receiver) = mpsc::channel(256);
        let mut routes = self.0.routes.lock().await;
        routes.retain(|_, route| !route.is_closed());
        routes.insert(session.to_owned(), sender);
        receiver
    }

    /// Waits until the agent has sent `method` without naming a session, and returns its parameters.
    pub(crate) async fn announcement(&self, method: &str) -> Option<Value> {
        let mut announcements = self.0.announcements.clone();
        announcements.wait_for(|seen| seen.contains_key(method)).await.ok()?.get(method).cloned()
    }

    /// A provider's error as this agent passed it on, with the remedy.
    pub(crate) fn provider_failure(&self, kind: ErrorKind, message: &str) -> Failure {
        Failure::from_provider(kind, format!("{}: {message}", self.0.name), &self.0.login)
    }

    pub(crate) fn nonsense(&self, error: &dyn std::fmt::Display) -> Failure {
        Failure::new(ErrorKind::Other, format!("{} does not speak ACP as crew expects: {error}", self.0.name))
    }

    fn failure(&self, error: &Error) -> Failure {
        let data = error.data.as_ref().unwrap_or(&Value::Null);
        // A provider's own status and words tell more than the heading that the agent gives them.
        let status = data["statusCode"].as_u64().and_then(|status| u16::try_from(status).ok());
        if let Some(details) = data["details"].as_str().filter(|_| status.is_some()) {
            return self.provider_failure(ErrorKind::classify(status, details), details);
        }
        let message = match &error.data {
            Some(Value::String(detail)) => format!("{}: {detail}", error.message),
            Some(detail @ Value::Object(_)) => format!("{}: {detail}", error.message),
            _ => error.message.clone(),
        };
        let message = message.trim_start_matches("Internal error: ");
        let kind =
            if error.code == ErrorCode::AUTH_REQUIRED { ErrorKind::Auth } else { ErrorKind::classify(None, message) };
        self.provider_failure(kind, message)
    }

    /// Waits for the agent to go away, and says how it did.
    pub(crate) async fn closed(&self) -> Failure {
        self.0.closed.cancelled().await;
        self.death().await
    }

    async fn death(&self) -> Failure {
        death(&self.0.name, self.0.process.as_ref(), &self.0.broken).await
    }
}

async fn death(name: &str, process: Option<&Process>, broken: &OnceLock<String>) -> Failure {
    let (kind, cause) = match process {
        Some(process) => match (process.failure().await, broken.get()) {
            (exit, None) => return exit,
            (_, Some(cause)) => (ErrorKind::Crashed, cause.as_str()),
        },
        None => (ErrorKind::Network, broken.get().map_or("closed the connection", String::as_str)),
    };
    Failure::new(kind, format!("{name} {cause}")).remedy("Continue the job to try again.")
}

/// Delivers the notifications, and leaves requests and replies to the crate. Notifications are nearly all of the
/// traffic, and the crate's layers would add nearly half to what each one costs. So one may overtake a request or a
/// reply that came just before it, and never the reverse.
async fn sort(
    lines: impl Stream<Item = io::Result<String>>,
    routes: Routes,
    announce: watch::Sender<HashMap<String, Value>>,
    last_errors: LastErrors,
    mut others: futures::channel::mpsc::Sender<io::Result<String>>,
) {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Head {
        id: Option<IgnoredAny>,
        method: Option<String>,
        params: Value,
        error: Option<Error>,
    }

    let mut lines = std::pin::pin!(lines);
    while let Some(line) = lines.next().await {
        let head: Head = line.as_ref().ok().and_then(|line| serde_json::from_str(line).ok()).unwrap_or_default();
        let Head { id: None, method: Some(method), params, .. } = head else {
            if let Some(error) = head.error {
                last_errors.borrow_mut().push_front(error);
                last_errors.borrow_mut().truncate(KEPT_ERRORS);
            }
            _ = others.send(line).await;
            continue;
        };
        let message = UntypedMessage { method, params };
        if message.params.get("sessionId").is_none() {
            announce.send_modify(|seen| _ = (seen.len() < 64).then(|| seen.insert(message.method, message.params)));
        } else if let Some(route) = route(&routes, &message).await {
            _ = route.send(Incoming::Notification(message)).await;
        }
    }
}

/// Serves the connection until the agent's output ends.
async fn read(
    transport: impl agent_client_protocol::ConnectTo<Client> + 'static,
    routes: Routes,
    connected: oneshot::Sender<ConnectionTo<Agent>>,
) {
    let client = Client.v1().on_receive_request(
        async move |message: UntypedMessage, responder: Responder, _| {
            let route = route(&routes, &message).await;
            let Some(route) = route else { return responder.respond_with_error(Error::method_not_found()) };
            _ = route.send(Incoming::Request(message, Box::new(responder))).await;
            Ok(())
        },
        agent_client_protocol::on_receive_request!(),
    );
    let serve = async move |peer: ConnectionTo<Agent>| {
        _ = connected.send(peer.clone());
        peer.incoming_closed().await;
        Ok(())
    };
    // However it ends, the process and the transport tell the cause better than the crate's error does.
    _ = client.connect_with(transport, serve).await;
}

async fn route(routes: &Routes, message: &UntypedMessage) -> Option<mpsc::Sender<Incoming>> {
    routes.lock().await.get(message.params.get("sessionId")?.as_str()?).filter(|route| !route.is_closed()).cloned()
}
