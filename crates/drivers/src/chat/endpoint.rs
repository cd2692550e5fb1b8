//! Where a chat goes and what is asked there: the roster entry's own endpoint, or a custom model of WorkBuddy's.

use crew_core::{Effort, ErrorKind, Failure, Model};
use reqwest::{Method, StatusCode, Url};
use serde_json::{Map, Value, json};

use super::history::Message;
use crate::Launch;
use crate::codebuddy::CustomModel;
use crate::http::{self, Server};
use crate::lenient::Lenient;
use crate::workbuddy::App;

/// The levels that every server with `reasoning_effort` knows.
const EFFORTS: [&str; 3] = ["low", "medium", "high"];

pub(super) struct Endpoint {
    pub(super) server: Server,
    pub(super) url: Url,
    api: Api,
    model: String,
    takes_effort: bool,
    temperature: Option<f64>,
    max_output_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Api {
    Completions,
    Responses,
}

impl Api {
    fn path(self) -> &'static str {
        match self {
            Self::Completions => "chat/completions",
            Self::Responses => "responses",
        }
    }

    /// Takes a base address or a complete one, and gives the base with the API that the address names.
    fn split(mut url: Url, default: Self) -> (Url, Self) {
        let path = url.path().trim_end_matches('/').to_owned();
        let named = [Self::Completions, Self::Responses]
            .into_iter()
            .find_map(|api| Some((path.strip_suffix(api.path()).filter(|base| base.ends_with('/'))?, api)));
        let (base, api) = named.unwrap_or((&path, default));
        url.set_path(base);
        (url, api)
    }
}

impl Endpoint {
    pub(super) fn choose(launch: &Launch, model: Option<&str>) -> Result<Self, Failure> {
        let name = &launch.name;
        let Some(url) = launch.address()? else { return Self::custom(launch, model) };
        let model = model.ok_or_else(|| {
            Failure::new(ErrorKind::Model, format!("{name} needs a model"))
                .remedy(format!("Name one as `{name}:MODEL`, or set `workers.{name}.model`."))
        })?;
        let (base, api) = Api::split(url, Api::Completions);
        Ok(Self {
            server: launch.server(&base, "key")?,
            url: http::below(&base, api.path()),
            api,
            model: model.to_owned(),
            takes_effort: true,
            temperature: None,
            max_output_tokens: None,
        })
    }

    /// The model with that id or name, or the first in the file.
    fn custom(launch: &Launch, wanted: Option<&str>) -> Result<Self, Failure> {
        let models = custom_models(launch)?;
        let wanted = wanted.unwrap_or(&models[0].id);
        let exact = models.iter().find(|model| model.id == wanted);
        let model = exact.or_else(|| models.iter().find(|model| model.is_called(wanted))).ok_or_else(|| {
            Failure::unknown_model(&launch.name, wanted, models.iter().map(|model| model.id.as_str()))
        })?;
        let place = format!("`{}` in {}", model.id, App::locate(&launch.environment).models_file().display());
        let fault = |kind, field: &str, fault: &str| Failure::new(kind, format!("The `{field}` of {place} {fault}."));

        let api = match model.api.as_deref().map(str::to_ascii_lowercase).as_deref() {
            None | Some("openai" | "openai-completions" | "openai-chat") => Api::Completions,
            Some("openai-responses") => Api::Responses,
            Some(other) => {
                let known = format!("is `{other}`, and crew speaks only `openai-completions` and `openai-responses`");
                return Err(fault(ErrorKind::Model, "api", &known));
            }
        };
        let url = model.url(&launch.environment).map_err(|why| fault(ErrorKind::Other, "url", &why))?;
        let url = http::address(&url).map_err(|why| fault(ErrorKind::Other, "url", why))?;
        let key = model.key(&launch.environment).map_err(|why| fault(ErrorKind::Auth, "apiKey", &why))?;
        let (base, api) = Api::split(url, api);
        Ok(Self {
            server: Server::new(launch, &base, Some(&key), format!("Give {place} a valid `apiKey`."))?,
            url: http::below(&base, api.path()),
            api,
            model: model.id.clone(),
            takes_effort: model.reasons,
            temperature: model.temperature,
            max_output_tokens: model.max_output_tokens,
        })
    }

    pub(super) fn body(&self, messages: &[Message], effort: Option<Effort>) -> Map<String, Value> {
        let effort = effort.filter(|_| self.takes_effort).and_then(|effort| effort.nearest(EFFORTS));
        let particular = match self.api {
            Api::Completions => [
                ("messages", json!(messages)),
                ("stream_options", json!({ "include_usage": true })),
                ("reasoning_effort", json!(effort)),
                ("max_tokens", json!(self.max_output_tokens)),
            ],
            Api::Responses => [
                ("input", json!(messages)),
                ("store", json!(false)),
                ("reasoning", json!(effort.map(|effort| json!({ "effort": effort })))),
                ("max_output_tokens", json!(self.max_output_tokens)),
            ],
        };
        let common = [("model", json!(self.model)), ("stream", json!(true)), ("temperature", json!(self.temperature))];
        let fields = common.into_iter().chain(particular).filter(|(_, value)| !value.is_null());
        fields.map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

/// The effort that a request asks for.
pub(super) fn effort_in(body: &Map<String, Value>) -> Option<String> {
    body.get("reasoning_effort").or_else(|| body.get("reasoning")?.get("effort"))?.as_str().map(str::to_owned)
}

/// What the worker offers. An endpoint of its own is asked, which also tries the key.
pub(super) async fn models(launch: &Launch) -> Result<Vec<Model>, Failure> {
    let listing = |id: &str, reasons: bool| Model {
        id: id.to_owned(),
        provider: None,
        efforts: if reasons { EFFORTS.map(str::to_owned).into() } else { Vec::new() },
    };
    let Some(url) = launch.address()? else {
        return Ok(custom_models(launch)?.iter().map(|model| listing(&model.id, model.reasons)).collect());
    };
    let (base, _) = Api::split(url, Api::Completions);
    let server = launch.server(&base, "key")?;
    let response = server.send(server.request(Method::GET, http::below(&base, "models"))).await?;
    let list = match response.status() {
        // Many servers keep no list.
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => Value::Null,
        status if status.is_success() => server.json(response).await?,
        _ => return Err(server.rejection(response).await),
    };
    let own = launch.worker.model.as_deref();
    let listed = list["data"].items().iter().filter_map(|model| model["id"].as_str());
    Ok(own.into_iter().chain(listed.filter(|id| Some(*id) != own)).map(|id| listing(id, false)).collect())
}

/// At least one.
fn custom_models(launch: &Launch) -> Result<Vec<CustomModel>, Failure> {
    let file = App::locate(&launch.environment).models_file();
    Some(CustomModel::read_all(&file)?).filter(|models| !models.is_empty()).ok_or_else(|| {
        Failure::new(ErrorKind::Model, format!("{} lists no model with an `id`", file.display()))
            .remedy("Add a custom model in WorkBuddy.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_be_a_base_or_complete() {
        for (given, expected) in [
            (" http://h ", "http://h/chat/completions"),
            ("http://h/v1/", "http://h/v1/chat/completions"),
            ("http://h/v1/chat/completions/?v=2", "http://h/v1/chat/completions?v=2"),
            ("http://h/v1/responses", "http://h/v1/responses"),
            ("http://h/myresponses", "http://h/myresponses/chat/completions"),
        ] {
            let (base, api) = Api::split(http::address(given).unwrap(), Api::Completions);
            assert_eq!(http::below(&base, api.path()).as_str(), expected);
        }
    }
}
