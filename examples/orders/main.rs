//! Orders on states of their own: an expiry, webhooks in any order, a capture that happens once, two
//! partial refunds, a dispute, and a capture that arrives too late.
//!
//! ```text
//! cargo run --example orders -- [FILE | postgres://URL]
//! ```
//!
//! With no argument it uses SQLite in a temporary folder. Its clock is turned by hand, so that days
//! pass at once. Use a database that has no real orders.

mod order;
mod story;

use std::{process::ExitCode, sync::Arc};

use lifecycle_core::{BoxError, store::FullStore};
use lifecycle_postgres::{
    PostgresStore,
    sqlx::{Connection, PgConnection, PgPool},
};
use lifecycle_sqlite::SqliteStore;

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("orders: {error}");
    ExitCode::FAILURE
}

async fn run() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let store: Arc<dyn FullStore> = match &arguments[..] {
        [] => Arc::new(SqliteStore::open(folder.path().join("orders.db"))?),
        [database] if !database.as_encoded_bytes().starts_with(b"-") => match database.to_str() {
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                // A pool would retry for half a minute, and then report only that it timed out.
                PgConnection::connect(url).await?.close().await?;
                Arc::new(PostgresStore::open(PgPool::connect(url).await?).await?)
            }
            _ => Arc::new(SqliteStore::open(database)?),
        },
        _ => return Err("usage: orders [FILE | postgres://URL]".into()),
    };
    Ok(story::tell(store).await?)
}
