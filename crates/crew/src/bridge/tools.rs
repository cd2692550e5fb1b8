//! The tools that DSH's agent gets. A call ends in its result, or in what the plugin has to do for it.

use std::path::PathBuf;

use crew_api::images::{Describe, Description, ImageRequest, Served};
use crew_api::tools::{TOOLS, Tool, ToolCall, ToolSet};
use crew_api::{Client, Error};
use crew_core::fork::History;
use crew_core::framing::escape_tags;
use crew_core::redaction::Redactor;
use crew_core::transcript::{Transcript, Voice};
use crew_core::{Access, Model, Refusal, RefusalCode, Settings, admission};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Call;
use super::children::{self, Route};
use super::conversation::{Caller, Kept};
use crate::tools::panes::Sending;
use crate::tools::{Awaited, Context, Step, images};

/// Of the workers' set, those that wait for, answer, cancel or pick up what the others started.
const FOLLOWING: [&str; 4] = ["dsh_worker_result", "dsh_worker_message", "dsh_worker_cancel", "dsh_worker_continue"];
const IN_BACKGROUND: &str = "run_in_background";
const FOREGROUND_SECONDS: u64 = 120;
const TRANSCRIBE: &str = "Transcribe all text in this image exactly. Then describe everything else in it, in enough \
                          detail for someone who cannot see it to answer questions about it.";

#[derive(Deserialize)]
pub(super) struct Listing {
    config: Value,
}

/// The plugin's row in DSH's settings.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    tools: Option<bool>,
    enable_run_in_background: Option<bool>,
    foreground_seconds: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    caller: Caller,
    config: Value,
    name: String,
    arguments: Value,
    /// The person has just allowed panes.
    #[serde(default)]
    has_consent: bool,
    #[serde(default)]
    models: Vec<Model>,
    own_model: Option<Route>,
    history: Option<Vec<(Voice, String)>>,
}

#[derive(Deserialize)]
pub(super) struct Pasted {
    caller: Caller,
    path: PathBuf,
}

impl Config {
    fn read(config: &Value) -> Result<Self, Error> {
        serde_path_to_error::deserialize(config).map_err(|error| {
            Error::invalid(format!("The config of the plugin `crew` in DSH's settings is wrong: {error}."))
        })
    }

    /// A switch is on unless crew's settings or the plugin's turn it off.
    fn over(&self, mut settings: Settings) -> Settings {
        settings.tools &= self.tools.unwrap_or(true);
        settings.enable_run_in_background &= self.enable_run_in_background.unwrap_or(true);
        settings
    }
}

fn has_background(tool: &Tool) -> bool {
    matches!(tool.set, ToolSet::Selector | ToolSet::Children) || tool.name == "crew_send"
}

pub(super) fn offered() -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(|tool| tool.set != ToolSet::Workers || FOLLOWING.contains(&tool.name))
}

impl Call {
    pub(super) fn list_tools(&self, listing: &Listing) -> Result<Value, Error> {
        // A broken settings file is reported by the first call.
        let settings = Config::read(&listing.config)?.over(self.client.home.settings().unwrap_or_default());
        let tools = offered().filter_map(|tool| {
            let mut parameters = Value::from(tool.offered_schema(&settings)?);
            if has_background(tool) && settings.enable_run_in_background {
                parameters["properties"][IN_BACKGROUND] =
                    json!({ "type": "boolean", "description": "Return a job id for job_output and job_kill." });
            }
            Some(json!({
                "name": tool.name,
                "description": tool.description,
                "parameters": parameters,
                "wantsModels": tool.set == ToolSet::Children,
                "wantsHistory": tool.name == "spawn_fork",
                // Two dispatches side by side would only meet at the folder's lock.
                "isParallel": tool.read_only || (has_background(tool) && tool.set != ToolSet::Selector),
            }))
        });
        Ok(tools.collect())
    }

