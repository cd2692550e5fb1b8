//! A toolchain with Rust's standard library for other systems, also where `rustup target add` cannot be used.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use crew_testkit::pins::{self, COMPLETE};

use crate::{shell, tools};

/// The latest Rust on conda-forge. A standard library works only with the compiler of its own version.
const CONDA_RUST_VERSION: &str = "1.96.0";

/// Creates `cargo SUBCOMMAND` for `targets`. It uses the default toolchain if that has every target, and otherwise
/// conda-forge's, with a target directory of its own.
pub(super) fn create_cargo_command(subcommand: &str, targets: &[&str]) -> Result<Command> {
    let mut cargo = shell::cargo();
    cargo.arg(subcommand).args(targets.iter().map(|target| format!("--target={target}")));
    if targets.iter().try_fold(true, |found, target| anyhow::Ok(found && is_installed(target)?))? {
        return Ok(cargo);
    }
    let root = install_toolchain(targets).with_context(|| {
        format!("a standard library is missing. Run `rustup target add {}`, or install micromamba", targets.join(" "))
    })?;
    let mut conda_cargo = create_toolchain_command(&root, subcommand)?;
    conda_cargo.args(cargo.get_args().skip(1)).arg("--ignore-rust-version");
    conda_cargo.env("RUSTC_WRAPPER", shell::root().join("xtask/src/cross/enable-features.sh"));
    conda_cargo.arg("--target-dir").arg(shell::get_target_directory()?.join("cross"));
    Ok(conda_cargo)
}

fn is_installed(target: &str) -> Result<bool> {
    let directory = shell::read(shell::command("rustc").args(["--print", "target-libdir", "--target", target]))?;
    Ok(Path::new(&directory).exists())
}

/// Creates `cargo SUBCOMMAND` with the toolchain in `root`.
fn create_toolchain_command(root: &Path, subcommand: &str) -> Result<Command> {
    let bin_directory = root.join("bin");
    // Cargo would prefer the `cargo-clippy` in its home directory, which belongs to the default toolchain.
    let mut cargo = shell::command(bin_directory.join(if subcommand == "clippy" { "cargo-clippy" } else { "cargo" }));
    for (name, _) in shell::cargo().get_envs() {
        cargo.env_remove(name);
    }
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let search_path = [bin_directory.clone()].into_iter().chain(std::env::split_paths(&search_path));
    cargo.env("PATH", std::env::join_paths(search_path)?).env("CARGO", bin_directory.join("cargo"));
    // `cargo run` puts the default toolchain's libraries on this path.
    cargo.env_remove("LD_LIBRARY_PATH").env_remove("RUSTUP_TOOLCHAIN").arg(subcommand);
    Ok(cargo)
}

fn install_toolchain(targets: &[&str]) -> Result<PathBuf> {
    let root = pins::cache().join(format!("rust-{CONDA_RUST_VERSION}-{}", targets.join("-")));
    let _lock = tools::lock_cache()?;
    if root.join(COMPLETE).exists() {
        return Ok(root);
    }
    let host = shell::read(shell::command("rustc").args(["--print", "host-tuple"]))?;
    // conda-forge has no standard library for MinGW.
    let (source_targets, binary_targets): (Vec<_>, Vec<_>) =
        targets.iter().copied().partition(|target| target.ends_with("windows-gnu"));
    let packages = binary_targets.into_iter().chain([host.as_str()]).map(|target| format!("rust-std-{target}"));
    let packages = packages.chain(source_targets.first().map(|_| "rust-src".to_owned()));
    let mut arguments: Vec<_> = packages.map(|name| format!("{name}={CONDA_RUST_VERSION}")).collect();
    arguments.push("--no-deps".to_owned());
    tools::install_into(&root, || {
        tools::conda(
            &root,
            &format!("rust={CONDA_RUST_VERSION}"),
            &Vec::from_iter(arguments.iter().map(String::as_str)),
        )?;
        source_targets.iter().try_for_each(|target| build_mingw_library(&root, target))
    })?;
    Ok(root)
}

fn build_mingw_library(root: &Path, target: &str) -> Result<()> {
    let (source_directory, build_directory) = (root.join("lib/rustlib/src/rust/library"), root.join("work"));
    let output_directory = root.join("lib/rustlib").join(target).join("lib");
    fs_err::create_dir_all(&output_directory)?;
    let mut cargo = create_toolchain_command(root, "build")?;
    cargo.current_dir(&source_directory).args(["--quiet", "--release", "--target", target]);
    cargo.args(["--package=sysroot", "--features=backtrace"]);
    // The library is written with unstable features. Its own dependencies must not be mistaken for crew's.
    cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "-Zforce-unstable-if-unmarked --cap-lints=allow");
    cargo.env("__CARGO_DEFAULT_LIB_METADATA", "std").env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1");
    shell::run(cargo.arg("--target-dir").arg(&build_directory))?;
    for file in fs_err::read_dir(build_directory.join(target).join("release/deps"))? {
        let file = file?;
        if file.path().extension().is_some_and(|extension| extension == "rlib") {
            fs_err::rename(file.path(), output_directory.join(file.file_name()))?;
        }
    }
    // MinGW's programs begin and end with these.
    for name in ["rsbegin", "rsend"] {
        let mut rustc = shell::command(root.join("bin/rustc"));
        rustc.env("RUSTC_BOOTSTRAP", "1").args(["--emit=obj", "--cap-lints=allow", "--target", target, "-o"]);
        rustc.arg(output_directory.join(format!("{name}.o")));
        shell::read(rustc.arg(source_directory.join(format!("rtstartup/{name}.rs"))))?;
    }
    Ok(fs_err::remove_dir_all(build_directory)?)
}
