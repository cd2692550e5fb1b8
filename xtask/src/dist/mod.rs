//! `cargo xtask dist`: the packages that carry crew to people without Rust. It publishes nothing.

mod check;
mod packages;
mod target;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use crew_testkit::is_sealed;
use crew_testkit::programs::{BUILD_BINARIES, Programs};

use self::packages::Release;
use self::target::Target;
use crate::shell;

#[derive(Default)]
struct Options<'a> {
    /// Packs the debug build, uncompressed.
    debug: bool,
    target: Option<&'a str>,
    /// The routes to check. With none named, all are.
    check: Option<&'a [&'a str]>,
}

impl<'a> Options<'a> {
    fn parse(arguments: &'a [&'a str]) -> Result<Self> {
        Ok(match arguments {
            [] => Self::default(),
            ["--debug", rest @ ..] => Self { debug: true, ..Self::parse(rest)? },
            ["--target", target, rest @ ..] => Self { target: Some(target), ..Self::parse(rest)? },
            ["--check", routes @ ..] => Self { check: Some(routes), ..Self::default() },
            _ => bail!("usage: cargo xtask dist [--debug] [--target TRIPLE] [--check [ROUTE…]]"),
        })
    }
}

pub(crate) fn run(arguments: &[&str]) -> Result<ExitCode> {
    let options = Options::parse(arguments)?;
    let folder = shell::get_target_directory()?.join(if options.debug { "dist-debug" } else { "dist" });
    let routes = options.check.map(check::Route::named).transpose()?;
    if !is_sealed() {
        let target = options.target.map_or_else(Target::own, Target::named)?;
        let binary = build(&options, &target)?;
        let release =
            Release { version: env!("CARGO_PKG_VERSION"), binary: &binary, target: &target, compress: !options.debug };
        release.pack(&folder)?;
        eprintln!("The packages are in {}", folder.display());
        if let Some(routes) = &routes {
            check::prepare(&release, routes)?;
        }
    }
    Ok(routes.map_or(ExitCode::SUCCESS, |routes| check::run(&routes, &folder, options.debug)))
}

fn build(options: &Options, target: &Target) -> Result<PathBuf> {
    let mut cargo = shell::cargo();
    let selection: &[_] = if options.debug { &BUILD_BINARIES } else { &["build", "--release"] };
    cargo.args(selection).arg("--locked");
    if options.target.is_some() {
        cargo.args(["--target", &target.triple]);
    }
    let binary = Programs::build(&mut cargo)?.get_path("crew").to_owned();
    if !options.debug || target.os != "linux" {
        return Ok(binary);
    }
    let stripped = binary.with_file_name("crew-stripped");
    shell::read(shell::command("strip").arg("-o").args([&stripped, &binary]))?;
    Ok(stripped)
}

/// Writes a file and its folders.
fn put(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs_err::create_dir_all(path.parent().context("a file has a folder")?)?;
    Ok(fs_err::write(path, contents)?)
}

fn empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs_err::remove_dir_all(folder)?;
    }
    Ok(fs_err::create_dir_all(folder)?)
}
