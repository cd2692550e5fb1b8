//! Finding a worker's program, and deciding which jobs may share one running copy of it.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crew_core::{Driver, Environment, JobId, Refusal, Worker};
use crew_library::{Library, Shelf};
use crew_sandbox::AgentNeeds;
use serde::{Deserialize, Serialize};

use crate::{Runtime, SandboxScope, Spawner, descriptors, profile};

/// Everything that a runner needs to start one worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The roster name.
    pub name: String,
    pub worker: Worker,
    pub driver: Driver,
    /// `worker.command[0]`, as found. Empty for a worker that is reached over the network.
    pub program: PathBuf,
    /// The job's environment, with the worker's own variables over it.
    pub environment: Environment,
    /// A private folder for the drivers' own files. Confined workers cannot write there.
    pub folder: PathBuf,
    /// The socket of the DSH Web that runs the jobs, in place of a process of the runner's own.
    pub hub: Option<PathBuf>,
}

/// Which jobs one runtime may serve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    /// Any number at once, each in a session with its own folder and access.
    Shared,
    /// The turns of one conversation, while its folder and access stay the same.
    Conversation,
}

/// What an agent does by means of its own.
#[derive(Clone, Copy, Debug)]
pub struct Natives {
    /// It takes a persona's body apart from the prompt.
    pub instructions: bool,
    /// It copies a session.
    pub fork: bool,
    pub(crate) skills: Skills,
}

/// How an agent can be pointed at more skills than it finds by itself.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Skills {
    Never,
    PerJob,
    /// Only for all jobs at once, so a project's cannot be among them.
    PerRuntime,
}

impl Natives {
    pub(crate) const NONE: Self = Self { instructions: false, fork: false, skills: Skills::Never };
    pub(crate) const ALL: Self = Self { instructions: true, fork: true, skills: Skills::PerJob };
}

/// What the rest of crew needs to know of a driver.
pub(crate) struct Profile {
    pub(crate) sharing: Sharing,
    pub(crate) natives: Natives,
    pub(crate) open: fn(Launch, Spawner) -> Rc<dyn Runtime>,
    /// Gives [`Launch::program`], or says why the worker is not there. It must be quick and start nothing.
    pub(crate) find: fn(&Launch) -> Result<PathBuf, Refusal>,
    /// Files that the agent reads only at its start, so that a change to one needs a new runtime.
    pub(crate) read_at_start: fn(&Environment) -> Vec<PathBuf>,
    /// See [`crate::recover`].
    pub(crate) recover: fn(&Path, &[JobId]),
    pub(crate) sandbox_scope: SandboxScope,
    /// See [`Launch::requires_sandbox`].
    pub(crate) requires_sandbox: bool,
    /// What the agent's process needs in crew's sandbox.
    pub(crate) get_needs: fn(&Launch) -> AgentNeeds,
    /// Whether a turn may bring images.
    pub(crate) takes_images: bool,
    /// See [`Launch::unannounced_image`].
    pub(crate) unannounced_image: fn(&Environment, &str) -> Option<PathBuf>,
}

impl Profile {
    pub(crate) const fn new(sharing: Sharing, open: fn(Launch, Spawner) -> Rc<dyn Runtime>) -> Self {
        Self {
            sharing,
            natives: Natives::NONE,
            open,
            find: Launch::find_on_path,
            read_at_start: |_| Vec::new(),
            recover: |_, _| {},
            sandbox_scope: SandboxScope::Process,
            requires_sandbox: false,
            get_needs: descriptors::infer_needs,
            takes_images: false,
            unannounced_image: |_, _| None,
        }
    }
}

impl Launch {
    /// With a `hub`, the worker's program need not be installed.
    pub fn locate(
        name: &str,
        worker: &Worker,
        mut environment: Environment,
        folder: &Path,
        hub: Option<PathBuf>,
    ) -> Result<Self, Refusal> {
        let driver = worker.driver.ok_or_else(|| Refusal::invalid(format!("`workers.{name}.driver` is not set")))?;
        for (variable, value) in &worker.env {
            environment.set(variable, value);
        }
        let (name, worker, folder) = (name.to_owned(), worker.clone(), folder.to_owned());
        let launch = Self { name, worker, driver, program: PathBuf::new(), environment, folder, hub };
        let found = (profile(driver).find)(&launch);
        Ok(Self { program: if launch.hub.is_some() { found.unwrap_or_default() } else { found? }, ..launch })
    }

