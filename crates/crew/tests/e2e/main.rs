//! The real binary, in sealed worlds: against the fake agent for faults, and against real agents for claims about them.

#![cfg(test)]

mod authorization;
mod changes;
mod chat;
mod commands;
mod daemon;
mod disk;
mod dsh;
mod dsh_install;
mod escalation;
mod faults;
mod forks;
mod gc;
mod guards;
mod hidden_state;
mod hosts;
mod hub;
mod image_agents;
mod images;
mod manual;
mod mcp;
mod panes;
mod personas;
mod plugin;
mod questions;
mod regressions;
mod sandbox;
mod selector;
mod setup;
mod soak;
mod statusline;
mod stores;
mod untrusted_text;
mod web;

use crew_testkit::{Crew, FakeScript, sealed};

fn with_crew(body: impl FnOnce(Crew)) {
    sealed(|world| body(Crew::new(world, env!("CARGO_BIN_EXE_crew"))));
}

fn script() -> FakeScript {
    FakeScript::new()
}

/// A step that runs a shell command and says its output.
fn shell(script: FakeScript, line: &str) -> FakeScript {
    script.run(["sh", "-c", line])
}
