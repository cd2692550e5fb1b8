//! Grok, over ACP: one process for a conversation, approving its own steps inside crew's sandbox.

mod dialect;
mod session;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use agent_client_protocol::UntypedMessage;
use crew_core::{Access, Environment, Failure};
use serde_json::json;

use self::dialect::Extensions;
use crate::acp::{Connection, Conversation, Dialect, Session, Vendor};
use crate::launch::agent_folder;
use crate::lenient::Lenient;
use crate::process::starting;
use crate::{Launch, Natives, Profile, Sharing, Spawner, ToolServer, Turn, descriptors};

const LOGIN: &str = "Run `grok login`, or set XAI_API_KEY to a valid key.";

const SWITCHED_OFF: &[&str] = &[
    // What Grok borrows from other agents' settings.
    "GROK_CLAUDE_HOOKS_ENABLED",
    "GROK_CLAUDE_MCPS_ENABLED",
    "GROK_CODEX_HOOKS_ENABLED",
    "GROK_CODEX_MCPS_ENABLED",
    "GROK_CURSOR_HOOKS_ENABLED",
    "GROK_CURSOR_MCPS_ENABLED",
    "GROK_MANAGED_MCPS_ENABLED",
    // A turn of Grok's own making, when a background command ends after the job has.
    "GROK_AUTO_WAKE",
    // Model calls whose results only its own screens show.
    "GROK_TITLE_REFRESH",
    "GROK_TURN_SUMMARY",
    // Crew has its own limit for a question.
    "GROK_ASK_USER_QUESTION_TIMEOUT_ENABLED",
];

pub(crate) const PROFILE: Profile = Profile {
    takes_images: true,
    natives: Natives::ALL,
    requires_sandbox: true,
    get_needs: |launch| {
        let mut needs = descriptors::get_needs(launch, "grok");
        let config_file = grok_home(&launch.environment).join("config.toml");
        // Grok creates this protected file at its first start, which would be reported as a denied step.
        _ = fs_err::create_dir_all(grok_home(&launch.environment))
            .and_then(|()| fs_err::File::create_new(&config_file));
        needs.variables.extend(descriptors::list_provider_variables(&config_file));
        needs
    },
    read_at_start: |environment| vec![grok_home(environment).join("config.toml")],
    ..Profile::new(Sharing::Conversation, |launch, spawner| Rc::new(Conversation::new(Grok { launch, spawner })))
};

struct Grok {
    launch: Launch,
    spawner: Spawner,
}

fn grok_home(environment: &Environment) -> PathBuf {
    agent_folder(environment, "GROK_HOME", ".grok")
}

impl Grok {
    fn environment(&self, turn: Option<&Turn>) -> Environment {
        let mut environment = self.launch.environment.clone();
        for variable in SWITCHED_OFF {
            environment.set(*variable, "0");
        }
        environment.set("GROK_DISABLE_AUTOUPDATER", "1");
        // Its own 15 retries, in up to four rounds, take many minutes to report a provider that is down.
        environment.set_default("GROK_MAX_RETRIES", "5");
        environment.set_default("GROK_TURN_TRANSIENT_RETRY", "0");
        if let Some(policy) = turn.and_then(|turn| turn.confinement.get_policy()) {
            let overlay =
                json!({ "shell_environment_policy": { "exclude": policy.list_agent_credentials(&environment) } });
            environment.set_default("GROK_CONFIG", overlay.to_string());
        }
        environment
    }
}

impl Vendor for Grok {
    const UNASKED: &str = crate::acp::UNASKED_IN_SANDBOX;

    fn launch(&self) -> &Launch {
        &self.launch
    }

    async fn connect(&self, cwd: &Path, turn: Option<&Turn>) -> Result<Connection, Failure> {
        let confinement = Turn::get_confinement(turn);
        let mut environment = self.environment(turn);
        // Grok's own sandbox adds one thing to crew's: no network for commands. crew's tool server would lose its socket.
        let is_offline = turn.is_some_and(|turn| turn.access == Access::ReadOnly && turn.tools.is_none());
        let can_nest = confinement.permits_vendor_sandbox() && !crew_sandbox::is_root();
        environment.set("GROK_SANDBOX", if is_offline && can_nest { "read-only" } else { "off" });
        let skills = turn.and_then(|turn| turn.skills.as_ref());
        let plugin = skills.map(|skills| format!("--plugin-dir={}", skills.plugin().display()));
        let arguments =
            ["agent", "--no-leader", "--always-approve"].into_iter().chain(plugin.as_deref()).chain(["stdio"]);
        let start = async || {
            let (process, pipes) =
                self.spawner.spawn(&self.launch, arguments.clone(), &environment, cwd, &confinement)?;
            Connection::open(&self.launch.name, LOGIN.to_owned(), Some(process), pipes.into_lines()).await
        };
        match start().await {
            // Groks that start together in a new home race to create this file, and the loser exits.
            Err(failure) if failure.message.contains("sandbox-bwrap-sentinel: File exists") => start().await,
            opened => opened,
        }
    }

    /// Grok has no switch for the servers in its own settings, but one that the client gives replaces the one of the
    /// same name. These have no program, so nothing starts.
    async fn servers(&self, connection: &Connection) -> Vec<ToolServer> {
        let request = UntypedMessage { method: "_x.ai/mcp/list".to_owned(), params: json!({}) };
        let list = starting(connection.name(), connection.call(&request)).await.unwrap_or_default();
        let names = list["result"]["servers"].items().iter().filter_map(|entry| entry["name"].as_str());
        let inert = |name: &str| ToolServer {
            name: name.to_owned(),
            program: PathBuf::new(),
            arguments: Vec::new(),
            variables: Vec::new(),
        };
        names.map(inert).collect()
    }

    async fn open(&self, connection: &Connection, turn: &Turn) -> Result<Session, Failure> {
        let copied = match &turn.fork {
            Some(original) => Some(session::copy(connection, original, turn).await.map_err(Failure::of_lost_session)?),
            None => None,
        };
        let copied = copied.map(|session| turn.in_copy(session));
        let servers = self.servers(connection).await;
        Session::open_with(connection, copied.as_ref().unwrap_or(turn), &servers, session::meta(turn)).await
    }

    fn version(&self, connection: &Connection) -> Option<String> {
        Some(connection.greeting()?.meta.as_ref()?.get("agentVersion")?.as_str()?.to_owned())
    }

    fn dialect(&self) -> impl Dialect {
        Extensions::default()
    }
}
