//! Small values that are kept under a key for a limited time.

use crew_api::Error;
use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, json};

const DAY: i64 = 86_400;

#[derive(Clone, Copy)]
pub(crate) enum Note {
    /// What a host session has changed of the settings.
    Session,
    /// What a worker said of itself.
    Catalog,
    /// What a provider said about an image.
    Answer,
    /// That old jobs have been deleted.
    Pruned,
}

impl Note {
    /// Its name in the table, and the time before which one of its kind has expired.
    fn kind_and_cutoff(self) -> (&'static str, i64) {
        let (kind, lifetime) = match self {
            Self::Session => ("session", 90 * DAY),
            Self::Catalog => ("catalog", DAY),
            Self::Answer => ("answer", 30 * DAY),
            Self::Pruned => ("pruned", DAY),
        };
        (kind, Timestamp::now().as_second() - lifetime)
    }
}

impl Store {
    pub(crate) fn note<T: DeserializeOwned>(&self, note: Note, key: &str) -> Result<Option<T>, Error> {
        let (kind, cutoff) = note.kind_and_cutoff();
        Ok(self
            .documents(
                "SELECT value FROM notes WHERE kind = ? AND key = ? AND saved_at >= ?",
                params![kind, key, cutoff],
            )?
            .pop())
    }

    pub(crate) fn save_note(&self, note: Note, key: &str, value: &impl Serialize) -> Result<(), Error> {
        self.forget_expired(note)?;
        self.execute(
            "REPLACE INTO notes VALUES (?, ?, ?, ?)",
            params![note.kind_and_cutoff().0, key, json(value)?, Timestamp::now().as_second()],
        )
    }

    pub(crate) fn forget_expired_notes(&self) -> Result<(), Error> {
        [Note::Session, Note::Catalog, Note::Answer].into_iter().try_for_each(|note| self.forget_expired(note))
    }

    fn forget_expired(&self, note: Note) -> Result<(), Error> {
        self.execute("DELETE FROM notes WHERE kind = ? AND saved_at < ?", note.kind_and_cutoff())
    }

    pub(crate) fn keep_newest(&self, note: Note, count: u32) -> Result<(), Error> {
        self.execute(
            "DELETE FROM notes WHERE rowid IN (SELECT rowid FROM notes WHERE kind = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            params![note.kind_and_cutoff().0, count],
        )
    }

    pub(crate) fn forget_note(&self, note: Note, key: &str) -> Result<(), Error> {
        self.execute("DELETE FROM notes WHERE kind = ? AND key = ?", [note.kind_and_cutoff().0, key])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_of_a_kind_are_kept() {
        let store = Store::open(":memory:".as_ref()).unwrap();
        store.save_note(Note::Session, "a", &1).unwrap();
        for key in ["a", "b", "c", "a"] {
            store.save_note(Note::Answer, key, &1).unwrap();
        }
        store.keep_newest(Note::Answer, 2).unwrap();
        let is_kept = |note, key| store.note::<u8>(note, key).unwrap().is_some();
        assert_eq!(["a", "b", "c"].map(|key| is_kept(Note::Answer, key)), [true, false, true]);
        assert!(is_kept(Note::Session, "a"));
    }
}
