//! The sandboxes of an attempt: one for its agent, and one for each verify or setup command.

use std::path::{Path, PathBuf};

use crew_core::{Access, Ending, Environment, EventKind, Failure, Plan};
use crew_drivers::{Launch, SandboxScope, create_base_policy, create_unavailable_error};
use crew_sandbox::{Backend, Confinement, PolicyError, ProtectedPathMonitor, SandboxPolicy, Violation};
use crew_workspace::{PackageCache, name_some};

use super::Attempt;
use super::folder::Folder;

/// Phrases with which programs report a path that the sandbox hides.
const NOT_ACCESSIBLE: [&str; 6] =
    ["No such file", "Permission denied", "Operation not permitted", "ENOENT", "not exist", "not found"];

/// The inputs of a policy, owned so that a blocking task can use them.
#[derive(Clone)]
struct PolicySource {
    plan: Plan,
    environment: Environment,
    crew_directory: PathBuf,
    /// What a worker needs to call crew.
    client_paths: [PathBuf; 2],
}

impl PolicySource {
    fn create_policy(&self, workspace: &Path, can_commit: bool) -> Result<SandboxPolicy, PolicyError> {
        let mut policy = create_base_policy(&self.environment, &self.crew_directory, &self.plan.sandbox);
        policy.allow_reading(self.client_paths.clone());
        if self.plan.access == Access::Workspace {
            self.plan.writable_paths.iter().try_for_each(|path| policy.add_project_directory(path, true))?;
        }
        policy.add_workspace(workspace, self.plan.access, can_commit)?;
        Ok(policy)
    }
}

/// A sandbox with the monitor of its protected paths.
pub(super) struct ActiveSandbox {
    pub(super) confinement: Confinement,
    pub(super) monitor: ProtectedPathMonitor,
    /// The user has approved a step, whose result has not arrived.
    pub(super) has_approved_step: bool,
}

fn convert_error(error: impl std::fmt::Display) -> Failure {
    Failure { is_final: true, ..Failure::unconfinable(error.to_string()) }
}

async fn run_blocking<T: Send + 'static>(
    task: impl FnOnce() -> Result<T, PolicyError> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(task).await.map_err(convert_error)?.map_err(convert_error)
}

impl Attempt {
    fn get_policy_source(&self, environment: &Environment) -> PolicySource {
        PolicySource {
            plan: self.assignment.plan.clone(),
            environment: environment.clone(),
            crew_directory: self.runner.home.folder().to_owned(),
            client_paths: [self.runner.build.path.clone(), self.runner.home.public_directory()],
        }
    }

    fn needs_sandbox(&self) -> bool {
        self.assignment.plan.access < Access::Full
            && self.assignment.launch.get_sandbox_scope() != SandboxScope::Nothing
    }

    /// Rejects a job in a hidden directory, before a snapshot or a worktree copies its files.
    pub(super) async fn check_directory(&self) -> Result<(), Failure> {
        let source = self.get_policy_source(&self.assignment.claim.environment);
        let state = crew_platform::real_path(&self.runner.home.state());
        let in_own_directory = |cwd: &Path| {
            let relative = cwd.strip_prefix(state.join("workspaces/worktrees"));
            source.plan.image_work.is_some() || relative.is_ok_and(|relative| relative != Path::new(""))
        };
        if !self.needs_sandbox() || in_own_directory(&source.plan.cwd) {
            return Ok(());
        }
        run_blocking(move || {
            let mut policy = create_base_policy(&source.environment, &source.crew_directory, &source.plan.sandbox);
            policy.check_readable(&source.plan.cwd)?;
            let is_written = source.plan.access == Access::Workspace && source.plan.isolation.is_none();
            policy.allow_writing(if is_written { std::slice::from_ref(&source.plan.cwd) } else { &[] })
        })
        .await
    }

    /// Prepares the agent's sandbox, and reports it.
    pub(super) async fn confine_agent(&mut self, folder: &Folder) -> Result<(), Failure> {
        if !self.needs_sandbox() {
            return Ok(());
        }
        let launch: Launch = self.assignment.launch.clone();
        let (cache, plan) = (folder.package_cache.clone(), &self.assignment.plan);
        // A Claude Code host saves the user's permission choices in this directory, and a worker would create it.
        let is_host_directory = plan.source == "claude-code" && plan.isolation.is_none();
        let needs_placeholder =
            plan.access == Access::Workspace && (is_host_directory || launch.driver == crew_core::Driver::Claude);
        let placeholder_path = needs_placeholder.then(|| folder.path.join(".claude"));
        let environment = launch.environment.clone();
        let extend_policy = move |policy: &mut SandboxPolicy| {
            if let Some(cache) = cache {
                policy.allow_writing(&cache.folders)?;
                policy.add_variables(&cache.variables);
            }
            if let Some(path) = placeholder_path {
                policy.add_placeholder(path);
            }
            launch.extend_policy(policy)
        };
        let sandbox = self.create_sandbox(folder, &environment, true, extend_policy).await?;
        let (launch, plan) = (&self.assignment.launch, &mut self.assignment.plan);
        if let Confinement::Unavailable { reason, .. } = &sandbox.confinement
            && launch.requires_sandbox()
        {
            if !plan.may_run_unconfined {
                return Err(create_unavailable_error(&launch.name, reason));
            }
            plan.access = Access::Full;
            self.reporter.report(EventKind::Unconfined);
            return Ok(());
        }
        self.reporter.report(EventKind::Confined {
            sandbox: sandbox.confinement.get_sandbox().map(|sandbox| sandbox.get_backend().get_kind()),
            withheld_env: sandbox
                .confinement
                .get_policy()
                .map_or_default(|policy| policy.list_withheld_variables(&environment)),
        });
        self.sandbox = Some(sandbox);
        Ok(())
    }

