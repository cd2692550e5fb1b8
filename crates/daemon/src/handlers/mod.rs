//! One function for each request of the local API.

mod changes;
mod control;
mod dispatch;
mod feed;
mod history;
mod images;
mod opening;
pub(crate) mod panes;
mod patch;
mod sessions;
mod status;
mod watch;
mod web;
mod workers;

use std::rc::Rc;

use crew_api::{Error, Request};
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::watch::MAX_WAIT_JOBS;
pub(crate) use self::web::DASHBOARD_DENIED;
use crate::authorization::AuthorizedRequest;
use crate::caller::Identity;
use crate::daemon::Daemon;
use crate::server::Notices;

pub(crate) async fn handle(
    daemon: &Rc<Daemon>,
    who: &Identity,
    request: AuthorizedRequest,
    notices: Notices<'_>,
) -> Result<Value, Error> {
    match request.into_request() {
        Request::Dispatch { request_id, dispatch, environment } => {
            reply(dispatch::dispatch(daemon, who, &request_id, &dispatch, environment))
        }
        Request::Jobs { all, limit } => reply(status::jobs(daemon, who, all, limit)),
        Request::Search(search) => reply(history::search(daemon, &search).await),
        Request::Feed { latest } => match feed::feed(daemon, latest, notices).await? {},
        Request::Task { job } => reply(daemon.store.task(&daemon.job(&job)?.id)),
        Request::Usage { days, offset_minutes } => reply(history::usage(daemon, days, offset_minutes).await),
        Request::Wait { jobs, all, until, with_progress } => {
            reply(watch::wait(daemon, &jobs, all, until, with_progress.then_some(notices)).await)
        }
        Request::Events { job, after, until } => reply(watch::events(daemon, &job, after, until, notices).await),
        Request::LastEvents { job, count } => reply(watch::last_events(daemon, &job, count)),
        Request::Cancel { job } => reply(control::cancel(daemon, who, &job).await),
        Request::Message { job, text, reply_to } => reply(control::message(daemon, who, &job, text, reply_to).await),
        Request::Answer { job, question, answer } => reply(control::answer(daemon, who, &job, question, answer).await),
        Request::Snapshots { job } => reply(changes::snapshots(daemon, &job)),
        Request::Patch { job, environment } => reply(patch::get_patch(daemon, who, &job, environment).await),
        Request::Settle { job, settlement, environment } => {
            reply(changes::settle(daemon, who, &job, settlement, environment).await)
        }
        Request::Image { request, environment } => images::handle(daemon, who, request, environment, notices).await,
        Request::CalledJobs => reply(sessions::called_jobs(daemon, who)),
        Request::Configure { change } => reply(sessions::configure(daemon, who, *change)),
        Request::Workers { only, ask, environment } => {
            reply(workers::report(daemon, who, only, ask, environment).await)
        }
        Request::Pane(request) => panes::handle(daemon, who, request).await,
        Request::Prune { before, mode } => reply(crate::retention::on_request(daemon, who, before, mode).await),
        Request::Login { environment } => reply(web::login(daemon, who, environment).await),
        Request::StopWeb => reply(web::stop(daemon, who).await),
        Request::Status => reply(Ok(status::daemon(daemon))),
        Request::Stop => reply(Ok(control::stop_daemon(daemon).await)),
    }
}

fn reply(outcome: Result<impl Serialize, Error>) -> Result<Value, Error> {
    Ok(serde_json::to_value(outcome?)?)
}
