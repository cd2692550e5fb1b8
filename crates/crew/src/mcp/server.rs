//! The MCP handler: listing the tools, and seeing each call through with progress, approvals and cancelling.

use std::collections::{HashMap, HashSet};

use crew_api::tools::{TOOLS, ToolCall, ToolSet};
use crew_api::{Client, Error};
use crew_core::Job;
use crew_hosts::{SERVER_INSTRUCTIONS, SERVER_NAME};
use jiff::Timestamp;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam, ContentBlock, ElicitRequest,
    Implementation, InputRequest, InputRequiredResult, ListToolsResult, MetaObject, PaginatedRequestParams,
    ProgressNotificationParam, RequestId, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use super::approval;
use super::host::Host;
use crate::tools::approval::Approval;
use crate::tools::{Awaited, Context, Step, cancelled, seconds_from_now};

/// Claude Code hides a server's other tools behind its tool search, unless the server's entry says otherwise.
const MAIN_TOOLS: [&str; 3] = ["dsh_run_worker", "dsh_spawn_worker", "dsh_worker_result"];

/// Claude Code fails a call that comes back for a person's answer more often than this.
const MAX_ROUNDS: u32 = 10;

/// A call on its way to its result, which may take several requests of the host's.
struct Waiting {
    awaited: Awaited,
    /// The host's own time limit runs from the first request.
    limit: Timestamp,
    rounds: u32,
}

pub(super) struct Server {
    client: Client,
    sets: Vec<ToolSet>,
    max_wait: Option<u64>,
    own_session: String,
    /// Cancelled by the host's notice alone. The library's own token also fires when the host merely goes away.
    interrupts: Mutex<HashMap<RequestId, CancellationToken>>,
    /// Each request is put to the person once.
    shown: Mutex<HashSet<Approval>>,
    /// Calls that wait for the host to come back with a person's answer, under the handle that it was given.
    parked: Mutex<HashMap<String, (Waiting, Approval)>>,
}

impl Server {
    pub(super) fn new(client: Client, sets: Vec<ToolSet>, max_wait: Option<u64>) -> Self {
        let own_session = format!("{:016x}", fastrand::u64(..));
        Self {
            client,
            sets,
            max_wait,
            own_session,
            interrupts: Mutex::default(),
            shown: Mutex::default(),
            parked: Mutex::default(),
        }
    }

