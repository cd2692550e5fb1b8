//! `cargo xtask wine`: builds crew for Windows with MinGW, and runs the smoke test under Wine in a sealed world.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use crew_testkit::programs::{PROGRAMS_VARIABLE, Programs};
use crew_testkit::{World, is_sealed, pins, seal_program, system};

use super::toolchain;
use crate::{shell, tools};

const TARGET: &str = "x86_64-pc-windows-gnu";
const GCC: &str = "x86_64-w64-mingw32-gcc";
const PACKAGES: [(&str, &str); 3] = [(GCC, "gcc-mingw-w64-x86-64-win32"), ("wine", "wine64"), ("wine", "wine")];
/// There is no git for Windows here, and Wine 8 gives a program in a pseudo-console no console and starts none in a share.
const SKIPPED: [&str; 3] = ["--skip=with_git", "--skip=a_pane", "--skip=in_a_share"];
const PROGRAM_NAMES: [&str; 4] = ["crew", "fake-agent", "fake-tool", "smoke"];

pub(crate) fn run(arguments: &[&str]) -> Result<ExitCode> {
    let built = pins::cache().join("wine-programs");
    if !is_sealed() {
        tools::install_system_packages(&[system::REQUIRED.as_slice(), &PACKAGES].concat())?;
        build(&built)?;
    }
    Ok(seal_program(|world| shell::exit_code(test(world, &built, arguments))))
}

fn build(built: &Path) -> Result<()> {
    let mut cargo = toolchain::create_cargo_command("build", &[TARGET])?;
    cargo.args(["--package=dsh-crew", "--package=crew-testkit", "--bin=crew", "--bin=fake-agent"]);
    cargo.args(["--bin=fake-tool", "--test=smoke"]);
    let programs = Programs::build(cargo.env("CARGO_PROFILE_DEV_DEBUG", "0"))?;
    fs_err::create_dir_all(built)?;
    for name in PROGRAM_NAMES {
        fs_err::copy(programs.get_path(name), built.join(format!("{name}.exe")))?;
    }
    let mut gcc = shell::command(GCC);
    shell::run(gcc.args(["-shared", "xtask/src/cross/prng.c", "-o"]).arg(built.join("bcryptprimitives.dll")))
}

fn test(world: &World, built: &Path, arguments: &[&str]) -> Result<()> {
    // Wine would offer to download .NET and a browser.
    world.set_env("WINEDLLOVERRIDES", "mscoree,mshtml=");
    world.set_env("WINEDEBUG", "-all");
    let wine = system::find("wine").context("`wine` is not installed")?;
    // Copies of the programs find the library there too.
    world.set_env("WINEPATH", built);
    // Wine maps the root directory to drive Z.
    let paths = PROGRAM_NAMES.map(|name| (name.to_owned(), PathBuf::from(format!("Z:{}/{name}.exe", built.display()))));
    world.set_env(PROGRAMS_VARIABLE, Programs(paths.into()).to_json());
    // Windows shares each drive as `\\localhost\C$`, and Wine looks for shares in this folder.
    shell::run(world.command(&wine).arg("wineboot"))?;
    let shares = world.home.join(".wine/dosdevices/unc/localhost");
    fs_err::create_dir_all(&shares)?;
    crew_testkit::platform::symlink(&world.home.join(".wine/drive_c"), &shares.join("C$"))?;
    // A pipe that is held open would stall a test for good.
    shell::run(world.command("timeout").arg("10m").arg(wine).arg(built.join("smoke.exe")).args(SKIPPED).args(arguments))
}
