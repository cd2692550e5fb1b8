//! Print mode: one process for each turn. It cannot ask, and refuses by itself whatever it would have asked about.

use std::collections::HashSet;
use std::ffi::OsString;

use crew_core::{Access, Catalog, Enforcement, ErrorKind, EventKind, Failure, Model, Tokens};
use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::help::Help;
use super::{LOGIN, Program};
use crate::acp::SLASH_PREFACE;
use crate::lenient::Lenient;
use crate::{Control, Link, Outcome, Turn};

/// For builds that take the task as an argument. Windows allows a whole command line 32,767 characters.
const MAX_ARGUMENT_BYTES: usize = 30_000;

pub(super) struct Print<'a> {
    pub(super) program: &'a Program,
    pub(super) help: &'a Help,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Line {
    Init {
        conversation_id: String,
        #[serde(default)]
        init: Value,
    },
    StepUpdate {
        step_update: Step,
    },
    Result {
        result: End,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    #[serde(rename = "step_index")]
    index: u64,
    state: String,
    #[serde(rename = "step_type")]
    kind: String,
    text_delta: Option<String>,
    tool_name: Option<String>,
    tool_info: Value,
    usage: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct End {
    status: String,
    response: Option<String>,
    error: Value,
    usage: Option<Value>,
    denied_actions: Option<Vec<Value>>,
    finished_reason: Option<String>,
}

/// What has been made of the output so far.
#[derive(Default)]
struct Progress {
    started: bool,
    steps: HashSet<u64>,
    has_usage: bool,
}

/// Why this build's print mode cannot work at `access`, if it cannot.
pub(super) fn obstacle(help: &Help, access: Access) -> Option<String> {
    (access == Access::Workspace && editing_mode(help).is_none()).then(|| {
        "This Antigravity can edit files only with all its permission checks off, which `agy update` mends".to_owned()
    })
}

fn editing_mode(help: &Help) -> Option<&'static str> {
    ["auto", "accept-edits"].into_iter().find(|mode| help.values("--mode").contains(mode))
}

