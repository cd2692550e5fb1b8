//! The pane tools, and the values that they share with `crew pane … --json`.

use crew_api::panes::{Input, Lineup, Look, PaneRequest, Turn};
use crew_api::tools::panes::{Peek, Seat, Send};
use crew_api::{Client, Error, Request};
use crew_core::pane::{Outcome, Signal, State};
use crew_core::{Job, text};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::fit::{RESULT_BYTES, without_empty_fields};
use super::{Context, seconds_from_now};

/// How long seating waits for the program to be ready.
const READY_SECONDS: u64 = 20;

/// Input on its way to a pane.
pub(crate) struct Sending {
    request_id: String,
    pane: String,
    input: Input,
    timeout_seconds: Option<u64>,
}

impl Context {
    pub(super) async fn seat_pane(&self, arguments: Seat) -> Result<Value, Error> {
        let look = seat(&self.client, Client::request_id(), arguments.agent, self.limit).await?;
        Ok(for_host(seated(&look), &look, None))
    }

    pub(super) async fn send_to_pane(&self, arguments: Send) -> Result<Value, Error> {
        if arguments.run_in_background == Some(true) {
            return Ok(spawned(&Sending::new(arguments)?.spawn(&self.client).await?));
        }
        let turn = Sending::new(arguments)?.wait(&self.client, self.limit, self.interrupt.cancelled()).await?;
        Ok(for_host(answered(&turn), &turn.look, Some(turn.outcome)))
    }

    pub(super) async fn peek_at_pane(&self, arguments: Peek) -> Result<Value, Error> {
        let look = peek(&self.client, arguments.pane, arguments.lines).await?;
        Ok(for_host(peeked(&look), &look, None))
    }
}

pub(crate) async fn list(client: &Client) -> Result<Lineup, Error> {
    client.call(Request::Pane(PaneRequest::List { environment: client.environment.clone() })).await
}

pub(crate) async fn seat(client: &Client, request_id: String, worker: String, limit: Timestamp) -> Result<Look, Error> {
    let until = seconds_from_now(READY_SECONDS).min(limit);
    client
        .call(Request::Pane(PaneRequest::Seat { request_id, worker, until, environment: client.environment.clone() }))
        .await
}

pub(crate) async fn peek(client: &Client, pane: String, lines: Option<usize>) -> Result<Look, Error> {
    client.call(Request::Pane(PaneRequest::Peek { pane, lines: lines.filter(|lines| *lines > 0) })).await
}

pub(crate) async fn dismiss(client: &Client, pane: String) -> Result<Value, Error> {
    let id: String = client.call(Request::Pane(PaneRequest::Dismiss { pane })).await?;
    Ok(json!({ "closed": true, "paneId": id }))
}

impl Sending {
    pub(crate) fn new(send: Send) -> Result<Self, Error> {
        let input = Input::of(send.message, send.keys.unwrap_or_default())?;
        let timeout_seconds = send.timeout_seconds.filter(|seconds| *seconds > 0);
        Ok(Self { request_id: Client::request_id(), pane: send.pane, input, timeout_seconds })
    }

    pub(crate) async fn spawn(self, client: &Client) -> Result<Job, Error> {
        let Self { request_id, pane, input, timeout_seconds } = self;
        let timeout_seconds = timeout_seconds.unwrap_or(1800).clamp(5, 7200);
        client.call(Request::Pane(PaneRequest::Spawn { request_id, pane, input, timeout_seconds })).await
    }

    /// Waits for the turn, but not beyond `limit`. When `interrupt` comes first, the turn is interrupted.
    pub(crate) async fn wait(self, client: &Client, limit: Timestamp, interrupt: impl Future) -> Result<Turn, Error> {
        let Self { request_id, pane, input, timeout_seconds } = self;
        let until = seconds_from_now(timeout_seconds.unwrap_or(180).clamp(5, 900)).min(limit);
        // Who only waits has started nothing.
        let withdrawal = (input != Input::Nothing)
            .then(|| PaneRequest::Withdraw { request_id: request_id.clone(), pane: pane.clone() });
        tokio::select! {
            turn = client.call(Request::Pane(PaneRequest::Send { request_id, pane, input, until })) => return turn,
            _ = interrupt => {}
        }
        if let Some(withdrawal) = withdrawal {
            client.call::<()>(Request::Pane(withdrawal)).await?;
        }
        Err(Error::broken("The call was cancelled. The pane stays seated."))
    }
}

