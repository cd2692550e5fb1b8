//! What can be asked of the daemon, and the client that asks it. Nothing here knows how anything is done.

mod build;
mod calls;
mod client;
pub mod dsh;
mod error;
mod home;
pub mod hubs;
pub mod images;
mod keys;
pub mod panes;
pub mod proof;
mod protocol;
mod startup;
pub mod tools;
pub mod web;
pub mod wire;

pub use build::Build;
pub use client::{Client, Replies};
pub use error::{Error, blocking};
pub use home::{Home, RECENT_JOBS_SPAN};
pub use protocol::{
    Applied, Ask, Call, CalledJob, DaemonStatus, Listing, Notice, Origin, PruneMode, Pruned, Reach, Reply, Request,
    Search, SessionReport, Snapshots, Usage, WorkerReport,
};
pub use startup::{announce, start_daemon, start_own};
