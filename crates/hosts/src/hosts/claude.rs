//! Claude Code: a plugin folder under `skills/`, which loads without a marketplace, and the user's settings.

use std::path::Path;

use serde_json::{Value, json};

use super::sections::{Approvals, CALL_LIMIT_SECONDS, EARLIER_SERVER_NOTE, Server};
use super::status_line::StatusLine;
use crate::context::Launch;
use crate::setup::{File, Section};
use crate::texts::{Dialect, MARK, SHELL_TOOLS};
use crate::tree::{self, Table, WrongType};
use crate::{Context, SERVER_NAME};

const DIALECT: Dialect = Dialect {
    tool: "`mcp__plugin_dsh-crew_dsh-crew__{}`",
    command: "`/dsh-crew:{}`",
    agent: "`dsh-crew:{}`",
    arguments: "$ARGUMENTS",
};

/// The JavaScript plugin, from its own marketplace.
const EARLIER_PLUGIN: &str = "dsh-crew@dsh-crew";

fn tool_name(tool: &str) -> String {
    DIALECT.tool.trim_matches('`').replace("{}", tool)
}

pub(super) fn files(folder: &Path, launch: &Launch, context: &Context) -> Vec<File> {
    let plugin = folder.join("skills").join(SERVER_NAME);
    let manifest = json!({
        "name": SERVER_NAME,
        "description": format!("Hands work to other coding agents. {MARK}."),
    });
    let options = json!({ "timeout": CALL_LIMIT_SECONDS * 1000, "alwaysLoad": true });
    let server = Server { servers: "mcpServers", launch: launch.clone(), options };
    let user_state = context.folder_from("CLAUDE_CONFIG_DIR").unwrap_or_else(|| context.home.clone());
    let mut files = vec![
        File::shared(
            folder.join("settings.json"),
            vec![
                Box::new(PluginSwitches),
                Box::new(Approvals::new("permissions", context, tool_name)),
                Box::new(StatusLine {
                    launch: launch.clone(),
                    path: &["statusLine"],
                    refresh_key: "refreshInterval",
                    needs_command: true,
                }),
            ],
        )
        .strict_json(),
        File::shared(folder.join("plugins").join("installed_plugins.json"), vec![Box::new(NoEarlierPlugin)])
            .only_removing(EARLIER_PLUGIN),
        File::shared(user_state.join(".claude.json"), vec![Box::new(NoSecondServer)]).only_removing(SERVER_NAME),
        File::shared(plugin.join(".mcp.json"), vec![Box::new(server)]),
        File::whole(plugin.join(".claude-plugin").join("plugin.json"), format!("{manifest:#}\n")),
    ];
    let agent = [("tools", SHELL_TOOLS.map(tool_name).join(", ").into()), ("model", "haiku".into())];
    files.extend(super::markdown_agents(&plugin, &DIALECT, &agent));
    files.extend(super::commands(&plugin, &DIALECT, ""));
    files
}

/// Crew's plugin is on, and the JavaScript plugin of the same name is not.
struct PluginSwitches;

impl Section for PluginSwitches {
    fn add(&self, settings: &mut Table, notes: &mut Vec<String>) -> Result<(), WrongType> {
        // Early versions of the JavaScript plugin's installer wrote a list.
        if tree::remove_if(settings, &["enabledPlugins", EARLIER_PLUGIN], |_| true)
            | tree::remove_items(settings, &["enabledPlugins"], &[EARLIER_PLUGIN.to_owned()])
            | tree::remove_if(settings, &["extraKnownMarketplaces", SERVER_NAME], |_| true)
        {
            notes.push(format!(
                "The JavaScript plugin {EARLIER_PLUGIN} is registered. Its registration is replaced, with a backup. \
                 Its config.json and .env keep working."
            ));
        }
        if tree::remove_if(settings, &["enabledPlugins", "dsh-crew@skills-dir"], |on| on == false) {
            notes.push("The dsh-crew plugin was switched off. Installing switches it on.".to_owned());
        }
        Ok(())
    }
}

/// Grok loads every plugin in Claude Code's list, even one that is switched off.
struct NoEarlierPlugin;

impl Section for NoEarlierPlugin {
    fn add(&self, settings: &mut Table, _notes: &mut Vec<String>) -> Result<(), WrongType> {
        if let Some(Value::Object(plugins)) = settings.get_mut("plugins") {
            plugins.shift_remove(EARLIER_PLUGIN);
        }
        Ok(())
    }
}

/// A server added with `claude mcp add` would offer every tool a second time.
struct NoSecondServer;

impl Section for NoSecondServer {
    fn add(&self, settings: &mut Table, notes: &mut Vec<String>) -> Result<(), WrongType> {
        if tree::remove_if(settings, &["mcpServers", SERVER_NAME], |_| true) {
            notes.push(EARLIER_SERVER_NOTE.to_owned());
        }
        Ok(())
    }
}
