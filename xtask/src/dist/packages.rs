//! What each package holds.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::target::{SYSTEMS, Target};
use super::{empty, put};
use crate::shell;

pub(super) const NAME: &str = "dsh-crew";
const SUMMARY: &str = "Lets any coding agent hand work to any other";
const LICENCE: &str = env!("CARGO_PKG_LICENSE");
const PLUGIN: &str = "crates/hosts/assets/dsh-plugin";

#[derive(Clone, Copy)]
pub(super) struct Release<'a> {
    pub(super) version: &'a str,
    pub(super) binary: &'a Path,
    pub(super) target: &'a Target,
    pub(super) compress: bool,
}

/// A file name, and each member with the file that it is taken from.
type Package = (String, Vec<(String, PathBuf)>);

impl Release<'_> {
    /// Fills `folder` with the packages, and nothing else.
    pub(super) fn pack(&self, folder: &Path) -> Result<()> {
        empty(folder)?;
        let drafts = folder.join("drafts");
        let packages =
            [self.archive(), self.wheel(&drafts)?, self.npm_native(&drafts)?, self.npm_front(&drafts)?, plugin()?];
        let mut python = shell::command(if cfg!(windows) { "python" } else { "python3" });
        python.args(["xtask/src/dist/pack.py", if self.compress { "9" } else { "0" }]).arg(folder);
        shell::read(python.arg(json!(packages).to_string()))?;
        Ok(fs_err::remove_dir_all(drafts)?)
    }

    fn archive(&self) -> Package {
        let stem = format!("crew-{}-{}", self.version, self.target.triple);
        let extension = if self.target.os == "win32" { "zip" } else { "tar.gz" };
        (format!("{stem}.{extension}"), with_papers(&stem, [(self.target.program(), self.binary.into())]))
    }

    /// Installers put what is in `scripts` on the PATH as it is, so no Python runs.
    fn wheel(&self, drafts: &Path) -> Result<Package> {
        let (stem, version) = (format!("{}-{}", NAME.replace('-', "_"), self.version), self.version);
        let tag = format!("py3-none-{}", self.target.wheel_tag(self.binary)?);
        let metadata = format!(
            "Metadata-Version: 2.4\nName: {NAME}\nVersion: {version}\nSummary: {SUMMARY}\n\
             License-Expression: {LICENCE}\nLicense-File: LICENSE\nDescription-Content-Type: text/markdown\n\n{}",
            fs_err::read_to_string(shell::root().join("README.md"))?
        );
        put(&drafts.join("METADATA"), metadata)?;
        put(
            &drafts.join("WHEEL"),
            format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n"),
        )?;
        let members = vec![
            (format!("{stem}.data/scripts/{}", self.target.program()), self.binary.into()),
            (format!("{stem}.dist-info/licenses/LICENSE"), "LICENSE".into()),
            (format!("{stem}.dist-info/METADATA"), drafts.join("METADATA")),
            (format!("{stem}.dist-info/WHEEL"), drafts.join("WHEEL")),
        ];
        Ok((format!("{stem}-{tag}.whl"), members))
    }

    /// Carries the binary for one system, and can be installed alone.
    fn npm_native(&self, drafts: &Path) -> Result<Package> {
        let Target { os, cpu, .. } = self.target;
        let program = self.target.program();
        let mut fields = json!({ "os": [os], "cpu": [cpu], "bin": { "crew": program } });
        if *os == "linux" {
            fields["libc"] = json!(["glibc"]);
        }
        self.npm(drafts, &format!("{NAME}-{os}-{cpu}"), fields, (program, self.binary.into()))
    }

    /// The one name for every system. npm installs only the dependency that fits.
    fn npm_front(&self, drafts: &Path) -> Result<Package> {
        let natives: Map<_, _> =
            SYSTEMS.iter().map(|(_, os, cpu)| (format!("{NAME}-{os}-{cpu}"), self.version.into())).collect();
        let fields =
            json!({ "bin": { "crew": "crew.mjs" }, "engines": { "node": ">=26" }, "optionalDependencies": natives });
        self.npm(drafts, NAME, fields, ("crew.mjs", "xtask/src/dist/crew.mjs".into()))
    }

    fn npm(&self, drafts: &Path, name: &str, mut fields: Value, program: (&str, PathBuf)) -> Result<Package> {
        for (key, value) in [("name", name), ("version", self.version), ("description", SUMMARY), ("license", LICENCE)]
        {
            fields[key] = value.into();
        }
        put(&drafts.join(name), format!("{fields:#}\n"))?;
        Ok((
            format!("{name}-{}.tgz", self.version),
            with_papers("package", [("package.json", drafts.join(name)), program]),
        ))
    }
}

/// The files that `crew install dsh` writes.
fn plugin() -> Result<Package> {
    let folder = shell::root().join(PLUGIN);
    let manifest: Value = serde_json::from_slice(&fs_err::read(folder.join("package.json"))?)?;
    let (name, version) =
        (manifest["name"].as_str().unwrap_or_default(), manifest["version"].as_str().unwrap_or_default());
    let mut list = shell::command("git");
    list.current_dir(&folder).args(["ls-files", "--", ".", ":!.*", ":!*.test.*", ":!*tsconfig.json"]);
    let files = shell::read(&mut list)?;
    let members = files.lines().map(|file| (format!("package/{file}"), folder.join(file)));
    Ok((format!("{name}-{version}.tgz"), members.chain([("package/LICENSE".into(), "LICENSE".into())]).collect()))
}

fn with_papers<'a>(top: &str, members: impl IntoIterator<Item = (&'a str, PathBuf)>) -> Vec<(String, PathBuf)> {
    let papers = ["LICENSE", "README.md"].map(|name| (name, name.into()));
    members.into_iter().chain(papers).map(|(name, file)| (format!("{top}/{name}"), file)).collect()
}
