//! Reading a model's reply, in the form of Chat Completions or of Responses, streamed or whole.

use crew_core::{ErrorKind, EventKind, Failure, Tokens};
use serde_json::Value;

use super::thinking::Splitter;
use crate::http::{self, Server};
use crate::{Link, Outcome};

pub(super) struct Reply<'a> {
    server: &'a Server,
    link: &'a Link,
    /// The effort that the server accepted, until it is reported with the model.
    effort: Option<String>,
    names_model: bool,
    splitter: Splitter,
    answer: String,
    bytes: usize,
    /// The latest count. Some servers repeat a running total in every chunk.
    tokens: Option<Tokens>,
    /// Why the model stopped, once the server has said so.
    finish: Option<String>,
    is_closed: bool,
}

/// A `usage` object in any of OpenAI's spellings, all of which count cached tokens as input.
pub(crate) fn tokens(usage: &Value) -> Option<Tokens> {
    let count = |places: [&str; 3]| places.iter().find_map(|place| usage.pointer(place)?.as_u64());
    let reasoning = count([
        "/completion_tokens_details/reasoning_tokens",
        "/output_tokens_details/reasoning_tokens",
        "/outputTokensDetails/reasoning_tokens",
    ]);
    Some(Tokens {
        input: count(["/prompt_tokens", "/input_tokens", "/inputTokens"])?,
        output: count(["/completion_tokens", "/output_tokens", "/outputTokens"]).unwrap_or(0),
        reasoning: reasoning.unwrap_or(0),
    })
}

