//! Opens whichever store was asked for.

use std::sync::Arc;

use lifecycle_core::{BoxError, MemoryStore};
use lifecycle_postgres::PostgresStore;
use lifecycle_sqlite::SqliteStore;
use sqlx::{Connection, PgConnection, PgPool};

use super::{options::StoreChoice, program::AnyStore};

pub async fn open_store(choice: &StoreChoice) -> Result<AnyStore, BoxError> {
    Ok(match choice {
        StoreChoice::Memory => Arc::new(MemoryStore::default()),
        StoreChoice::Sqlite(path) => Arc::new(SqliteStore::open(path)?),
        StoreChoice::Postgres(url) => {
            // A pool would retry for half a minute, and then report only that it timed out.
            PgConnection::connect(url).await.map_err(not_connected)?.close().await?;
            Arc::new(PostgresStore::open(PgPool::connect(url).await.map_err(not_connected)?).await?)
        }
    })
}

/// Leaves out the server's own source line, which would read as a line of the input.
fn not_connected(error: sqlx::Error) -> String {
    let refusal = error.as_database_error().map(|refusal| refusal.message().to_owned());
    format!("cannot connect to PostgreSQL: {}", refusal.unwrap_or_else(|| error.to_string()))
}
