//! Why an attempt did not finish its task.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{ErrorKind, RefusalCode, Status, text};

/// A cause, in the agent's own words where it gave any, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, TS)]
#[error("{message}")]
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    /// Set when the worker was found unfit for the job before any model was called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<RefusalCode>,
    /// The agent could not resume its session, so nothing ran, and the transcript can take the session's place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost_session: bool,
    /// The model takes no images, so nothing ran, and a transcription can take their place.
    #[serde(skip)]
    pub blind: bool,
    /// No worker could mend it, whatever its kind, so no other attempt follows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_final: bool,
    /// The status of a turn that did not fail by itself, and was ended from outside crew.
    #[serde(skip)]
    pub ends_as: Option<Status>,
}

impl Failure {
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self {
            kind,
            message: cause.into(),
            refusal: None,
            lost_session: false,
            blind: false,
            is_final: false,
            ends_as: None,
        }
    }

    /// As [`Self::unconfinable`], for a route that runs once a person has granted `worker` full access.
    pub fn needs_grant(worker: &str, cause: impl Into<String>) -> Self {
        let remedy = format!(
            "A person can let it run unconfined with `crew config set workers.{worker}.enabled true \
             workers.{worker}.access full`, for jobs that ask for no narrower level."
        );
        Self { refusal: Some(RefusalCode::Access), ..Self::new(ErrorKind::Denied, cause).remedy(remedy) }
    }

    pub fn blind(worker: &str) -> Self {
        Self { blind: true, ..Self::new(ErrorKind::Model, format!("The model of {worker} takes no images.")) }
    }

    pub fn unknown_model<'a>(worker: &str, model: &str, offered: impl Iterator<Item = &'a str>) -> Self {
        let offered: Vec<_> = offered.collect();
        let list =
            if offered.is_empty() { "no choice of model".to_owned() } else { text::preview(&offered.join(", "), 600) };
        let hint = text::suggestion(model, offered);
        Self::new(ErrorKind::Model, format!("{worker} has no model `{model}`. It offers {list}{hint}"))
    }

    pub fn of_lost_session(self) -> Self {
        Self { lost_session: true, ..self }
    }

    /// The worker cannot be held to the job's access level, so it is not run.
    pub fn unconfinable(cause: impl Into<String>) -> Self {
        Self { refusal: Some(RefusalCode::Unavailable), ..Self::new(ErrorKind::Denied, cause) }
    }

    /// Adds a sentence that says what to do next.
    pub fn remedy(mut self, remedy: impl AsRef<str>) -> Self {
        let cause = self.message.trim_end();
        let stop = if cause.contains('\n') {
            "\n"
        } else if cause.ends_with(['.', '?', '!']) {
            " "
        } else {
            ". "
        };
        self.message = format!("{cause}{stop}{}", remedy.as_ref());
        self
    }

    /// A model provider's error with the remedy for its kind. `login` says how this worker gets a good key.
    pub fn from_provider(kind: ErrorKind, cause: impl Into<String>, login: &str) -> Self {
        let failure = Self::new(kind, cause);
        match kind {
            ErrorKind::Auth => failure.remedy(login),
            ErrorKind::Quota => {
                failure.remedy("Top up the account or wait for its quota to renew, then continue the job.")
            }
            ErrorKind::RateLimit => failure.remedy("Wait a little or run fewer jobs at once, then continue the job."),
            ErrorKind::Network => {
                failure.remedy("Check the connection and the provider's address, then continue the job.")
            }
            ErrorKind::Model => failure.remedy("Try again, or choose another model from `crew workers`."),
            _ => failure,
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Other, error.to_string())
    }
}

impl From<crate::Refusal> for Failure {
    fn from(refusal: crate::Refusal) -> Self {
        Self { refusal: Some(refusal.code), ..Self::new(ErrorKind::Other, refusal.error) }
    }
}

impl ErrorKind {
    /// Classes a provider's error by its HTTP status, where known, and by its words.
    pub fn classify(status: Option<u16>, message: &str) -> Self {
        let message = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        // Providers report an empty account under 400, 403 and 429 as well.
        if says(&["quota", "insufficient balance", "credit balance", "usage limit", "payment required"]) {
            return Self::Quota;
        }
        let quoted = || {
            let mut words = message.split(|c: char| c.is_whitespace() || "()[]{}\",;=".contains(c));
            words.find_map(|word| {
                word.trim_end_matches(['.', ':']).parse().ok().filter(|code| (400..600).contains(code))
            })
        };
        match status.or_else(quoted) {
            Some(401 | 403) => Self::Auth,
            Some(402) => Self::Quota,
            Some(429) => Self::RateLimit,
            Some(408 | 502 | 504) => Self::Network,
            _ if says(&["api key", "unauthorized", "authenticat", "not logged in", "log in", "login"]) => Self::Auth,
            _ if says(&["rate limit", "rate_limit", "too many requests"]) => Self::RateLimit,
            Some(_) => Self::Model,
            None if says(&["connect", "network", "timed out", "stream", "fetch failed", "socket"]) => Self::Network,
            None if says(&["model", "context window"]) => Self::Model,
            None => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn provider_errors_are_classed_by_status_and_words() {
        for (status, message, kind) in [
            (Some(401), "nope", ErrorKind::Auth),
            (Some(429), "You exceeded your current quota", ErrorKind::Quota),
            (None, "API error (status 429): slow down", ErrorKind::RateLimit),
            (None, "no API key for provider", ErrorKind::Auth),
            (None, "could not connect to 127.0.0.1:443", ErrorKind::Network),
            (Some(404), "no such thing", ErrorKind::Model),
            (None, "it broke", ErrorKind::Other),
        ] {
            assert_eq!(ErrorKind::classify(status, message), kind, "{message}");
        }
    }
}
