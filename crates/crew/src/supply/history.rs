//! The conversation that the caller's host is having, for a fork.

use crew_api::Client;
use crew_core::fork::History;
use crew_core::{Driver, Refusal};
use crew_drivers::history;

pub(super) fn own(client: &Client) -> Result<History, Refusal> {
    let (origin, environment) = (&client.origin, client.environment.clone());
    let session = origin.session.as_deref().and_then(|session| Some(session.split_once(':')?.1.to_owned()));
    let (claude, codex) = (environment.get("CLAUDE_CODE_SESSION_ID"), environment.get("CODEX_THREAD_ID"));
    // The command line is a host's when that host's shell runs it.
    let (driver, own) = match (origin.source.as_str(), claude, codex) {
        ("claude-code", ..) => (Driver::Claude, history::current_claude_session(&environment)),
        ("codex", ..) => (Driver::Codex, origin.vendor_sessions.last().cloned()),
        ("cli", Some(session), None) => (Driver::Claude, Some(session.to_owned())),
        ("cli", None, Some(thread)) => (Driver::Codex, Some(thread.to_owned())),
        (source, ..) => {
            return Err(Refusal::no_history(&format!(
                "crew can read the conversations of Claude Code and Codex, and this call came from {source}"
            )));
        }
    };
    let read = |session: &Option<String>| history::read(driver, session.as_deref().unwrap_or_default(), &environment);
    let history = match read(if own.is_some() { &own } else { &session }) {
        // A subagent of Codex is in its first turn, and speaks for the session above it.
        Ok(history) if history.transcript.is_empty() && driver == Driver::Codex && session.is_some() => read(&session),
        history => history,
    };
    history.map_err(|error| Refusal::no_history(&format!("the conversation in {driver} cannot be read: {error}")))
}
