//! Why a call gave no answer.

use crew_core::Refusal;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Error {
    /// The request was understood and turned down.
    #[error(transparent)]
    Refused(Box<Refusal>),
    /// Something failed in crew or beneath it.
    #[error("{0}")]
    Broken(String),
}

impl Error {
    /// The remedy for a full disk.
    pub const FREE_SPACE: &str =
        "Free some disk space (`crew gc` may help); running jobs keep their results until then";

    pub fn invalid(message: impl Into<String>) -> Self {
        Refusal::invalid(message).into()
    }

    pub fn broken(cause: impl std::fmt::Display) -> Self {
        Self::Broken(cause.to_string())
    }

    /// The error as tools and `--json` give it.
    pub fn to_refusal(&self) -> Refusal {
        match self {
            Self::Refused(refusal) => (**refusal).clone(),
            Self::Broken(message) => Refusal::unavailable(message),
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded => Self::Broken(format!("{error}. {}.", Self::FREE_SPACE)),
            _ => Self::broken(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::broken(error)
    }
}

/// Does slow work off the thread that serves everything else. A panic in it becomes an error.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::broken)
}
