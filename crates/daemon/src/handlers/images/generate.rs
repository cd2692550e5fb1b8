//! Having an image made, and putting it where the caller may write.

use std::path::{Path, PathBuf};

use crew_api::Error;
use crew_api::images::{Generate, Saved, Served};
use crew_core::images::{ImageWork, Provider, Route};
use crew_core::{ErrorKind, JobId, Refusal, admission, text};
use crew_images::Format;
use crew_runner::Chore;

use super::call::{Call, fault_of};
use super::within_limit;

/// What is asked for, once it has been checked.
struct Wish<'a> {
    prompt: &'a str,
    size: String,
    target: PathBuf,
}

/// A file that a provider has made in this call, with its model and its job.
type Made = (PathBuf, Option<String>, Option<JobId>);

impl Call<'_> {
    pub(super) async fn generate(mut self, request: Generate) -> Result<Served<Saved>, Error> {
        let providers = self.settings.image_providers(ImageWork::Generate, request.provider.as_deref())?;
        let blank = || Error::invalid("The prompt is empty. Say what the image should show.");
        let prompt = within_limit("prompt", &request.prompt)?.ok_or_else(blank)?;
        let size = request.size.unwrap_or_default().trim().to_lowercase().replace('×', "x");
        if size.len() > 20 || !size.chars().all(|c| c.is_ascii_alphanumeric() || ":.".contains(c)) {
            return Err(Error::invalid("Give the size as pixels, like 1024x1024, or as a shape, like 16:9."));
        }
        let overwrite = request.overwrite.unwrap_or(false);
        let wish = Wish { prompt, size, target: self.admit(&request.output_path, overwrite)? };

        let scratch = self.scratch()?;
        for provider in &providers {
            let fault = match self.draw(provider, &wish, scratch.path()).await {
                Ok((image, model, job_id)) => {
                    match self.chore(Chore::Place { image, target: wish.target.clone(), overwrite }).await {
                        Ok(result) => {
                            let (provider, passed_over) = (provider.name.clone(), self.passed_over);
                            return Ok(Served { result, provider, model, job_id, passed_over });
                        }
                        Err(failure) if failure.kind == ErrorKind::Model => Error::broken(failure),
                        Err(failure) => return Err(Error::broken(failure)),
                    }
                }
                Err(fault) => fault,
            };
            self.pass_over(provider, &fault)?;
        }
        Err(Error::Broken(self.nobody_served(ImageWork::Generate)))
    }

    /// The real path of the file to write. Whatever can be known to fail does so here, before anything is paid for.
    fn admit(&self, path: &Path, overwrite: bool) -> Result<PathBuf, Error> {
        let named = self.locate(path)?;
        let format = Format::named_by(&named).map_err(|error| Error::invalid(error.to_string()))?;
        let target = crew_platform::real_path(&named);
        // What is still a link after resolving points to nothing yet, and could lead anywhere.
        if target.ancestors().any(Path::is_symlink) || target.iter().any(|part| part == "..") {
            return Err(Refusal::access(format!(
                "{} leads through a link or a folder that does not exist.",
                named.display()
            ))
            .into());
        }
        admission::may_write_in(&target, self.who.caller(), &self.settings, &self.daemon.folder)?;
        let is_confined = self.who.caller().job().is_some_and(|job| job.plan.access < crew_core::Access::Full);
        if is_confined && target.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            return Err(Refusal::access(format!(
                "{} is inside `.git`, where a worker may not write.",
                named.display()
            ))
            .into());
        }
        let fault = match target.ancestors().find(|above| above.exists()) {
            _ if Format::named_by(&target).ok() != Some(format) => "is a link to a file of another kind.",
            Some(found) if found == target && !found.is_file() => "is not a file.",
            Some(found) if found == target && !overwrite => {
                "exists. Choose another name, or pass `overwrite` (`--overwrite`)."
            }
            Some(found) if found != target && !found.is_dir() => {
                "cannot be made, because a file is where its folder would be."
            }
            _ => return Ok(target),
        };
        Err(Error::invalid(format!("{} {fault}", named.display())))
    }

    async fn draw(&mut self, provider: &Provider, wish: &Wish<'_>, scratch: &Path) -> Result<Made, Error> {
        let Wish { prompt, size, target } = wish;
        let worker = match &provider.route {
            Route::Worker(worker) => worker,
            Route::Custom(custom) => {
                let custom = self.custom(custom, provider.model.clone(), scratch);
                let chore = Chore::Generate {
                    custom,
                    prompt: (*prompt).to_owned(),
                    size: size.clone(),
                    target: target.clone(),
                };
                return Ok((self.chore(chore).await.map_err(Error::broken)?, provider.model.clone(), None));
            }
        };
        let size = if size.is_empty() { String::new() } else { format!(" Its size or shape: {size}.") };
        let task = format!(
            "Make an image of this:\n\n{prompt}\n\nCall your built-in image generation tool once, and use no other tool.{size} \
             Leave the file where the tool saves it. If you have no such tool, say so and stop."
        );
        let job = self.job(provider, worker, ImageWork::Generate, task, Vec::new()).await?;
        match job.progress.made_image.clone().filter(|_| job.status() != crew_core::Status::Cancelled) {
            // The agent's own model only calls the tool, and does not say which model drew.
            Some(image) => Ok((image, None, Some(job.id))),
            None => Err(fault_of(&job).unwrap_or_else(|| {
                let said = self.daemon.store.result(&job.id).ok().flatten().unwrap_or_default();
                Error::Broken(format!("It made no image in {}, and said: {}", job.id, text::one_line(&said, 300)))
            })),
        }
    }
}
