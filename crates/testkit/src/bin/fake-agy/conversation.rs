//! What both ways of running share: the history, the steps of a prompt, and which of them a mode allows.

use std::io::Write;
use std::path::PathBuf;
use std::{env, process, thread};

use crew_testkit::fake_agy::{LOG_FILE, STATE_FOLDER};
use serde_json::{Value, json};

pub(crate) struct Conversation {
    pub(crate) id: String,
    prompts: Vec<String>,
}

pub(crate) struct Tool {
    pub(crate) name: &'static str,
    pub(crate) parameters: Value,
    pub(crate) file: Option<PathBuf>,
}

fn state(name: &str) -> PathBuf {
    let folder = env::home_dir().expect("a home").join(STATE_FOLDER);
    fs_err::create_dir_all(&folder).expect("create the state folder");
    folder.join(name)
}

pub(crate) fn log(words: &[String]) {
    let mut file = fs_err::OpenOptions::new().create(true).append(true).open(state(LOG_FILE)).expect("open the log");
    file.write_all(format!("{}\n", json!(words)).as_bytes()).expect("write the log");
}

impl Conversation {
    pub(crate) fn new() -> Self {
        Self { id: format!("{:016x}", fastrand::u64(..)), prompts: Vec::new() }
    }

    pub(crate) fn resume(id: &str) -> Option<Self> {
        Some(Self { id: id.to_owned(), prompts: serde_json::from_slice(&fs_err::read(state(id)).ok()?).ok()? })
    }

    /// Hands each tool call to `call`. Gives the answer, or the message of a `fail` step.
    pub(crate) fn play(&mut self, prompt: &str, mut call: impl FnMut(&Tool)) -> Result<String, String> {
        self.prompts.push(prompt.to_owned());
        let history = json!(self.prompts).to_string();
        fs_err::write(state(&self.id), &history).expect("save the conversation");
        for step in prompt.lines() {
            match step.split_once(' ').unwrap_or((step, "")) {
                ("write", path) => {
                    let file = std::path::absolute(path).expect("a path");
                    call(&Tool { name: "write_to_file", parameters: json!({ "TargetFile": file }), file: Some(file) });
                }
                ("run", line) => {
                    call(&Tool { name: "run_command", parameters: json!({ "CommandLine": line }), file: None })
                }
                ("mcp", name) => {
                    call(&Tool { name: "call_mcp_tool", parameters: json!({ "ServerName": name }), file: None })
                }
                ("fail", message) => return Err(message.to_owned()),
                ("hang", _) => loop {
                    thread::park();
                },
                ("exit", _) => process::exit(1),
                _ => {}
            }
        }
        Ok(history)
    }
}

impl Tool {
    /// Whether `mode` runs it without asking. `added` are the workspace's other folders.
    pub(crate) fn is_free_in(&self, mode: &str, added: &[&str]) -> bool {
        let roots = added.iter().map(PathBuf::from).chain(env::current_dir());
        match (mode, &self.file) {
            ("accept-edits" | "auto" | "plan", Some(file)) => roots.into_iter().any(|root| file.starts_with(root)),
            ("auto", None) => self.name == "run_command",
            _ => false,
        }
    }

    pub(crate) fn carry_out(&self) {
        if let Some(file) = &self.file {
            fs_err::write(file, "written\n").expect("write the file");
        }
    }
}
