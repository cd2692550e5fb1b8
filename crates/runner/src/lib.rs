//! A runner is the process that owns one agent and speaks for it. It does the work of each attempt, and keeps
//! the attempt's events until a daemon has stored them. It decides nothing.

mod attempt;
pub mod hub_gate;
mod images;
mod journal;
pub mod pane;
mod patch;
pub mod protocol;
mod questions;
mod reporter;
mod runner;
mod sanitize;
mod server;
mod worktrees;

pub use crew_workspace::Sweep;
pub use images::Chore;
pub use patch::write_patch;
pub use server::serve;
pub use worktrees::workspaces;
