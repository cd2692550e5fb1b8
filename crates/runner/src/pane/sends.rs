//! Input from callers who wait. It is seen through apart from their connection and remembered for a while, so a
//! caller who lost the daemon asks again and gets the same turn.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use crew_api::Error;
use crew_api::panes::Turn;
use crew_core::Refusal;
use crew_terminal::{Input, Reply, Sent};
use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Seated, send_error};

/// Of those that have not ended, and of all that are remembered.
const MAX_OPEN: usize = 32;
const MAX_KEPT: usize = 48;

#[derive(Default)]
pub(super) struct Sends(RefCell<VecDeque<Sending>>);

#[derive(Clone)]
struct Sending {
    request_id: String,
    withdrawn: CancellationToken,
    outcome: Shared<LocalBoxFuture<'static, Result<Value, Error>>>,
}

impl Sends {
    fn find(&self, request_id: &str) -> Option<Sending> {
        self.0.borrow().iter().find(|sending| sending.request_id == request_id).cloned()
    }

    fn add(&self, sending: Sending) -> Result<(), Refusal> {
        let mut all = self.0.borrow_mut();
        let has_ended = |sending: &Sending| sending.outcome.peek().is_some();
        if all.iter().filter(|sending| !has_ended(sending)).count() >= MAX_OPEN {
            return Err(Refusal::unavailable(format!(
                "nothing was sent: {MAX_OPEN} callers wait for this pane already"
            )));
        }
        if let Some(oldest) = all.iter().position(has_ended).filter(|_| all.len() >= MAX_KEPT) {
            all.remove(oldest);
        }
        tokio::task::spawn_local(sending.outcome.clone());
        all.push_back(sending);
        Ok(())
    }
}

impl Seated {
    pub(super) async fn send(
        self: &Rc<Self>,
        request_id: &str,
        input: Input,
        deadline: Instant,
        follow: bool,
    ) -> Result<Value, Error> {
        if let Some(sending) = self.sends.find(request_id) {
            return sending.outcome.await;
        }
        let (seated, withdrawn) = (self.clone(), CancellationToken::new());
        let token = withdrawn.clone();
        let work = async move {
            let sent = seated.pane.begin(input, deadline, token.cancelled()).await.map_err(send_error)?;
            if !follow {
                return Ok(Value::Null);
            }
            let Some(Reply { outcome, output, exact, snapshot, .. }) =
                seated.follow(&sent, deadline, token.cancelled()).await
            else {
                return Err(Error::invalid("The turn was interrupted, because its call was cancelled."));
            };
            Ok(json!(Turn { outcome, output, exact, look: seated.look(snapshot) }))
        };
        let outcome = work.boxed_local().shared();
        self.sends.add(Sending { request_id: request_id.to_owned(), withdrawn, outcome: outcome.clone() })?;
        outcome.await
    }

    pub(super) async fn withdraw(&self, request_id: &str) {
        if let Some(sending) = self.sends.find(request_id) {
            sending.withdrawn.cancel();
            _ = sending.outcome.await;
        }
    }

    /// Waits for the turn, or interrupts it when `stop` comes first.
    pub(super) async fn follow(&self, sent: &Sent<'_>, deadline: Instant, stop: impl Future) -> Option<Reply> {
        tokio::select! {
            biased;
            _ = stop => {
                // This fails only for a program that has exited or takes no input.
                _ = self.pane.interrupt().await;
                None
            }
            reply = sent.finish(deadline) => Some(reply),
        }
    }
}
