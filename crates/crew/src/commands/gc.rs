//! `crew gc`. The daemon deletes jobs. Files are deleted from here, which works even when a full disk stops the daemon.

use std::time::{Duration, SystemTime};

use clap::Args;
use crew_api::{Client, Error, PruneMode, Pruned, Request};
use crew_core::{JobId, MAX_TIMEOUT_SECONDS, Settings, Settlement};
use crew_runner::Sweep;
use indicatif::DecimalBytes;
use jiff::Timestamp;
use serde::Serialize;

use crate::terminal::{self, Exit, Output};

const DAY: Duration = Duration::from_hours(24);

#[derive(Debug, Args)]
pub(crate) struct Gc {
    /// Delete the jobs and files older than this; 0 means all that have ended [default: `retention_days`]
    #[arg(long, value_name = "DAYS", value_parser = clap::value_parser!(u32).range(..=i64::from(Settings::MAX_RETENTION_DAYS)))]
    older_than: Option<u32>,
    /// Also discard worktrees of that age with the work in them, and the histories that applying has set aside
    #[arg(long, requires = "older_than")]
    unapplied: bool,
    /// Say what would go, and delete nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

#[derive(Default, Serialize)]
struct Report {
    dry_run: bool,
    /// `None` when no job is deleted.
    older_than_days: Option<u32>,
    jobs: u64,
    events: u64,
    /// The jobs whose worktree has gone.
    discarded: Vec<JobId>,
    /// The jobs that are old enough, and stay for their worktree.
    kept_unapplied: Vec<JobId>,
    freed_bytes: Freed,
}

#[derive(Default, Serialize)]
struct Freed {
    /// Not known in a dry run.
    database: Option<u64>,
    snapshots: u64,
    caches: u64,
    histories: u64,
    chats: u64,
    logs: u64,
    leftovers: u64,
}

impl Gc {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let (client, now) = (Client::new()?, Timestamp::now());
        let settings = client.home.settings()?;
        let older_than_days = self.older_than.or(settings.retention_days);
        let before = older_than_days.map(|days| now - DAY * days);
        let mode = if self.unapplied { PruneMode::CountWithUnapplied } else { PruneMode::Count };
        let counted = match client.call::<Pruned>(Request::Prune { before, mode }).await {
            Err(refusal @ Error::Refused(_)) => return Err(refusal),
            counted => counted,
        };

        let mut report = Report { dry_run: self.dry_run, older_than_days, ..Report::default() };
        for job in counted.iter().flat_map(|counted| &counted.unapplied).filter(|_| self.unapplied) {
            let discard = crate::tools::changes::settle(&client, job.as_str(), Settlement::Discarded);
            match if self.dry_run { Ok(()) } else { discard.await.map(drop) } {
                Ok(()) => report.discarded.push(job.clone()),
                Err(error) => terminal::remark(crew_core::text::printable(&error.to_string())),
            }
        }
        // Running jobs need their files. Without a daemon to ask, any that is within its deadline may be running.
        let in_use_since = match &counted {
            Ok(counted) => counted.busy_since.map_or(now, |since| since.min(now)),
            Err(_) => now - Duration::from_secs(2 * MAX_TIMEOUT_SECONDS),
        };
        let files_before = before.unwrap_or(now - DAY * settings.days_of_files()).min(in_use_since);
        report.freed_bytes = self.sweep(&client, files_before, in_use_since)?;

        let pruned = if self.dry_run {
            counted?
        } else {
            client.call(Request::Prune { before, mode: PruneMode::Delete }).await?
        };
        (report.jobs, report.events) = (pruned.jobs, pruned.events);
        report.freed_bytes.database = (!self.dry_run).then_some(pruned.freed_bytes);
        report.kept_unapplied = pruned.unapplied.into_iter().filter(|job| !report.discarded.contains(job)).collect();
        output.report(&report, || report.words())?;
        Ok(Exit::DONE)
    }

    fn sweep(&self, client: &Client, before: Timestamp, in_use_since: Timestamp) -> Result<Freed, Error> {
        let [before, in_use_since] =
            [before, in_use_since].map(|at| SystemTime::UNIX_EPOCH + at.as_duration().unsigned_abs());
        let home = &client.home;
        let workspaces = crew_runner::workspaces(home, &client.environment).map_err(Error::broken)?;
        let old = Sweep { before, dry_run: self.dry_run };
        let log = home.log_file().metadata().ok().filter(|log| log.modified().is_ok_and(|written| written < before));
        if log.is_some() && !self.dry_run {
            // Emptied in place, since the daemon and the runners have it open.
            fs_err::write(home.log_file(), "")?;
        }
        Ok(Freed {
            database: None,
            logs: old.remove_old([home.old_log_file()])? + log.map_or(0, |log| log.len()),
            chats: old.remove_old(crew_drivers::chat_files(&home.drivers()))?,
            leftovers: workspaces.prune_leftovers(Sweep { before: in_use_since, ..old }).map_err(Error::broken)?,
            caches: workspaces.prune_caches(old).map_err(Error::broken)?,
            snapshots: workspaces.prune_snapshots(old).map_err(Error::broken)?,
            histories: if self.unapplied { workspaces.prune_histories(old).map_err(Error::broken)? } else { 0 },
        })
    }
}

impl Report {
    fn words(&self) -> String {
        let Freed { database, snapshots, caches, histories, chats, logs, leftovers } = self.freed_bytes;
        let sizes = [
            ("the database", database.unwrap_or(0)),
            ("snapshots", snapshots),
            ("package caches", caches),
            ("histories", histories),
            ("chats", chats),
            ("logs", logs),
            ("what killed processes left", leftovers),
        ];
        let [delete, discard, free] = if self.dry_run {
            ["Would delete", "Would discard", "Would free"]
        } else {
            ["Deleted", "Discarded", "Freed"]
        };
        let named = |jobs: &[JobId]| jobs.iter().map(JobId::as_str).collect::<Vec<_>>().join(", ");

        let mut lines = vec![match self.older_than_days {
            Some(_) => format!("{delete} jobs: {}, with events: {}.", self.jobs, self.events),
            None => {
                "Every job stays. Give `--older-than DAYS`, or set `retention_days`, to delete old ones.".to_owned()
            }
        }];
        lines.extend(
            (!self.discarded.is_empty()).then(|| format!("{discard} the worktrees of {}.", named(&self.discarded))),
        );
        let freed = sizes.iter().filter(|(_, bytes)| *bytes > 0);
        lines.extend(freed.map(|(what, bytes)| format!("{free} {} of {what}.", DecimalBytes(*bytes))));
        if !self.kept_unapplied.is_empty() {
            let jobs = named(&self.kept_unapplied);
            lines.push(format!("These stay until you apply or discard their work, or add `--unapplied`: {jobs}."));
        }
        lines.join("\n")
    }
}
