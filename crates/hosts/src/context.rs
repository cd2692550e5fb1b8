//! What the installers know about the user. They read nothing from the process's own environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::Error;

/// What shows in a path that it lies in the cache of `npx`, `pnpm dlx`, `bunx`, `uvx` or `pipx run`.
const RUNNERS_CACHES: &[&str] = &[
    "/_npx/",
    "/dlx/",
    "/bunx-",
    "/archive-v0/",
    "/environments-v2/",
    "/.cache/pipx/",
    "/caches/pipx/",
    "/pipx/.cache/",
    "/pipx/cache/",
];

/// The user and the crew binary that an install is for.
#[derive(Clone)]
pub struct Context {
    /// The user's home folder.
    pub home: PathBuf,
    /// The caller's environment, for `CLAUDE_CONFIG_DIR`, `CODEX_HOME`, `GROK_HOME`, `DSH_HOME`, `CREW_HOME` and `PATH`.
    pub env: BTreeMap<OsString, OsString>,
    /// The absolute path of the crew binary.
    pub crew: PathBuf,
    /// Crew's state folder. Backups go in `backups/`, and the record of each install in `hosts/`.
    pub state_dir: PathBuf,
    /// The tools that a host may call without asking.
    pub approved_tools: Vec<String>,
    /// The variables that a host which strips the environment must pass on to `crew mcp`.
    pub forwarded_vars: Vec<String>,
    /// Crew's `config.json`, which takes over the settings of the plugins that crew replaces.
    pub settings_file: PathBuf,
    pub dsh: DshChoices,
}

/// What the person has said about an install into DSH.
#[derive(Clone, Default)]
pub struct DshChoices {
    /// Without one, an install is into `web`, and an uninstall from every profile.
    pub profile: Option<String>,
    /// Whether the plugins that crew replaces may be switched off.
    pub replace: bool,
}

impl Context {
    /// An empty variable counts as unset.
    pub(crate) fn var(&self, name: &str) -> Option<&OsStr> {
        let (_, value) = self.env.iter().find(|(key, _)| crate::platform::is_variable(key, name))?;
        (!value.is_empty()).then_some(value)
    }

    /// The folder that a variable names, made absolute because hosts start crew in any folder.
    pub(crate) fn folder_from(&self, variable: &str) -> Option<PathBuf> {
        std::path::absolute(crew_platform::expand_home(self.var(variable)?.as_ref(), Some(&self.home))).ok()
    }

    pub(crate) fn program(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, Some(self.var("PATH")?), &self.home).ok()
    }

    /// `uvx`, `npx` and their like run a package from a cache, which is cleaned without notice.
    pub(crate) fn refuse_temporary_copy(&self) -> Result<(), Error> {
        let path = self.crew.to_string_lossy().replace('\\', "/").to_ascii_lowercase();
        let is_cached = RUNNERS_CACHES.iter().any(|part| path.contains(part));
        if is_cached { Err(Error::Temporary { path: self.crew.clone() }) } else { Ok(()) }
    }

    pub(crate) fn launch(&self) -> Result<Launch, Error> {
        Ok(Launch {
            recorded_programs: Vec::new(),
            program: settings_text(&self.crew)?,
            crew_home: self.folder_from("CREW_HOME").as_deref().map(settings_text).transpose()?,
        })
    }
}

/// How a host starts crew, as text for its settings.
#[derive(Clone)]
pub(crate) struct Launch {
    pub(crate) program: String,
    pub(crate) crew_home: Option<String>,
    /// The programs of earlier installs.
    pub(crate) recorded_programs: Vec<String>,
}

fn settings_text(path: &Path) -> Result<String, Error> {
    let refuse = |reason| Err(Error::UnusablePath { path: path.to_owned(), reason });
    match path.to_str() {
        None => refuse("it is not valid Unicode"),
        Some(_) if !path.is_absolute() => refuse("it is not absolute"),
        Some(text) if text.contains("${") => refuse("hosts read `${` as the start of a variable"),
        Some(text) => Ok(text.to_owned()),
    }
}
