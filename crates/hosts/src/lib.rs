//! Installs crew into the agents that delegate to it: Claude Code, Codex, Grok, Antigravity and DSH.
//!
//! Each host describes the files that it needs (`hosts`). Comparing them with the disk and with the record of
//! the last install gives a [`Plan`], which can be shown or carried out. Planning only reads.

mod context;
mod diff;
mod disk;
mod error;
mod format;
mod hosts;
mod plan;
mod planner;
mod platform;
mod record;
mod setup;
mod texts;
mod tree;

pub use context::{Context, DshChoices};
pub use error::Error;
pub use hosts::{DSH_PLUGIN_FILES, Host, dsh_profiles};
pub use plan::{Applied, Change, Plan};
pub use planner::State;
pub use texts::SERVER_INSTRUCTIONS;

/// The name under which hosts know `crew mcp`.
pub const SERVER_NAME: &str = "dsh-crew";

/// How long a blocking tool call may last in an installed host: the `--max-wait` of `crew mcp`.
pub const MAX_WAIT_SECONDS: u64 = 3600;
