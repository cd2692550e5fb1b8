//! Crew's git calls. None of them touches a working tree, so no filter, diff driver or merge driver can run.

pub(crate) mod blobs;
pub(crate) mod index;
pub(crate) mod patterns;
mod repository;

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use bstr::ByteSlice;

pub(crate) use repository::follow;
pub use repository::{Repository, outer_git_dir};

use crate::{Error, Result, Workspaces, platform};

/// Ends a call that is stuck, for example on a config file that is a pipe.
const DEADLINE: Duration = Duration::from_mins(2);

/// The only `GIT_*` variables that are passed on: they say where the user's own settings are.
const KEPT_VARIABLES: [&str; 3] = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

pub(crate) struct Git<'a> {
    workspaces: &'a Workspaces,
    program: PathBuf,
    settings: Vec<(OsString, &'static str)>,
    repository: PathBuf,
}

impl<'a> Git<'a> {
    /// Git for the repository data in `git_dir`. The program is not taken from inside `project`.
    pub(crate) fn find(workspaces: &'a Workspaces, project: &Path, git_dir: &Path) -> Result<Self> {
        let program =
            workspaces.environment.find_program("git", &[project, &workspaces.store.root]).ok_or(Error::NoGit)?;
        let settings = vec![("core.hooksPath".into(), platform::NULL_DEVICE), ("core.fsmonitor".into(), "false")];
        Ok(Self { workspaces, program, settings, repository: git_dir.to_owned() })
    }

    /// Like [`Git::find`], for calls that change refs: it also turns off the hooks that config files define.
    pub(crate) fn for_writing(workspaces: &'a Workspaces, project: &Path, git_dir: &Path) -> Result<Self> {
        let mut git = Self::find(workspaces, project, git_dir)?;
        let keys = git.query(&["config", "-z", "--name-only", "--get-regexp", r"^hook\..*\.event$"])?;
        for key in keys.iter().flat_map(|keys| keys.split_str("\0")).filter(|key| !key.is_empty()) {
            git.settings.push((key.to_os_str_lossy().into_owned(), ""));
        }
        Ok(git)
    }

    pub(crate) fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let environment = &self.workspaces.environment;
        let mut command = environment.command(&self.program);
        for (name, _) in environment.variables() {
            let upper = name.to_string_lossy().to_ascii_uppercase();
            if upper.starts_with("GIT_") && !KEPT_VARIABLES.contains(&upper.as_str()) {
                command.env_remove(name);
            }
        }
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (number, (key, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        // A partial clone would fetch a missing object, with a transport program of the repository's choosing.
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
        command.env("GIT_DIR", &self.repository).current_dir(&self.workspaces.store.root).args(arguments);
        platform::hide_window(&mut command);
        command
    }

    /// The output of a call that exits with 1 when it finds nothing.
    pub(crate) fn query(&self, arguments: &[&str]) -> Result<Option<Vec<u8>>> {
        self.execute(&mut self.command(arguments), b"", Some(1))?.map(read_line).transpose()
    }

    pub(crate) fn run(&self, command: &mut Command) -> Result<String> {
        Ok(String::from_utf8_lossy(&read_line(self.pipe(command, b"")?)?).into_owned())
    }

    /// The output is a file, because it can be large.
    fn pipe(&self, command: &mut Command, input: &[u8]) -> Result<std::fs::File> {
        self.execute(command, input, None)?.ok_or_else(|| failure(command, "it gave no answer"))
    }

    fn execute(&self, command: &mut Command, input: &[u8], no_answer: Option<i32>) -> Result<Option<std::fs::File>> {
        let scratch = || tempfile::tempfile_in(&self.workspaces.store.root);
        let (mut stdin, mut stdout) = (scratch()?, scratch()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| failure(command, &error.to_string()))?;

        let (sender, ended) = mpsc::channel();
        let stderr = child.stderr.take();
        std::thread::spawn(move || {
            let mut message = Vec::new();
            let _ = stderr.map(|pipe| pipe.take(1 << 16).read_to_end(&mut message));
            sender.send(String::from_utf8_lossy(&message).into_owned())
        });
        let message = ended.recv_timeout(DEADLINE).unwrap_or_else(|_| {
            let _ = child.kill();
            format!("it did not finish in {} seconds", DEADLINE.as_secs())
        });
        let status = child.wait()?;
        if status.success() {
            stdout.rewind()?;
            Ok(Some(stdout))
        } else if no_answer.is_some() && status.code() == no_answer {
            Ok(None)
        } else {
            Err(failure(command, &format!("{} ({status})", message.trim())))
        }
    }
}

fn read_line(mut output: std::fs::File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    output.read_to_end(&mut bytes)?;
    bytes.pop_if(|last| *last == b'\n');
    Ok(bytes)
}

fn failure(command: &Command, message: &str) -> Error {
    let command = command.get_args().next().unwrap_or_default().to_string_lossy().into_owned();
    Error::Git { command, message: message.to_owned() }
}

#[cfg(test)]
#[cfg(unix)]
mod tests;
