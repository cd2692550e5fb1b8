//! A policy with a backend that enforces it, and the launcher that starts a program under both.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::backend::{self, get_file_id};
use crate::placeholder::Placeholder;
use crate::scratch::ScratchDirectory;
use crate::{Backend, PathAccess, SandboxPolicy};

/// The hidden command under which `crew` runs [`launch_program`].
pub const LAUNCH_COMMAND: &str = "sandbox-launch";

const SPEC_FILE: &str = "spec.json";

/// How a job's processes are confined.
#[derive(Clone, Debug, Default)]
pub enum Confinement {
    /// The job has full access.
    #[default]
    Unconfined,
    Sandboxed(Arc<Sandbox>),
    /// No backend works on this machine, for `reason`. Only an agent's own mechanism can apply `policy`.
    Unavailable {
        policy: Arc<SandboxPolicy>,
        reason: String,
    },
}

#[derive(Debug)]
pub struct Sandbox {
    spec: LaunchSpec,
    crew_program: PathBuf,
    /// Holds the spec file, the input directory and the temporary directory.
    directory: ScratchDirectory,
    /// Differs when a running process would need other mounts.
    fingerprint: u64,
    _placeholders: Vec<Placeholder>,
}

/// What the launcher reads from the spec file.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct LaunchSpec {
    pub(crate) backend: Backend,
    pub(crate) policy: SandboxPolicy,
    /// A writable directory for this sandbox alone.
    pub(crate) temporary_directory: PathBuf,
}

impl Confinement {
    /// The sandbox's own files go in a new directory in `scratch_directory`, which confined processes cannot write.
    pub fn new(
        mut policy: SandboxPolicy,
        backend: Result<Backend, String>,
        crew_program: &Path,
        scratch_directory: &Path,
    ) -> io::Result<Self> {
        let mut placeholders = Vec::new();
        match &backend {
            Ok(Backend::Bubblewrap { .. }) => {
                placeholders.extend(policy.placeholder_paths.iter().cloned().filter_map(Placeholder::acquire));
            }
            // These files belong to the user's running sessions. The worker may add its own.
            Ok(Backend::Seatbelt) => {
                policy
                    .unmonitored_paths
                    .extend(policy.private_directories.iter().flat_map(|path| backend::list_directory(path)));
            }
            Ok(Backend::Landlock) | Err(_) => policy.unmonitored_paths.clear(),
        }
        policy.apply_protection();
        let backend = match backend {
            Ok(backend) => backend,
            Err(reason) => return Ok(Self::Unavailable { policy: Arc::new(policy), reason }),
        };
        if matches!(backend, Backend::Landlock) {
            let is_in_workspace =
                |path: &Path| policy.writable_workspace.as_ref().is_some_and(|root| path.starts_with(root));
            if let Some(path) = policy.list_hidden_trees().into_iter().find(|path| is_in_workspace(path)) {
                return Err(io::Error::other(format!(
                    "Landlock cannot hide {}, which is inside the workspace.\nhint: install bubblewrap, or use `--access read-only`",
                    path.display()
                )));
            }
        }
        let fingerprint = compute_fingerprint(&policy);

        let directory = ScratchDirectory::create(scratch_directory)?;
        let temporary_directory = directory.get_path().join("tmp");
        for (path, access) in [
            (directory.get_path().join("input"), PathAccess::ReadOnly),
            (temporary_directory.clone(), PathAccess::Writable),
        ] {
            fs_err::create_dir(&path)?;
            policy.rules.insert(path, access);
        }
        let spec = LaunchSpec { backend, policy, temporary_directory };
        fs_err::write(directory.get_path().join(SPEC_FILE), serde_json::to_vec(&spec)?)?;
        let crew_program = crew_program.to_owned();
        Ok(Self::Sandboxed(Arc::new(Sandbox {
            spec,
            crew_program,
            directory,
            fingerprint,
            _placeholders: placeholders,
        })))
    }

