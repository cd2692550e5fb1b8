//! What a file's metadata says about whether it has changed.

use std::fs::Metadata;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::platform;

/// Longer than a tick of the clock that stamps files, on Linux (10 ms at most) and on Windows (16 ms).
const FINE_TICK: Duration = Duration::from_millis(20);
/// For file systems that keep whole seconds; FAT keeps every other one.
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Time {
    pub(crate) seconds: u64,
    pub(crate) nanoseconds: u32,
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self { seconds: elapsed.as_secs(), nanoseconds: elapsed.subsec_nanos() }
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        Self::new(time.seconds, time.nanoseconds)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) modified: Time,
    /// The inode's change time, which no program can set back, and its number. Windows has neither.
    inode: Option<(Time, u32)>,
    pub(crate) size: u64,
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or_default(Time::from);
        Self { modified, inode: platform::inode(metadata), size: metadata.len() }
    }

    pub(crate) fn from_index(modified: Time, changed: Time, inode: u32, size: u32) -> Self {
        Self { modified, inode: platform::HAS_INODES.then_some((changed, inode)), size: size.into() }
    }

    pub(crate) fn last_touched(&self) -> Time {
        self.inode.map_or(self.modified, |(changed, _)| changed)
    }

    /// How long after `now` a write could still leave this stamp as it is.
    pub(crate) fn time_to_settle(&self, now: SystemTime) -> Duration {
        let touched = self.last_touched();
        let tick = if touched.nanoseconds == 0 { COARSE_TICK } else { FINE_TICK };
        (Duration::from(touched) + tick).saturating_sub(Time::from(now).into()).min(tick)
    }

    /// Waits until any write would change this stamp. A time far ahead of the clock is safe as it is.
    pub(crate) fn settle(&self) {
        let now = SystemTime::now();
        if self.last_touched() < Time::from(now + COARSE_TICK) {
            std::thread::sleep(self.time_to_settle(now));
        }
    }
}
