//! Which requests a caller may make, and which jobs it may name. Handlers accept only an [`AuthorizedRequest`].
//! Whether the caller may also change a job that it can read is decided by `crew_core::admission`.

use crew_api::{Error, Request};
use crew_core::admission::{self, Caller, given};
use crew_core::fork::CALLER;
use crew_core::{Dispatch, Refusal};

use crate::caller::Identity;
use crate::daemon::Daemon;
use crate::store::JobScope;

/// A request in which every job is one that the caller may read.
pub(crate) struct AuthorizedRequest(Request);

impl AuthorizedRequest {
    pub(crate) fn as_request(&self) -> &Request {
        &self.0
    }

    pub(crate) fn into_request(self) -> Request {
        self.0
    }
}

pub(crate) fn authorize_request(
    daemon: &Daemon,
    identity: &Identity,
    mut request: Request,
) -> Result<AuthorizedRequest, Error> {
    if let scope @ JobScope::Subtree { .. } = identity.get_read_scope()? {
        restrict_worker_request(daemon, identity.caller(), scope, &mut request)?;
    }
    Ok(AuthorizedRequest(request))
}

/// Replaces each id prefix in `request` with the full id of a job in `scope`, so that a handler can find no other job.
/// The match has no wildcard arm: a new request kind does not compile until it has a rule here.
#[deny(clippy::wildcard_enum_match_arm)]
fn restrict_worker_request(
    daemon: &Daemon,
    caller: Caller,
    scope: JobScope,
    request: &mut Request,
) -> Result<(), Error> {
    let resolve_id = |prefix: &mut String| -> Result<(), Error> {
        *prefix = daemon.store.find_in_scope(prefix, scope)?.id.to_string();
        Ok(())
    };
    let deny = |message: &str| Err(Refusal::access(message).into());
    match request {
        Request::Task { job }
        | Request::Events { job, .. }
        | Request::LastEvents { job, .. }
        | Request::Cancel { job }
        | Request::Message { job, .. }
        | Request::Answer { job, .. }
        | Request::Snapshots { job }
        | Request::Patch { job, .. }
        | Request::Settle { job, .. } => resolve_id(job),
        Request::Wait { jobs, .. } => jobs.iter_mut().take(crate::handlers::MAX_WAIT_JOBS).try_for_each(resolve_id),
        Request::Dispatch { request_id, dispatch, .. } => {
            // A repeated `request_id` returns the stored job.
            if daemon.store.by_request(request_id)?.is_some_and(|job| !scope.contains(&job)) {
                return deny("Another caller has used this `request_id`.\nhint: send the request with a new one");
            }
            let Dispatch { continues, fork, .. } = &mut **dispatch;
            let fork = fork.as_mut().filter(|id| given(Some(id)).is_some_and(|id| !id.eq_ignore_ascii_case(CALLER)));
            continues.iter_mut().chain(fork).try_for_each(resolve_id)
        }
        // These name no job. `Jobs` lists the caller's scope, and `CalledJobs` is empty for a worker.
        Request::Jobs { .. }
        | Request::CalledJobs
        | Request::Configure { .. }
        | Request::Workers { .. }
        | Request::Image { .. } => Ok(()),
        Request::Search(_) | Request::Feed { .. } | Request::Usage { .. } | Request::Status => deny(
            "A worker cannot make this request, because the reply covers other callers' jobs.\n\
             hint: `crew jobs` and `dsh_worker_status` list your own jobs",
        ),
        Request::Pane(_) => Ok(admission::panes::may_use(caller, &daemon.settings()?)?),
        Request::Login { .. } | Request::StopWeb => deny(crate::handlers::DASHBOARD_DENIED),
        Request::Prune { .. } => deny("A worker cannot delete history.\nhint: ask the user to run `crew gc`"),
        Request::Stop => deny("A worker cannot stop the daemon."),
    }
}
