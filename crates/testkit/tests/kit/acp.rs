//! A bare ACP client.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use crew_testkit::World;
use serde_json::{Value, json};

pub(crate) struct Acp<'a> {
    world: &'a World,
    pub child: Child,
    stdout: BufReader<ChildStdout>,
    sent: u64,
    /// The `update` of each notification so far.
    pub updates: Vec<Value>,
}

impl<'a> Acp<'a> {
    pub(crate) fn start(world: &'a World, command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        Self { world, child, stdout, sent: 0, updates: Vec::new() }
    }

    pub(crate) fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub(crate) fn send(&mut self, method: &str, params: &Value) {
        self.sent += 1;
        self.write(json!({"id": self.sent, "method": method, "params": params}));
    }

    pub(crate) fn line(&mut self) -> String {
        (&mut self.stdout).lines().next().expect("the agent closed its stdout").unwrap()
    }

    /// The next request or response.
    pub(crate) fn receive(&mut self) -> Value {
        loop {
            let mut message: Value = serde_json::from_str(&self.line()).unwrap();
            if message.get("id").is_some() {
                return message;
            }
            self.updates.push(message["params"]["update"].take());
        }
    }

    pub(crate) fn call(&mut self, method: &str, params: &Value) -> Value {
        self.send(method, params);
        self.receive()
    }

    pub(crate) fn initialize(&mut self) -> Value {
        self.call("initialize", &json!({"protocolVersion": 1, "clientCapabilities": {}}))
    }

    pub(crate) fn new_session(&mut self) -> Value {
        self.call("session/new", &json!({"cwd": self.world.project, "mcpServers": []}))["result"]["sessionId"].take()
    }

    pub(crate) fn start_turn(&mut self, session: &Value, text: &str) {
        self.send("session/prompt", &json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}));
    }

    /// Runs a turn to a normal end, and gives what was said.
    pub(crate) fn turn(&mut self, session: &Value, text: &str) -> String {
        self.start_turn(session, text);
        let response = self.receive();
        assert_eq!(response["result"]["stopReason"], "end_turn", "{response}");
        self.take_text()
    }

    pub(crate) fn take_text(&mut self) -> String {
        let chunks = self.updates.drain(..).filter(|update| update["sessionUpdate"] == "agent_message_chunk");
        chunks.map(|chunk| chunk["content"]["text"].as_str().unwrap().to_owned()).collect()
    }
}
