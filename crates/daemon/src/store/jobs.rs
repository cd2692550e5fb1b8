//! Jobs, with their tasks and results.

use crew_api::Error;
use crew_core::{JobId, Record, Settlement, Tokens, text};
use rusqlite::params;

use super::scope::IS_DESCENDANT_SQL;
use super::{JobScope, Store, json, signed};

impl Store {
    pub(crate) fn insert(&self, job: &Record, request_id: &str, task: &str) -> Result<(), Error> {
        self.announce(&job.id);
        self.execute(
            "INSERT INTO jobs (id, request_id, owner, tree, conversation, race, ended, tokens, record)
             VALUES (?, ?, ?, ?, ?, ?, FALSE, 0, ?)",
            params![
                job.id.as_str(),
                request_id,
                job.plan.owner,
                job.tree().as_str(),
                job.conversation().as_str(),
                job.plan.race,
                json(job)?
            ],
        )?;
        self.execute("INSERT INTO texts (job, task) VALUES (?, ?)", [job.id.as_str(), task])
    }

    pub(crate) fn update(&self, job: &Record) -> Result<(), Error> {
        self.announce(&job.id);
        let tokens = signed(job.progress.tokens.map_or(0, Tokens::total));
        self.execute(
            "UPDATE jobs SET ended = ?, tokens = ?, record = ? WHERE id = ?",
            params![job.status().has_ended(), tokens, json(job)?, job.id.as_str()],
        )
    }

    /// Listeners run only once the transaction is over, and then read what it left.
    pub(super) fn announce(&self, job: &JobId) {
        self.jobs_changed.notify_one();
        _ = self.changes.send(job.clone());
    }

    /// Records what became of the worktree that the turns of a conversation share.
    pub(crate) fn settle(&self, conversation: &JobId, settlement: Settlement) -> Result<(), Error> {
        let turns = self.conversation(conversation, u32::MAX)?.into_iter();
        turns.filter(|job| job.progress.settlement.is_none() && job.status().has_ended()).try_for_each(|mut job| {
            job.progress.settlement = Some(settlement);
            self.update(&job)
        })
    }

    pub(crate) fn set_result(&self, job: &JobId, result: Option<&str>) -> Result<(), Error> {
        self.execute("UPDATE texts SET result = ? WHERE job = ?", params![result, job.as_str()])
    }

    pub(crate) fn result(&self, job: &JobId) -> Result<Option<String>, Error> {
        Ok(self.rows("SELECT result FROM texts WHERE job = ?", [job.as_str()], |row| row.get(0))?.pop().flatten())
    }

    pub(crate) fn task(&self, job: &JobId) -> Result<String, Error> {
        Ok(self
            .rows("SELECT task FROM texts WHERE job = ?", [job.as_str()], |row| row.get(0))?
            .pop()
            .unwrap_or_default())
    }

    /// The one job whose id starts as `typed` does.
    pub(crate) fn find(&self, typed: &str) -> Result<Record, Error> {
        self.find_in_scope(typed, JobScope::All)
    }

    /// As [`Self::find`]. A job outside `scope` is treated as nonexistent, in errors too.
    pub(crate) fn find_in_scope(&self, typed: &str, scope: JobScope) -> Result<Record, Error> {
        let prefix = JobId::prefix_meant_by(typed);
        let mut found: Vec<Record> = match scope {
            _ if prefix == JobId::prefix_meant_by("") => Vec::new(),
            JobScope::All => {
                self.documents("SELECT record FROM jobs WHERE id >= ?1 AND id < ?1 || '~' LIMIT 4", [&prefix])?
            }
            JobScope::Subtree { conversation } => {
                let sql = format!(
                    "SELECT record FROM jobs
                     WHERE id >= ?2 AND id < ?2 || '~' AND (conversation = ?1 OR {IS_DESCENDANT_SQL}) LIMIT 4"
                );
                self.documents(&sql, [conversation.as_str(), &prefix])?
            }
        };
        let typed = text::one_line(typed, 64);
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().map(|job| job.id.as_str()).collect();
            return Err(Error::invalid(format!(
                "`{typed}` starts several job ids, such as {}. Give more of it.",
                ids.join(", ")
            )));
        }
        found.pop().ok_or_else(|| {
            Error::invalid(format!("no such job: {typed}. `crew jobs` and `dsh_worker_status` list the jobs."))
        })
    }

    pub(crate) fn by_request(&self, request_id: &str) -> Result<Option<Record>, Error> {
        Ok(self.documents("SELECT record FROM jobs WHERE request_id = ?", [request_id])?.pop())
    }

    pub(crate) fn unfinished(&self) -> Result<Vec<Record>, Error> {
        self.documents("SELECT record FROM jobs WHERE NOT ended", [])
    }

    /// The latest jobs that have ended, of one session or of all.
    pub(crate) fn latest_ended(&self, owner: Option<&str>, limit: u32) -> Result<Vec<Record>, Error> {
        match owner {
            Some(owner) => self.documents(
                "SELECT record FROM jobs WHERE owner = ? AND ended ORDER BY number DESC LIMIT ?",
                params![owner, limit],
            ),
            None => self.documents("SELECT record FROM jobs WHERE ended ORDER BY number DESC LIMIT ?", [limit]),
        }
    }

    /// The latest ended jobs below `conversation`, and its own if `include_own`.
    pub(crate) fn list_ended_descendants(
        &self,
        conversation: &JobId,
        include_own: bool,
        limit: u32,
    ) -> Result<Vec<Record>, Error> {
        // None of them is older than the conversation's first job, which bounds the scan.
        let sql = format!(
            "SELECT record FROM jobs
             WHERE number >= coalesce((SELECT number FROM jobs WHERE id = ?1), 0)
               AND ended AND iif(conversation = ?1, ?2, {IS_DESCENDANT_SQL})
             ORDER BY number DESC LIMIT ?3"
        );
        self.documents(&sql, params![conversation.as_str(), include_own, limit])
    }

    /// Up to `limit` of the conversation's latest jobs, newest first.
    pub(crate) fn conversation(&self, first: &JobId, limit: u32) -> Result<Vec<Record>, Error> {
        self.documents(
            "SELECT record FROM jobs WHERE conversation = ? ORDER BY number DESC LIMIT ?",
            params![first.as_str(), limit],
        )
    }

    pub(crate) fn next_turn(&self, job: &Record) -> Result<Option<JobId>, Error> {
        let sql = "SELECT json_quote(id) FROM jobs
            WHERE conversation = ? AND number > (SELECT number FROM jobs WHERE id = ?) ORDER BY number LIMIT 1";
        Ok(self.documents(sql, [job.conversation().as_str(), job.id.as_str()])?.pop())
    }

    /// The last job of the conversation that `typed` names a job of.
    pub(crate) fn last_of(&self, typed: &str) -> Result<Record, Error> {
        let named = self.find(typed)?;
        Ok(self.conversation(named.conversation(), 1)?.pop().unwrap_or(named))
    }

    /// How many jobs a tree has started, and how many tokens they have used.
    pub(crate) fn tree_use(&self, root: &JobId) -> Result<(u64, u64), Error> {
        let sql = "SELECT count(*), CAST(total(tokens) AS INTEGER) FROM jobs WHERE tree = ?";
        let sums = self.rows(sql, [root.as_str()], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?)))?;
        Ok(sums.first().map_or((0, 0), |(jobs, tokens)| (jobs.unsigned_abs(), tokens.unsigned_abs())))
    }
}
