//! A program's own terminal UI in a PTY, shared by people and hosts.
//!
//! A [`Pane`] runs the program behind a headless terminal, knows from the program's own reports and its [`Rules`]
//! whether it is idle, working or blocked, takes tasks through [`Pane::send`], and shows itself to any number of
//! [`Viewer`]s. A [`Profile`] says how to start one program. Nothing here knows of jobs or the daemon, and ending
//! the program's descendants is left to the process that owns the pane.

mod emulator;
mod error;
mod input;
mod pane;
mod platform;
mod profile;
mod pump;
mod rules;
mod send;
mod shared;
mod state;
mod typing;
mod viewer;

pub use crew_core::pane::{Outcome, Signal, Size, State};
pub use emulator::{RESTORE_TERMINAL, SCROLLBACK};
pub use error::{Error, Refusal};
pub use input::{Input, Key, MAX_MESSAGE};
pub use pane::{Exit, Launch, Pane, Snapshot};
pub use profile::Profile;
pub use rules::{DialogRule, DraftRule, HookRule, Pattern, Phase, Rules, TitleRule};
pub use send::{Reply, Sent};
pub use state::Status;
pub use viewer::{Frame, Viewer};
