//! `cargo xtask test`: everything from a fresh machine to a test result.

use std::{process::Command, thread, time::Duration};

use anyhow::Result;
use crew_testkit::pins;
use crew_testkit::programs::{PROGRAMS_VARIABLE, Programs};

use crate::{agents, shell, tools};

const NEXTEST_VERSION: &str = "0.9.155";

/// `nextest_args` select tests or set options. Without any, the doctests run too.
pub(crate) fn run(nextest_args: &[&str]) -> Result<()> {
    agents::install()?;
    remove_old_worlds();
    let mut nextest = create_nextest_command()?;
    let programs = Programs::build(shell::cargo().args(["build", "--workspace", "--bins", "--tests"]))?;
    if std::env::var_os("NEXTEST_TEST_THREADS").is_none() {
        // Most tests wait for other processes, but a real agent keeps a core busy while it starts.
        nextest.env("NEXTEST_TEST_THREADS", (thread::available_parallelism()?.get() * 2).min(16).to_string());
    }
    shell::run(nextest.args(["run", "--workspace"]).args(nextest_args).env(PROGRAMS_VARIABLE, programs.to_json()))?;
    if nextest_args.is_empty() {
        shell::run(shell::cargo().args(["test", "--workspace", "--doc", "--quiet"]))?;
    }
    Ok(())
}

/// `cargo nextest`. It is built into the test cache if Cargo does not find it.
fn create_nextest_command() -> Result<Command> {
    let mut cargo = shell::cargo();
    if shell::read(shell::cargo().args(["nextest", "--version"])).is_err() {
        let (_lock, root) = (tools::lock_cache()?, pins::cache().join(format!("nextest-{NEXTEST_VERSION}")));
        if !root.join(pins::COMPLETE).exists() {
            let arguments = ["install", "--locked", "--debug", "cargo-nextest", "--version", NEXTEST_VERSION, "--root"];
            tools::install_into(&root, || shell::run(shell::cargo().args(arguments).arg(&root)))?;
        }
        cargo.env("PATH", tools::prepend_to_path(root.join("bin"))?);
    }
    cargo.arg("nextest");
    Ok(cargo)
}

/// Failed tests leave their worlds for inspection. Another checkout may be tidying too, so errors mean nothing.
fn remove_old_worlds() {
    for world in fs_err::read_dir(pins::worlds()).into_iter().flatten().flatten() {
        let age = world.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age > Duration::from_hours(24)) {
            fs_err::remove_dir_all(world.path()).ok();
        }
    }
}
