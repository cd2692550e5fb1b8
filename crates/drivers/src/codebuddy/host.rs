//! CodeBuddy as a server that someone else started: `codebuddy --serve`, or a host inside the WorkBuddy app.
//!
//! Such a server works only in the folder that it was started in, whatever a session names, and sends permission
//! requests only for the session that was opened last. So turns take it one at a time, each on a new connection.

use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crew_core::{Access, Catalog, ErrorKind, EventKind, Failure};
use reqwest::{Method, Url};
use serde_json::Value;

use super::engine::{self, Engine, Miss, Route};
use super::laxness;
use super::transport::Api;
use crate::acp::Connection;
use crate::{Launch, Link, Outcome, Turn, http, records};

const ANNOUNCEMENT_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Host {
    launch: Launch,
    api: Api,
    /// Where the server is expected to keep its settings.
    config_folder: PathBuf,
}

impl Host {
    pub(crate) fn new(launch: &Launch, url: Url, config_folder: PathBuf) -> Result<Self, Failure> {
        Ok(Self { api: Api::new(launch.server(&url, "password")?, url), launch: launch.clone(), config_folder })
    }

    pub(crate) async fn try_turn(&self, turn: &Turn, link: &Link) -> Result<Result<Outcome, Failure>, Miss> {
        if let Some(password) = self.api.server.key() {
            link.conceal(password).await;
        }
        self.check_folder(&turn.cwd).await?;
        let _lock = loop {
            match self.try_lock().map_err(Failure::from)? {
                Some(lock) => break lock,
                None => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        };
        let mut turn =
            Turn { confinement: turn.confinement.without_sandbox("crew did not start the server"), ..turn.clone() };
        if turn.access < Access::Full
            && let Some(cause) = self.laxness(&turn.cwd).await?
        {
            let name = &self.launch.name;
            if !turn.may_run_unconfined {
                return Err(Failure::needs_grant(name, format!("The server of {name} {cause}")).into());
            }
            link.emit(EventKind::Unconfined).await;
            turn.access = Access::Full;
        }
        Engine::new(self.clone()).try_turn(&turn, link).await
    }

    pub(super) async fn catalog(&self) -> Result<Catalog, Failure> {
        let info = self.get("info").await?;
        let version = info["version"].as_str().map(str::to_owned);
        let laxness = self.laxness(Path::new(info["cwd"].as_str().unwrap_or_default())).await;
        let needs_grant = laxness.ok().flatten().map(|cause| format!("Its server {cause}"));
        // The models are listed only in a new session, which would take the server from a job that is using it.
        let catalog = match self.try_lock()? {
            Some(_lock) => Engine::new(self.clone()).catalog().await?,
            None => Catalog::default(),
        };
        let unasked = "reads, and edits in its workspace; every command goes to a person".to_owned();
        Ok(Catalog { version, needs_grant, unasked, enforced_by: Some(crew_core::Enforcement::Permissions), ..catalog })
    }

    async fn get(&self, path: &str) -> Result<Value, Failure> {
        Ok(self.api.json(Method::GET, path).await?.get_mut("data").map_or_default(Value::take))
    }

    async fn check_folder(&self, cwd: &Path) -> Result<(), Failure> {
        let name = &self.launch.name;
        let Some(folder) = self.get("info").await?["cwd"].as_str().map(PathBuf::from) else {
            let cause = format!("The server of {name} does not say which folder it works in");
            return Err(Failure::new(ErrorKind::Other, cause).remedy("Check that it is `codebuddy --serve`."));
        };
        if crew_platform::real_path(&folder) == crew_platform::real_path(cwd) {
            return Ok(());
        }
        let cause = format!("The server of {name} works only in {}, not in {}", folder.display(), cwd.display());
        Err(Failure::unconfinable(cause).remedy("Run the job there, or start the server in the job's folder."))
    }

    /// Why the server cannot be trusted to ask before it changes anything.
    async fn laxness(&self, cwd: &Path) -> Result<Option<String>, Failure> {
        if let Some(cause) = laxness::in_settings(&self.get("settings").await?) {
            return Ok(Some(cause));
        }
        let pid = self.get("health").await?["pid"].as_u64().and_then(|pid| u32::try_from(pid).ok());
        let pid = pid.filter(|_| http::is_loopback(&self.api.base));
        // A new server listens a moment before it announces itself.
        let deadline = Instant::now() + ANNOUNCEMENT_LIMIT;
        while pid.is_some_and(|pid| !self.is_registered(pid)) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let Some(line) = pid.filter(|pid| self.is_registered(*pid)).and_then(crew_platform::command_line) else {
            let folder = self.config_folder.display();
            return Ok(Some(format!(
                "may act without asking: crew can check only a server on this machine that keeps its settings in \
                 {folder} and whose command line can be read"
            )));
        };
        Ok(laxness::in_command_line(&line).or_else(|| laxness::in_files(&self.config_folder, cwd)))
    }

    /// A server announces itself in its config folder, which shows that the process and the files here are its own.
    fn is_registered(&self, pid: u32) -> bool {
        let entry: Value = records::read(&self.config_folder.join(format!("sessions/{pid}.json"))).unwrap_or_default();
        let url = entry["url"].as_str().or(entry["endpoint"].as_str()).and_then(|url| http::address(url).ok());
        url.is_some_and(|url| url.port() == self.api.base.port())
    }

    /// `None` while another of crew's runners holds it.
    fn try_lock(&self) -> std::io::Result<Option<std::fs::File>> {
        let folder = self.launch.folder.join("codebuddy");
        crew_platform::create_private_dir(&folder)?;
        // By the port alone, since one machine goes by several names.
        let port = self.api.base.port_or_known_default().unwrap_or_default();
        let file = fs_err::File::create(folder.join(format!("{port}.lock")))?.into_file();
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Route for Host {
    const IS_SHARED: bool = true;

    fn launch(&self) -> &Launch {
        &self.launch
    }

    async fn connect(&self, _cwd: &Path, _turn: Option<&Turn>) -> Result<Connection, Failure> {
        let login = "Log in where that server runs, or give its model a valid key.".to_owned();
        Connection::open_as(engine::capabilities(), &self.launch.name, login, None, self.api.lines().await?).await
    }
}
