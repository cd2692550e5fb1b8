//! The commands of each way to install and to upgrade.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use crew_testkit::{Response, World, assert_says, run};
use serde_json::{Value, json};

use super::source;
use super::user::User;
use crate::dist::packages::NAME;
use crate::shell;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::dist) enum Route {
    Archive,
    Wheel,
    Npm,
    /// The package of one system, from a file.
    NpmFile,
    Plugin,
    Cargo,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edition {
    Current,
    Next,
}

impl Edition {
    fn folder(self, world: &World) -> PathBuf {
        world.root.join(if self == Self::Current { "current" } else { "work/next" })
    }

    /// The package whose file name holds `part`.
    fn file(self, world: &World, part: &str) -> Result<String> {
        let mut files = fs_err::read_dir(self.folder(world))?.flatten();
        let file = files.find(|file| file.file_name().to_string_lossy().contains(part));
        Ok(file.with_context(|| format!("no package is named like {part}"))?.path().display().to_string())
    }

    fn version(self) -> &'static str {
        if self == Self::Current { env!("CARGO_PKG_VERSION") } else { super::NEXT_VERSION }
    }
}

impl Route {
    const ALL: [Self; 6] = [Self::Archive, Self::Wheel, Self::Npm, Self::NpmFile, Self::Plugin, Self::Cargo];

    pub(in crate::dist) fn named(names: &[&str]) -> Result<Vec<Self>> {
        let find = |name: &&str| {
            let route = Self::ALL.into_iter().find(|route| route.name() == *name);
            route.with_context(|| format!("`{name}` is none of {}", Self::ALL.map(Self::name).join(", ")))
        };
        if names.is_empty() { Ok(Self::ALL.into()) } else { names.iter().map(find).collect() }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Archive => "archive",
            Self::Wheel => "wheel",
            Self::Npm => "npm",
            Self::NpmFile => "npm-file",
            Self::Plugin => "plugin",
            Self::Cargo => "cargo",
        }
    }

    /// Each leaves `crew` in `~/.local/bin`.
    pub(super) fn install(self, user: &User, edition: Edition, debug: bool) -> Result<()> {
        let file = |part| edition.file(user.world, part);
        match self {
            Self::Archive => {
                let bin = user.home.join(".local/bin").display().to_string();
                user.run(
                    "tar",
                    &["-xzf", &file(".tar.gz")?, "-C", &bin, "--strip-components=1", "--wildcards", "*/crew"],
                );
            }
            Self::Wheel => {
                let folder = edition.folder(user.world).display().to_string();
                user.run("uv", &["tool", "install", "--upgrade", "--no-index", "--find-links", &folder, NAME]);
            }
            Self::Npm => _ = user.run("npm", &["install", "--global", &format!("{NAME}@{}", edition.version())]),
            Self::NpmFile => _ = user.run("npm", &["install", "--global", &file("crew-linux-")?]),
            Self::Plugin => {
                Self::Archive.install(user, edition, debug)?;
                user.run("dsh", &["plugin", "--profile", "headless", "add", &file("-plugin-")?]);
            }
            Self::Cargo => source::install(user, debug)?,
        }
        Ok(())
    }

    /// `uvx` and `npx` run a copy in a cache, which a host would lose at the next cleaning.
    pub(super) fn refuses_a_temporary_copy(self, user: &User) -> Result<()> {
        let wheel = Edition::Current.file(user.world, ".whl")?;
        let (program, arguments): (_, &[_]) = match self {
            Self::Wheel => ("uv", &["tool", "run", "--no-index", "--from", &wheel, "crew"]),
            Self::Npm => ("npx", &["--yes", NAME]),
            _ => return Ok(()),
        };
        let refused = run(user.command(program).args(arguments).args(["install", "claude"])).code(2);
        assert_says(&refused.stdout, &["temporary", "uv tool install"]);
        ensure!(!user.home.join(".claude").exists(), "a temporary copy was registered");
        Ok(())
    }
}

/// Makes the scripted model's server an npm registry of both editions.
pub(super) fn serve_npm(world: &World) -> Result<()> {
    for is_native in [false, true] {
        let mut listing = json!({ "dist-tags": { "latest": Edition::Current.version() } });
        for edition in [Edition::Current, Edition::Next] {
            let front = format!("{NAME}-{}.tgz", edition.version());
            let file = edition.file(world, if is_native { "crew-linux-" } else { &front })?;
            let manifest =
                shell::read(world.command("tar").args(["-xzOf", &file, "--occurrence", "package/package.json"]))?;
            let mut manifest: Value = serde_json::from_str(&manifest)?;
            manifest["dist"] = json!({ "tarball": format!("{}{file}", world.model.url()) });
            listing["name"] = manifest["name"].clone();
            listing["versions"][edition.version()] = manifest;
            let bytes = fs_err::read(&file)?;
            world.model.route(&file, move |_| Response::new(200, "application/octet-stream", bytes.clone()));
        }
        let path = format!("/{}", listing["name"].as_str().unwrap_or_default());
        world.model.route(&path, move |_| Response::json(200, &listing));
    }
    world.set_env("npm_config_registry", world.model.url());
    for chatter in ["audit", "fund", "update_notifier"] {
        world.set_env(&format!("npm_config_{chatter}"), "false");
    }
    Ok(())
}
