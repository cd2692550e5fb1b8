//! Opening, configuring and closing one session.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    CloseSessionRequest, EnvVariable, LoadSessionRequest, McpServer, McpServerStdio, NewSessionRequest,
    ResumeSessionRequest, SessionConfigOptionCategory as Category, SessionConfigValueId, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};
use crew_core::{Effort, ErrorKind, EventKind, Failure, Model};
use serde_json::{Map, Value};

use super::Connection;
use super::options::{self, Choice, Select};
use crate::lenient::Lenient;
use crate::process::starting;
use crate::{ToolServer, Turn};

pub(crate) struct Session {
    pub(crate) connection: Connection,
    pub(crate) id: String,
    pub(crate) selects: Vec<Select>,
    /// The modes of an agent that lists them apart from its other settings.
    modes: Vec<String>,
}

impl Session {
    /// A new session for the turn, or the one that it resumes.
    pub(crate) async fn open(connection: &Connection, turn: &Turn) -> Result<Self, Failure> {
        Self::open_with(connection, turn, &[], None).await
    }

    /// As [`Self::open`], with more servers than the turn's own, and with a vendor's `_meta`.
    pub(crate) async fn open_with(
        connection: &Connection,
        turn: &Turn,
        more: &[ToolServer],
        meta: Option<Map<String, Value>>,
    ) -> Result<Self, Failure> {
        let is_free = |server: &&ToolServer| turn.tools.as_ref().is_none_or(|tools| tools.name != server.name);
        let servers: Vec<_> = turn.tools.iter().chain(more.iter().filter(is_free)).map(mcp_server).collect();
        let Some(resume) = &turn.resume else {
            return Self::create(connection, NewSessionRequest::new(&turn.cwd).mcp_servers(servers).meta(meta)).await;
        };
        let (name, id) = (connection.name(), resume.session.clone());
        let reply = match connection.greeting().map(|greeting| &greeting.agent_capabilities) {
            Some(able) if able.session_capabilities.resume.is_some() => {
                starting(
                    name,
                    connection.call(&ResumeSessionRequest::new(id.clone(), &turn.cwd).mcp_servers(servers).meta(meta)),
                )
                .await
            }
            Some(able) if able.load_session => {
                starting(
                    name,
                    connection.call(&LoadSessionRequest::new(id.clone(), &turn.cwd).mcp_servers(servers).meta(meta)),
                )
                .await
            }
            _ => Err(Failure::new(ErrorKind::Other, format!("{name} cannot resume a session after a restart"))),
        };
        let reply = reply.map_err(|failure| match failure.kind {
            ErrorKind::Other => failure.of_lost_session(),
            _ => failure,
        })?;
        Ok(Self::new(connection, id, &reply))
    }

    fn new(connection: &Connection, id: String, reply: &Value) -> Self {
        let modes = reply["modes"]["availableModes"].items().iter();
        let modes = modes.filter_map(|mode| Some(mode["id"].as_str()?.to_owned())).collect();
        Self { connection: connection.clone(), id, selects: options::selects(reply).unwrap_or_default(), modes }
    }

    /// A session that is only asked what it offers.
    pub(crate) async fn probe(connection: &Connection, cwd: &Path) -> Result<Self, Failure> {
        Self::probe_with(connection, cwd, &[]).await
    }

    pub(super) async fn probe_with(
        connection: &Connection,
        cwd: &Path,
        servers: &[ToolServer],
    ) -> Result<Self, Failure> {
        Self::create(connection, NewSessionRequest::new(cwd).mcp_servers(servers.iter().map(mcp_server).collect()))
            .await
    }

    async fn create(connection: &Connection, request: NewSessionRequest) -> Result<Self, Failure> {
        let reply = starting(connection.name(), connection.call(&request)).await?;
        let id = reply.get("sessionId").and_then(Value::as_str).ok_or_else(|| connection.nonsense(&"no session id"))?;
        Ok(Self::new(connection, id.to_owned(), &reply))
    }

    pub(crate) fn is_resumed_by(&self, turn: &Turn) -> bool {
        turn.resume.as_ref().is_some_and(|resume| resume.session == self.id)
    }

    /// Ends the session's commands and frees it for another process. Its history stays with the agent.
    pub(crate) async fn close(self) {
        if self.connection.is_open() {
            _ = self.connection.call(&CloseSessionRequest::new(self.id)).await;
        }
    }

