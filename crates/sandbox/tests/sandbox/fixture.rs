//! A home directory and a repository, and a sandbox around them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crew_core::settings::SandboxSettings;
use crew_core::{Access, Environment, SandboxKind};
use crew_sandbox::{AgentDescriptor, Backend, Confinement, PolicyError, ProtectedPathMonitor, SandboxPolicy};
use crew_workspace::{Cancel, Outcome, ShellCommand, Workspaces};

pub(crate) const BACKENDS: [SandboxKind; 2] = [SandboxKind::Bubblewrap, SandboxKind::Landlock];
const AGENTS: &[AgentDescriptor] =
    &[AgentDescriptor { name: "agent", state_directories: &["~/.agent"], config_paths: &[], variables: &["AGENT_*"] }];

pub(crate) struct Fixture {
    pub(crate) root: PathBuf,
    pub(crate) project: PathBuf,
    pub(crate) environment: Environment,
    pub(crate) settings: SandboxSettings,
    pub(crate) kind: SandboxKind,
    _directory: tempfile::TempDir,
}

impl Fixture {
    /// Outside the temporary directories, which are writable in a sandbox.
    pub(crate) fn new(kind: SandboxKind) -> Self {
        let candidates = [PathBuf::from(env!("CARGO_TARGET_TMPDIR")), std::env::home_dir().unwrap()];
        let is_temporary = |path: &Path| path.starts_with("/tmp") || path.starts_with("/var/tmp");
        Self::new_in(candidates.iter().find(|path| !is_temporary(path)).unwrap(), kind)
    }

    pub(crate) fn new_in(parent: &Path, kind: SandboxKind) -> Self {
        let directory = tempfile::tempdir_in(parent).unwrap();
        let root = directory.path().canonicalize().unwrap();
        let path = std::env::var("PATH").unwrap();
        let variables =
            [("PATH", path), ("HOME", root.join("home").display().to_string()), ("GIT_CONFIG_NOSYSTEM", "1".into())];
        let (project, environment) = (root.join("project"), variables.into_iter().collect());
        fs_err::create_dir(&project).unwrap();
        let fixture =
            Self { root, project, environment, settings: SandboxSettings::default(), kind, _directory: directory };
        fixture.run_unconfined(
            r"mkdir -p ~/.crew ../extra; printf '[user]\nname = Test\nemail = test@localhost\n' >~/.gitconfig; git init -q",
        );
        fixture
    }

    pub(crate) fn run_unconfined(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).env_clear().envs(self.environment.iter()).current_dir(&self.project);
        crew_testkit::run(&mut shell).success().stdout
    }

    pub(crate) fn open_workspaces(&self) -> Workspaces {
        Workspaces::new(&self.root.join("home/.crew/state"), self.environment.iter()).unwrap()
    }

    pub(crate) fn create_base_policy(&self) -> SandboxPolicy {
        let home = self.root.join("home");
        SandboxPolicy::new(&self.environment, &home, &home.join(".crew"), &self.settings, AGENTS)
    }

    pub(crate) fn create_policy(&self, access: Access) -> Result<SandboxPolicy, PolicyError> {
        let mut policy = self.create_base_policy();
        policy.add_workspace(&self.project, access, true)?;
        Ok(policy)
    }

    pub(crate) fn confine(&self, policy: SandboxPolicy) -> Confinement {
        let mut environment = self.environment.clone();
        if self.kind == SandboxKind::Landlock {
            environment.remove("PATH");
        }
        let backend = Backend::detect(&environment, &[]).unwrap();
        assert_eq!(backend.get_kind(), self.kind);
        let scratch_directory = self.root.join("home/.crew/sandboxes");
        Confinement::new(policy, Ok(backend), &crew_testkit::get_program_path("crew"), &scratch_directory).unwrap()
    }

    pub(crate) fn confine_at(&self, access: Access) -> Confinement {
        self.confine(self.create_policy(access).unwrap())
    }

    pub(crate) fn confine_with_placeholder(&self) -> Confinement {
        let mut policy = self.create_policy(Access::Workspace).unwrap();
        policy.add_placeholder(self.project.join(".claude"));
        self.confine(policy)
    }

    pub(crate) fn start_monitor(&self, confinement: &Confinement) -> ProtectedPathMonitor {
        ProtectedPathMonitor::new(confinement, self.root.join("quarantine"))
    }

    pub(crate) fn run(&self, confinement: &Confinement, line: &str) -> Outcome {
        self.run_with_variables(confinement, &[], line)
    }

    pub(crate) fn run_with_variables(
        &self,
        confinement: &Confinement,
        variables: &[(&'static str, PathBuf)],
        line: &str,
    ) -> Outcome {
        let (launcher, keeper) = (confinement.get_launcher(), crew_testkit::get_program_path("crew"));
        let command = ShellCommand {
            line,
            directory: &self.project,
            launcher: &launcher,
            variables,
            timeout: Duration::from_mins(3),
            keeper: &keeper,
        };
        self.open_workspaces().run(&command, &Cancel::new()).unwrap()
    }

    /// The base names of those `paths` that a confined command can append to.
    pub(crate) fn list_writable(&self, confinement: &Confinement, paths: &str) -> String {
        let line = format!("for f in {paths}; do if (echo x >>$f) 2>/dev/null; then basename $f; fi; done | xargs");
        self.run(confinement, &line).tail.trim().to_owned()
    }

    /// The contents of those `paths` that a confined command can read.
    pub(crate) fn read_files(&self, confinement: &Confinement, paths: &str) -> String {
        self.run(confinement, &format!("cat {paths} 2>/dev/null | xargs")).tail.trim().to_owned()
    }
}
