//! The SQLite store. Only the daemon opens it.

mod events;
mod jobs;
mod notes;
mod openings;
mod scope;
mod search;
mod space;

use std::path::{Path, PathBuf};

use crew_api::Error;
use crew_core::JobId;
use rusqlite::{Connection, Params, Row};
use rusqlite_migration::{M, MigrationDefinitionError, Migrations};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, broadcast};

pub(crate) use notes::Note;
pub(crate) use scope::JobScope;

/// A released migration never changes. The schema version is the number of those that have run.
const MIGRATIONS: &[M<'_>] = &[
    M::up(include_str!("migrations/1-jobs.sql")),
    M::up(include_str!("migrations/2-openings.sql")),
    M::up(include_str!("migrations/3-search.sql")),
];

/// How many changes a feed may fall behind before it has to start again.
const FEED_ROOM: usize = 16_384;

pub(crate) struct Store {
    connection: Connection,
    path: PathBuf,
    /// Told of every write to a job. It has one listener.
    pub(crate) jobs_changed: Notify,
    /// Names the job of every such write, for the feeds.
    pub(crate) changes: broadcast::Sender<JobId>,
}

/// What a write has to survive.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Survives {
    /// The death of any process. Enough for progress.
    Crash,
    /// The machine's too. For whatever a caller is told has been stored.
    PowerLoss,
}

impl Store {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let open = || -> rusqlite_migration::Result<Connection> {
            let mut connection = Connection::open(path)?;
            connection.pragma_update_and_check(None, "journal_mode", "wal", |_| Ok(()))?;
            connection.pragma_update(None, "foreign_keys", true)?;
            Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
            connection.pragma_update(None, "synchronous", "normal")?;
            // Every caller waits for a checkpoint's syncs. Busy jobs write the same pages over and over, so one
            // checkpoint for every 32 MB costs little more than one for the default 4 MB.
            connection.pragma_update(None, "wal_autocheckpoint", 8192)?;
            // On macOS a plain sync stops at the drive's cache.
            connection.pragma_update(None, "fullfsync", true)?;
            connection.set_prepared_statement_cache_capacity(64);
            Ok(connection)
        };
        let connection = open().map_err(|error| match error {
            rusqlite_migration::Error::MigrationDefinition(MigrationDefinitionError::DatabaseTooFarAhead) => {
                Error::Broken(format!("{} was written by a newer crew. Upgrade this one.", path.display()))
            }
            rusqlite_migration::Error::RusqliteError { err, .. } => fault(path, &err),
            other => Error::broken(other),
        })?;
        Ok(Self {
            connection,
            path: path.to_owned(),
            jobs_changed: Notify::new(),
            changes: broadcast::Sender::new(FEED_ROOM),
        })
    }

    /// Makes the writes of `work` all or nothing.
    pub(crate) fn write<T>(&self, survives: Survives, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let set_level = |level| match survives {
            Survives::PowerLoss => self.connection.pragma_update(None, "synchronous", level).map_err(self.fault()),
            Survives::Crash => Ok(()),
        };
        set_level("full")?;
        let outcome = self.connection.unchecked_transaction().map_err(self.fault()).and_then(|transaction| {
            let value = work()?;
            transaction.commit().map_err(self.fault())?;
            Ok(value)
        });
        _ = set_level("normal");
        outcome
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<(), Error> {
        self.connection
            .prepare_cached(sql)
            .and_then(|mut statement| statement.execute(parameters))
            .map(drop)
            .map_err(self.fault())
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let mut statement = self.connection.prepare_cached(sql).map_err(self.fault())?;
        statement.query_map(parameters, read).and_then(Iterator::collect).map_err(self.fault())
    }

    fn documents<T: DeserializeOwned>(&self, sql: &str, parameters: impl Params) -> Result<Vec<T>, Error> {
        self.rows(sql, parameters, document)
    }

    fn fault(&self) -> impl Fn(rusqlite::Error) -> Error {
        |error| fault(&self.path, &error)
    }
}

fn fault(path: &Path, error: &rusqlite::Error) -> Error {
    use rusqlite::ErrorCode::{DatabaseCorrupt, DiskFull, NotADatabase};
    let is_damaged = matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase))
        || matches!(error, rusqlite::Error::FromSqlConversionFailure(..) | rusqlite::Error::InvalidColumnType(..))
        || error.to_string().contains("malformed JSON");
    let remedy = match error.sqlite_error_code() {
        _ if is_damaged => {
            "It is damaged: move it aside together with crew.db-wal and crew.db-shm, put a backup in its place if you \
             have one, and run `crew daemon stop`. Running jobs and the files in worktrees are kept"
        }
        Some(DiskFull) => Error::FREE_SPACE,
        _ => "Check that there is free disk space, and the file's permissions",
    };
    Error::Broken(format!("cannot use {}: {error}. {remedy}.", path.display()))
}

/// The row's first column, read as JSON.
fn document<T: DeserializeOwned>(row: &Row) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(0)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into()))
}

fn json(value: &impl Serialize) -> Result<String, Error> {
    Ok(serde_json::to_string(value)?)
}

/// SQLite's integers are signed.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
