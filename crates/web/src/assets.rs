//! The page's own files. They hold no data, and are the only thing that is served without a login.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! built {
    ($name:literal, $kind:expr) => {
        ($name, $kind, include_bytes!(concat!(env!("OUT_DIR"), "/assets/", $name)))
    };
}

const FILES: &[(&str, &str, &[u8])] = &[
    built!("index.html", "text/html; charset=utf-8"),
    built!("app.css", "text/css; charset=utf-8"),
    built!("icon.svg", "image/svg+xml"),
    built!("app.js", SCRIPT),
    built!("components.js", SCRIPT),
    built!("terminal.js", SCRIPT),
];

pub(crate) async fn serve(name: Option<Path<String>>) -> Response {
    let name = name.as_deref().map_or("index.html", String::as_str);
    match FILES.iter().find(|(own, ..)| *own == name) {
        Some((_, kind, bytes)) => ([(CONTENT_TYPE, *kind)], *bytes).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
