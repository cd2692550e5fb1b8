//! The routes, and the two that take JSON.

use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use crew_api::{Client, Error, wire};
use crew_core::{Refusal, text};
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::Call;
use crate::guard::{check_login, check_site, refuse};
use crate::server::Server;
use crate::{assets, sockets};

/// Carries out a call, in the same way as the command line would.
pub type Answerer = fn(Arc<Client>, Call) -> BoxFuture<'static, Result<Value, Error>>;

pub(crate) fn router(server: Arc<Server>) -> Router {
    Router::new()
        .route("/api/call", post(call))
        .route("/api/feed", get(sockets::feed))
        .route("/api/jobs/{job}/events", get(sockets::events))
        .route("/api/panes/{pane}", get(sockets::pane))
        .layer(DefaultBodyLimit::max(wire::MAX_REQUEST_BYTES))
        .layer(from_fn_with_state(server.clone(), check_login))
        .route("/api/login", post(login).layer(DefaultBodyLimit::max(1024)))
        .route("/", get(assets::serve))
        .route("/assets/{name}", get(assets::serve))
        .layer(from_fn_with_state(server.clone(), check_site))
        .with_state(server)
}

#[derive(Deserialize)]
struct Login {
    code: String,
}

async fn login(State(server): State<Arc<Server>>, body: Result<Json<Login>, JsonRejection>) -> Response {
    match body.map(|Json(login)| server.codes.redeem(&login.code)) {
        Ok(Some(client)) => reply(server.tokens.issue(client).map(|token| json!({ "token": token }))),
        Ok(None) => {
            let message = "This link has been used, or is over ten minutes old. Run `crew web` for a new one.";
            refuse(StatusCode::UNAUTHORIZED, Refusal::access(message))
        }
        Err(rejection) => unreadable(&rejection),
    }
}

async fn call(
    State(server): State<Arc<Server>>,
    Extension(client): Extension<Arc<Client>>,
    body: Result<Json<Call>, JsonRejection>,
) -> Response {
    match body {
        // In a task of its own, so that a page which is closed leaves nothing half done.
        Ok(Json(call)) => {
            reply(tokio::spawn((server.answerer)(client, call)).await.unwrap_or_else(|error| Err(Error::broken(error))))
        }
        Err(rejection) => unreadable(&rejection),
    }
}

fn reply(outcome: Result<Value, Error>) -> Response {
    match outcome {
        Ok(value) => Json(value).into_response(),
        Err(Error::Refused(refusal)) => refuse(StatusCode::BAD_REQUEST, *refusal),
        Err(broken) => refuse(StatusCode::SERVICE_UNAVAILABLE, broken.to_refusal()),
    }
}

fn unreadable(rejection: &JsonRejection) -> Response {
    refuse(rejection.status(), Refusal::invalid(text::preview(&rejection.body_text(), 300)))
}
