//! Crew's part of a status line, made from the daemon's file in `status.d`.

use std::fmt::Write;
use std::fs::TryLockError;

use crew_api::{Home, RECENT_JOBS_SPAN};
use crew_core::{Status, Tier, Tokens, text};
use jiff::Timestamp;
use serde::Deserialize;

/// Of the running jobs, oldest first. The others are only counted.
const MAX_DESCRIBED: usize = 3;

#[derive(Default, Deserialize)]
pub(super) struct Shard {
    jobs: Vec<Row>,
}

/// Only the fields that are shown, since this is read every second.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    status: Status,
    worker: String,
    tier: Option<Tier>,
    tokens: Option<Tokens>,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
}

impl Shard {
    /// What the living daemon has written. Its lock shows that it lives: its process id may be another's by now.
    pub(super) fn read(home: &Home) -> Option<Self> {
        let lock = fs_err::File::open(home.daemon_lock_file()).ok()?.into_file();
        let is_alive = matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
        let path = home.status_file(fs_err::read_to_string(home.daemon_pid_file()).ok()?.parse().ok()?);
        if !is_alive {
            // For the sake of other monitors. No daemon can start while the lock is held here.
            _ = fs_err::remove_file(path);
            return None;
        }
        serde_json::from_slice(&fs_err::read(path).ok()?).ok()
    }

    /// Such as `⚙dsh 1▶pro 2m14s 21.7k/606 ✓3`, and empty without jobs. To stay within `width` it describes fewer jobs.
    pub(super) fn segment(&self, now: Timestamp, width: usize) -> String {
        let mut shorter = (1..=MAX_DESCRIBED).rev().map(|described| self.describing(described, now));
        shorter.find(|segment| segment.chars().count() <= width).unwrap_or_else(|| self.describing(0, now))
    }

    fn describing(&self, described: usize, now: Timestamp) -> String {
        let (mut running, mut waiting, mut done, mut unfinished) = (Vec::new(), 0, 0, 0);
        for job in &self.jobs {
            match job.status {
                Status::Running => running.push(job),
                Status::NeedsInput => waiting += 1,
                // An idle daemon does not wake to drop them.
                _ if job.ended_at.is_some_and(|end| now.duration_since(end) >= RECENT_JOBS_SPAN) => {}
                Status::Done => done += 1,
                Status::Failed | Status::Cancelled | Status::Timeout | Status::Interrupted => unfinished += 1,
            }
        }
        let details: Vec<_> = running.iter().take(described).map(|job| job.describe(now)).collect();
        let more = if described > 0 && running.len() > described { " · …" } else { "" };
        // What needs the person comes first, where a narrow terminal does not cut it off.
        let parts = [
            (waiting, format!(" ⚠{waiting} {} input", if waiting == 1 { "needs" } else { "need" })),
            (running.len(), format!(" {}▶{}{more}", running.len(), details.join(" · "))),
            (done, format!(" ✓{done}")),
            (unfinished, format!(" ✗{unfinished}")),
        ];
        let shown: String = parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, part)| part).collect();
        if shown.is_empty() { shown } else { format!("⚙dsh{shown}") }
    }
}

impl Row {
    fn describe(&self, now: Timestamp) -> String {
        let name = self.tier.map_or_else(|| text::one_line(&self.worker, 20), |tier| tier.to_string());
        let seconds = now.duration_since(self.started_at).as_secs().try_into().unwrap_or(0);
        let mut words = format!("{name} {}", text::elapsed(seconds));
        if let Some(tokens) = self.tokens {
            _ = write!(words, " {tokens}");
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn segment(jobs: &[Value], width: usize) -> String {
        let shard: Shard = serde_json::from_value(json!({ "jobs": jobs })).unwrap();
        shard.segment("2030-01-01T12:02:14Z".parse().unwrap(), width)
    }

    fn job(status: &str, ended_at: Option<&str>) -> Value {
        json!({
            "status": status, "worker": "dsh", "tier": "pro", "startedAt": "2030-01-01T12:00:00Z", "endedAt": ended_at,
            "tokens": { "input": 21_799, "output": 606, "reasoning": 0 },
        })
    }

    #[test]
    fn jobs_are_counted_by_how_they_stand_and_old_ones_are_not() {
        let (lately, long_ago) = (Some("2030-01-01T12:01:00Z"), Some("2030-01-01T11:30:00Z"));
        let mut jobs = vec![job("done", long_ago), job("failed", long_ago)];
        assert_eq!(segment(&jobs, 200), "");
        jobs.extend([job("running", None), job("done", lately), job("done", lately), job("done", lately)]);
        assert_eq!(segment(&jobs, 200), "⚙dsh 1▶pro 2m14s 21.7k/606 ✓3");
        jobs.extend(["failed", "cancelled", "timeout", "interrupted"].map(|status| job(status, lately)));
        jobs.push(job("needs_input", None));
        assert_eq!(segment(&jobs, 200), "⚙dsh ⚠1 needs input 1▶pro 2m14s 21.7k/606 ✓3 ✗4");
    }

    #[test]
    fn details_give_way_to_counts() {
        let mut jobs = vec![job("running", None); 18];
        jobs[0] = json!({ "status": "running", "worker": "a\x1b[2J\nb", "startedAt": "2030-01-01T12:02:00Z" });
        jobs.push(job("done", None));
        assert_eq!(
            segment(&jobs, 200),
            "⚙dsh 18▶a\u{fffd}[2J b 14s · pro 2m14s 21.7k/606 · pro 2m14s 21.7k/606 · … ✓1"
        );
        assert_eq!(segment(&jobs, 40), "⚙dsh 18▶a\u{fffd}[2J b 14s · … ✓1");
        assert_eq!(segment(&jobs, 12), "⚙dsh 18▶ ✓1");
    }
}
