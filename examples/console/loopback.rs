//! Serves pages that have no sign-in, to this machine alone.

use std::net::Ipv4Addr;

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, header::HOST, uri::Authority},
    middleware::map_request,
};
use lifecycle_core::BoxError;
use tokio::net::TcpListener;

pub async fn serve(pages: Router, port: u16) -> Result<(), BoxError> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, pages.layer(map_request(only_by_local_name))).await?)
}

/// Any web site can point a name of its own at 127.0.0.1, and a browser would then let it read these pages.
async fn only_by_local_name(request: Request) -> Result<Request, (StatusCode, &'static str)> {
    let host = request.headers().get(HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    match host.as_ref().map(Authority::host) {
        Some("localhost" | "127.0.0.1") => Ok(request),
        _ => Err((StatusCode::MISDIRECTED_REQUEST, "open this as localhost or 127.0.0.1")),
    }
}
