//! The runtime for an ACP agent that serves one conversation.

use std::cell::RefCell;
use std::path::Path;

use crew_core::{Catalog, Failure};
use crew_sandbox::Confinement;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::{Connection, Dialect, Session};
use crate::process::Warm;
use crate::{Launch, Link, Outcome, Runtime, ToolServer, Turn};

/// How one agent is reached and held to a level.
pub(crate) trait Vendor {
    /// What it can do without asking at the `workspace` level.
    const UNASKED: &str;

    fn launch(&self) -> &Launch;

    /// Starts the agent in `cwd`. Without a turn, it is only asked what it offers.
    async fn connect(&self, cwd: &Path, turn: Option<&Turn>) -> Result<Connection, Failure>;

    /// MCP servers that every session is opened with, beside crew's own.
    async fn servers(&self, _connection: &Connection) -> Vec<ToolServer> {
        Vec::new()
    }

    /// A new session for the turn, or the one that it resumes.
    async fn open(&self, connection: &Connection, turn: &Turn) -> Result<Session, Failure> {
        Session::open_with(connection, turn, &self.servers(connection).await, None).await
    }

    fn version(&self, connection: &Connection) -> Option<String> {
        connection.version()
    }

    /// Sets the session to the turn's level, before every turn.
    async fn confine(&self, _session: &mut Session, _turn: &Turn) -> Result<(), Failure> {
        Ok(())
    }

    fn dialect(&self) -> impl Dialect;
}

pub(crate) struct Conversation<V> {
    vendor: V,
    agent: Warm<Agent>,
}

struct Agent {
    connection: Connection,
    terms: String,
    confinement: Confinement,
    /// Kept open between turns, so that the next one starts at once.
    session: RefCell<Option<Session>>,
}

impl<V: Vendor> Conversation<V> {
    pub(crate) fn new(vendor: V) -> Self {
        Self { vendor, agent: Warm::default() }
    }

    async fn take_turn(&self, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        let start = async {
            let connection = self.vendor.connect(&turn.cwd, Some(turn)).await?;
            Ok(Agent {
                connection,
                terms: terms(turn),
                confinement: turn.confinement.clone(),
                session: RefCell::default(),
            })
        };
        let agent = self
            .agent
            .get(
                |agent| {
                    agent.connection.is_open() && agent.terms == terms(turn) && agent.confinement == turn.confinement
                },
                start,
            )
            .await?;
        let mut session = match agent.session.take().filter(|session| session.is_resumed_by(turn)) {
            Some(session) => session,
            None => self.vendor.open(&agent.connection, turn).await?,
        };
        let outcome = async {
            self.vendor.confine(&mut session, turn).await?;
            session.choose_model(turn.target.model.as_deref()).await?;
            session.choose_effort(turn.target.effort).await?;
            link.emit(session.started(turn)).await;
            session.prompt(turn, link, &mut self.vendor.dialect()).await
        }
        .await;
        agent.session.replace(Some(session));
        outcome
    }

    async fn catalog(&self) -> Result<Catalog, Failure> {
        let folder = &self.vendor.launch().folder;
        let connection = self.vendor.connect(folder, None).await?;
        let servers = self.vendor.servers(&connection).await;
        let models = Session::probe_with(&connection, folder, &servers).await?.models().await;
        let models = models.into_iter().map(|(_, model)| model).collect();
        Ok(Catalog {
            version: self.vendor.version(&connection),
            models,
            unasked: V::UNASKED.to_owned(),
            ..Catalog::default()
        })
    }
}

/// What an agent takes in only when it starts or opens its session. Crew's tools hold a credential for one job.
fn terms(turn: &Turn) -> String {
    let tools = turn.tools.as_ref().map(|tools| &tools.variables);
    format!("{:?}", (&turn.cwd, turn.access, &turn.writable_paths, &turn.package_cache, &turn.skills, tools))
}

impl<V: Vendor> Runtime for Conversation<V> {
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>> {
        self.take_turn(turn, link).boxed_local()
    }

    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>> {
        self.catalog().boxed_local()
    }
}
