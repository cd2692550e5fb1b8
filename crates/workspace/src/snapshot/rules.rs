//! The ignore rules that were in force before a job, so that rules written during it cannot hide its changes.

use std::collections::BTreeMap;
use std::path::Path;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::files;

/// A newly ignored folder with more files and folders than this is taken for a tool's output.
const MAX_HAND_WRITTEN: usize = 200;

/// By the folder that they bear on.
pub(crate) type Rules = BTreeMap<BString, FolderRules>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct FolderRules {
    /// The rules of the folders above do not reach into a repository.
    pub(super) starts_over: bool,
    /// The contents of pattern files, weakest first.
    pub(super) texts: Vec<Vec<u8>>,
}

/// Whether listing each file of a newly ignored folder would drown the real changes.
pub(super) fn is_bulk(folder: &Path) -> bool {
    files::is_generated(folder) || files::walk(folder).nth(MAX_HAND_WRITTEN).is_some()
}