impl Print<'_> {
    pub(super) async fn run(&self, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        let Program { launch, spawner } = self.program;
        let mut turn = turn.clone();
        let image_directory =
            turn.confinement.get_sandbox().map_or(launch.folder.clone(), crew_sandbox::Sandbox::get_input_directory);
        let shown = super::images::lay_out(&mut turn, &image_directory)?;
        let turn = &turn;
        let (mut arguments, input) = self.invocation(turn)?;
        arguments.extend(shown.iter().flat_map(|folder| ["--add-dir".into(), folder.path().into()]));
        if turn.tools.is_some() {
            link.note("This Antigravity cannot be given crew's tools, so it cannot delegate. Run `agy update`.").await;
        }
        link.engage()?;
        let (process, pipes) = spawner.spawn(launch, arguments, &launch.environment, &turn.cwd, &turn.confinement)?;
        let (mut outgoing, mut incoming) = pipes.into_lines();
        // The turn starts when the input ends. If it cannot be written, the process's own end says why.
        tokio::task::spawn_local(async move { _ = outgoing.send_all(&mut futures::stream::iter(input.map(Ok))).await });

        let mut progress = Progress::default();
        loop {
            let json = tokio::select! {
                control = link.control() => match control {
                    Control::Cancel => return Err(Failure::new(ErrorKind::Other, "the turn was stopped")),
                    Control::Steer(text) => {
                        link.defer(text).await;
                        continue;
                    }
                },
                next = incoming.next() => match next {
                    Some(Ok(json)) => json,
                    Some(Err(error)) => return Err(Failure::new(ErrorKind::Crashed, format!("{} {error}", launch.name))),
                    None => return Err(process.failure().await),
                },
            };
            match serde_json::from_str(&json) {
                Ok(Line::Init { conversation_id, init }) => progress.begin(conversation_id, &init, turn, link).await?,
                Ok(Line::StepUpdate { step_update }) => progress.step(step_update, link).await,
                Ok(Line::Result { result }) => {
                    // It saves the conversation on its way out.
                    _ = tokio::time::timeout(std::time::Duration::from_secs(3), incoming.count()).await;
                    return progress.end(result, &launch.name, turn, link).await;
                }
                Err(_) => {}
            }
        }
    }

    pub(super) async fn catalog(&self) -> Result<Catalog, Failure> {
        let Program { launch, spawner } = self.program;
        let list =
            spawner.output(launch, &["models"], &launch.environment).await.map_err(
                |failure| match ErrorKind::classify(None, &failure.message) {
                    ErrorKind::Auth => Failure::from_provider(ErrorKind::Auth, failure.message, LOGIN),
                    _ => failure,
                },
            )?;
        let model = |id: &str| {
            let efforts = self.efforts(Some(id)).into_iter().map(str::to_owned).collect();
            Model { id: id.trim().to_owned(), provider: None, efforts }
        };
        let models = list.lines().filter_map(|line| Some(model(line.split_once('\t')?.0))).collect();
        Ok(Catalog { version: None, models, unasked: crate::acp::UNASKED_IN_SANDBOX.to_owned(), ..Catalog::default() })
    }

    /// A model whose id names its effort is rejected together with `--effort`.
    fn efforts(&self, model: Option<&str>) -> Vec<&str> {
        let levels = self.help.values("--effort");
        let named = model.and_then(|model| model.rsplit('-').next());
        if named.is_some_and(|level| levels.contains(&level)) { Vec::new() } else { levels }
    }

    /// The arguments, and the line for standard input if the build reads one.
    fn invocation(&self, turn: &Turn) -> Result<(Vec<OsString>, Option<String>), Failure> {
        let help = self.help;
        if !help.has("--output-format") {
            return Err(
                Failure::unconfinable("This Antigravity is too old to report what it does").remedy("Run `agy update`.")
            );
        }
        let mut arguments: Vec<OsString> = Vec::new();
        let mut pass = |words: &[&str]| arguments.extend(words.iter().map(OsString::from));
        pass(&["--output-format", "stream-json"]);
        if help.has("--print-timeout") {
            // Some builds give up after five minutes. The runner keeps the job's deadline.
            pass(&["--print-timeout", "2592000s"]);
        }
        match (turn.access, editing_mode(help)) {
            _ if turn.get_enforcement() != Some(Enforcement::Permissions) => pass(&["--dangerously-skip-permissions"]),
            (Access::Workspace, Some(mode)) => pass(&["--mode", mode]),
            _ => {}
        }
        let model = turn.target.model.as_deref();
        let effort = turn.target.effort.and_then(|effort| effort.nearest(self.efforts(model)));
        let session = turn.resume.as_ref().map(|resume| resume.session.as_str());
        for (flag, value) in [("--model", model), ("--effort", effort), ("--conversation", session)] {
            pass(&value.map_or(Vec::new(), |value| vec![flag, value]));
        }

        let mut prompt = turn.prompt.clone();
        if help.has("--disable-slash-commands") {
            pass(&["--disable-slash-commands"]);
        } else if prompt.trim_start().starts_with('/') {
            prompt.insert_str(0, SLASH_PREFACE);
        }
        let input = if help.has("--input-format") {
            pass(&["--input-format", "stream-json"]);
            Some(json!({ "event": "user", "message": { "content": prompt } }).to_string())
        } else if prompt.len() > MAX_ARGUMENT_BYTES {
            let cause = format!("This Antigravity takes a task of at most {MAX_ARGUMENT_BYTES} bytes");
            return Err(Failure::new(ErrorKind::Other, cause).remedy("Run `agy update`, or put the task in a file."));
        } else {
            pass(&["--print", &prompt]);
            None
        };
        let writable = turn.writable_paths.iter().filter(|_| turn.access == Access::Workspace);
        arguments.extend(writable.flat_map(|path| ["--add-dir".into(), path.into()]));
        Ok((arguments, input))
    }
}