    /// Looks for the roster's command as the caller's shell would.
    pub(crate) fn find_on_path(&self) -> Result<PathBuf, Refusal> {
        let name = &self.name;
        let Some(command) = self.worker.command.first() else {
            return Err(Refusal::invalid(format!(
                "`workers.{name}.command` is empty. Give the program and its arguments."
            )));
        };
        find_program(command, &self.environment).ok_or_else(|| {
            let remedy = format!("Install it, or give its path in `workers.{name}.command`");
            let refusal =
                Refusal::unavailable(format!("{name} needs `{command}`, which is not on the PATH. {remedy}."));
            Refusal { missing: Some(command.clone()), ..refusal }
        })
    }

    pub fn sharing(&self) -> Sharing {
        profile(self.driver).sharing
    }

    /// Claude Code cannot tell what another provider's model takes, and some providers drop an image in silence.
    pub fn may_take_images(&self) -> bool {
        let is_unknown = self.driver == Driver::Claude && self.worker.url.is_some();
        profile(self.driver).takes_images && self.worker.takes_images.unwrap_or(!is_unknown)
    }

    /// The image that was made in this session, for an agent that does not report where it saves one.
    pub fn unannounced_image(&self, session: &str) -> Option<PathBuf> {
        (profile(self.driver).unannounced_image)(&self.environment, session)
    }

    pub fn natives(&self) -> Natives {
        profile(self.driver).natives
    }

    /// The skills for a job in `cwd`, if there are any and the agent can be given them.
    pub fn shelf(&self, crew_folder: &Path, cwd: &Path) -> std::io::Result<Option<Shelf>> {
        let library = Library::new(crew_folder, Some(&home(&self.environment)));
        let library = match self.natives().skills {
            // The plugin offers the library to every session of DSH Web.
            _ if self.hub.is_some() => return Ok(None),
            Skills::Never => return Ok(None),
            Skills::PerJob => library.with_project(cwd),
            Skills::PerRuntime => library,
        };
        library.shelf(&self.folder.join("skills"))
    }

    /// Equal for two launches when a runtime started for one serves the other just as well. It holds keys,
    /// so only a hash of it may be kept.
    pub fn identity(&self) -> String {
        let mut files = (profile(self.driver).read_at_start)(&self.environment);
        files.push(self.program.clone());
        let stamp = |file: &PathBuf| file.metadata().ok().map(|meta| (meta.len(), meta.modified().ok()));
        let stamps: Vec<_> = files.iter().map(|file| (file, stamp(file))).collect();
        format!("{:?}", (&self.name, &self.worker, &self.hub, stamps, self.environment.lasting().collect::<Vec<_>>()))
    }

    /// What follows the program in the roster's command.
    pub(crate) fn arguments(&self) -> &[String] {
        self.worker.command.get(1..).unwrap_or_default()
    }
}

/// The user's home folder, as the job's environment has it.
pub fn home(environment: &Environment) -> PathBuf {
    let named = environment.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
    named.map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default()
}

/// An agent's own folder: the one that `variable` names, or else `default` in the home folder.
pub(crate) fn agent_folder(environment: &Environment, variable: &str, default: &str) -> PathBuf {
    environment.get(variable).map_or_else(|| home(environment).join(default), PathBuf::from)
}

/// Relative entries of the PATH are passed over: they would find a program that a worker wrote in its workspace.
pub fn find_program(command: &str, environment: &Environment) -> Option<PathBuf> {
    let folders = std::env::split_paths(environment.get("PATH").unwrap_or_default()).filter(|path| path.is_absolute());
    let command = crew_platform::expand_home(command.as_ref(), Some(&home(environment)));
    which::which_in(command, std::env::join_paths(folders).ok(), home(environment)).ok()
}

/// Where a person can set a variable for their jobs, as part of a remedy.
pub(crate) fn key_places() -> String {
    let file = crew_api::Home::find().map_or_else(|_| ".env".into(), |home| home.keys_file());
    format!("in the environment or in {}", file.display())
}
