//! Questions about all the stored jobs. Each is asked a piece at a time, so that no other caller waits for it.

use crew_api::{Error, Search};
use crew_core::{JobId, Record, Tokens};
use jiff::Timestamp;
use regex::{Regex, RegexBuilder};
use rusqlite::{Row, params};

use super::{Store, document, json};

/// How many jobs are looked at in one go.
const STRIDE: i64 = 500;

const MATCHES: &str = "
    SELECT record, iif(?6, (SELECT task FROM texts WHERE job = jobs.id), '') FROM jobs
    WHERE number BETWEEN ?1 AND ?2
      AND (?3 IS NULL OR race = ?3)
      AND (?4 IS NULL OR record ->> '$.plan.target.worker' = ?4)
      AND (?5 IS NULL OR coalesce(
          record ->> '$.progress.ending.status', iif(record ->> '$.progress.question' IS NULL, 'running', 'needs_input')
      ) IN (SELECT value FROM json_each(?5)))
    ORDER BY number DESC LIMIT iif(?6, -1, ?7)";

/// A word to look for, in either case.
struct Word {
    plain: Regex,
    /// As JSON spells it, which rules out nearly every record without parsing it.
    encoded: Regex,
}

impl Store {
    /// Newest first.
    pub(crate) async fn search(&self, search: &Search, before: Option<&JobId>) -> Result<Vec<Record>, Error> {
        let words = search.text.iter().flat_map(|text| text.split_whitespace());
        let words = words.map(Word::new).collect::<Result<Vec<_>, _>>()?;
        let statuses = search.statuses.as_ref().filter(|statuses| !statuses.is_empty()).map(json).transpose()?;
        let bounds = "SELECT coalesce((SELECT min(number) FROM jobs WHERE race = ?1), iif(?1 IS NULL, 1, 1 << 62)),
            coalesce((SELECT number - 1 FROM jobs WHERE id = ?2), (SELECT max(number) FROM jobs WHERE race = ?1),
                (SELECT max(number) FROM jobs), 0)";
        let parameters = params![search.race, before.map(JobId::as_str)];
        let (oldest, mut newest): (i64, i64) =
            self.rows(bounds, parameters, |row| row.try_into())?.pop().unwrap_or_default();

        let mut found = Vec::new();
        while let Some(room @ 1..) = search.limit.checked_sub(found.len().try_into().unwrap_or(u32::MAX))
            && newest >= oldest
        {
            let parameters =
                params![newest - STRIDE + 1, newest, search.race, search.worker, statuses, !words.is_empty(), room];
            let matches = self.rows(MATCHES, parameters, |row| with_words(row, &words))?;
            found.extend(matches.into_iter().flatten().take(room as usize));
            newest -= STRIDE;
            tokio::task::yield_now().await;
        }
        Ok(found)
    }

    /// Each worker's tokens, in the ended jobs that began from `start` until `end`. Both are whole seconds.
    pub(crate) fn tokens_between(&self, start: Timestamp, end: Timestamp) -> Result<Vec<(String, Tokens)>, Error> {
        let sql = "SELECT record ->> '$.plan.target.worker',
                CAST(total(record ->> '$.progress.tokens.input') AS INTEGER),
                CAST(total(record ->> '$.progress.tokens.output') AS INTEGER)
            FROM jobs WHERE ended AND record ->> '$.started_at' >= ? AND record ->> '$.started_at' < ? GROUP BY 1";
        // Without the `Z`, a moment sorts before every text that adds a fraction to it.
        let bounds = [start, end].map(|moment| moment.to_string().replace('Z', ""));
        self.rows(sql, bounds, |row| {
            let count = |column| row.get(column).map(i64::unsigned_abs);
            Ok((row.get(0)?, Tokens { input: count(1)?, output: count(2)?, reasoning: 0 }))
        })
    }
}

impl Word {
    fn new(word: &str) -> Result<Self, Error> {
        let pattern =
            |text: &str| RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().map_err(Error::broken);
        let quoted = json(&word)?;
        Ok(Self { plain: pattern(word)?, encoded: pattern(&quoted[1..quoted.len() - 1])? })
    }
}

/// The row's job, if each word is in its task or in one of its names.
fn with_words(row: &Row, words: &[Word]) -> rusqlite::Result<Option<Record>> {
    let (record, task) = (row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?);
    let mut elsewhere = words.iter().filter(|word| !word.plain.is_match(task));
    if !elsewhere.clone().all(|word| word.encoded.is_match(record)) {
        return Ok(None);
    }
    let job: Record = document(row)?;
    let Record { id, plan, progress, .. } = &job;
    let names = [
        Some(id.as_str()),
        plan.cwd.to_str(),
        plan.label.as_deref(),
        Some(&plan.source),
        Some(&plan.target.worker),
        plan.persona.as_ref().map(|persona| persona.name.as_str()),
        progress.model.as_deref(),
    ];
    let is_match = elsewhere.all(|word| names.iter().flatten().any(|name| word.plain.is_match(name)));
    Ok(is_match.then_some(job))
}
