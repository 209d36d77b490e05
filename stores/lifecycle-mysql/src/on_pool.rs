//! Reads and writes that are each a transaction of their own, on a pool.

use std::{sync::Arc, time::Duration};

use lifecycle_core::{
    Error, ErrorKind, StoreFault, Timestamp,
    store::{Batch, Committed, Limits, Ordered, Pair, Scan, StoreFuture, TIME_LIMIT},
};
use sqlx::{AssertSqlSafe, MySql, MySqlConnection, MySqlPool, pool::PoolConnection};

use crate::{
    fault::{failed, failed_at_commit},
    locks::{self, IfLocked, Locked},
    scans,
    schema::{self, IfMissing},
    server::Server,
    sql::{deletes, groups, run, run_all},
};

/// How often a write is repeated after giving way in a deadlock.
const REPEATS: usize = 16;

/// Of the workers' connections, one for claims and one for shared writes are all that is usually open.
const FEWEST_FOR_WORKERS: u32 = 2;
const MOST_FOR_WORKERS: u32 = 6;

/// The server opens the table once for each part of a union.
const UNION_PARTS: usize = 32;

/// The most rows in one `REPLACE`, and in one that stays prepared. Each count is another statement,
/// and many would push the application's out of sqlx's cache.
const MOST_ROWS: usize = 1000;
const MOST_CACHED_ROWS: usize = 16;

/// Each call names its isolation level and how it ends, so that the pool's defaults do not matter.
const BEGIN_READ: &str =
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY";
const END_READ: &str = "COMMIT AND NO CHAIN NO RELEASE";

/// At this level InnoDB locks no gaps. `wait_timeout` is lowered because the server would otherwise
/// keep the locks for hours if the network lost the connection without a word.
const BEGIN_WRITE: &str = "SET @lifecycle_wait_timeout = @@session.wait_timeout, SESSION wait_timeout = 30; \
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED; START TRANSACTION";
const COMMIT: &str =
    "SET SESSION wait_timeout = @lifecycle_wait_timeout; COMMIT AND NO CHAIN NO RELEASE";
const ROLLBACK: &str =
    "SET SESSION wait_timeout = @lifecycle_wait_timeout; ROLLBACK AND NO CHAIN NO RELEASE";

#[derive(Clone, Debug)]
pub(crate) struct OnPool {
    pub(crate) pool: MySqlPool,
    /// A small pool that connects as the other does, but only when workers need it.
    workers_pool: MySqlPool,
    is_for_workers: bool,
    pub(crate) server: Arc<Server>,
    pub(crate) time_limit: Duration,
}

impl OnPool {
    pub(crate) async fn open(pool: MySqlPool, if_missing: IfMissing) -> Result<Self, Error> {
        let mut pooled = Pooled::acquire(&pool).await?;
        schema::require(pooled.connection()?, if_missing).await?;
        let server = Arc::new(Server::ask(pooled.connection()?).await?);
        // Where `autocommit` is off, looking began a transaction.
        run(pooled.connection()?, END_READ.into()).await.map_err(failed)?;
        pooled.give_back();

        let most = pool.options().get_max_connections().clamp(FEWEST_FOR_WORKERS, MOST_FOR_WORKERS);
        let settings = pool.options().clone().min_connections(0).max_connections(most);
        let workers_pool = settings.connect_lazy_with((*pool.connect_options()).clone());
        Ok(Self { pool, workers_pool, is_for_workers: false, server, time_limit: TIME_LIMIT })
    }

    async fn acquire(&self) -> Result<Pooled, Error> {
        let mut pooled = if self.is_for_workers && !self.pool.is_closed() {
            // The application may have given its pool a new password since.
            self.workers_pool.set_connect_options((*self.pool.connect_options()).clone());
            Pooled::acquire(&self.workers_pool).await?
        } else {
            Pooled::acquire(&self.pool).await?
        };
        if self.server.clock.is_in_doubt() || self.server.clock.claim_reading() {
            self.server.read_clock(pooled.connection()?).await.map_err(failed)?;
        }
        Ok(pooled)
    }

    async fn write_through_deadlocks(
        &self,
        batches: &[Batch],
        if_locked: IfLocked,
    ) -> Result<Vec<Committed>, Error> {
        for _ in 0..=REPEATS {
            match self.write_once(batches, if_locked).await {
                Err(error) if error.kind() == ErrorKind::Store(StoreFault::Aborted) => {}
                answer => return answer,
            }
        }
        Err(Error::store(StoreFault::Locked, "the write kept giving way in deadlocks"))
    }

