//! Getting a library's files, with the user's own npm or git so that their mirror and their logins apply.
//! Nothing that is fetched is run.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crew_core::{Environment, Refusal, text};
use sha2::{Digest, Sha256};

use crate::unavailable;

/// The name of Everything Claude Code, as a source and as a library.
pub const ECC: &str = "ecc";
/// The pinned release, as npm names it.
pub const ECC_PACKAGE: &str = "ecc-universal@2.0.0";
const ECC_SHA256: &str = "14b1afb47e1b21041ff852d7540c07393e2c359addd7ee5e0e7889feac6673eb";
/// Of the archive with that checksum.
const GZIP_HEADER_BYTES: usize = 10;
const ECC_REPOSITORY: &str = "https://github.com/affaan-m/ECC.git";
const ECC_TAG: &str = "v2.0.0";

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Ecc,
    /// With a branch or a tag.
    Git(String, Option<String>),
    /// A real path.
    Folder(PathBuf),
}

/// The user's programs, where they have them.
#[derive(Debug, Default)]
pub struct Programs {
    pub npm: Option<PathBuf>,
    pub git: Option<PathBuf>,
    /// Set over this process's own.
    pub environment: Environment,
}

impl Programs {
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.envs(self.environment.iter());
        command
    }
}

impl Source {
    /// `ecc`, a git URL with an optional `#BRANCH` or `#TAG`, or a folder.
    pub fn parse(typed: &str) -> Result<Self, Refusal> {
        let trimmed = typed.trim();
        if trimmed.eq_ignore_ascii_case(ECC) {
            return Ok(Self::Ecc);
        }
        let (url, revision) = trimmed.split_once('#').map_or((trimmed, None), |(url, tag)| (url, Some(tag.to_owned())));
        let is_ssh = url.split_once(':').is_some_and(|(host, _)| host.contains('@') && !host.contains('/'));
        if url.contains("://") || is_ssh {
            return Ok(Self::Git(url.to_owned(), revision));
        }
        match dunce::canonicalize(typed).or_else(|_| dunce::canonicalize(trimmed)) {
            Ok(folder) if folder.join("HEAD").is_file() && folder.join("objects").is_dir() => {
                Ok(Self::Git(folder.to_string_lossy().into_owned(), None))
            }
            Ok(folder) if folder.is_dir() => Ok(Self::Folder(folder)),
            _ => {
                Err(Refusal::invalid(format!("`{}` is not a folder, a git URL or `ecc`.", text::one_line(typed, 200))))
            }
        }
    }

    /// What its library is called, unless the user says otherwise.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Ecc => ECC.to_owned(),
            Self::Git(url, _) => {
                let url = url.trim_end_matches('/').trim_end_matches(".git");
                url.rsplit(['/', '\\', ':']).next().unwrap_or_default().to_owned()
            }
            Self::Folder(folder) => folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        }
    }

    /// The real path of a folder with the source's files. `scratch` is an empty folder of crew's, where no project's
    /// settings can name another registry.
    pub(crate) fn fetch(&self, scratch: &Path, programs: &Programs) -> Result<PathBuf, Refusal> {
        let folder = match (self, &programs.npm, &programs.git) {
            (Self::Folder(folder), ..) => folder.clone(),
            (Self::Git(url, revision), _, Some(git)) => {
                clone(programs.command(git), url, revision.as_deref(), scratch)?
            }
            (Self::Git(..), ..) => return Err(Refusal::unavailable("git is not on the PATH. Install it.")),
            (Self::Ecc, Some(npm), _) => unpack(&pack(programs.command(npm), scratch)?, scratch)?,
            (Self::Ecc, None, Some(git)) => clone(programs.command(git), ECC_REPOSITORY, Some(ECC_TAG), scratch)?,
            (Self::Ecc, None, None) => {
                return Err(Refusal::unavailable(
                    "ECC is fetched with npm or git, and neither is on the PATH. Install one.",
                ));
            }
        };
        dunce::canonicalize(folder).map_err(unavailable)
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Ecc => write!(formatter, "{ECC} ({ECC_PACKAGE})"),
            Self::Git(url, Some(revision)) => write!(formatter, "{}#{revision}", without_login(url)),
            Self::Git(url, None) => formatter.write_str(&without_login(url)),
            Self::Folder(folder) => folder.display().fmt(formatter),
        }
    }
}

/// A URL may carry a token, which is neither stored nor shown.
fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http")) else {
        return url.to_owned();
    };
    let login = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[login..])
}

fn run(command: &mut Command, scratch: &Path, failed: &str) -> Result<String, Refusal> {
    let output = command.current_dir(scratch).stdin(Stdio::null()).output();
    let output = output.map_err(|error| Refusal::unavailable(format!("{failed}: {error}")))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Refusal::unavailable(format!("{failed}:\n{}", text::clip(said.trim(), 1500))))
}

fn clone(mut command: Command, url: &str, revision: Option<&str>, scratch: &Path) -> Result<PathBuf, Refusal> {
    // A relative `core.hooksPath` of the user's would find hooks among the fetched files.
    command.arg("-c").arg(format!("core.hooksPath={}", scratch.join("no-hooks").display()));
    command.args(["-c", "protocol.ext.allow=never", "clone", "--quiet", "--depth=1", "--no-recurse-submodules"]);
    command.args(revision.map(|revision| format!("--branch={revision}"))).args(["--", url, "clone"]);
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    run(command.env("GIT_TERMINAL_PROMPT", "0"), scratch, &format!("git could not clone {}", without_login(url)))?;
    Ok(scratch.join("clone"))
}

/// Downloads the one archive, without its dependencies.
fn pack(mut command: Command, scratch: &Path) -> Result<Vec<u8>, Refusal> {
    command.args(["pack", ECC_PACKAGE, "--ignore-scripts", "--loglevel=error", "--no-update-notifier"]);
    run(
        command.args(["--fetch-retries=1", "--pack-destination=."]),
        scratch,
        &format!("npm could not fetch {ECC_PACKAGE}"),
    )?;
    let archive = fs_err::read(scratch.join(format!("{}.tgz", ECC_PACKAGE.replace('@', "-")))).map_err(unavailable)?;
    if hex::encode(Sha256::digest(&archive)) != ECC_SHA256 {
        return Err(Refusal::unavailable(format!(
            "What npm fetched as {ECC_PACKAGE} is not the pinned release: its checksum differs. Check npm's registry."
        )));
    }
    Ok(archive)
}

fn unpack(archive: &[u8], scratch: &Path) -> Result<PathBuf, Refusal> {
    let files = miniz_oxide::inflate::decompress_to_vec(&archive[GZIP_HEADER_BYTES..]).map_err(unavailable)?;
    let unpack = || -> std::io::Result<()> {
        for file in tar::Archive::new(files.as_slice()).entries()? {
            let mut file = file?;
            let path = file.path()?;
            if path.starts_with("package/agents") || path.starts_with("package/skills") {
                file.unpack_in(scratch)?;
            }
        }
        Ok(())
    };
    unpack().map(|()| scratch.join("package")).map_err(unavailable)
}
