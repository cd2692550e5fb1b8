//! What each of the dashboard's calls does: the same as the command that it stands for.

mod settings;
mod setup;

use std::sync::Arc;

use crew_api::panes::PaneRequest;
use crew_api::{Client, Error, Request, blocking};
use crew_web::api::{Call, Diff, ServerStatus, Shown};
use serde::Serialize;
use serde_json::Value;

use crate::tools::changes::{self, Span};

use crate::{supply, tools};

const MAX_PATCH_BYTES: usize = 2 * 1024 * 1024;

pub(crate) async fn serve() -> Result<(), Error> {
    crew_web::serve(Client::new()?, |client, call| Box::pin(answer(client, call))).await
}

async fn answer(client: Arc<Client>, call: Call) -> Result<Value, Error> {
    let request = match call {
        Call::Search(search) => Request::Search(search),
        Call::Cancel { job } => return reply(client.cancel(&job).await?),
        Call::Message { job, text, reply_to } => Request::Message { job, text, reply_to },
        Call::Answer { job, question, answer } => Request::Answer { job, question: Some(question), answer },
        Call::Usage { days, offset_minutes } => Request::Usage { days, offset_minutes },
        Call::Workers { only, ask } => return reply(client.workers(only.as_deref(), ask).await?),
        Call::Dismiss { pane } => Request::Pane(PaneRequest::Dismiss { pane }),
        Call::Broadcast { request_id, panes, message } => {
            Request::Pane(PaneRequest::Broadcast { request_id, panes, message })
        }
        Call::Status => {
            let (version, folder) = (client.build.version.clone(), client.origin.folder.clone());
            return reply(ServerStatus { version, folder, home: std::env::home_dir() });
        }
        Call::Show { job } => {
            return reply(Shown { job: client.show(&job).await?, task: client.call(Request::Task { job }).await? });
        }
        Call::Dispatch { request_id, mut dispatch } => {
            dispatch.cwd = dispatch.cwd.map(|cwd| typed_path(cwd.as_ref()).to_string_lossy().into_owned());
            return reply(supply::dispatch_with_dsh(&client, &request_id, *dispatch).await?);
        }
        Call::Diff { job } => return reply(diff(&client, job).await?),
        Call::Settle { job, settlement } => return reply(changes::settle(&client, &job, settlement).await?.1),
        Call::Panes => return reply(tools::panes::list(&client).await?),
        Call::Seat { request_id, worker, cwd, session } => {
            let mut client = Client::clone(&client);
            client.origin.session = session;
            client.origin.folder.extend(cwd.as_deref().map(typed_path));
            return reply(tools::panes::seat(&client, request_id, worker, jiff::Timestamp::now()).await?.pane);
        }
        Call::TestWorker { worker } => return reply(setup::test_worker(&client, &worker).await),
        Call::TestProvider { id } => return reply(setup::test_provider(&client, id).await?),
        Call::Settings => return on_disk(client, settings::read).await,
        Call::Configure { changes } => return on_disk(client, move |client| settings::change(client, &changes)).await,
        Call::SetKey { name, value } => {
            return on_disk(client, move |client| settings::set_key(client, &name, &value)).await;
        }
        Call::SaveProvider { provider } => {
            return on_disk(client, |client| settings::save_provider(client, provider)).await;
        }
        Call::RemoveProvider { id } => {
            return on_disk(client, move |client| settings::remove_provider(client, &id)).await;
        }
        Call::Hosts => return on_disk(client, setup::hosts).await,
        Call::Install { host, install, replace } => {
            return on_disk(client, move |client| setup::install(client, &host, install, replace == Some(true))).await;
        }
        Call::Library => return on_disk(client, |client| Ok(setup::shelves(client))).await,
        Call::AddLibrary { source, name } => {
            return on_disk(client, move |client| setup::add_library(client, &source, name.as_deref())).await;
        }
        Call::RemoveLibrary { name } => {
            return on_disk(client, move |client| Ok(supply::library(client).remove(&name)?)).await;
        }
    };
    client.call(request).await
}

fn reply(value: impl Serialize) -> Result<Value, Error> {
    Ok(serde_json::to_value(value)?)
}

/// Off the thread that serves the other pages.
async fn on_disk<T: Serialize>(
    client: Arc<Client>,
    work: impl FnOnce(&Client) -> Result<T, Error> + Send + 'static,
) -> Result<Value, Error> {
    blocking(move || reply(work(&client)?)).await?
}

/// A form has no shell to expand `~`.
fn typed_path(typed: &std::path::Path) -> std::path::PathBuf {
    crew_platform::expand_home(typed, std::env::home_dir().as_deref())
}

async fn diff(client: &Client, job: String) -> Result<Diff, Error> {
    let span = Span::of(client, job).await?;
    blocking(move || {
        // Writing fails once this is full, so that no more is worked out than a page can show.
        let (is_final, mut patch) = (span.is_final(), vec![0; MAX_PATCH_BYTES + 1]);
        let mut room = patch.as_mut_slice();
        let written = span.write_patch(&mut room);
        let (truncated, length) = (room.is_empty(), MAX_PATCH_BYTES + 1 - room.len().max(1));
        if !truncated {
            written?;
        }
        Ok(Diff { patch: String::from_utf8_lossy(&patch[..length]).into_owned(), truncated, is_final })
    })
    .await?
}
