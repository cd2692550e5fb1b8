//! One prompt, from sending it to its one outcome.

use std::collections::{HashMap, HashSet};

use crew_core::Failure;
use futures::StreamExt;
use futures::future::abortable;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};

use super::agent::{Agent, control_request};
use super::permissions;
use super::reading::Reading;
use crate::lenient::Lenient;
use crate::{Control, Link, Outcome, Turn};

pub(super) async fn run(agent: &Agent, turn: &Turn, link: &Link, mut reading: Reading) -> Result<Outcome, Failure> {
    link.engage()?;
    agent.waiting_in.take();
    agent.lines.send(&user_message(&content(turn)));
    let interrupt = || agent.lines.send(&control_request(&json!({ "subtype": "interrupt" })));
    let (mut requests, mut withdrawals) = (FuturesUnordered::new(), HashMap::new());
    // Messages that the model has not been given yet. One that comes too late for a result leads to another result.
    let mut queued = HashSet::new();
    let mut is_cancelled = false;
    loop {
        let message = tokio::select! {
            biased;
            control = link.control() => {
                match control {
                    Control::Cancel => {
                        is_cancelled = true;
                        interrupt();
                    }
                    Control::Steer(text) => {
                        let (mut message, id) = (user_message(&json!(text)), format!("crew-{:x}", fastrand::u128(..)));
                        message["uuid"] = json!(id);
                        queued.insert(id);
                        agent.lines.send(&message);
                    }
                }
                continue;
            }
            Some(_) = requests.next() => continue,
            message = agent.lines.next() => message?,
        };
        match message["type"].text() {
            "control_request" => {
                reading.asked_about(&message["request"]);
                let id = message["request_id"].text().to_owned();
                let (reply, withdrawal) = abortable(respond(message, agent, turn, link));
                withdrawals.insert(id, withdrawal);
                requests.push(reply);
            }
            "control_cancel_request" => {
                if let Some(withdrawal) = withdrawals.remove(message["request_id"].text()) {
                    withdrawal.abort();
                }
            }
            "command_lifecycle" if message["state"] != "queued" => _ = queued.remove(message["command_uuid"].text()),
            "result" => {
                let outcome = reading.conclude(&message, link).await;
                if queued.is_empty() {
                    agent.waiting_in.replace(message["session_id"].owned_text());
                }
                if queued.is_empty() || is_cancelled || outcome.failure.is_some() {
                    if !queued.is_empty() {
                        // It would go on to work on them with nobody watching.
                        agent.lines.end().await;
                    }
                    return Ok(outcome);
                }
            }
            _ => {
                // An interrupt that came before the turn had begun found nothing to stop.
                if is_cancelled && message["subtype"] == "init" {
                    interrupt();
                }
                reading.read(&message, link).await;
            }
        }
    }
}

fn content(turn: &Turn) -> Value {
    if turn.images.is_empty() {
        return json!(turn.prompt);
    }
    let images = turn.images.iter().map(|image| {
        let source = json!({ "type": "base64", "media_type": image.format().media_type(), "data": image.base64() });
        json!({ "type": "image", "source": source })
    });
    images.chain([json!({ "type": "text", "text": turn.prompt })]).collect()
}

/// `client_composed` keeps a leading `/` and an `@path` as the text that they are.
fn user_message(content: &Value) -> Value {
    json!({ "type": "user", "client_composed": true, "message": { "role": "user", "content": content } })
}

async fn respond(message: Value, agent: &Agent, turn: &Turn, link: &Link) {
    let (id, request) = (&message["request_id"], &message["request"]);
    let response = if request["subtype"] == "can_use_tool" {
        let decision = permissions::decide(request, agent, turn, link).await;
        json!({ "subtype": "success", "request_id": id, "response": decision })
    } else {
        json!({ "subtype": "error", "request_id": id, "error": "crew does not take this request" })
    };
    agent.lines.send(&json!({ "type": "control_response", "response": response }));
}
