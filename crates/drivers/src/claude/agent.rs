//! One running Claude Code: its start, and the requests that are made of it between turns.

use std::cell::{Cell, RefCell};

use crew_core::{ErrorKind, Failure};
use serde_json::{Map, Value, json};

use super::setup::Setup;
use crate::json_lines::JsonLines;
use crate::lenient::Lenient;
use crate::process::starting;
use crate::{Launch, Spawner, ToolServer};

pub(super) struct Agent {
    name: String,
    pub(super) lines: JsonLines,
    setup: Setup,
    /// Its reply to `initialize`.
    pub(super) greeting: Value,
    /// Its reply to `get_settings`.
    pub(super) settings: Value,
    /// Why the sandbox that the level calls for is off.
    pub(super) sandbox_trouble: Option<String>,
    /// The session in which it waits for a next turn. There is none during a turn, or after one that broke off.
    pub(super) waiting_in: RefCell<Option<String>>,
    has_tools: Cell<bool>,
}

/// Why a request got no good reply.
enum Trouble {
    NoSandbox(String),
    Refused(String),
    Ended(Failure),
}

impl From<Trouble> for Failure {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::NoSandbox(cause) | Trouble::Refused(cause) => Self::new(ErrorKind::Other, cause)
                .remedy("Run `claude doctor`, and `claude update` if Claude Code is old."),
            Trouble::Ended(failure) => failure,
        }
    }
}

impl Agent {
    /// Where the sandbox cannot work it starts without one, and then asks before it runs a program.
    pub(super) async fn start(
        launch: &Launch,
        spawner: &Spawner,
        setup: &Setup,
        history: &[String],
    ) -> Result<Self, Failure> {
        let start = async {
            match Self::greet(launch, spawner, setup, history).await {
                Err(Trouble::NoSandbox(reason)) => {
                    let agent = Self::greet(launch, spawner, &setup.without_sandbox(), history).await?;
                    Ok(Self { setup: setup.clone(), sandbox_trouble: Some(reason), ..agent })
                }
                agent => Ok(agent?),
            }
        };
        starting(&launch.name, start).await
    }

    async fn greet(launch: &Launch, spawner: &Spawner, setup: &Setup, history: &[String]) -> Result<Self, Trouble> {
        let mut environment = setup.environment.clone();
        super::confinement::unset_credentials(&mut environment, &setup.confinement)
            .map_err(|error| Trouble::Ended(error.into()))?;
        let process = spawner.spawn(launch, setup.arguments(history), &environment, &setup.cwd, &setup.confinement);
        let lines = JsonLines::new(&launch.name, process.map_err(Trouble::Ended)?);
        let mut initialize = json!({ "subtype": "initialize" });
        if !setup.instructions.is_empty() {
            initialize["appendSystemPrompt"] = json!(setup.instructions);
        }
        let greeting = request(&lines, &initialize).await?;
        let settings = request(&lines, &json!({ "subtype": "get_settings" })).await?;
        let sandbox_trouble = (setup.wants_sandbox() && greeting["sandbox_enabled"] != true)
            .then(|| "a policy turns it off, or a value in the user's settings.json is not valid.".to_owned());
        Ok(Self {
            name: launch.name.clone(),
            lines,
            setup: setup.clone(),
            greeting,
            settings,
            sandbox_trouble,
            waiting_in: RefCell::default(),
            has_tools: Cell::new(false),
        })
    }

    pub(super) fn continues(&self, setup: &Setup, session: Option<&str>) -> bool {
        let is_waiting = session.is_some() && self.waiting_in.borrow().as_deref() == session;
        is_waiting && self.lines.is_open() && self.setup == *setup
    }

    pub(super) fn is_sandboxed(&self) -> bool {
        self.greeting["sandbox_enabled"] == true
    }

    /// Whether every command runs in the sandbox unless it asks not to. An organisation's policy can name exceptions.
    pub(super) fn confines_every_command(&self) -> bool {
        self.is_sandboxed() && self.settings["effective"]["sandbox"]["excludedCommands"].items().is_empty()
    }

    pub(super) fn has_ask_rules_for_commands(&self) -> bool {
        self.settings["effective"]["permissions"]["ask"].items().iter().any(|rule| rule.text().starts_with("Bash"))
    }

    /// Replaces the last job's tool server, whose credential ended with that job.
    pub(super) async fn offer_tools(&self, tools: Option<&ToolServer>) -> Result<(), Failure> {
        if !self.has_tools.replace(tools.is_some()) && tools.is_none() {
            return Ok(());
        }
        let entry = |tools: &ToolServer| {
            let variables: Value = tools.variables.iter().cloned().collect();
            let server =
                json!({ "type": "stdio", "command": tools.program, "args": tools.arguments, "env": variables });
            (tools.name.clone(), server)
        };
        let servers: Map<_, _> = tools.map(entry).into_iter().collect();
        let set_servers = json!({ "subtype": "mcp_set_servers", "servers": servers });
        let reply = starting(&self.name, async { Ok(request(&self.lines, &set_servers).await?) }).await?;
        match reply["errors"].as_object().and_then(|errors| errors.values().next()) {
            Some(error) => Err(Trouble::Refused(format!("Claude Code did not take crew's tools: {error}")).into()),
            None => Ok(()),
        }
    }
}

/// Requests are told apart by their kind, since only one of a kind is ever waited for.
pub(super) fn control_request(request: &Value) -> Value {
    json!({ "type": "control_request", "request_id": request["subtype"], "request": request })
}

/// What a `result` line says went wrong.
pub(super) fn complaint(result: &Value) -> String {
    let errors = || result["errors"].items().iter().map(Lenient::text).collect::<Vec<_>>().join("\n");
    result["result"].owned_text().unwrap_or_else(errors)
}

async fn request(lines: &JsonLines, request: &Value) -> Result<Value, Trouble> {
    lines.send(&control_request(request));
    loop {
        let mut message = lines.next().await.map_err(Trouble::Ended)?;
        if message["type"] == "result" {
            let cause = complaint(&message);
            return Err(match message["startup_failure_reason"].text() {
                // What follows the first sentence is advice on a setting that crew makes.
                "sandbox_required_unavailable" => {
                    Trouble::NoSandbox(cause.split(" Set sandbox.").next().unwrap_or_default().to_owned())
                }
                reason if reason.starts_with("resume_") => {
                    Trouble::Ended(Failure::new(ErrorKind::Other, cause).of_lost_session())
                }
                _ => Trouble::Refused(cause),
            });
        }
        if message["type"] == "control_response" && message["response"]["request_id"] == request["subtype"] {
            return match message["response"]["error"].owned_text() {
                Some(error) => Err(Trouble::Refused(error)),
                None => Ok(message["response"]["response"].take()),
            };
        }
    }
}