impl Progress {
    async fn begin(&mut self, session: String, init: &Value, turn: &Turn, link: &Link) -> Result<(), Failure> {
        if turn.resume.as_ref().is_some_and(|resume| resume.session != session) {
            return Err(Failure::new(ErrorKind::Other, "Antigravity began a new conversation").of_lost_session());
        }
        if turn.get_enforcement() == Some(Enforcement::Permissions) && init["permission_mode"] == "always-proceed" {
            return Err(Failure::unconfinable("Antigravity started with its permission checks off")
                .remedy("Check its settings and the worker's `command`."));
        }
        self.started = true;
        let model = init["model"].as_str().map(str::to_owned);
        let enforced_by = turn.get_enforcement();
        link.emit(EventKind::Started { session: Some(session), model, effort: None, enforced_by }).await;
        Ok(())
    }

    async fn step(&mut self, step: Step, link: &Link) {
        let (id, is_new, is_over) = (step.index.to_string(), self.steps.insert(step.index), step.state != "ACTIVE");
        match step.kind.as_str() {
            "agent_response" => {
                if is_new {
                    link.emit(EventKind::Step).await;
                }
                if let Some(text) = step.text_delta {
                    link.text(text).await;
                }
            }
            "tool" => {
                let info = &step.tool_info;
                if is_new {
                    let name = step.tool_name.as_deref().or(info["name"].as_str()).unwrap_or("a tool");
                    link.tool_call(&id, name, &info["parameters"]).await;
                }
                if is_over {
                    let failed = step.state == "ERROR" || !info["error"].is_null();
                    link.tool_result(&id, failed, &words(&info[if failed { "error" } else { "output" }])).await;
                }
            }
            _ => {}
        }
        if let Some(usage) = step.usage.filter(|_| is_over) {
            self.has_usage = true;
            link.usage(tokens(&usage), None).await;
        }
    }

    async fn end(self, end: End, name: &str, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        if let Some(usage) = end.usage.filter(|_| !self.has_usage) {
            link.usage(tokens(&usage), None).await;
        }
        let denied = end.denied_actions.unwrap_or_default();
        for action in &denied {
            let step = action["display_name"].as_str().or(action["action"].as_str()).unwrap_or("a tool");
            link.emit(EventKind::Denied { step: step.to_owned() }).await;
        }
        let answer = end.response.filter(|response| !response.trim().is_empty());
        if end.status == "SUCCESS" && end.finished_reason.is_none() {
            // A refused tool still ends in SUCCESS.
            return Ok(if denied.is_empty() { Outcome::done(answer) } else { Outcome::cut_short_by_denial(answer) });
        }
        let reason = end.finished_reason.as_deref().unwrap_or("error");
        let error = Some(words(&end.error)).filter(|error| !error.is_empty());
        let error = error.unwrap_or_else(|| format!("ended with status {} ({reason})", end.status));
        let kind = ErrorKind::classify(None, &error);
        let failure = Failure::from_provider(kind, format!("{name}: {error}"), LOGIN);
        if !self.started && turn.resume.is_some() && kind == ErrorKind::Other {
            return Err(failure.of_lost_session());
        }
        Ok(Outcome::failed(answer, reason, failure))
    }
}

/// A field that is text in some builds and an object with a message in others.
fn words(value: &Value) -> String {
    match value.get("message").unwrap_or(value) {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn tokens(usage: &Value) -> Tokens {
    let count = |name: &str| usage[name].count();
    let input = count("input_tokens") + count("cache_read_tokens");
    Tokens { input, output: count("output_tokens"), reasoning: count("thinking_tokens") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_steps_give_sound_events() {
        let stream = json!([
            { "step_index": 1, "state": "ACTIVE", "step_type": "agent_response", "text_delta": "中" },
            { "step_index": 1, "state": "DONE", "usage": { "input_tokens": 1, "cache_read_tokens": 2, "output_tokens": 3 } },
            { "step_index": 2, "state": "ERROR", "step_type": "tool", "tool_info": { "name": "ls", "parameters": {}, "error": { "message": "no" } } },
        ]);
        crate::link::fuzz_reader(&stream, &async |messages, link| {
            let mut progress = Progress::default();
            for step in messages.iter().filter_map(|message| Step::deserialize(message).ok()) {
                progress.step(step, link).await;
            }
        });
    }
}