    fn offered(&self) -> impl Iterator<Item = &'static crew_api::tools::Tool> {
        TOOLS.iter().filter(|tool| self.sets.contains(&tool.set))
    }

    async fn call(
        &self,
        call: CallToolRequestParams,
        request: &RequestContext<RoleServer>,
        interrupt: &CancellationToken,
    ) -> Result<CallToolResponse, Error> {
        let host = Host::of(request).await;
        let limit = seconds_from_now(self.max_wait.unwrap_or(host.max_wait));
        let client =
            Client { origin: host.origin(self.client.origin.clone(), &self.own_session), ..self.client.clone() };
        let mut context = Context {
            client,
            limit,
            progress: progress_reporter(request),
            interrupt: interrupt.clone(),
            history: None,
        };

        let waiting = if let Some(handle) = call.request_state {
            let parked = self.parked.lock().await.remove(&handle);
            let (waiting, approval) = parked
                .ok_or_else(|| Error::invalid("That call has been answered. dsh_worker_status lists its job."))?;
            if let Some(Ok(result)) =
                call.input_responses.into_iter().flatten().next().map(|(_, result)| serde_json::from_value(result))
            {
                approval.settle(result, &context.client).await;
            }
            context.limit = waiting.limit;
            waiting
        } else {
            match context.begin(ToolCall::parse(&call.name, call.arguments.unwrap_or_default())?).await? {
                Step::Done(value) => return Ok(text_result(&value)),
                Step::Image(request) => {
                    let value = interrupt.run_until_cancelled(context.image(request)).await;
                    return Ok(text_result(&value.ok_or_else(cancelled)??));
                }
                Step::Await(awaited) => Waiting { awaited, limit, rounds: 0 },
            }
        };
        if let Some(response) = interrupt.run_until_cancelled(self.wait(&context, &waiting, request)).await {
            return response;
        }
        // Calls return before the host's time limit, so this notice means that a person interrupted.
        waiting.awaited.abandon(&context.client).await?;
        Err(cancelled())
    }

    async fn wait(
        &self,
        context: &Context,
        Waiting { awaited, limit, rounds }: &Waiting,
        request: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Error> {
        // A worker's host is one of crew's drivers, behind which there is no person.
        let can_ask = approval::can_ask(request) && context.client.origin.credential.is_none();
        loop {
            let mut jobs = context.wait(awaited).await?;
            if *rounds == MAX_ROUNDS {
                for job in jobs.iter_mut().filter(|job| Approval::wanted_by(job).is_some()) {
                    job.note
                        .get_or_insert_default()
                        .insert_str(0, "Or wait again at once, which asks them in a dialog. ");
                }
                return Ok(text_result(&awaited.result(jobs)));
            }
            let mut shown = self.shown.lock().await;
            let unshown = jobs
                .iter()
                .filter(|_| can_ask)
                .filter_map(Approval::wanted_by)
                .find(|wanted| shown.insert(wanted.clone()));
            drop(shown);
            let Some(approval) = unshown else { return Ok(text_result(&awaited.result(jobs))) };

            let form = approval.form(&context.client.origin.source)?;
            if approval::is_stateless(request) {
                let requests = [("approval".to_owned(), InputRequest::Elicitation(ElicitRequest::new(form)))];
                let handle = format!("{:016x}", fastrand::u64(..));
                let waiting = Waiting { awaited: awaited.clone(), limit: *limit, rounds: rounds + 1 };
                self.parked.lock().await.insert(handle.clone(), (waiting, approval));
                return Ok(InputRequiredResult::new(Some(requests.into()), Some(handle)).into());
            }
            let time_left = limit.duration_since(Timestamp::now()).try_into().unwrap_or_default();
            if let Ok(result) = request.peer.create_elicitation_with_timeout(form, Some(time_left)).await {
                approval.settle(result, &context.client).await;
            }
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER_NAME, env!("CARGO_PKG_VERSION")));
        if self.sets.contains(&ToolSet::Workers) { config.with_instructions(SERVER_INSTRUCTIONS) } else { config }
    }

    fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> impl Future<Output = Result<ListToolsResult, ErrorData>> {
        // A broken settings file is reported by the first call.
        let settings = self.client.home.settings().unwrap_or_default();
        let tools = self.offered().filter_map(|tool| {
            let mut listed = Tool::new(tool.name, tool.description, tool.offered_schema(&settings)?);
            listed.annotations = tool.read_only.then(|| ToolAnnotations::new().read_only(true));
            let always_load = || MetaObject([("anthropic/alwaysLoad".to_owned(), true.into())].into_iter().collect());
            listed.meta = MAIN_TOOLS.contains(&tool.name).then(always_load);
            Some(listed)
        });
        std::future::ready(Ok(ListToolsResult::with_all_items(tools.collect())))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.offered().all(|tool| tool.name != call.name) {
            return Err(ErrorData::invalid_params(format!("there is no tool `{}`", call.name), None));
        }
        let interrupt = CancellationToken::new();
        self.interrupts.lock().await.insert(request.id.clone(), interrupt.clone());
        let response = self.call(call, &request, &interrupt).await;
        self.interrupts.lock().await.remove(&request.id);
        Ok(response.unwrap_or_else(|error| {
            let mut refusal = error.to_refusal();
            refusal.error.insert_str(0, "Refused: ");
            text_result(&serde_json::json!(refusal))
        }))
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        let interrupts = self.interrupts.lock().await;
        if let Some(interrupt) = notice.request_id.and_then(|id| interrupts.get(&id)) {
            interrupt.cancel();
        }
    }
}

/// Text only: given structured content as well, hosts show the model nothing else.
fn text_result(value: &Value) -> CallToolResponse {
    CallToolResult::success(vec![ContentBlock::text(crate::tools::as_text(value))]).into()
}

/// Sends only the latest line, so a host that reads slowly builds up no queue.
fn progress_reporter(request: &RequestContext<RoleServer>) -> Box<dyn Fn(&Job) + Send + Sync> {
    let Some(token) = request.meta.get_progress_token() else { return Box::new(|_| {}) };
    let (sender, mut latest) = watch::channel(String::new());
    let peer = request.peer.clone();
    tokio::spawn(async move {
        let mut count = 0.0;
        // It ends with the call, after which no progress may follow.
        while latest.changed().await.is_ok() && latest.has_changed().is_ok() {
            count += 1.0;
            let line = latest.borrow_and_update().clone();
            _ = peer.notify_progress(ProgressNotificationParam::new(token.clone(), count).with_message(line)).await;
        }
    });
    Box::new(move |job| _ = sender.send(format!("{} · {}", job.id, job.progress_line(Timestamp::now()))))
}
