//! The store that owns its connections.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use lifecycle_core::{
    Error, StoreFault, Timestamp,
    store::{Commit, Committed, Loaded, Outbox, Pending, Query, Selector, Store, StoreFuture},
};
use rusqlite::Connection;

use crate::{
    SqliteOptions, connect,
    read::{self, Scan},
    reply,
    worker::{STOPPED, Worker},
    write::Change,
    writer::{INLINE_BYTES, INLINE_OPERATIONS, SharedConnection, Writer},
};

/// Keeps operations in a SQLite file, which any number of threads and processes may share.
///
/// Open it once in a process and clone it: clones share connections, and concurrent callers share
/// commits.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("ops.db");
/// let store = lifecycle_sqlite::SqliteStore::open(path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # What runs where
///
/// The store has one thread that writes and one that reads. Handing work over costs more than a
/// small call does, so two things run on the thread that polls them, if they need not wait:
///
/// - a load of up to 8 operations, each with up to 64 KiB of values;
/// - while no other caller is writing, an acknowledgement or a commit of up to 8 operations and
///   64 KiB, with its one disk sync.
///
/// Waits for a lock, shared and larger commits, purges, checkpoints, histories, lists and counts
/// never do. [`SqliteOptions::inline`] moves the rest to the store's threads too.
///
/// # Dropping
///
/// A write whose future is dropped happens whole or not at all. Dropping the last clone blocks
/// while the threads finish what they were handed and the file is closed.
#[derive(Clone)]
pub struct SqliteStore(Arc<Inner>);

type ReadJob = Box<dyn FnOnce(&Connection) + Send>;

struct Inner {
    writer: Writer,
    reader: Worker<ReadJob>,
    /// Serves inline loads while `warm` is in use.
    spare: SharedConnection,
    /// The writer's connection. Each commit empties every other connection's page cache.
    warm: SharedConnection,
    inline: bool,
    path: PathBuf,
}

impl SqliteStore {
    /// Opens the store, creating the file and the tables if they are missing, and puts the file in
    /// WAL mode. It blocks until that is done. Several processes may do it at once.
    ///
    /// A path that begins with `file:` is a URI, so `file:ops.db?mode=ro` opens for reading only.
    ///
    /// # Errors
    ///
    /// A [`StoreFault`]: `Disconnected` if the path cannot be opened, `Foreign` if the file is no
    /// database or something else has a table's name, `NewerSchema`, `Corrupt` or `Locked`; and
    /// `ReadOnly` or `Full` if the tables cannot be made.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        SqliteOptions::new().open(path)
    }

    pub(crate) fn start(path: &Path, options: &SqliteOptions) -> Result<Self, Error> {
        let warm = SharedConnection::new(connect::writer(path, options)?);
        let spare = SharedConnection::new(connect::open(path, Duration::ZERO)?);
        let patient = connect::open(path, options.busy_timeout)?;
        let writer = Writer::start(warm.clone(), options)?;
        let reader = Worker::<ReadJob>::spawn("lifecycle-read", move |jobs| {
            jobs.into_iter().for_each(|job| job(&patient));
        })?;
        let (inline, path) = (options.inline, path.to_owned());
        Ok(Self(Arc::new(Inner { writer, reader, spare, warm, inline, path })))
    }

    fn load_inline(&self, kind: &str, ids: &[&str]) -> Option<Vec<Loaded>> {
        if !self.0.inline || ids.len() > INLINE_OPERATIONS {
            return None;
        }
        let connection = self.0.warm.try_lock().or_else(|| self.0.spare.try_lock())?;
        read::load_small(&connection, kind, ids, INLINE_BYTES)
    }

    async fn on_reader<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = reply::channel();
        self.0.reader.send(Box::new(move |connection| {
            if !reply.is_abandoned() {
                reply.send(read(connection));
            }
        }))?;
        answer.await.unwrap_or_else(|| Err(Error::store(StoreFault::Disconnected, STOPPED)))
    }

    async fn scan<T: Send + 'static>(&self, scan: Scan<T>) -> Result<Vec<T>, Error> {
        self.on_reader(move |connection| scan.run(connection)).await
    }
}

impl Store for SqliteStore {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        Box::pin(async move {
            if let Some(loaded) = self.load_inline(kind, ids) {
                return Ok(loaded);
            }
            let (warm, kind) = (self.0.warm.clone(), kind.to_owned());
            let ids: Vec<String> = ids.iter().map(|&id| id.into()).collect();
            self.on_reader(move |patient| {
                let loaded = warm.try_lock().and_then(|warm| read::load(&warm, &kind, &ids).ok());
                loaded.map_or_else(|| read::load(patient, &kind, &ids), Ok)
            })
            .await
        })
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        if commits.is_empty() {
            return Box::pin(std::future::ready(Ok(Vec::new())));
        }
        Box::pin(self.0.writer.write(Change::Commits(commits)))
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        Box::pin(self.scan(read::log(kind, id, after, limit)))
    }
}

impl Query for SqliteStore {
    fn list<'a>(
        &'a self,
        kind: &'a str,
        selector: Selector<'a>,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        Box::pin(async move { self.scan(read::list(kind, selector, after, limit)?).await })
    }

    fn count<'a>(&'a self, kind: &'a str, selector: Selector<'a>) -> StoreFuture<'a, u64> {
        Box::pin(async move { Ok(self.scan(read::count(kind, selector)?).await?.iter().sum()) })
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        Box::pin(self.scan(read::due(kind, until, after, limit)))
    }
}

impl Outbox for SqliteStore {
    fn pending<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>> {
        Box::pin(self.scan(read::pending(kind, after, limit)))
    }

    fn acknowledge<'a>(&'a self, kind: &'a str, id: &'a str, number: u64) -> StoreFuture<'a, ()> {
        let change = Change::Acknowledge { kind: kind.into(), id: id.into(), number };
        Box::pin(async move { self.0.writer.write(change).await.map(drop) })
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.0.path).finish_non_exhaustive()
    }
}
