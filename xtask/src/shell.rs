//! Running other programs.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use anyhow::{Context, Result, ensure};
pub(crate) use crew_testkit::programs::create_cargo_command as cargo;
use serde_json::Value;

/// The top of the repository.
pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// Cargo's configured target directory.
pub(crate) fn get_target_directory() -> Result<PathBuf> {
    let metadata: Value = serde_json::from_str(&read(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?)?;
    Ok(metadata["target_directory"].as_str().context("`cargo metadata` has no `target_directory`")?.into())
}

/// A command that starts at the top of the repository.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    command
}

/// Runs a command in plain sight.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let name = describe(command);
    eprintln!("$ {name}");
    let status = command.status().with_context(|| format!("cannot start `{name}`"))?;
    ensure!(status.success(), "`{name}` failed ({status})");
    Ok(())
}

/// Runs a command quietly and gives its stdout. All its output goes into the error if it fails.
pub(crate) fn read(command: &mut Command) -> Result<String> {
    let name = describe(command);
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot start `{name}`"))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "`{name}` failed ({})\n{stdout}{stderr}", output.status);
    Ok(stdout.trim().to_owned())
}

/// Reports an error that cannot be returned from `main`, as inside a seal.
pub(crate) fn exit_code(outcome: Result<()>) -> ExitCode {
    outcome.inspect_err(|error| eprintln!("Error: {error:?}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn describe(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name();
    program.into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}
