//! A job's patch, for a sandboxed caller that cannot open the snapshot store.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use crew_api::{Error, blocking};
use crew_core::{Environment, Refusal};

use crate::caller::Identity;
use crate::daemon::Daemon;

const MAX_PATCH_BYTES: usize = 16 << 20;

struct BoundedBuffer(Vec<u8>);

impl Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_PATCH_BYTES {
            let limit = MAX_PATCH_BYTES >> 20;
            let hint = "hint: `crew show` lists the changed files";
            return Err(io::Error::other(format!("the patch exceeds {limit} MB, the limit inside a sandbox.\n{hint}")));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns the patch in base64, because file contents need not be UTF-8.
pub(super) async fn get_patch(
    daemon: &Daemon,
    identity: &Identity,
    job_id: &str,
    sent_environment: Environment,
) -> Result<String, Error> {
    let environment = identity.environment(sent_environment, daemon)?;
    let job = daemon.job(job_id)?;
    // Snapshots are taken outside the sandbox, so in these directories they include files that it hides.
    let user_home = crew_platform::real_path(&crew_drivers::user_home(&environment));
    if !identity.is_outside_workers() && [&daemon.folder, &user_home].iter().any(|path| path.starts_with(job.folder()))
    {
        let directory = job.folder().display();
        return Err(Refusal::access(format!(
            "A worker cannot read the patch of {job_id}: its directory, {directory}, contains credential files.\n\
             hint: `crew show {job_id}` lists the changed files"
        ))
        .into());
    }
    let (snapshots, home) = (super::changes::snapshots(daemon, job_id)?, daemon.home.clone());
    blocking(move || {
        let mut patch = BoundedBuffer(Vec::new());
        crew_runner::write_patch(&home, &environment, snapshots, &mut patch)?;
        Ok(BASE64_STANDARD.encode(patch.0))
    })
    .await?
}
