//! The app server's JSON-RPC: replies go to their callers, and everything else to the thread that it is about.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use crew_core::{ErrorKind, Failure};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::json_lines::JsonLines;
use crate::lenient::Lenient;

const INBOX_MESSAGES: usize = 256;

/// Dropping it ends the server.
pub(super) struct Rpc {
    state: Rc<State>,
    _stops_reading: DropGuard,
}

struct State {
    lines: JsonLines,
    last_id: Cell<u64>,
    callers: RefCell<HashMap<u64, oneshot::Sender<Value>>>,
    inboxes: RefCell<HashMap<String, mpsc::Sender<Value>>>,
    ended: OnceCell<Failure>,
}

impl Rpc {
    pub(super) fn new(lines: JsonLines) -> Self {
        let (last_id, callers, inboxes, ended) = Default::default();
        let (state, stop) = (Rc::new(State { lines, last_id, callers, inboxes, ended }), CancellationToken::new());
        tokio::task::spawn_local(stop.clone().run_until_cancelled_owned(state.clone().read()));
        Self { state, _stops_reading: stop.drop_guard() }
    }

    pub(super) fn is_open(&self) -> bool {
        self.state.lines.is_open()
    }

    pub(super) fn send(&self, message: &Value) {
        self.state.lines.send(message);
    }

    /// Sends a request at once. Its reply need not be waited for.
    pub(super) fn call(
        &self,
        method: &'static str,
        params: &Value,
    ) -> impl Future<Output = Result<Value, Failure>> + use<'_> {
        let id = self.state.last_id.get() + 1;
        self.state.last_id.set(id);
        let (caller, reply) = oneshot::channel();
        if self.state.ended.get().is_none() {
            self.state.callers.borrow_mut().insert(id, caller);
            self.send(&json!({ "id": id, "method": method, "params": params }));
        }
        async move {
            let mut reply = reply.await.map_err(|_| self.why_ended())?;
            match reply["error"]["message"].as_str() {
                Some(error) => Err(Failure::new(ErrorKind::Other, format!("Codex refused `{method}`: {error}"))
                    .remedy("Check its config.toml, and update Codex if it is old.")),
                None => Ok(reply["result"].take()),
            }
        }
    }

    /// A thread's notifications and requests. It closes when the server ends.
    pub(super) fn subscribe(&self, thread: &str) -> mpsc::Receiver<Value> {
        let (sender, inbox) = mpsc::channel(INBOX_MESSAGES);
        let mut inboxes = self.state.inboxes.borrow_mut();
        inboxes.retain(|_, sender| !sender.is_closed());
        if self.state.ended.get().is_none() {
            inboxes.insert(thread.to_owned(), sender);
        }
        inbox
    }

    pub(super) fn why_ended(&self) -> Failure {
        let taken_over = || Failure::new(ErrorKind::Other, "Another job took over this Codex thread.");
        self.state.ended.get().cloned().unwrap_or_else(taken_over)
    }
}

impl State {
    async fn read(self: Rc<Self>) {
        let failure = loop {
            match self.lines.next().await {
                Ok(message) => self.deliver(message).await,
                Err(failure) => break failure,
            }
        };
        _ = self.ended.set(failure);
        self.callers.take();
        self.inboxes.take();
    }

    async fn deliver(&self, message: Value) {
        if message["method"].is_null() {
            if let Some(caller) = self.callers.borrow_mut().remove(&message["id"].count()) {
                _ = caller.send(message);
            }
            return;
        }
        let id = message["id"].clone();
        let inbox = self.inboxes.borrow().get(message["params"]["threadId"].text()).cloned();
        let is_delivered = match inbox {
            Some(inbox) => inbox.send(message).await.is_ok(),
            None => false,
        };
        if !is_delivered && !id.is_null() {
            self.lines.send(&not_taken(&id));
        }
    }
}

/// The reply to a request that crew has no answer to. Codex takes it as a no.
pub(super) fn not_taken(id: &Value) -> Value {
    json!({ "id": id, "error": { "code": -32601, "message": "crew does not take this request" } })
}
