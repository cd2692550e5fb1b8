//! The requests that several clients make, each with the type of its reply.

use crew_core::{Dispatch, Event, Job, SessionSettings};
use jiff::Timestamp;

use crate::{Ask, Client, Error, Notice, Request, SessionReport, WorkerReport};

impl Client {
    /// Makes a request safe to send again.
    pub fn request_id() -> String {
        format!("{:x}-{:x}-{:x}", Timestamp::now().as_nanosecond(), std::process::id(), fastrand::u64(..))
    }

    pub async fn dispatch(&self, request_id: &str, dispatch: Dispatch) -> Result<Job, Error> {
        dispatch.validate()?;
        let (request_id, environment) = (request_id.to_owned(), self.environment.clone());
        self.call(Request::Dispatch { request_id, dispatch: Box::new(dispatch), environment }).await
    }

    /// The whole job, once it has ended or needs input, or at `until`.
    pub async fn wait(&self, job: &str, until: Option<Timestamp>, notice: impl FnMut(Notice)) -> Result<Job, Error> {
        let request = Request::Wait { jobs: vec![job.to_owned()], all: true, until, with_progress: true };
        let [job] = self.call_with(request, notice).await?;
        Ok(job)
    }

    pub async fn show(&self, job: &str) -> Result<Job, Error> {
        self.wait(job, Some(Timestamp::UNIX_EPOCH), drop).await
    }

    /// Hands over the events that follow number `after`, until the job ends or `until`. Gives it without its result.
    pub async fn events(
        &self,
        job: &str,
        after: u64,
        until: Option<Timestamp>,
        mut take: impl FnMut(Vec<Event>),
    ) -> Result<Job, Error> {
        let notice = |notice| {
            if let Notice::Events(events) = notice {
                take(events);
            }
        };
        self.call_with(Request::Events { job: job.to_owned(), after, until }, notice).await
    }

    /// Stops the job's tree. A job that has ended is left as it is.
    pub async fn cancel(&self, job: &str) -> Result<Job, Error> {
        self.call(Request::Cancel { job: job.to_owned() }).await
    }

    /// With the default change, it only reads the session's settings.
    pub async fn configure(&self, change: SessionSettings) -> Result<SessionReport, Error> {
        self.call(Request::Configure { change: Box::new(change) }).await
    }

    pub async fn workers(&self, only: Option<&str>, ask: Ask) -> Result<Vec<WorkerReport>, Error> {
        let only = only.map(str::to_owned);
        self.call(Request::Workers { only, ask, environment: self.environment.clone() }).await
    }
}
