//! A new database for each round, so that none inherits another's dead rows.

use std::{path::PathBuf, sync::Arc};

use futures_util::future::try_join_all;
use lifecycle_postgres::PostgresStore;
use lifecycle_sqlite::{SqliteStore, rusqlite};
use sqlx::{
    AssertSqlSafe, Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tempfile::TempDir;

use crate::{database::AnyStore, measure::Result, postgres::URL};

/// graphile_worker's default. Its listener takes one, and still each of 16 jobs has its own.
const CONNECTIONS: u32 = 20;

pub trait Place: Sized {
    const NAME: &str;

    async fn new() -> Result<Self>;

    async fn store(&self) -> Result<AnyStore>;

    /// Does now what the database would do soon after a large load.
    async fn settle(&self) -> Result<()>;

    async fn remove(self) -> Result<()> {
        Ok(())
    }
}

pub struct Postgres {
    pub pool: PgPool,
    name: String,
}

async fn on_the_server(sql: String) -> Result<()> {
    let mut connection = PgConnection::connect(&std::env::var(URL)?).await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
    Ok(connection.close().await?)
}

impl Place for Postgres {
    const NAME: &str = "PostgreSQL";

    async fn new() -> Result<Self> {
        let name = format!("bench_{:x}", fastrand::u64(..));
        on_the_server(format!("CREATE DATABASE {name}")).await?;
        let options = std::env::var(URL)?.parse::<PgConnectOptions>()?.database(&name);
        let pool = PgPoolOptions::new().max_connections(CONNECTIONS).connect_with(options).await?;
        // Nobody is timed while the pool connects.
        try_join_all((0..CONNECTIONS).map(|_| pool.acquire())).await?;
        Ok(Self { pool, name })
    }

    async fn store(&self) -> Result<AnyStore> {
        Ok(Arc::new(PostgresStore::open(self.pool.clone()).await?))
    }

    async fn settle(&self) -> Result<()> {
        for sql in ["VACUUM ANALYZE", "CHECKPOINT"] {
            sqlx::raw_sql(sql).execute(&self.pool).await?;
        }
        Ok(())
    }

    async fn remove(self) -> Result<()> {
        on_the_server(format!("DROP DATABASE {} WITH (FORCE)", self.name)).await
    }
}

pub struct Sqlite(TempDir);

impl Sqlite {
    pub fn path(&self) -> PathBuf {
        self.0.path().join("jobs.db")
    }
}

impl Place for Sqlite {
    const NAME: &str = "SQLite";

    async fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    async fn store(&self) -> Result<AnyStore> {
        Ok(Arc::new(SqliteStore::open(self.path())?))
    }

    async fn settle(&self) -> Result<()> {
        let connection = rusqlite::Connection::open(self.path())?;
        Ok(connection.execute_batch("ANALYZE; PRAGMA wal_checkpoint(FULL)")?)
    }
}
