//! An OpenAI-compatible API: chat completions to look at an image, and image generations to make one.

use std::path::PathBuf;

use crew_core::images::ImageWork;
use crew_core::{ErrorKind, Failure};
use crew_images::Picture;
use reqwest::header::LOCATION;
use reqwest::{Method, StatusCode, Url};
use serde_json::{Value, json};

use super::{Custom, misconfigured, unusable};
use crate::http::{self, Server};
use crate::lenient::{Lenient, texts_of};

const MAX_REDIRECTS: usize = 5;

impl Custom {
    pub(super) async fn ask_api(&self, picture: &Picture, question: &str) -> Result<String, Failure> {
        let model = self.model.as_deref().ok_or_else(|| misconfigured("models", "is empty"))?;
        let content = json!([
            { "type": "image_url", "image_url": { "url": picture.data_url() } },
            { "type": "text", "text": question },
        ]);
        let body = json!({ "model": model, "messages": [{ "role": "user", "content": content }], "stream": false });
        let reply = self.post("chat/completions", &body, ImageWork::Describe).await?;
        let content = &reply["choices"][0]["message"]["content"];
        let said = content.owned_text().unwrap_or_else(|| texts_of(content, "text").concat());
        let after_thinking = said.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
        let is_cut_off = matches!(reply["choices"][0]["finish_reason"].as_str(), Some("length" | "content_filter"));
        if is_cut_off || (after_thinking.is_none() && said.trim_start().starts_with("<think>")) {
            return Err(lacking("whole answer", &reply));
        }
        match after_thinking.map_or(said.as_str(), |(_, answer)| answer).trim() {
            "" => Err(lacking("answer", &reply)),
            answer => Ok(answer.to_owned()),
        }
    }

    pub(super) async fn draw_by_api(&self, prompt: &str, size: &str) -> Result<Picture, Failure> {
        let model = self.model.as_deref().ok_or_else(|| misconfigured("imagegen_model", "is not set"))?;
        let mut body = json!({ "model": model, "prompt": prompt, "n": 1 });
        if size.split_once('x').is_some_and(|sides| <[&str; 2]>::from(sides).iter().all(|n| n.parse::<u32>().is_ok())) {
            body["size"] = size.into();
        } else if !size.is_empty() {
            body["prompt"] = format!("{prompt}\n\nSize: {size}").into();
        }
        let reply = self.post("images/generations", &body, ImageWork::Generate).await?;
        let (inline, url) = (reply["data"][0]["b64_json"].text(), reply["data"][0]["url"].text());
        match (if inline.is_empty() && url.starts_with("data:") { url } else { inline }, url) {
            ("", "") => Err(lacking("image", &reply)),
            ("", url) => Picture::new(self.download(url).await?, "What its link leads to").map_err(unusable),
            (inline, _) => {
                Picture::from_base64(inline.rsplit(',').next().unwrap_or(inline), "What it sent").map_err(unusable)
            }
        }
    }

    /// Not every server lists its models, so only a refusal counts against it.
    pub(super) async fn greet_api(&self) -> Result<(), Failure> {
        let url = http::below(&self.base()?, "models");
        let server = self.server(&url, self.key(), ImageWork::Describe)?;
        let response = server.send(server.request(Method::GET, url)).await?;
        if response.status().is_success() || response.status() == StatusCode::NOT_FOUND {
            return Ok(());
        }
        Err(server.rejection(response).await)
    }

    async fn post(&self, path: &str, body: &Value, work: ImageWork) -> Result<Value, Failure> {
        let url = http::below(&self.base()?, path);
        let server = self.server(&url, self.key(), work)?;
        server.json(server.fetch(server.request(Method::POST, url).body(body.to_string())).await?).await
    }

    /// Without the key, since the link may lead to anyone.
    async fn download(&self, link: &str) -> Result<Vec<u8>, Failure> {
        let (base, mut link) = (self.base()?, link.to_owned());
        let mut url = base.clone();
        for _ in 0..=MAX_REDIRECTS {
            let next = url.join(&link).ok().and_then(|next| http::address(next.as_str()).ok());
            let next = next.filter(|next| http::is_loopback(&base) || !http::is_loopback(next));
            url =
                next.ok_or_else(|| unusable("Its link to the image is not a web address, or points at this machine."))?;
            let server = self.server(&url, None, ImageWork::Describe)?;
            let response = server.send(server.request(Method::GET, url.clone())).await?;
            match response.headers().get(LOCATION).and_then(|place| place.to_str().ok()) {
                _ if response.status().is_success() => return server.bytes(response).await,
                Some(place) if response.status().is_redirection() => place.clone_into(&mut link),
                _ => return Err(unusable(format!("Its link to the image answered {}.", response.status()))),
            }
        }
        Err(unusable("Its link to the image redirects without end."))
    }

    fn base(&self) -> Result<Url, Failure> {
        http::address(&self.provider.base_url).map_err(|fault| misconfigured("base_url", fault))
    }

    fn server(&self, url: &Url, key: Option<&str>, work: ImageWork) -> Result<Server, Failure> {
        let mut launch = self.launch(PathBuf::new());
        // Nothing is streamed, so the server is silent until it has finished.
        launch.environment.set_default(http::SILENCE_VARIABLE, work.timeout_seconds().to_string());
        let login = "Give a valid key as its `api_key`, or in the variable that its `api_key_env` names.";
        Server::new(&launch, url, key, login.to_owned())
    }
}

/// Some servers report an error under the status of success.
fn lacking(what: &str, reply: &Value) -> Failure {
    let said = http::complaint(reply);
    Failure::new(ErrorKind::classify(Some(200), &said), format!("It sent no {what}: {said}"))
}
