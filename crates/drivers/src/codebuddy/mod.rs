//! CodeBuddy Code, which is also WorkBuddy's engine: started by crew on standard input and output, or running
//! already and reached over HTTP.
//!
//! A process that crew starts runs in crew's sandbox; a server is held to its level by permissions. CodeBuddy's own
//! sandbox lives in an optional package, without which it reports itself as on and confines nothing.

mod cli;
mod config;
mod dialect;
mod engine;
mod host;
mod laxness;
mod transport;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crew_core::{Catalog, Failure};
use crew_sandbox::AgentNeeds;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::{Launch, Link, Natives, Outcome, Profile, Runtime, Sharing, Skills, Turn, descriptors};

pub(crate) use cli::Cli;
pub(crate) use config::{CustomModel, files_in};
pub(crate) use engine::Miss;
pub(crate) use host::Host;

/// A server that is running already takes nothing more, and a conversation may move there.
pub(crate) const NATIVES: Natives = Natives { skills: Skills::PerJob, ..Natives::NONE };

pub(crate) const PROFILE: Profile = Profile {
    natives: NATIVES,
    get_needs: |launch| get_needs(launch, &config::folder(&launch.environment)),
    find: |launch| if launch.address()?.is_some() { Ok(PathBuf::new()) } else { launch.find_on_path() },
    read_at_start: |environment| files_in(&config::folder(environment)),
    ..Profile::new(Sharing::Conversation, |launch, spawner| {
        let login = "Run `codebuddy` and enter /login, or set CODEBUDDY_API_KEY.".to_owned();
        Rc::new(CodeBuddy { cli: Cli::new(launch.clone(), spawner, login), launch })
    })
};

/// The needs of a CodeBuddy process that keeps its settings in `config_directory`.
pub(crate) fn get_needs(launch: &Launch, config_directory: &Path) -> AgentNeeds {
    let mut needs = descriptors::get_needs(launch, "codebuddy");
    needs.state_directories = vec![config_directory.display().to_string()];
    let models = fs_err::read_to_string(config_directory.join(config::MODELS)).unwrap_or_default();
    needs.variables.extend(descriptors::list_referenced_keys(&models));
    needs
}

struct CodeBuddy {
    launch: Launch,
    cli: Cli,
}

impl Runtime for CodeBuddy {
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>> {
        async move {
            match self.launch.address()? {
                Some(url) => {
                    Host::new(&self.launch, url, config::folder(&self.launch.environment))?.try_turn(turn, link).await?
                }
                None => self.cli.try_turn(turn, link).await?,
            }
        }
        .boxed_local()
    }

    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>> {
        async move {
            match self.launch.address()? {
                Some(url) => Host::new(&self.launch, url, config::folder(&self.launch.environment))?.catalog().await,
                None => self.cli.catalog().await,
            }
        }
        .boxed_local()
    }
}
