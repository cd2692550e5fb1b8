//! A conversation in DSH: how it calls, and the little that is kept about it outside the daemon.

use std::io;
use std::path::PathBuf;

use crew_api::{Client, Error, Home, Reach};
use crew_core::{Access, HostCall, Persona};
use serde::{Deserialize, Serialize};

/// A DSH session, as the plugin describes it. Only a tool call comes with more than the id.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Caller {
    pub(super) session_id: String,
    /// Its current folder.
    folder: Option<PathBuf>,
    /// The folder that its sandbox lets it write in.
    root: Option<PathBuf>,
    /// DSH's name for its permission level.
    mode: Option<String>,
    call: Option<HostCall>,
}

/// Kept in a file, so that DSH's own children work without the daemon.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Kept {
    /// The person has allowed it.
    pub(super) may_use_panes: bool,
    /// It was started by `spawn` or `spawn_fork`.
    pub(super) is_child: bool,
    /// With the instructions as they were then.
    pub(super) persona: Option<(Persona, String)>,
}

impl Caller {
    /// A level that is not known counts as the least.
    pub(super) fn access(&self) -> Access {
        let named = |level: &&Access| Some(crew_drivers::dsh_terms::sandbox_mode(**level)) == self.mode.as_deref();
        Access::ALL.iter().find(named).copied().unwrap_or(Access::ReadOnly)
    }

    pub(super) fn client(&self, host: &Client) -> Client {
        let mut client = host.clone();
        let origin = &mut client.origin;
        origin.session = Some(format!("{}:{}", origin.source, self.session_id));
        origin.folder = self.folder.clone().unwrap_or_default();
        let root = self.root.clone().unwrap_or_else(|| origin.folder.clone());
        origin.reach = Some(Reach { access: self.access(), root });
        origin.call.clone_from(&self.call);
        client
    }
}

impl Kept {
    pub(super) fn of(session: &str, home: &Home) -> Result<Self, Error> {
        match fs_err::read(file(session, home)) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes)?),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename) => {
                Ok(Self::default())
            }
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn save(&self, session: &str, home: &Home) -> Result<(), Error> {
        home.create_state()?;
        fs_err::create_dir_all(folder(home))?;
        Ok(crew_platform::write_atomically(&file(session, home), &serde_json::to_vec(self)?)?)
    }
}

fn folder(home: &Home) -> PathBuf {
    crew_api::dsh::folder(home).join("conversations")
}

/// A model chooses some of the ids that are looked up, so none may act as a path.
fn file(session: &str, home: &Home) -> PathBuf {
    let name: String = url::form_urlencoded::byte_serialize(session.as_bytes()).collect();
    folder(home).join(format!("{name}.json"))
}