    pub fn get_policy(&self) -> Option<&SandboxPolicy> {
        match self {
            Self::Unconfined => None,
            Self::Sandboxed(sandbox) => Some(&sandbox.spec.policy),
            Self::Unavailable { policy, .. } => Some(policy),
        }
    }

    pub fn get_sandbox(&self) -> Option<&Sandbox> {
        match self {
            Self::Sandboxed(sandbox) => Some(sandbox),
            _ => None,
        }
    }

    /// The same policy, for an agent that crew did not start.
    pub fn without_sandbox(&self, reason: &str) -> Self {
        let unavailable =
            |policy: &SandboxPolicy| Self::Unavailable { policy: Arc::new(policy.clone()), reason: reason.to_owned() };
        self.get_policy().map_or(Self::Unconfined, unavailable)
    }

    pub fn is_sandboxed(&self) -> bool {
        self.get_sandbox().is_some()
    }

    /// Whether an agent can start its own sandbox, as a second layer or in place of crew's.
    pub fn permits_vendor_sandbox(&self) -> bool {
        match self {
            Self::Unconfined => false,
            Self::Sandboxed(sandbox) => sandbox.spec.backend.supports_nesting(),
            Self::Unavailable { .. } => true,
        }
    }

    /// The arguments that go before a program and its own. Empty without a sandbox.
    pub fn get_launcher(&self) -> Vec<OsString> {
        let Some(sandbox) = self.get_sandbox() else { return Vec::new() };
        let spec_file = sandbox.directory.get_path().join(SPEC_FILE);
        vec![sandbox.crew_program.clone().into(), LAUNCH_COMMAND.into(), spec_file.into(), "--".into()]
    }
}

/// Equal when a process that was started under one may serve a job under the other.
impl PartialEq for Confinement {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unconfined, Self::Unconfined) => true,
            (Self::Sandboxed(left), Self::Sandboxed(right)) => left.fingerprint == right.fingerprint,
            (Self::Unavailable { policy: left, .. }, Self::Unavailable { policy: right, .. }) => {
                left.rules == right.rules && left.list_allowed_variables() == right.list_allowed_variables()
            }
            _ => false,
        }
    }
}

impl Sandbox {
    pub fn get_backend(&self) -> &Backend {
        &self.spec.backend
    }

    /// A directory that crew can write and the confined process can only read.
    pub fn get_input_directory(&self) -> PathBuf {
        self.directory.get_path().join("input")
    }
}

/// Mounts and Landlock rules bind to inodes, so a path that was created or replaced needs a new sandbox.
fn compute_fingerprint(policy: &SandboxPolicy) -> u64 {
    let mut hasher = DefaultHasher::new();
    // Hidden entries of the home directory are absent from the sandbox, however often they are replaced.
    let is_absent =
        |path: &Path| path.parent() == Some(&policy.home) && policy.lookup_rule(path).1 == PathAccess::Hidden;
    let home_entries = backend::list_directory(&policy.home);
    for path in policy.rules.keys().chain(&home_entries).filter(|path| !is_absent(path)) {
        // An agent's nested sandbox creates empty files as mount points. The monitor covers them like missing paths.
        let is_mount_point = policy.protected_paths.contains(path)
            && path.symlink_metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0);
        (path, policy.rules.get(path), get_file_id(path).filter(|_| !is_mount_point)).hash(&mut hasher);
    }
    (policy.list_allowed_variables(), &policy.variables).hash(&mut hasher);
    hasher.finish()
}

/// Replaces this process with `command`, confined as `spec_file` says. It returns only with an error.
pub fn launch_program(spec_file: &Path, command: &[OsString]) -> io::Result<std::convert::Infallible> {
    let spec: LaunchSpec = serde_json::from_slice(&fs_err::read(spec_file)?)?;
    backend::execute(&spec, command)
}
