//! CodeBuddy as a process of crew's own.

use std::path::Path;

use crew_core::{Access, Catalog, Failure};
use serde_json::json;

use super::config::{self, CustomModel};
use super::engine::{self, Engine, Miss, Route};
use crate::acp::Connection;
use crate::claude::tools_of;
use crate::{Launch, Link, Outcome, Spawner, Turn, records};

/// The user's settings that say which model answers and how it is reached. The others stay out: an `allow` rule
/// outranks every mode, and hooks run even when `disableAllHooks` is given.
const CARRIED_SETTINGS: [&str; 6] =
    ["model", "endpoint", "apiKeyHelper", "reasoningEffort", "alwaysThinkingEnabled", "language"];

const DEFAULT_VARIABLES: [(&str, &str); 4] = [
    // Its own eight would sit on a rate limit for minutes.
    ("CODEBUDDY_MAX_RETRIES", "2"),
    // These start turns of their own after the job has ended.
    ("CODEBUDDY_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CODEBUDDY_DISABLE_CRON", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
];

/// Tools that act without asking. A subagent's `permissionMode` outranks the session's, and a skill or a command can
/// start such a subagent or have commands in its text run as it is loaded. The last two run subagents too.
const UNCONFINED_TOOLS: [&str; 5] = ["Agent", "Skill", "SlashCommand", "SendMessage", "Workflow"];

pub(crate) struct Cli {
    process: Process,
    engine: Engine<Process>,
}

#[derive(Clone)]
struct Process {
    launch: Launch,
    spawner: Spawner,
    login: String,
}

impl Cli {
    pub(crate) fn new(launch: Launch, spawner: Spawner, login: String) -> Self {
        let process = Process { launch, spawner, login };
        Self { engine: Engine::new(process.clone()), process }
    }

    pub(crate) async fn try_turn(&self, turn: &Turn, link: &Link) -> Result<Result<Outcome, Failure>, Miss> {
        let environment = &self.process.launch.environment;
        let models = CustomModel::read_all(&config::folder(environment).join(config::MODELS)).unwrap_or_default();
        for key in models.iter().filter_map(|model| model.key(environment).ok()) {
            link.conceal(&key).await;
        }
        self.engine.try_turn(turn, link).await
    }

    pub(crate) async fn catalog(&self) -> Result<Catalog, Failure> {
        let Process { launch, spawner, .. } = &self.process;
        let (version, catalog) =
            futures::join!(spawner.output(launch, &["--version"], &launch.environment), self.engine.catalog());
        Ok(Catalog { version: version.ok(), ..catalog? })
    }
}

impl Route for Process {
    const IS_SHARED: bool = false;

    fn launch(&self) -> &Launch {
        &self.launch
    }

    async fn connect(&self, cwd: &Path, turn: Option<&Turn>) -> Result<Connection, Failure> {
        let mut environment = self.launch.environment.clone();
        let own = config::read(&config::folder(&environment).join(config::SETTINGS))?;
        // The `env` setting often holds the key, which must not stand in an argument.
        let variables = own["env"].as_object().into_iter().flatten();
        let variables = variables.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
        for (name, value) in variables.chain(DEFAULT_VARIABLES) {
            environment.set_default(name, value);
        }
        // Even on standard input it serves its API on loopback, with no password, so that any other worker could
        // have it run commands. The password is for builds that do not know the switch.
        environment.set("CODEBUDDY_ENABLE_HTTP_GATEWAY", "0");
        environment.set("CODEBUDDY_GATEWAY_AUTH", "password");
        environment.set("CODEBUDDY_GATEWAY_PASSWORD", records::new_id()? + &records::new_id()?);
        let mut settings = json!({ "sandbox": { "enabled": false } });
        for (name, value) in CARRIED_SETTINGS.iter().filter_map(|name| Some((name, own.get(name)?))) {
            settings[name] = value.clone();
        }
        // Its flag for this has no effect over ACP.
        if let Some(turn) = turn.filter(|turn| !turn.withheld.is_empty()) {
            settings["permissions"] = json!({ "deny": turn.withheld_tools(tools_of) });
        }
        let settings = settings.to_string();
        let arguments = ["--acp", "--strict-mcp-config", "--setting-sources", "none", "--settings", &settings];
        let skills = turn.and_then(|turn| turn.skills.as_ref());
        let skills = skills.map(|skills| format!("--plugin-dir={}", skills.plugin().display()));
        let is_confined = turn.is_none_or(|turn| turn.access < Access::Full);
        let disallowed = std::iter::once("--disallowedTools").chain(UNCONFINED_TOOLS).filter(|_| is_confined);
        let arguments = arguments.into_iter().chain(skills.as_deref()).chain(disallowed);
        let (process, pipes) =
            self.spawner.spawn(&self.launch, arguments, &environment, cwd, &Turn::get_confinement(turn))?;
        let (name, login) = (&self.launch.name, self.login.clone());
        Connection::open_as(engine::capabilities(), name, login, Some(process), pipes.into_lines()).await
    }
}
