//! The commands that crew itself runs for a job, at the job's level: a worktree's setup, and the check.

use std::path::{Component, Path};
use std::time::Duration;

use crew_core::{Access, Answer, Answerer, Check, Ending, ErrorKind, EventKind, Failure, Question, Status, StopCause};
use crew_sandbox::Confinement;
use crew_workspace::{Cancel, ShellCommand};
use tokio::sync::oneshot;

use super::Attempt;
use super::confinement::add_sandbox_hints;
use super::folder::Folder;
use crate::protocol::{Input, Report};
use crate::questions::Questions;
use crate::worktrees::blocking;

/// Why a command gave no verdict.
enum Unfinished {
    /// With what it had printed, if it had begun.
    Stopped(StopCause, Option<Check>),
    NotRun(Failure),
}

impl Attempt {
    pub(super) async fn set_up(&mut self, folder: &Folder, command: String) -> Result<(), Box<Ending>> {
        Err(Box::new(match self.execute(folder, command).await {
            Ok((check, _)) if check.passed => return Ok(()),
            Ok((check, confinement)) => {
                let cause = format!("The worktree's setup, `{}`, failed:\n{}", check.command, check.tail);
                let failure =
                    Failure::new(ErrorKind::Other, cause).remedy("Mend it, or change the `worktree_setup` setting.");
                let mut ending = Ending::failed(failure);
                add_sandbox_hints(&mut ending, &confinement, &self.assignment.claim.environment, &check.tail);
                ending
            }
            Err(Unfinished::Stopped(cause, _)) => Ending::stopped(cause),
            Err(Unfinished::NotRun(failure)) => Ending::failed(failure),
        }))
    }

    /// A check that does not pass overrules whatever the worker claims.
    pub(super) async fn verify(&mut self, folder: &Folder, command: String, ending: &mut Ending) {
        let (verdict, check) = match self.execute(folder, command).await {
            Ok((check, _)) if check.passed => return ending.check = Some(check),
            Ok((check, confinement)) => {
                let mut verdict = Ending::new(Status::Failed, "verify", Some(failure_of(&check, &folder.path)));
                add_sandbox_hints(&mut verdict, &confinement, &self.assignment.claim.environment, &check.tail);
                (verdict, Some(check))
            }
            Err(Unfinished::Stopped(cause, check)) => (Ending::stopped(cause), check),
            Err(Unfinished::NotRun(failure)) => (Ending::failed(failure), None),
        };
        (ending.status, ending.stop_reason, ending.failure) = (verdict.status, verdict.stop_reason, verdict.failure);
        ending.check = check;
    }

    async fn execute(&mut self, folder: &Folder, command: String) -> Result<(Check, Confinement), Unfinished> {
        self.reporter.report(EventKind::Command { command: command.clone() });
        let mut confined = None;
        if self.assignment.plan.access < Access::Full {
            let (sandbox, cache) = self.confine_command(folder).await.map_err(Unfinished::NotRun)?;
            if let Confinement::Unavailable { reason, .. } = &sandbox.confinement {
                self.ask_person(format!(
                    "Run `{command}` outside any sandbox? There is no sandbox to confine it: {reason}"
                ))
                .await?;
            } else {
                confined = Some((sandbox, cache));
            }
        }
        let (sandbox, cache) = confined.unzip();
        let confinement = sandbox.as_ref().map_or_default(|sandbox| sandbox.confinement.clone());
        let (launcher, variables) = (confinement.get_launcher(), cache.unwrap_or_default().variables);
        let (cancel, folder) = (Cancel::new(), folder.clone());
        let (line, cancelled, keeper) = (command.clone(), cancel.clone(), self.runner.build.path.clone());
        let mut running = std::pin::pin!(blocking(move || {
            // The job's own deadline ends it sooner.
            let timeout = Duration::from_secs(2 * crew_core::MAX_TIMEOUT_SECONDS);
            folder.workspaces.run(
                &ShellCommand {
                    line: &line,
                    directory: &folder.path,
                    launcher: &launcher,
                    variables: &variables,
                    timeout,
                    keeper: &keeper,
                },
                &cancelled,
            )
        }));
        let mut stopped = None;
        let outcome = loop {
            tokio::select! {
                outcome = &mut running => break outcome,
                cause = self.stop.comes(), if stopped.is_none() => {
                    stopped = Some(cause);
                    cancel.cancel();
                }
                Some((ticket, _)) = self.inputs.recv() => self.runner.journal.add(Report::Taken { ticket, taken: false }),
            }
        };
        self.report_violations(sandbox.map_or_default(|mut sandbox| sandbox.monitor.revert_changes()));
        let outcome = outcome.map_err(|cause| {
            Unfinished::NotRun(Failure::new(ErrorKind::Crashed, format!("`{command}` could not be run: {cause}")))
        })?;
        let check = Check { command, passed: outcome.passed(), exit_code: outcome.exit_code, tail: outcome.tail };
        match stopped {
            Some(cause) => Err(Unfinished::Stopped(cause, Some(check))),
            None => Ok((check, confinement)),
        }
    }

