//! The two ways in which a statement reaches the server.

use std::{sync::Arc, time::Instant};

use futures_util::lock::Mutex;
use lifecycle_core::{Error, ErrorKind, StoreFault, store::Committed};
use sqlx::{Connection, PgConnection, PgPool, postgres::PgRow};

use crate::{
    column::{Time, get},
    fault::{Access, failed, gave_way},
    pooled::Pooled,
    savepoint,
    server::Server,
    statement::{Statement, query},
};

/// How often a statement of ours is repeated after giving way to another transaction.
const REPEATS: usize = 3;

/// If the network loses the connection without a word, the server would keep the transaction's
/// locks for hours.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '30s'";

/// A host that stalls while it has work reserved keeps it from the others for no longer than this.
const BEGIN_RESERVATION: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '5s'";

/// Runs statements. They come as functions, so that one can be repeated without being copied.
pub(crate) trait Link: Sync {
    /// What a write through this link amounts to.
    const WRITE: Access;

    fn server(&self) -> &Server;

    fn run(
        &self,
        access: Access,
        statement: impl Fn() -> Statement + Send + Sync,
    ) -> impl Future<Output = Result<Vec<PgRow>, Error>> + Send;

    /// Runs `work` in a transaction or a savepoint, and undoes it unless it answers `Written`.
    fn atomically(
        &self,
        work: impl Atomic,
    ) -> impl Future<Output = Result<Committed, Error>> + Send;

    /// Commits the transaction that holds reserved work, if there is one.
    fn end_reservation(&self) -> impl Future<Output = Result<(), Error>> + Send {
        async { Ok(()) }
    }

    /// Reads the server's clock if that is due. A caller's transaction pays for it only if the time
    /// is in doubt.
    fn keep_time(&self) -> impl Future<Output = Result<(), Error>> + Send {
        async {
            let server = self.server();
            if server.clock.is_in_doubt()
                || (Self::WRITE == Access::Commit && server.clock.claim_reading())
            {
                let asked_at = Instant::now();
                let ask = self.run(Access::Read, || query("SELECT clock_timestamp()"));
                if let Some(row) = Box::pin(ask).await?.first() {
                    server.clock.note(get::<Time>(row, 0)?.0, asked_at);
                }
            }
            Ok(())
        }
    }
}

/// Statements that take effect together.
pub(crate) trait Atomic: Send {
    fn run(self, link: Inside<'_>) -> impl Future<Output = Result<Committed, Error>> + Send;
}

async fn in_transaction(
    connection: &mut PgConnection,
    server: &Arc<Server>,
    work: impl Atomic,
) -> Result<Committed, Error> {
    let mut transaction =
        connection.begin_with(BEGIN).await.map_err(|error| failed(error, Access::Read))?;
    let answer = work.run(Inside::new(&mut transaction, Arc::clone(server))).await?;
    match answer {
        Committed::Written => {
            transaction.commit().await.map_err(|error| failed(error, Access::Commit))?
        }
        Committed::Conflict => {
            transaction.rollback().await.map_err(|error| failed(error, Access::Read))?
        }
    }
    Ok(answer)
}

/// One pooled connection, taken at first use, on which each statement commits by itself unless
/// work is reserved.
pub(crate) struct Session<'p> {
    pool: &'p PgPool,
    server: &'p Arc<Server>,
    connection: Mutex<Option<Pooled<'p>>>,
}

impl<'p> Session<'p> {
    pub(crate) fn new(pool: &'p PgPool, server: &'p Arc<Server>) -> Self {
        Self { pool, server, connection: Mutex::new(None) }
    }

    /// Begins a transaction that lasts until [`end_reservation`](Link::end_reservation). sqlx's own
    /// would borrow the connection, which has to stay in the session.
    pub(crate) async fn begin_reservation(&self) -> Result<(), Error> {
        let mut kept = self.connection.lock().await;
        let mut pooled = self.kept_or_new(kept.take()).await?;
        pooled.is_reserving = true;
        let begun = sqlx::raw_sql(BEGIN_RESERVATION).execute(pooled.begin_use()?).await;
        pooled.end_use();
        begun.map_err(|error| failed(error, Access::Read))?;
        *kept = Some(pooled);
        Ok(())
    }

