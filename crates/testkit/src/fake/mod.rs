//! The test's side of `fake-agent`, an ACP agent that does what its prompt tells it to.
//!
//! It offers the models `small` and `large` (option `model`) and the levels `low`, `medium` and `high` (option
//! `thought_level`). It says a prompt without a script back. Its arguments, which may be repeated:
//!
//! - `--without METHOD`: neither advertise nor know the method, such as `session/resume`
//! - `--ignore METHOD`: never answer the method

mod script;

use std::path::PathBuf;

pub use script::{Act, FakeScript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{World, get_program_path};

/// In the home folder. Holds the sessions and the log.
pub const STATE_FOLDER: &str = ".fake-agent";
/// One [`Call`] to a line.
pub const LOG_FILE: &str = "calls.jsonl";

/// A request or notification that a fake agent received.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// See [`identify_process`].
    pub process: String,
    pub method: String,
    pub params: Value,
}

/// Identifies the process `/proc/{name}` by its PID namespace and start time. In a sandbox, every agent has the same pid.
pub fn identify_process(name: &str) -> String {
    let stat = fs_err::read_to_string(format!("/proc/{name}/stat")).unwrap_or_default();
    let start_time = stat.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(19));
    format!("{:?} {start_time:?}", fs_err::read_link(format!("/proc/{name}/ns/pid")).ok())
}

impl Call {
    /// The text blocks of a prompt, joined.
    pub fn prompt_text(&self) -> String {
        self.params["prompt"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()).collect()
    }
}

#[track_caller]
pub fn fake_agent_path() -> PathBuf {
    get_program_path("fake-agent")
}

impl World {
    /// The calls of `method` that fake agents have received so far.
    pub fn fake_calls(&self, method: &str) -> Vec<Call> {
        let log = fs_err::read(self.home.join(STATE_FOLDER).join(LOG_FILE)).unwrap_or_default();
        // An agent may be in the middle of the last line.
        let lines = log.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let calls = lines.map(|line| serde_json::from_slice::<Call>(line).expect("read the fake agent's log"));
        calls.filter(|call| call.method == method).collect()
    }

    /// The text of each prompt that fake agents have received so far.
    pub fn fake_prompts(&self) -> Vec<String> {
        self.fake_calls("session/prompt").iter().map(Call::prompt_text).collect()
    }
}
