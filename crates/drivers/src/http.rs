//! The one way that a driver reaches a server: with the job's proxy, within limits, and never after a redirect.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crew_core::{Environment, ErrorKind, Failure, Refusal, text};
use futures::{Stream, TryStreamExt};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Certificate, Client, ClientBuilder, Method, NoProxy, Proxy, RequestBuilder, Response, Url, redirect};
use serde_json::Value;
use sse_stream::SseByteStream;

use crate::{Launch, MAX_LINE_BYTES};

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
pub(crate) const SILENCE_VARIABLE: &str = "CREW_HTTP_SILENCE_SECONDS";
const SILENCE_SECONDS: u64 = 120;

/// One server, with the key that it takes.
#[derive(Clone)]
pub(crate) struct Server {
    client: Client,
    /// The worker and the server's origin. The rest of an address may hold a key.
    title: String,
    key: Option<String>,
    /// How this server gets a good key.
    login: String,
    silence: Duration,
}

/// An address as a person wrote it. The error does not repeat it, as it may hold a key.
pub(crate) fn address(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("is not an address that starts with http:// or https://")
}

/// `url` with `path` after its own.
pub(crate) fn below(url: &Url, path: &str) -> Url {
    let mut longer = url.clone();
    longer.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
    longer
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
}

impl Launch {
    /// The roster entry's `url`.
    pub(crate) fn address(&self) -> Result<Option<Url>, Refusal> {
        let parsed = self.worker.url.as_deref().map(address).transpose();
        parsed.map_err(|fault| Refusal::invalid(format!("`workers.{}.url` {fault}.", self.name)))
    }

    /// The server at `url`, with the key that the roster entry names. `secret` is what the server calls it.
    pub(crate) fn server(&self, url: &Url, secret: &str) -> Result<Server, Failure> {
        let Some(variable) = self.worker.api_key_env.as_deref().map(str::trim) else {
            let login = format!("Name the variable that holds its {secret} in `workers.{}.api_key_env`.", self.name);
            return Server::new(self, url, None, login);
        };
        // Someone who took the setting for the key itself must not find it in a message.
        let is_name = variable.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        let setting = format!("the variable that `workers.{}.api_key_env` names", self.name);
        let shown = if is_name { variable } else { &setting };
        let login = format!("Set {shown} to a valid {secret}, {}.", crate::launch::key_places());
        match self.environment.get(variable) {
            Some(key) => Server::new(self, url, Some(key), login),
            None => Err(Failure::new(ErrorKind::Auth, format!("{} has no {secret}", self.name)).remedy(login)),
        }
    }

    /// A time limit that a variable may change.
    pub(crate) fn limit(&self, variable: &str, default_seconds: u64) -> Result<Duration, Failure> {
        let seconds = self.environment.get(variable).map_or(Ok(default_seconds), |value| value.trim().parse());
        seconds.ok().filter(|seconds| *seconds > 0).map(Duration::from_secs).ok_or_else(|| {
            Failure::new(ErrorKind::Other, format!("{variable} must be a whole number of seconds, 1 or more."))
        })
    }
}

impl Server {
    pub(crate) fn new(launch: &Launch, url: &Url, key: Option<&str>, login: String) -> Result<Self, Failure> {
        let title = format!("{} ({})", launch.name, url.origin().ascii_serialization());
        let key = key.map(str::trim).filter(|key| !key.is_empty());
        let mut headers = HeaderMap::new();
        if let Some(key) = key {
            let mut value = HeaderValue::try_from(format!("Bearer {key}")).map_err(|_| {
                Failure::new(ErrorKind::Auth, format!("The key for {title} holds a control character")).remedy(&login)
            })?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let client =
            client(url, &launch.environment).and_then(|client| Ok(client.default_headers(headers).build()?)).map_err(
                |error| Failure::new(ErrorKind::Network, format!("cannot reach {title}: {}", root_cause(&*error))),
            )?;
        let silence = launch.limit(SILENCE_VARIABLE, SILENCE_SECONDS)?;
        Ok(Self { client, title, key: key.map(str::to_owned), login, silence })
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub(crate) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url).header(CONTENT_TYPE, "application/json")
    }