    pub(super) async fn call_tool(&self, request: Request) -> Result<Value, Error> {
        let Request { caller, config, name, arguments, has_consent, models, own_model, history } = request;
        let config = Config::read(&config)?;
        let settings = config.over(self.client.home.settings()?);
        let tool = offered().find(|tool| tool.name == name);
        let tool = tool.ok_or_else(|| Error::invalid(format!("There is no tool `{name}`.")))?;
        let Value::Object(mut arguments) = arguments else {
            return Err(Error::invalid("The arguments must be an object."));
        };
        let is_background = has_background(tool) && take_background(&mut arguments, &settings)?;
        let call = ToolCall::parse(&name, arguments)?;

        let client = caller.client(&self.client);
        if tool.set == ToolSet::Panes
            && !matches!(call, ToolCall::PaneList(_))
            && !has_pane_consent(&caller, has_consent, &client, &settings)?
        {
            return Ok(pane_consent());
        }
        let foreground_ms = settings.enable_run_in_background.then(|| {
            // A timer in JavaScript holds no more than 32 bits.
            let seconds = config.foreground_seconds.unwrap_or(FOREGROUND_SECONDS).min(crew_core::MAX_TIMEOUT_SECONDS);
            if is_background { 0 } else { seconds * 1000 }
        });
        if let ToolCall::SpawnChild(child) | ToolCall::ForkChild(child) = &call {
            let parent = children::Parent { client: &client, settings: &settings, models: &models, own_model };
            if let Some(mut native) = parent.native(child, matches!(call, ToolCall::ForkChild(_))).await? {
                native["foregroundMs"] = json!(foreground_ms);
                return Ok(native);
            }
        }

        let history = history.map(|entries| build_history(entries, &client.environment));
        let context = Context { history, ..self.context(client) };
        let step = match call {
            ToolCall::PaneSend(send) if is_background => {
                Step::Await(Awaited::started(&Sending::new(send)?.spawn(&context.client).await?))
            }
            call => context.begin(call).await?,
        };
        let value = match step {
            Step::Done(value) => value,
            Step::Image(request) => self.unless_cancelled(context.image(request)).await?,
            Step::Await(awaited) => {
                // A call that only waits has said for how long.
                let foreground_ms = foreground_ms.filter(|_| awaited.owned);
                return Ok(json!({ "kind": "job", "job": to_follow(&name, &awaited), "foregroundMs": foreground_ms }));
            }
        };
        Ok(json!({ "kind": "text", "text": crate::tools::as_text(&value) }))
    }

    /// DSH puts no time limit on a call.
    pub(super) fn context(&self, client: Client) -> Context {
        let notify = self.notifier();
        Context {
            client,
            limit: Timestamp::MAX,
            progress: Box::new(move |job| notify(job.progress_line(Timestamp::now()).into())),
            interrupt: self.interrupt.clone(),
            history: None,
        }
    }

    pub(super) async fn transcribe(&self, Pasted { caller, path }: Pasted) -> Result<Value, Error> {
        let request = Describe { image_path: path, question: Some(TRANSCRIBE.to_owned()), provider: None };
        let client = caller.client(&self.client);
        let served: Served<Description> =
            self.unless_cancelled(images::ask(&client, ImageRequest::Describe(request), drop)).await?;
        Ok(json!({ "text": escape_tags(&served.result.text), "provider": served.provider }))
    }
}

fn take_background(arguments: &mut Map<String, Value>, settings: &Settings) -> Result<bool, Error> {
    match arguments.shift_remove(IN_BACKGROUND) {
        None | Some(Value::Null | Value::Bool(false)) => Ok(false),
        Some(Value::Bool(true)) if settings.enable_run_in_background => Ok(true),
        Some(Value::Bool(true)) => {
            let message = "Running in the background is switched off (`enableRunInBackground`). Call again without it.";
            Err(Refusal::new(RefusalCode::Disabled, message).into())
        }
        Some(_) => Err(Error::invalid(format!("`{IN_BACKGROUND}` must be true or false."))),
    }
}

/// A pane's program runs outside DSH's sandbox, so it takes a session with full access, or the person's word.
fn has_pane_consent(caller: &Caller, is_given: bool, client: &Client, settings: &Settings) -> Result<bool, Error> {
    // Nobody is asked about what would be refused anyway.
    let host = admission::Caller::Host { project: &client.origin.folder, ceiling: caller.access() };
    admission::panes::may_use(host, settings)?;
    let kept = Kept::of(&caller.session_id, &client.home)?;
    if is_given {
        Kept { may_use_panes: true, ..kept }.save(&caller.session_id, &client.home)?;
        return Ok(true);
    }
    Ok(kept.may_use_panes || caller.access() == Access::Full)
}

fn pane_consent() -> Value {
    json!({
        "kind": "consent",
        "request": {
            "question": "Let the agent use panes in this conversation?",
            "detail": "A pane runs another agent in a terminal of its own, outside DSH's sandbox. The agent will be able \
                       to start one, type into it and answer its dialogs.",
        },
        "ifDenied": "The person did not allow panes in this conversation. Do not try again unless they ask you to.",
        "ifUnanswered": "A pane is not sandboxed, so it needs the person's consent or a session with full access, and \
                         nobody answered. Use agent_dispatch instead.",
    })
}

fn build_history(entries: Vec<(Voice, String)>, environment: &crew_core::Environment) -> History {
    let mut transcript = Transcript::default();
    for (voice, text) in entries {
        transcript.push(voice, &text);
    }
    transcript.redact_entries(&Redactor::from_environment(environment));
    transcript.fit(Transcript::KEPT_BYTES);
    History { transcript, original: None }
}

fn to_follow(tool: &str, awaited: &Awaited) -> Value {
    let id = awaited.jobs.join(", ");
    json!({
        "ticket": awaited,
        "label": format!("{tool} · {id}"),
        "ids": { "crewJobId": id },
        "withoutJobs": format!("{id} is running. Wait for it with dsh_worker_result and wait_seconds."),
    })
}
