//! A scratch home and project for the real binary, without namespaces.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::process::Command;

use crew_testkit::{FakeScript, Finished, fake_agent_path, get_program_path, run, wait_for, wait_until};
use serde_json::{Value, json};

pub(crate) struct Place {
    pub(crate) home: PathBuf,
    pub(crate) project: PathBuf,
    variables: BTreeMap<&'static str, OsString>,
    _root: tempfile::TempDir,
}

impl Place {
    pub(crate) fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let real = crew_platform::real_path(root.path());
        // The home is too deep for a socket's address, and the project's name needs quoting.
        let (home, project) = (real.join("home-".repeat(14)), real.join("my 项目 & co"));
        for folder in [&home, &project] {
            fs_err::create_dir(folder).unwrap();
        }
        let system = ["PATH", "SystemRoot", "ComSpec", "TEMP", "TMP"];
        let mut variables: BTreeMap<_, _> =
            system.into_iter().filter_map(|name| Some((name, env::var_os(name)?))).collect();
        variables.extend(["HOME", "USERPROFILE"].map(|name| (name, home.clone().into())));
        let place = Self { home, project, variables, _root: root };
        place.set("workers.fake", &json!({ "driver": "acp", "command": [fake_agent_path()] }));
        if cfg!(windows) {
            // There is no sandbox, so an ACP worker needs a standing grant.
            place.set("workers.fake.access", &json!("full"));
        }
        place
    }

    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(&self.variables).current_dir(&self.project);
        command
    }

    #[track_caller]
    pub(crate) fn cli(&self, arguments: &[&str]) -> Finished {
        run(self.command(get_program_path("crew")).args(arguments))
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        self.cli(&[&["--json"], arguments].concat()).json()
    }

    #[track_caller]
    pub(crate) fn set(&self, key: &str, value: &Value) {
        self.cli(&["config", "set", key, &value.to_string()]).success();
    }

    /// Starts the script on the fake agent, and returns the job's id.
    #[track_caller]
    pub(crate) fn start(&self, script: &FakeScript, options: &[&str]) -> String {
        let prompt = script.prompt();
        let arguments = [&["run", "--detach", "--to", "fake", &prompt], options].concat();
        self.cli(&arguments).success().stdout.trim().to_owned()
    }

    #[track_caller]
    pub(crate) fn run(&self, script: &FakeScript, options: &[&str]) -> Value {
        self.json(&["wait", &self.start(script, options)])
    }

    pub(crate) fn touch(&self, name: &str) {
        fs_err::write(self.project.join(name), "").unwrap();
    }

    /// Waits until a `fake-tool hold` of this file lives, or no longer does.
    #[track_caller]
    pub(crate) fn wait_until_held(&self, name: &str, is_held: bool) {
        let held = |file: std::fs::File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        let path = self.project.join(name);
        wait_until(&format!("{name} held: {is_held}"), || std::fs::File::open(&path).is_ok_and(held) == is_held);
    }

    #[track_caller]
    pub(crate) fn daemon(&self) -> u32 {
        wait_for("a daemon", || self.json(&["daemon", "status"])["pid"].as_u64()).try_into().unwrap()
    }

    pub(crate) fn runners(&self) -> Vec<u32> {
        let sockets = fs_err::read_dir(self.state().join("runners")).unwrap();
        sockets.filter_map(|socket| socket.ok()?.file_name().to_str()?.parse().ok()).collect()
    }

    #[track_caller]
    pub(crate) fn kill(&self, process: u32) {
        let (program, options) = if cfg!(windows) { ("taskkill", ["/F", "/PID"]) } else { ("kill", ["-s", "KILL"]) };
        run(self.command(program).args(options).arg(process.to_string())).success();
    }

    fn state(&self) -> PathBuf {
        self.home.join(".config/dsh-crew/state")
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs_err::read_to_string(self.state().join("crew.log")).unwrap_or_default());
        }
        // Nothing else would end what a failed test leaves.
        let listed =
            |arguments: &[&str]| serde_json::from_str::<Value>(&self.cli(arguments).stdout).unwrap_or_default();
        for job in listed(&["--json", "jobs"]).as_array().into_iter().flatten().filter(|job| job["status"] == "running")
        {
            self.cli(&["cancel", job["id"].as_str().unwrap_or_default()]);
        }
        self.cli(&["pane", "dismiss", "shout"]);
        self.cli(&["daemon", "stop"]);
    }
}

/// A command line of `fake-tool`.
pub(crate) fn tool(arguments: &[&str]) -> Vec<String> {
    [program("fake-tool")].into_iter().chain(arguments.iter().map(ToString::to_string)).collect()
}

pub(crate) fn program(name: &str) -> String {
    get_program_path(name).to_str().unwrap().to_owned()
}
