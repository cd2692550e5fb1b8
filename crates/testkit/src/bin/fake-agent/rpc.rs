//! JSON-RPC lines on stdout, and the requests that wait for the client's answer.

use std::{
    collections::HashMap,
    io::{self, Write},
    process,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
};

use serde_json::{Value, json};

pub(crate) struct Failure {
    code: i32,
    message: String,
}

impl Failure {
    pub(crate) fn new(code: i32, message: impl std::fmt::Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl std::fmt::Display) -> Self {
        Self::new(-32602, message)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(-32603, error)
    }
}

pub(crate) fn write_line(mut line: String) {
    line.push('\n');
    if io::stdout().lock().write_all(line.as_bytes()).is_err() {
        process::exit(0);
    }
}

pub(crate) fn respond(id: &Value, outcome: Result<Value, Failure>) {
    let response = match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(Failure { code, message }) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    };
    write_line(response.to_string());
}

#[derive(Default)]
pub(crate) struct Client {
    sent: AtomicU64,
    waiting: Mutex<HashMap<u64, mpsc::Sender<Value>>>,
}

impl Client {
    /// Sends a request. The whole response arrives on the channel.
    pub(crate) fn ask(&self, method: &str, params: &Value) -> mpsc::Receiver<Value> {
        let (id, (sender, response)) = (self.sent.fetch_add(1, Ordering::Relaxed), mpsc::channel());
        self.waiting.lock().expect("lock the requests").insert(id, sender);
        write_line(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string());
        response
    }

    pub(crate) fn deliver(&self, response: Value) {
        let mut waiting = self.waiting.lock().expect("lock the requests");
        if let Some(sender) = response["id"].as_u64().and_then(|id| waiting.remove(&id)) {
            // A cancelled turn no longer listens.
            sender.send(response).ok();
        }
    }
}
