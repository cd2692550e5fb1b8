//! Job ids.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// `job-` and eight characters that are hard to misread.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
#[serde(transparent)]
pub struct JobId(String);

const PREFIX: &str = "job-";

impl JobId {
    pub fn from_random(bits: u64) -> Self {
        const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let characters = bits.to_le_bytes().map(|byte| char::from(ALPHABET[usize::from(byte % 32)]));
        Self(PREFIX.chars().chain(characters).collect())
    }

    /// What ids start with when a user means them by `typed`, who may leave out `job-` and the end.
    pub fn prefix_meant_by(typed: &str) -> String {
        let typed = typed.trim().to_ascii_lowercase();
        format!("{PREFIX}{}", typed.strip_prefix(PREFIX).unwrap_or(&typed))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for JobId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&self.0)
    }
}
