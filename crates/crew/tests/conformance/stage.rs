//! A world with `crew` and one subject in it, and the few moves that all scenarios make.

use std::marker::PhantomData;
use std::ops::Deref;
use std::path::PathBuf;

use crew_testkit::{Crew, Finished, Step, World, run_with_input};
use serde_json::Value;

use crate::subject::{Chore, Subject};

pub(crate) struct Stage<'a, S> {
    crew: Caller<'a>,
    subject: PhantomData<S>,
}

/// The command line, giving its jobs to one worker.
pub(crate) struct Caller<'a> {
    crew: Crew<'a>,
    to: &'static str,
}

/// A job as `--json` prints it.
#[derive(Clone)]
pub(crate) struct Job(Value);

impl<'a, S: Subject> Stage<'a, S> {
    pub(crate) fn set(world: &'a World) -> Self {
        let crew = Caller::new(world, S::TO);
        world.write("README.md", "A project.\n");
        world.commit_all();
        S::install(world);
        Self { crew, subject: PhantomData }
    }

    pub(crate) fn worker() -> &'static str {
        S::TO.split(':').next().unwrap()
    }

    /// The call with which the subject gets a chore done.
    pub(crate) fn chore(chore: Chore, command: &str) -> Step {
        if S::UNASKED.contains(&chore) { S::shell(command) } else { S::escalate(command).expect("a way to ask") }
    }

    /// Runs `scenarios` and checks that they left the user's settings alone.
    pub(crate) fn keeping_settings(&self, scenarios: impl FnOnce()) {
        let settings = || S::SETTINGS.iter().map(|file| fs_err::read_to_string(self.home.join(file)).ok());
        let before: Vec<_> = settings().collect();
        scenarios();
        assert_eq!(settings().collect::<Vec<_>>(), before, "the user's settings were changed");
    }
}

impl<'a, S> Deref for Stage<'a, S> {
    type Target = Caller<'a>;

    fn deref(&self) -> &Caller<'a> {
        &self.crew
    }
}

impl<'a> Caller<'a> {
    pub(crate) fn new(world: &'a World, to: &'static str) -> Self {
        Self { crew: Crew::new(world, env!("CARGO_BIN_EXE_crew")), to }
    }

    pub(crate) fn crew(&self, arguments: &[&str]) -> Finished {
        self.cli(&[&["--json"], arguments].concat())
    }

    /// Starts a job, and returns at once.
    pub(crate) fn start(&self, task: &str, options: &[&str]) -> Job {
        self.dispatch(&["run", "--to", self.to], task, options)
    }

    /// Starts the turn that follows `job`, and returns at once.
    pub(crate) fn follow(&self, job: &Job, task: &str, options: &[&str]) -> Job {
        self.dispatch(&["continue", job.id()], task, options)
    }

    fn dispatch(&self, command: &[&str], task: &str, options: &[&str]) -> Job {
        let mut crew = self.command("crew");
        Job(run_with_input(crew.args(command).args(options).args(["--json", "--detach", "-"]), task).success().json())
    }

    /// Waits until the job has ended or needs input.
    pub(crate) fn wait(&self, job: &Job) -> Job {
        Job(self.crew.wait(job.id()))
    }

    /// Waits for a job that must succeed without a question.
    #[track_caller]
    pub(crate) fn done(&self, job: &Job) -> Job {
        self.wait(job).is("done")
    }

    /// Gives every permission request the same verdict, `approve` or `deny`. Returns the ended job and the requests.
    #[track_caller]
    pub(crate) fn settle(&self, job: &Job, verdict: &str) -> (Job, Vec<String>) {
        let mut asked = Vec::new();
        loop {
            let job = self.wait(job);
            if job["status"] != "needs_input" {
                return (job, asked);
            }
            assert_eq!(job["question"]["answered_by"], "person", "{job}");
            asked.push(job["question"]["text"].as_str().unwrap().to_owned());
            self.crew(&[verdict, job.id()]).success();
        }
    }

    /// Follows `job` with a turn whose answer is cut at the token limit.
    #[track_caller]
    pub(crate) fn reports_the_token_limit(&self, job: &Job) {
        self.model.script("limit", vec![Step::text("Half an ans").at_token_limit(); 8]);
        let job = self.wait(&self.follow(job, "@@limit", &[])).is("failed");
        assert_eq!(job["error_kind"], "model", "{job}");
        crew_testkit::assert_says(job.error(), &["reached its limit", "Continue the job"]);
    }

    /// A new folder outside the project, the home and the temporary folder.
    pub(crate) fn new_folder(&self, name: &str) -> PathBuf {
        self.write(self.root.join(name).join("README.md"), "A folder.\n").parent().unwrap().to_owned()
    }
}

impl<'a> Deref for Caller<'a> {
    type Target = Crew<'a>;

    fn deref(&self) -> &Crew<'a> {
        &self.crew
    }
}

impl Job {
    pub(crate) fn id(&self) -> &str {
        self["id"].as_str().unwrap_or_else(|| panic!("not a job: {self}"))
    }

    #[track_caller]
    pub(crate) fn is(self, status: &str) -> Self {
        assert_eq!(self["status"], status, "{self}");
        self
    }

    pub(crate) fn error(&self) -> &str {
        self["error"].as_str().unwrap_or_default()
    }

    /// The refused steps in the receipt, one to a line.
    pub(crate) fn denied(&self) -> String {
        let steps = self["receipt"]["denied"].as_array().into_iter().flatten().filter_map(Value::as_str);
        steps.collect::<Vec<_>>().join("\n")
    }
}

impl Deref for Job {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl std::fmt::Display for Job {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}
