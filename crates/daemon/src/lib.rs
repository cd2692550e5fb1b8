//! The daemon decides and records. It runs on one thread, so what happens between two awaits is atomic:
//! a job is admitted and stored in one such step.

mod attempts;
mod authorization;
mod caller;
mod daemon;
mod handlers;
mod housekeeping;
mod ingest;
mod monitors;
mod pool;
mod read_access;
mod retention;
mod server;
mod startup;
mod store;

pub use startup::run;

/// Appends a line to the log. Nothing of a job's environment may be in it.
fn log(message: impl std::fmt::Display) {
    use std::io::Write;
    // `eprintln!` would panic on a full disk.
    _ = writeln!(std::io::stderr(), "{:.3} daemon {}: {message}", jiff::Timestamp::now(), std::process::id());
}