    /// The sandbox for a verify or setup command, in which `.git` is read-only, and the command's package cache.
    pub(super) async fn confine_command(&self, folder: &Folder) -> Result<(ActiveSandbox, PackageCache), Failure> {
        let access = match self.assignment.plan.access {
            Access::ReadOnly => crew_workspace::Access::ReadOnly,
            Access::Workspace | Access::Full => crew_workspace::Access::Workspace,
        };
        let (workspaces, directory) = (folder.workspaces.clone(), folder.path.clone());
        let cache = crate::worktrees::blocking(move || {
            let mut cache = workspaces.package_cache(&directory, access)?;
            workspaces.redirect_cargo_target(&mut cache, &directory, access).map(|()| cache)
        });
        let cache = cache.await.map_err(convert_error)?;
        let cache_directories = cache.folders.clone();
        let extend_policy = move |policy: &mut SandboxPolicy| policy.allow_writing(&cache_directories);
        Ok((self.create_sandbox(folder, &self.assignment.claim.environment, false, extend_policy).await?, cache))
    }

    async fn create_sandbox(
        &self,
        folder: &Folder,
        environment: &Environment,
        can_commit: bool,
        extend_policy: impl FnOnce(&mut SandboxPolicy) -> Result<(), PolicyError> + Send + 'static,
    ) -> Result<ActiveSandbox, Failure> {
        let (source, folder) = (self.get_policy_source(environment), folder.clone());
        let (crew_program, known_backend) = (self.runner.build.path.clone(), self.runner.sandbox_backend.clone());
        let scratch_directory = self.runner.home.state().join("sandboxes");
        let quarantine_directory =
            folder.workspaces.get_quarantine_directory().join(format!("{}-denied", self.assignment.claim.job));
        run_blocking(move || {
            let mut policy = source.create_policy(&folder.path, can_commit)?;
            extend_policy(&mut policy)?;
            // Only success is cached, so that installing bubblewrap takes effect with the next job.
            let backend = known_backend
                .get()
                .cloned()
                .map_or_else(|| Backend::detect(&source.environment, &[&folder.path, &source.crew_directory]), Ok);
            if let Ok(backend) = &backend {
                _ = known_backend.set(backend.clone());
            }
            let confinement = Confinement::new(policy, backend, &crew_program, &scratch_directory)?;
            Ok(ActiveSandbox {
                has_approved_step: false,
                monitor: ProtectedPathMonitor::new(&confinement, quarantine_directory),
                confinement,
            })
        })
        .await
    }

    /// Reverts the agent's changes to protected paths, unless an approved step has made them.
    pub(super) fn check_protected_paths(&mut self) {
        let Some(sandbox) = &mut self.sandbox else { return };
        if std::mem::take(&mut sandbox.has_approved_step) {
            return sandbox.monitor.accept_changes();
        }
        let violations = sandbox.monitor.revert_changes();
        self.report_violations(violations);
    }

    pub(super) fn report_violations(&mut self, violations: Vec<Violation>) {
        for violation in violations {
            let text = match violation {
                Violation::Reverted { path, saved_as } => {
                    self.reporter
                        .report(EventKind::Denied { step: format!("Write the protected path {}", path.display()) });
                    format!(
                        "{} is protected, so its change was reverted and saved as {}.",
                        path.display(),
                        saved_as.display()
                    )
                }
                Violation::RevertFailed { path, reason } => {
                    format!(
                        "The protected path {} changed and could not be restored ({reason}). Inspect it.",
                        path.display()
                    )
                }
                Violation::Unmounted { path } => format!(
                    "{} was replaced from outside the sandbox, and was writable for the rest of the turn. Inspect it.",
                    path.display()
                ),
            };
            self.reporter.report(EventKind::Note { text });
        }
    }

    /// Adds a note if a tool's `output` shows that it failed on a hidden path.
    pub(super) fn explain_tool_output(&mut self, output: &str) {
        let policy = self.sandbox.as_ref().and_then(|sandbox| sandbox.confinement.get_policy());
        if let Some(text) = policy.and_then(|policy| format_hidden_path_hint(policy, output)) {
            self.reporter.report(EventKind::Note { text });
        }
    }
}

fn format_hidden_path_hint(policy: &SandboxPolicy, output: &str) -> Option<String> {
    let mut error_lines =
        output.lines().filter(|line| NOT_ACCESSIBLE.iter().any(|phrase| line.contains(phrase))).take(20);
    let path = error_lines.find_map(|line| policy.find_hidden_path_in(line))?;
    Some(format!(
        "The sandbox hides {}. To allow reading it, add it to the `sandbox.allow_read` setting.",
        path.display()
    ))
}

/// Adds to the failure in `ending` what the sandbox kept from the command that printed `output`.
pub(super) fn add_sandbox_hints(
    ending: &mut Ending,
    confinement: &Confinement,
    environment: &Environment,
    output: &str,
) {
    let Some((policy, mut failure)) = confinement.get_policy().zip(ending.failure.clone()) else { return };
    if let Some(hint) = format_hidden_path_hint(policy, output) {
        failure = failure.remedy(hint);
    }
    let withheld = policy.list_withheld_variables(environment);
    if !withheld.is_empty() {
        let names = name_some(&withheld);
        failure = failure.remedy(format!("It ran without {names}; the `sandbox.allow_env` setting passes a variable."));
    }
    ending.failure = Some(failure);
}
