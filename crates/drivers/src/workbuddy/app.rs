//! The WorkBuddy app on this machine: its data, its bundled CLI and the hosts that it is running.

use std::path::{Path, PathBuf};

use crew_core::Environment;
use reqwest::Url;
use serde_json::Value;

use super::platform;
use crate::{Launch, find_program, http, records};

/// Each edition's name and its folder in the user's home.
const EDITIONS: [(&str, &str); 2] = [("WorkBuddy", ".workbuddy"), ("WorkBuddy AI", ".workbuddy-ai")];

pub(crate) struct App {
    pub(super) root: PathBuf,
    /// The editions that the data may belong to.
    names: Vec<&'static str>,
}

impl App {
    /// Where the data is, or would be.
    pub(crate) fn locate(environment: &Environment) -> Self {
        if let Some(root) = environment.get("WORKBUDDY_CONFIG_DIR") {
            return Self { root: root.into(), names: EDITIONS.map(|(name, _)| name).into() };
        }
        let home = crate::launch::home(environment);
        let [first, second] = EDITIONS.map(|(name, folder)| Self { root: home.join(folder), names: vec![name] });
        // Opening a project in the home folder leaves a `.workbuddy` there too, so the database decides.
        let weight = |app: &Self| (app.database().is_file(), app.models_file().is_file());
        if weight(&second) > weight(&first) { second } else { first }
    }

    pub(crate) fn models_file(&self) -> PathBuf {
        self.root.join("models.json")
    }

    pub(super) fn database(&self) -> PathBuf {
        self.root.join("workbuddy.db")
    }

    /// How to start the CLI on the app's data: by the roster's command, or else from the app's bundle.
    pub(super) fn cli(&self, launch: &Launch) -> Option<Launch> {
        let mut launch = launch.clone();
        launch.environment.set("CODEBUDDY_CONFIG_DIR", self.root.to_string_lossy());
        if launch.worker.command.is_empty() {
            let mut places = self.names.iter().flat_map(|name| platform::installations(name, &launch.environment));
            let place = places.find(|place| place.script.is_file())?;
            // Node comes first, because the worker's own commands would inherit the variable.
            launch.program = if let Some(node) = find_program("node", &launch.environment) {
                node
            } else {
                launch.environment.set("ELECTRON_RUN_AS_NODE", "1");
                place.programs.into_iter().find(|program| program.is_file())?
            };
            launch.worker.command = [&launch.program, &place.script].map(|path| path.display().to_string()).into();
        }
        Some(launch)
    }

    /// The hosts that work in `cwd`, oldest first. That order never changes, as one by heartbeat would, so a
    /// conversation stays with its host for as long as the host lives.
    pub(super) fn hosts(&self, cwd: &Path) -> Vec<Url> {
        let cwd = crew_platform::real_path(cwd);
        let host = |file: PathBuf| {
            let entry: Value = records::read(&file).ok()?;
            let url = http::address(entry["url"].as_str().or(entry["endpoint"].as_str())?).ok()?;
            let pid = u32::try_from(entry["pid"].as_u64()?).ok()?;
            let is_here = crew_platform::real_path(Path::new(entry["cwd"].as_str()?)) == cwd;
            // A host that was killed leaves its file, and its port may be another program's by now.
            let is_usable = is_here && http::is_loopback(&url) && crew_platform::lineage(pid).is_some();
            is_usable.then_some((entry["startedAt"].as_u64(), pid, url))
        };
        let mut hosts: Vec<_> = records::all(&self.root, "sessions").filter_map(host).collect();
        hosts.sort();
        hosts.into_iter().map(|(_, _, url)| url).collect()
    }
}
