//! One attempt at a job, from its folder to its ending.

mod command;
mod confinement;
mod folder;
mod images;
mod turn;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use crew_core::{Ability, CREDENTIAL_VARIABLE, Ending, EventKind, Status, StopCause};
use crew_drivers::{Outcome, Resume, Sharing, Showing, ToolServer, Turn, UnconfinedShell};
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use self::confinement::ActiveSandbox;
use self::folder::Folder;
pub(crate) use self::folder::change;
use crate::protocol::{Assignment, Input, Report};
use crate::reporter::Reporter;
use crate::runner::Runner;

/// What the daemon can say to an attempt that has begun.
pub(crate) struct Orders {
    pub(crate) stop: watch::Receiver<Option<StopCause>>,
    pub(crate) inputs: mpsc::Receiver<(u64, Input)>,
    pub(crate) has_guests: Rc<Cell<bool>>,
}

struct Attempt {
    runner: Rc<Runner>,
    assignment: Assignment,
    reporter: Reporter,
    inputs: mpsc::Receiver<(u64, Input)>,
    stop: Stop,
    has_guests: Rc<Cell<bool>>,
    /// The vendor's session, once the driver has named it.
    session: Option<String>,
    has_used_tools: bool,
    /// The agent's sandbox. `None` at full access.
    sandbox: Option<ActiveSandbox>,
    /// Messages that the agent could not take mid-turn.
    deferred: Vec<String>,
}

/// Everything that stops an attempt early.
#[derive(Clone)]
struct Stop {
    ordered: watch::Receiver<Option<StopCause>>,
    deadline: Instant,
}

impl Stop {
    async fn comes(&mut self) -> StopCause {
        let ordered = tokio::time::timeout_at(self.deadline, self.ordered.wait_for(Option::is_some)).await;
        ordered.map_or(StopCause::Deadline, |cause| cause.ok().and_then(|cause| *cause).unwrap_or(StopCause::Cancelled))
    }
}

pub(crate) async fn run(runner: Rc<Runner>, assignment: Assignment, orders: Orders) {
    let mut secrets = assignment.launch.environment.clone();
    secrets.set(CREDENTIAL_VARIABLE, &assignment.claim.credential);
    let reporter = Reporter::new(runner.journal.clone(), assignment.claim.job.clone(), assignment.first_seq, &secrets);
    let time_left = Duration::try_from(assignment.deadline.duration_since(Timestamp::now())).unwrap_or_default();
    let stop = Stop { ordered: orders.stop, deadline: Instant::now() + time_left };
    let mut attempt = Attempt {
        runner,
        assignment,
        reporter,
        inputs: orders.inputs,
        stop,
        has_guests: orders.has_guests,
        session: None,
        has_used_tools: false,
        sandbox: None,
        deferred: Vec::new(),
    };

    let ending = attempt.work().await;
    attempt.refuse_inputs();
    for text in std::mem::take(&mut attempt.deferred) {
        attempt.reporter.report(EventKind::Undelivered { text });
    }
    if ending.answer.as_ref().is_some_and(|answer| attempt.reporter.would_redact(answer)) {
        let text = "The answer held a credential, which is shown as [redacted].".to_owned();
        attempt.reporter.report(EventKind::Note { text });
    }
    attempt.reporter.report(EventKind::Ended(Box::new(ending)));
}

impl Attempt {
    async fn work(&mut self) -> Ending {
        if let Err(failure) = self.check_directory().await {
            return Ending::failed(failure);
        }
        let folder = match self.prepare().await {
            Ok(folder) => folder,
            Err(ending) => return *ending,
        };
        let mut turn = self.equip(self.first_turn(&folder)).await;
        let mut ending = match self.confine_agent(&folder).await {
            Ok(()) => {
                turn.access = self.assignment.plan.access;
                turn.confinement = self.sandbox.as_ref().map_or_default(|sandbox| sandbox.confinement.clone());
                self.open_conversation(turn).await
            }
            Err(failure) => Ending::failed(failure),
        };
        self.sandbox = None;
        // Before the check, so that what the check leaves behind is not taken for the worker's doing.
        let snapshot = self.measure(&folder, &mut ending).await;
        if let Some(command) = self.assignment.plan.verify.clone().filter(|_| ending.status == Status::Done) {
            self.verify_without_trace(&folder, command, snapshot, &mut ending).await;
        }
        self.release(folder).await;
        ending
    }

