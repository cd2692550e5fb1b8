//! crew's sandbox. A [`SandboxPolicy`] says which paths a process may read and write, and which variables it gets.
//! A [`Sandbox`] starts programs under that policy. A [`ProtectedPathMonitor`] reverts the changes to protected paths
//! that a backend cannot prevent.

mod agent;
mod backend;
mod defaults;
mod git;
mod monitor;
mod placeholder;
mod policy;
mod sandbox;
mod scratch;
mod template;

pub use agent::{AgentDescriptor, AgentNeeds};
pub use backend::Backend;
pub use monitor::{ProtectedPathMonitor, Violation};
pub use policy::{PathAccess, PolicyError, SandboxPolicy};
pub use sandbox::{Confinement, LAUNCH_COMMAND, Sandbox, launch_program};

/// Whether crew runs as root. An agent's own sandbox then cannot mount `/proc` inside crew's.
pub fn is_root() -> bool {
    cfg_select! {
        unix => rustix::process::geteuid().is_root(),
        _ => false,
    }
}
