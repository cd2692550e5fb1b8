//! Bundles the web components into Cargo's output folder, with the builder's own Node and npm.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

const LOCK_FILE: &str = "package-lock.json";

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    // Built in a copy, since a build must leave the source tree as it is.
    let (copy, installed) = (out.join("ui"), out.join("installed.json"));
    _ = fs_err::remove_dir_all(copy.join("src"));
    copy_sources(Path::new("ui"), &copy)?;
    if fs_err::read(&installed).ok() != Some(fs_err::read(copy.join(LOCK_FILE))?) {
        run("npm", &["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"], &copy)?;
        fs_err::copy(copy.join(LOCK_FILE), installed)?;
    }
    run("node", &["bundle.mjs", "../assets"], &copy)
}

fn copy_sources(from: &Path, to: &Path) -> std::io::Result<()> {
    fs_err::create_dir_all(to)?;
    for entry in fs_err::read_dir(from)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if name == "node_modules" {
            continue;
        }
        println!("cargo::rerun-if-changed={}", path.display());
        if path.is_dir() {
            copy_sources(&path, &to.join(name))?;
        } else {
            fs_err::write(to.join(name), fs_err::read(path)?)?;
        }
    }
    Ok(())
}

fn run(program: &str, arguments: &[&str], folder: &Path) -> Result<(), Box<dyn Error>> {
    let found = which::which(program).map_err(|_| {
        format!("the dashboard is built with {program}, which is not on the PATH. Install Node.js 26 or later.")
    })?;
    let status = Command::new(found).args(arguments).current_dir(folder).status()?;
    status.success().then_some(()).ok_or_else(|| format!("`{program} {}` failed: {status}", arguments[0]).into())
}
