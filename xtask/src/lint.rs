//! `cargo xtask lint`: formatting, lints and types.

use anyhow::Result;

use crate::{shell, tools};

pub(crate) fn run() -> Result<()> {
    shell::run(shell::cargo().args(["fmt", "--all", "--check"]))?;
    shell::run(shell::cargo().args(["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;
    let lock = tools::lock_cache()?;
    tools::install_node()?;
    drop(lock);
    shell::run(tools::npm()?.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]))?;
    shell::run(tools::npm()?.args(["run", "--silent", "lint"]))?;
    shell::run(tools::npm()?.args(["run", "--silent", "typecheck"]))
}
