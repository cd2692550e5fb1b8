//! What each tool does: its arguments become calls to the daemon, and the replies one JSON value.

pub(crate) mod approval;
pub(crate) mod changes;
mod children;
mod events;
mod fit;
pub(crate) mod images;
mod library;
pub(crate) mod panes;
mod probe;
mod selector;

use std::time::Duration;

use crew_api::images::ImageRequest;
use crew_api::tools::{Collect, ToolCall, WaitFor};
use crew_api::{Ask, Client, Error, Listing, Notice, Request, SessionReport};
use crew_core::fork::History;
use crew_core::{Dispatch, Job, SessionSettings, Settlement};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::supply;

pub(crate) use children::check_same_persona;
pub(crate) use events::log_of;
pub(crate) use probe::test_worker;

/// So many short rows still fit in one result.
const MAX_AWAITED: usize = 200;

/// One tool call's surroundings.
pub(crate) struct Context {
    pub(crate) client: Client,
    /// When the call has to return, so that the host does not give up on it.
    pub(crate) limit: Timestamp,
    pub(crate) progress: Box<dyn Fn(&Job) + Send + Sync>,
    /// Cancelled when a person interrupts the call.
    pub(crate) interrupt: CancellationToken,
    /// The caller's completed turns, from a host that hands them over itself.
    pub(crate) history: Option<History>,
}

/// What a call comes to before any long wait.
pub(crate) enum Step {
    Done(Value),
    Await(Awaited),
    /// Work that lasts only as long as the call.
    Image(ImageRequest),
}

/// Jobs that a call waits for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Awaited {
    pub(crate) jobs: Vec<String>,
    all: bool,
    until: Timestamp,
    form: Form,
    /// The call started the job, so interrupting the call cancels it.
    pub(crate) owned: bool,
}

/// How the awaited jobs are given back.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Form {
    Job,
    List,
    /// In words, under the provenance of this target.
    Answer(String),
    /// The job, with the id of its conversation.
    Child,
}

/// A result as a model reads it.
pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(crate) fn cancelled() -> Error {
    Error::invalid("The call was cancelled.")
}