impl<'a> Reply<'a> {
    pub(super) fn new(server: &'a Server, link: &'a Link, effort: Option<String>) -> Self {
        Self {
            server,
            link,
            effort,
            names_model: false,
            splitter: Splitter::default(),
            answer: String::new(),
            bytes: 0,
            tokens: None,
            finish: None,
            is_closed: false,
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// The server has said that nothing follows.
    pub(super) fn close(&mut self) {
        self.is_closed = true;
        self.finish.get_or_insert_with(|| "stop".to_owned());
    }

    /// Takes one event of a stream.
    pub(super) async fn take(&mut self, event: &Value) -> Result<(), Failure> {
        let subject = event.get("response").unwrap_or(event);
        self.take_heading(subject).await?;
        match event["type"].as_str().unwrap_or_default() {
            "response.output_text.delta" | "response.refusal.delta" => self.say(None, event["delta"].as_str()).await,
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                self.say(event["delta"].as_str(), None).await
            }
            "response.completed" | "response.incomplete" => {
                self.take_ending(subject);
                Ok(())
            }
            "error" | "response.failed" => Err(self.error_in(subject)),
            _ => self.take_choice(&event["choices"][0], "delta").await,
        }
    }

    /// Takes the reply of a server that does not stream.
    pub(super) async fn take_whole(&mut self, body: &Value) -> Result<(), Failure> {
        self.take_heading(body).await?;
        if body["choices"][0].is_object() {
            self.take_choice(&body["choices"][0], "message").await?;
        } else {
            let items = body["output"].as_array().ok_or_else(|| self.error_in(body))?;
            let parts = items.iter().filter_map(|item| item["content"].as_array()).flatten();
            for part in parts.filter(|part| part["type"] == "output_text") {
                self.say(None, part["text"].as_str()).await?;
            }
            self.take_ending(body);
        }
        self.close();
        Ok(())
    }

    /// `read` is how the reading ended.
    pub(super) async fn conclude(mut self, read: Result<(), Failure>) -> Outcome {
        let rest = self.splitter.rest();
        self.report(rest).await;
        if let Some(tokens) = self.tokens.take() {
            self.link.usage(tokens, None).await;
        }
        let answer = Some(self.answer).filter(|answer| !answer.trim().is_empty());
        let failure = |kind, what| self.server.failure(kind, what);
        let (reason, failure) = match (read, self.finish.as_deref()) {
            // Once the model has finished, a broken connection loses no more than the count of tokens.
            (Err(error), finish) if finish.is_none() || error.kind != ErrorKind::Network => ("error", error),
            (_, None) => ("error", failure(ErrorKind::Network, "ended its reply before the model had finished")),
            (_, Some("length" | "max_output_tokens")) => {
                ("max_tokens", failure(ErrorKind::Model, "stopped the model at its limit of tokens"))
            }
            (_, Some("content_filter" | "sensitive")) => ("refusal", failure(ErrorKind::Model, "withheld the answer")),
            (_, Some("tool_calls" | "function_call")) => {
                ("error", failure(ErrorKind::Model, "called a tool, and this worker has none"))
            }
            (_, Some(finish)) if finish.contains("error") || finish.contains("insufficient") => {
                ("error", failure(ErrorKind::Model, &format!("gave up its answer: {finish}")))
            }
            _ if answer.is_none() => ("error", failure(ErrorKind::Model, "gave an empty answer")),
            _ => return Outcome::done(answer),
        };
        Outcome::failed(answer, reason, failure)
    }

    async fn take_heading(&mut self, subject: &Value) -> Result<(), Failure> {
        if subject["error"].is_object() || subject["error"].as_str().is_some_and(|error| !error.is_empty()) {
            return Err(self.error_in(subject));
        }
        self.tokens = tokens(&subject["usage"]).or(self.tokens.take());
        if let Some(model) = subject["model"].as_str().filter(|model| !model.is_empty() && !self.names_model) {
            self.names_model = true;
            let (model, effort) = (Some(crew_core::text::one_line(model, 200)), self.effort.take());
            self.link.emit(EventKind::Started { session: None, model, effort, enforced_by: None }).await;
        }
        Ok(())
    }

    async fn take_choice(&mut self, choice: &Value, field: &str) -> Result<(), Failure> {
        let message = &choice[field];
        let either = |names: [&str; 2]| names.iter().find_map(|name| message[*name].as_str().filter(|s| !s.is_empty()));
        self.say(either(["reasoning_content", "reasoning"]), either(["content", "refusal"])).await?;
        if let Some(finish) = choice["finish_reason"].as_str().filter(|finish| !finish.is_empty()) {
            self.finish = Some(finish.to_owned());
        }
        Ok(())
    }

    fn take_ending(&mut self, response: &Value) {
        self.finish = response["incomplete_details"]["reason"].as_str().map(str::to_owned);
        self.close();
    }

    async fn say(&mut self, thought: Option<&str>, text: Option<&str>) -> Result<(), Failure> {
        let (thought, text) = (thought.unwrap_or_default(), text.unwrap_or_default());
        self.bytes += thought.len() + text.len();
        http::within_limit(self.bytes).map_err(|error| self.server.failure(ErrorKind::Model, &error.to_string()))?;
        let (tagged, text) = self.splitter.push(text);
        self.report((thought.to_owned() + &tagged, text)).await;
        Ok(())
    }

    async fn report(&mut self, (thought, text): (String, String)) {
        if !thought.is_empty() {
            self.link.emit(EventKind::Thought { text: thought }).await;
        }
        if !text.is_empty() {
            self.answer.push_str(&text);
            self.link.text(text).await;
        }
    }

    /// An error that came with the status of a success.
    fn error_in(&self, body: &Value) -> Failure {
        let code = |place: &&str| {
            let code = body.pointer(place)?;
            let code = code.as_u64().or_else(|| code.as_str()?.parse().ok())?;
            u16::try_from(code).ok().filter(|code| (400..600).contains(code))
        };
        let status = ["/error/code", "/error/status", "/code", "/status"].iter().find_map(code);
        let said = http::complaint(body);
        let kind = ErrorKind::classify(status.or(Some(500)), &format!("{said} {}", body["error"]["type"]));
        self.server.failure(kind, &format!("reported an error: {said}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_reply_gives_sound_events_and_no_empty_success() {
        let (worker, environment, nowhere) =
            (crew_core::Worker::default(), crew_core::Environment::default(), std::path::PathBuf::new());
        let (name, driver) = ("chat".to_owned(), crew_core::Driver::Chat);
        let launch =
            crate::Launch { name, worker, driver, program: nowhere.clone(), environment, folder: nowhere, hub: None };
        let server = Server::new(&launch, &http::address("http://127.0.0.1:1").unwrap(), None, String::new()).unwrap();
        let stream = serde_json::json!([
            { "model": "m", "choices": [{ "delta": { "content": "<think>中</th" } }] },
            { "choices": [{ "delta": { "content": "ink> 文", "reasoning": "r" }, "finish_reason": "stop" }] },
            { "type": "response.output_text.delta", "delta": "字" },
            { "type": "response.completed", "response": { "usage": { "input_tokens": 1, "output_tokens": 2 } } },
            { "error": { "code": 429, "message": "slow down" } },
        ]);
        crate::link::fuzz_reader(&stream, &async |messages, link| {
            let (mut reply, mut read) = (Reply::new(&server, link, None), Ok(()));
            for message in messages {
                read = reply.take(message).await;
            }
            let outcome = reply.conclude(read).await;
            assert!(outcome.failure.is_some() || outcome.answer.is_some());
        });
    }
}
