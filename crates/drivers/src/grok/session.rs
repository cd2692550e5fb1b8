//! Grok's additions to opening a session: a persona, and a copy of another session.

use agent_client_protocol::UntypedMessage;
use crew_core::fork::Original;
use crew_core::{Ability, Failure};
use serde_json::{Map, Value, json};

use crate::Turn;
use crate::acp::Connection;
use crate::process::starting;

pub(super) fn meta(turn: &Turn) -> Option<Map<String, Value>> {
    let withheld = turn.withheld_tools_and_subagents(tools_of);
    let profile = json!({ "name": "dsh-crew", "description": "A worker of crew", "disallowedTools": withheld });
    let rules = turn.instructions.iter().map(|rules| ("rules".to_owned(), json!(rules)));
    let meta: Map<_, _> = rules.chain((!withheld.is_empty()).then(|| ("agentProfile".to_owned(), profile))).collect();
    Some(meta).filter(|meta| !meta.is_empty())
}

/// The id of the copy.
pub(super) async fn copy(connection: &Connection, original: &Original, turn: &Turn) -> Result<String, Failure> {
    let params = json!({ "sourceSessionId": original.session, "sourceCwd": original.folder, "newCwd": turn.cwd });
    let request = UntypedMessage { method: "_x.ai/session/fork".to_owned(), params };
    let reply = starting(connection.name(), connection.call(&request)).await?;
    reply["newSessionId"].as_str().map(str::to_owned).ok_or_else(|| connection.nonsense(&"no session id"))
}

fn tools_of(ability: Ability) -> &'static [&'static str] {
    match ability {
        Ability::Edit => &["write", "search_replace"],
        // A profile knows the shell by the first name, and the model by the second.
        Ability::Shell => &["run_terminal_cmd", "run_terminal_command", "monitor"],
        Ability::Web => &["web_fetch", "web_search"],
        Ability::Subagents => &["Agent", "workflow"],
    }
}
