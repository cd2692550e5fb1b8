//! Steps that the user approves and crew's sandbox would block.
//!
//! A running sandbox cannot be widened for one step. So crew performs exactly the approved step outside it, and the
//! driver gives the agent the result.

use std::io;
use std::path::{Path, PathBuf};

use crew_core::redaction::{RedactedTail, Redactor};
use crew_core::{Environment, text};
use crew_platform::real_path;
use serde_json::Value;
use tokio::io::AsyncReadExt;

use crate::lines::Pipes;
use crate::{Link, Spawner, Turn, find_program};

/// How much of the end of a command's output the agent gets.
const MAX_OUTPUT_BYTES: usize = 24 * 1024;

/// The start of [`StepResult::to_message`].
pub(crate) const RESULT_PREFIX: &str = "The user approved this step: ";

pub(crate) enum Step {
    Command { line: String, directory: PathBuf },
    Edits(Vec<FileEdit>),
}

pub(crate) struct FileEdit {
    /// A real path, so that the user is asked about the file that changes.
    path: PathBuf,
    change: FileChange,
}

pub(crate) enum FileChange {
    Write(String),
    Replace {
        old_text: String,
        new_text: String,
        replace_all: bool,
    },
    /// Hunks of a unified diff.
    Patch(String),
    MoveTo(PathBuf),
    Delete,
}

pub(crate) enum Decision {
    Denied,
    /// The agent performs the step.
    Allowed,
    /// crew has performed the step, and the agent must not.
    Performed(StepResult),
}

pub(crate) struct StepResult {
    pub(crate) output: String,
    pub(crate) exit_code: i32,
    description: String,
}

/// Runs approved commands with the job's whole environment.
#[derive(Clone)]
pub struct UnconfinedShell {
    pub spawner: Spawner,
    pub environment: Environment,
}

impl FileEdit {
    pub(crate) fn new(path: &Path, change: FileChange, turn: &Turn) -> Self {
        Self { path: real_path(&turn.cwd.join(path)), change }
    }

    /// From the input of a `Write` or `Edit` tool, as Claude Code and CodeBuddy have them.
    pub(crate) fn from_tool_input(input: &Value, turn: &Turn) -> Option<Self> {
        let get_text = |name: &str| input[name].as_str().map(str::to_owned);
        let change = match get_text("content") {
            Some(content) => FileChange::Write(content),
            None => FileChange::Replace {
                old_text: get_text("old_string")?,
                new_text: get_text("new_string")?,
                replace_all: input["replace_all"] == true,
            },
        };
        Some(Self::new(input["file_path"].as_str()?.as_ref(), change, turn))
    }

    fn apply(&self) -> io::Result<()> {
        let path = &self.path;
        if real_path(path) != *path || path.is_symlink() {
            return Err(io::Error::other(format!("{} now leads through a symlink", path.display())));
        }
        let content = match &self.change {
            FileChange::Delete => return fs_err::remove_file(path),
            FileChange::MoveTo(destination) => return fs_err::rename(path, destination),
            FileChange::Write(content) => content.clone(),
            FileChange::Replace { old_text, new_text, .. } if old_text.is_empty() && !path.exists() => new_text.clone(),
            FileChange::Replace { old_text, new_text, replace_all } => {
                let content = fs_err::read_to_string(path)?;
                match content.matches(old_text).count() {
                    1 => content.replace(old_text, new_text),
                    2.. if *replace_all => content.replace(old_text, new_text),
                    count => return Err(io::Error::other(format!("the text to replace occurs {count} times"))),
                }
            }
            FileChange::Patch(hunks) => {
                let parsed_hunks = diffy::Patch::from_str(hunks).map_err(io::Error::other)?;
                diffy::apply(&fs_err::read_to_string(path)?, &parsed_hunks).map_err(io::Error::other)?
            }
        };
        path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        fs_err::write(path, content)
    }
}

impl StepResult {
    /// For an agent that can only be told that its request was rejected.
    pub(crate) fn to_message(&self) -> String {
        format!(
            "{RESULT_PREFIX}{}\nIt could not run in your sandbox, so your tool call was rejected and crew \
             performed the step instead. Do not repeat it; continue the task.\nExit code: {}\nOutput, as a JSON string: {}",
            text::preview(&self.description, 500),
            self.exit_code,
            Value::from(self.output.as_str()),
        )
    }
}

