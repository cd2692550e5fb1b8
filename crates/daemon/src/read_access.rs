//! A worker's read rules, applied to the paths that it asks crew to read for it.

use std::path::{Path, PathBuf};

use crew_api::Error;
use crew_core::{Access, Environment, Refusal};

use crate::caller::Identity;
use crate::daemon::Daemon;

impl Daemon {
    /// Rejects the request if the caller is a confined worker and one of `paths` is hidden from it.
    pub(crate) fn check_readable(
        &self,
        who: &Identity,
        environment: &Environment,
        paths: &[PathBuf],
    ) -> Result<(), Error> {
        let Some(job) = who.caller().job().filter(|job| job.plan.access < Access::Full) else { return Ok(()) };
        let mut policy = crew_drivers::create_base_policy(environment, &self.folder, &job.plan.sandbox);
        policy.add_workspace(job.folder(), Access::ReadOnly, false).map_err(Error::broken)?;
        let is_attached = |path: &Path| job.plan.images.iter().any(|image| image == path);
        let mut unattached_paths = paths.iter().filter(|path| !is_attached(path));
        unattached_paths
            .try_for_each(|path| policy.check_readable(path))
            .map_err(|error| Refusal::access(error.to_string()).into())
    }
}
