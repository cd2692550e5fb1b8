//! Describing and generating images: admitting the call, and trying one provider after another.

mod call;
mod describe;
mod generate;

use crew_api::Error;
use crew_api::images::{ImageRequest, Verdict};
use crew_core::Environment;
use crew_core::images::{ImageWork, Route};
use crew_runner::Chore;
use serde_json::Value;

use self::call::Call;
use super::reply;
use crate::caller::Identity;
use crate::daemon::Daemon;
use crate::server::Notices;

/// A command gets its text as one argument, and Windows allows a whole command line 32,767 characters.
const MAX_TEXT_BYTES: usize = 30_000;

pub(super) async fn handle(
    daemon: &Daemon,
    who: &Identity,
    request: ImageRequest,
    sent: Environment,
    notices: Notices<'_>,
) -> Result<Value, Error> {
    let call = Call::new(daemon, who, sent, notices)?;
    match request {
        ImageRequest::Describe(request) => reply(call.describe(request).await),
        ImageRequest::Generate(request) => reply(call.generate(request).await),
        ImageRequest::Check(id) => reply(check(&call, &id).await),
    }
}

async fn check(call: &Call<'_>, id: &str) -> Result<Verdict, Error> {
    let provider = call.settings.image_providers(ImageWork::Describe, Some(id))?.pop();
    let Some((Route::Custom(custom), model)) = provider.map(|provider| (provider.route, provider.model)) else {
        return Err(Error::invalid("Its entry in `custom_providers` needs an `id`."));
    };
    let scratch = call.scratch()?;
    call.chore(Chore::Check { custom: call.custom(&custom, model, scratch.path()) }).await.map_err(Error::broken)
}

/// The text, unless it is blank.
fn within_limit<'a>(what: &str, text: &'a str) -> Result<Option<&'a str>, Error> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Error::invalid(format!("The {what} is over the limit of 30 KB.")));
    }
    Ok(Some(text.trim()).filter(|text| !text.is_empty()))
}
