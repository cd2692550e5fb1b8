//! `crew statusline`. Hosts run it every second, so it reads one file and never calls or starts the daemon.

mod segment;

use std::io::{IsTerminal, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use clap::Args;
use crew_api::{Error, Home};
use crew_core::text;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use self::segment::Shard;
use crate::terminal::{self, Exit, Output};

/// claude-hud cuts a longer label.
const HUD_WIDTH: usize = 50;
/// Leaves room for the rest of the line.
const WIDTH: usize = 80;
const MAX_SESSION_BYTES: u64 = 1024 * 1024;

#[derive(Debug, Args)]
pub(crate) struct StatusLine {
    /// Run your own status line, and put crew's segment in front of it
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true, conflicts_with_all = ["hud", "json"])]
    beside: Option<String>,
    /// Print the segment as claude-hud's extra command must
    #[arg(long)]
    hud: bool,
}

impl StatusLine {
    pub(crate) fn execute(self, output: Output) -> Result<Exit, Error> {
        let segment = |width| {
            let shard = Home::find().ok().and_then(|home| Shard::read(&home));
            shard.unwrap_or_default().segment(Timestamp::now(), width)
        };
        // claude-hud leaves standard input open and sends nothing.
        if self.hud || output.json {
            let label = segment(if self.hud { HUD_WIDTH } else { WIDTH });
            return terminal::write_json(&json!({ "label": label }), false).map(|()| Exit::DONE);
        }
        let rest = self.beside.as_deref().map_or_else(|| session().into_bytes(), output_of);
        let segment = segment(WIDTH);
        let gap = if segment.is_empty() || rest.trim_ascii().is_empty() { "" } else { " | " };
        let end = if rest.ends_with(b"\n") || (rest.is_empty() && segment.is_empty()) { "" } else { "\n" };
        terminal::write(&[segment.as_bytes(), gap.as_bytes(), &rest, end.as_bytes()].concat()).map(|()| Exit::DONE)
    }
}

/// `[model] folder`, from the JSON that the host sends.
fn session() -> String {
    let stdin = std::io::stdin().lock();
    if stdin.is_terminal() {
        return String::new();
    }
    let session = Value::deserialize(&mut serde_json::Deserializer::from_reader(stdin.take(MAX_SESSION_BYTES)));
    let session = session.unwrap_or_default();
    let model = session["model"]["display_name"].as_str().map(|name| format!("[{}]", text::one_line(name, 40)));
    let folder = session["workspace"]["current_dir"].as_str().and_then(|path| Path::new(path).file_name()?.to_str());
    model.into_iter().chain(folder.map(|name| text::one_line(name, 40))).collect::<Vec<_>>().join(" ")
}

/// What the user's own command prints, colours and all. It gets the host's input, and its failure hides nothing.
fn output_of(command: &str) -> Vec<u8> {
    let shell =
        Command::new("sh").args(["-c", "--", command]).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    shell.map_or_else(|error| format!("cannot run sh for your status line: {error}").into_bytes(), |shell| shell.stdout)
}
