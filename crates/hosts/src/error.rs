//! Why an install or uninstall was not carried out.

use std::io;
use std::path::PathBuf;

/// Except for [`Error::HalfDone`], every file of the host is as it was.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown host `{0}`; the hosts are claude, codex, grok, agy and dsh")]
    UnknownHost(String),
    #[error("DSH has no profile `{0}`. Start DSH once with that profile, or name another")]
    UnknownProfile(String),
    #[error(
        "this is DSH {found}, and crew's plugin needs {oldest} or later. Upgrade DSH the way you installed it, for example with `pip install --upgrade --pre deepseek-harness-runtime-bin`. Jobs on DSH work without the plugin"
    )]
    OldDsh { found: String, oldest: &'static str },
    #[error(
        "DSH's profile `{profile}` loads {}, which crew replaces and cannot run beside. To switch that off and take over its settings, run `crew install dsh --profile {profile} --replace`",
        plugins.join(", ")
    )]
    OldPlugins { profile: String, plugins: Vec<String> },
    #[error("{}:{line}:{column}: {message}. Nothing was changed; correct the file and try again", path.display())]
    Syntax { path: PathBuf, line: usize, column: usize, message: String },
    #[error("{}: {message}. Nothing was changed; correct the file and try again", path.display())]
    Content { path: PathBuf, message: String },
    #[error("{} is read-only. Nothing was changed; make it writable, or make the changes that --dry-run shows by hand", path.display())]
    ReadOnly { path: PathBuf },
    #[error("{} changed while crew was working on it. Nothing was changed; try again", path.display())]
    Raced { path: PathBuf },
    #[error("the path {} cannot go into a host's settings: {reason}. Use another folder", path.display())]
    UnusablePath { path: PathBuf, reason: &'static str },
    #[error("{} is a temporary copy, which hosts would lose. Install crew with `uv tool install dsh-crew` or `npm install -g dsh-crew`, and run that one", path.display())]
    Temporary { path: PathBuf },
    #[error("crew's record {} is damaged: {message}. Delete it and try again", path.display())]
    Record { path: PathBuf, message: String },
    #[error("{0}. Nothing was changed")]
    Io(io::Error),
    #[error("{cause}, and the files already written could not be put back: {undo}. Earlier versions are in {}", backups.display())]
    HalfDone { cause: io::Error, undo: io::Error, backups: PathBuf },
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl Error {
    /// A syntax error that comes right after the text `before`.
    pub(crate) fn syntax(path: impl Into<PathBuf>, before: &str, message: impl Into<String>) -> Self {
        let line_start = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        Self::Syntax {
            path: path.into(),
            line: before.matches('\n').count() + 1,
            column: line_start.chars().count() + 1,
            message: message.into(),
        }
    }
}
