//! Codex's rollout file, a log in which events mark where each turn begins and ends.

use std::io;
use std::path::Path;

use crew_core::Environment;
use crew_core::transcript::{Transcript, Voice};
use serde_json::Value;

use super::{find, for_each_row, words};
use crate::lenient::Lenient;

const MAX_FORKS: usize = 32;

/// Each completed turn with its id.
type Turns = Vec<(Option<String>, Transcript)>;

/// Also gives the id of the last completed turn.
pub(super) fn read(session: &str, environment: &Environment) -> io::Result<(Transcript, Option<String>)> {
    let turns = turns(&crate::codex::folder(environment).join("sessions"), session, u64::MAX, 0)?;
    let through = turns.last().and_then(|(id, _)| id.clone());
    let mut transcript = Transcript::default();
    for (_, turn) in turns {
        transcript.append(turn);
    }
    Ok((transcript, through))
}

/// The turns in a thread's rows before the one numbered `end`.
fn turns(sessions: &Path, session: &str, end: u64, depth: usize) -> io::Result<Turns> {
    let (mut turns, mut current, mut base) = (Turns::new(), Transcript::default(), Value::Null);
    for_each_row(&find(sessions, 3, &format!("-{session}.jsonl"))?, |row| {
        let payload = &row["payload"];
        match (row["type"].text(), payload["type"].text()) {
            _ if row["ordinal"].as_u64().is_some_and(|number| number >= end) => {}
            ("session_meta", _) if base.is_null() => base = payload["history_base"].clone(),
            ("event_msg", "task_complete" | "turn_aborted") => {
                turns.push((payload["turn_id"].owned_text(), std::mem::take(&mut current)));
            }
            ("event_msg", "thread_rolled_back") => {
                let undone = payload["num_turns"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0);
                turns.truncate(turns.len().saturating_sub(undone));
            }
            // The items in the user's role also hold what Codex itself adds, so their words come from the events.
            ("event_msg", "user_message") => current.push(Voice::User, payload["message"].text()),
            ("event_msg", "item_completed") if payload["item"]["type"] == "UserMessage" => {
                current.push(Voice::User, &words(&payload["item"]["content"]));
            }
            ("response_item", "message") if payload["role"] == "assistant" => {
                current.push(Voice::Assistant, &words(&payload["content"]));
            }
            ("response_item", "function_call" | "custom_tool_call") => {
                let input = payload["arguments"].as_str().unwrap_or(payload["input"].text());
                current.push(Voice::ToolCall, &format!("{} {input}", payload["name"].text()));
            }
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                current.push(Voice::ToolOutput, &words(&payload["output"]));
            }
            _ => {}
        }
    })?;
    // A thread that is itself a fork only points at the rows that it inherited.
    let Some((thread, end)) = base["thread_id"].as_str().zip(base["end_ordinal_exclusive"].as_u64()) else {
        return Ok(turns);
    };
    if depth == MAX_FORKS {
        return Err(io::Error::other(format!("it is more than {MAX_FORKS} forks deep")));
    }
    Ok(self::turns(sessions, thread, end, depth + 1)?.into_iter().chain(turns).collect())
}
