//! A long history beside a short one.

use crew_testkit::{Crew, FakeScript, id_of};
use serde_json::json;

use super::measure::{Figure, compare, median, row, time, time_command};

const FEW: usize = 100;
pub(super) const MANY: usize = 100_000;

pub(super) fn run(crew: Crew) {
    let [few, many] = [FEW, MANY].map(|jobs| {
        let job = fill(crew, jobs);
        let command = |arguments: &[&str]| time_command(&mut crew.prepare(arguments), "job-");
        let start = median(11, || {
            crew.restart();
            command(&["jobs", "-n", "1"])
        });
        [median(41, || command(&["jobs"])), median(41, || command(&["show", &job])), start]
    });
    let works = ["`crew jobs`", "`crew show`", "Daemon start"];
    for (work, (few, many)) in works.into_iter().zip(few.into_iter().zip(many)) {
        compare(&format!("{work} with 100,000 stored jobs"), many, "with 100", few);
    }
    let web = crew.web();
    let call = |call| -> Figure { median(5, || time(|| assert!(web.call(&call).is_array()))) };
    let search = call(json!({ "call": "search", "text": "nowhere", "limit": 50 }));
    row("Dashboard: a search of all 100,000 that finds nothing", search, "", "");
    row("Dashboard: their tokens by day", call(json!({ "call": "usage", "days": 30, "offset_minutes": 0 })), "", "");
    crew.cli(&["web", "--stop"]).success();
    fill(crew, 1);
}

/// Leaves the store with one real job, whose id is returned, and copies of it spread over the last 30 days.
pub(super) fn fill(crew: Crew, jobs: usize) -> String {
    crew.restart();
    let path = crew.folder().join("state/crew.db");
    for suffix in ["db", "db-wal", "db-shm"] {
        _ = fs_err::remove_file(path.with_extension(suffix));
    }
    let job = id_of(&crew.run_fake(&FakeScript::new().tool("read", "").say("Done."), &[])).to_owned();
    crew.restart();
    let copy = format!(
        "BEGIN;
         CREATE TEMP TABLE copies AS
             WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {jobs} - 1)
             SELECT printf('job-%08x', n * 2654435761 % 4294967296) AS id, n,
                 strftime('%FT%TZ', 'now', (30.0 * n / {jobs} - 30) || ' days') AS at
             FROM numbers;
         INSERT INTO jobs (id, request_id, tree, conversation, ended, tokens, record)
             SELECT copies.id, copies.id, copies.id, copies.id, TRUE, 1100, json_set(
                 record, '$.id', copies.id, '$.started_at', at, '$.progress.ended_at', at, '$.task_preview', 'Task ' || n,
                 '$.progress.tokens', json_object('input', 1000, 'output', 100, 'reasoning', 0)
             ) FROM copies, jobs WHERE jobs.id = '{job}';
         INSERT INTO texts (job, task, result)
             SELECT id, 'Task ' || n || replace(hex(zeroblob(32)), '00', ' Now mend the parser and its test.'), 'Done.' FROM copies;
         INSERT INTO events (job, seq, event) SELECT id, seq, event FROM copies, events WHERE job = '{job}';
         COMMIT;"
    );
    let copied = rusqlite::Connection::open(path).and_then(|store| store.execute_batch(&copy));
    assert_eq!(copied, Ok(()));
    job
}