    async fn write_once(
        &self,
        batches: &[Batch],
        if_locked: IfLocked,
    ) -> Result<Vec<Committed>, Error> {
        let mut pooled = self.acquire().await?;
        let (connection, room) = (pooled.connection()?, self.server.room);
        let locking = [vec![BEGIN_WRITE.into()], locks::statements(batches, if_locked)].concat();
        let rows = run_all(connection, locking, room).await.map_err(failed)?;
        let locked = Locked::new(&rows).map_err(failed)?;
        let answers: Vec<_> = batches.iter().map(|batch| locked.judge(batch)).collect();

        if answers.contains(&Committed::Written) {
            let (mut puts, mut gone) = (Vec::new(), Vec::new());
            for (batch, answer) in batches.iter().zip(&answers) {
                if *answer == Committed::Conflict {
                    gone.extend(locked.placeholders_of(batch));
                    continue;
                }
                for (key, value) in &batch.changes {
                    match value {
                        Some(value) => puts.push((&key[..], &value[..])),
                        None => gone.push(&key[..]),
                    }
                }
            }
            puts.sort_unstable();
            gone.sort_unstable();
            put(connection, puts, room).await.map_err(failed)?;
            let ending = deletes(gone).chain([COMMIT.into()]).collect();
            run_all(connection, ending, room).await.map_err(failed_at_commit)?;
        } else {
            run(connection, ROLLBACK.into()).await.map_err(failed)?;
        }
        pooled.give_back();
        Ok(answers)
    }
}

/// Values go as arguments, which sqlx leaves out when it logs a slow statement.
async fn put(
    connection: &mut MySqlConnection,
    pairs: Vec<(&[u8], &[u8])>,
    room: usize,
) -> sqlx::Result<()> {
    for rows in groups(pairs, MOST_ROWS, room, |(key, value)| key.len() + value.len()) {
        let places = vec!["(?,?)"; rows.len()].join(",");
        let sql = format!("REPLACE INTO lifecycle_keys (key_bytes, value_bytes) VALUES {places}");
        let mut query = sqlx::query(AssertSqlSafe(sql)).persistent(rows.len() <= MOST_CACHED_ROWS);
        for (key, value) in rows {
            query = query.bind(key).bind(value);
        }
        query.execute(&mut *connection).await?;
    }
    Ok(())
}

impl Ordered for OnPool {
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
        Box::pin(async move {
            let mut statements = vec![BEGIN_READ.into()];
            statements.extend(scans::statements(scans, UNION_PARTS, self.server.room));
            statements.push(END_READ.into());
            let mut pooled = self.acquire().await?;
            let rows = run_all(pooled.connection()?, statements, self.server.room).await;
            let rows = rows.map_err(failed)?;
            pooled.give_back();
            scans::answers(scans, &rows).map_err(failed)
        })
    }

    fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        Box::pin(self.write_through_deadlocks(batches, IfLocked::Wait))
    }

    fn write_unless_locked<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        Box::pin(self.write_through_deadlocks(batches, IfLocked::Skip))
    }

    fn limits(&self) -> Limits {
        self.server.limits()
    }

    fn time_limit(&self) -> Duration {
        self.time_limit
    }

    fn server_time(&self) -> Option<Timestamp> {
        self.server.clock.now()
    }

    fn for_workers(&self) -> Option<Box<dyn Ordered>> {
        Some(Box::new(Self { is_for_workers: true, ..self.clone() }))
    }
}

/// A pool's connection that is closed, unless it is [given back](Self::give_back).
///
/// After an error or a dropped future it may owe an answer, or have our transaction open. Closing it
/// has the server roll that back, and keeps it from the pool's next user.
struct Pooled(Option<PoolConnection<MySql>>);

impl Pooled {
    async fn acquire(pool: &MySqlPool) -> Result<Self, Error> {
        pool.acquire().await.map(Some).map(Self).map_err(failed)
    }

    fn connection(&mut self) -> Result<&mut MySqlConnection, Error> {
        self.0.as_deref_mut().ok_or_else(|| failed(sqlx::Error::PoolClosed))
    }

    fn give_back(mut self) {
        self.0 = None;
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}
