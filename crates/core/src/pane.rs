//! The words for panes: an agent's own terminal UI, which people and hosts share.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Refusal, text, words};

const PREFIX: &str = "pane-";

/// A terminal's size in cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    pub const MIN: Self = Self { cols: 2, rows: 2 };
    pub const MAX: Self = Self { cols: 1000, rows: 500 };

    /// The nearest size that a pane can have.
    pub fn clamped(self) -> Self {
        Self {
            cols: self.cols.clamp(Self::MIN.cols, Self::MAX.cols),
            rows: self.rows.clamp(Self::MIN.rows, Self::MAX.rows),
        }
    }
}

impl Default for Size {
    fn default() -> Self {
        Self { cols: 100, rows: 30 }
    }
}

words! {
    /// What a pane's program is doing.
    State { Starting = "starting", Idle = "idle", Working = "working", Blocked = "blocked", Exited = "exited" }
}

words! {
    /// What a state was decided from.
    Signal {
        /// The program's own OSC 7501 report.
        Osc7501 = "osc7501",
        Hook = "hook",
        Title = "title",
        /// A rule that matched the screen.
        Screen = "screen",
        /// Only whether the screen changes: a guess, since a program may work in silence.
        Quiet = "quiet",
        /// The process has started or ended.
        Process = "process",
    }
}

words! {
    /// Why the wait for a turn ended.
    Outcome {
        /// The turn has ended, or the keys started none.
        Done = "done",
        /// The program reported an error.
        Failed = "failed",
        Interrupted = "interrupted",
        /// The program waits for an answer.
        Blocked = "blocked",
        Exited = "exited",
        /// The time ran out, and the program keeps working.
        TimedOut = "timeout",
    }
}

/// An admitted pane: what stays the same for as long as it lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub id: String,
    /// The request that made it, so that a retry makes no second one.
    pub request_id: String,
    pub worker: String,
    pub label: String,
    pub cwd: PathBuf,
    /// The host session that it belongs to. A person's has none.
    pub owner: Option<String>,
    pub started_at: Timestamp,
}

/// `pane-` and eight hexadecimal digits.
pub fn id_from_random(bits: u32) -> String {
    format!("{PREFIX}{bits:08x}")
}

/// The place of the one seat that `typed` names: by its id, the start of that, or its worker.
pub fn find(typed: &str, seats: &[&Seat]) -> Result<usize, Refusal> {
    let plain = typed.trim().to_ascii_lowercase();
    let start = format!("{PREFIX}{}", plain.strip_prefix(PREFIX).unwrap_or(&plain));
    let mut found: Vec<_> =
        (0..seats.len()).filter(|&place| seats[place].worker.eq_ignore_ascii_case(&plain)).collect();
    if found.is_empty() && start != PREFIX {
        found.extend((0..seats.len()).filter(|&place| seats[place].id.starts_with(&start)));
    }
    let typed = text::one_line(typed, 64);
    match found.as_slice() {
        [place] => Ok(*place),
        [] => Err(Refusal::invalid(format!("no such pane: {typed}. `crew pane list` and `crew_list` list the panes."))),
        several => {
            let ids: Vec<_> = several.iter().map(|&place| seats[place].id.as_str()).collect();
            Err(Refusal::invalid(format!("`{typed}` names several panes: {}. Give one id.", ids.join(", "))))
        }
    }
}
