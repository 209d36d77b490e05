//! An HTTP service for exports. One that names its files fans out into a child for each, which this
//! service works. Any other runs as a GitHub Actions job, and reports back by webhook.
//!
//! ```text
//! cargo run --example export_service -- [FILE | postgres://URL] [PORT]
//!
//! curl localhost:3000/exports -H 'Idempotency-Key: export-42' --json '{"dataset": "customers"}'
//! curl localhost:3000/exports/export-42
//! curl localhost:3000/exports/export-42/approve --json '{"pause": 2}'
//! curl localhost:3000/exports/export-42/cancel -X POST
//!
//! curl localhost:3000/exports -H 'Idempotency-Key: export-43' \
//!   --json '{"dataset": "orders", "tenant": "acme", "files": ["2025.csv", "2026.csv"]}'
//! curl localhost:3000/exports/export-43/events
//! curl localhost:3000/tenants/acme/exports
//! ```
//!
//! Authentication is left to the application: this checks neither who calls nor a webhook's
//! signature, and so listens on loopback only.

mod github;
mod job;
mod live;
mod routes;
mod workers;

use std::{
    io::{self, Write},
    net::Ipv4Addr,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use lifecycle_core::{BoxError, Delivery, Entry, Registry, State, Tracker, store::FullStore};
use lifecycle_postgres::{
    PostgresStore,
    sqlx::{Connection, PgConnection, PgPool},
};
use lifecycle_sqlite::SqliteStore;
use tokio::net::TcpListener;

type AnyStore = Arc<dyn FullStore>;
type Exports = Tracker<job::Export, AnyStore>;
type Files = Tracker<job::File, AnyStore>;

const USAGE: &str = "usage: export_service [FILE | postgres://URL] [PORT]";

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = serve().await else { return ExitCode::SUCCESS };
    eprintln!("export_service: {error}");
    ExitCode::FAILURE
}

async fn serve() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let database = arguments.next().unwrap_or("exports.db".into());
    let port = arguments.next().map_or(Ok(3000), |port| port.parse()).map_err(|_| USAGE)?;
    if database.starts_with('-') || arguments.next().is_some() {
        return Err(USAGE.into());
    }

    let store = open(&database).await?;
    let (exports, files) = (Tracker::new(store.clone()), Tracker::new(store));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on http://{}", listener.local_addr()?);

    // Sweeps expire approvals that nobody gave, and mark as unknown a job whose last webhook never came.
    let mut registry = Registry::new();
    let trackers = (exports.clone(), files.clone());
    registry.add(&exports)?.deliver(Delivery::new(), move |id, entry| {
        let (exports, files) = trackers.clone();
        async move {
            notify(&id, &entry)?;
            Ok(workers::dispatch(&exports, &files, &id).await?)
        }
    });
    // Being in one registry is also what lets an export and its files reach each other.
    registry.add(&files)?.work(workers::write_file);
    tokio::spawn(async move {
        let (every, never) = (Duration::from_millis(250), std::future::pending::<()>());
        registry.run("service", every, never, |error| eprintln!("{error}")).await;
    });
    // It can be killed: whatever has been answered has been committed, and a file is taken over.
    Ok(axum::serve(listener, routes::router(exports)).await?)
}

async fn open(database: &str) -> Result<AnyStore, BoxError> {
    if database.starts_with("postgres://") || database.starts_with("postgresql://") {
        // A pool would retry for half a minute, and then report only that it timed out.
        PgConnection::connect(database).await?.close().await?;
        Ok(Arc::new(PostgresStore::open(PgPool::connect(database).await?).await?))
    } else {
        Ok(Arc::new(SqliteStore::open(database)?))
    }
}

/// Prints each move, at least once. This is where to tell the customer.
fn notify(id: &str, entry: &Entry<State>) -> Result<(), BoxError> {
    let line = serde_json::json!({ "id": id, "entry": entry });
    Ok(writeln!(io::stdout(), "{line}")?)
}
