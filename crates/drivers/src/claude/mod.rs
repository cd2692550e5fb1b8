//! Claude Code, over stream-json in both directions. One process serves one conversation and waits for its next turn.

mod agent;
pub(crate) mod confinement;
mod endpoint;
mod permissions;
mod prompt;
mod reading;
mod setup;
pub(crate) mod user;

use std::rc::Rc;

use crew_core::{Catalog, ErrorKind, EventKind, Failure, Model};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::Value;

use self::agent::Agent;
use self::setup::Setup;
use crate::lenient::Lenient;
use crate::process::Warm;
use crate::{Launch, Link, Natives, Outcome, Profile, Runtime, Sharing, Spawner, Turn};

pub(crate) use setup::tools_of;

pub(crate) const PROFILE: Profile = Profile {
    takes_images: true,
    get_needs: confinement::get_needs,
    natives: Natives::ALL,
    read_at_start: |environment| vec![user::settings_file(environment)],
    ..Profile::new(Sharing::Conversation, |launch, spawner| Rc::new(Claude { launch, spawner, agent: Warm::default() }))
};

struct Claude {
    launch: Launch,
    spawner: Spawner,
    agent: Warm<Agent>,
}

impl Claude {
    /// How this worker gets a good key.
    fn login(&self) -> String {
        endpoint::login(&self.launch)
            .unwrap_or_else(|| "Run `claude auth login`, or set ANTHROPIC_API_KEY to a valid key.".to_owned())
    }

    async fn take_turn(&self, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        let setup = Setup::for_turn(&self.launch, turn)?;
        let session = turn.resume.as_ref().map(|resume| resume.session.as_str());
        let history = setup::history(turn);
        let start = Agent::start(&self.launch, &self.spawner, &setup, &history);
        let agent = self.agent.get(|agent| agent.continues(&setup, session), start).await.map_err(|failure| {
            if turn.fork.is_some() && failure.kind == ErrorKind::Other { failure.of_lost_session() } else { failure }
        })?;
        agent.offer_tools(turn.tools.as_ref()).await?;

        let enforced_by = turn.get_enforcement();
        let effort = agent.settings["applied"]["effort"].owned_text();
        link.emit(EventKind::Started { session: None, model: None, effort, enforced_by }).await;
        if let Some(reason) = agent.sandbox_trouble.as_ref().filter(|_| !turn.confinement.is_sandboxed()) {
            link.note(format!("Claude Code asks before it runs a program, because its sandbox is off: {reason}")).await;
        }
        let is_priced = self.launch.worker.url.is_none();
        let reading =
            reading::Reading::new(self.login(), is_priced, agent.is_sandboxed() || turn.confinement.is_sandboxed());
        prompt::run(&agent, turn, link, reading).await
    }

    async fn catalog(&self) -> Result<Catalog, Failure> {
        let agent = Agent::start(&self.launch, &self.spawner, &Setup::for_questions(&self.launch)?, &[]).await?;
        let account = &agent.greeting["account"];
        let has_no_key = matches!(account["apiKeySource"].text(), "" | "none");
        if account["apiProvider"] == "firstParty" && account["tokenSource"] == "none" && has_no_key {
            return Err(Failure::from_provider(ErrorKind::Auth, "Claude Code is not logged in", &self.login()));
        }
        let mut models: Vec<_> = agent.greeting["models"].items().iter().map(model).collect();
        // Another provider has none of the models that Claude Code lists by itself.
        if let (Some(_), Some(own)) = (&self.launch.worker.url, &self.launch.worker.model) {
            let efforts = models.pop().map_or_default(|model| model.efforts);
            models = vec![Model { id: own.clone(), provider: None, efforts }];
        }
        let unasked = if agent.is_sandboxed() {
            "edits, runs programs and commits in its workspace; asks before it uses the network or commits in a worktree"
        } else {
            crate::acp::UNASKED_IN_SANDBOX
        };
        Ok(Catalog {
            version: agent.greeting["claude_code_version"].owned_text(),
            models,
            unasked: unasked.to_owned(),
            ..Catalog::default()
        })
    }
}

fn model(listed: &Value) -> Model {
    let efforts = listed["supportedEffortLevels"].items().iter().filter_map(Lenient::owned_text).collect();
    Model { id: listed["value"].text().to_owned(), provider: None, efforts }
}

impl Runtime for Claude {
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>> {
        self.take_turn(turn, link).boxed_local()
    }

    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>> {
        self.catalog().boxed_local()
    }
}
