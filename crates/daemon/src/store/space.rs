//! Finding and deleting old conversations, and giving their space back.

use std::path::PathBuf;

use crew_api::Error;
use crew_core::JobId;
use jiff::Timestamp;
use rusqlite::params;
use serde::Deserialize;

use super::Store;

#[derive(Deserialize)]
pub(crate) struct Conversation {
    pub(crate) first: JobId,
    pub(crate) last: JobId,
    pub(crate) tree: JobId,
    pub(crate) is_isolated: bool,
    last_number: i64,
}

impl Store {
    /// The conversations whose last job ended before `moment`, newest first.
    pub(crate) fn ended_before(&self, moment: Timestamp) -> Result<Vec<Conversation>, Error> {
        self.documents(
            "SELECT json_object('first', conversation, 'last', id, 'tree', tree, 'last_number', number,
                                'is_isolated', json(iif(record ->> '$.plan.isolation' IS NULL, 'false', 'true')))
             FROM jobs
             WHERE number IN (SELECT max(number) FROM jobs GROUP BY conversation) AND ended
               AND unixepoch(record ->> '$.progress.ended_at', 'subsec') < unixepoch(?, 'subsec')
             ORDER BY number DESC",
            [moment.to_string()],
        )
    }

    /// The folders that were given to jobs that are running, or have ended since `moment`.
    pub(crate) fn folders_used_since(&self, moment: Timestamp) -> Result<Vec<PathBuf>, Error> {
        self.documents(
            "SELECT DISTINCT record -> '$.plan.cwd' FROM jobs
             WHERE NOT ended OR unixepoch(record ->> '$.progress.ended_at', 'subsec') >= unixepoch(?, 'subsec')",
            [moment.to_string()],
        )
    }

    /// Its jobs and its events.
    pub(crate) fn count(&self, conversation: &Conversation) -> Result<(u64, u64), Error> {
        let sql = "SELECT json_array(count(*), coalesce(sum((SELECT count(*) FROM events WHERE job = jobs.id)), 0))
                   FROM jobs WHERE conversation = ?";
        Ok(self.documents(sql, [conversation.first.as_str()])?.pop().unwrap_or_default())
    }

    /// False if it has been continued since it was found.
    pub(crate) fn delete(&self, conversation: &Conversation) -> Result<bool, Error> {
        self.announce(&conversation.last);
        let sql = "DELETE FROM jobs WHERE conversation = ?1
                   AND NOT EXISTS (SELECT 1 FROM jobs WHERE conversation = ?1 AND number > ?2) RETURNING 1";
        Ok(!self.rows(sql, params![conversation.first.as_str(), conversation.last_number], |_| Ok(()))?.is_empty())
    }

    /// In bytes, with the write-ahead log.
    pub(crate) fn size(&self) -> u64 {
        let files = [self.path.clone(), self.path.with_extension("db-wal")];
        files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
    }

    pub(crate) fn is_mostly_free(&self) -> Result<bool, Error> {
        let sql = "SELECT 2 * freelist_count > page_count FROM pragma_freelist_count, pragma_page_count";
        Ok(self.rows(sql, [], |row| row.get(0))?.pop().unwrap_or_default())
    }

    /// Writes the file anew, which needs room for a copy of what stays.
    pub(crate) fn shrink(&self) -> Result<(), Error> {
        let empty_log = || self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        let vacuumed = empty_log().and_then(|()| self.connection.execute_batch("VACUUM"));
        vacuumed.and(empty_log()).map_err(self.fault())
    }
}