impl UnconfinedShell {
    async fn run_command(&self, line: &str, directory: &Path) -> io::Result<(String, i32)> {
        let shell = find_program("bash", &self.environment).unwrap_or_else(|| "/bin/sh".into());
        let arguments = [shell.into(), "-c".into(), format!("exec 2>&1\n{line}").into()];
        let spawned = self.spawner.spawn_command(
            "The approved command",
            &arguments,
            &self.environment,
            directory,
            &crew_sandbox::Confinement::Unconfined,
        );
        let (process, Pipes { stdin, mut stdout, .. }) =
            spawned.map_err(|failure| io::Error::other(failure.message))?;
        drop(stdin);
        let mut output = RedactedTail::new(Redactor::from_environment(&self.environment), MAX_OUTPUT_BYTES);
        let mut chunk = vec![0; 8192];
        while let count @ 1.. = stdout.read(&mut chunk).await? {
            output.push_chunk(&chunk[..count]);
        }
        Ok((output.into_text(), process.wait_for_exit().await.0))
    }
}

/// Asks the user about a step, and performs it if it is approved and the agent could not. `step` is `None` for a
/// request that crew cannot perform. Dropping the future withdraws the question or ends the command.
pub(crate) async fn request_approval(
    mut description: String,
    step: Option<Step>,
    turn: &Turn,
    link: &Link,
) -> Decision {
    let step = step.filter(|step| turn.confinement.is_sandboxed() && !is_possible_in_sandbox(step, turn));
    // The question has to name everything that crew would act on.
    let subjects = match &step {
        Some(Step::Edits(edits)) => edits.iter().map(|edit| edit.path.display().to_string()).collect(),
        Some(Step::Command { directory, .. }) if *directory != turn.cwd => vec![directory.display().to_string()],
        _ => Vec::new(),
    };
    for subject in subjects {
        if !description.contains(&subject) {
            description = format!("{description} (in {subject})");
        }
    }
    if !link.permit(description.clone()).await {
        return Decision::Denied;
    }
    let result = match step {
        None => return Decision::Allowed,
        Some(Step::Command { line, directory }) => turn.unconfined_shell.run_command(&line, &directory).await,
        Some(Step::Edits(edits)) => edits.iter().try_for_each(FileEdit::apply).map(|()| (String::new(), 0)),
    };
    let (output, exit_code) = result.unwrap_or_else(|error| (error.to_string(), 1));
    Decision::Performed(StepResult { output, exit_code, description })
}

fn is_possible_in_sandbox(step: &Step, turn: &Turn) -> bool {
    let is_writable = |path: &Path| {
        turn.confinement
            .get_policy()
            .is_some_and(|policy| policy.get_access(path) == crew_sandbox::PathAccess::Writable)
    };
    let is_possible = |edit: &FileEdit| {
        is_writable(&edit.path) && !matches!(&edit.change, FileChange::MoveTo(destination) if !is_writable(destination))
    };
    matches!(step, Step::Edits(edits) if edits.iter().all(is_possible))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply_to(content: &str, change: FileChange) -> io::Result<String> {
        let directory = tempfile::tempdir()?;
        let path = real_path(directory.path()).join("file");
        fs_err::write(&path, content)?;
        FileEdit { path: path.clone(), change }.apply()?;
        fs_err::read_to_string(path)
    }

    #[test]
    fn a_replacement_must_be_unique_unless_it_is_for_all() {
        let replace = |replace_all| FileChange::Replace { old_text: "a".into(), new_text: "b".into(), replace_all };
        assert_eq!(apply_to("a-", replace(false)).unwrap(), "b-");
        assert_eq!(apply_to("a-a", replace(true)).unwrap(), "b-b");
        assert!(apply_to("a-a", replace(false)).is_err());
        assert!(apply_to("-", replace(true)).is_err());
    }

    #[test]
    fn hunks_apply_only_to_matching_content() {
        let patch = || FileChange::Patch("@@ -1,2 +1,2 @@\n a\n-b\n+c\n".to_owned());
        assert_eq!(apply_to("a\nb\n", patch()).unwrap(), "a\nc\n");
        assert!(apply_to("a\nx\n", patch()).is_err());
    }

    #[test]
    #[cfg(unix)]
    fn a_path_that_became_a_symlink_after_the_question_is_not_written() {
        let directory = tempfile::tempdir().unwrap();
        let (path, target) = (real_path(directory.path()).join("file"), directory.path().join("target"));
        fs_err::os::unix::fs::symlink(&target, &path).unwrap();
        assert!(FileEdit { path, change: FileChange::Write("x".into()) }.apply().is_err());
        assert!(!target.exists());
    }
}