pub(crate) fn listed(lineup: &Lineup) -> Value {
    let mut value = json!(lineup);
    value["panes"] = without_empty_fields(value["panes"].take());
    value
}

pub(crate) fn seated(look: &Look) -> Value {
    shown(look, json!({ "label": look.pane.label, "cwd": look.pane.cwd }))
}

pub(crate) fn peeked(look: &Look) -> Value {
    shown(look, json!({}))
}

pub(crate) fn spawned(job: &Job) -> Value {
    json!({ "kind": "background", "jobId": job.id, "paneId": job.pane })
}

pub(crate) fn answered(Turn { outcome, output, exact, look }: &Turn) -> Value {
    let settled = *outcome != Outcome::TimedOut;
    shown(
        look,
        json!({ "kind": "foreground", "outcome": outcome, "settled": settled, "exact": exact, "output": output }),
    )
}

/// `value` with the pane's id, condition and screen.
fn shown(look: &Look, mut value: Value) -> Value {
    value["paneId"] = json!(look.pane.id);
    if let Value::Object(condition) = without_empty_fields(json!(look.pane.condition())) {
        condition.into_iter().for_each(|(name, field)| value[name] = field);
    }
    value["screen"] = json!(look.screen);
    value
}

/// Some hosts show a model nothing but the text, so whatever is not plain success is said in words.
fn guidance(look: &Look, outcome: Option<Outcome>) -> Option<&'static str> {
    let condition = look.pane.condition()?;
    Some(match (outcome, condition.state) {
        (_, State::Blocked) => {
            "The program waits for an answer. Read the screen, then answer with `keys` or ask the person."
        }
        (_, State::Starting) => "The program is not ready yet. Look again with crew_peek.",
        (_, State::Exited) => "The program has exited. crew_dismiss frees its seat.",
        (Some(Outcome::TimedOut), _) => "Still working. To wait on, call crew_send with neither message nor keys.",
        (Some(Outcome::Failed), _) => "The turn failed. Say so, and do not answer in the agent's name.",
        (Some(Outcome::Interrupted), _) => "The turn was interrupted.",
        (Some(Outcome::Done), _) if condition.signal == Signal::Quiet => {
            "The screen went quiet. This program does not report its turns, so it may still be working."
        }
        _ => return None,
    })
}

/// A value for a host: with guidance, and with its texts cut to fit. The screen gives way before the output does.
fn for_host(mut value: Value, look: &Look, outcome: Option<Outcome>) -> Value {
    let guidance = guidance(look, outcome);
    if let Some(guidance) = guidance {
        value["note"] = guidance.into();
    }
    let output = value["output"].as_str().map(str::to_owned);
    let mut allowance = RESULT_BYTES;
    while value.to_string().len() > RESULT_BYTES && allowance > 0 {
        // The end of a screen is its newest part.
        let kept = if output.is_some() { allowance / 8 } else { allowance };
        value["screen"] = look.screen[look.screen.ceil_char_boundary(look.screen.len().saturating_sub(kept))..].into();
        let mut note = "The start of the screen is left out.".to_owned();
        if let Some(output) = output.as_ref().filter(|output| output.len() > allowance) {
            value["output"] = text::clip(output, allowance).into();
            let id = &look.pane.id;
            note = if value["exact"] == true {
                format!("The output is cut. `crew pane send {id}` prints it whole.")
            } else {
                format!("The output is cut. `crew pane peek {id} -n LINES` prints the pane's last lines.")
            };
        }
        value["note"] = format!("{} {note}", guidance.unwrap_or_default()).trim_start().into();
        allowance = allowance * 7 / 8;
    }
    value
}