    async fn kept_or_new(&self, kept: Option<Pooled<'p>>) -> Result<Pooled<'p>, Error> {
        match kept {
            Some(pooled) => Ok(pooled),
            None => Pooled::acquire(self.pool, self.server).await,
        }
    }
}

impl Link for Session<'_> {
    const WRITE: Access = Access::Commit;

    fn server(&self) -> &Server {
        self.server
    }

    async fn run(
        &self,
        access: Access,
        statement: impl Fn() -> Statement + Send + Sync,
    ) -> Result<Vec<PgRow>, Error> {
        // It is put back only on success. After an error the pool tests it.
        let mut kept = self.connection.lock().await;
        let mut pooled = self.kept_or_new(kept.take()).await?;
        let is_reserving = pooled.is_reserving;
        let connection = pooled.begin_use()?;

        let mut answer = match is_reserving {
            true => statement().send(connection).await,
            false => statement().run(connection).await,
        };
        for _ in 0..REPEATS {
            if is_reserving || !answer.as_ref().is_err_and(gave_way) {
                break;
            }
            // A stricter default raises on a lost race. At this level it is a plain conflict.
            answer = statement().run_read_committed(connection).await;
        }
        pooled.end_use();

        match answer {
            Ok(rows) => {
                *kept = Some(pooled);
                Ok(rows)
            }
            Err(error) if gave_way(&error) => Err(Error::store(StoreFault::Locked, error)),
            Err(error) => Err(failed(error, access)),
        }
    }

    async fn end_reservation(&self) -> Result<(), Error> {
        let mut kept = self.connection.lock().await;
        let Some(mut pooled) = kept.take_if(|it| it.is_reserving) else { return Ok(()) };
        let committed = sqlx::raw_sql("COMMIT").execute(pooled.begin_use()?).await;
        pooled.end_use();
        committed.map_err(|error| failed(error, Access::Commit))?;
        pooled.is_reserving = false;
        *kept = Some(pooled);
        Ok(())
    }

    async fn atomically(&self, work: impl Atomic) -> Result<Committed, Error> {
        let kept = self.connection.lock().await.take();
        let mut pooled = self.kept_or_new(kept).await?;
        let answer = in_transaction(pooled.begin_use()?, self.server, work).await;
        pooled.end_use();
        match answer {
            // It gave way in a deadlock, which is a lost race like any other.
            Err(error) if error.kind() == ErrorKind::Store(StoreFault::Aborted) => {
                Ok(Committed::Conflict)
            }
            answer => answer,
        }
    }
}

/// The connection of the caller's transaction.
pub(crate) struct Inside<'t> {
    server: Arc<Server>,
    connection: Mutex<&'t mut PgConnection>,
}

impl<'t> Inside<'t> {
    pub(crate) fn new(connection: &'t mut PgConnection, server: Arc<Server>) -> Self {
        Self { server, connection: Mutex::new(connection) }
    }
}

impl Link for Inside<'_> {
    const WRITE: Access = Access::Write;

    fn server(&self) -> &Server {
        &self.server
    }

    async fn run(
        &self,
        access: Access,
        statement: impl Fn() -> Statement + Send + Sync,
    ) -> Result<Vec<PgRow>, Error> {
        let mut connection = self.connection.lock().await;
        statement().run(&mut connection).await.map_err(|error| failed(error, access))
    }

    async fn atomically(&self, work: impl Atomic) -> Result<Committed, Error> {
        let mut connection = self.connection.lock().await;
        savepoint::begin(&mut connection).await?;
        let answer = work.run(Inside::new(&mut connection, Arc::clone(&self.server))).await;
        let ended = savepoint::end(&mut connection, matches!(answer, Ok(Committed::Written))).await;
        answer.and_then(|answer| ended.map(|()| answer))
    }
}

impl<L: Link> Link for &L {
    const WRITE: Access = L::WRITE;

    fn server(&self) -> &Server {
        (**self).server()
    }

    fn run(
        &self,
        access: Access,
        statement: impl Fn() -> Statement + Send + Sync,
    ) -> impl Future<Output = Result<Vec<PgRow>, Error>> + Send {
        (**self).run(access, statement)
    }

    fn atomically(
        &self,
        work: impl Atomic,
    ) -> impl Future<Output = Result<Committed, Error>> + Send {
        (**self).atomically(work)
    }

    fn end_reservation(&self) -> impl Future<Output = Result<(), Error>> + Send {
        (**self).end_reservation()
    }
}
