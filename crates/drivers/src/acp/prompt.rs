//! One prompt, from sending it to its outcome: updates become events, and requests become questions.

use std::collections::{HashMap, HashSet};

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, ImageContent, PermissionOptionKind, PromptRequest, RequestPermissionRequest,
    ToolCall, ToolCallContent, ToolCallStatus, ToolCallUpdate,
};
use agent_client_protocol::{Error, UntypedMessage};
use crew_core::{ErrorKind, EventKind, Failure};
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::connection::Incoming;
use super::{Session, permission};
use crate::approved_step::{Decision, Step, request_approval};
use crate::lenient::Lenient;
use crate::{Control, Link, Outcome, Turn};

/// Agents run a prompt that starts with a slash as a command, so that gets this line before it.
pub(crate) const SLASH_PREFACE: &str = "The task, as plain text:\n";

/// The prompt in one piece, with that line where it needs it.
pub(crate) fn as_plain_text(prompt: &str) -> String {
    format!("{}{prompt}", if prompt.trim_start().starts_with('/') { SLASH_PREFACE } else { "" })
}

/// Where one agent departs from the standard, or adds to it.
pub(crate) trait Dialect {
    /// True when the agent's own notifications carry steps and live text, so the standard ones would repeat them.
    fn reports_live(&self) -> bool {
        false
    }

    /// The prompt as content. Its text is one block, because an agent may look for a command at the head of each.
    fn content(&self, prompt: &str) -> Vec<ContentBlock> {
        vec![as_plain_text(prompt).into()]
    }

    /// True for an agent that takes images without declaring it.
    fn takes_images(&self) -> bool {
        false
    }

    /// The `_meta` of the prompt.
    fn meta(&self) -> Option<Map<String, Value>> {
        None
    }

    /// Whether this notification closes the model's message, for an agent whose chunks carry no message id.
    fn ends_message(&self, _message: &UntypedMessage) -> bool {
        false
    }

    /// Whether a finished call was stopped by a sandbox or refused by the agent, without a permission request.
    fn was_blocked(&self, call: &ToolCall, output: &str, is_sandboxed: bool) -> bool {
        is_sandboxed && has_failed(call) && crate::blocked::by_sandbox(output)
    }

    /// Rewrites a notification as the standard would have it, or drops it.
    fn standardize(&self, message: UntypedMessage) -> Option<UntypedMessage> {
        Some(message)
    }

    /// Sees every notification about the session before it is read as standard.
    async fn notice(&mut self, _message: &UntypedMessage, _link: &Link) {}

    /// Passes words to the running turn. False when this agent cannot take them.
    fn steer(&mut self, _session: &Session, _text: &str) -> bool {
        false
    }

    /// Whether a step that the agent asks about is within the job's level.
    fn allows(&self, call: &ToolCall, turn: &Turn) -> bool {
        permission::is_within_level(call, turn)
    }

    /// The step for crew to perform once it is approved. `None` leaves it to the agent.
    fn parse_step(&self, call: &ToolCall, turn: &Turn) -> Option<Step> {
        permission::parse_step(call, turn)
    }

    /// The reply to a request that the standard does not cover. An unknown method without one is refused.
    fn answer<'a>(&mut self, _request: &UntypedMessage, _link: &'a Link) -> Option<LocalBoxFuture<'a, Value>> {
        None
    }

    /// Has the last word on how the turn ended.
    async fn conclude(
        &mut self,
        reply: Result<Value, Failure>,
        reading: Reading,
        _link: &Link,
    ) -> Result<Outcome, Failure> {
        Ok(reading.outcome(&reply?))
    }
}

/// Some agents report a command with a nonzero exit code as completed.
pub(crate) fn has_failed(call: &ToolCall) -> bool {
    let output = call.raw_output.as_ref().unwrap_or(&Value::Null);
    let exit_codes = [&output["exit_code"], &output["exitCode"], &output["metadata"]["exit"]];
    call.status == ToolCallStatus::Failed || exit_codes.iter().any(|code| code.as_i64().is_some_and(|code| code != 0))
}

/// What has been made of the turn's updates so far.
#[derive(Default)]
pub(crate) struct Reading {
    message: String,
    message_id: Option<String>,
    /// The next chunk begins a new message.
    message_is_whole: bool,
    in_step: bool,
    open_calls: HashMap<String, ToolCall>,
    has_finished_call: bool,
    confinement: crew_sandbox::Confinement,
    /// The calls that were permission requests. The runner records their denial.
    asked_calls: HashSet<String>,
    was_denied: bool,
    /// No message and no new call has followed the last denial.
    is_at_denial: bool,
}