    /// The head of the reply, whatever its status.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        self.in_time(async { request.send().await.map_err(broken) }).await
    }

    /// The head of a reply that reports success.
    pub(crate) async fn fetch(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = self.send(request).await?;
        if response.status().is_success() { Ok(response) } else { Err(self.rejection(response).await) }
    }

    /// What a reply with any other status means.
    pub(crate) async fn rejection(&self, response: Response) -> Failure {
        let status = response.status();
        if status.is_redirection() {
            let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
            let place = location.and_then(|place| place.split('?').next()).unwrap_or("another address");
            let cause = self.cause(&format!("redirects to {place}, and crew sends no key after a redirect"));
            return Failure::new(ErrorKind::Network, cause).remedy("Give the final address as its `url`.");
        }
        let body = self.text(response).await.unwrap_or_default();
        let said = serde_json::from_str(&body).map_or(body, |value: Value| complaint(&value));
        self.failure(ErrorKind::classify(Some(status.as_u16()), &said), &format!("answered {status}: {said}"))
    }

    /// A whole body that should be JSON.
    pub(crate) async fn json(&self, response: Response) -> Result<Value, Failure> {
        let body = self.text(response).await?;
        self.parse(&body)
    }

    pub(crate) fn parse(&self, json: &str) -> Result<Value, Failure> {
        serde_json::from_str(json).map_err(|_| {
            Failure::new(ErrorKind::Other, self.cause(&format!("answered with something other than JSON: {json}")))
                .remedy("Check its `url`.")
        })
    }

    /// Gives the server its time to say something.
    pub(crate) async fn in_time<T>(&self, step: impl Future<Output = io::Result<T>>) -> Result<T, Failure> {
        match tokio::time::timeout(self.silence, step).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) if error.kind() == io::ErrorKind::FileTooLarge => {
                Err(self.failure(ErrorKind::Model, &error.to_string()))
            }
            Ok(Err(error)) => Err(self.failure(ErrorKind::Network, &error.to_string())),
            Err(_) => {
                let cause = format!("sent nothing for {}", text::elapsed(self.silence.as_secs()));
                Err(self.failure(ErrorKind::Network, &cause).remedy(format!("{SILENCE_VARIABLE} sets that limit.")))
            }
        }
    }

    /// `what` the server did, with the remedy for its kind.
    pub(crate) fn failure(&self, kind: ErrorKind, what: &str) -> Failure {
        Failure::from_provider(kind, self.cause(what), &self.login)
    }

    fn cause(&self, what: &str) -> String {
        // The key goes first: cut in two, it would no longer be found.
        let what = crew_core::redaction::Redactor::default().with_secrets(self.key()).redact_text(what);
        format!("{} {}", self.title, text::one_line(&what, 1000))
    }

    async fn text(&self, response: Response) -> Result<String, Failure> {
        Ok(String::from_utf8_lossy(&self.bytes(response).await?).into_owned())
    }

    pub(crate) async fn bytes(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        let read = async {
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(broken)? {
                body.extend_from_slice(&chunk);
                within_limit(body.len())?;
            }
            Ok(body)
        };
        self.in_time(read).await
    }
}

/// The data of each event in a body of server-sent events.
pub(crate) fn events(response: Response) -> impl Stream<Item = io::Result<String>> + Send + Unpin {
    // The parser sets no limit of its own on an event that never ends.
    let unparsed = Arc::new(AtomicUsize::new(0));
    let counter = unparsed.clone();
    let bytes = response.bytes_stream().map_err(broken).and_then(move |chunk| {
        let size = counter.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len();
        std::future::ready(within_limit(size).map(|()| chunk))
    });
    let events = SseByteStream::new(Box::pin(bytes)).map_err(|error| match error {
        sse_stream::Error::Body(error) => error.downcast().map_or_else(io::Error::other, |error| *error),
        error => io::Error::other(format!("sent a broken event stream: {error}")),
    });
    events.try_filter_map(move |event| {
        unparsed.store(0, Ordering::Relaxed);
        std::future::ready(Ok(event.data.filter(|data| !data.is_empty())))
    })
}

/// Goes by what the body is not, because servers label their event streams carelessly.
pub(crate) fn is_whole(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    kind.contains("json") || kind.contains("html")
}

/// The words of an error in JSON, wherever servers put them.
pub(crate) fn complaint(body: &Value) -> String {
    let places = ["/error/message", "/error", "/message", "/msg", "/detail", "/base_resp/status_msg"];
    let said = places.iter().find_map(|place| body.pointer(place)?.as_str().filter(|said| !said.is_empty()));
    match (said, body["error"]["code"].as_str()) {
        (Some(said), Some(code)) => format!("{said} ({code})"),
        (Some(said), None) => said.to_owned(),
        (None, _) => body.to_string(),
    }
}

pub(crate) fn within_limit(bytes: usize) -> io::Result<()> {
    if bytes > MAX_LINE_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "sent a reply over the limit of 16 MB"));
    }
    Ok(())
}

fn client(url: &Url, environment: &Environment) -> Result<ClientBuilder, Box<dyn Error>> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of aws-lc's time")]
    let provider = rustls::crypto::ring::default_provider();
    // It fails only when it has been done before.
    _ = provider.install_default();
    let mut client = Client::builder()
        .user_agent(concat!("crew/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_LIMIT)
        .redirect(redirect::Policy::none())
        // The runner's own variables are not the job's.
        .no_proxy();
    let variable = |name: &str| environment.get(name).or_else(|| environment.get(&name.to_ascii_uppercase()));
    let proxy = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"));
    let proxy = proxy.map(str::trim).filter(|_| !is_loopback(url));
    if let Some(proxy) = proxy {
        let proxy = Proxy::all(proxy).map_err(|_| "the proxy in the job's environment is not an address")?;
        client = client.proxy(proxy.no_proxy(variable("no_proxy").and_then(NoProxy::from_string)));
    }
    Ok(match environment.get("SSL_CERT_FILE") {
        // Reading the system's certificates takes time, and fails on a system that has none.
        _ if url.scheme() == "http" && proxy.is_none_or(|proxy| !proxy.starts_with("https")) => {
            client.tls_certs_only([])
        }
        Some(file) => client.tls_certs_only(Certificate::from_pem_bundle(&fs_err::read(file)?)?),
        None => client,
    })
}

fn broken(error: reqwest::Error) -> io::Error {
    let what = if error.is_connect() { "cannot be reached" } else { "broke off its reply" };
    io::Error::other(format!("{what}: {}", root_cause(&error.without_url())))
}

/// The innermost cause, which is the one that says what happened.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().map_or_default(ToString::to_string)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_told_by_the_host_alone() {
        for (url, expected) in [
            ("http://127.0.0.2:1", true),
            ("http://LOCALHOST/v1", true),
            ("http://[::1]:80", true),
            ("http://[::ffff:127.0.0.1]", true),
            ("http://127.0.0.1.example.test", false),
            ("http://localhost@example.test", false),
        ] {
            assert_eq!(is_loopback(&address(url).unwrap()), expected, "{url}");
        }
        assert!(address("localhost:8080").is_err());
    }
}
