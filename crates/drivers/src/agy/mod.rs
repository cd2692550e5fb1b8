//! Antigravity: over ACP where the installed build has `agy acp`, and in print mode where it has not.

mod help;
mod images;
mod print;
mod settings;

use std::path::Path;
use std::rc::Rc;

use agent_client_protocol::v1::schema::{ToolCall, ToolKind};
use crew_core::{Access, Catalog, Enforcement, EventKind, Failure};
use crew_sandbox::Backend;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::Value;
use tokio::sync::OnceCell;

use self::help::Help;
use self::print::Print;
use crate::acp::{Connection, Conversation, Dialect, Reading, Session, Standard, Vendor};
use crate::{Launch, Link, Outcome, Profile, Runtime, Sharing, Spawner, Turn};

const LOGIN: &str = "Run `agy` in a terminal and sign in.";

pub(crate) const PROFILE: Profile = Profile {
    takes_images: true,
    get_needs: |launch| crate::descriptors::get_needs(launch, "agy"),
    unannounced_image: images::made_in,
    read_at_start: |environment| vec![settings::file(environment)],
    ..Profile::new(Sharing::Conversation, |launch, spawner| {
        let program = Program { launch, spawner };
        Rc::new(Agy { acp: Conversation::new(program.clone()), program, help: OnceCell::new() })
    })
};

#[derive(Clone)]
struct Program {
    launch: Launch,
    spawner: Spawner,
}

struct Agy {
    program: Program,
    help: OnceCell<Help>,
    acp: Conversation<Program>,
}

impl Agy {
    async fn help(&self) -> Result<&Help, Failure> {
        self.help.get_or_try_init(|| Help::read(&self.program)).await
    }

    /// Why it cannot be held to `access`.
    fn obstacle(&self, help: &Help, access: Access) -> Option<String> {
        let is_printed = !help.has_acp();
        settings::laxness(&self.program.launch.environment, access, is_printed)
            .or_else(|| print::obstacle(help, access).filter(|_| is_printed))
    }

    async fn take_turn(&self, turn: &Turn, link: &Link) -> Result<Outcome, Failure> {
        let (launch, help) = (&self.program.launch, self.help().await?);
        let mut turn = turn.clone();
        let is_printed = !help.has_acp();
        if let Some(cause) =
            self.obstacle(help, turn.access).filter(|_| turn.get_enforcement() == Some(Enforcement::Permissions))
        {
            if !turn.may_run_unconfined {
                return Err(Failure::needs_grant(&launch.name, cause));
            }
            link.emit(EventKind::Unconfined).await;
            (turn.access, turn.confinement) = (Access::Full, crew_sandbox::Confinement::Unconfined);
        }
        if is_printed {
            Print { program: &self.program, help }.run(&turn, link).await
        } else {
            self.acp.run(&turn, link).await
        }
    }

    async fn catalog(&self) -> Result<Catalog, Failure> {
        let (Program { launch, spawner }, help) = (&self.program, self.help().await?);
        let catalog = if help.has_acp() {
            self.acp.describe().await?
        } else {
            Print { program: &self.program, help }.catalog().await?
        };
        let version = spawner.output(launch, &["--version"], &launch.environment).await.ok();
        let needs_grant =
            self.obstacle(help, Access::Workspace).filter(|_| Backend::detect(&launch.environment, &[]).is_err());
        Ok(Catalog { version, needs_grant, ..catalog })
    }
}

impl Runtime for Agy {
    fn run<'a>(&'a self, turn: &'a Turn, link: &'a Link) -> LocalBoxFuture<'a, Result<Outcome, Failure>> {
        self.take_turn(turn, link).boxed_local()
    }

    fn describe(&self) -> LocalBoxFuture<'_, Result<Catalog, Failure>> {
        self.catalog().boxed_local()
    }
}

impl Vendor for Program {
    const UNASKED: &str = crate::acp::UNASKED_IN_SANDBOX;

    fn launch(&self) -> &Launch {
        &self.launch
    }

    async fn connect(&self, cwd: &Path, turn: Option<&Turn>) -> Result<Connection, Failure> {
        let (process, pipes) =
            self.spawner.spawn(&self.launch, ["acp"], &self.launch.environment, cwd, &Turn::get_confinement(turn))?;
        Connection::open(&self.launch.name, LOGIN.to_owned(), Some(process), pipes.into_lines()).await
    }

    /// In the `default` mode it asks before every change, and crew answers. `plan` has been seen to edit files.
    async fn confine(&self, session: &mut Session, turn: &Turn) -> Result<(), Failure> {
        // `auto` runs commands in Antigravity's own sandbox, which may not start inside crew's.
        let is_auto = turn.access == Access::Workspace && !turn.confinement.is_sandboxed();
        let modes: &[_] = if is_auto { &["auto", "default"] } else { &["default"] };
        if session.choose_mode(modes).await? || turn.get_enforcement() != Some(Enforcement::Permissions) {
            return Ok(());
        }
        Err(Failure::unconfinable("This Antigravity offers no mode in which it asks before it acts")
            .remedy("Run `agy update`, or use another worker."))
    }

    fn dialect(&self) -> impl Dialect {
        WithTools
    }
}

/// The standard, with calls to crew's own tools approved.
struct WithTools;

impl Dialect for WithTools {
    fn allows(&self, call: &ToolCall, turn: &Turn) -> bool {
        let server = call.raw_input.as_ref().and_then(|input| input["ServerName"].as_str());
        let is_ours =
            call.kind == ToolKind::Other && turn.tools.as_ref().is_some_and(|tools| Some(&*tools.name) == server);
        is_ours || Standard.allows(call, turn)
    }

    async fn conclude(
        &mut self,
        reply: Result<Value, Failure>,
        reading: Reading,
        link: &Link,
    ) -> Result<Outcome, Failure> {
        Standard.conclude(reply, reading, link).await
    }
}
