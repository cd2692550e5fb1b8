//! What the plugin in DSH says of itself.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use crew_core::words;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Home;

words! {
    /// A seam waits for as long as DSH lacks a service that it needs.
    SeamState { Up = "up", Waiting = "waiting", Failed = "failed" }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Seam {
    pub state: SeamState,
    /// Why it is not up.
    pub detail: Option<String>,
}

/// From the latest start of one of DSH's profiles.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginReport {
    pub profile: String,
    /// Of the plugin's `crew` process, which lives as long as that DSH does.
    pub pid: u32,
    /// When it was made.
    pub at: Timestamp,
    pub seams: BTreeMap<String, Seam>,
}

impl PluginReport {
    pub fn all(home: &Home) -> Vec<Self> {
        let files = fs_err::read_dir(folder(home)).into_iter().flatten().flatten();
        let mut reports: Vec<Self> =
            files.filter_map(|file| serde_json::from_slice(&fs_err::read(file.path()).ok()?).ok()).collect();
        reports.sort_by(|one, other| one.profile.cmp(&other.profile));
        reports
    }

    pub fn save(&self, home: &Home) -> io::Result<()> {
        home.create_state()?;
        fs_err::create_dir_all(folder(home))?;
        let name = self.profile.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        crew_platform::write_atomically(&folder(home).join(format!("seams-{name}.json")), &serde_json::to_vec(self)?)
    }
}

/// Where the plugin's `crew` process keeps its files.
pub fn folder(home: &Home) -> PathBuf {
    home.state().join("dsh-plugin")
}
