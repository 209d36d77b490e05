//! apalis. It holds as many jobs at a time as ours does, and stores their results together.
//!
//! `lock_tasks` is off, which is quicker: fetching a job has already marked it as this worker's.

use std::{pin::pin, task::Poll, time::Duration};

use apalis::prelude::{BackendExt, BoxDynError, TaskSink, WorkerBuilder, WorkerError};
use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use futures_util::{
    Stream,
    future::{Either, select},
    stream,
};
use sqlx::{
    PgPool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqliteSynchronous},
};

use super::{
    CONCURRENCY, Chore, JOBS,
    contender::{Contender, Workers, note_start},
    places::{Postgres, Sqlite},
};
use crate::{measure::Result, workload::WORKER};

async fn handle(_: Chore) -> std::result::Result<(), BoxDynError> {
    note_start();
    Ok(())
}

/// Wakes a worker that has found the queue empty, which might else keep its last results until its
/// next heartbeat.
fn ticks() -> impl Stream<Item = ()> + Unpin + Send + 'static {
    let mut interval = tokio::time::interval(Duration::from_millis(10));
    stream::poll_fn(move |context| {
        while interval.poll_tick(context).is_ready() {}
        Poll::Pending
    })
}

fn spawn(
    workers: &mut Workers,
    worker: impl Future<Output = std::result::Result<(), WorkerError>> + Send + 'static,
) {
    let stopping = workers.stopping();
    workers.spawn(async move {
        match select(pin!(worker), pin!(stopping)).await {
            Either::Left((ended, _)) => Ok(ended?),
            Either::Right(_) => Ok(()),
        }
    });
}

pub struct ApalisOnPostgres(PgPool);

impl ApalisOnPostgres {
    pub async fn filled(place: &Postgres) -> Result<Self> {
        PostgresStorage::setup(&place.pool).await?;
        let apalis = Self(place.pool.clone());
        apalis.storage().push_bulk(vec![Chore::default(); JOBS]).await?;
        Ok(apalis)
    }

    fn storage(&self) -> PostgresStorage<Chore> {
        let config = apalis_postgres::Config::default().batch_size(CONCURRENCY).lock_tasks(false);
        PostgresStorage::new(&self.0).with_config(config)
    }
}

impl Contender for ApalisOnPostgres {
    fn start(&self, workers: &mut Workers) {
        let storage = self.storage().poll_with_stream(ticks());
        spawn(workers, WorkerBuilder::new(WORKER).backend(storage).build(handle).run());
    }

    async fn finished(&self) -> Result<usize> {
        let count = "SELECT count(*) FROM apalis.jobs WHERE status = 'Done'";
        Ok(sqlx::query_scalar::<_, i64>(count).fetch_one(&self.0).await? as usize)
    }
}

pub struct ApalisOnSqlite(SqlitePool);

impl ApalisOnSqlite {
    pub async fn filled(place: &Sqlite) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(place.path())
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("temp_store", "MEMORY")
            .pragma("cache_size", "64000");
        // `setup` turns syncing off on the connection that it uses, so that one is not kept.
        let filler = Self(SqlitePool::connect_with(options.clone()).await?);
        SqliteStorage::setup(&filler.0).await?;
        filler.storage().push_bulk(vec![Chore::default(); JOBS]).await?;
        filler.close().await;
        Ok(Self(SqlitePool::connect_lazy_with(options)))
    }

    fn storage(&self) -> SqliteStorage<Chore> {
        let config = apalis_sqlite::Config::default().batch_size(CONCURRENCY).lock_tasks(false);
        SqliteStorage::new(&self.0).with_config(config)
    }

    pub async fn close(self) {
        self.0.close().await;
    }
}

impl Contender for ApalisOnSqlite {
    fn start(&self, workers: &mut Workers) {
        let storage = self.storage().poll_with_stream(ticks());
        spawn(workers, WorkerBuilder::new(WORKER).backend(storage).build(handle).run());
    }

    async fn finished(&self) -> Result<usize> {
        let count = "SELECT count(*) FROM Jobs WHERE status = 'Done'";
        Ok(sqlx::query_scalar::<_, i64>(count).fetch_one(&self.0).await? as usize)
    }
}
