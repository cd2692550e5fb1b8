//! `cargo xtask cross`: the product's code for macOS and Windows, linted from any system. Nothing is linked or run.

mod toolchain;
pub(crate) mod wine;

use anyhow::Result;

use crate::shell;

const TARGETS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];

/// Build scripts that would compile C for the target, which a check has no use for and no compiler to do it with.
/// One with a `links` name is replaced by nothing; the others have a switch.
const REPLACED_SCRIPTS: [&str; 1] = ["ring_core_0_17_14_"];
const WITHOUT_C: [(&str, &str); 3] =
    [("LIBSQLITE3_SYS_USE_PKG_CONFIG", "1"), ("SQLITE3_LIB_DIR", "/nowhere"), ("CARGO_FEATURE_PURE", "1")];

/// With no `packages`, the binary and all that it is made of.
pub(crate) fn run(packages: &[&str]) -> Result<()> {
    let mut clippy = toolchain::create_cargo_command("clippy", &TARGETS)?;
    clippy.arg("--keep-going").args(packages.iter().map(|name| format!("--package={name}")));
    clippy.envs(WITHOUT_C).env("CARGO_INCREMENTAL", "0");
    for target in TARGETS {
        for name in REPLACED_SCRIPTS {
            clippy.args(["--config", &format!("target.{target}.{name}.rustc-cfg=[]")]);
        }
    }
    shell::run(clippy.args(["--", "-D", "warnings"]))
}
