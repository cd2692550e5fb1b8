//! Crew's own record of the automations that it has made, so that none is left behind, even by a crash.

use std::io;
use std::path::{Path, PathBuf};

use crew_core::JobId;
use serde::{Deserialize, Serialize};

use super::database::{Database, LIFETIME};
use crate::records;

const FOLDER: &str = "workbuddy";

#[derive(Serialize, Deserialize)]
struct Entry {
    job: JobId,
    database: PathBuf,
    automation: String,
}

/// An automation's id, on record before its row exists. Dropping it removes the rows.
pub(super) struct Claim {
    entry: Entry,
    file: PathBuf,
    /// WorkBuddy will write no more rows for it.
    pub(super) is_over: bool,
}

impl Claim {
    pub(super) fn new(folder: &Path, job: &JobId, database: &Database) -> io::Result<Self> {
        let automation = format!("crew-{}", records::new_id()?);
        let file = records::path(folder, FOLDER, &automation);
        let entry = Entry { job: job.clone(), database: database.0.clone(), automation };
        records::write(&file, &entry)?;
        Ok(Self { entry, file, is_over: false })
    }

    pub(super) fn id(&self) -> &str {
        &self.entry.automation
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Otherwise the entry stays for `recover`.
        if self.entry.remove_rows() && self.is_over {
            _ = fs_err::remove_file(&self.file);
        }
    }
}

impl Entry {
    fn remove_rows(&self) -> bool {
        Database(self.database.clone()).remove(&self.automation).is_ok() || !self.database.exists()
    }
}

/// An entry outlasts its rows, because a run that is still going writes new ones when it ends.
pub(super) fn recover(folder: &Path, live: &[JobId]) {
    for file in records::all(folder, FOLDER) {
        if records::read::<Entry>(&file).is_ok_and(|entry| !live.contains(&entry.job) && entry.remove_rows()) {
            records::remove_if_older(&file, LIFETIME);
        }
    }
}
