//! `describe_image` and `generate_image`.

use crew_api::images::{Description, ImageRequest, Saved, Served};
use crew_api::{Client, Error, Notice, Request};
use crew_core::text;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Context, fit};

pub(crate) async fn ask<T: DeserializeOwned>(
    client: &Client,
    request: ImageRequest,
    notice: impl FnMut(Notice),
) -> Result<T, Error> {
    client.call_with(Request::Image { request, environment: client.environment.clone() }, notice).await
}

impl Context {
    pub(crate) async fn image(&self, request: ImageRequest) -> Result<Value, Error> {
        let report = |notice| self.report(notice);
        Ok(match request {
            ImageRequest::Generate(_) => generated(&ask(&self.client, request, report).await?),
            _ => described(&ask(&self.client, request, report).await?, fit::RESULT_BYTES),
        })
    }
}

/// With as much of the answer as fits in about `bytes`.
pub(crate) fn described(served: &Served<Description>, bytes: usize) -> Value {
    let mut room = served.result.text.len();
    loop {
        let text = format!("{}\n\n(provider: {})", text::clip(&served.result.text, room), served.provider);
        let value = result("describe_image", json!(served), text);
        match value.to_string().len() {
            size if size > bytes && room > 0 => room = room.saturating_mul(bytes) / size * 19 / 20,
            _ => return value,
        }
    }
}

pub(crate) fn generated(served: &Served<Saved>) -> Value {
    let Saved { path, bytes, .. } = &served.result;
    let text = format!("image saved: {} ({} KB, provider: {})", path.display(), bytes.div_ceil(1024), served.provider);
    result("generate_image", json!(served), text)
}

fn result(tool: &str, mut value: Value, text: String) -> Value {
    (value["ok"], value["tool"], value["text"]) = (true.into(), tool.into(), text.into());
    fit::without_empty_fields(value)
}
