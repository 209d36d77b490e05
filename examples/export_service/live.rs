//! The routes that a dashboard reads: one export as it changes, and a tenant's newest.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{StreamExt, stream};
use lifecycle_core::{BoxError, Search};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Exports, job::TENANT, routes::Refusal};

const PAGE: usize = 20;

/// Server-sent events, until the export ends. A browser that reconnects sends the last event's id,
/// and is given the entries that it missed.
pub async fn events(
    State(exports): State<Exports>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let after = headers.get("last-event-id").map(|it| String::from_utf8_lossy(it.as_bytes()));
    let mut watch = exports.watch(&id, after.as_deref().filter(|it| !it.is_empty()));
    // Taken before the stream begins, so that a wrong id or cursor gets its own status code.
    let first = watch.next_update().await?;
    let Some(first) = first.filter(|it| !it.entries().is_empty() || !it.operation().has_ended())
    else {
        // This status is what tells a browser not to reconnect.
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let events = stream::iter([Ok(first)]).chain(watch).map(move |update| {
        let update = update?;
        let status = update.operation().status(exports.now());
        let data = json!({ "status": status, "entries": update.entries() });
        Ok::<_, BoxError>(Event::default().id(update.cursor()).json_data(data)?)
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

#[derive(Deserialize)]
pub struct Paging {
    /// The `next` of the page before.
    after: Option<String>,
}

pub async fn newest(
    State(exports): State<Exports>,
    Path(tenant): Path<String>,
    Query(Paging { after }): Query<Paging>,
) -> Result<Json<Value>, Refusal> {
    let search = Search::newest().reference(TENANT, tenant);
    let page = exports.search(&search, after.as_deref(), PAGE).await?;
    let found: Vec<_> = page.operations().iter().map(|op| op.status(exports.now())).collect();
    let unreadable: Vec<_> = page.unreadable().iter().map(|(id, _)| id).collect();
    Ok(Json(json!({ "exports": found, "unreadable": unreadable, "next": page.next() })))
}
