//! Codex's errors in crew's kinds.

use crew_core::{ErrorKind, Failure};
use serde_json::Value;

use crate::lenient::Lenient;

/// The HTTP status behind a `TurnError`, whose `codexErrorInfo` is a name or an object with one member.
pub(super) fn status(error: &Value) -> Option<u16> {
    error["codexErrorInfo"].as_object()?.values().next()?["httpStatusCode"].as_u64()?.try_into().ok()
}

/// The `message` of a retry only counts the attempts.
pub(super) fn retry_reason(error: &Value) -> &str {
    error["additionalDetails"].as_str().unwrap_or(error["message"].text())
}

pub(super) fn failure(error: &Value, login: &str) -> Failure {
    // A request that the provider finds bad comes back as the bare body of its answer.
    if let Ok(body) = serde_json::from_str::<Value>(error["message"].text())
        && let Some(cause) = body["error"]["message"].as_str().or(body["detail"].as_str())
    {
        return Failure::from_provider(ErrorKind::classify(Some(400), cause), cause, login);
    }
    let parts = [&error["message"], &error["additionalDetails"]].map(Lenient::owned_text);
    let cause = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
    let kind = match error["codexErrorInfo"].text() {
        "unauthorized" => ErrorKind::Auth,
        "rateLimitExceeded" => ErrorKind::RateLimit,
        "usageLimitExceeded" | "sessionBudgetExceeded" => ErrorKind::Quota,
        name if name.ends_with("SpendLimitExceeded") => ErrorKind::Quota,
        "modelNotFound" | "contextWindowExceeded" | "serverOverloaded" | "internalServerError" => ErrorKind::Model,
        "tooManyDenials" => ErrorKind::Denied,
        _ => ErrorKind::classify(status(error), &cause),
    };
    Failure::from_provider(kind, cause, login)
}
