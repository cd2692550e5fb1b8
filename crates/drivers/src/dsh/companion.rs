//! Crew's side of the talk with `companion.mjs`, and with the plugin's hub, which speaks as it does.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::{ToolCall, ToolCallStatus};
use crew_core::fork::Original;
use crew_core::{Access, ErrorKind, EventKind, Failure, Tokens};
use crew_library::Shelf;
use crew_sandbox::PathAccess;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::acp::{Connection, Dialect, Incoming, Reading, Session};
use crate::process::starting;
use crate::{Link, Outcome, Turn, blocked};

/// The companion loads before the first session can open. If it is silent this long after that, it did not load.
const GREETING_LIMIT: Duration = Duration::from_secs(3);

/// What the companion found that it can do in this release of DSH.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Features {
    /// It takes commands.
    commands: bool,
    /// It sets a session's sandbox mode.
    pub(super) mode: bool,
    /// It reports steps, text and tokens.
    events: bool,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Report {
    Done(Done),
    Step,
    Text {
        text: String,
    },
    Thought {
        text: String,
    },
    Usage {
        tokens: Tokens,
    },
    Retry {
        reason: String,
    },
    Steered {
        taken: bool,
    },
    TurnEnd(TurnEnd),
    /// A person has typed this into the running turn.
    Message {
        text: String,
    },
    /// A person has changed the session meanwhile.
    Changed {
        setting: String,
        to: String,
    },
}

/// How a command went.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Done {
    error: Option<String>,
    no_sandbox: bool,
    /// The session's commands and file tools follow crew's policy.
    is_confined: bool,
    can_steer: bool,
    has_instructions: bool,
}

#[derive(Deserialize)]
struct TurnEnd {
    kind: String,
    code: Option<String>,
    status: Option<u16>,
    message: Option<String>,
}

pub(super) struct Companion {
    connection: Connection,
    features: Features,
    can_steer: bool,
    /// The session has taken the persona into its system prompt.
    pub(super) has_instructions: bool,
    /// Messages that were sent to the running turn, until the companion says whether they were in time.
    unconfirmed: VecDeque<String>,
    /// Those that DSH has taken, until its next step gives them to the model.
    queued: Vec<String>,
    missed: Vec<String>,
    turn_end: Option<TurnEnd>,
}

impl Features {
    pub(super) async fn probe(connection: &Connection) -> Self {
        let greeting = tokio::time::timeout(GREETING_LIMIT, connection.announcement("_crew/hello")).await;
        greeting.ok().flatten().and_then(|features| serde_json::from_value(features).ok()).unwrap_or_default()
    }
}

impl Companion {
    /// Holds the session to the turn's level. A job for which that fails must not run.
    pub(super) async fn attach(session: &Session, features: Features, turn: &Turn) -> Result<Self, Failure> {
        let connection = session.connection.clone();
        let companion = Self {
            connection: connection.clone(),
            features,
            can_steer: false,
            has_instructions: false,
            unconfirmed: VecDeque::new(),
            queued: Vec::new(),
            missed: Vec::new(),
            turn_end: None,
        };
        if !features.commands {
            return Ok(companion);
        }
        let configure = json!({
            "type": "configure",
            "sessionId": session.id,
            "mode": super::sandbox_mode(turn.access),
            "credential": turn.credential,
            "sandbox": describe_sandbox(turn),
            "instructions": turn.instructions,
            "withheld": super::terms::withheld_tools(&turn.withheld),
            "skills": turn.skills.as_ref().map(Shelf::index),
        });
        match carry_out(&connection, &session.id, configure).await? {
            Done { error: Some(error), .. } => {
                Err(Failure::unconfinable(format!("DSH did not take the job's access level: {error}")))
            }
            Done { no_sandbox: true, .. } if turn.access < Access::Full => {
                Err(crate::create_unavailable_error("DSH", "neither crew's sandbox nor DSH's own works here"))
            }
            Done { is_confined: false, .. } if turn.access < Access::Full => Err(create_unsupported_error()),
            Done { can_steer, has_instructions, .. } => Ok(Self { can_steer, has_instructions, ..companion }),
        }
    }
}

/// Copies a stored session's completed turns into a new one in the turn's folder, and returns its id.
pub(super) async fn copy(
    connection: &Connection,
    features: Features,
    original: &Original,
    turn: &Turn,
) -> Result<String, Failure> {
    let fault = |cause: &str| Failure::new(ErrorKind::Other, format!("DSH did not copy the session: {cause}"));
    // A copy has the level of its original until the companion sets it.
    if !features.mode {
        return Err(fault("this release cannot"));
    }
    let id = format!("crew-{:032x}", fastrand::u128(..));
    let fork = json!({ "type": "fork", "sessionId": id, "original": original.session, "cwd": turn.cwd });
    carry_out(connection, &id, fork).await?.error.map_or(Ok(id), |error| Err(fault(&error)))
}

fn send(connection: &Connection, command: Value) {
    connection.notify(&UntypedMessage { method: "_crew/command".to_owned(), params: command });
}

async fn carry_out(connection: &Connection, session: &str, command: Value) -> Result<Done, Failure> {
    let mut inbox = connection.subscribe(session).await;
    send(connection, command);
    let done = async {
        loop {
            let incoming = tokio::select! {
                Some(incoming) = inbox.recv() => incoming,
                failure = connection.closed() => return Err(failure),
            };
            if let Incoming::Notification(message) = incoming
                && let Some(Report::Done(done)) = report(&message)
            {
                return Ok(done);
            }
        }
    };
    starting(connection.name(), done).await
}

