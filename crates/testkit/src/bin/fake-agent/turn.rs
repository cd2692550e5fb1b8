//! Playing the script of one prompt.

use std::{
    env,
    fmt::Write,
    process::{self, Command},
    time::{Duration, Instant},
};

use crew_testkit::fake::{Act, FakeScript};
use serde_json::{Value, json};

use crate::{
    rpc::{self, Client, Failure},
    session::{Session, chunk},
};

const POLL: Duration = Duration::from_millis(10);

struct Turn<'a> {
    session: &'a Session,
    client: &'a Client,
    prompt: &'a str,
    history: Vec<String>,
    /// Numbers both the tool calls and the messages between them.
    tool_calls: u32,
    said: String,
    is_last: bool,
}

/// Answers the prompt request with this id.
pub(crate) fn play(session: &Session, client: &Client, id: &Value, prompt: &str) {
    let history = session.recorded("prompt");
    session.record("prompt", prompt);
    let mut turn = Turn { session, client, prompt, history, tool_calls: 0, said: String::new(), is_last: false };
    let stop_reason = turn.play();
    session.record("answer", &turn.said);
    session.end_turn();
    rpc::respond(id, stop_reason.map(|reason| json!({"stopReason": reason})));
    if turn.is_last {
        process::exit(1);
    }
}

