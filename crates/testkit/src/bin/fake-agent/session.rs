//! A session: its options, its history on disk, and whether its turn has been cancelled.

use std::{
    env,
    io::Write,
    path::{Path, PathBuf},
    sync::{Condvar, Mutex, MutexGuard},
    time::Duration,
};

use crew_testkit::fake::STATE_FOLDER;
use serde_json::{Value, json};

use crate::rpc::{self, Failure};

/// Each option's id, which is also its category, and its values, the default first.
const OPTIONS: [(&str, &[&str]); 2] = [("model", &["small", "large"]), ("thought_level", &["medium", "low", "high"])];

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Idle,
    Running,
    Deaf,
    Cancelled,
}

pub(crate) struct Session {
    pub id: String,
    pub cwd: PathBuf,
    turn: Mutex<Turn>,
    cancelled: Condvar,
}

pub(crate) fn state_folder() -> PathBuf {
    Path::new(&env::var_os("HOME").expect("HOME is set")).join(STATE_FOLDER)
}

/// Appends in one write, because several agents may share the file.
pub(crate) fn append_line(file: &Path, value: &Value) {
    let mut file = fs_err::OpenOptions::new().create(true).append(true).open(file).expect("open a state file");
    file.write_all(format!("{value}\n").as_bytes()).expect("append to a state file");
}

impl Session {
    fn new(id: String, cwd: &str) -> Self {
        Self { id, cwd: cwd.into(), turn: Mutex::new(Turn::Idle), cancelled: Condvar::new() }
    }

    pub(crate) fn create(cwd: &str) -> Self {
        let session = Self::new(format!("fake-{:016x}", fastrand::u64(..)), cwd);
        session.record("cwd", cwd);
        session
    }

    pub(crate) fn open(id: &str, cwd: &str) -> Result<Self, Failure> {
        let session = Self::new(id.to_owned(), cwd);
        if session.file().exists() { Ok(session) } else { Err(Failure::new(-32002, format!("no session {id}"))) }
    }

    fn file(&self) -> PathBuf {
        state_folder().join(format!("{}.jsonl", self.id))
    }

    pub(crate) fn record(&self, kind: &str, text: &str) {
        append_line(&self.file(), &json!([kind, text]));
    }

    fn records(&self) -> Vec<(String, String)> {
        let lines = fs_err::read(self.file()).expect("read the session");
        serde_json::Deserializer::from_slice(&lines).into_iter().map_while(Result::ok).collect()
    }

    pub(crate) fn recorded(&self, kind: &str) -> Vec<String> {
        self.records().into_iter().filter(|(recorded, _)| recorded == kind).map(|(_, text)| text).collect()
    }

    pub(crate) fn replay(&self) {
        for (kind, text) in self.records() {
            let kind = match kind.as_str() {
                "prompt" => "user_message_chunk",
                "answer" => "agent_message_chunk",
                _ => continue,
            };
            self.update(&chunk(kind, &text));
        }
    }

    pub(crate) fn update(&self, update: &Value) {
        rpc::write_line(self.update_line(update));
    }

    pub(crate) fn update_line(&self, update: &Value) -> String {
        json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": self.id, "update": update}})
            .to_string()
    }

    pub(crate) fn option(&self, id: &str) -> Option<String> {
        let (_, values) = OPTIONS.iter().find(|(known, _)| *known == id)?;
        Some(self.recorded(id).pop().unwrap_or_else(|| values[0].to_owned()))
    }

    pub(crate) fn options(&self) -> Value {
        json!(OPTIONS.map(|(id, values)| {
            let values: Value = values.iter().map(|value| json!({"value": value, "name": value})).collect();
            json!({"id": id, "name": id, "category": id, "type": "select", "currentValue": self.option(id), "options": values})
        }))
    }

    pub(crate) fn set_option(&self, id: &str, value: &str) -> Result<(), Failure> {
        if !OPTIONS.iter().any(|(known, values)| *known == id && values.contains(&value)) {
            return Err(Failure::invalid(format!("unknown {id} option: {value}")));
        }
        self.record(id, value);
        Ok(())
    }

    fn turn(&self) -> MutexGuard<'_, Turn> {
        self.turn.lock().expect("lock the turn")
    }

    pub(crate) fn begin_turn(&self) -> Result<(), Failure> {
        let mut turn = self.turn();
        if *turn != Turn::Idle {
            return Err(Failure::invalid("the session is busy"));
        }
        *turn = Turn::Running;
        Ok(())
    }

    pub(crate) fn end_turn(&self) {
        *self.turn() = Turn::Idle;
    }

    pub(crate) fn ignore_cancel(&self) {
        *self.turn() = Turn::Deaf;
    }

    /// Gives whether the session heeded it.
    pub(crate) fn cancel(&self) -> bool {
        let mut turn = self.turn();
        if *turn == Turn::Running {
            *turn = Turn::Cancelled;
            self.cancelled.notify_all();
        }
        *turn != Turn::Deaf
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        *self.turn() == Turn::Cancelled
    }

    /// Sleeps unless the turn is cancelled. Gives whether it goes on.
    pub(crate) fn sleep(&self, duration: Duration) -> bool {
        let waited = self.cancelled.wait_timeout_while(self.turn(), duration, |turn| *turn != Turn::Cancelled);
        *waited.expect("lock the turn").0 != Turn::Cancelled
    }
}

pub(crate) fn chunk(kind: &str, text: &str) -> Value {
    json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}})
}
