//! `crew image`.

use std::path::PathBuf;

use clap::{Subcommand, ValueHint};
use crew_api::images::{Describe, Description, Generate, ImageRequest, Saved, Served, Verdict};
use crew_api::{Client, Error};
use crew_core::{RefusalCode, text};
use serde::de::DeserializeOwned;

use crate::terminal::{self, Exit, Output, ProgressLine, text_or_stdin};
use crate::tools::images;

#[derive(Debug, Subcommand)]
pub(crate) enum Image {
    /// Ask about an image
    Describe {
        /// A PNG, JPEG, WebP or GIF image
        #[arg(value_hint = ValueHint::FilePath)]
        file: String,
        /// What to ask; `-` reads it from standard input [default: describe it in detail]
        question: Option<String>,
        /// Ask only this provider
        #[arg(long, value_name = "PROVIDER[:MODEL]")]
        provider: Option<String>,
    },
    /// Have an image made
    Generate {
        /// What it should show; `-` reads it from standard input
        prompt: String,
        /// Where to save it. The ending chooses the format: .png, .jpg, .webp or .gif
        #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
        output: String,
        /// Pixels or a shape, such as 1024x1024 or 16:9
        #[arg(long)]
        size: Option<String>,
        /// Ask only this provider
        #[arg(long, value_name = "PROVIDER[:MODEL]")]
        provider: Option<String>,
        /// Replace the file if it exists
        #[arg(long)]
        overwrite: bool,
    },
}

impl Image {
    pub(crate) async fn execute(self, output: Output) -> Result<Exit, Error> {
        let client = Client::new()?;
        match self {
            Self::Describe { file, question, provider } => {
                let question = question.map(text_or_stdin).transpose()?;
                let request = ImageRequest::Describe(Describe { image_path: file.into(), question, provider });
                let served: Served<Description> = match ask(&client, request.clone()).await {
                    Err(Error::Refused(refusal)) if refusal.missing.is_some() => {
                        let installed = crate::supply::install_dsh(&client).await;
                        installed.map_err(|error| Error::Broken(format!("{refusal}\n{error}")))?;
                        ask(&client, request).await?
                    }
                    served => served?,
                };
                let answer = served.result.text.trim_end().to_owned();
                output.answer(&images::described(&served, usize::MAX), Some(&answer))?;
                credit(&served, if served.result.cached { "Cached" } else { "Described" }, None);
            }
            Self::Generate { prompt, output: file, size, provider, overwrite } => {
                let (prompt, overwrite) = (text_or_stdin(prompt)?, Some(overwrite));
                let request =
                    ImageRequest::Generate(Generate { prompt, output_path: file.into(), size, provider, overwrite });
                let served: Served<Saved> = ask(&client, request).await?;
                let Saved { path, width, height, bytes } = &served.result;
                output.report(&images::generated(&served), || text::printable(&path.to_string_lossy()))?;
                credit(&served, "Generated", Some(format!("{width}×{height} · {} KB", bytes.div_ceil(1024))));
            }
        }
        Ok(Exit::DONE)
    }
}

/// Tests every custom provider at once, for `crew doctor`.
pub(super) async fn check_providers(client: &Client) -> Vec<(String, Verdict)> {
    let providers = client.home.settings().map_or_default(|settings| settings.custom_providers);
    let checks = providers.into_iter().map(async |provider| {
        let verdict = images::ask(client, ImageRequest::Check(provider.id.clone()), drop).await;
        let untested = |error: Error| {
            let is_off = error.to_refusal().code == RefusalCode::Disabled;
            Verdict { ok: (!is_off).then_some(false), detail: format!("not tested: {error}") }
        };
        (provider.id, verdict.unwrap_or_else(untested))
    });
    let _line = ProgressLine::saying("Testing image providers");
    futures::future::join_all(checks).await
}

/// The path for a job, after a quick look that saves starting one for the wrong file.
pub(super) fn attachable(file: &str) -> Result<PathBuf, Error> {
    crew_images::check(file.as_ref()).map_err(|error| Error::invalid(error.to_string()))?;
    Ok(std::path::absolute(file)?)
}

async fn ask<T: DeserializeOwned>(client: &Client, request: ImageRequest) -> Result<T, Error> {
    let line = ProgressLine::new();
    images::ask(client, request, |notice| line.update(notice)).await
}

fn credit<T>(served: &Served<T>, verb: &str, more: Option<String>) {
    for passed in &served.passed_over {
        terminal::status("Passed over", text::one_line(&format!("{}: {}", passed.provider, passed.reason), 500));
    }
    let parts =
        [Some(served.provider.clone()), served.model.clone(), served.job_id.as_ref().map(ToString::to_string), more];
    terminal::status(verb, text::one_line(&parts.into_iter().flatten().collect::<Vec<_>>().join(" · "), 200));
}