    fn first_turn(&self, folder: &Folder) -> Turn {
        let Assignment { claim, plan, prompt, instructions, resume, fork, .. } = &self.assignment;
        let tools = plan.can_delegate.then(|| ToolServer {
            name: "dsh-crew".to_owned(),
            program: self.runner.build.path.clone(),
            arguments: ["mcp", "--tools", "workers,library"].map(str::to_owned).into(),
            variables: vec![
                (crew_api::Home::VARIABLE.to_owned(), self.runner.home.folder().to_string_lossy().into_owned()),
                (CREDENTIAL_VARIABLE.to_owned(), claim.credential.clone()),
            ],
        });
        Turn {
            job: claim.job.clone(),
            prompt: prompt.clone(),
            target: plan.target.clone(),
            cwd: folder.path.clone(),
            access: plan.access,
            confinement: crew_sandbox::Confinement::Unconfined,
            unconfined_shell: UnconfinedShell {
                spawner: self.runner.spawner.clone(),
                environment: self.assignment.launch.environment.clone(),
            },
            may_run_unconfined: plan.may_run_unconfined,
            writable_paths: plan.writable_paths.clone(),
            package_cache: folder.package_cache.clone().filter(|_| plan.access == crew_core::Access::Workspace),
            outer_git_dir: crew_workspace::outer_git_dir(&folder.path),
            resume: resume.clone(),
            fork: fork.clone(),
            instructions: instructions.clone(),
            withheld: match plan.image_work {
                Some(_) => Ability::ALL.to_vec(),
                None => plan.persona.iter().flat_map(|persona| persona.withheld.clone()).collect(),
            },
            images: Vec::new(),
            image_work: plan.image_work,
            skills: None,
            credential: claim.credential.clone(),
            tools,
            showing: self.showing(),
        }
    }

    fn showing(&self) -> Showing {
        let Assignment { plan, title, .. } = &self.assignment;
        if plan.image_work.is_some() {
            return Showing::default();
        }
        let preset = plan.hub.as_ref().and_then(|terms| terms.preset(&plan.target));
        Showing {
            preset: preset.map(|(key, preset)| (key, preset.to_owned())),
            title: title.clone(),
            // DSH groups by the folder itself, and a worktree is soon gone.
            grouped: plan.isolation.is_none(),
        }
    }

    /// Adds the skills, and puts into the prompt what the agent has no other place for.
    async fn equip(&mut self, mut turn: Turn) -> Turn {
        let Assignment { launch, plan, .. } = &self.assignment;
        if !launch.natives().instructions {
            turn.put_instructions_in_prompt();
        }
        if plan.image_work.is_some() {
            return turn;
        }
        let (launch, crew_folder, cwd) = (launch.clone(), self.runner.home.folder().to_owned(), plan.cwd.clone());
        let stocked = tokio::task::spawn_blocking(move || launch.shelf(&crew_folder, &cwd)).await;
        match stocked.unwrap_or_else(|error| Err(error.into())) {
            Ok(skills) => turn.skills = skills,
            Err(error) => self.reporter.report(EventKind::Note { text: format!("The worker has no skills: {error}.") }),
        }
        turn
    }

    /// The first turn, and one more whenever messages are left over from the last.
    async fn converse(&mut self, mut turn: Turn) -> Ending {
        loop {
            let ending = self.take_turn(&turn).await;
            self.end_leftovers(&ending).await;
            self.check_protected_paths();
            let Some(session) =
                self.session.clone().filter(|_| ending.status == Status::Done && !self.deferred.is_empty())
            else {
                return ending;
            };
            turn.images.clear();
            turn.prompt = std::mem::take(&mut self.deferred).join("\n\n");
            (turn.resume, turn.fork) = (Some(Resume { session, access: turn.access }), None);
        }
    }

    /// What a turn has started ends with it, before its changes are measured and its lock is released.
    async fn end_leftovers(&mut self, ending: &Ending) {
        let was_stopped = matches!(ending.stop_reason.as_str(), "cancelled" | "lease_expired" | "timeout" | "budget");
        match self.assignment.launch.sharing() {
            Sharing::Conversation if was_stopped => self.runner.tear_down().await,
            Sharing::Conversation => self.runner.spawner.end_orphans(),
            Sharing::Shared if self.has_used_tools => {
                let mark = format!("{CREDENTIAL_VARIABLE}={}", self.assignment.claim.credential);
                // DSH Web has no keeper, so what escapes from it has left its tree.
                let below = self.assignment.launch.hub.is_none().then(std::process::id);
                _ = tokio::task::spawn_blocking(move || crew_platform::end_processes_marked(&mark, below)).await;
            }
            Sharing::Shared => {}
        }
    }

    fn refuse_inputs(&mut self) {
        self.inputs.close();
        while let Ok((ticket, _)) = self.inputs.try_recv() {
            self.runner.journal.add(Report::Taken { ticket, taken: false });
        }
    }
}

fn ending_of(outcome: Outcome) -> Ending {
    let status = outcome.failure.as_ref().map_or(Status::Done, |failure| failure.ends_as.unwrap_or(Status::Failed));
    Ending { answer: outcome.answer, ..Ending::new(status, &outcome.stop_reason, outcome.failure) }
}
