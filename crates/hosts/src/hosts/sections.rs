//! The settings that every host needs in some form: the MCP server, and the tools that run unasked.

use serde_json::Value;

use crate::context::Launch;
use crate::setup::Section;
use crate::tree::{self, Table, WrongType};
use crate::{Context, MAX_WAIT_SECONDS, SERVER_NAME};

/// A host's limit on a tool call. It is above crew's own, so that crew answers first.
pub(super) const CALL_LIMIT_SECONDS: u64 = MAX_WAIT_SECONDS + 60;

pub(super) const EARLIER_SERVER_NOTE: &str = "Another server is registered as dsh-crew, probably the JavaScript plugin. \
    Its registration is replaced, with a backup. Its config.json and .env keep working.";

/// The entry for `crew mcp` in the table `servers`. Keys and arguments that the user adds to it are kept.
pub(super) struct Server {
    pub(super) servers: &'static str,
    pub(super) launch: Launch,
    /// An object with the host's own keys for the entry.
    pub(super) options: Value,
}

/// The JavaScript plugin's entry runs a script instead.
fn runs_crew(entry: &Value) -> bool {
    entry["args"][0] == "mcp"
}

impl Section for Server {
    fn add(&self, settings: &mut Table, notes: &mut Vec<String>) -> Result<(), WrongType> {
        let servers = tree::table(settings, &[self.servers])?;
        let is_foreign = servers.get(SERVER_NAME).is_some_and(|entry| !runs_crew(entry));
        let entry = tree::table(servers, &[SERVER_NAME])?;
        if is_foreign {
            // Its variables may be the only place that has the user's keys.
            entry.retain(|key, _| key == "env" || key == "env_vars");
            notes.push(EARLIER_SERVER_NOTE.to_owned());
        }
        entry.insert("command".into(), self.launch.program.as_str().into());
        entry.insert("args".into(), arguments(entry.get("args")).into());
        merge(entry, &self.options)?;
        if let Some(crew_home) = &self.launch.crew_home {
            tree::table(entry, &["env"])?.insert("CREW_HOME".into(), crew_home.as_str().into());
        } else {
            tree::remove_if(entry, &["env", "CREW_HOME"], |_| true);
        }
        if tree::remove_if(entry, &["enabled"], |on| on == false)
            | tree::remove_if(entry, &["disabled"], |off| off == true)
        {
            notes.push("The dsh-crew server was switched off. Installing switches it on.".to_owned());
        }
        Ok(())
    }

    fn remove(&self, settings: &mut Table) {
        // With the user's additions: hosts reject an entry that has no command.
        tree::remove_if(settings, &[self.servers, SERVER_NAME], runs_crew);
    }

    /// An earlier entry comes back with today's variables, since the user may have changed a key meanwhile.
    fn settle(&self, settings: &mut Table, present: &Table) {
        let path = [self.servers, SERVER_NAME];
        let Some(ours) = tree::get(present, &path).filter(|entry| runs_crew(entry)) else { return };
        let Some(entry) = tree::existing_table(settings, &path) else { return };
        let mut env = ours["env"].as_object().cloned().unwrap_or_default();
        env.shift_remove("CREW_HOME");
        env.extend(tree::get(entry, &["env", "CREW_HOME"]).map(|own| ("CREW_HOME".to_owned(), own.clone())));
        if env.is_empty() {
            entry.shift_remove("env");
        } else {
            entry.insert("env".into(), env.into());
        }
    }
}

fn arguments(present: Option<&Value>) -> Vec<Value> {
    let mut arguments = present.and_then(Value::as_array).cloned().unwrap_or_else(|| vec!["mcp".into()]);
    arguments.retain(|argument| !argument.as_str().is_some_and(|text| text.starts_with("--max-wait=")));
    let at = arguments.iter().position(|argument| argument == "--max-wait").unwrap_or(arguments.len());
    arguments.splice(at..arguments.len().min(at + 2), ["--max-wait".into(), MAX_WAIT_SECONDS.to_string().into()]);
    arguments
}

/// Sets single values, and adds to tables and to lists of names.
fn merge(table: &mut Table, options: &Value) -> Result<(), WrongType> {
    for (key, option) in options.as_object().into_iter().flatten() {
        match option {
            Value::Object(_) => merge(tree::table(table, &[key])?, option)?,
            Value::Array(names) => {
                let names: Vec<_> = names.iter().filter_map(Value::as_str).map(str::to_owned).collect();
                tree::add_items(table, key, &names)?;
            }
            _ => drop(table.insert(key.clone(), option.clone())),
        }
    }
    Ok(())
}

/// A rule for each approved tool in `TABLE.allow`. A rule for the whole server would approve the pane tools too.
pub(super) struct Approvals {
    table: &'static str,
    rules: Vec<String>,
}

impl Approvals {
    pub(super) fn new(table: &'static str, context: &Context, rule: impl Fn(&str) -> String) -> Self {
        Self { table, rules: context.approved_tools.iter().map(|tool| rule(tool)).collect() }
    }
}

impl Section for Approvals {
    fn add(&self, settings: &mut Table, _notes: &mut Vec<String>) -> Result<(), WrongType> {
        tree::add_items(tree::table(settings, &[self.table])?, "allow", &self.rules)
    }

    fn remove(&self, settings: &mut Table) {
        tree::remove_items(settings, &[self.table, "allow"], &self.rules);
    }
}
