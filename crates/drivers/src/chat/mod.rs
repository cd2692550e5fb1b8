//! A model behind an OpenAI-compatible endpoint. It has no tools: it reads the conversation and answers.

mod endpoint;
pub(crate) mod history;
mod reply;
mod thinking;

use std::path::PathBuf;
use std::rc::Rc;

use crew_core::{Catalog, Enforcement, EventKind, Failure, Refusal};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, TryStreamExt};
use reqwest::{Method, Response, StatusCode};
use serde_json::{Map, Value};

use self::endpoint::Endpoint;
use self::history::History;
use self::reply::Reply;
use crate::workbuddy::App;
use crate::{Launch, Link, Natives, Outcome, Profile, Runtime, Sharing, Turn, http};

pub(crate) use reply::tokens;

pub(crate) const PROFILE: Profile = Profile {
    sandbox_scope: crate::SandboxScope::Nothing,
    find,
    natives: Natives { instructions: true, ..Natives::NONE },
    recover: |folder, _| history::forget_old(folder),
    ..Profile::new(Sharing::Shared, |launch, _| Rc::new(Chat { launch }))
};

/// Parts of a request that the task does not depend on, and that strict servers turn down.
const OPTIONAL_FIELDS: [&str; 4] = ["stream_options", "reasoning_effort", "reasoning", "temperature"];

struct Chat {
    launch: Launch,
}

fn find(launch: &Launch) -> Result<PathBuf, Refusal> {
    let file = App::locate(&launch.environment).models_file();
    if launch.address()?.is_none() && !file.is_file() {
        let (name, file) = (&launch.name, file.display());
        return Err(Refusal::unavailable(format!(
            "{name} has no models, because {file} does not exist. Add a custom model in WorkBuddy, \
             or give an endpoint in `workers.{name}.url`."
        )));
    }
    Ok(PathBuf::new())
}

impl Chat {
    async fn take_turn(&self, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        let endpoint = Endpoint::choose(&self.launch, turn.target.model.as_deref())?;
        if let Some(key) = endpoint.server.key() {
            link.conceal(key).await;
        }
        let mut history = History::open(&self.launch.folder, turn.resume.as_ref())?;
        if let Some(instructions) = turn.instructions.as_ref().filter(|_| turn.resume.is_none()) {
            history.add("system", instructions)?;
        }
        // Kept before the call, so that a turn which is stopped or fails can be continued.
        history.add("user", &turn.prompt)?;
        let session = Some(history.session().to_owned());
        link.emit(EventKind::Started { session, model: None, effort: None, enforced_by: Some(Enforcement::NoTools) })
            .await;
        link.emit(EventKind::Step).await;

        let mut body = endpoint.body(history.messages(), turn.target.effort);
        let response = ask(&endpoint, &mut body).await?;
        let mut reply = Reply::new(&endpoint.server, link, endpoint::effort_in(&body));
        let read = read(&endpoint.server, response, &mut reply).await;
        let outcome = reply.conclude(read).await;
        if let Some(answer) = &outcome.answer {
            history.add("assistant", answer)?;
        }
        Ok(outcome)
    }

    async fn catalog(&self) -> Result<Catalog, Failure> {
        let unasked = "has no tools: it answers from the task alone, and reads and changes nothing".to_owned();
        Ok(Catalog {
            version: None,
            models: endpoint::models(&self.launch).await?,
            unasked,
            enforced_by: Some(crew_core::Enforcement::NoTools),
            ..Catalog::default()
        })
    }
}

/// Sends the request, and again without each optional field that the server objects to.
async fn ask(endpoint: &Endpoint, body: &mut Map<String, Value>) -> Result<Response, Failure> {
    let server = &endpoint.server;
    loop {
        let request = server.request(Method::POST, endpoint.url.clone()).body(Value::from(body.clone()).to_string());
        let response = server.send(request).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let is_objection = matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY);
        let failure = server.rejection(response).await;
        let mut named = OPTIONAL_FIELDS.iter().filter(|field| is_objection && failure.message.contains(**field));
        if named.find_map(|field| body.remove(*field)).is_none() {
            return Err(failure);
        }
    }
}

async fn read(server: &http::Server, response: Response, reply: &mut Reply<'_>) -> Result<(), Failure> {
    if http::is_whole(&response) {
        return reply.take_whole(&server.json(response).await?).await;
    }
    let mut events = http::events(response);
    while let Some(data) = server.in_time(events.try_next()).await? {
        if data.trim() == "[DONE]" {
            reply.close();
        } else {
            reply.take(&server.parse(&data)?).await?;
        }
        if reply.is_closed() {
            break;
        }
    }
    Ok(())
}

impl Runtime for Chat {
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>> {
        self.take_turn(turn, link).boxed_local()
    }

    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>> {
        self.catalog().boxed_local()
    }
}
