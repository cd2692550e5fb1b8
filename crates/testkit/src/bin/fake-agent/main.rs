//! An ACP agent that does what its prompt tells it to. `crew_testkit::fake` describes it.

#![expect(clippy::expect_used, clippy::print_stderr, reason = "a fake reports its own trouble by dying loudly")]

mod rpc;
mod session;
mod turn;

use std::{collections::HashMap, env, io, sync::Arc, thread};

use crew_testkit::fake::{Call, LOG_FILE};
use serde_json::{Value, json};

use crate::{
    rpc::{Client, Failure},
    session::{Session, append_line, state_folder},
};

#[derive(Default)]
struct Agent {
    client: Arc<Client>,
    sessions: HashMap<String, Arc<Session>>,
    without: Vec<String>,
    ignored: Vec<String>,
}

fn main() {
    let mut agent = Agent::default();
    let mut args = env::args().skip(1);
    while let Some(flag) = args.next() {
        match (flag.as_str(), args.next()) {
            ("--without", Some(method)) => agent.without.push(method),
            ("--ignore", Some(method)) => agent.ignored.push(method),
            _ => panic!("usage: fake-agent [--without METHOD]... [--ignore METHOD]..."),
        }
    }
    fs_err::create_dir_all(state_folder()).expect("create the state folder");
    for line in io::stdin().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(message) => agent.receive(message),
            Err(error) => rpc::respond(&Value::Null, Err(Failure::new(-32700, error))),
        }
    }
}

impl Agent {
    fn receive(&mut self, mut message: Value) {
        let Some(method) = message["method"].as_str().map(str::to_owned) else {
            return self.client.deliver(message);
        };
        let call =
            Call { process: crew_testkit::fake::identify_process("self"), method, params: message["params"].take() };
        append_line(&state_folder().join(LOG_FILE), &json!(call));
        if self.ignored.contains(&call.method) {
            return;
        }
        let outcome = self.handle(&call, &message["id"]).transpose();
        if let (Some(id), Some(outcome)) = (message.get("id"), outcome) {
            rpc::respond(id, outcome);
        }
    }

    /// Gives `None` when the answer comes later or never.
    fn handle(&mut self, call: &Call, id: &Value) -> Result<Option<Value>, Failure> {
        let text = |key: &str| call.params[key].as_str().ok_or_else(|| Failure::invalid(format!("`{key}` is missing")));
        let result = match Some(call.method.as_str()).filter(|method| self.knows(method)) {
            Some("initialize") => self.introduction(),
            Some("session/new") => {
                let session = self.keep(Session::create(text("cwd")?));
                json!({"sessionId": session.id, "configOptions": session.options()})
            }
            Some(method @ ("session/resume" | "session/load")) => {
                let session = self.keep(Session::open(text("sessionId")?, text("cwd")?)?);
                if method == "session/load" {
                    session.replay();
                }
                json!({"configOptions": session.options()})
            }
            Some("session/set_config_option") => {
                let session = self.session(text("sessionId")?)?;
                session.set_option(text("configId")?, text("value")?)?;
                json!({"configOptions": session.options()})
            }
            Some("session/prompt") => {
                let session = self.session(text("sessionId")?)?;
                session.begin_turn()?;
                let (client, id, prompt) = (self.client.clone(), id.clone(), call.prompt_text());
                thread::spawn(move || turn::play(&session, &client, &id, &prompt));
                return Ok(None);
            }
            Some(method @ ("session/cancel" | "session/close")) => {
                if !self.session(text("sessionId")?)?.cancel() {
                    return Ok(None);
                }
                if method == "session/close" {
                    self.sessions.remove(text("sessionId")?);
                }
                json!({})
            }
            _ => return Err(Failure::new(-32601, "Method not found")),
        };
        Ok(Some(result))
    }

    fn knows(&self, method: &str) -> bool {
        !self.without.iter().any(|unknown| unknown == method)
    }

    fn introduction(&self) -> Value {
        let offered = ["resume", "close"].into_iter().filter(|name| self.knows(&format!("session/{name}")));
        let capabilities: Value = offered.map(|name| (name, json!({}))).collect();
        json!({
            "protocolVersion": 1,
            "agentInfo": {"name": "fake-agent", "version": env!("CARGO_PKG_VERSION")},
            "agentCapabilities": {"loadSession": self.knows("session/load"), "sessionCapabilities": capabilities},
            "authMethods": [],
        })
    }

    fn keep(&mut self, session: Session) -> Arc<Session> {
        self.sessions.entry(session.id.clone()).or_insert_with(|| Arc::new(session)).clone()
    }

    fn session(&self, id: &str) -> Result<Arc<Session>, Failure> {
        self.sessions.get(id).cloned().ok_or_else(|| Failure::invalid(format!("session {id} is not open")))
    }
}
