//! The four ways to call crew, behind one face.

use crew_testkit::{Crew, Mcp, Web, id_of, run};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Interface {
    Command,
    Mcp,
    Dashboard,
    Plugin,
}

/// One thing to ask for, as each interface spells it. What is `None` is not offered there.
#[derive(Default)]
pub(super) struct Ask<'a> {
    pub(super) command: Option<Vec<&'a str>>,
    pub(super) mcp: Option<(&'a str, Value)>,
    pub(super) dashboard: Option<Value>,
    /// A socket of the dashboard's, which is read until a message has this type.
    pub(super) socket: Option<(String, &'a str)>,
    pub(super) plugin: Option<(&'a str, Value)>,
    /// The conversation in DSH so far, which the plugin sends along for a fork.
    pub(super) history: Value,
}

pub(super) struct Interfaces<'a> {
    crew: Crew<'a>,
    host: Mcp,
    web: Web,
    /// Its lines are close enough to MCP's for the same client.
    bridge: Mcp,
}

impl Interface {
    pub(super) const ALL: [Self; 4] = [Self::Command, Self::Mcp, Self::Dashboard, Self::Plugin];
}

impl<'a> Ask<'a> {
    /// The same tool for an MCP host and for DSH's agent.
    pub(super) fn tool(name: &'a str, arguments: Value) -> Self {
        Self { mcp: Some((name, arguments.clone())), plugin: Some((name, arguments)), ..Self::default() }
    }
}

impl<'a> Interfaces<'a> {
    pub(super) fn open(crew: Crew<'a>) -> Self {
        let bridge = Mcp::start(&mut crew.prepare(&["dsh-bridge"]));
        Self { crew, host: crew.mcp(&["--tools", "all"]), web: crew.web(), bridge }
    }

    /// All that comes back, once any job that was started has ended.
    pub(super) fn ask(&mut self, interface: Interface, ask: &Ask) -> Option<String> {
        Some(match interface {
            Interface::Command => run(&mut self.crew.prepare(ask.command.as_ref()?)).stdout,
            Interface::Mcp => {
                let (tool, arguments) = ask.mcp.as_ref()?;
                let call = self.host.begin_call(tool, arguments);
                let response = self.host.response(call);
                self.host.passed_over.clear();
                response["result"]["content"][0]["text"].to_string()
            }
            Interface::Dashboard => match (&ask.socket, &ask.dashboard) {
                (Some((path, last)), _) => self.read_socket(path, last),
                (None, Some(call)) if call["call"] == "dispatch" => {
                    let job = self.web.call(call);
                    job.to_string() + &self.read_socket(&format!("/api/jobs/{}/events", id_of(&job)), "ended")
                }
                (None, call) => self.web.post("/api/call", call.as_ref()?).body,
            },
            Interface::Plugin => {
                let (tool, arguments) = ask.plugin.as_ref()?;
                self.call_as_plugin(tool, arguments, &ask.history).to_string()
            }
        })
    }

    fn read_socket(&self, path: &str, last: &str) -> String {
        let mut all = String::new();
        self.web.link(path).wait_for(|message| {
            all += &message.to_string();
            message["type"] == last
        });
        all
    }

    fn call_as_plugin(&mut self, tool: &str, arguments: &Value, history: &Value) -> Value {
        let caller = json!({ "sessionId": "bench", "folder": self.crew.project, "mode": "danger-full-access" });
        let mut call = |method, params| {
            let id = self.bridge.begin(method, &params);
            let mut reply = self.bridge.next(|reply| reply["id"] == id && reply["notice"].is_null());
            self.bridge.passed_over.clear();
            if reply["ok"].is_null() { reply } else { reply["ok"].take() }
        };
        let request =
            json!({ "caller": caller, "config": {}, "name": tool, "arguments": arguments, "history": history });
        let reply = call("tool", request);
        if reply["kind"] == "job" {
            call("wait", json!({ "caller": caller, "ticket": reply["job"]["ticket"] }))
        } else {
            reply
        }
    }
}
