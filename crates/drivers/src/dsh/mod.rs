//! DeepSeek Harness: one warm process on its ACP profile, a session per job, and a companion script inside it
//! for what ACP lacks. While DSH Web runs with crew's plugin, that can take the process's place.

mod companion;
mod hub;
pub mod managed;
mod models;
mod patch;
pub mod terms;

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use crew_core::images::ImageWork;
use crew_core::{Access, Catalog, Environment, EventKind, Failure, Model, Target};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tokio::sync::OnceCell;

use self::companion::{Companion, Features};
pub use self::hub::Showing;
use self::terms::sandbox_mode;
use crate::acp::{Connection, Session};
use crate::process::Warm;
use crate::{Launch, Link, Natives, Outcome, Profile, Runtime, Sharing, Spawner, Turn};

const UNASKED: &str =
    "edits, runs programs and commits in its workspace; uses the network; asks before it commits in a worktree";

pub(crate) const PROFILE: Profile = Profile {
    takes_images: true,
    sandbox_scope: crate::SandboxScope::Tools,
    find: managed::find,
    natives: Natives::ALL,
    read_at_start: patch::read_at_start,
    ..Profile::new(Sharing::Shared, |launch, spawner| {
        if let Some(socket) = launch.hub.clone() {
            return Rc::new(hub::Hub { launch, spawner, socket });
        }
        let image_model = RefCell::new(models::IMAGE_MODEL.to_owned());
        Rc::new(Dsh {
            launch,
            spawner,
            process: Warm::default(),
            full_access_process: Warm::default(),
            sets_levels: Cell::new(true),
            image_model,
        })
    })
};

struct Dsh {
    launch: Launch,
    spawner: Spawner,
    /// Its sessions start read-only, so that one which misses its setting gets too little access and never too much.
    process: Warm<Process>,
    /// For jobs with full access, when the companion cannot set a session's level.
    full_access_process: Warm<Process>,
    sets_levels: Cell<bool>,
    /// What DSH is started on. It changes once, if the list of an older release names another.
    image_model: RefCell<String>,
}

struct Process {
    connection: Connection,
    features: OnceCell<Features>,
    image_model: String,
}

impl Process {
    /// For a fork, copies the original session, and gives the turn that resumes the copy.
    async fn copy(&self, turn: &Turn, folder: &Path) -> Result<Option<Turn>, Failure> {
        let Some(original) = &turn.fork else { return Ok(None) };
        if !self.features.initialized() {
            // Only a session shows that DSH has loaded its plugins.
            Session::probe(&self.connection, folder).await?.close().await;
        }
        let features = *self.features.get_or_init(|| Features::probe(&self.connection)).await;
        Ok(Some(turn.in_copy(companion::copy(&self.connection, features, original, turn).await?)))
    }
}

impl Dsh {
    async fn process(&self, level: Access) -> Result<Rc<Process>, Failure> {
        let start = async {
            // Not a workspace: DSH loads the `.env` of the folder that it starts in.
            let folder = self.launch.folder.join("dsh");
            let environment = environment(&self.launch);
            let image_model = self.image_model.borrow().clone();
            let arguments = patch::arguments(&folder, &environment, level, &image_model)?;
            let (process, pipes) = self.spawner.spawn(
                &self.launch,
                arguments,
                &environment,
                &folder,
                &crew_sandbox::Confinement::Unconfined,
            )?;
            let connection = Connection::open(&self.launch.name, login(), Some(process), pipes.into_lines()).await?;
            Ok(Process { connection, features: OnceCell::new(), image_model })
        };
        let serves =
            |process: &Process| process.connection.is_open() && process.image_model == *self.image_model.borrow();
        if level == Access::Full { &self.full_access_process } else { &self.process }.get(serves, start).await
    }