impl Session {
    pub(crate) async fn prompt(
        &self,
        turn: &Turn,
        link: &Link,
        dialect: &mut impl Dialect,
    ) -> Result<Outcome, Failure> {
        if !turn.images.is_empty() && !self.connection.declares_images() && !dialect.takes_images() {
            return Err(Failure::blind(self.connection.name()));
        }
        let mut content = dialect.content(&turn.prompt);
        content.extend(
            turn.images
                .iter()
                .map(|image| ContentBlock::Image(ImageContent::new(image.base64(), image.format().media_type()))),
        );
        let mut inbox = self.connection.subscribe(&self.id).await;
        let mut reading = Reading { confinement: turn.confinement.clone(), ..Reading::default() };
        let mut is_cancelled_for_step = false;
        let mut questions = FuturesUnordered::new();
        link.engage()?;
        let request = PromptRequest::new(self.id.clone(), content).meta(dialect.meta());
        let mut reply = std::pin::pin!(self.connection.call(&request));
        let reply = loop {
            tokio::select! {
                // The inbox comes before the reply, so that nothing which the agent sent earlier is left in it.
                biased;
                control = link.control() => match control {
                    Control::Cancel => self.connection.notify(&CancelNotification::new(self.id.clone())),
                    Control::Steer(text) if dialect.steer(self, &text) => {}
                    Control::Steer(text) => link.defer(text).await,
                },
                Some(decision) = questions.next() => match decision {
                    Decision::Allowed => {}
                    Decision::Denied => (reading.was_denied, reading.is_at_denial) = (true, true),
                    // A rejection carries no text, so the result becomes the next prompt.
                    Decision::Performed(result) => {
                        is_cancelled_for_step = true;
                        self.connection.notify(&CancelNotification::new(self.id.clone()));
                        link.defer(result.to_message()).await;
                    }
                },
                Some(incoming) = inbox.recv() => match incoming {
                    Incoming::Notification(message) => reading.hear(message, dialect, link).await,
                    Incoming::Request(request, responder) => {
                        questions.push(reading.respond(&request, *responder, turn, link, dialect));
                    }
                },
                reply = &mut reply, if inbox.is_empty() => break reply,
            }
        };
        drop(questions);
        let outcome = dialect.conclude(reply, reading, link).await?;
        Ok(if is_cancelled_for_step { Outcome::done(outcome.answer) } else { outcome })
    }
}

impl Reading {
    pub(crate) fn answer(&self) -> Option<String> {
        Some(self.message.clone()).filter(|message| !message.is_empty())
    }

    /// Whether the agent has neither said nor done anything.
    pub(crate) fn is_empty(&self) -> bool {
        self.message.is_empty() && !self.has_finished_call
    }

    /// The standard meaning of a prompt's reply.
    pub(crate) fn outcome(&self, reply: &Value) -> Outcome {
        let reason = reply.get("stopReason").and_then(Value::as_str).unwrap_or("unknown");
        let (kind, cause) = match reason {
            "end_turn" if self.is_at_denial => return Outcome::cut_short_by_denial(self.answer()),
            "end_turn" => return Outcome::done(self.answer()),
            "cancelled" if self.was_denied => return Outcome::cut_short_by_denial(self.answer()),
            "max_tokens" | "max_turn_requests" => {
                (ErrorKind::Model, "The model reached its limit before it had finished")
            }
            "refusal" => (ErrorKind::Model, "The model refused to go on"),
            _ => (ErrorKind::Other, "The agent ended its turn before it had finished"),
        };
        Outcome::failed(self.answer(), reason, Failure::new(kind, cause).remedy("Continue the job to let it go on."))
    }

    async fn hear(&mut self, message: UntypedMessage, dialect: &mut impl Dialect, link: &Link) {
        dialect.notice(&message, link).await;
        if let Some(message) = dialect.standardize(message) {
            self.read(&message, dialect, link).await;
        }
    }

