//! What Python and npm call the system that a binary is for.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::shell::{command, read};

/// Node's `platform` and `arch` for each system that there can be a package for.
pub(super) const SYSTEMS: [(&str, &str, &str); 6] = [
    ("x86_64-unknown-linux-gnu", "linux", "x64"),
    ("aarch64-unknown-linux-gnu", "linux", "arm64"),
    ("x86_64-apple-darwin", "darwin", "x64"),
    ("aarch64-apple-darwin", "darwin", "arm64"),
    ("x86_64-pc-windows-msvc", "win32", "x64"),
    ("aarch64-pc-windows-msvc", "win32", "arm64"),
];

pub(super) struct Target {
    pub(super) triple: String,
    pub(super) os: &'static str,
    pub(super) cpu: &'static str,
}

impl Target {
    pub(super) fn own() -> Result<Self> {
        Self::named(&read(command("rustc").args(["--print", "host-tuple"]))?)
    }

    pub(super) fn named(triple: &str) -> Result<Self> {
        let Some((_, os, cpu)) = SYSTEMS.into_iter().find(|(known, ..)| *known == triple) else {
            bail!("there are no packages for {triple}, only for {}", SYSTEMS.map(|(known, ..)| known).join(", "));
        };
        Ok(Self { triple: triple.to_owned(), os, cpu })
    }

    pub(super) fn program(&self) -> &'static str {
        if self.os == "win32" { "crew.exe" } else { "crew" }
    }

    /// It names the oldest system that the binary runs on, so that pip offers it to no older one.
    pub(super) fn wheel_tag(&self, binary: &Path) -> Result<String> {
        let is_arm = self.cpu == "arm64";
        Ok(match self.os {
            "win32" => if is_arm { "win_arm64" } else { "win_amd64" }.to_owned(),
            "darwin" => {
                let oldest = read(command("rustc").args(["--print", "deployment-target", "--target", &self.triple]))?;
                let oldest = oldest.rsplit('=').next().unwrap_or_default().replace('.', "_");
                format!("macosx_{oldest}_{}", if is_arm { "arm64" } else { "x86_64" })
            }
            _ => {
                let needs = read(command("readelf").args(["--version-info", "--wide"]).arg(binary))?;
                let minors = needs
                    .split("GLIBC_2.")
                    .skip(1)
                    .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok());
                let minor = minors.max().context("the binary names no version of glibc")?;
                format!("manylinux_2_{minor}_{}", if is_arm { "aarch64" } else { "x86_64" })
            }
        })
    }
}