    /// A session in a process that can hold it to the turn's level.
    async fn session(&self, turn: &Turn, link: &Link) -> Result<(Session, Features), Failure> {
        loop {
            let level =
                if self.sets_levels.get() || turn.access < Access::Full { Access::ReadOnly } else { Access::Full };
            let process = self.process(level).await?;
            let copied = process.copy(turn, &self.launch.folder).await.map_err(Failure::of_lost_session)?;
            let turn = copied.as_ref().unwrap_or(turn);
            if turn.resume.is_some() {
                // Dropped halfway, the session would stay open and could not be resumed again.
                link.engage()?;
            }
            let session = Session::open(&process.connection, turn).await?;
            let features = *process.features.get_or_init(|| Features::probe(&process.connection)).await;
            if let Some(listed) =
                models::for_images(&session).filter(|id| !turn.images.is_empty() && *id != process.image_model)
            {
                self.image_model.replace(listed);
                session.close().await;
                continue;
            }
            if features.mode {
                return Ok((session, features));
            }
            if turn.access < Access::Full {
                session.close().await;
                return Err(companion::create_unsupported_error());
            }
            self.sets_levels.set(false);
            // A resumed session brings back the level that it had, whatever the process's own is.
            if let Some(resume) = turn.resume.as_ref().filter(|resume| resume.access != turn.access) {
                session.close().await;
                let cause =
                    format!("This DSH cannot change the access of a session, and this one has {}", resume.access);
                return Err(Failure::unconfinable(cause).remedy("Continue at that level, or start a new job."));
            }
            if level == turn.access {
                return Ok((session, features));
            }
            session.close().await;
        }
    }

    async fn take_turn(&self, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        let (session, features) = self.session(turn, link).await?;
        converse(session, features, turn, link).await
    }

    async fn catalog(&self) -> Result<Catalog, Failure> {
        let environment = environment(&self.launch);
        let list = async { list_models(&self.process(Access::ReadOnly).await?.connection, &self.launch.folder).await };
        let (version, models) = futures::join!(self.spawner.output(&self.launch, &["--version"], &environment), list);
        Ok(Catalog { version: version.ok(), models: models?, unasked: UNASKED.to_owned(), ..Catalog::default() })
    }
}

impl Runtime for Dsh {
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>> {
        self.take_turn(turn, link).boxed_local()
    }

    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>> {
        self.catalog().boxed_local()
    }
}

fn environment(launch: &Launch) -> Environment {
    let mut environment = launch.environment.clone();
    // The launcher that pip installs refuses to assume the default.
    environment.set("DSH_HOME", patch::dsh_home(&environment).to_string_lossy());
    environment
}

/// Takes the turn in an open session, and closes it.
async fn converse(mut session: Session, features: Features, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
    let outcome = async {
        let mut companion = Companion::attach(&session, features, turn).await?;
        let mut target = turn.target.clone();
        if turn.image_work == Some(ImageWork::Describe) && target.tier.is_some() {
            target =
                Target { provider: Some(models::DEEPSEEK.to_owned()), model: models::for_images(&session), ..target };
        }
        let model = models::choose(&session, &target)?;
        session.choose_model(Some(&model)).await?;
        session.choose_effort(turn.target.effort).await?;
        let mut started = session.started(turn);
        if let EventKind::Started { model, .. } = &mut started {
            *model = session.model().and_then(models::split).map(|(_, id)| id);
        }
        link.emit(started).await;
        let mut turn = turn.clone();
        if !companion.has_instructions {
            turn.put_instructions_in_prompt();
        }
        session.prompt(&turn, link, &mut companion).await
    }
    .await;
    session.close().await;
    outcome
}

async fn list_models(connection: &Connection, folder: &Path) -> Result<Vec<Model>, Failure> {
    let mut session = Session::probe(connection, folder).await?;
    let (offered, missing_key) = (session.models().await, models::missing_key(&session));
    session.close().await;
    let listed = offered.into_iter().filter(|(choice, _)| models::is_listed(choice));
    let models: Vec<_> = listed
        .filter_map(|(choice, model)| {
            models::split(&choice.value).map(|(provider, id)| Model { id, provider: Some(provider), ..model })
        })
        .collect();
    if models.is_empty() { Err(missing_key) } else { Ok(models) }
}

fn login() -> String {
    let places = crate::launch::key_places();
    format!("Set DEEPSEEK_API_KEY to a valid key, {places}. A key saved in DSH's own settings wins over both.")
}
