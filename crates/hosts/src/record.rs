//! What an install found and what it left, so that an uninstall can put things back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Error;

/// One host's record. Files are listed by path, since a user may install into several folders of one host.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) files: BTreeMap<PathBuf, Versions>,
    pub(crate) created_folders: BTreeSet<PathBuf>,
    /// The paths by which crew was registered, so that it knows its own commands under any file name.
    pub(crate) programs: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Versions {
    /// The file without crew; `None` if it did not exist.
    pub(crate) original: Option<String>,
    pub(crate) installed: String,
}

impl Record {
    pub(crate) fn parse(path: &Path, text: Option<&str>) -> Result<Self, Error> {
        text.map_or_else(|| Ok(Self::default()), serde_json::from_str).map_err(|error| damaged(path, &error))
    }

    /// `None` once nothing is left to put back.
    pub(crate) fn text(&self, path: &Path) -> Result<Option<String>, Error> {
        let text = (!self.files.is_empty()).then(|| serde_json::to_string_pretty(self));
        text.transpose().map_err(|error| damaged(path, &error))
    }
}

fn damaged(path: &Path, error: &serde_json::Error) -> Error {
    Error::Record { path: path.to_owned(), message: error.to_string() }
}