pub(crate) fn seconds_from_now(seconds: u64) -> Timestamp {
    Timestamp::now().checked_add(Duration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}

impl Context {
    pub(crate) async fn begin(&self, call: ToolCall) -> Result<Step, Error> {
        let client = &self.client;
        let value = match call {
            ToolCall::Run(start) => return self.run(start.into(), Form::Job).await,
            ToolCall::AgentDispatch(arguments) => {
                let (target, dispatch) = selector::request(client, arguments).await?;
                return self.run(dispatch, Form::Answer(target)).await;
            }
            ToolCall::Continue(next) => {
                let (task, continues, adopt) = (next.text, Some(next.job_id), next.adopt.unwrap_or(false));
                return self
                    .run(
                        Dispatch {
                            task,
                            continues,
                            adopt,
                            timeout_seconds: next.timeout_seconds,
                            ..Dispatch::default()
                        },
                        Form::Job,
                    )
                    .await;
            }
            ToolCall::SpawnChild(child) => return self.child(child, false).await,
            ToolCall::ForkChild(child) => return self.child(child, true).await,
            ToolCall::Library(query) => library::call(client, query).await?,
            ToolCall::DescribeImage(request) => return Ok(Step::Image(ImageRequest::Describe(request))),
            ToolCall::GenerateImage(request) => return Ok(Step::Image(ImageRequest::Generate(request))),
            ToolCall::Result(collect) => return self.collect(collect).await,
            ToolCall::Spawn(start) => fit::job(supply::dispatch(client, &Client::request_id(), start.into()).await?),
            ToolCall::Cancel(name) => fit::job(client.cancel(&name.job_id).await?),
            ToolCall::Status(status) => fit::listing(
                client.call::<Listing>(Request::Jobs { all: status.all.unwrap_or(false), limit: 20 }).await?,
            ),
            ToolCall::Config(change) => self.configure(change).await?,
            ToolCall::Message(message) => {
                let request =
                    Request::Message { job: message.job_id, text: message.message, reply_to: message.reply_to };
                let job: Job = client.call(request).await?;
                json!({ "accepted": true, "id": job.id, "status": job.status })
            }
            ToolCall::Messages(arguments) => events::messages(self, arguments).await?,
            ToolCall::Log(arguments) => events::log(client, arguments).await?,
            ToolCall::Apply(name) => {
                let (id, applied) = changes::settle(client, &name.job_id, Settlement::Applied).await?;
                changes::settled(&id, Settlement::Applied, &applied, fit::RESULT_BYTES - 300)
            }
            ToolCall::Probe(probe) => probe::tested(&probe::probe(client, probe, Some(self.limit)).await?),
            ToolCall::PaneList(_) => panes::listed(&panes::list(client).await?),
            ToolCall::PaneSeat(arguments) => self.seat_pane(arguments).await?,
            ToolCall::PaneSend(arguments) => self.send_to_pane(arguments).await?,
            ToolCall::PanePeek(arguments) => self.peek_at_pane(arguments).await?,
            ToolCall::PaneDismiss(name) => panes::dismiss(client, name.pane).await?,
        };
        Ok(Step::Done(value))
    }

    pub(crate) async fn wait(&self, awaited: &Awaited) -> Result<Vec<Job>, Error> {
        let until = Some(awaited.until.min(self.limit));
        let request = Request::Wait { jobs: awaited.jobs.clone(), all: awaited.all, until, with_progress: true };
        self.client.call_with(request, |notice| self.report(notice)).await
    }

    fn report(&self, notice: Notice) {
        if let Notice::Progress(job) = notice {
            (self.progress)(&job);
        }
    }

    async fn run(&self, dispatch: Dispatch, form: Form) -> Result<Step, Error> {
        let job = supply::dispatch(&self.client, &Client::request_id(), dispatch).await?;
        Ok(Step::Await(Awaited { form, ..Awaited::started(&job) }))
    }

    async fn collect(&self, collect: Collect) -> Result<Step, Error> {
        let form = if collect.job_ids.as_ref().is_some_and(|ids| !ids.is_empty()) { Form::List } else { Form::Job };
        let single = collect.job_id.filter(|id| !id.is_empty());
        let jobs: Vec<_> = single.into_iter().chain(collect.job_ids.into_iter().flatten()).collect();
        match (jobs.as_slice(), collect.offset) {
            ([], _) => return Err(Error::invalid("Give `job_id`, or `job_ids` for several jobs.")),
            (jobs, _) if jobs.len() > MAX_AWAITED => {
                return Err(Error::invalid(format!("Give at most {MAX_AWAITED} jobs.")));
            }
            // Some models fill in every parameter, so a zero must not turn a wait into a read.
            ([job], Some(offset)) if offset > 0 => {
                let Job { id, status, result, .. } = self.client.show(job).await?;
                let page = json!({ "id": id, "status": status });
                return Ok(Step::Done(fit::page(page, "result", &result.unwrap_or_default(), offset)));
            }
            _ => {}
        }
        let until = seconds_from_now(collect.wait_seconds.unwrap_or(0));
        Ok(Step::Await(Awaited { jobs, all: collect.wait == Some(WaitFor::All), until, form, owned: false }))
    }

    async fn configure(&self, change: SessionSettings) -> Result<Value, Error> {
        let SessionReport { mut settings, chain, .. } = self.client.configure(change).await?;
        let workers = self.client.workers(None, Ask::Never).await.unwrap_or_default();
        let profiles = workers.iter().map(|worker| {
            let models: Vec<_> = worker.catalog.models.iter().take(20).map(|model| &model.id).collect();
            json!({ "name": worker.name, "label": worker.label, "available": worker.available, "reason": worker.reason, "models": models })
        });
        settings["worker_profiles"] = profiles.collect();
        settings["origin"] =
            json!({ "chain": chain, "depth": chain.len(), "depth_limit": settings["origin_depth_limit"] });
        Ok(fit::without_empty_fields(settings))
    }
}

impl Awaited {
    /// The job that the call has started.
    pub(crate) fn started(job: &Job) -> Self {
        Self { jobs: vec![job.id.to_string()], all: true, until: Timestamp::MAX, form: Form::Job, owned: true }
    }

    /// Cancels what the call started, and nothing that it only waited for.
    pub(crate) async fn abandon(&self, client: &Client) -> Result<(), Error> {
        for job in self.jobs.iter().filter(|_| self.owned) {
            client.cancel(job).await?;
        }
        Ok(())
    }

    pub(crate) fn result(&self, mut jobs: Vec<Job>) -> Value {
        match (&self.form, jobs.pop_if(|_| !matches!(self.form, Form::List))) {
            (Form::Answer(target), Some(job)) => selector::answer(target, &job).into(),
            (Form::Child, Some(job)) => children::result(job),
            (_, Some(job)) => fit::job(job),
            (_, None) => fit::jobs(jobs),
        }
    }
}
