//! Runs verify and setup commands.

mod cache;
mod supervise;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use cache::PackageCache;
pub use supervise::{Cancel, TAIL_BYTES};

use crate::platform::{self, ProcessTree};
use crate::store::Area;
use crate::{Result, Workspaces, files};

/// The access level that a package cache serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    Workspace,
}

#[derive(Clone, Copy, Debug)]
pub struct ShellCommand<'a> {
    /// Run by `/bin/sh`, or by `cmd.exe` on Windows, with no input.
    pub line: &'a str,
    pub directory: &'a Path,
    /// The arguments that start the shell in a sandbox. Empty for an unconfined command.
    pub launcher: &'a [OsString],
    /// Set over the caller's environment.
    pub variables: &'a [(&'static str, PathBuf)],
    pub timeout: Duration,
    /// The `crew` program, under whose keeper the command runs.
    pub keeper: &'a Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    TimedOut,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub ending: Ending,
    /// `None` if the command did not finish. Death by a signal is 128 plus its number, as in a shell.
    pub exit_code: Option<i32>,
    /// The last [`TAIL_BYTES`] of stdout and stderr together. It may hold control characters.
    pub tail: String,
}

impl Outcome {
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }
}

impl Workspaces {
    /// For files that crew moved out of a workspace.
    pub fn get_quarantine_directory(&self) -> PathBuf {
        self.store.area(Area::Histories)
    }

    /// Runs a command to its end, its timeout or its cancellation. Whichever it is, every process that it started
    /// is ended.
    pub fn run(&self, command: &ShellCommand<'_>, cancel: &Cancel) -> Result<Outcome> {
        let directory = files::real_folder(command.directory)?;
        if cancel.is_cancelled() {
            return Ok(Outcome { ending: Ending::Cancelled, exit_code: None, tail: String::new() });
        }
        let mut shell = platform::supervisor(command.keeper, &self.environment);
        shell
            .args(command.launcher)
            .current_dir(&directory)
            .env("PWD", &directory)
            .envs(command.variables.iter().cloned());
        let (tree, pipes) = ProcessTree::spawn(shell, command.line)?;
        let (ending, exit_code, tail) =
            supervise::supervise(tree, pipes, command.timeout, cancel, self.environment.create_redactor());
        Ok(Outcome { ending, exit_code, tail })
    }
}
