//! The tools that hosts see: their names, words and parameters, defined once. Hosts pay for every byte of this
//! on every turn, so the descriptions are short.

pub mod panes;
mod parameters;

use crew_core::{SessionSettings, Settings, words};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::parameters::{
    AgentDispatch, Child, Collect, Continue, JobName, LibraryQuery, Log, Message, Messages, Operation, Probe, Start,
    Status, WaitFor,
};
use crate::Error;
use crate::images::{Describe, Generate};

words! {
    /// Tools that are offered together.
    ToolSet { Workers = "workers", Panes = "panes", Selector = "selector", Children = "children", Library = "library", Images = "images" }
}

pub struct Tool {
    pub name: &'static str,
    pub set: ToolSet,
    pub description: &'static str,
    /// It changes nothing, so a host need not ask before calling it.
    pub read_only: bool,
    pub schema: fn() -> Map<String, Value>,
}

/// Defines [`TOOLS`] and [`ToolCall`] from one list.
macro_rules! tools {
    ($($variant:ident($arguments:ty) = $name:literal in $set:ident, read_only: $read_only:literal, $description:literal;)+) => {
        pub const TOOLS: &[Tool] = &[$(Tool {
            name: $name,
            set: ToolSet::$set,
            description: $description,
            read_only: $read_only,
            schema: schema::<$arguments>,
        }),+];

        /// A call whose arguments have been checked.
        #[derive(Debug)]
        pub enum ToolCall {
            $($variant($arguments)),+
        }

        impl ToolCall {
            pub fn parse(name: &str, arguments: Map<String, Value>) -> Result<Self, Error> {
                match name {
                    $($name => parse(arguments).map(Self::$variant),)+
                    _ => Err(Error::invalid(format!("There is no tool `{name}`."))),
                }
            }
        }
    };
}

tools! {
    Run(Start) = "dsh_run_worker" in Workers, read_only: false,
        "Give a task to a worker (DeepSeek Harness by default) and wait for its answer and receipt. The worker sees \
         only the task, so make it self-contained. If the job comes back running, wait with dsh_worker_result.";
    Spawn(Start) = "dsh_spawn_worker" in Workers, read_only: false,
        "Start a worker and return its job at once. Start several, then wait for them in one dsh_worker_result.";
    Status(Status) = "dsh_worker_status" in Workers, read_only: true, "List this session's jobs, and the locked folders.";
    Result(Collect) = "dsh_worker_result" in Workers, read_only: true,
        "Get jobs with their results. Use wait_seconds instead of polling: it returns when a job ends or needs input.";
    Cancel(JobName) = "dsh_worker_cancel" in Workers, read_only: false, "Stop a job and every job that it started.";
    Config(SessionSettings) = "dsh_worker_config" in Workers, read_only: false,
        "Read the settings and the workers, or change settings for this session only.";
    Continue(Continue) = "dsh_worker_continue" in Workers, read_only: false,
        "Give an ended job's worker its next turn, with its history, and wait as dsh_run_worker does.";
    Message(Message) = "dsh_worker_message" in Workers, read_only: false,
        "Steer a running job, or answer its question. Sent to a permission request, it denies that step: only a \
         person can approve one.";
    Messages(Messages) = "dsh_worker_messages" in Workers, read_only: true, "Read what a worker has said and asked along the way.";
    Log(Log) = "dsh_worker_log" in Workers, read_only: true, "A job's latest steps, tool calls and results.";
    Apply(JobName) = "dsh_worker_apply" in Workers, read_only: false,
        "Merge an isolated job's changes into the project as uncommitted changes. On a conflict nothing changes.";
    AgentDispatch(AgentDispatch) = "agent_dispatch" in Selector, read_only: false,
        "Send a task to another agent and wait for its answer, which opens with a line that says who ran. Pass that \
         line on. Never answer in the agent's name, and never cover up a failure.";
    SpawnChild(Child) = "spawn" in Children, read_only: false,
        "Start a child agent that sees only its prompt, or follow up with one. Returns its answer and a childId that \
         lasts.";
    ForkChild(Child) = "spawn_fork" in Children, read_only: false,
        "As spawn, but the child starts with this conversation's completed turns. It does not see the current turn.";
    Library(LibraryQuery) = "crew_library" in Library, read_only: true,
        "Search the personas (roles for a worker) and the skills by words, or read a skill.";
    Probe(Probe) = "dsh_worker_probe" in Workers, read_only: false, "Test with one small real job that a worker answers and can call tools.";
    DescribeImage(Describe) = "describe_image" in Images, read_only: true,
        "Ask a model that can see about a PNG, JPEG, WebP or GIF file.";
    GenerateImage(Generate) = "generate_image" in Images, read_only: false, "Have an image made and saved to a file.";
    PaneList(panes::List) = "crew_list" in Panes, read_only: true, "List this session's panes, and the agents that can be seated.";
    PaneSeat(panes::Seat) = "crew_seat" in Panes, read_only: false,
        "Start an agent's own terminal UI in a pane, which the person can watch and type in. Returns its first screen.";
    PaneSend(panes::Send) = "crew_send" in Panes, read_only: false,
        "Type a task into a pane and wait for the answer. A pane that shows a dialog refuses tasks: read it, then \
         answer with keys. With neither message nor keys, wait for the running turn.";
    PanePeek(panes::Peek) = "crew_peek" in Panes, read_only: true, "Read a pane's screen and state.";
    PaneDismiss(panes::Dismiss) = "crew_dismiss" in Panes, read_only: false, "End a pane and all that it started.";
}

impl Tool {
    /// The schema under these settings, or `None` when they hide the tool.
    pub fn offered_schema(&self, settings: &Settings) -> Option<Map<String, Value>> {
        let mut schema = (self.set != ToolSet::Panes || settings.tools).then(self.schema)?;
        if let Some(Value::Object(parameters)) =
            schema.get_mut("properties").filter(|_| !settings.enable_run_in_background)
        {
            parameters.shift_remove("run_in_background");
        }
        Some(schema)
    }
}

fn parse<T: DeserializeOwned>(arguments: Map<String, Value>) -> Result<T, Error> {
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
        let place = if error.path().iter().next().is_some() {
            format!("`{}`", error.path())
        } else {
            "The arguments".to_owned()
        };
        Error::invalid(format!("{place}: {}", crew_core::settings::explain(error.inner())))
    })
}

/// The plainest JSON Schema, which every host's model provider accepts: no references, unions or formats.
fn schema<T: JsonSchema>() -> Map<String, Value> {
    let plain = RecursiveTransform(|schema: &mut schemars::Schema| {
        for keyword in ["title", "format", "minimum", "default", "additionalProperties"] {
            schema.remove(keyword);
        }
        if let Some(Value::Array(types)) = schema.get("type") {
            let first = types.first().cloned().unwrap_or_default();
            schema.insert("type".to_owned(), first);
        }
        if let Some(Value::Array(words)) = schema.get_mut("enum") {
            words.retain(|word| !word.is_null());
        }
    });
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.with_transform(plain).into_generator().into_root_schema_for::<T>();
    let mut schema = std::mem::take(schema.ensure_object());
    schema.entry("properties").or_insert_with(|| Map::new().into());
    schema
}
