//! `cargo install --locked --git`, from a clone of the last commit and with its downloads made beforehand.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::user::{self, User};
use crate::dist::{empty, put};
use crate::{shell, tools};

pub(super) fn fetch(work: &Path) -> Result<()> {
    let (source, ui) = (work.join("source"), work.join("ui"));
    empty(&source)?;
    // The files change their owner, so they must not be the repository's own.
    shell::run(shell::command("git").args(["clone", "--quiet", "--no-local", "--depth=1", "."]).arg(&source))?;
    shell::read(shell::cargo().current_dir(&source).args(["vendor", "--locked"]).arg(work.join("crates")))?;
    for name in ["package.json", "package-lock.json", ".npmrc"] {
        put(&ui.join(name), fs_err::read(source.join("crates/web/ui").join(name))?)?;
    }
    shell::read(tools::npm()?.current_dir(&ui).args(["ci", "--ignore-scripts", "--cache"]).arg(work.join("npm")))?;
    let registry = shell::read(tools::npm()?.args(["config", "get", "registry"]))?;
    let toolchain = shell::read(shell::command("rustc").args(["--print", "sysroot"]))?;
    put(&work.join("source.json"), json!({ "registry": registry, "toolchain": toolchain }).to_string())
}

pub(super) fn install(user: &User, debug: bool) -> Result<()> {
    let (work, rust) = (user.world.root.join("work"), user.world.root.join("rust"));
    let fetched: Value = serde_json::from_slice(&fs_err::read(work.join("source.json"))?)?;
    let [toolchain, registry] = ["toolchain", "registry"].map(|key| fetched[key].as_str().unwrap_or_default());
    if !rust.exists() {
        user::show(user.world, Path::new(toolchain), "rust")?;
    }
    fs_err::create_dir_all(work.join("target"))?;
    ["source", "crates", "npm", "target"].into_iter().try_for_each(|folder| user::give(&work.join(folder)))?;
    let vendored = format!(
        "[source.crates-io]\nreplace-with = \"fetched\"\n[source.fetched]\ndirectory = {}\n",
        json!(work.join("crates"))
    );
    put(&user.home.join(".cargo/config.toml"), vendored)?;
    user::give(&user.home)?;

    let mut cargo = user.command("cargo");
    cargo.args(["install", "--locked", "--force", "--git", &format!("file://{}/source", work.display()), "dsh-crew"]);
    cargo.args(debug.then_some("--debug")).arg("--root").arg(user.home.join(".local"));
    // The upgrade then builds nothing again.
    cargo.arg("--target-dir").arg(work.join("target")).env("CARGO_PROFILE_DEV_DEBUG", "0");
    cargo.env("PATH", format!("{}/bin:{}:/usr/bin:/bin", rust.display(), user.world.bin.display()));
    cargo
        .env("npm_config_registry", registry)
        .env("npm_config_offline", "true")
        .env("npm_config_cache", work.join("npm"));
    shell::run(&mut cargo)
}
