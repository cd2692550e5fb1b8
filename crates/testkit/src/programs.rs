//! The paths of the workspace's executables, as Cargo reports them.

use std::{
    collections::BTreeMap,
    env, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};

/// Holds [`Programs`] as JSON. A process without this variable runs Cargo to get the paths.
pub const PROGRAMS_VARIABLE: &str = "CREW_TEST_PROGRAMS";

/// Builds every binary with the test suite's features. Without a test target, Cargo would resolve features without
/// the dev-dependencies and compile the workspace a second time.
pub const BUILD_BINARIES: [&str; 4] = ["build", "--workspace", "--bins", "--test=smoke"];

/// Executable paths by Cargo target name.
#[derive(Debug, Serialize, Deserialize)]
pub struct Programs(pub BTreeMap<String, PathBuf>);

/// The fields that are read from Cargo's `compiler-artifact` message.
#[derive(Deserialize)]
struct Artifact {
    target: Target,
    profile: Profile,
    executable: PathBuf,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

impl Programs {
    /// Runs a `cargo build` command and collects its binaries and integration tests.
    pub fn build(cargo: &mut Command) -> io::Result<Self> {
        let output = cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(io::Error::other(format!("`cargo build` failed ({})", output.status)));
        }
        let artifacts = output.stdout.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        // A binary's unit tests have the binary's name.
        let is_unit_test = |artifact: &Artifact| artifact.profile.test && artifact.target.kind != ["test"];
        let programs = artifacts.filter(|artifact| !is_unit_test(artifact));
        Ok(Self(programs.map(|artifact| (artifact.target.name, artifact.executable)).collect()))
    }

    #[track_caller]
    pub fn get_path(&self, name: &str) -> &Path {
        self.0.get(name).unwrap_or_else(|| panic!("Cargo built no executable named `{name}`"))
    }

    /// The value for [`PROGRAMS_VARIABLE`].
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("Cargo reports paths as UTF-8")
    }
}

/// A Cargo command that starts in the repository's root directory.
pub fn create_cargo_command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
    // `cargo run` and `cargo test` set these for the running package. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub(crate) static PROGRAMS: LazyLock<Programs> = LazyLock::new(|| match env::var(PROGRAMS_VARIABLE) {
    Ok(json) => serde_json::from_str(&json).expect("parse CREW_TEST_PROGRAMS"),
    Err(_) => Programs::build(create_cargo_command().args(BUILD_BINARIES)).expect("build the workspace's binaries"),
});

/// The path of the workspace's binary `name`.
#[track_caller]
pub fn get_program_path(name: &str) -> PathBuf {
    PROGRAMS.get_path(name).to_owned()
}
