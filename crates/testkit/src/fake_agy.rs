//! The test's side of `fake-agy`, which stands in for Antigravity because that cannot be installed. It is written
//! from published accounts of the real one's flags, output and permission modes.
//!
//! Each line of a prompt is a step: `write PATH`, `run COMMAND` (which runs nothing), `mcp SERVER`,
//! `draw FILE` (which saves a copy as its image tool would), `fail MESSAGE`,
//! `hang` or `exit`. It then answers with the conversation's prompts as a JSON array. Every model call costs 100 input
//! tokens, 40 more from the cache, and 20 output tokens of which 5 are thinking.

use crate::{World, get_program_path};

/// Holds the [`Build`]'s version.
pub const BUILD_VARIABLE: &str = "FAKE_AGY_VERSION";
/// In the home folder. Holds the conversations and the log.
pub const STATE_FOLDER: &str = ".gemini/antigravity-cli/fake";
/// The arguments of each start, and each mode that was set, as one JSON array to a line.
pub const LOG_FILE: &str = "log.jsonl";

/// The builds that differ in what crew can ask of them, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Build {
    /// Plain text only.
    Plain,
    /// Takes the task as an argument, and prints its help to standard error.
    Argument,
    /// Takes the task on standard input.
    Stream,
    /// Has `agy acp`.
    Acp,
    /// Has the `auto` mode too.
    Auto,
}

impl Build {
    pub const ALL: [Self; 5] = [Self::Plain, Self::Argument, Self::Stream, Self::Acp, Self::Auto];

    pub fn version(self) -> &'static str {
        ["1.1.0", "1.1.8", "1.2.14", "1.5.1", "1.5.4"][self as usize]
    }
}

impl World {
    /// Puts the fake on `PATH` as `agy`.
    pub fn install_fake_agy(&self, build: Build) {
        self.add_program("agy", get_program_path("fake-agy"));
        self.set_env(BUILD_VARIABLE, build.version());
    }

    /// The last line of the fake's log, joined by spaces.
    pub fn last_fake_agy_call(&self) -> String {
        let log = self.read(self.home.join(STATE_FOLDER).join(LOG_FILE));
        let words: Vec<String> = serde_json::from_str(log.lines().last().unwrap_or("[]")).expect("read the log");
        words.join(" ")
    }
}
