//! The `crew` binary: its commands, its MCP server, and the hidden roles in which it runs itself.

mod bridge;
mod browser;
mod cli;
mod commands;
mod dashboard;
mod installer;
mod mcp;
#[cfg(test)]
mod reference;
mod supply;
mod terminal;
mod tools;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::terminal::Output;

fn main() -> ExitCode {
    let detached = crew_platform::finish_detaching();
    let cli = Cli::parse();
    let output = Output { json: cli.json };
    let runtime = detached.and_then(|()| tokio::runtime::Builder::new_current_thread().enable_all().build());
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = tokio::task::LocalSet::new().block_on(&runtime, commands::execute(cli.command, output));
        // A thread may be blocked on standard input, and would never finish.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| output.error(&error)).into()
}
