//! Installs into scratch homes and checks the files.

#![cfg(test)]

mod dsh;
mod files;
mod hosts;
#[cfg(unix)]
mod unix;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crew_hosts::{Context, DshChoices, Host};
use serde_json::Value;

const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const CODEX_CONFIG: &str = ".codex/config.toml";
const GROK_CONFIG: &str = ".grok/config.toml";
const AGY_SERVERS: &str = ".gemini/config/mcp_config.json";

struct Home {
    scratch: tempfile::TempDir,
    context: Context,
}

impl Home {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let context = Context {
            home: scratch.path().join("O'Brien 的 home"),
            env: BTreeMap::new(),
            crew: scratch.path().join("bin").join("crew"),
            state_dir: scratch.path().join("state"),
            approved_tools: ["dsh_run_worker", "dsh_spawn_worker", "dsh_worker_result"].map(String::from).into(),
            forwarded_vars: vec!["DEEPSEEK_API_KEY".into()],
            settings_file: scratch.path().join("config.json"),
            dsh: DshChoices::default(),
        };
        fs_err::create_dir(&context.home).unwrap();
        Self { scratch, context }
    }

    fn with(name: &str, text: impl AsRef<[u8]>) -> Self {
        let home = Self::new();
        home.write(name, text);
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.context.home.join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs_err::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs_err::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        jsonc_parser::parse_to_serde_value(&self.read(name), &jsonc_parser::ParseOptions::default()).unwrap()
    }

    fn toml(&self, name: &str) -> toml_edit::DocumentMut {
        self.read(name).parse().unwrap()
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{from:?} is not in {text}");
        self.write(name, text.replacen(from, to, 1));
    }

    /// Returns the notes.
    fn install(&self, host: Host) -> String {
        let plan = host.plan_install(&self.context).unwrap();
        plan.apply().unwrap();
        plan.notes.join("\n")
    }

    fn uninstall(&self, host: Host) -> String {
        let plan = host.plan_uninstall(&self.context).unwrap();
        plan.apply().unwrap();
        plan.notes.join("\n")
    }

    fn lose_record(&self) {
        fs_err::remove_dir_all(&self.context.state_dir).unwrap();
    }

    fn snapshot(&self) -> BTreeMap<PathBuf, Option<String>> {
        snapshot(&self.context.home)
    }
}

/// Every file with its text, and every folder.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Option<String>> {
    let mut found = BTreeMap::new();
    for entry in fs_err::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(snapshot(&path));
        }
        let text = fs_err::read(&path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        found.insert(path, text);
    }
    found
}
