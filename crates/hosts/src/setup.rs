//! The terms in which a host says what it needs.

use std::path::PathBuf;

use crate::tree::{Table, WrongType};

/// Crew's part of a settings file. Both directions go by what is in the file, and doing either twice changes nothing.
pub(crate) trait Section {
    fn add(&self, settings: &mut Table, notes: &mut Vec<String>) -> Result<(), WrongType>;

    /// Takes out what `add` puts in. What `add` displaced comes back from the record.
    fn remove(&self, _settings: &mut Table) {}

    /// Adjusts the settings once crew's are out and the displaced ones are back. `present` is the file before that.
    fn settle(&self, _settings: &mut Table, _present: &Table) {}

    /// Says what of crew's is still in the settings after an uninstall.
    fn leftover(&self, _settings: &Table) -> Option<&'static str> {
        None
    }
}

pub(crate) enum Content {
    /// A file that is all crew's.
    Whole(String),
    /// A JSON or TOML file that crew shares with the user.
    Shared(Vec<Box<dyn Section>>),
}

pub(crate) struct File {
    pub(crate) path: PathBuf,
    pub(crate) content: Content,
    pub(crate) is_strict_json: bool,
    /// Set if all that crew does to this JSON file is to remove a key of this name.
    pub(crate) removed_key: Option<&'static str>,
}

impl File {
    pub(crate) fn whole(path: PathBuf, text: String) -> Self {
        Self { path, content: Content::Whole(text), is_strict_json: false, removed_key: None }
    }

    pub(crate) fn shared(path: PathBuf, sections: Vec<Box<dyn Section>>) -> Self {
        Self { path, content: Content::Shared(sections), is_strict_json: false, removed_key: None }
    }

    pub(crate) fn only_removing(self, key: &'static str) -> Self {
        Self { removed_key: Some(key), ..self }
    }

    /// Marks a file that the host ignores if it has a comment or a trailing comma.
    pub(crate) fn strict_json(self) -> Self {
        Self { is_strict_json: true, ..self }
    }
}
