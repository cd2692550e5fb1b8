//! Grok: the server, approvals and status line in `config.toml`, agents, and commands.

use std::path::Path;

use serde_json::json;

use super::sections::{Approvals, CALL_LIMIT_SECONDS, Server};
use super::status_line::StatusLine;
use crate::context::Launch;
use crate::setup::{File, Section};
use crate::texts::{Dialect, SHELLS};
use crate::{Context, SERVER_NAME, platform};

const DIALECT: Dialect = Dialect {
    tool: "`dsh-crew__{}` (through `use_tool`)",
    command: "`/dsh-{}`",
    agent: "`{}` (through the skill of that name)",
    arguments: "$ARGUMENTS",
};

pub(super) fn files(folder: &Path, launch: &Launch, context: &Context) -> Vec<File> {
    let options = json!({ "tool_timeout_sec": CALL_LIMIT_SECONDS });
    let server = Server { servers: "mcp_servers", launch: launch.clone(), options };
    let approvals = Approvals::new("permission", context, |tool| format!("MCPTool({SERVER_NAME}__{tool})"));
    let mut sections: Vec<Box<dyn Section>> = vec![Box::new(server), Box::new(approvals)];
    if platform::SYSTEM_SHELL_IS_POSIX {
        let path = &["ui", "status_line"];
        sections.push(Box::new(StatusLine {
            launch: launch.clone(),
            path,
            refresh_key: "refresh_interval",
            needs_command: false,
        }));
    }
    let mut files = vec![File::shared(folder.join("config.toml"), sections)];
    let agent =
        [("prompt_mode", "full".into()), ("model", "inherit".into()), ("tools", json!(["search_tool", "use_tool"]))];
    files.extend(super::markdown_agents(folder, &DIALECT, &agent));
    // Grok tells its model about skills, but not about custom agents.
    files.extend(SHELLS.map(|shell| super::skill(folder, shell.name, &shell.description(), &shell.summons(&DIALECT))));
    files.extend(super::commands(folder, &DIALECT, "dsh-"));
    files
}
