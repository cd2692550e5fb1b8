//! The script that travels to the fake agent inside a prompt.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

const MARKER: &str = "fake-script:";

/// What the fake agent does in one turn. [`FakeScript::prompt`] gives the text, which may stand anywhere in a task.
///
/// Whatever the agent says or reports is a message chunk with nothing added. A tool call starts a new message.
/// Relative paths start in the session's folder.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FakeScript(Vec<Act>);

/// One step. Each is described at the [`FakeScript`] method that adds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Say(String),
    Think(String),
    EchoPrompt,
    ReportHistory,
    ReportEnv(String),
    ReportCwd,
    ReportProcess,
    ReportOption(String),
    Tool { title: String, result: String },
    WriteFile { path: PathBuf, contents: String },
    Run(Vec<String>),
    Sleep(Duration),
    WaitForFile(PathBuf),
    Emit { count: u32, per_second: u32 },
    AskPermission(String),
    AskPermissionSilently(String),
    Request(String),
    SpawnEscapee,
    IgnoreCancel,
    Stderr(String),
    LongLine(usize),
    Garbage(String),
    Exit(i32),
    ExitAfterReply,
    Fail { code: i32, message: String },
    Stop(String),
}

impl FakeScript {
    /// The command line of the process that [`FakeScript::spawn_escapee`] leaves behind.
    pub const ESCAPEE: &str = "sleep 86399";

    pub fn new() -> Self {
        Self::default()
    }

    pub fn prompt(&self) -> String {
        format!("{MARKER}{}", serde_json::to_string(&self.0).expect("encode the script"))
    }

    /// The steps of the first script in `prompt`. Without one, the only step echoes the prompt.
    pub fn parse(prompt: &str) -> serde_json::Result<Vec<Act>> {
        // The record of an earlier conversation holds that one's scripts.
        let task = prompt.rsplit_once("</record>").map_or(prompt, |(_, task)| task);
        match task.split_once(MARKER) {
            Some((_, script)) => Vec::deserialize(&mut serde_json::Deserializer::from_str(script)),
            None => Ok(vec![Act::EchoPrompt]),
        }
    }

    fn then(mut self, act: Act) -> Self {
        self.0.push(act);
        self
    }

    pub fn say(self, text: impl Into<String>) -> Self {
        self.then(Act::Say(text.into()))
    }

    /// Sends a thought chunk.
    pub fn think(self, text: impl Into<String>) -> Self {
        self.then(Act::Think(text.into()))
    }

    /// Says the whole prompt, byte for byte.
    pub fn echo_prompt(self) -> Self {
        self.then(Act::EchoPrompt)
    }

    /// Says the session's earlier prompts as a JSON array of strings.
    pub fn report_history(self) -> Self {
        self.then(Act::ReportHistory)
    }

    /// Says the variable's value, or `<unset>`.
    pub fn report_env(self, name: &str) -> Self {
        self.then(Act::ReportEnv(name.into()))
    }

    /// Says the session's folder.
    pub fn report_cwd(self) -> Self {
        self.then(Act::ReportCwd)
    }

    pub fn report_process(self) -> Self {
        self.then(Act::ReportProcess)
    }

    /// Says the session's `model` or `thought_level`.
    pub fn report_option(self, id: &str) -> Self {
        self.then(Act::ReportOption(id.into()))
    }

    /// Sends a tool call and its result.
    pub fn tool(self, title: &str, result: &str) -> Self {
        self.then(Act::Tool { title: title.into(), result: result.into() })
    }

    pub fn write_file(self, path: impl Into<PathBuf>, contents: &str) -> Self {
        self.then(Act::WriteFile { path: path.into(), contents: contents.into() })
    }

    /// Runs a program to its end and says its stdout, its stderr and, if it failed, `[exit status: N]`.
    pub fn run(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.then(Act::Run(command.into_iter().map(Into::into).collect()))
    }

    pub fn sleep(self, duration: Duration) -> Self {
        self.then(Act::Sleep(duration))
    }

    /// Waits until the file exists: the way for a test to hold a turn open.
    pub fn wait_for_file(self, path: impl Into<PathBuf>) -> Self {
        self.then(Act::WaitForFile(path.into()))
    }

    /// Waits until the turn is cancelled.
    pub fn hang(self) -> Self {
        self.sleep(Duration::from_hours(24))
    }

    /// Says `0\n`, `1\n`, … as `count` chunks. A rate of 0 is as fast as possible.
    pub fn emit(self, count: u32, per_second: u32) -> Self {
        self.then(Act::Emit { count, per_second })
    }

    /// Asks leave for a tool call, and says the answer: `allow`, `always`, `reject`, `cancelled` or `error CODE`.
    pub fn ask_permission(self, title: &str) -> Self {
        self.then(Act::AskPermission(title.into()))
    }

    /// As [`Self::ask_permission`], without saying what the answer was.
    pub fn ask_permission_silently(self, title: &str) -> Self {
        self.then(Act::AskPermissionSilently(title.into()))
    }

    /// Sends a request of any method, and says the result as JSON, or `error CODE`.
    pub fn request(self, method: &str) -> Self {
        self.then(Act::Request(method.into()))
    }

    /// Leaves [`FakeScript::ESCAPEE`] running as an orphan in a Unix session of its own.
    pub fn spawn_escapee(self) -> Self {
        self.then(Act::SpawnEscapee)
    }

    /// For the rest of the turn, neither cancelling nor closing the session is heeded or answered.
    pub fn ignore_cancel(self) -> Self {
        self.then(Act::IgnoreCancel)
    }

    /// Writes a line to stderr.
    pub fn stderr(self, line: &str) -> Self {
        self.then(Act::Stderr(line.into()))
    }

    /// Sends a valid message chunk of `x`s whose protocol line has `bytes` bytes before its line break.
    pub fn long_line(self, bytes: usize) -> Self {
        self.then(Act::LongLine(bytes))
    }

    /// Writes a line to stdout as it is.
    pub fn garbage(self, line: &str) -> Self {
        self.then(Act::Garbage(line.into()))
    }

    /// Ends the whole process, with no answer.
    pub fn exit(self, code: i32) -> Self {
        self.then(Act::Exit(code))
    }

    /// Exits as soon as this prompt has been answered.
    pub fn exit_after_reply(self) -> Self {
        self.then(Act::ExitAfterReply)
    }

    /// Answers the prompt with a JSON-RPC error.
    pub fn fail(self, code: i32, message: &str) -> Self {
        self.then(Act::Fail { code, message: message.into() })
    }

    /// Ends the turn with another reason than `end_turn`.
    pub fn stop(self, reason: &str) -> Self {
        self.then(Act::Stop(reason.into()))
    }
}
