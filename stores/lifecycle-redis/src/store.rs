//! The store, and how it is opened.

use std::{fmt, sync::Arc, time::Duration};

use lifecycle_core::{
    Error, delegate_store,
    store::{Ordered, OrderedStore, Scan, TIME_LIMIT},
};
use redis::Client;

use crate::{Risk, database::Database, link::Link};

/// Keeps operations in Redis 7 or later, or in Valkey. Clones share one connection, which carries any
/// number of calls at once, and is made again when it is lost.
///
/// A write whose future is dropped may still commit, whole. Repeat it with the same event id.
#[derive(Clone)]
pub struct RedisStore(OrderedStore<Database>);

delegate_store!(RedisStore);

impl RedisStore {
    /// Connects, and checks that the server runs no [`Risk`] of losing what it has acknowledged.
    /// For one that does, or for a second store in one database, use [`RedisOptions`].
    ///
    /// ```no_run
    /// use lifecycle_redis::{RedisStore, redis::Client};
    ///
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let store = RedisStore::open(Client::open("redis://localhost")?).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Other`] for a risk or a server that is too old, [`ReadOnly`] for a replica, [`Foreign`] if
    /// something else has the names of the store's keys, and [`Disconnected`] if the server cannot be
    /// reached. The message has the cure.
    ///
    /// [`Other`]: lifecycle_core::StoreFault::Other
    /// [`ReadOnly`]: lifecycle_core::StoreFault::ReadOnly
    /// [`Foreign`]: lifecycle_core::StoreFault::Foreign
    /// [`Disconnected`]: lifecycle_core::StoreFault::Disconnected
    pub async fn open(client: Client) -> Result<Self, Error> {
        RedisOptions::new().open(client).await
    }

    /// The store's part of the server as keys and values, for wrapping or testing it.
    pub fn database(&self) -> impl Ordered + Clone + use<> {
        self.0.database().clone()
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore").field("keys", &self.0.database().keys).finish_non_exhaustive()
    }
}

/// Opens a [`RedisStore`] with settings other than the defaults.
///
/// ```no_run
/// use lifecycle_redis::{RedisOptions, Risk, redis::Client};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let options = RedisOptions::new().name("previews").accept(Risk::UnsyncedWrites);
/// let store = options.open(Client::open("redis://localhost")?).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RedisOptions {
    name: String,
    accepted: Vec<Risk>,
    time_limit: Duration,
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self { name: "main".into(), accepted: Vec::new(), time_limit: TIME_LIMIT }
    }
}

impl RedisOptions {
    /// The defaults: the name `main`, no risk accepted, and a time limit of 30 seconds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the store. Stores with different names share nothing. Its two keys are
    /// `{lifecycle:NAME}:keys` and `{lifecycle:NAME}:values`.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Uses a server that runs this risk, or does not tell whether it does.
    pub fn accept(mut self, risk: Risk) -> Self {
        self.accepted.push(risk);
        self
    }

    /// Sets how long a tracker waits for one call.
    /// See [`Store::time_limit`](lifecycle_core::store::Store::time_limit).
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Connects, and checks the server.
    ///
    /// # Errors
    ///
    /// As for [`RedisStore::open`].
    pub async fn open(&self, client: Client) -> Result<RedisStore, Error> {
        let database = Database {
            link: Arc::new(Link::new(client, self.accepted.clone())),
            // The braces put both in one slot of a cluster, as a script needs.
            keys: ["keys", "values"].map(|part| format!("{{lifecycle:{}}}:{part}", self.name)),
            time_limit: self.time_limit,
        };
        // Any read finds out whether the two keys are ours, and on this node.
        database.read(&[Scan::key(Vec::new())]).await?;
        Ok(RedisStore(OrderedStore::new(database)))
    }
}