    async fn ask_person(&mut self, text: String) -> Result<(), Unfinished> {
        let mut questions = Questions::new(Duration::from_secs(self.assignment.plan.question_timeout_seconds));
        let (reply, mut answer) = oneshot::channel();
        questions.add(
            Question { id: String::new(), text, options: Vec::new(), answered_by: Answerer::Person },
            reply,
            &mut self.reporter,
        );
        loop {
            tokio::select! {
                biased;
                answer = &mut answer => {
                    let denied = Failure::new(ErrorKind::Denied, "There is no sandbox for the command, and nobody allowed it to run without one");
                    let denied = denied.remedy("Install a sandbox, approve the command, or give the job full access.");
                    return if answer == Ok(Answer::Approve) { Ok(()) } else { Err(Unfinished::NotRun(denied)) };
                }
                cause = self.stop.comes() => return Err(Unfinished::Stopped(cause, None)),
                () = questions.lapse() => questions.decline(&mut self.reporter),
                Some((ticket, input)) = self.inputs.recv() => {
                    let taken = match input {
                        Input::Answer { question, answer } => questions.answer(&question, answer, &mut self.reporter),
                        Input::Message(_) => false,
                    };
                    self.runner.journal.add(Report::Taken { ticket, taken });
                }
            }
        }
    }
}

fn failure_of(check: &Check, folder: &Path) -> Failure {
    let code = check.exit_code.map_or("no exit code".to_owned(), |code| format!("exit code {code}"));
    // These are a shell's codes for a command that it cannot execute, or cannot find.
    let could_start = !matches!(check.exit_code, Some(126 | 127));
    let what = if could_start { format!("failed with {code}") } else { format!("could not be run ({code})") };
    let failure = Failure::new(ErrorKind::Verify, format!("The check `{}` {what}", check.command));
    if could_start || misses_a_file_in(folder, &check.tail) {
        failure.remedy("Its output is in the receipt. Continue the job to have the worker mend it.")
    } else {
        Failure {
            is_final: true,
            ..failure.remedy("Its output is in the receipt. Correct the command, or install what it needs.")
        }
    }
}

/// Whether the shell's last complaint, such as `sh: 1: ./test.sh: not found`, is of a file that a worker could supply.
fn misses_a_file_in(folder: &Path, output: &str) -> bool {
    let complaint = output.lines().rev().find_map(|line| {
        let (subject, reason) = line.rsplit_once(": ")?;
        let (speaker, name) = subject.rsplit_once(": ")?;
        // A bare name was looked for on PATH, unless it was given to a shell as a script.
        let is_script =
            reason.starts_with("No such file") && speaker.ends_with("sh") || name.starts_with("cannot open ");
        let is_complaint =
            ["not found", "No such file", "Permission denied"].iter().any(|words| reason.contains(words));
        is_complaint.then(|| (Path::new(name.trim_start_matches("cannot open ")), is_script || name.contains('/')))
    });
    complaint.is_some_and(|(path, is_path)| {
        is_path && folder.join(path).starts_with(folder) && path.components().all(|part| part != Component::ParentDir)
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_in_the_folder_is_the_workers_to_supply() {
        for (output, expected) in [
            ("/bin/sh: 1: pytset: not found", false),
            ("/bin/sh: line 1: pytset: command not found", false),
            ("/usr/bin/env: 'python': No such file or directory", false),
            ("/bin/sh: 1: /opt/check: not found", false),
            ("/bin/sh: 1: ../check: not found", false),
            ("", false),
            ("/bin/sh: 1: ./check: Permission denied", true),
            ("sh: 1: /project/bin/check: not found\nnpm error code 127", true),
            ("bash: check.sh: No such file or directory", true),
            ("sh: 0: cannot open check.sh: No such file", true),
        ] {
            assert_eq!(misses_a_file_in(Path::new("/project"), output), expected, "{output}");
        }
    }
}
