//! What a runner has to report, kept in memory until the daemon says that it is stored.

use std::collections::VecDeque;
use std::io;

use crew_api::wire;
use crew_core::{Event, EventKind, JobId};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;

use crate::protocol::{Entry, Report};

/// Past this the runner stops reading from its agent, until a daemon catches up.
const ROOM_BYTES: usize = 8 * 1024 * 1024;

#[derive(Default)]
pub(crate) struct Journal(watch::Sender<Entries>);

#[derive(Default)]
struct Entries {
    kept: VecDeque<Kept>,
    bytes: usize,
    last_number: u64,
}

struct Kept {
    number: u64,
    line: Vec<u8>,
    milestone: Option<(JobId, Milestone)>,
}

/// An entry that changes what the runner claims, once it is stored.
pub(crate) enum Milestone {
    /// The attempt has its folder, or its session.
    Placed(Box<Event>),
    Ended,
}

impl Journal {
    pub(crate) fn add(&self, report: Report) {
        let milestone = match &report {
            Report::Event { job, event } => match event.kind {
                EventKind::Ended(_) => Some((job.clone(), Milestone::Ended)),
                EventKind::Prepared { .. } | EventKind::Started { .. } => {
                    Some((job.clone(), Milestone::Placed(Box::new(event.clone()))))
                }
                _ => None,
            },
            _ => None,
        };
        self.0.send_modify(|entries| {
            entries.last_number += 1;
            // Only a path that is not Unicode could fail here, and every path came in as JSON.
            let line = wire::line(&Entry { number: entries.last_number, report }).unwrap_or_default();
            entries.bytes += line.len();
            entries.kept.push_back(Kept { number: entries.last_number, line, milestone });
        });
    }

    /// Drops what has been stored, and returns the milestones among it.
    pub(crate) fn forget_through(&self, number: u64) -> Vec<(JobId, Milestone)> {
        let mut passed = Vec::new();
        self.0.send_modify(|entries| {
            while let Some(kept) = entries.kept.pop_front_if(|kept| kept.number <= number) {
                entries.bytes -= kept.line.len();
                passed.extend(kept.milestone);
            }
        });
        passed
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.borrow().kept.is_empty()
    }

    pub(crate) async fn has_room(&self) {
        _ = self.0.subscribe().wait_for(|entries| entries.bytes < ROOM_BYTES).await;
    }

    /// Writes every kept entry, and each new one as it comes, until the stream fails.
    pub(crate) async fn stream_to(&self, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let (mut changes, mut sent) = (self.0.subscribe(), 0);
        loop {
            let mut batch = Vec::new();
            if let Ok(entries) = changes.wait_for(|entries| entries.last_number > sent).await {
                for kept in entries.kept.range(entries.kept.partition_point(|kept| kept.number <= sent)..) {
                    batch.extend_from_slice(&kept.line);
                }
                sent = entries.last_number;
            }
            stream.write_all(&batch).await?;
        }
    }
}
