//! A driver's line to its runner for one turn.

use std::cell::Cell;
use std::rc::Rc;

use crew_core::{Answer, Answerer, ErrorKind, EventKind, Failure, Tokens};
use serde_json::Value;
use tokio::sync::{Mutex, mpsc, oneshot};

/// From a driver to its runner.
#[derive(Debug)]
pub enum Signal {
    Event(EventKind),
    Ask { text: String, options: Vec<String>, answered_by: Answerer, reply: oneshot::Sender<Answer> },
    Defer(String),
    CannotStop(String),
    Conceal(String),
}

/// From a runner to its driver.
#[derive(Debug)]
pub enum Control {
    /// End the turn and its commands, and return. A driver that does not is ended with its runtime.
    Cancel,
    /// Give the worker these words at its next step, or hand them back with [`Link::defer`].
    Steer(String),
}

#[derive(Clone, Debug)]
pub struct Link {
    signals: mpsc::Sender<Signal>,
    controls: Rc<Mutex<mpsc::Receiver<Control>>>,
    engaged: Rc<Cell<bool>>,
    stopped: Rc<Cell<bool>>,
}

impl Link {
    pub fn new(signals: mpsc::Sender<Signal>, controls: mpsc::Receiver<Control>) -> Self {
        Self { signals, controls: Rc::new(Mutex::new(controls)), engaged: Rc::default(), stopped: Rc::default() }
    }

    /// Waits while the runner's journal is full, which slows the agent down in turn.
    pub async fn emit(&self, event: EventKind) {
        self.signal(Signal::Event(event)).await;
    }

    pub async fn text(&self, text: impl Into<String>) {
        self.emit(EventKind::Text { text: text.into() }).await;
    }

    pub async fn note(&self, text: impl Into<String>) {
        self.emit(EventKind::Note { text: text.into() }).await;
    }

    pub async fn usage(&self, tokens: Tokens, cost_usd: Option<f64>) {
        self.emit(EventKind::Usage { tokens, cost_usd }).await;
    }

    /// Pass `input` whole: the runner redacts it and then truncates it.
    pub async fn tool_call(&self, id: &str, name: &str, input: &Value) {
        self.emit(EventKind::ToolCall { id: id.to_owned(), name: name.to_owned(), input: input.to_string() }).await;
    }

    /// Pass `output` whole: the runner redacts it and then truncates it.
    pub async fn tool_result(&self, id: &str, failed: bool, output: &str) {
        self.emit(EventKind::ToolResult { id: id.to_owned(), failed, output: output.to_owned() }).await;
    }

    /// Asks a person to allow one step. The runner records a refusal, and refuses by itself when time is up
    /// or the job is stopped. Keep reading from the agent meanwhile; dropping the future withdraws the question.
    pub async fn permit(&self, step: String) -> bool {
        self.put(step, Vec::new(), Answerer::Person).await == Answer::Approve
    }

    /// Puts the worker's question to the caller, on the terms of [`Link::permit`]. `None` means declined.
    pub async fn ask(&self, question: String, options: Vec<String>) -> Option<String> {
        match self.put(question, options, Answerer::Caller).await {
            Answer::Text(text) => Some(text),
            Answer::Approve => Some("Yes".to_owned()),
            Answer::Deny => None,
        }
    }

    /// Call this just before the prompt goes out, and before any earlier step that must not be dropped halfway.
    /// Until then the runner stops a turn by dropping it; from then on it sends [`Control::Cancel`].
    /// It fails when the turn has been stopped already.
    pub fn engage(&self) -> Result<(), Failure> {
        self.engaged.set(true);
        if self.stopped.get() { Err(Failure::new(ErrorKind::Other, "the turn was stopped")) } else { Ok(()) }
    }

    /// The runner's side of [`Link::engage`]: marks the turn as stopped, and says whether the driver has to end it.
    pub fn stop(&self) -> bool {
        self.stopped.set(true);
        self.engaged.get()
    }

    /// The runner's next instruction. Safe to use in `select!`.
    pub async fn control(&self) -> Control {
        match self.controls.lock().await.recv().await {
            Some(control) => control,
            None => std::future::pending().await,
        }
    }

    /// An instruction that the driver never came to.
    pub fn unread_control(&self) -> Option<Control> {
        self.controls.try_lock().ok()?.try_recv().ok()
    }

    /// Hands back words that the agent cannot take mid-turn. They become the job's next prompt.
    pub async fn defer(&self, text: String) {
        self.signal(Signal::Defer(text)).await;
    }

    /// Answers a cancel that cannot be carried out. The job then runs, and keeps its lock, until the turn ends.
    pub async fn cannot_stop(&self, reason: impl Into<String>) {
        self.signal(Signal::CannotStop(reason.into())).await;
    }

    /// Names a key that the job's environment does not show to be one, so that it is kept out of every later event.
    pub async fn conceal(&self, key: &str) {
        self.signal(Signal::Conceal(key.to_owned())).await;
    }

    async fn put(&self, text: String, options: Vec<String>, answered_by: Answerer) -> Answer {
        let (reply, answer) = oneshot::channel();
        self.signal(Signal::Ask { text, options, answered_by, reply }).await;
        answer.await.unwrap_or(Answer::Deny)
    }

    async fn signal(&self, signal: Signal) {
        // The runner stops listening only when it has given the turn up.
        _ = self.signals.send(signal).await;
    }
}

/// Gives damaged copies of a stream to a reader. Whatever it reports has to reach the daemon as it was meant.
#[cfg(test)]
pub(crate) fn fuzz_reader(stream: &Value, read: &impl AsyncFn(&[Value], &Link)) {
    use futures::FutureExt;
    let report = |messages: &[Value]| {
        let (signals, mut reported) = mpsc::channel(1000);
        read(messages, &Link::new(signals, mpsc::channel(1).1)).now_or_never().unwrap();
        let mut count = 0;
        while let Ok(Signal::Event(event)) = reported.try_recv() {
            let line = serde_json::to_string(&event).unwrap();
            assert_eq!(
                std::mem::discriminant(&serde_json::from_str::<EventKind>(&line).unwrap()),
                std::mem::discriminant(&event)
            );
            count += 1;
        }
        count
    };
    let stream = stream.as_array().unwrap();
    assert!(report(stream) >= 3, "the sound stream is not understood");
    crew_testkit::fuzz::messages(1000, stream, |messages| _ = report(messages));
}
