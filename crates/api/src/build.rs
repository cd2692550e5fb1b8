//! Which copy of crew is the newest, so that an upgrade takes over and an older client never undoes it.

use std::io;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::Home;

/// One file that holds crew. Later versions are newer; within a version, so is the later file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub version: String,
    pub modified_ms: u64,
    pub path: PathBuf,
}

impl Build {
    /// Ask early: an upgrade may replace the file at any time.
    pub fn own() -> io::Result<Self> {
        let (program, version) = (std::env::current_exe()?, env!("CARGO_PKG_VERSION"));
        // Linux's name for a file that was replaced while this process started. What is there now is newer.
        match program.to_str().and_then(|path| path.strip_suffix(" (deleted)")) {
            Some(path) => Ok(Self { version: version.to_owned(), modified_ms: 0, path: path.into() }),
            None => Self::at(dunce::canonicalize(program)?, version),
        }
    }

    fn at(path: PathBuf, version: &str) -> io::Result<Self> {
        let age = fs_err::metadata(&path)?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(Self { version: version.to_owned(), modified_ms: age.as_millis().try_into().unwrap_or(0), path })
    }

    /// False once the file has been removed or replaced.
    pub fn is_on_disk(&self) -> bool {
        Self::at(self.path.clone(), &self.version).is_ok_and(|now| now == *self)
    }

    pub fn is_newer_than(&self, other: &Self) -> bool {
        let rank = |build: &Self| (semver::Version::parse(&build.version).ok(), build.modified_ms);
        rank(self) > rank(other)
    }

    /// The newest build that has been used with this home and is still there.
    pub fn newest_known(home: &Home) -> Option<Self> {
        serde_json::from_slice(&fs_err::read(record(home)).ok()?).ok().filter(Self::is_on_disk)
    }

    /// Makes this build known if it is the newest, and returns the one that is.
    pub fn enrol(&self, home: &Home) -> io::Result<Self> {
        match Self::newest_known(home) {
            Some(known) if !self.is_newer_than(&known) || !self.is_on_disk() => Ok(known),
            _ => crew_platform::write_atomically(&record(home), &serde_json::to_vec(self)?).map(|()| self.clone()),
        }
    }
}

fn record(home: &Home) -> PathBuf {
    home.state().join("newest-build.json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_counts_before_the_age_of_the_file() {
        let build = |(version, modified_ms): (&str, u64)| Build {
            version: version.to_owned(),
            modified_ms,
            path: PathBuf::new(),
        };
        let builds = [("0.9.0", 9), ("0.10.0-rc.1", 8), ("0.10.0-rc.2", 7), ("0.10.0", 5), ("0.10.0", 6)].map(build);
        for [older, newer] in builds.array_windows() {
            assert!(newer.is_newer_than(older) && !older.is_newer_than(newer), "{older:?} {newer:?}");
        }
    }
}
