//! How each worker is confined: its part of the sandbox policy, and what is reported about it.

use std::path::Path;

use crew_core::settings::SandboxSettings;
use crew_core::{Catalog, Enforcement, Environment, Failure};
use crew_sandbox::{Backend, PolicyError, SandboxPolicy};

use crate::descriptors::AGENTS;
use crate::launch::home;
use crate::{Launch, managed_dsh, profile};

/// The part of an agent that runs in crew's sandbox.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SandboxScope {
    /// The whole process. A running one serves only jobs with the same policy.
    Process,
    /// Each command and file access, through crew's script inside the agent. One process serves all policies.
    Tools,
    /// The worker has no tools.
    Nothing,
}

/// The policy that applies before a workspace and an agent are added.
pub fn create_base_policy(
    environment: &Environment,
    crew_directory: &Path,
    settings: &SandboxSettings,
) -> SandboxPolicy {
    let mut policy = SandboxPolicy::new(environment, &home(environment), crew_directory, settings, AGENTS);
    policy.allow_reading([crew_directory.join("library")]);
    policy
}

/// The error for a worker that has no mechanism of its own, where crew's sandbox is unavailable for `reason`.
pub fn create_unavailable_error(worker: &str, reason: &str) -> Failure {
    Failure::unconfinable(format!(
        "{worker} cannot be confined: {reason}.\nhint: install bubblewrap (`apt-get install bubblewrap`) and allow it user \
         namespaces. Or, on a disposable machine, run `crew config set max_access full` and pass `--access full`."
    ))
}

impl Launch {
    pub fn get_sandbox_scope(&self) -> SandboxScope {
        profile(self.driver).sandbox_scope
    }

    /// Adds the worker's program, skills, state directories and keys to `policy`.
    pub fn extend_policy(&self, policy: &mut SandboxPolicy) -> Result<(), PolicyError> {
        policy.allow_reading([self.folder.join("skills"), managed_dsh::location(&self.folder)]);
        policy.allow_reading(Some(self.program.clone()).filter(|program| program.is_file()));
        if self.get_sandbox_scope() != SandboxScope::Process {
            return Ok(());
        }
        let mut needs = (profile(self.driver).get_needs)(self);
        needs.state_directories.extend_from_slice(&self.worker.state_paths);
        needs.variables.extend(self.worker.env.keys().chain(&self.worker.api_key_env).cloned());
        policy.add_agent(&self.environment, &needs)
    }

    /// Fills in what confines the worker on this machine, unless its driver has.
    pub fn add_enforcement(&self, mut catalog: Catalog) -> Catalog {
        if catalog.enforced_by.is_some() || catalog.needs_grant.is_some() {
            return catalog;
        }
        match Backend::detect(&self.environment, &[]) {
            Ok(backend) => {
                (catalog.enforced_by, catalog.sandbox) = (Some(Enforcement::Sandbox), Some(backend.get_kind()));
            }
            Err(reason) if self.requires_sandbox() => {
                catalog.unasked.clear();
                catalog.needs_grant = Some(reason);
            }
            Err(reason) => {
                catalog.enforced_by = Some(Enforcement::Permissions);
                catalog.unasked = format!("what its own permission checks allow, because {reason}");
            }
        }
        catalog
    }

    /// Whether the agent has no mechanism of its own that could apply the policy.
    pub fn requires_sandbox(&self) -> bool {
        profile(self.driver).requires_sandbox
    }
}
