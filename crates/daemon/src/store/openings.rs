//! What each conversation began with: a persona's instructions, and a fork's history.

use crew_api::Error;
use crew_core::JobId;
use crew_core::transcript::Transcript;
use rusqlite::params;

use super::{Store, json};

impl Store {
    pub(crate) fn insert_opening(
        &self,
        conversation: &JobId,
        instructions: Option<&str>,
        history: Option<&Transcript>,
    ) -> Result<(), Error> {
        self.execute(
            "INSERT INTO openings (job, instructions, history) VALUES (?, ?, ?)",
            params![conversation.as_str(), instructions, history.map(json).transpose()?],
        )
    }

    pub(crate) fn instructions(&self, conversation: &JobId) -> Result<Option<String>, Error> {
        let sql = "SELECT instructions FROM openings WHERE job = ?";
        Ok(self.rows(sql, [conversation.as_str()], |row| row.get(0))?.pop().flatten())
    }

    /// Empty for a conversation that is no fork.
    pub(crate) fn inherited(&self, conversation: &JobId) -> Result<Transcript, Error> {
        let sql = "SELECT history FROM openings WHERE job = ? AND history IS NOT NULL";
        Ok(self.documents(sql, [conversation.as_str()])?.pop().unwrap_or_default())
    }
}
