//! Codex: the server in `config.toml`, the shells as roles, and the commands as skills.

use std::path::Path;

use serde_json::json;
use toml_edit::{DocumentMut, value};

use super::sections::{CALL_LIMIT_SECONDS, Server};
use crate::Context;
use crate::context::Launch;
use crate::setup::File;
use crate::texts::{ARGUMENTS_IN_MESSAGE, Dialect, MARK, SHELLS};
use crate::tree::Table;

const DIALECT: Dialect = Dialect { tool: "`{}`", command: "`$dsh-{}`", agent: "`{}`", arguments: ARGUMENTS_IN_MESSAGE };

pub(super) fn files(folder: &Path, launch: &Launch, context: &Context) -> Vec<File> {
    let approve = |tool: &String| (tool.clone(), json!({ "approval_mode": "approve" }));
    let options = json!({
        "tool_timeout_sec": CALL_LIMIT_SECONDS,
        // Otherwise the tools hide behind a search, and a script that calls one is set aside after 30 seconds.
        "omit_tools_from": ["deferred", "code_mode"],
        "env_vars": context.forwarded_vars,
        "tools": context.approved_tools.iter().map(approve).collect::<Table>(),
    });
    let server = Server { servers: "mcp_servers", launch: launch.clone(), options };
    let mut files = vec![File::shared(folder.join("config.toml"), vec![Box::new(server)])];
    // A role names no model, since any name may leave the catalogue, and no server, since Codex ignores one there.
    files.extend(SHELLS.map(|shell| {
        let mut role = DocumentMut::new();
        role["name"] = value(shell.name);
        role["description"] = value(shell.description());
        role["developer_instructions"] = value(shell.prompt(&DIALECT));
        File::whole(folder.join("agents").join(format!("{}.toml", shell.name)), format!("# {MARK}\n{role}"))
    }));
    files.extend(super::command_skills(folder));
    files
}
