//! Tests of the public API against real git, real shells and the real sandboxes.
#![cfg(unix)]
#![expect(clippy::unwrap_used, reason = "a failed step fails the test")]

mod apply;
mod changes;
mod commands;
mod fixture;
mod planted;
mod worktrees;