    async fn read(&mut self, message: &UntypedMessage, dialect: &impl Dialect, link: &Link) {
        let is_repeat = dialect.reports_live();
        self.message_is_whole |= dialect.ends_message(message);
        let update = message.params.get("update").filter(|_| message.method == "session/update");
        let Some(update) = update else { return };
        // Nearly every update is a piece of text, which the crate's types would take several times as long to read.
        let (kind, text) = (update["sessionUpdate"].text(), update["content"]["text"].as_str());
        let is_from_model = matches!(kind, "agent_message_chunk" | "agent_thought_chunk" | "tool_call");
        if is_from_model && !std::mem::replace(&mut self.in_step, true) && !is_repeat {
            link.emit(EventKind::Step).await;
        }
        match (kind, text) {
            ("agent_message_chunk", Some(text)) => {
                let id = update["messageId"].as_str();
                if std::mem::take(&mut self.message_is_whole) || id != self.message_id.as_deref() {
                    self.message.clear();
                    self.message_id = id.map(str::to_owned);
                }
                self.is_at_denial &= text.trim().is_empty();
                self.message.push_str(text);
                if !is_repeat {
                    link.text(text).await;
                }
            }
            ("agent_thought_chunk", Some(text)) if !is_repeat => {
                link.emit(EventKind::Thought { text: text.to_owned() }).await;
            }
            ("tool_call", _) if let Ok(call) = ToolCall::deserialize(update) => {
                self.message_is_whole = true;
                let (id, name) = (call.tool_call_id.to_string(), call.name.as_deref().unwrap_or(&call.title));
                if !self.open_calls.contains_key(&id) {
                    self.is_at_denial = false;
                    link.tool_call(&id, name, call.raw_input.as_ref().unwrap_or(&Value::Null)).await;
                }
                self.open_calls.insert(id.clone(), call);
                self.report_if_finished(&id, dialect, link).await;
            }
            ("tool_call_update", _) if let Ok(update) = ToolCallUpdate::deserialize(update) => {
                let id = update.tool_call_id.to_string();
                if let Some(call) = self.open_calls.get_mut(&id) {
                    call.update(update.fields);
                }
                self.report_if_finished(&id, dialect, link).await;
            }
            _ => {}
        }
    }

    async fn report_if_finished(&mut self, id: &str, dialect: &impl Dialect, link: &Link) {
        let status = self.open_calls.get(id).map(|call| call.status);
        if !matches!(status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed)) {
            return;
        }
        let Some(call) = self.open_calls.remove(id) else { return };
        self.has_finished_call = true;
        let texts = call.content.iter().filter_map(|content| match content {
            ToolCallContent::Content(content) => match &content.content {
                ContentBlock::Text(block) => Some(block.text.as_str()),
                _ => None,
            },
            _ => None,
        });
        let output = Some(texts.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty());
        let output = output.or_else(|| call.raw_output.as_ref().map(Value::to_string)).unwrap_or_default();
        link.tool_result(id, status == Some(ToolCallStatus::Failed), &output).await;
        let is_blocked_edit = !self.asked_calls.remove(id) && permission::is_blocked_edit(&call, &self.confinement);
        if is_blocked_edit || dialect.was_blocked(&call, &output, self.confinement.is_sandboxed()) {
            link.emit(EventKind::Denied { step: permission::describe_call(&call) }).await;
        }
        self.in_step &= !self.open_calls.is_empty();
    }

    /// Answers a request, in its own time.
    fn respond<'a>(
        &mut self,
        request: &UntypedMessage,
        responder: Responder,
        turn: &'a Turn,
        link: &'a Link,
        dialect: &mut impl Dialect,
    ) -> LocalBoxFuture<'a, Decision> {
        let permission = RequestPermissionRequest::deserialize(&request.params).ok();
        let answer = dialect.answer(request, link);
        let is_standard = answer.is_none() && request.method == "session/request_permission";
        let Some(permission) = permission.filter(|_| is_standard) else {
            return async move {
                _ = match answer {
                    Some(answer) => responder.respond(answer.await),
                    None => responder.respond_with_error(Error::method_not_found()),
                };
                Decision::Allowed
            }
            .boxed_local();
        };
        let call = self.call_meant_by(permission.tool_call);
        self.asked_calls.insert(call.tool_call_id.to_string());
        let (is_within_level, step) = (dialect.allows(&call, turn), dialect.parse_step(&call, turn));
        async move {
            let decision = if is_within_level {
                Decision::Allowed
            } else {
                request_approval(permission::describe_call(&call), step, turn, link).await
            };
            let allowed = matches!(decision, Decision::Allowed);
            // Never "always": a person approves one step, and the agent would remember it for every later one.
            let wanted = if allowed { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
            let outcome = match permission.options.iter().find(|option| option.kind == wanted) {
                Some(option) => json!({ "outcome": "selected", "optionId": option.option_id }),
                None => json!({ "outcome": "cancelled" }),
            };
            _ = responder.respond(json!({ "outcome": outcome }));
            decision
        }
        .boxed_local()
    }

    /// A permission request may give no more than the id of a call that was announced before.
    fn call_meant_by(&self, update: ToolCallUpdate) -> ToolCall {
        let announced = self.open_calls.get(&update.tool_call_id.to_string()).cloned();
        let mut call = announced.unwrap_or_else(|| ToolCall::new(update.tool_call_id, "a tool"));
        call.update(update.fields);
        if update.meta.is_some() {
            call.meta = update.meta;
        }
        call
    }
}

#[cfg(test)]
pub(crate) mod tests;
