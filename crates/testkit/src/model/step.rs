//! One reply of a script: what the model says, and how it gets there.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use serde_json::Value;

use super::Request;
use crate::wait_until;

#[derive(Clone)]
#[must_use]
pub struct Step {
    pub(super) action: Action,
    pub(super) gate: Option<Gate>,
    pub(super) delay: Duration,
    pub(super) stream: Stream,
}

#[derive(Clone)]
pub(super) enum Action {
    Send(Content),
    Fail { status: u16, message: String, retry_after: Option<u64> },
    Never,
    Decide(Arc<dyn Fn(&Request) -> Step + Send + Sync>),
}

#[derive(Clone)]
pub(super) enum Content {
    Text(String),
    Tool { name: String, namespace: Option<String>, input: Value },
    Code(String),
}

#[derive(Clone, Default)]
pub(super) struct Stream {
    pub chunks: usize,
    pub gap: Duration,
    pub pause: Option<Gate>,
    pub cut_short: bool,
    pub at_token_limit: bool,
    pub usage: Usage,
}

/// The tokens that a reply reports: 100, 20 and 0 by default.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Without the cached ones. They are added in the formats that count them as input.
    pub input: u64,
    pub output: u64,
    pub cached: u64,
}

impl Default for Usage {
    fn default() -> Self {
        Self { input: 100, output: 20, cached: 0 }
    }
}

impl Step {
    fn new(action: Action) -> Self {
        Self { action, gate: None, delay: Duration::ZERO, stream: Stream::default() }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Action::Send(Content::Text(text.into())))
    }

    pub fn tool(name: &str, input: Value) -> Self {
        Self::new(Action::Send(Content::Tool { name: name.to_owned(), namespace: None, input }))
    }

    /// A call to a tool in one of Codex's namespaces, such as `mcp__crew`.
    pub fn tool_in(namespace: &str, name: &str, input: Value) -> Self {
        Self::new(Action::Send(Content::Tool { name: name.to_owned(), namespace: Some(namespace.to_owned()), input }))
    }

    /// A call to `exec`, the tool of Codex's code mode: `text(await tools.exec_command({cmd: "ls"}))`.
    pub fn code(javascript: impl Into<String>) -> Self {
        Self::new(Action::Send(Content::Code(javascript.into())))
    }

    /// An HTTP error with the message `scripted STATUS`.
    pub fn status(status: u16) -> Self {
        Self::error(status, format!("scripted {status}"))
    }

    /// An HTTP error with a message.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::new(Action::Fail { status, message: message.into(), retry_after: None })
    }

    /// Keeps the connection open and says nothing.
    pub fn never() -> Self {
        Self::new(Action::Never)
    }

    /// Chooses the step when the request arrives.
    pub fn from_request(decide: impl Fn(&Request) -> Self + Send + Sync + 'static) -> Self {
        Self::new(Action::Decide(Arc::new(decide)))
    }

    /// Says what the last tool call gave.
    pub fn repeat_tool_result() -> Self {
        Self::from_request(|request| Self::text(request.tool_results().pop().expect("an earlier tool result")))
    }

    /// Gives each request for this step the next of `steps`, and the last one from then on.
    pub fn attempts(steps: impl IntoIterator<Item = Self>) -> Self {
        let (steps, served) = (Vec::from_iter(steps), AtomicUsize::new(0));
        let last = steps.len().checked_sub(1).expect("at least one attempt");
        Self::from_request(move |_| steps[served.fetch_add(1, Ordering::Relaxed).min(last)].clone())
    }

    /// Sends nothing until `gate` is open.
    pub fn after(mut self, gate: &Gate) -> Self {
        self.gate = Some(gate.clone());
        self
    }

    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Adds a `Retry-After` header to an error.
    #[track_caller]
    pub fn retry_after(mut self, seconds: u64) -> Self {
        let Action::Fail { retry_after, .. } = &mut self.action else { panic!("only an error has a Retry-After") };
        *retry_after = Some(seconds);
        self
    }

    /// Streams the reply in about `chunks` pieces, `gap` apart.
    #[track_caller]
    pub fn paced(self, chunks: usize, gap: Duration) -> Self {
        self.streamed(|stream| (stream.chunks, stream.gap) = (chunks, gap))
    }

    /// Streams the first half of the reply, and the rest once `gate` is open.
    #[track_caller]
    pub fn pause_midway(self, gate: &Gate) -> Self {
        self.streamed(|stream| stream.pause = Some(gate.clone()))
    }

    /// Streams the first half of the reply and drops the connection.
    #[track_caller]
    pub fn cut_short(self) -> Self {
        self.streamed(|stream| stream.cut_short = true)
    }

    /// Ends the reply with the reason that the model has run out of tokens. Not in the Responses format.
    #[track_caller]
    pub fn at_token_limit(self) -> Self {
        self.streamed(|stream| stream.at_token_limit = true)
    }

    #[track_caller]
    pub fn usage(self, usage: Usage) -> Self {
        self.streamed(|stream| stream.usage = usage)
    }

    #[track_caller]
    fn streamed(mut self, change: impl FnOnce(&mut Stream)) -> Self {
        assert!(matches!(self.action, Action::Send(_)), "only text and tool calls are streamed");
        change(&mut self.stream);
        self
    }
}

/// Holds replies until the test opens it. It then stays open.
#[derive(Clone, Default)]
pub struct Gate {
    opened: Arc<OnceLock<()>>,
    arrivals: Arc<AtomicUsize>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.opened.get_or_init(|| ());
    }

    /// Waits until at least `count` replies have come to the gate.
    #[track_caller]
    pub fn wait_for_arrivals(&self, count: usize) {
        wait_until(&format!("{count} model call(s) at the gate"), || self.arrivals.load(Ordering::SeqCst) >= count);
    }

    pub(super) fn pass(&self) {
        self.arrivals.fetch_add(1, Ordering::SeqCst);
        self.opened.wait();
    }
}
