//! Each job's events, in order.

use crew_api::Error;
use crew_core::{Event, JobId, transcript};
use rusqlite::params;

use super::{Store, document, json, signed};

/// Over half an hour of a model's streaming.
const MAX_PIECES: usize = 100_000;

impl Store {
    pub(crate) fn append(&self, job: &JobId, event: &Event) -> Result<(), Error> {
        self.execute(
            "INSERT INTO events (job, seq, event) VALUES (?, ?, ?)",
            params![job.as_str(), signed(event.seq), json(event)?],
        )
    }

    pub(crate) fn events_after(&self, job: &JobId, seq: u64, limit: u32) -> Result<Vec<Event>, Error> {
        self.documents(
            "SELECT event FROM events WHERE job = ? AND seq > ? ORDER BY seq LIMIT ?",
            params![job.as_str(), signed(seq), limit],
        )
    }

    /// The last `count` events up to `seq`, with their pieces joined, and whether there are earlier ones.
    pub(crate) fn events_until(&self, job: &JobId, seq: u64, count: usize) -> Result<(Vec<Event>, bool), Error> {
        let read = || -> rusqlite::Result<_> {
            let sql = "SELECT event FROM events WHERE job = ? AND seq <= ? ORDER BY seq DESC";
            let mut statement = self.connection.prepare_cached(sql)?;
            let (mut pieces, mut joined) = (Vec::<Event>::new(), 0);
            for event in statement.query_map(params![job.as_str(), signed(seq)], document::<Event>)? {
                let event = event?;
                joined += usize::from(!pieces.last().is_some_and(|later| transcript::runs_on(&event, later)));
                if joined > count || pieces.len() == MAX_PIECES {
                    return Ok((pieces, true));
                }
                pieces.push(event);
            }
            Ok((pieces, false))
        };
        let (pieces, has_earlier) = read().map_err(self.fault())?;
        Ok((transcript::join_pieces(pieces.into_iter().rev()), has_earlier))
    }
}
