//! The HTTP API. axum refuses a malformed or oversized body, with a 4xx that says why.

use std::collections::HashSet;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, State},
    http::{HeaderMap, StatusCode, header::LOCATION},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use lifecycle_core::{Cancellation, Decision, Error, ErrorKind, PauseId, Snapshot, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Exports,
    github::{Payload, is_word},
    job::Export,
    live,
};

pub fn router(exports: Exports) -> Router {
    Router::new()
        .route("/exports", post(start))
        .route("/exports/{id}", get(show))
        .route("/exports/{id}/approve", post(approve))
        .route("/exports/{id}/cancel", post(cancel))
        .route("/exports/{id}/events", get(live::events))
        .route("/tenants/{tenant}/exports", get(live::newest))
        .route("/webhooks/github", post(webhook))
        .layer(DefaultBodyLimit::max(256 * 1024))
        .with_state(exports)
}

/// The idempotency key is the operation's id, so a repeated request finds the first one's export.
async fn start(
    State(exports): State<Exports>,
    headers: HeaderMap,
    Json(export): Json<Export>,
) -> Result<impl IntoResponse, Refusal> {
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok());
    let id = key.ok_or_else(|| Refusal::bad_request("send an Idempotency-Key header"))?;
    check_request(&export)?;
    let op = find_or_begin(&exports, id, &export, "api").await?;
    if op.job()? != export {
        return Err(Refusal(
            StatusCode::CONFLICT,
            format!("{id} has another tenant or other files"),
        ));
    }
    let status = op.status(exports.now());
    Ok((StatusCode::ACCEPTED, [(LOCATION, format!("/exports/{id}"))], Json(status)))
}

fn check_request(Export { tenant, files, .. }: &Export) -> Result<(), Refusal> {
    tenant.iter().try_for_each(|tenant| check_word("tenant", tenant))?;
    let mut seen = HashSet::new();
    for name in files {
        name.split('.').try_for_each(|part| check_word("parts of a file's name", part))?;
        if name.len() > 128 || !seen.insert(name) {
            return Err(Refusal::bad_request(format!("the file {name} is repeated, or too long")));
        }
    }
    Ok(())
}

async fn show(
    State(exports): State<Exports>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let op = exports.get_with_history(&id).await?;
    let mut export = json!(op.job()?);
    if let Value::Object(fields) = &mut export {
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    Ok(Json(json!({
        "export": export,
        "status": op.status(exports.now()),
        "history": op.history().collect::<Vec<_>>(),
    })))
}

/// Names the pause that the person was shown, which is `blocker.pause` in the status.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Approval {
    pause: PauseId,
}

async fn approve(
    State(exports): State<Exports>,
    Path(id): Path<String>,
    Json(Approval { pause }): Json<Approval>,
) -> Result<Json<Status>, Refusal> {
    let written = exports.update(&id, |op| op.decide(Decision::approve(pause), "reviewer")).await?;
    Ok(Json(written.operation().status(exports.now())))
}

/// Answers 202 while the job may still complete, and otherwise 200 with the ending that won.
async fn cancel(
    State(exports): State<Exports>,
    Path(id): Path<String>,
) -> Result<(StatusCode, Json<Status>), Refusal> {
    let (answer, op) = exports.update(&id, |op| op.request_cancel("api")).await?.into_parts();
    let code = if answer == Cancellation::Pending { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok((code, Json(op.status(exports.now()))))
}

/// Answers 200 whatever the outcome: sending a stale or repeated webhook again would not help.
async fn webhook(
    State(exports): State<Exports>,
    headers: HeaderMap,
    Json(payload): Json<Payload>,
) -> Result<Json<Value>, Refusal> {
    let ignored = Ok(Json(json!({ "outcome": "ignored" })));
    if headers.get("x-github-event").is_some_and(|event| event != "workflow_job") {
        return ignored;
    }
    let job = payload.workflow_job.ok_or_else(|| Refusal::bad_request("no `workflow_job`"))?;
    let Some((id, export)) = job.export() else { return ignored };
    let report = job.report().map_err(Refusal::bad_request)?;
    // `observe_or_create` is one call, but would let an early webhook skip the approval.
    find_or_begin(&exports, id, &export, "github").await?;
    let (outcome, op) = exports.observe(id, report).await?.into_parts();
    Ok(Json(json!({ "outcome": outcome.name(), "state": op.state() })))
}

/// Whichever comes first, the request or a webhook, creates the operation.
async fn find_or_begin(
    exports: &Exports,
    id: &str,
    export: &Export,
    actor: &str,
) -> Result<Snapshot<Export>, Refusal> {
    check_word("key", id)?;
    check_word("dataset", &export.dataset)?;
    let op = exports.insert(export.begin(id, actor)?).await?.into_operation();
    if op.job()?.dataset != export.dataset {
        return Err(Refusal(StatusCode::CONFLICT, format!("{id} is an export of another dataset")));
    }
    Ok(op)
}

fn check_word(what: &str, word: &str) -> Result<(), Refusal> {
    if is_word(word) {
        return Ok(());
    }
    Err(Refusal::bad_request(format!("the {what} must be 1 to 64 letters, digits, `-` or `_`")))
}

pub struct Refusal(StatusCode, String);

impl Refusal {
    fn bad_request(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let code = match error.kind() {
            InvalidInput | Limit => StatusCode::BAD_REQUEST,
            NotFound => StatusCode::NOT_FOUND,
            Purged => StatusCode::GONE,
            IllegalMove | WrongPause | AlreadyResolved | CancelRequested => StatusCode::CONFLICT,
            // No route acts twice when it is repeated, even after a commit whose fate is not known.
            Contended | Store(_) | MaybeCommitted(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(code, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(code, message) = self;
        if code.is_server_error() {
            eprintln!("{message}");
            return code.into_response();
        }
        (code, message).into_response()
    }
}
