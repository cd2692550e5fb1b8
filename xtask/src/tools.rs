//! What the agents and the linters run on: system packages, Node and Python, and the cache that holds them.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    fs::TryLockError,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use crew_testkit::{
    pins::{self, COMPLETE, NODE_MAJOR},
    platform, system,
};

use crate::shell::{command, read, run};

const UV_VERSION: &str = "0.14.1";

/// Keeps other checkouts from installing until the file is dropped.
pub(crate) fn lock_cache() -> Result<fs_err::File> {
    fs_err::create_dir_all(pins::cache())?;
    let lock = fs_err::File::create(pins::cache().join("lock"))?;
    match lock.file().try_lock() {
        Err(TryLockError::WouldBlock) => {
            eprintln!("Waiting for another install into {}", pins::cache().display());
            lock.file().lock()?;
        }
        outcome => outcome?,
    }
    Ok(lock)
}

/// Fills `folder` from nothing and marks it complete last, so an interrupted install is simply done again.
pub(crate) fn install_into(folder: &Path, fill: impl FnOnce() -> Result<()>) -> Result<()> {
    eprintln!("Installing {}", folder.display());
    if folder.exists() {
        fs_err::remove_file(folder.join(COMPLETE)).ok();
        fs_err::remove_dir_all(folder)?;
    }
    fill()?;
    Ok(fs_err::write(folder.join(COMPLETE), "")?)
}

/// Installs the Debian package of each program that is missing.
pub(crate) fn install_system_packages(programs: &[(&str, &str)]) -> Result<()> {
    let missing = programs.iter().filter(|(program, _)| system::find(program).is_none());
    let packages = Vec::from_iter(missing.map(|(_, package)| *package).collect::<BTreeSet<_>>());
    if packages.is_empty() {
        return Ok(());
    }
    ensure!(
        platform::is_root() && system::find("apt-get").is_some(),
        "the tests need system packages. On Debian or Ubuntu, run: sudo apt-get install {}",
        packages.join(" ")
    );
    run(command("apt-get").arg("update"))?;
    let mut install = command("apt-get");
    run(install
        .args(["install", "--yes", "--no-install-recommends"])
        .args(packages)
        .env("DEBIAN_FRONTEND", "noninteractive"))
}

pub(crate) fn install_node() -> Result<()> {
    let folder = pins::node_folder();
    if folder.join(COMPLETE).exists() && find_node(&pins::node()).is_some() {
        return Ok(());
    }
    install_into(&folder, || {
        if let Some(node) = find_node(Path::new("node")) {
            fs_err::create_dir_all(folder.join("bin"))?;
            return Ok(platform::symlink(Path::new(&node), &pins::node())?);
        }
        conda(&folder, &format!("nodejs={NODE_MAJOR}"), &[]).with_context(|| {
            format!("the tests need Node {NODE_MAJOR}: put it on PATH, or install micromamba so that it can be fetched")
        })
    })
}

/// Makes `folder` hold a package of conda-forge.
pub(crate) fn conda(folder: &Path, package: &str, options: &[&str]) -> Result<()> {
    let mut create = command(system::find("micromamba").context("micromamba is not installed")?);
    create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]).args(options);
    read(create.arg("--prefix").arg(folder).arg(package)).map(drop)
}

/// The real executable behind `program`, if that is the right Node.
fn find_node(program: &Path) -> Option<String> {
    let found =
        read(command(program).args(["--print", "process.versions.node.split('.')[0] + ' ' + process.execPath"]));
    Some(found.ok()?.strip_prefix(NODE_MAJOR)?.strip_prefix(' ')?.to_owned())
}

/// `npm`, running on the pinned Node.
pub(crate) fn npm() -> Result<Command> {
    let mut npm = command("npm");
    npm.env("PATH", prepend_to_path(pins::node_folder().join("bin"))?);
    Ok(npm)
}

/// This process's `PATH` with `directory` as its first entry.
pub(crate) fn prepend_to_path(directory: PathBuf) -> Result<OsString> {
    let path = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([directory].into_iter().chain(env::split_paths(&path)))?)
}

/// Remembers the interpreter itself: a version manager's shim would not work in a sealed world.
pub(crate) fn link_python() -> Result<()> {
    let link = pins::python();
    if link.exists() {
        return Ok(());
    }
    let python = read(command("python3").args(["-c", "import pip, sys; print(sys.executable)"]))
        .context("the tests need Python with pip. On Debian or Ubuntu, run: sudo apt-get install python3-pip")?;
    if link.is_symlink() {
        fs_err::remove_file(&link)?;
    }
    Ok(platform::symlink(Path::new(&python), &link)?)
}

pub(crate) fn pip() -> Result<Command> {
    let mut pip = command(fs_err::read_link(pins::python())?);
    pip.args(["-m", "pip", "--disable-pip-version-check"]);
    Ok(pip)
}

pub(crate) fn uv_folder() -> PathBuf {
    pins::cache().join(format!("uv-{UV_VERSION}"))
}

pub(crate) fn install_uv() -> Result<()> {
    let (_lock, folder) = (lock_cache()?, uv_folder());
    if folder.join(COMPLETE).exists() {
        return Ok(());
    }
    install_into(&folder, || {
        read(pip()?.args(["install", &format!("uv=={UV_VERSION}"), "--target"]).arg(&folder)).map(drop)
    })
}
