//! WorkBuddy's built-in models, by the best route that the app offers: a running host, its bundled CLI, or a
//! one-time automation. A route is given up only before its model has seen the task.

mod app;
mod bridge;
mod database;
mod ledger;
mod platform;

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;

use crew_core::{Catalog, ErrorKind, Failure, Model, Refusal};
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use self::database::Database;
use crate::codebuddy::{self, Cli, CustomModel, Host, Miss};
use crate::{Launch, Link, Outcome, Profile, Runtime, Sharing, Spawner, Turn, http};

pub(crate) use app::App;

pub(crate) const PROFILE: Profile = Profile {
    get_needs: |launch| crate::codebuddy::get_needs(launch, &App::locate(&launch.environment).root),
    find,
    natives: codebuddy::NATIVES,
    read_at_start: |environment| codebuddy::files_in(&App::locate(environment).root),
    recover: ledger::recover,
    ..Profile::new(Sharing::Conversation, |launch, spawner| Rc::new(WorkBuddy::new(launch, spawner)))
};

struct WorkBuddy {
    launch: Launch,
    app: App,
    cli: Option<Cli>,
    /// The CLI holds this conversation's session open, so it comes before a host that has appeared since.
    is_on_cli: Cell<bool>,
}

fn find(launch: &Launch) -> Result<PathBuf, Refusal> {
    let (name, app) = (&launch.name, App::locate(&launch.environment));
    if launch.address()?.is_some_and(|url| !http::is_loopback(&url)) {
        return Err(Refusal::invalid(format!("`workers.{name}.url` must be on this machine, such as 127.0.0.1.")));
    }
    if !launch.worker.command.is_empty() {
        return launch.find_on_path();
    }
    if app.root.is_dir() || launch.worker.url.is_some() {
        return Ok(PathBuf::new());
    }
    Err(Refusal::unavailable(format!(
        "{name} needs the WorkBuddy app (macOS or Windows), and {} does not exist. Install it and log in, \
         or name its data folder in WORKBUDDY_CONFIG_DIR.",
        app.root.display()
    )))
}

impl WorkBuddy {
    fn new(launch: Launch, spawner: Spawner) -> Self {
        let app = App::locate(&launch.environment);
        let cli = app.cli(&launch).map(|launch| {
            let (command, root) = (launch.worker.command.join(" "), app.root.display());
            let login = format!("Run `{command}` with CODEBUDDY_CONFIG_DIR set to {root}, and enter /login.");
            Cli::new(launch, spawner, login)
        });
        Self { launch, app, cli, is_on_cli: Cell::new(false) }
    }

    async fn take_turn(&self, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        let mut misses = Vec::new();
        let hosts = self.launch.address()?.map_or_else(|| self.app.hosts(&turn.cwd), |url| vec![url]);
        // The CLI can be held to the level, so it comes before a host that cannot.
        let on_host = Turn { may_run_unconfined: turn.may_run_unconfined && self.cli.is_none(), ..turn.clone() };
        for url in hosts.into_iter().filter(|_| !self.is_on_cli.get()) {
            match async { Host::new(&self.launch, url, self.app.root.clone())?.try_turn(&on_host, link).await }.await {
                Ok(ending) => return ending,
                Err(Miss(failure)) => misses.push(("app's endpoint", failure)),
            }
        }
        if let Some(cli) = &self.cli {
            let tried = cli.try_turn(turn, link).await;
            self.is_on_cli.set(tried.is_ok());
            match tried {
                Ok(ending) => return ending,
                Err(Miss(failure)) => misses.push(("CLI", failure)),
            }
        }
        // That route works, and can take the conversation over from its transcript.
        if let Some((_, failure)) = misses.iter().find(|(_, failure)| failure.lost_session) {
            return Err(failure.clone());
        }
        match self.bridge_for(turn).await {
            Ok(database) => bridge::take_turn(&self.launch, &database, turn, link).await,
            Err(failure) => Err(self.explain(failure, &misses)),
        }
    }

    async fn bridge_for(&self, turn: &Turn) -> Result<Database, Failure> {
        let database = Database::checked(self.app.database()).await?;
        let name = &self.launch.name;
        // An id that is both custom and known to be built in means the built-in model.
        if let Some(model) = turn.target.model.as_deref().filter(|model| self.is_custom(model))
            && !database.models().await?.contains(&model.to_lowercase())
        {
            let cause = format!("`{model}` is a custom model, which WorkBuddy's automations cannot run");
            return Err(Failure::new(ErrorKind::Model, cause).remedy("Send the job to `workbuddy-custom`."));
        }
        if !turn.may_run_unconfined {
            let cause = format!("{name} can be reached only through an automation, which has full access");
            return Err(Failure::needs_grant(name, cause));
        }
        if turn.resume.is_some() {
            return Err(Failure::new(ErrorKind::Other, "An automation cannot resume a session").of_lost_session());
        }
        Ok(database)
    }

    fn is_custom(&self, model: &str) -> bool {
        let models = CustomModel::read_all(&self.app.models_file()).unwrap_or_default();
        model.starts_with(CustomModel::PREFIX) || models.iter().any(|custom| custom.is_called(model))
    }

    /// Adds why the better routes were passed over. Without the app's database, the last of them is the whole story.
    fn explain(&self, mut failure: Failure, misses: &[(&str, Failure)]) -> Failure {
        if let Some((_, last)) = misses.last().filter(|_| !self.app.database().exists()) {
            return last.clone();
        }
        for (route, miss) in misses {
            failure = failure.remedy(format!("The {route} was tried first: {}", miss.message));
        }
        failure
    }

    /// Hosts are not asked: a new session would take one from the person who is using it.
    async fn catalog(&self) -> Result<Catalog, Failure> {
        let bridged = async { Database::checked(self.app.database()).await?.models().await };
        let (direct, bridged) =
            futures::join!(futures::future::OptionFuture::from(self.cli.as_ref().map(Cli::catalog)), bridged);
        let (mut catalog, bridged) = match (direct, bridged) {
            (Some(Ok(catalog)), Ok(bridged)) => (catalog, bridged),
            (Some(Ok(catalog)), Err(_)) if !self.app.database().exists() => (catalog, Vec::new()),
            (Some(Ok(catalog)), Err(failure)) => {
                return Ok(Catalog {
                    unasked: format!("{}. Its CLI alone works: {failure}", catalog.unasked),
                    ..catalog
                });
            }
            (_, Ok(bridged)) => {
                let unasked = "runs only as an automation, which needs a grant of full access".to_owned();
                let needs_grant =
                    Some("It can be reached only through an automation, which has full access".to_owned());
                (Catalog { unasked, needs_grant, ..Catalog::default() }, bridged)
            }
            (direct, Err(failure)) => {
                let miss = direct.and_then(Result::err).map(|miss| ("CLI", miss));
                return Err(self.explain(failure, miss.as_slice()));
            }
        };
        catalog.models.retain(|model| !model.id.starts_with(CustomModel::PREFIX));
        for id in bridged.into_iter().chain(self.launch.worker.model.as_deref().map(str::to_lowercase)) {
            if catalog.models.iter().all(|model| model.id != id) {
                catalog.models.push(Model { id, ..Model::default() });
            }
        }
        Ok(catalog)
    }
}

impl Runtime for WorkBuddy {
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>> {
        self.take_turn(turn, link).boxed_local()
    }

    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>> {
        self.catalog().boxed_local()
    }
}
