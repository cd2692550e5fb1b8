//! The command line's grammar.

use std::ffi::OsString;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use crew_core::UnknownWord;

use crate::commands::{
    config, daemon, doctor, gc, image, inspect, install, library, pane, race, run, statusline, steer, web, workers,
};
use crate::mcp;

/// Lets any coding agent hand work to any other.
#[derive(Debug, Parser)]
#[command(name = "crew", version, max_term_width = 110, styles = clap::builder::Styles::styled())]
#[command(after_help = "Exit codes: 0 done, 1 the job ended otherwise, 2 usage or settings, 3 refused, 4 needs input.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Give a task to a worker, show its progress and print its answer
    Run(run::Run),
    /// Give an ended job's worker its next turn
    Continue(run::Continue),
    /// Give one task to several workers, each in a worktree, and compare the results
    Race(race::Race),
    /// List running and recent jobs
    Jobs(inspect::Jobs),
    /// Show a job with its receipt and its answer
    Show(steer::JobName),
    /// Print what a job has said and done
    Logs(inspect::Logs),
    /// Wait until jobs have ended or one needs input
    Wait(inspect::Wait),
    /// Steer a running job, or answer its question
    Message(steer::Message),
    /// Allow the step that a job is asking about
    Approve(steer::Verdict),
    /// Refuse the step that a job is asking about
    Deny(steer::Verdict),
    /// Stop a job and every job that it started
    Cancel(steer::JobName),
    /// Print a job's changes as a patch
    Diff(steer::JobName),
    /// Merge a job's worktree into your working tree
    Apply(steer::JobName),
    /// Delete a job's worktree with the work in it
    Discard(steer::JobName),
    /// Ask about an image, or have one made
    #[command(subcommand)]
    Image(image::Image),
    /// Seat agents in terminals of their own, which you and other agents share
    #[command(subcommand)]
    Pane(pane::Pane),
    /// Open the dashboard in a browser
    Web(web::Web),
    /// List the workers with their models
    Workers(workers::Workers),
    /// List or search the personas that a worker can be given
    Personas(library::Search),
    /// List or search the skills that workers can load
    Skills(library::Search),
    /// Install, list or remove collections of personas and skills
    #[command(subcommand)]
    Library(library::Library),
    /// Make crew's workers subagents of a host
    Install(install::Hosts),
    /// Take crew out of a host again
    Uninstall(install::Hosts),
    /// Print the running jobs for a host's status line
    Statusline(statusline::StatusLine),
    /// Check the setup, and say how to mend what is wrong
    Doctor(doctor::Doctor),
    /// Show or change the settings
    Config(config::Config),
    /// Free the space of old jobs, snapshots and caches
    Gc(gc::Gc),
    /// Serve crew's tools to an agent over standard input and output
    Mcp(mcp::Options),
    /// Look at or stop the background process
    #[command(subcommand)]
    Daemon(daemon::Daemon),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    DshBridge,
    #[command(name = crew_api::web::COMMAND, hide = true)]
    WebServer,
    #[command(name = crew_runner::protocol::COMMAND, hide = true)]
    Runner { key: String },
    #[command(name = crew_runner::hub_gate::COMMAND, hide = true)]
    HubGate { dsh: u32 },
    #[command(name = crew_sandbox::LAUNCH_COMMAND, hide = true)]
    SandboxLaunch { spec_file: std::path::PathBuf, command: Vec<OsString> },
    #[command(name = crew_platform::KEEPER_COMMAND, hide = true)]
    Keeper { owner: u32, program: OsString, arguments: Vec<OsString> },
}

/// Parses one of core's vocabularies, and lists it in help and completions.
pub(crate) fn word<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = UnknownWord> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| word.parse())
}
