//! Opens whichever store was asked for.

#[path = "../own_store/adapter.rs"]
mod redb_adapter;

use std::sync::Arc;

use lifecycle_core::{BoxError, MemoryStore, store::OrderedStore};
use lifecycle_postgres::PostgresStore;
use lifecycle_sqlite::SqliteStore;
use sqlx::{Connection, PgConnection, PgPool};

use super::{options::StoreChoice, program::AnyStore};

pub async fn open_store(choice: &StoreChoice) -> Result<AnyStore, BoxError> {
    Ok(match choice {
        StoreChoice::Memory => Arc::new(MemoryStore::default()),
        StoreChoice::Sqlite(path) => Arc::new(SqliteStore::open(path)?),
        StoreChoice::Redb(path) => Arc::new(OrderedStore::new(redb_adapter::Redb::open(path)?)),
        StoreChoice::Postgres(url) => {
            // A pool would retry for half a minute, and then report only that it timed out.
            PgConnection::connect(url).await.map_err(not_connected)?.close().await?;
            Arc::new(PostgresStore::open(PgPool::connect(url).await.map_err(not_connected)?).await?)
        }
        StoreChoice::MySql(url) => open_mysql(url).await?,
        StoreChoice::Redis(url) => open_redis(url).await?,
    })
}

#[cfg(feature = "mysql")]
async fn open_mysql(url: &str) -> Result<AnyStore, BoxError> {
    // As for PostgreSQL, a single connection reports the cause at once.
    let connected = sqlx::MySqlConnection::connect(url).await;
    connected.map_err(|error| format!("cannot connect to MySQL: {error}"))?.close().await?;
    Ok(Arc::new(lifecycle_mysql::MySqlStore::open(sqlx::MySqlPool::connect(url).await?).await?))
}

#[cfg(not(feature = "mysql"))]
async fn open_mysql(_url: &str) -> Result<AnyStore, BoxError> {
    Err("this build cannot open MySQL; add `--features mysql` to cargo's arguments".into())
}

#[cfg(feature = "redis")]
async fn open_redis(url: &str) -> Result<AnyStore, BoxError> {
    let client = lifecycle_redis::redis::Client::open(url)?;
    Ok(Arc::new(lifecycle_redis::RedisStore::open(client).await?))
}

#[cfg(not(feature = "redis"))]
async fn open_redis(_url: &str) -> Result<AnyStore, BoxError> {
    Err("this build cannot open Redis; add `--features redis` to cargo's arguments".into())
}

/// Leaves out the server's own source line, which would read as a line of the input.
fn not_connected(error: sqlx::Error) -> String {
    let refusal = error.as_database_error().map(|refusal| refusal.message().to_owned());
    format!("cannot connect to PostgreSQL: {}", refusal.unwrap_or_else(|| error.to_string()))
}
