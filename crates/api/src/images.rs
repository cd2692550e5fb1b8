//! What can be asked about images, and what comes back.

use std::path::PathBuf;

use crew_core::JobId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// Paths are relative to the caller's folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageRequest {
    /// Gives a [`Served`] [`Description`].
    Describe(Describe),
    /// Gives a [`Served`] [`Saved`].
    Generate(Generate),
    /// Tests the custom provider with this id, and gives a [`Verdict`].
    Check(String),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Describe {
    pub image_path: PathBuf,
    /// Default: describe it in detail.
    pub question: Option<String>,
    #[schemars(skip)]
    pub provider: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Generate {
    pub prompt: String,
    /// In the project. Ends in .png, .jpg, .webp or .gif.
    pub output_path: PathBuf,
    /// Such as 1024x1024 or 16:9.
    pub size: Option<String>,
    /// Default: the user's choice.
    pub provider: Option<String>,
    /// Replace an existing file.
    pub overwrite: Option<bool>,
}

/// A result, with who gave it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Served<T> {
    #[serde(flatten)]
    pub result: T,
    pub provider: String,
    pub model: Option<String>,
    /// For a provider that is a worker.
    pub job_id: Option<JobId>,
    pub passed_over: Vec<PassedOver>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PassedOver {
    pub provider: String,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Description {
    pub text: String,
    pub cached: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Saved {
    pub path: PathBuf,
    pub width: u32,
    pub height: u32,
    pub bytes: usize,
}

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Verdict {
    /// `None` where nothing failed, and not everything could be shown to work.
    pub ok: Option<bool>,
    pub detail: String,
}
