//! The connection, which is replaced when it is lost or falls silent.
//!
//! The client's own `ConnectionManager` would reconnect without checking the server again, and keep
//! a connection that has fallen silent.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use lifecycle_core::{Error, StoreFault, Timestamp, store::ServerClock};
use redis::{AsyncConnectionConfig, Client, RedisResult, aio::MultiplexedConnection};

use crate::{
    Risk,
    fault::{classify, failed},
    risks,
};

const CONNECTING_LIMIT: Duration = Duration::from_secs(10);

/// A connection that was quiet for this long is tried before it is used. A write on one that the
/// server has closed meanwhile would fail as if it might have been committed.
const IDLE_AFTER: Duration = Duration::from_secs(1);

/// A call that is given up while the connection has answered this lately was not stuck, only unwanted.
const STUCK_AFTER: Duration = Duration::from_millis(200);

pub(crate) struct Link {
    client: Client,
    accepted: Vec<Risk>,
    pub(crate) clock: ServerClock,
    /// It is held while connecting, so that calls which arrive together make one connection.
    current: futures_util::lock::Mutex<Option<Arc<Line>>>,
}

impl Link {
    pub(crate) fn new(client: Client, accepted: Vec<Risk>) -> Self {
        Self { client, accepted, clock: ServerClock::default(), current: None.into() }
    }

    /// A connection that answered a moment ago.
    pub(crate) async fn line(&self) -> Result<Arc<Line>, Error> {
        let mut current = self.current.lock().await;
        if let Some(line) = current.as_ref()
            && let Some(quiet) = line.quiet_for()
        {
            let must_ask =
                quiet >= IDLE_AFTER || self.clock.is_in_doubt() || self.clock.claim_reading();
            if !must_ask || self.read_clock(line).await.is_ok() {
                return Ok(Arc::clone(line));
            }
        }
        *current = None;
        Ok(Arc::clone(current.insert(Box::pin(self.connect()).await?)))
    }

    /// The server is checked each time, since a restart or a failover may have brought other settings.
    async fn connect(&self) -> Result<Arc<Line>, Error> {
        // The tracker limits a call's time, and knows its size.
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECTING_LIMIT))
            .set_response_timeout(None);
        let connecting = self.client.get_multiplexed_async_connection_with_config(&config);
        let mut connection = connecting.await.map_err(failed)?;
        risks::check(&mut connection, &self.accepted).await?;
        let line = Line { connection, answered_at: Mutex::new(Some(Instant::now())) };
        self.read_clock(&line).await.map_err(failed)?;
        Ok(Arc::new(line))
    }

    async fn read_clock(&self, line: &Line) -> RedisResult<()> {
        let asked_at = Instant::now();
        let mut connection = line.connection();
        let (seconds, micros): (i64, i64) =
            line.watch(redis::cmd("TIME").query_async(&mut connection)).await?;
        let micros = seconds.saturating_mul(1_000_000).saturating_add(micros);
        self.clock.note(Timestamp::from_unix_micros(micros), asked_at);
        Ok(())
    }
}

/// One connection. The client matches answers to calls, even if some of those were dropped.
pub(crate) struct Line {
    connection: MultiplexedConnection,
    /// `None` once it is to get no new calls. Those under way still finish on it.
    answered_at: Mutex<Option<Instant>>,
}

impl Line {
    pub(crate) fn connection(&self) -> MultiplexedConnection {
        self.connection.clone()
    }

    /// Awaits a call on this connection, and learns from its fate whether to go on using it.
    pub(crate) async fn watch<T>(
        &self,
        call: impl Future<Output = RedisResult<T>>,
    ) -> RedisResult<T> {
        let _watch = RetireIfStuck(self);
        let answer = call.await;
        // After a failover the name may lead to another server, and this one be its replica.
        let is_lost = answer.as_ref().is_err_and(|error| {
            matches!(classify(error), StoreFault::Disconnected | StoreFault::ReadOnly)
        });
        let mut answered_at = self.answered_at();
        *answered_at = answered_at.filter(|_| !is_lost).map(|_| Instant::now());
        drop(answered_at);
        answer
    }

    fn quiet_for(&self) -> Option<Duration> {
        self.answered_at().map(|at| at.elapsed())
    }

    fn answered_at(&self) -> MutexGuard<'_, Option<Instant>> {
        self.answered_at.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Acts when a call is dropped. One that got its answer has just renewed the line.
struct RetireIfStuck<'l>(&'l Line);

impl Drop for RetireIfStuck<'_> {
    fn drop(&mut self) {
        self.0.answered_at().take_if(|at| at.elapsed() >= STUCK_AFTER);
    }
}
