//! DSH Web as the runtime. Crew's plugin there answers as DSH's ACP profile and the companion do together, on a
//! connection for each turn. When that connection ends, however it does, the plugin ends the turn.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::UntypedMessage;
use crew_core::{Catalog, Ending, ErrorKind, Failure, Status, text};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, SinkExt, StreamExt};
use serde_json::{Value, json};

use super::companion::{self, Features};
use crate::acp::{Connection, Session};
use crate::lenient::Lenient;
use crate::lines::json_lines;
use crate::process::starting;
use crate::{Launch, Link, Outcome, Runtime, Spawner, Turn};

const LOGIN: &str = "The job ran in DSH Web, on its credentials. Save a valid key in its settings, \
                     or use crew's own DSH and key with `crew config set mode standalone`.";

/// DSH's own tools that keep to its sandbox and end with the turn. MCP servers and other plugins run outside the
/// sandbox, a goal or a schedule would go on after the job, and nobody may be there to see a question.
const TOOLS: &[&str] = &[
    "bash",
    "pwsh",
    "run_code",
    "read",
    "read_image",
    "write",
    "edit",
    "str_replace_editor",
    "glob",
    "grep",
    "working_directory",
    "job_list",
    "job_output",
    "job_kill",
    "skill",
    "todo_write",
    "present",
    "exit_plan_mode",
    "web_fetch",
    "web_search",
    "subagent",
    "subagent_fork",
    "list_subagent_models",
    "list_agents",
    "send_message",
    "interrupt_agent",
    "workflow",
];

/// How a job's session appears in DSH Web.
#[derive(Clone, Debug, Default)]
pub struct Showing {
    /// The setting that names the preset, and its value.
    pub preset: Option<(&'static str, String)>,
    /// `None` keeps the title that the session has.
    pub title: Option<String>,
    /// Whether it is listed under its folder.
    pub grouped: bool,
}

pub(super) struct Hub {
    pub(super) launch: Launch,
    pub(super) spawner: Spawner,
    pub(super) socket: PathBuf,
}

impl Hub {
    /// `is_gone` is set before the end of the connection can fail a call.
    async fn connect(&self, credential: &str, is_gone: &Arc<AtomicBool>) -> Result<Connection, Failure> {
        let connected = async {
            let (reader, writer) = tokio::io::split(crew_platform::connect(&self.socket).await?);
            let (mut outgoing, incoming) = json_lines(writer, reader);
            outgoing.send(credential.to_owned()).await?;
            std::io::Result::Ok((outgoing, incoming))
        };
        let (outgoing, incoming) = connected.await.inspect_err(|_| is_gone.store(true, Ordering::Relaxed))?;
        let is_gone = is_gone.clone();
        let end = futures::stream::poll_fn(move |_| {
            is_gone.store(true, Ordering::Relaxed);
            std::task::Poll::Ready(None)
        });
        // A reset is an end like any other.
        let incoming = incoming.take_while(|line| {
            std::future::ready(!line.as_ref().is_err_and(|error| error.kind() != std::io::ErrorKind::FileTooLarge))
        });
        Connection::open(&self.launch.name, LOGIN.to_owned(), None, (outgoing, incoming.chain(end))).await
    }

    async fn take_turn(&self, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        let is_gone = Arc::default();
        let outcome = match self.connect(&turn.credential, &is_gone).await {
            Ok(connection) => {
                let outcome = converse(&connection, turn, link).await;
                is_gone.fetch_or(!connection.is_open(), Ordering::Relaxed);
                outcome
            }
            Err(failure) => Err(failure),
        };
        match outcome {
            Err(_) if is_gone.load(Ordering::Relaxed) => {
                let ending =
                    Ending::interrupted("DSH Web, in which the job ran, has stopped or has unloaded crew's plugin");
                let failure = ending.failure.map(|failure| Failure { ends_as: Some(ending.status), ..failure });
                Ok(Outcome { answer: None, stop_reason: ending.stop_reason, failure })
            }
            Ok(outcome) if outcome.stop_reason == "aborted" => {
                let failure = Failure::new(ErrorKind::Other, "The turn was stopped in DSH Web.");
                Ok(Outcome::failed(
                    outcome.answer,
                    "cancelled",
                    Failure { ends_as: Some(Status::Cancelled), ..failure },
                ))
            }
            outcome => outcome,
        }
    }

    async fn catalog(&self) -> Result<Catalog, Failure> {
        let list = async { super::list_models(&self.connect("", &Arc::default()).await?, &self.launch.folder).await };
        let version = async {
            let has_program = self.launch.program != Path::new("");
            let environment = super::environment(&self.launch);
            if has_program { self.spawner.output(&self.launch, &["--version"], &environment).await.ok() } else { None }
        };
        let (version, models) = futures::join!(version, list);
        Ok(Catalog { version, models: models?, unasked: super::UNASKED.to_owned(), ..Catalog::default() })
    }
}

async fn converse(connection: &Connection, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
    starting(connection.name(), agree_terms(connection, turn)).await?;
    let features = Features::probe(connection).await;
    let copied = match &turn.fork {
        Some(original) => {
            let copy = companion::copy(connection, features, original, turn).await;
            Some(turn.in_copy(copy.map_err(Failure::of_lost_session)?))
        }
        None => None,
    };
    let turn = copied.as_ref().unwrap_or(turn);
    if let Some(resume) = &turn.resume {
        // A person may be in the middle of a turn of their own, for as long as they like.
        let idle = call(connection, "_crew/await_idle", json!({ "sessionId": resume.session })).await;
        idle.map_err(Failure::of_lost_session)?;
    }
    super::converse(Session::open(connection, turn).await?, features, turn, link).await
}

async fn agree_terms(connection: &Connection, turn: &Turn) -> Result<(), Failure> {
    let Showing { preset, title, grouped } = &turn.showing;
    // A session keeps the preset that it began with.
    let preset = preset.as_ref().filter(|_| turn.resume.is_none());
    let own = turn.tools.iter().map(|server| format!("mcp__{}__*", server.name));
    let offered: Vec<_> = TOOLS.iter().map(|tool| (*tool).to_owned()).chain(own).collect();
    let terms = json!({ "preset": preset.map(|(_, id)| id), "title": title, "grouped": grouped, "offered": offered });
    let reply = call(connection, "_crew/terms", terms).await?;
    let known: Vec<_> = reply["presets"].items().iter().map(Lenient::text).collect();
    let Some((key, id)) = preset.filter(|(_, id)| !known.contains(&id.as_str())) else { return Ok(()) };
    let cause =
        format!("DSH Web has no preset `{id}`. It has {}{}", known.join(", "), text::suggestion(id, known.clone()));
    let failure =
        Failure::new(ErrorKind::Other, cause).remedy(format!("Choose one with `crew config set {key} NAME`."));
    Err(Failure { is_final: true, ..failure })
}

async fn call(connection: &Connection, method: &str, params: Value) -> Result<Value, Failure> {
    connection.call(&UntypedMessage { method: method.to_owned(), params }).await
}

impl Runtime for Hub {
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>> {
        self.take_turn(turn, link).boxed_local()
    }

    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>> {
        self.catalog().boxed_local()
    }
}
