//! A job's changes: their patch, and applying or discarding them.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use crew_api::{Applied, Client, Error, Home, Request, Snapshots};
use crew_core::{Environment, JobId, Settlement};
use serde_json::{Value, json};

use super::fit;

/// The two states of a folder that a job's changes lie between.
pub(crate) struct Span {
    snapshots: Snapshots,
    source: PatchSource,
}

enum PatchSource {
    Store {
        home: Home,
        environment: Environment,
    },
    /// A sandbox hides the store, so the daemon has computed the patch.
    Daemon {
        patch: Vec<u8>,
    },
}

impl Span {
    pub(crate) async fn of(client: &Client, job: String) -> Result<Self, Error> {
        let snapshots = client.call(Request::Snapshots { job: job.clone() }).await?;
        let environment = client.environment.clone();
        let source = if crew_api::proof::is_sandboxed(&client.home).await {
            let encoded: String = client.call(Request::Patch { job, environment }).await?;
            PatchSource::Daemon { patch: BASE64_STANDARD.decode(encoded).map_err(Error::broken)? }
        } else {
            PatchSource::Store { home: client.home.clone(), environment }
        };
        Ok(Self { snapshots, source })
    }

    /// False when it ends at the folder as it is now.
    pub(crate) fn is_final(&self) -> bool {
        self.snapshots.after.is_some()
    }

    pub(crate) fn write_patch(self, mut output: impl Write) -> Result<(), Error> {
        match self.source {
            PatchSource::Store { home, environment } => {
                crew_runner::write_patch(&home, &environment, self.snapshots, output)
            }
            PatchSource::Daemon { patch } => Ok(output.write_all(&patch)?),
        }
    }
}

pub(crate) async fn settle(client: &Client, job: &str, settlement: Settlement) -> Result<(JobId, Applied), Error> {
    let id = client.show(job).await?.id;
    let applied = client
        .call(Request::Settle { job: id.to_string(), settlement, environment: client.environment.clone() })
        .await?;
    Ok((id, applied))
}

/// With as many of the changed files as fit in `bytes`.
pub(crate) fn settled(id: &JobId, settlement: Settlement, applied: &Applied, bytes: usize) -> Value {
    let changes = fit::leading(applied.changes.iter().map(|change| json!(change)), bytes);
    let files = applied.changes.len();
    fit::without_empty_fields(
        json!({ "id": id, settlement.as_str(): true, "files": files, "changes": changes, "commits": applied.commits, "note": applied.note }),
    )
}
