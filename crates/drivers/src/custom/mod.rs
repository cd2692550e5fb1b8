//! The user's own image providers: an OpenAI-compatible API, or a command.

mod api;
mod command;
mod template;

use std::path::{Path, PathBuf};
use std::time::Duration;

use crew_core::images::{CustomProvider, ImageWork};
use crew_core::{Driver, Environment, ErrorKind, Failure, Worker, text};
use crew_images::{Format, Picture};
use serde::{Deserialize, Serialize};

use crate::{Launch, Spawner};

/// A custom provider, on the terms of one call.
#[derive(Debug, Serialize, Deserialize)]
pub struct Custom {
    pub provider: CustomProvider,
    pub model: Option<String>,
    pub environment: Environment,
    /// The call's own, which a command starts in.
    pub folder: PathBuf,
}

/// For an image that is missing, damaged or no image at all.
pub fn unusable(error: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorKind::Model, error.to_string())
}

impl Custom {
    pub async fn describe(&self, spawner: &Spawner, image: &Path, question: &str) -> Result<String, Failure> {
        let asked = async {
            if self.provider.is_api() {
                return self.ask_api(&Picture::read(image).map_err(unusable)?, question).await;
            }
            let model = self.model.as_deref().unwrap_or_default();
            let values = [("image", &*image.to_string_lossy()), ("question", question), ("model", model)];
            self.run_command(spawner, ImageWork::Describe, &values).await
        };
        Ok(self.redact(&self.in_time(ImageWork::Describe, asked).await?))
    }

    /// Returns a file in the call's folder that was not there before.
    pub async fn generate(
        &self,
        spawner: &Spawner,
        prompt: &str,
        size: &str,
        format: Format,
    ) -> Result<PathBuf, Failure> {
        let output = self.folder.join(format!("made-{:08x}.{}", fastrand::u32(..), format.extension()));
        let made = async {
            if self.provider.is_api() {
                return Ok(fs_err::write(&output, self.draw_by_api(prompt, size).await?.bytes())?);
            }
            let model = self.model.as_deref().unwrap_or_default();
            let values = [("prompt", prompt), ("output", &*output.to_string_lossy()), ("size", size), ("model", model)];
            let said = self.redact(&self.run_command(spawner, ImageWork::Generate, &values).await?);
            let cause = format!("Its command wrote nothing to {{output}}. It printed: {}", text::one_line(&said, 300));
            if output.exists() { Ok(()) } else { Err(unusable(cause)) }
        };
        self.in_time(ImageWork::Generate, made).await.map(|()| output)
    }

    /// Whether it is set up to look at images, and not only to make them.
    pub fn can_describe(&self) -> bool {
        if self.provider.is_api() { self.model.is_some() } else { !self.provider.vision_command.trim().is_empty() }
    }

    /// As much as can be shown of a provider that only makes images, without paying for one.
    pub async fn reach(&self) -> Result<(), Failure> {
        if self.provider.is_api() {
            return self.in_time(ImageWork::Describe, self.greet_api()).await;
        }
        self.command(ImageWork::Generate, &[]).map(drop)
    }

    async fn in_time<T>(&self, work: ImageWork, call: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let seconds = work.timeout_seconds();
        let late = || Failure::new(ErrorKind::Other, format!("It did not finish within {}.", text::elapsed(seconds)));
        let outcome = tokio::time::timeout(Duration::from_secs(seconds), call).await.unwrap_or_else(|_| Err(late()));
        outcome.map_err(|failure| Failure { message: self.redact(&failure.message), ..failure })
    }

    fn redact(&self, said: &str) -> String {
        crew_core::redaction::Redactor::from_environment(&self.environment).with_secrets(self.key()).redact_text(said)
    }

    fn key(&self) -> Option<&str> {
        let written = Some(self.provider.api_key.trim()).filter(|key| !key.is_empty());
        self.environment.get(self.provider.api_key_env.trim()).or(written)
    }

    /// The provider in the form that servers are reached and programs are started in.
    fn launch(&self, program: PathBuf) -> Launch {
        let (name, environment, folder) = (self.provider.id.clone(), self.environment.clone(), self.folder.clone());
        Launch { name, worker: Worker::default(), driver: Driver::Chat, program, environment, folder, hub: None }
    }
}

/// A mistake in one field of the provider's entry.
fn misconfigured(field: &str, fault: &str) -> Failure {
    Failure::new(ErrorKind::Other, format!("Its `{field}` in `custom_providers` {fault}."))
}
