//! Image files: knowing one by its content, making it fit for a model, and putting one where it was asked for.

mod file;
mod format;
mod picture;
mod pixels;
mod platform;

pub use file::{check, digest, place};
pub use format::Format;
pub use picture::Picture;

/// A cause and its remedy, in words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}
