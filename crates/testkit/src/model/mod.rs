//! A scripted model server on loopback that the real agents accept.
//!
//! It speaks Anthropic Messages, OpenAI Responses and Chat Completions. The newest user text that holds `@@name`
//! selects the script `name`, and the number of tool results after that text selects the step, so a retry meets the
//! same step again. Past the end of its script the model says `FINAL-name`; without a `@@name` it says `FINAL`.

mod http;
mod request;
mod serve;
mod step;
mod wire;

use std::{
    collections::HashMap,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

pub use http::Response;
pub use request::Request;
pub use step::{Gate, Step, Usage};

use crate::wait_for;

/// The dummy key that every agent in a world is given.
pub const API_KEY: &str = "sk-scripted-model-dummy-key";

type Route = Arc<dyn Fn(&Request) -> Response + Send + Sync>;

/// A handle to the server, which runs until the process ends.
#[derive(Clone)]
pub struct Model {
    url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    scripts: HashMap<String, Vec<Step>>,
    routes: HashMap<String, Route>,
    required_key: Option<String>,
    requests: Vec<Request>,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("listen on loopback");
        let url = format!("http://{}", listener.local_addr().expect("read the model's address"));
        let model = Self { url, state: Arc::default() };
        let server = model.clone();
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let server = server.clone();
                // Agents drop the connection when they are cancelled, so an error means nothing.
                thread::spawn(move || server.serve(connection).ok());
            }
        });
        model
    }

    /// `http://127.0.0.1:PORT`, with no path.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Sets what the model does for a prompt that holds `@@name`. A name has letters, digits and underscores.
    #[track_caller]
    pub fn script(&self, name: &str, steps: impl IntoIterator<Item = Step>) {
        assert!(name.chars().all(request::is_name_character), "`@@{name}` would not select this script");
        self.state().scripts.insert(name.to_owned(), steps.into_iter().collect());
    }

    /// From now on, answers 401 to a model call with any other key.
    pub fn require_key(&self, key: &str) {
        self.state().required_key = Some(key.to_owned());
    }

    /// Answers requests for `path` with `handler`. Paths that are neither routed nor model calls get 404.
    pub fn route(&self, path: &str, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) {
        self.state().routes.insert(path.to_owned(), Arc::new(handler));
    }

    /// Every request so far, side requests and other routes included.
    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    /// The requests that selected `script`.
    pub fn requests_for(&self, script: &str) -> Vec<Request> {
        self.state().requests.iter().filter(|request| request.script.as_deref() == Some(script)).cloned().collect()
    }

    /// Waits until at least `count` requests have selected `script`, and gives them.
    #[track_caller]
    pub fn wait_for_requests(&self, script: &str, count: usize) -> Vec<Request> {
        wait_for(&format!("{count} model request(s) for @@{script}"), || {
            Some(self.requests_for(script)).filter(|requests| requests.len() >= count)
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("lock the model")
    }
}
