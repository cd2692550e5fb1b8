//! The `crew` binary in a world.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::{FakeScript, Finished, Mcp, Process, World, fake_agent_path, run, wait_for};

/// A world with `crew` on its PATH, and the fake agent in the roster as `fake`.
#[derive(Clone, Copy)]
pub struct Crew<'a>(&'a World);

impl Deref for Crew<'_> {
    type Target = World;

    fn deref(&self) -> &World {
        self.0
    }
}

impl<'a> Crew<'a> {
    pub fn new(world: &'a World, binary: impl AsRef<Path>) -> Self {
        world.add_program("crew", binary);
        let crew = Self(world);
        let settings = json!({ "workers": { "fake": { "driver": "acp", "command": [fake_agent_path()] } } });
        world.write(crew.folder().join("config.json"), settings.to_string());
        crew
    }

    /// Crew's own folder.
    pub fn folder(&self) -> PathBuf {
        self.home.join(".config/dsh-crew")
    }

    pub fn prepare(&self, args: &[&str]) -> Command {
        let mut command = self.command("crew");
        command.args(args);
        command
    }

    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Finished {
        run(&mut self.prepare(args))
    }

    /// What the command prints with `--json`, whatever its exit code.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.cli(&[&["--json"], args].concat()).json()
    }

    /// `value` is JSON, or else plain text.
    #[track_caller]
    pub fn set(&self, key: &str, value: impl std::fmt::Display) {
        self.cli(&["config", "set", key, &value.to_string()]).success();
    }

    /// `crew run --detach` with these arguments. Returns the job's id.
    #[track_caller]
    pub fn start(&self, args: &[&str]) -> String {
        self.cli(&[&["run", "--detach"], args].concat()).success().stdout.trim().to_owned()
    }

    /// Starts the script on the fake agent, and returns the job's id.
    #[track_caller]
    pub fn start_fake(&self, script: &FakeScript, options: &[&str]) -> String {
        self.start(&[&["--to", "fake", &script.prompt()], options].concat())
    }

    /// Runs the script on the fake agent, and returns the job or the refusal.
    #[track_caller]
    pub fn run_fake(&self, script: &FakeScript, options: &[&str]) -> Value {
        self.json(&[&["run", "--to", "fake", &script.prompt()], options].concat())
    }

    #[track_caller]
    pub fn show(&self, job: &str) -> Value {
        self.json(&["show", job])
    }

    /// The job, once it has ended or needs input.
    #[track_caller]
    pub fn wait(&self, job: &str) -> Value {
        self.json(&["wait", job])
    }

    /// The job, once it meets the condition.
    #[track_caller]
    pub fn wait_until(&self, job: &str, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("{job} to get there"), || Some(self.show(job)).filter(&condition))
    }

    /// The job's events, with pieces of text joined.
    #[track_caller]
    pub fn events(&self, job: &str) -> Vec<Value> {
        self.json(&["logs", job])["events"].as_array().expect("a log has events").clone()
    }

    #[track_caller]
    pub fn daemon_pid(&self) -> u32 {
        let pid = wait_for("a daemon", || self.json(&["daemon", "status"])["pid"].as_u64());
        pid.try_into().expect("a pid fits")
    }

    /// Runs statements on the store, behind the daemon's back.
    #[track_caller]
    pub fn sql(&self, statements: &str) {
        let store = rusqlite::Connection::open(self.folder().join("state/crew.db")).expect("open the store");
        store.execute_batch(statements).expect("change the store");
    }

    pub fn runners(&self) -> Vec<Process> {
        self.processes_with("crew runner ")
    }

    /// Stops the daemon and its warm agents, as a reboot would.
    #[track_caller]
    pub fn restart(&self) {
        self.cli(&["daemon", "stop"]).success();
        crate::wait_until("crew's processes to go", || {
            self.runners().is_empty() && self.processes_with("daemon run").is_empty()
        });
    }

    /// `crew mcp` with these arguments, after the handshake.
    pub fn mcp(&self, args: &[&str]) -> Mcp {
        let mut server = Mcp::start(&mut self.prepare(&[&["mcp"], args].concat()));
        server.initialize("test-host", &json!({}));
        server
    }
}

/// The id in a job's view.
#[track_caller]
pub fn id_of(job: &Value) -> &str {
    match job["id"].as_str() {
        Some(id) => id,
        None => panic!("expected a job, and got {job}"),
    }
}

/// Asserts that a JSON value has at least the given members, at any depth. `null` stands for absent, too.
#[macro_export]
macro_rules! assert_has {
    ($actual:expr, $($expected:tt)+) => {
        $crate::check_has(&$actual, &serde_json::json!($($expected)+))
    };
}

#[track_caller]
#[doc(hidden)]
pub fn check_has(actual: &Value, expected: &Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(members)) => {
                members.iter().all(|(name, member)| has(&actual[name], member))
            }
            (Value::Array(items), Value::Array(wanted)) => {
                items.len() == wanted.len() && items.iter().zip(wanted).all(|(item, wanted)| has(item, wanted))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, expected), "expected {expected:#}\nwithin {actual:#}");
}

/// Asserts that a text, or a JSON string, holds each of the parts.
#[track_caller]
pub fn assert_says(text: &(impl serde::Serialize + ?Sized), parts: &[&str]) {
    let text = json!(text);
    let words = text.as_str().unwrap_or_default();
    assert!(parts.iter().all(|part| words.contains(part)), "expected {parts:?} in {text}");
}

/// Folds a store that no daemon has open into its one file, and gives its schema version.
pub fn compact_store(file: &Path) -> u32 {
    let store = rusqlite::Connection::open(file).expect("open the store");
    store.execute_batch("VACUUM").expect("compact the store");
    store.pragma_query_value(None, "user_version", |row| row.get(0)).expect("read the schema version")
}