    pub(crate) fn model_choices(&self) -> &[Choice] {
        self.select(&Category::Model).map_or(&[], |select| &select.choices)
    }

    pub(crate) fn model(&self) -> Option<&str> {
        self.select(&Category::Model).map(|select| select.current.as_str())
    }

    pub(crate) fn effort(&self) -> Option<&str> {
        self.select(&Category::ThoughtLevel).map(|select| select.current.as_str()).filter(|level| !level.is_empty())
    }

    /// Chooses by value or by name. Do this before the effort, which a new model resets.
    pub(crate) async fn choose_model(&mut self, model: Option<&str>) -> Result<(), Failure> {
        let Some(model) = model else { return Ok(()) };
        let choices = self.model_choices();
        let by_name = || choices.iter().find(|choice| choice.name.eq_ignore_ascii_case(model));
        match choices.iter().find(|choice| choice.value == model).or_else(by_name) {
            Some(choice) => self.set(&Category::Model, choice.value.clone()).await,
            None => Err(Failure::unknown_model(
                self.connection.name(),
                model,
                choices.iter().map(|choice| choice.value.as_str()),
            )),
        }
    }

    pub(crate) async fn choose_effort(&mut self, effort: Option<Effort>) -> Result<(), Failure> {
        let levels = self.efforts();
        match effort.and_then(|effort| effort.nearest(levels.iter().map(String::as_str))) {
            Some(level) => self.set(&Category::ThoughtLevel, level.to_owned()).await,
            None => Ok(()),
        }
    }

    /// Chooses the first of `wanted` that the agent offers, and says whether there was one.
    pub(crate) async fn choose_mode(&mut self, wanted: &[&str]) -> Result<bool, Failure> {
        let listed = self.select(&Category::Mode).map_or(&[][..], |select| &select.choices);
        let is_listed = |mode: &str| listed.iter().any(|choice| choice.value == mode);
        match wanted.iter().find(|mode| is_listed(mode) || self.modes.iter().any(|known| known == *mode)) {
            Some(&mode) if is_listed(mode) => {
                // The agent may have changed its mode since it last listed its settings, so this is always sent.
                let id = self.select(&Category::Mode).map_or_default(|select| select.id.clone());
                self.set_option(id, mode.to_owned()).await?;
            }
            Some(&mode) => {
                _ = self.connection.call(&SetSessionModeRequest::new(self.id.clone(), mode.to_owned())).await?;
            }
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Each model with its effort levels, which an agent shows only for the model that is chosen.
    pub(crate) async fn models(&mut self) -> Vec<(Choice, Model)> {
        let mut models = Vec::new();
        for choice in self.model_choices().to_vec() {
            let chosen = self.set(&Category::Model, choice.value.clone()).await;
            let efforts = chosen.map_or_default(|()| self.efforts());
            models.push((choice.clone(), Model { id: choice.value, provider: None, efforts }));
        }
        models
    }

    /// What the agent says that the session is set to.
    pub(crate) fn started(&self, turn: &Turn) -> EventKind {
        EventKind::Started {
            session: Some(self.id.clone()),
            model: self.model().map(str::to_owned),
            effort: self.effort().map(str::to_owned),
            enforced_by: turn.get_enforcement(),
        }
    }

    fn efforts(&self) -> Vec<String> {
        let choices = self.select(&Category::ThoughtLevel).into_iter().flat_map(|select| &select.choices);
        choices.map(|choice| choice.value.clone()).filter(|level| !level.is_empty()).collect()
    }

    fn select(&self, category: &Category) -> Option<&Select> {
        self.selects.iter().find(|select| select.category.as_ref() == Some(category))
    }

    async fn set(&mut self, category: &Category, value: String) -> Result<(), Failure> {
        match self.select(category).filter(|select| select.current != value) {
            Some(select) => self.set_option(select.id.clone(), value).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn set_option(&mut self, id: String, value: String) -> Result<(), Failure> {
        let request = SetSessionConfigOptionRequest::new(self.id.clone(), id, SessionConfigValueId::new(value));
        let reply = self.connection.call(&request).await?;
        self.selects = options::selects(&reply).ok_or_else(|| self.connection.nonsense(&"no options in its reply"))?;
        Ok(())
    }
}

fn mcp_server(server: &ToolServer) -> McpServer {
    let variables = server.variables.iter().map(|(name, value)| EnvVariable::new(name, value)).collect();
    McpServer::Stdio(McpServerStdio::new(&server.name, &server.program).args(server.arguments.clone()).env(variables))
}
