//! A bare MCP client, for playing a host line by line.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// The server is killed when this is dropped, as by a host that dies.
pub struct Mcp {
    server: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
    /// Whatever came while something else was awaited.
    pub passed_over: Vec<Value>,
}

impl Mcp {
    pub fn start(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("start the MCP server");
        let output = BufReader::new(server.stdout.take().expect("stdout is piped"));
        Self { server, output, last_id: 0, passed_over: Vec::new() }
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    pub fn initialize(&mut self, host: &str, capabilities: &Value) -> Value {
        let id = self.begin_initialize(host, capabilities);
        let reply = self.response(id);
        self.send(json!({ "method": "notifications/initialized" }));
        reply
    }

    pub(crate) fn begin_initialize(&mut self, host: &str, capabilities: &Value) -> u64 {
        let client = json!({ "name": host, "version": "1" });
        self.begin(
            "initialize",
            &json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client }),
        )
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_line(message.to_string().as_bytes());
    }

    /// A server that has gone is noticed by the next read.
    pub fn send_line(&mut self, line: &[u8]) {
        self.server.stdin.as_mut().expect("the input is open").write_all(&[line, b"\n"].concat()).ok();
    }

    /// Sends a request without waiting, and returns its id.
    pub fn begin(&mut self, method: &str, params: &Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    /// The whole response.
    pub fn request(&mut self, method: &str, params: &Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }

    pub fn response(&mut self, id: u64) -> Value {
        self.next(|message| message["id"] == id && message["method"].is_null())
    }

    /// The first message, passed over or still to come, that is wanted.
    pub fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.next_unless_gone(wanted).expect("the MCP server stays")
    }

    fn next_unless_gone(&mut self, wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        if let Some(place) = self.passed_over.iter().position(&wanted) {
            return Some(self.passed_over.remove(place));
        }
        loop {
            let mut line = String::new();
            self.output.read_line(&mut line).expect("read from the MCP server");
            let message = serde_json::from_str(line.strip_suffix('\n')?).expect("the MCP server writes JSON lines");
            if wanted(&message) {
                return Some(message);
            }
            self.passed_over.push(message);
        }
    }

    /// Waits for the response to a request, and keeps it for the call that reads it. False if the server goes first.
    pub fn answers(&mut self, id: u64) -> bool {
        let response = self.next_unless_gone(|message| message["id"] == id && message["method"].is_null());
        response.map(|response| self.passed_over.push(response)).is_some()
    }

    /// Calls a tool with progress on, without waiting.
    pub fn begin_call(&mut self, tool: &str, arguments: &Value) -> u64 {
        self.begin(
            "tools/call",
            &json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": "progress" } }),
        )
    }

    /// The JSON value that a tool call returned.
    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        let response = self.response(id);
        match response["result"]["content"][0]["text"].as_str().map(serde_json::from_str) {
            Some(Ok(value)) => value,
            _ => panic!("expected one JSON value in {response}"),
        }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: &Value) -> Value {
        let id = self.begin_call(tool, arguments);
        self.result(id)
    }

    /// Closes the server's input, as a host that exits does, and waits for the server to go.
    pub fn hang_up(mut self) {
        drop(self.server.stdin.take());
        self.server.wait().expect("wait for the MCP server");
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}
