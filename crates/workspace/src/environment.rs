//! The caller's environment: the only one that child processes see.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crew_core::redaction::Redactor;

use crate::platform;

#[derive(Clone)]
pub(crate) struct Environment(Arc<[(OsString, OsString)]>);

impl Environment {
    pub(crate) fn new(variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    pub(crate) fn variables(&self) -> impl DoubleEndedIterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    fn get(&self, wanted: &str) -> Option<&OsStr> {
        self.variables().rfind(|(name, _)| platform::same_variable(name, wanted)).map(|(_, value)| value)
    }

    pub(crate) fn create_redactor(&self) -> Redactor {
        let variables = self.variables().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)));
        Redactor::from_environment(&variables.collect())
    }

    /// A variable that names an absolute path.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    pub(crate) fn home(&self) -> Option<PathBuf> {
        self.path("HOME").or_else(|| self.path("USERPROFILE"))
    }

    /// Finds a program on `PATH`, passing over entries such as `node_modules/.bin`, where it could have been planted.
    pub(crate) fn find_program(&self, name: &str, untrusted: &[&Path]) -> Option<PathBuf> {
        std::env::split_paths(self.get("PATH")?)
            .filter(|folder| folder.is_absolute())
            .filter_map(|folder| which::which(folder.join(name)).ok().map(|program| (folder, program)))
            .find(|(folder, _)| {
                dunce::canonicalize(folder)
                    .is_ok_and(|real| !untrusted.iter().any(|root| real.starts_with(root) || folder.starts_with(root)))
            })
            .map(|(_, program)| program)
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables());
        command
    }
}

/// Values are left out, because they hold keys.
impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Environment").finish_non_exhaustive()
    }
}
