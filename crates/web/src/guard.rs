//! What every request has to pass, and what every response says of itself.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use crew_core::Refusal;
use url::Url;

use crate::server::Server;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

/// Turns away a request that another site has made, or has pointed here by its own name.
pub(crate) async fn check_site(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let trusted = || server.own.home.settings().map_or_default(|settings| settings.trusted_hosts);
    let mut response = if is_own_site(request.headers(), trusted) {
        let _visit = server.visit();
        next.run(request).await
    } else {
        // What is wrong with them is not for another site to read.
        let remedy = match server.own.home.settings() {
            Ok(_) => "`trustedHosts` lists those allowed",
            Err(_) => "None is trusted while the settings cannot be read, and `crew doctor` says why",
        };
        let message = format!("This request names another site as its Host or Origin. {remedy}.");
        refuse(StatusCode::FORBIDDEN, Refusal::access(message))
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Gives the handlers the client that the request's token stands for.
pub(crate) async fn check_login(State(server): State<Arc<Server>>, mut request: Request, next: Next) -> Response {
    match token(request.headers()).and_then(|token| server.tokens.look_up(token)) {
        Some(client) => {
            request.extensions_mut().insert(client);
            next.run(request).await
        }
        None => refuse(StatusCode::UNAUTHORIZED, Refusal::access("You are not logged in. Run `crew web`.")),
    }
}

pub(crate) fn refuse(status: StatusCode, refusal: Refusal) -> Response {
    (status, Json(refusal)).into_response()
}

/// A page can set no header on a WebSocket but its list of protocols.
fn token(headers: &HeaderMap) -> Option<&str> {
    let text = |name| headers.get(name)?.to_str().ok();
    let offered =
        || text(header::SEC_WEBSOCKET_PROTOCOL)?.split(',').find_map(|one| one.trim().strip_prefix("bearer."));
    text(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")).or_else(offered)
}

/// Any port will do for the Host, since a tunnel may have its own. A page on another port is another site.
fn is_own_site(headers: &HeaderMap, trusted: impl Fn() -> Vec<String>) -> bool {
    let is_trusted = |site: &Url| trusted().iter().any(|entry| names(entry, site));
    let Some(host) = headers.get(header::HOST).and_then(|host| site(host.to_str().ok()?)) else { return false };
    let is_own_origin = |origin: &HeaderValue| {
        let origin = origin.to_str().ok().and_then(|origin| Url::parse(origin).ok());
        origin.is_some_and(|origin| {
            origin.authority() == host.authority() || (is_trusted(&origin) && !is_loopback(&origin))
        })
    };
    (is_loopback(&host) || is_trusted(&host)) && headers.get_all(header::ORIGIN).iter().all(is_own_origin)
}

fn is_loopback(site: &Url) -> bool {
    matches!(site.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"))
}

fn site(text: &str) -> Option<Url> {
    Url::parse(&format!("http://{text}")).ok().filter(|site| site.username().is_empty())
}

/// Whether an entry of `trustedHosts`, which may have been pasted as a URL, names the site.
fn names(entry: &str, given: &Url) -> bool {
    let entry = if entry.contains("://") { Url::parse(entry.trim()).ok() } else { site(entry.trim()) };
    entry.is_some_and(|entry| {
        entry.host() == given.host() && entry.port().is_none_or(|port| Some(port) == given.port_or_known_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_and_trusted_names_are_the_own_site() {
        let trusted = || vec![" Desk.Test ".to_owned(), "https://proxy.test:8443/".to_owned(), "localhost".to_owned()];
        for (host, origin, is_own) in [
            ("127.0.0.1:4000", None, true),
            ("LOCALHOST:9000", Some("http://localhost:9000"), true),
            ("127.0.0.1:4000", Some("http://127.0.0.1:4001"), false),
            ("localhost:4000", Some("http://localhost:4001"), false),
            ("127.0.0.1:4000", Some("null"), false),
            ("127.0.0.1:4000", Some("https://other.test"), false),
            ("other.test:4000", Some("http://other.test:4000"), false),
            ("localhost.other.test", None, false),
            ("other.test@localhost", None, false),
            ("desk.test:4000", Some("http://desk.test:4000"), true),
            ("127.0.0.1:4000", Some("https://proxy.test:8443"), true),
            ("127.0.0.1:4000", Some("https://proxy.test"), false),
        ] {
            let headers = [(header::HOST, Some(host)), (header::ORIGIN, origin)];
            let headers = headers.into_iter().filter_map(|(name, value)| Some((name, value?.parse().unwrap())));
            assert_eq!(is_own_site(&headers.collect(), trusted), is_own, "{host} from {origin:?}");
        }
        assert!(!is_own_site(&HeaderMap::new(), trusted));
    }
}