pub(super) fn create_unsupported_error() -> Failure {
    Failure::unconfinable(format!(
        "This DSH cannot apply crew's sandbox policy: crew's script inside it is outdated or did not load.\nhint: for DSH \
         Web, run `crew install dsh` and restart it. Otherwise use DSH {}, or `--access full`.",
        super::managed::VERSION
    ))
}

/// The policy in the form that `sandbox.js` reads. `null` for full access.
fn describe_sandbox(turn: &Turn) -> Value {
    let Some(policy) = turn.confinement.get_policy() else { return Value::Null };
    // File tools run in DSH's own process, whose `/proc` shows its environment.
    let process_files = ["/proc", "/dev"].map(|path| (Path::new(path), PathAccess::Hidden));
    let rules = policy.list_rules().chain(process_files).map(|(path, access)| (path.to_string_lossy(), access));
    json!({
        "launcher": turn.confinement.get_launcher().iter().map(|argument| argument.to_string_lossy()).collect::<Vec<_>>(),
        "rules": rules.collect::<Vec<_>>(),
        "withheldVariables": policy.list_withheld_variables(&turn.unconfined_shell.environment),
        "allowedVariables": policy.list_allowed_variables(),
    })
}

fn report(message: &UntypedMessage) -> Option<Report> {
    Report::deserialize(&message.params).ok().filter(|_| message.method == "_crew/report")
}

impl Dialect for Companion {
    fn reports_live(&self) -> bool {
        self.features.events
    }

    fn was_blocked(&self, call: &ToolCall, output: &str, is_sandboxed: bool) -> bool {
        // A step that asks to leave the sandbox is a permission request, whose denial the runner records.
        let has_asked = call.raw_input.as_ref().is_some_and(|input| input["sandbox_permissions"].is_string());
        let failed = call.status == ToolCallStatus::Failed || output.contains("[exit code: ");
        let by_sandbox = blocked::by_sandbox(output) || output.contains("[sandbox: file access denied");
        (is_sandboxed || output.contains("[sandbox: ")) && !has_asked && failed && by_sandbox
    }

    async fn notice(&mut self, message: &UntypedMessage, link: &Link) {
        match report(message) {
            Some(Report::Step) => {
                self.queued.clear();
                link.emit(EventKind::Step).await;
            }
            Some(Report::Text { text }) => link.text(text).await,
            Some(Report::Thought { text }) => link.emit(EventKind::Thought { text }).await,
            Some(Report::Usage { tokens }) => link.usage(tokens, None).await,
            Some(Report::Retry { reason }) => link.emit(EventKind::Retry { reason }).await,
            Some(Report::Steered { taken }) => {
                let list = if taken { &mut self.queued } else { &mut self.missed };
                list.extend(self.unconfirmed.pop_front());
            }
            Some(Report::TurnEnd(end)) => self.turn_end = Some(end),
            Some(Report::Message { text }) => {
                link.emit(EventKind::Message { text }).await;
                link.note("A person added to this turn in DSH Web.").await;
            }
            Some(Report::Changed { setting, to }) => {
                link.note(format!("During this turn, a person changed the session's {setting} to {to} in DSH Web."))
                    .await;
            }
            Some(Report::Done(_)) | None => {}
        }
    }

    fn steer(&mut self, session: &Session, text: &str) -> bool {
        if self.can_steer {
            send(&self.connection, json!({ "type": "steer", "sessionId": session.id, "text": text }));
            self.unconfirmed.push_back(text.to_owned());
        }
        self.can_steer
    }

    /// DSH itself runs outside the sandbox, so it performs approved steps.
    fn parse_step(&self, _call: &ToolCall, _turn: &Turn) -> Option<crate::approved_step::Step> {
        None
    }

    /// DSH asks only to leave its sandbox.
    fn allows(&self, _call: &ToolCall, turn: &Turn) -> bool {
        turn.access == Access::Full
    }

    async fn conclude(
        &mut self,
        reply: Result<Value, Failure>,
        reading: Reading,
        link: &Link,
    ) -> Result<Outcome, Failure> {
        // A turn that ends well has gone on until it had read them all.
        self.queued.retain(|_| reply.is_err());
        for text in self.queued.drain(..).chain(self.missed.drain(..)).chain(self.unconfirmed.drain(..)) {
            link.defer(text).await;
        }
        match (self.turn_end.take(), reply) {
            (Some(TurnEnd { code, status, message: Some(message), .. }), Err(_)) => {
                let kind = match code.as_deref() {
                    Some("AUTH" | "MISSING_CREDENTIAL" | "INVALID_CREDENTIAL") => ErrorKind::Auth,
                    Some("QUOTA") => ErrorKind::Quota,
                    Some("TRANSPORT" | "TIMEOUT" | "STREAM_CLOSED") => ErrorKind::Network,
                    _ => ErrorKind::classify(status, &message),
                };
                let message = status.map_or(message.clone(), |status| format!("{message} (HTTP {status})"));
                Err(self.connection.provider_failure(kind, &message))
            }
            (None, Err(failure)) if failure.message.contains("does not declare image input") => {
                Err(Failure::blind(self.connection.name()))
            }
            // ACP reports a turn that was blocked or aborted from inside DSH as an ordinary end.
            (Some(TurnEnd { kind, .. }), Ok(_)) if kind == "blocked" || kind == "aborted" => {
                Ok(reading.outcome(&json!({ "stopReason": kind })))
            }
            (_, reply) => Ok(reading.outcome(&reply?)),
        }
    }
}
