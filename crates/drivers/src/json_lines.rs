//! An agent that speaks a protocol of its own in JSON lines.

use crew_core::{ErrorKind, Failure};
use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};

use crate::lines::Pipes;
use crate::process::Process;

/// Dropping it ends the agent.
pub(crate) struct JsonLines {
    name: String,
    process: Process,
    outgoing: mpsc::UnboundedSender<String>,
    incoming: Mutex<BoxStream<'static, std::io::Result<String>>>,
}

impl JsonLines {
    pub(crate) fn new(name: &str, (process, pipes): (Process, Pipes)) -> Self {
        let (mut sink, incoming) = pipes.into_lines();
        // Written apart from the reading, because an agent may not read a long prompt until it has been read from.
        // The runner limits the messages and questions that can wait here.
        let (outgoing, mut queue) = mpsc::unbounded_channel();
        tokio::task::spawn_local(async move {
            while let Some(line) = queue.recv().await
                && sink.send(line).await.is_ok()
            {}
        });
        Self { name: name.to_owned(), process, outgoing, incoming: Mutex::new(incoming.boxed()) }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.process.is_running()
    }

    pub(crate) async fn end(&self) {
        self.process.failure().await;
    }

    /// An agent that has gone is noticed by [`Self::next`].
    pub(crate) fn send(&self, message: &Value) {
        _ = self.outgoing.send(message.to_string());
    }

    /// The next message, or why there are no more. Safe to use in `select!`.
    pub(crate) async fn next(&self) -> Result<Value, Failure> {
        let mut incoming = self.incoming.lock().await;
        loop {
            match incoming.next().await {
                Some(Ok(line)) => {
                    if let Ok(message) = serde_json::from_str(&line) {
                        return Ok(message);
                    }
                }
                Some(Err(error)) => {
                    self.end().await;
                    return Err(Failure::new(ErrorKind::Crashed, format!("{} {error}", self.name)));
                }
                None => return Err(self.process.failure().await),
            }
        }
    }
}
