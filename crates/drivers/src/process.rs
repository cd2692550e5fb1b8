//! The one way that an agent is started: under a keeper, with exactly the job's environment, on pipes.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crew_core::redaction::{RedactedTail, Redactor};
use crew_core::{Environment, ErrorKind, Failure};
use crew_sandbox::Confinement;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio::sync::{Mutex, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::lines::Pipes;
use crate::pacing::Crowd;
use crate::{Launch, MAX_LINE_BYTES};

const STDERR_TAIL_BYTES: usize = 2048;

/// How long an agent may take to start and open a session.
const START_LIMIT: Duration = Duration::from_secs(90);

/// A process's exit code, and how it ended with the last of what it wrote to standard error.
type Exit = watch::Receiver<Option<(i32, String)>>;

/// Starts the processes of one runtime, and ends them all.
#[derive(Clone, Debug)]
pub struct Spawner {
    crew: PathBuf,
    stderr_bytes: usize,
    crowd: Crowd,
    /// Each keeper, with what ends it.
    started: Rc<RefCell<Vec<(u32, CancellationToken, Exit)>>>,
}

/// A running agent. Dropping it ends the agent's whole tree.
#[derive(Debug)]
pub(crate) struct Process {
    name: String,
    /// Keeps the sandbox's files for as long as the process runs.
    confinement: Confinement,
    end: CancellationToken,
    exit: Exit,
    _ends_on_drop: DropGuard,
}

impl Spawner {
    /// `crew` is the path of this program, which is its own keeper.
    pub fn new(crew: PathBuf) -> Self {
        Self { crew, stderr_bytes: STDERR_TAIL_BYTES, crowd: Crowd::default(), started: Rc::default() }
    }

    /// The more jobs are running, the less often a streaming agent is read.
    pub fn pace_for(&self, running_jobs: u32) {
        self.crowd.store(running_jobs, Ordering::Relaxed);
    }

    /// For a report that may come on standard error, which a failure then quotes up to this length.
    pub(crate) fn keeping_stderr(&self, stderr_bytes: usize) -> Self {
        Self { stderr_bytes, ..self.clone() }
    }

    /// Starts the worker's program, with `arguments` after those of its roster entry.
    pub(crate) fn spawn(
        &self,
        launch: &Launch,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        environment: &Environment,
        cwd: &Path,
        confinement: &Confinement,
    ) -> Result<(Process, Pipes), Failure> {
        let mut command_line = confinement.get_launcher();
        command_line.push(launch.program.clone().into());
        command_line.extend(launch.arguments().iter().map(OsString::from));
        command_line.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self.spawn_command(&launch.name, &command_line, environment, cwd, confinement)
    }

    /// Starts `command_line`, which is a program and its arguments. `name` is for error messages.
    pub(crate) fn spawn_command(
        &self,
        name: &str,
        command_line: &[OsString],
        environment: &Environment,
        cwd: &Path,
        confinement: &Confinement,
    ) -> Result<(Process, Pipes), Failure> {
        let is_passed = |(name, value): &(&str, &str)| {
            confinement.get_policy().is_none_or(|policy| !policy.is_withheld(name, value))
        };
        let mut command = crew_platform::keeper(&self.crew);
        command.args(command_line).current_dir(cwd);
        command.env_clear().envs(environment.iter().filter(is_passed)).env("PWD", cwd);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        crew_platform::in_own_group(&mut command);
        let cannot_start = |error| Failure::new(ErrorKind::Crashed, format!("cannot start {name}: {error}"));
        let mut child = tokio::process::Command::from(command).spawn().map_err(cannot_start)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(io::ErrorKind::BrokenPipe.into()));
        };

        let keeper = child.id().unwrap_or_default();
        let (end, (exited, exit)) = (CancellationToken::new(), watch::channel(None));
        let tail = RedactedTail::new(Redactor::from_environment(environment), self.stderr_bytes);
        tokio::task::spawn_local(supervise(child, stderr, tail, end.clone(), exited));
        let mut started = self.started.borrow_mut();
        started.retain(|(.., exit)| exit.borrow().is_none());
        started.push((keeper, end.clone(), exit.clone()));
        Ok((
            Process {
                name: name.to_owned(),
                confinement: confinement.clone(),
                end: end.clone(),
                exit,
                _ends_on_drop: end.drop_guard(),
            },
            Pipes { stdin, stdout, crowd: self.crowd.clone() },
        ))
    }

    /// Runs the worker's program to its end, for a short report such as its version. Returns its standard output.
    pub(crate) async fn output(
        &self,
        launch: &Launch,
        arguments: &[&str],
        environment: &Environment,
    ) -> Result<String, Failure> {
        let (process, Pipes { stdin, stdout, .. }) =
            self.spawn(launch, arguments, environment, &launch.folder, &Confinement::Unconfined)?;
        drop(stdin);
        let mut output = Vec::new();
        starting(&launch.name, async { Ok(stdout.take(MAX_LINE_BYTES as u64).read_to_end(&mut output).await?) })
            .await?;
        if output.is_empty() {
            Err(process.failure().await)
        } else {
            Ok(String::from_utf8_lossy(&output).trim().to_owned())
        }
    }

    /// Ends what the agent's commands have left running with no parent, and keeps the agent.
    pub fn end_orphans(&self) {
        for (keeper, ..) in self.started.borrow().iter().filter(|(.., exit)| exit.borrow().is_none()) {
            crew_platform::end_orphans(*keeper);
        }
    }

    /// Returns when no process of this runtime is left.
    pub async fn end_all(&self) {
        let started = self.started.take();
        for (_, end, _) in &started {
            end.cancel();
        }
        for (.., mut exit) in started {
            _ = exit.wait_for(Option::is_some).await;
        }
    }
}

