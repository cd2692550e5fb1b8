//! Work on images that is no job: decoding, calling a custom provider, and writing the result.

use std::path::{Path, PathBuf};

use crew_api::images::{Saved, Verdict};
use crew_core::{ErrorKind, Failure, text};
use crew_drivers::Spawner;
use crew_drivers::custom::{Custom, unusable};
use crew_images::{Format, Picture};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::runner::Runner;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    /// Saves a copy in `folder` that every provider takes. Gives its path, and the digest of the original.
    Fit { image: PathBuf, folder: PathBuf },
    /// Gives the answer.
    Describe { custom: Custom, image: PathBuf, question: String },
    /// Gives the path of the file that was made.
    Generate { custom: Custom, prompt: String, size: String, target: PathBuf },
    /// Gives what was [`Saved`]. A failure of the kind `Model` is the image's fault, and any other the target's.
    Place { image: PathBuf, target: PathBuf, overwrite: bool },
    /// Gives a [`Verdict`].
    Check { custom: Custom },
}

impl Chore {
    pub(crate) async fn carry_out(self, runner: &Runner) -> Result<Value, Failure> {
        let spawner = &runner.spawner;
        Ok(match self {
            Self::Fit { image, folder } => json!(decoding(move || fit(&image, &folder)).await?),
            Self::Describe { custom, image, question } => json!(custom.describe(spawner, &image, &question).await?),
            Self::Generate { custom, prompt, size, target } => {
                json!(custom.generate(spawner, &prompt, &size, Format::named_by(&target).map_err(unusable)?).await?)
            }
            Self::Place { image, target, overwrite } => {
                let format = Format::named_by(&target).map_err(unusable)?;
                let convert = move || Picture::read(&image)?.converted_to(format);
                let (picture, width, height) = decoding(move || convert().map_err(unusable)).await?;
                // On this thread, so that the runner cannot close halfway and leave a draft behind.
                crew_images::place(&target, picture.bytes(), overwrite)
                    .map_err(|error| Failure::new(ErrorKind::Other, error.to_string()))?;
                json!(Saved { path: target, width, height, bytes: picture.bytes().len() })
            }
            Self::Check { custom } => json!(check(&custom, spawner).await.unwrap_or_else(|failure| failed(&failure))),
        })
    }
}

pub(crate) async fn decoding<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| unusable(format!("The image is damaged: {error}")))?
}

fn fit(image: &Path, folder: &Path) -> Result<(PathBuf, String), Failure> {
    let picture = Picture::read(image).map_err(unusable)?;
    let digest = picture.digest();
    Ok((save(&picture.for_models().map_err(unusable)?, folder)?, digest))
}

fn save(picture: &Picture, folder: &Path) -> Result<PathBuf, Failure> {
    let path = folder.join("image").with_extension(picture.format().extension());
    fs_err::write(&path, picture.bytes())?;
    Ok(path)
}

/// A text-only model may answer too, so the answer has to name what only the image shows.
async fn check(custom: &Custom, spawner: &Spawner) -> Result<Verdict, Failure> {
    if !custom.can_describe() {
        custom.reach().await?;
        return Ok(Verdict { ok: None, detail: "reachable; it only makes images, and none was made".to_owned() });
    }
    let image = save(&Picture::swatch([0, 160, 0]).map_err(unusable)?, &custom.folder)?;
    let answer = custom.describe(spawner, &image, "Which colour fills this image? Answer in one English word.").await?;
    let reached = if custom.provider.is_api() { "reachable, authenticated" } else { "its command ran" };
    let has_seen = answer.to_lowercase().contains("green");
    let seen = if has_seen {
        "and it saw the test image".to_owned()
    } else {
        format!("but it may not see images. Shown a green square, it said: {}", text::one_line(&answer, 200))
    };
    Ok(Verdict { ok: has_seen.then_some(true), detail: format!("{reached}, {seen}") })
}

fn failed(failure: &Failure) -> Verdict {
    let step = match failure.kind {
        ErrorKind::Network => "not reachable",
        ErrorKind::Auth => "reachable, not authenticated",
        _ => "the test call failed",
    };
    Verdict { ok: Some(false), detail: format!("{step}: {failure}") }
}
