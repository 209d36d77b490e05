//! A schema for each test, and a job to track in it.

use std::{env, fmt::Debug, time::Duration};

use lifecycle_core::{Error, ErrorKind, Lifecycle, Tracker};
use lifecycle_postgres::PostgresStore;
use serde::{Deserialize, Serialize};
use sqlx::{
    AssertSqlSafe, Decode, PgPool, Postgres, Type,
    postgres::{PgConnectOptions, PgPoolOptions},
};

#[derive(Lifecycle, Serialize, Deserialize, Debug, Default, PartialEq)]
#[lifecycle(kind = "export", outbox, output = String, deadlines(silence = 30s))]
pub struct Export {
    pub rows: Vec<u8>,
}

pub type Exports = Tracker<Export, PostgresStore>;

pub const ISOLATION_LEVELS: [&str; 3] = ["read committed", "repeatable read", "serializable"];

/// The store repeats a statement that deadlocked, which would hide it. These settings fail it.
pub const NO_DEADLOCKS: [(&str, &str); 2] = [("deadlock_timeout", "1h"), ("lock_timeout", "60s")];

pub fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run scripts/with-postgres"))
}

/// An empty schema, and a superuser's pool that looks into it.
pub struct Sandbox {
    pub name: String,
    pub options: PgConnectOptions,
    pub admin: PgPool,
}

impl Sandbox {
    pub async fn new() -> Self {
        Self::on(variable("LIFECYCLE_POSTGRES_URL").parse().unwrap()).await
    }

    pub async fn on(server: PgConnectOptions) -> Self {
        let name = format!("test_{:016x}", fastrand::u64(..));
        let options = in_schema(server, &name);
        let sandbox = Self { name, admin: pool(options.clone(), 4), options };
        sandbox.execute(&format!("CREATE SCHEMA {}", sandbox.name)).await;
        sandbox
    }

    pub async fn store(&self) -> PostgresStore {
        self.store_with(&[]).await
    }

    pub async fn store_with(&self, settings: &[(&str, &str)]) -> PostgresStore {
        PostgresStore::open(self.pool_with(settings)).await.unwrap()
    }

    pub async fn exports(&self) -> Exports {
        Tracker::new(self.store().await)
    }

    /// A pool whose every connection has these server settings.
    pub fn pool_with(&self, settings: &[(&str, &str)]) -> PgPool {
        let statements = settings.iter().map(|(name, value)| format!("SET {name} = '{value}';"));
        let statements: String = statements.collect();
        PgPoolOptions::new()
            .max_connections(4)
            .after_connect(move |connection, _| {
                let settings = sqlx::raw_sql(AssertSqlSafe(statements.clone()));
                Box::pin(async move { settings.execute(connection).await.map(drop) })
            })
            .connect_lazy_with(self.options.clone())
    }

    pub async fn execute(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.admin).await.unwrap();
    }

    pub async fn value<T>(&self, sql: &str) -> T
    where
        T: for<'r> Decode<'r, Postgres> + Type<Postgres> + Send + Unpin,
    {
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&self.admin).await.unwrap()
    }

    pub async fn count(&self, rows: &str) -> i64 {
        self.value(&format!("SELECT count(*) FROM {rows}")).await
    }

    /// Returns once a statement of this test's is waiting for a lock.
    pub async fn until_blocked(&self) {
        let waiting = "pg_stat_activity WHERE wait_event_type = 'Lock' \
            AND application_name = current_setting('application_name')";
        eventually(async || self.count(waiting).await > 0).await;
    }
}

pub fn in_schema(server: PgConnectOptions, name: &str) -> PgConnectOptions {
    server.application_name(name).options([("search_path", name)])
}

pub fn pool(options: PgConnectOptions, size: u32) -> PgPool {
    PgPoolOptions::new().max_connections(size).connect_lazy_with(options)
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), polling).await.expect("it never happened");
}

pub async fn running(exports: &Exports, id: &str) {
    let operation = Export::default().accept(id, "api").unwrap().start("worker-1").unwrap();
    exports.insert(operation).await.unwrap();
}

#[track_caller]
pub fn kind<T: Debug>(result: Result<T, Error>) -> ErrorKind {
    result.unwrap_err().kind()
}