async fn supervise(
    mut keeper: Child,
    mut stderr: ChildStderr,
    mut tail: RedactedTail,
    end: CancellationToken,
    exited: watch::Sender<Option<(i32, String)>>,
) {
    let pid = keeper.id().unwrap_or_default();
    let read_tail = async {
        let mut chunk = vec![0; 8192];
        while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
            tail.push_chunk(&chunk[..count]);
        }
    };
    let wait = async {
        if end.run_until_cancelled(keeper.wait()).await.is_none() {
            crew_platform::dismiss_keeper(pid);
        }
        let status = keeper.wait().await;
        crew_platform::sweep_after_keeper(pid);
        status
    };
    let status = match futures::future::select(Box::pin(read_tail), Box::pin(wait)).await {
        futures::future::Either::Left(((), wait)) => wait.await,
        futures::future::Either::Right((status, read_tail)) => {
            // The pipe closes at once, unless the keeper was killed and a stray process holds it.
            _ = tokio::time::timeout(Duration::from_millis(200), read_tail).await;
            status
        }
    };
    let exit_code = status.ok().and_then(|status| status.code());
    let how = match exit_code {
        Some(code @ 129..=192) if cfg!(unix) => format!("was ended by signal {}", code - 128),
        Some(code) => format!("exited with code {code}"),
        None => "was killed".to_owned(),
    };
    let tail = tail.into_text();
    let description = if tail.trim().is_empty() { how } else { format!("{how}:\n{}", tail.trim()) };
    exited.send_replace(Some((exit_code.unwrap_or(-1), description)));
}

impl Process {
    pub(crate) fn is_running(&self) -> bool {
        self.exit.borrow().is_none() && !self.end.is_cancelled()
    }

    /// Waits for its end, and says what that was unless it was good.
    pub(crate) async fn success(self) -> Result<(), String> {
        let (exit_code, description) = self.wait_for_exit().await;
        if exit_code == 0 { Ok(()) } else { Err(description) }
    }

    pub(crate) async fn wait_for_exit(&self) -> (i32, String) {
        self.exit
            .clone()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|exit| exit.clone())
            .unwrap_or((-1, String::new()))
    }

    /// For an agent whose output has ended or broken: ends what is left of it, and says what happened.
    pub(crate) async fn failure(&self) -> Failure {
        let mut exit = self.exit.clone();
        // An agent that is exiting closes its pipes first, and its own exit code tells more than a signal of ours.
        _ = tokio::time::timeout(Duration::from_millis(300), exit.wait_for(Option::is_some)).await;
        self.end.cancel();
        let (_, how) = self.wait_for_exit().await;
        let name = &self.name;
        let failure = Failure::new(ErrorKind::Crashed, format!("{name} {how}"));
        // The denied access in stderr may be unrelated to the exit, so the remedy names both causes.
        if self.confinement.is_sandboxed() && crate::blocked::by_sandbox(&how) {
            return failure.remedy(format!(
                "Continue the job to try again. If it needs that path, add it to `workers.{name}.state_paths` or \
                 `sandbox.allow_read`."
            ));
        }
        failure.remedy(format!(
            "Continue the job to try again. If it does not start at all, check `workers.{name}.command`."
        ))
    }
}

/// Gives a step of an agent's start a limit, so that a silent agent fails the job long before its deadline.
pub(crate) async fn starting<T>(name: &str, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(START_LIMIT, step).await.unwrap_or_else(|_| {
        let cause = format!("{name} did not answer within {} seconds of its start", START_LIMIT.as_secs());
        Err(Failure::new(ErrorKind::Crashed, cause)
            .remedy(format!("Check that `workers.{name}.command` starts its server mode.")))
    })
}

/// An agent that is kept between turns.
pub(crate) struct Warm<T>(Mutex<Option<Rc<T>>>);

impl<T> Default for Warm<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Warm<T> {
    /// The agent, started now unless there is one that `serves`. Turns that arrive meanwhile wait for the same one.
    pub(crate) async fn get(
        &self,
        serves: impl FnOnce(&T) -> bool,
        start: impl Future<Output = Result<T, Failure>>,
    ) -> Result<Rc<T>, Failure> {
        let mut slot = self.0.lock().await;
        let agent = match slot.take().filter(|agent| serves(agent)) {
            Some(agent) => agent,
            None => Rc::new(start.await?),
        };
        Ok(slot.insert(agent).clone())
    }
}
