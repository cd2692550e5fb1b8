//! Antigravity: the server, agents and skills under `config/`, and approvals in the CLI's settings.

use std::path::Path;

use serde_json::json;

use super::sections::{Approvals, CALL_LIMIT_SECONDS, Server};
use crate::context::Launch;
use crate::setup::File;
use crate::texts::{ARGUMENTS_IN_MESSAGE, Dialect};
use crate::{Context, SERVER_NAME};

/// The folders in `~/.gemini` that only Antigravity makes.
pub(super) const OWN_FOLDERS: [&str; 3] = ["antigravity-cli", "antigravity", "antigravity-ide"];

const DIALECT: Dialect = Dialect {
    tool: "`{}` (on the MCP server `dsh-crew`)",
    command: "`/dsh-{}`",
    agent: "`{}`",
    arguments: ARGUMENTS_IN_MESSAGE,
};

pub(super) fn files(folder: &Path, launch: &Launch, context: &Context) -> Vec<File> {
    let config = folder.join("config");
    let options = json!({ "timeoutSeconds": CALL_LIMIT_SECONDS });
    let server = Server { servers: "mcpServers", launch: launch.clone(), options };
    let approvals = Approvals::new("permissions", context, |tool| format!("mcp({SERVER_NAME}/{tool})"));
    let mut files = vec![
        File::shared(config.join("mcp_config.json"), vec![Box::new(server)]),
        File::shared(folder.join("antigravity-cli").join("settings.json"), vec![Box::new(approvals)]),
    ];
    files.extend(super::markdown_agents(&config, &DIALECT, &[("model", "flash".into()), ("subagent", true.into())]));
    files.extend(super::command_skills(&config));
    files
}
