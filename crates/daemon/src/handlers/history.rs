//! Looking through all the jobs that are stored.

use std::collections::BTreeMap;

use crew_api::{Error, Search, Usage};
use crew_core::{Job, Tokens};
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};

use crate::daemon::Daemon;

const MAX_FOUND: u32 = 200;
const MAX_SEARCH_BYTES: usize = 200;
const MAX_DAYS: u16 = 366;

pub(super) async fn search(daemon: &Daemon, search: &Search) -> Result<Vec<Job>, Error> {
    if search.limit > MAX_FOUND || search.text.as_ref().is_some_and(|text| text.len() > MAX_SEARCH_BYTES) {
        let limits =
            format!("A search takes up to {MAX_SEARCH_BYTES} bytes of text, and gives up to {MAX_FOUND} jobs.");
        return Err(Error::invalid(limits));
    }
    let before = search.before.as_deref().map(|job| daemon.store.find(job)).transpose()?;
    let found = daemon.store.search(search, before.as_ref().map(|job| &job.id)).await?;
    Ok(found.iter().map(|job| job.summary(Timestamp::now())).collect())
}

pub(super) async fn usage(daemon: &Daemon, days: u16, offset_minutes: i16) -> Result<Vec<Usage>, Error> {
    let offset = Offset::from_seconds(i32::from(offset_minutes) * 60).ok().filter(|_| days <= MAX_DAYS);
    let offset = offset.ok_or_else(|| Error::invalid(format!("Give up to {MAX_DAYS} days, and a real time zone.")))?;
    let today = offset.to_datetime(Timestamp::now()).date();
    let mut usage = Vec::new();
    for day in today.series(-1.days()).take(days.into()) {
        let start = offset.to_timestamp(day.into()).map_err(Error::broken)?;
        let mut workers = BTreeMap::<_, Tokens>::new();
        for hour in start.series(1.hour()).take(24) {
            for (worker, tokens) in daemon.store.tokens_between(hour, hour + 1.hour())? {
                *workers.entry(worker).or_default() += tokens;
            }
            tokio::task::yield_now().await;
        }
        for job in daemon.live.borrow().values().map(|live| &live.record) {
            if offset.to_datetime(job.started_at).date() == day {
                *workers.entry(job.plan.target.worker.clone()).or_default() += job.progress.tokens.unwrap_or_default();
            }
        }
        let used = workers.into_iter().filter(|(_, tokens)| tokens.total() > 0);
        usage.extend(used.map(|(worker, Tokens { input, output, .. })| Usage {
            day: day.to_string(),
            worker,
            input,
            output,
        }));
    }
    usage.reverse();
    Ok(usage)
}
