//! What is the same however CodeBuddy is reached: its greeting, its sessions and its modes.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use agent_client_protocol::v1::schema::ClientCapabilities;
use crew_core::{Access, Catalog, ErrorKind, Failure};
use serde_json::{Map, json};

use super::dialect::CodeBuddy;
use crate::acp::{Connection, Conversation, Dialect, Incoming, Session, Vendor};
use crate::{Launch, Link, Outcome, Resume, Runtime, Turn};

/// Why a turn was not begun. No model has seen its prompt, so it may be tried elsewhere.
pub(crate) struct Miss(pub(crate) Failure);

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl From<Miss> for Failure {
    fn from(miss: Miss) -> Self {
        miss.0
    }
}

/// One way to reach CodeBuddy.
pub(super) trait Route {
    /// Whether others may have used it before crew came.
    const IS_SHARED: bool;

    fn launch(&self) -> &Launch;

    async fn connect(&self, cwd: &Path, turn: Option<&Turn>) -> Result<Connection, Failure>;
}

pub(super) struct Engine<R> {
    conversation: Conversation<Terms<R>>,
    has_prompted: Rc<Cell<bool>>,
}

struct Terms<R> {
    route: R,
    /// On its way from the session to the turn's dialect.
    connection: RefCell<Option<Connection>>,
    has_prompted: Rc<Cell<bool>>,
}

/// Without the first, `@name` in a prompt is replaced by that file. Without the second, the model cannot ask.
pub(super) fn capabilities() -> ClientCapabilities {
    let wishes = json!({ "fileReferencesPathOnly": true, "question": true });
    ClientCapabilities::new().meta(Map::from_iter([("codebuddy.ai".to_owned(), wishes)]))
}

impl<R: Route> Engine<R> {
    pub(super) fn new(route: R) -> Self {
        let has_prompted = Rc::<Cell<bool>>::default();
        let terms = Terms { route, connection: RefCell::default(), has_prompted: has_prompted.clone() };
        Self { conversation: Conversation::new(terms), has_prompted }
    }

    pub(super) async fn try_turn(&self, turn: &Turn, link: &Link) -> Result<Result<Outcome, Failure>, Miss> {
        self.has_prompted.set(false);
        match self.conversation.run(turn, link).await {
            Err(failure) if !self.has_prompted.get() => Err(Miss(failure)),
            ending => Ok(ending),
        }
    }

    pub(super) async fn catalog(&self) -> Result<Catalog, Failure> {
        self.conversation.describe().await
    }
}

impl<R: Route> Vendor for Terms<R> {
    const UNASKED: &str = crate::acp::UNASKED_IN_SANDBOX;

    fn launch(&self) -> &Launch {
        self.route.launch()
    }

    async fn connect(&self, cwd: &Path, turn: Option<&Turn>) -> Result<Connection, Failure> {
        self.route.connect(cwd, turn).await
    }

    async fn open(&self, connection: &Connection, turn: &Turn) -> Result<Session, Failure> {
        let fault = |what| Failure::new(ErrorKind::Other, format!("{} {what}", connection.name()));
        if let Some(resume) = &turn.resume {
            let (session, has_history) = load(connection, turn, &resume.session).await?;
            return has_history.then_some(session).ok_or_else(|| fault("has lost the session").of_lost_session());
        }
        let session = Session::open(connection, turn).await?;
        if !R::IS_SHARED {
            return Ok(session);
        }
        let (session, has_history) = load(connection, turn, &session.id).await?;
        let used = || fault("offered someone else's conversation as a new one").remedy("Restart it.");
        (!has_history).then_some(session).ok_or_else(used)
    }

    async fn confine(&self, session: &mut Session, turn: &Turn) -> Result<(), Failure> {
        self.connection.replace(Some(session.connection.clone()));
        // In `default` it asks before every edit too, so that crew decides by the path.
        let modes: &[_] =
            if turn.access == Access::Full { &["fullAccess", "bypassPermissions", "default"] } else { &["default"] };
        if session.choose_mode(modes).await? {
            return Ok(());
        }
        Err(Failure::unconfinable(format!("{} has no mode in which it asks before it acts", self.launch().name)))
    }

    fn dialect(&self) -> impl Dialect {
        self.has_prompted.set(true);
        CodeBuddy::on(self.connection.take())
    }
}

/// Loads a session, and says whether it has any history. An id that CodeBuddy does not know loads as an empty one.
async fn load(connection: &Connection, turn: &Turn, id: &str) -> Result<(Session, bool), Failure> {
    let turn = Turn { resume: Some(Resume { session: id.to_owned(), access: turn.access }), ..turn.clone() };
    let mut replay = connection.subscribe(id).await;
    let mut loading = std::pin::pin!(Session::open(connection, &turn));
    let mut has_history = false;
    loop {
        tokio::select! {
            biased;
            Some(incoming) = replay.recv() => if let Incoming::Notification(message) = incoming {
                let kind = message.params["update"]["sessionUpdate"].as_str();
                has_history |= matches!(kind, Some("user_message_chunk" | "agent_message_chunk"));
            },
            session = &mut loading, if replay.is_empty() => return Ok((session?, has_history)),
        }
    }
}
