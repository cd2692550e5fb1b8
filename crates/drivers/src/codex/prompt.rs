//! One turn of a thread, from its prompt to its outcome.

use std::cell::Cell;
use std::collections::HashMap;

use crew_core::{Access, ErrorKind, Failure};
use crew_images::Picture;
use futures::future::{AbortHandle, LocalBoxFuture, abortable};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::{Value, json};

use super::reading::Reading;
use super::server::Server;
use super::thread::Thread;
use super::{errors, requests};
use crate::lenient::Lenient;
use crate::process::starting;
use crate::{Control, Link, Outcome, Turn};

/// A turn that Codex has accepted.
struct Running<'a> {
    server: &'a Server,
    turn: &'a Turn,
    link: &'a Link,
    thread: String,
    id: String,
    /// Codex refuses an interrupt or a message before it has announced the turn.
    has_begun: Cell<bool>,
}

/// What goes on beside the reading.
#[derive(Default)]
struct Errands<'a> {
    all: FuturesUnordered<LocalBoxFuture<'a, ()>>,
    /// Codex's open requests, by their ids.
    requests: HashMap<String, AbortHandle>,
}

pub(super) async fn run(server: &Server, thread: &mut Thread, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
    link.engage()?;
    let start = json!({
        "threadId": thread.id,
        "input": input(&turn.prompt, &turn.images),
        "cwd": turn.cwd,
        "runtimeWorkspaceRoots": [turn.cwd],
    });
    let reply = starting(&server.name, server.rpc.call("turn/start", &start)).await?;
    let id = reply["turn"]["id"].text().to_owned();
    Running { server, turn, link, thread: thread.id.clone(), id, has_begun: Cell::new(false) }.follow(thread).await
}

fn input(text: &str, images: &[Picture]) -> Value {
    let images = images.iter().map(|image| json!({ "type": "image", "url": image.data_url() }));
    images.chain([json!({ "type": "text", "text": text })]).collect()
}

impl Running<'_> {
    async fn follow(&self, thread: &mut Thread) -> Result<Outcome, Failure> {
        let (mut reading, mut errands) = (Reading::new(self.turn.access < Access::Full), Errands::default());
        let (mut given_up, mut is_cancelled) = (None, false);
        let mut first_answer = std::pin::pin!(tokio::time::sleep(self.server.first_answer_limit()));
        let ended = loop {
            let mut message = tokio::select! {
                biased;
                control = self.link.control(), if self.has_begun.get() => {
                    match control {
                        Control::Cancel => {
                            is_cancelled = true;
                            self.interrupt();
                        }
                        Control::Steer(text) => errands.all.push(self.steer(text).boxed_local()),
                    }
                    continue;
                }
                Some(()) = errands.all.next() => continue,
                message = thread.inbox.recv() => message.ok_or_else(|| self.server.rpc.why_ended())?,
                // Codex limits the silence within an answer, but waits for ever for one to begin.
                () = &mut first_answer, if self.has_begun.get() && !reading.has_heard && given_up.is_none() => {
                    let seconds = self.server.first_answer_limit().as_secs();
                    let cause = format!("Codex got no answer from its provider within {seconds} s");
                    given_up = Some(self.give_up(ErrorKind::Network, &cause));
                    continue;
                }
            };
            if message["method"] == "turn/completed" && message["params"]["turn"]["id"] == self.id {
                break message["params"]["turn"].take();
            }
            // Codex has renewed its login by now, if it could. More tries with the same key only take time.
            let error = &message["params"]["error"];
            if message["params"]["willRetry"] == true && errors::status(error) == Some(401) && given_up.is_none() {
                given_up = Some(self.give_up(ErrorKind::Auth, errors::retry_reason(error)));
            }
            self.take(message, &mut reading, &mut errands).await;
        };

        let failure = match ended["status"].text() {
            "completed" => {
                errands.requests.values().for_each(AbortHandle::abort);
                if !is_cancelled {
                    for text in reading.unheard {
                        self.link.defer(text).await;
                    }
                    self.finish(errands, thread).await;
                }
                return Ok(Outcome::done(reading.answer));
            }
            "failed" => errors::failure(&ended["error"], &self.server.login()),
            _ => given_up.unwrap_or_else(|| {
                Failure::new(ErrorKind::Other, "Codex ended its turn before it had finished")
                    .remedy("Continue the job to let it go on.")
            }),
        };
        Ok(Outcome::failed(reading.answer, "error", failure))
    }

    async fn take<'a>(&'a self, message: Value, reading: &mut Reading, errands: &mut Errands<'a>) {
        let (method, params) = (message["method"].text(), &message["params"]);
        if !message["id"].is_null() {
            let (id, announced) = (message["id"].to_string(), reading.asked_about(&params["itemId"]));
            let (reply, withdrawal) = abortable(async move {
                let (reply, step_result) = requests::reply(&message, announced, self.turn, self.link).await;
                // First, so that the model gets the result together with the rejection.
                if let Some(text) = step_result {
                    self.steer(text).await;
                }
                self.server.rpc.send(&reply);
            });
            errands.requests.insert(id, withdrawal);
            return errands.all.push(reply.map(drop).boxed_local());
        }
        if params["turnId"].as_str().is_some_and(|id| id != self.id) {
            return reading.read_earlier(params);
        }
        match method {
            "turn/started" => self.has_begun.set(true),
            "serverRequest/resolved" => {
                errands.requests.remove(&params["requestId"].to_string()).inspect(AbortHandle::abort);
            }
            "item/completed" if params["item"]["questions"].is_array() => {
                let questions = params["item"]["questions"].clone();
                let answer = async move {
                    if let Some(answers) = requests::answers_to(&questions, self.link).await {
                        self.steer(answers).await;
                    }
                };
                errands.all.push(answer.boxed_local());
            }
            _ => {}
        }
        reading.read(method, params, self.link).await;
    }

    /// Waits for the questions and messages that the turn has left behind. They become the job's next prompt.
    async fn finish(&self, mut errands: Errands<'_>, thread: &mut Thread) {
        while !errands.all.is_empty() {
            tokio::select! {
                _ = errands.all.next() => {}
                // A full inbox would hold up the server's other threads.
                Some(_) = thread.inbox.recv() => {}
                control = self.link.control() => match control {
                    Control::Cancel => return,
                    Control::Steer(text) => self.link.defer(text).await,
                },
            }
        }
    }

    async fn steer(&self, text: String) {
        let steer = json!({ "threadId": self.thread, "expectedTurnId": self.id, "input": input(&text, &[]) });
        if self.server.rpc.call("turn/steer", &steer).await.is_err() {
            self.link.defer(text).await;
        }
    }

    /// `turn/completed` follows.
    fn interrupt(&self) {
        drop(self.server.rpc.call("turn/interrupt", &json!({ "threadId": self.thread, "turnId": self.id })));
    }

    fn give_up(&self, kind: ErrorKind, cause: &str) -> Failure {
        self.interrupt();
        Failure::from_provider(kind, cause, &self.server.login())
    }
}
