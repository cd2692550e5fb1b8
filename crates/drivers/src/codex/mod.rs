//! Codex, over its app server. One process serves the jobs that have the same sandbox policy,
//! each in a thread that is loaded only during a turn.

mod config;
mod errors;
mod prompt;
mod reading;
mod requests;
mod rpc;
mod server;
mod thread;

use std::path::PathBuf;
use std::rc::Rc;

use crew_core::{Catalog, Environment, Failure};
use crew_sandbox::Confinement;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use self::server::Server;
use self::thread::Thread;
use crate::launch::agent_folder;
use crate::process::Warm;
use crate::{Launch, Link, Natives, Outcome, Profile, Runtime, Sharing, Skills, Spawner, Turn, descriptors};

pub(crate) const PROFILE: Profile = Profile {
    takes_images: true,
    get_needs: |launch| {
        let mut needs = descriptors::get_needs(launch, "codex");
        needs.variables.extend(descriptors::list_provider_variables(&folder(&launch.environment).join("config.toml")));
        // The server starts in this directory, which therefore has to exist before the sandbox does.
        let server_directory = launch.folder.join("codex");
        _ = fs_err::create_dir_all(server_directory.join(config::UNREADABLE));
        needs.readable_paths.push(server_directory.display().to_string());
        needs
    },
    natives: Natives { skills: Skills::PerRuntime, ..Natives::ALL },
    read_at_start: |environment| ["config.toml", "auth.json"].map(|name| folder(environment).join(name)).into(),
    ..Profile::new(Sharing::Shared, |launch, spawner| Rc::new(Codex { launch, spawner, server: Warm::default() }))
};

pub(crate) fn folder(environment: &Environment) -> PathBuf {
    agent_folder(environment, "CODEX_HOME", ".codex")
}

struct Codex {
    launch: Launch,
    spawner: Spawner,
    server: Warm<Server>,
}

impl Codex {
    async fn get_server(&self, confinement: &Confinement) -> Result<Rc<Server>, Failure> {
        let is_reusable = |server: &Server| server.rpc.is_open() && server.confinement == *confinement;
        self.server.get(is_reusable, Server::start(&self.launch, &self.spawner, confinement)).await
    }

    async fn take_turn(&self, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        let server = self.get_server(&turn.confinement).await?;
        if let Err(failure) = server.offer_skills(turn.skills.as_ref()).await {
            link.note(format!("Codex did not take crew's skills: {failure}")).await;
        }
        if !turn.images.is_empty() && server.is_blind(turn.target.model.as_deref()).await? {
            return Err(Failure::blind(&self.launch.name));
        }
        let settings = config::for_thread(&server, turn).await?;
        // Dropped halfway, the thread would stay loaded, and no other process could resume it.
        link.engage()?;
        let mut thread = Thread::open(&server, turn, settings, link).await?;
        let outcome = prompt::run(&server, &mut thread, turn, link).await;
        thread.release(&server.rpc).await;
        outcome
    }

    async fn catalog(&self) -> Result<Catalog, Failure> {
        let server = self.get_server(&Confinement::Unconfined).await?;
        let unasked =
            "edits, runs programs and commits (not in a worktree) in its workspace; asks before it uses the network"
                .to_owned();
        Ok(Catalog {
            version: server.version.clone(),
            models: server.models().await?.to_vec(),
            unasked,
            ..Catalog::default()
        })
    }
}

impl Runtime for Codex {
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>> {
        self.take_turn(turn, link).boxed_local()
    }

    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>> {
        self.catalog().boxed_local()
    }
}