impl Turn<'_> {
    fn play(&mut self) -> Result<String, Failure> {
        for act in FakeScript::parse(self.prompt).map_err(Failure::invalid)? {
            if let Some(reason) = self.perform(act)? {
                return Ok(reason);
            }
            if self.session.is_cancelled() {
                return Ok("cancelled".to_owned());
            }
        }
        Ok("end_turn".to_owned())
    }

    /// Gives a stop reason if the step ends the turn.
    fn perform(&mut self, act: Act) -> Result<Option<String>, Failure> {
        let session = self.session;
        match act {
            Act::Say(text) => self.say(&text),
            Act::Think(text) => session.update(&chunk("agent_thought_chunk", &text)),
            Act::EchoPrompt => self.say(self.prompt),
            Act::ReportHistory => self.say(&json!(self.history).to_string()),
            Act::ReportEnv(name) => self.say(env::var(name).as_deref().unwrap_or("<unset>")),
            Act::ReportCwd => self.say(&session.cwd.to_string_lossy()),
            Act::ReportProcess => self.say(&crew_testkit::fake::identify_process("self")),
            Act::ReportOption(id) => self.say(&session.option(&id).ok_or_else(|| Failure::invalid("no such option"))?),
            Act::Tool { title, result } => {
                let call = self.start_tool(&title, "in_progress");
                self.end_tool(&call, "completed", &result);
            }
            Act::WriteFile { path, contents } => {
                let path = session.cwd.join(path);
                path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
                fs_err::write(path, contents)?;
            }
            Act::Run(command) => self.run(&command)?,
            Act::Sleep(duration) => _ = session.sleep(duration),
            Act::WaitForFile(path) => while !session.cwd.join(&path).exists() && session.sleep(POLL) {},
            Act::Emit { count, per_second } => self.emit(count, per_second),
            Act::AskPermission(title) => {
                let answer = self.ask_permission(&title);
                self.say(&answer);
            }
            Act::AskPermissionSilently(title) => _ = self.ask_permission(&title),
            Act::Request(method) => {
                let answer = self.ask(&method, &json!({"sessionId": session.id}));
                self.say(&answer.map_or_else(|failure| failure, |result| result.to_string()));
            }
            Act::SpawnEscapee => {
                // The output ends at the redirection, by when the child has left the session.
                let script = format!("exec {} >/dev/null 2>&1", FakeScript::ESCAPEE);
                Command::new("setsid").args(["--fork", "/bin/sh", "-c", &script]).output()?;
            }
            Act::IgnoreCancel => session.ignore_cancel(),
            Act::Stderr(line) => eprintln!("{line}"),
            Act::LongLine(bytes) => {
                let envelope = session.update_line(&self.message("")).len();
                session.update(&self.message(&"x".repeat(bytes.saturating_sub(envelope))));
            }
            Act::Garbage(line) => rpc::write_line(line),
            Act::Exit(code) => process::exit(code),
            Act::ExitAfterReply => self.is_last = true,
            Act::Fail { code, message } => return Err(Failure::new(code, message)),
            Act::Stop(reason) => return Ok(Some(reason)),
        }
        Ok(None)
    }

    fn id(&self, kind: &str) -> String {
        format!("{kind}-{}-{}", self.history.len(), self.tool_calls)
    }

    fn message(&self, text: &str) -> Value {
        let mut message = chunk("agent_message_chunk", text);
        message["messageId"] = self.id("message").into();
        message
    }

    fn say(&mut self, text: &str) {
        self.said.push_str(text);
        self.session.update(&self.message(text));
    }

    fn start_tool(&mut self, title: &str, status: &str) -> Value {
        self.tool_calls += 1;
        let call = json!({"toolCallId": self.id("tool"), "title": title, "kind": "execute", "status": status});
        let mut update = call.clone();
        update["sessionUpdate"] = "tool_call".into();
        self.session.update(&update);
        call
    }

    fn end_tool(&self, call: &Value, status: &str, result: &str) {
        self.session.update(&json!({
            "sessionUpdate": "tool_call_update",
            "toolCallId": call["toolCallId"],
            "status": status,
            "content": [{"type": "content", "content": {"type": "text", "text": result}}],
        }));
    }

    fn run(&mut self, command: &[String]) -> Result<(), Failure> {
        let (program, args) = command.split_first().ok_or_else(|| Failure::invalid("the command is empty"))?;
        let output = Command::new(program).args(args).current_dir(&self.session.cwd).output()?;
        let failure = if output.status.success() { String::new() } else { format!("[{}]", output.status) };
        self.say(&String::from_utf8_lossy(&[output.stdout, output.stderr, failure.into_bytes()].concat()));
        Ok(())
    }

    fn emit(&mut self, count: u32, per_second: u32) {
        let (started, interval) = (Instant::now(), Duration::from_secs(1).checked_div(per_second).unwrap_or_default());
        // Hundreds of these run at once, and building each line anew would take half of the machine.
        let line = self.session.update_line(&self.message("NUMBER\n"));
        let (before, after) = line.split_once("NUMBER").expect("the line has its text");
        for number in 0..count {
            if !self.session.sleep((interval * number).saturating_sub(started.elapsed())) {
                return;
            }
            _ = writeln!(self.said, "{number}");
            rpc::write_line(format!("{before}{number}{after}"));
        }
    }

    fn ask_permission(&mut self, title: &str) -> String {
        let mut call = self.start_tool(title, "pending");
        // crew allows a command by itself, since it runs in the sandbox.
        call["kind"] = json!("other");
        let options = [("allow", "allow_once"), ("always", "allow_always"), ("reject", "reject_once")]
            .map(|(id, kind)| json!({"optionId": id, "name": id, "kind": kind}));
        let params = json!({"sessionId": self.session.id, "toolCall": call, "options": options});
        let answer = match self.ask("session/request_permission", &params) {
            Ok(result) => result["outcome"]["optionId"].as_str().unwrap_or("cancelled").to_owned(),
            Err(failure) => failure,
        };
        self.end_tool(&call, if matches!(&*answer, "allow" | "always") { "completed" } else { "failed" }, &answer);
        answer
    }

    /// Gives the client's result, or the words for why there is none.
    fn ask(&self, method: &str, params: &Value) -> Result<Value, String> {
        let responses = self.client.ask(method, params);
        while !self.session.is_cancelled() {
            if let Ok(response) = responses.recv_timeout(POLL) {
                return response.get("result").cloned().ok_or_else(|| format!("error {}", response["error"]["code"]));
            }
        }
        Err("cancelled".to_owned())
    }
}
