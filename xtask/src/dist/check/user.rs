//! An ordinary user in a sealed world, who sees the tools and the packages and nothing of the checkout.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use crew_testkit::{Agent, Finished, World, pins, platform, system};

use crate::{shell, tools};

pub(super) const ID: &str = "65534";

/// Mounts what users need under the world's root: where it lies, only its owner may be able to reach it.
pub(super) fn furnish(world: &World, packages: &Path, work: &Path) -> Result<()> {
    let node = fs_err::canonicalize(pins::node())?;
    let node = show(world, node.ancestors().nth(2).context("Node has no prefix")?, "node")?;
    for program in ["node", "npm", "npx"] {
        world.add_program(program, node.join("bin").join(program));
    }
    // conda-forge's Node would look under the prefix that it was installed in.
    world.set_env("OPENSSL_CONF", "/dev/null");
    world.add_program("dsh", show(world, &Agent::Dsh.folder(), "dsh")?.join("dsh"));
    world.add_program("uv", show(world, &tools::uv_folder(), "uv")?.join("bin/uv"));
    world.add_program("pnpm", show(world, &pins::npm_prefix(pins::PNPM), "pnpm")?.join("node_modules/.bin/pnpm"));
    world.add_system_program("python3");
    show(world, packages, "current")?;
    show(world, work, "work").map(drop)
}

pub(super) fn show(world: &World, folder: &Path, name: &str) -> Result<PathBuf> {
    let (mount, place) = (system::find("mount").context("no mount")?, world.root.join(name));
    shell::read(world.command(mount).args(["-n", "--rbind", "-o", "X-mount.mkdir"]).args([folder, &place]))?;
    Ok(place)
}

/// Root can become another user. Anyone else is root only inside the seal, and is given an ordinary id again.
fn is_real_root() -> bool {
    fs_err::read_to_string("/proc/self/uid_map").is_ok_and(|map| map.split_whitespace().nth(2) != Some("1"))
}

pub(super) fn give(folder: &Path) -> Result<()> {
    if platform::is_root() && is_real_root() {
        let chown = system::find("chown").context("no chown")?;
        shell::read(Command::new(chown).args(["-R", &format!("{ID}:{ID}")]).arg(folder))?;
    }
    Ok(())
}

pub(super) struct User<'a> {
    pub(super) world: &'a World,
    pub(super) home: PathBuf,
    pub(super) project: PathBuf,
}

impl<'a> User<'a> {
    pub(super) fn new(world: &'a World, name: &str) -> Result<Self> {
        let home = world.home.join(name);
        let project = home.join("project");
        fs_err::create_dir_all(&project)?;
        fs_err::create_dir_all(home.join(".local/bin"))?;
        give(&home)?;
        Ok(Self { world, home, project })
    }

    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let (changer, options) = if is_real_root() {
            ("setpriv", ["--clear-groups".to_owned(), format!("--reuid={ID}"), format!("--regid={ID}")])
        } else {
            ("unshare", ["--user".to_owned(), format!("--map-user={ID}"), format!("--map-group={ID}")])
        };
        let mut command = self.world.command(system::find(changer).unwrap_or_default());
        command.args(options).arg(program).current_dir(&self.project).env("HOME", &self.home);
        command.env("PATH", format!("{}/.local/bin:{}", self.home.display(), self.world.bin.display()));
        command.env("npm_config_prefix", self.home.join(".local"));
        command
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub(super) fn run(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Finished {
        crew_testkit::run(self.command(program).args(arguments)).success()
    }
}
