//! The store that owns its connections.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_channel::oneshot;
use lifecycle_core::{
    Digest, Error, StoreFault, Timestamp,
    store::{
        Backlog, Child, Commit, Committed, Leased, Loaded, Outbox, Pending, Plan, Query, Reserved,
        Sender, Settlement, Standing, Store, StoreFuture, TIME_LIMIT,
    },
};
use rusqlite::Connection;

use crate::{
    SqliteOptions,
    claiming::Turns,
    connect, family,
    fault::unwritten,
    kinds, load, outbox,
    read::{self, Scan},
    search,
    shared::SharedConnection,
    worker::{STOPPED, Worker, reply},
    write,
    writer::{INLINE_BYTES, INLINE_OPERATIONS, Size, Writer},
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
/// - a load of up to 8 operations, each with up to 64 KiB of values, or a look
///   at whether a child's siblings have ended;
/// - while no other caller is writing, a commit of up to 8 operations and
///   64 KiB, with its one disk sync.
///
/// Waits for a lock, shared and larger commits, purges, leases, checkpoints, histories, lists and
/// counts never do. [`SqliteOptions::inline`] moves the rest to the store's threads too.
///
/// No read waits for a writer, but those on the reading thread take turns, so a long count delays a
/// list. A shared commit waits for those who shared the last one to write again, for up to half as
/// long as that one took and at most two milliseconds. One caller's failure does not fail the
/// others.
///
/// # The write-ahead log
///
/// It is copied into the file when it has 1,000 pages. While 16 or more callers share commits at
/// the default `synchronous`, that waits until 24 MiB, so that a page which changes often is copied
/// seldom.
///
/// Readers that overlap keep SQLite from reusing the log. Once it passes 32 MiB, the store's writes
/// pause for up to a second, until the readers then at work have finished. If one outlasts that,
/// the size and the pause both double, the pause up to `busy_timeout`. Only a read transaction that
/// stays open longer still lets the log grow.
///
/// With the path `file:ops.db?mode=ro`, [`open_existing`](Self::open_existing) only reads. Even
/// then SQLite must be able to write in the file's folder, unless the file is open elsewhere or is
/// a copy made by `VACUUM INTO`.
///
/// # Dropping
///
/// A write whose future is dropped happens whole or not at all. Dropping the last clone blocks
/// while the threads finish what they were handed and the file is closed.
#[derive(Clone)]
pub struct SqliteStore(Arc<Inner>);

type ReadJob = Box<dyn FnOnce(&Connection) + Send>;

/// What the clones of a store share.
struct Inner {
    writer: Writer,
    reader: Worker<ReadJob>,
    /// Serves inline loads while `warm` is in use.
    spare: SharedConnection,
    /// The writer's connection. Loads prefer it, since each commit empties every other connection's
    /// page cache.
    warm: SharedConnection,
    inline: bool,
    turns: Arc<Turns>,
    time_limit: Duration,
    path: PathBuf,
}

impl SqliteStore {
    /// Opens the store, creating the file and the tables if they are missing, and puts the file in
    /// WAL mode. It blocks until that is done. Several processes may do it at once.
    ///
    /// It also runs any step of [`MIGRATIONS`](crate::MIGRATIONS) that existing tables have not
    /// had. It does so whole or not at all.
    ///
    /// A path that begins with `file:` is a URI, so `file:ops.db?mode=ro` opens for reading only.
    ///
    /// # Errors
    ///
    /// A [`StoreFault`]: `Disconnected` if the path cannot be opened, `Foreign` if the file is no
    /// database or something else has a table's name, `NewerSchema`, `Corrupt` or `Locked`; and
    /// `ReadOnly` or `Full` if the tables cannot be made or migrated. The message has the cure.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        SqliteOptions::new().open(path)
    }

    /// Opens a store that is already there, and never creates or migrates anything. It is for a tool
    /// that looks into an application's file, where a mistyped path must not pass for an empty store.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open). A missing file is `Disconnected`, and tables that are missing or
    /// still to be migrated are `Foreign`.
    pub fn open_existing(path: impl AsRef<Path>) -> Result<Self, Error> {
        SqliteOptions::new().create(false).open(path)
    }

    pub(crate) fn start(path: &Path, options: &SqliteOptions) -> Result<Self, Error> {
        let warm = SharedConnection::new(connect::writer(path, options)?);
        let spare = SharedConnection::new(connect::open(path, options, Duration::ZERO)?);
        let patient = connect::open(path, options, options.busy_timeout)?;
        let writer = Writer::start(warm.clone(), options)?;
        let reader = Worker::<ReadJob>::spawn("lifecycle-read", move |jobs| {
            jobs.into_iter().for_each(|job| job(&patient));
        })?;
        let (inline, path) = (options.inline, path.to_owned());
        // A call that is locked out is to fail as that, which says that nothing was written.
        let time_limit = TIME_LIMIT.max(options.busy_timeout.saturating_mul(3));
        let turns = Arc::default();
        Ok(Self(Arc::new(Inner { time_limit, turns, writer, reader, spare, warm, inline, path })))
    }

    async fn load_anywhere(&self, kind: &str, ids: &[&str]) -> Result<Vec<Loaded>, Error> {
        if let Some(loaded) = self.load_inline(kind, ids) {
            return Ok(loaded);
        }
        let (warm, kind) = (self.0.warm.clone(), kind.to_owned());
        let ids: Vec<String> = ids.iter().map(|&id| id.into()).collect();
        self.on_reader(move |patient| {
            let load = |connection: &Connection| load::load(connection, &kind, &ids);
            warm.try_lock().and_then(|warm| load(&warm).ok()).map_or_else(|| load(patient), Ok)
        })
        .await
    }

    fn load_inline(&self, kind: &str, ids: &[&str]) -> Option<Vec<Loaded>> {
        let load = |connection: &Connection| load::load_small(connection, kind, ids, INLINE_BYTES);
        (ids.len() <= INLINE_OPERATIONS).then(|| self.read_inline(load)).flatten()
    }

    /// Reads on this thread, unless that would mean waiting.
    fn read_inline<T>(&self, read: impl FnOnce(&Connection) -> Option<T>) -> Option<T> {
        if !self.0.inline {
            return None;
        }
        let connection = self.0.warm.try_lock().or_else(|| self.0.spare.try_lock())?;
        read(&connection)
    }

    async fn on_reader<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (caller, answer) = oneshot::channel();
        self.0.reader.send(Box::new(move |connection| {
            if !caller.is_canceled() {
                reply(caller, read(connection));
            }
        }))?;
        answer.await.unwrap_or_else(|_| Err(Error::store(StoreFault::Disconnected, STOPPED)))
    }

    /// Reads a kind on the reading thread.
    fn read<T: Send + 'static>(
        &self,
        kind: &str,
        read: impl FnOnce(&Connection, &str) -> Result<T, Error> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        let kind = kind.to_owned();
        Box::pin(self.on_reader(move |connection| read(connection, &kind)))
    }

    /// Changes a kind on the writing thread.
    fn write<T: Send + 'static>(
        &self,
        kind: &str,
        write: impl Fn(&Connection, &str) -> Result<T, Error> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        let kind = kind.to_owned();
        Box::pin(self.0.writer.write(Size::Large, move |connection| write(connection, &kind)))
    }

    async fn scan<T: Send + 'static>(&self, scan: Scan<T>) -> Result<Vec<T>, Error> {
        self.on_reader(move |connection| scan.run(connection)).await
    }
}

impl Store for SqliteStore {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        Box::pin(self.load_anywhere(kind, ids))
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        if commits.is_empty() {
            return Box::pin(std::future::ready(Ok(Vec::new())));
        }
        let size = Size::of(&commits);
        Box::pin(
            self.0.writer.write(size, move |connection| write::commit_all(connection, &commits)),
        )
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

    fn keeps_outbox(&self) -> bool {
        true
    }

    fn time_limit(&self) -> Duration {
        self.0.time_limit
    }

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        let (id, keys) = (id.to_owned(), keys.to_vec());
        self.read(kind, move |connection, kind| load::blobs(connection, kind, &id, &keys))
    }

    fn versions<'a>(
        &'a self,
        kind: &'a str,
        ids: &'a [&'a str],
    ) -> StoreFuture<'a, Vec<Option<u64>>> {
        let ids: Vec<String> = ids.iter().map(|&id| id.into()).collect();
        self.read(kind, move |connection, kind| {
            load::versions(connection, kind, &ids).map_err(unwritten)
        })
    }

    fn count_children<'a>(
        &'a self,
        kind: &'a str,
        parents: &'a [(&'a str, u64)],
        cap: u64,
    ) -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>> {
        Box::pin(async move {
            let is_small = cap.saturating_mul(parents.len() as u64) <= INLINE_OPERATIONS as u64;
            let count =
                |connection: &Connection| family::count(connection, kind, parents, cap).ok();
            if let Some(counts) = is_small.then(|| self.read_inline(count)).flatten() {
                return Ok(counts);
            }
            let parents = owned(parents);
            self.read(kind, move |connection, kind| {
                family::count(connection, kind, &parents, cap).map_err(unwritten)
            })
            .await
        })
    }

    fn children<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: Option<(&'a str, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Child>> {
        let (id, after) =
            (id.to_owned(), <[_; 2]>::from(after.unwrap_or_default()).map(String::from));
        self.read(kind, move |connection, kind| {
            family::list(connection, (kind, &id), (&after[0], &after[1]), limit).map_err(unwritten)
        })
    }

    fn abandon_child<'a>(&'a self, kind: &'a str, id: &'a str) -> StoreFuture<'a, ()> {
        let id = id.to_owned();
        self.write(kind, move |connection, kind| {
            family::abandon(connection, kind, &id).map_err(unwritten)
        })
    }
}

impl Query for SqliteStore {
    fn commit_together(&self, commits: Vec<Commit>) -> StoreFuture<'_, Committed> {
        Box::pin(self.0.writer.write(Size::of(&commits), move |connection| {
            write::commit_together(connection, &commits)
        }))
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

    fn recounts<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, u64)>> {
        let (id, number) = after.map(|(id, number)| (id.to_owned(), number)).unwrap_or_default();
        self.read(kind, move |connection, kind| {
            family::recounts(connection, kind, (&id, number), limit).map_err(unwritten)
        })
    }

    fn clear_recounts<'a>(
        &'a self,
        kind: &'a str,
        recounts: &'a [(&'a str, u64)],
    ) -> StoreFuture<'a, ()> {
        let recounts = owned(recounts);
        self.write(kind, move |connection, kind| {
            family::clear_recounts(connection, kind, &recounts).map_err(unwritten)
        })
    }

    fn state_tags<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Vec<u8>> {
        self.read(kind, kinds::state_tags)
    }

    fn drop_tombstones<'a>(
        &'a self,
        kind: &'a str,
        before: Timestamp,
        limit: usize,
    ) -> StoreFuture<'a, u64> {
        self.write(kind, move |connection, kind| {
            write::drop_tombstones(connection, kind, before, limit)
        })
    }

    fn reserve<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Reserved<'a>> {
        Box::pin(async move {
            let (scan, kind) = (search::page(kind, plan, limit)?, kind.to_owned());
            let (turns, warm) = (self.0.turns.clone(), self.0.warm.clone());
            let read = self.on_reader(move |patient| {
                let turn = turns.take(patient);
                let warm = warm.try_lock();
                let connection = warm.as_deref().unwrap_or(patient);
                let found = scan.run(connection)?;
                let ids: Vec<_> = found.iter().map(|(_, id)| id).collect();
                Ok((load::load(connection, &kind, &ids)?, found, turn))
            });
            let (loaded, found, turn) = read.await?;
            Ok(Reserved::new(found).with_loaded(loaded).guarded_by(turn))
        })
    }

    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        Box::pin(async move { self.scan(search::page(kind, plan, limit)?).await })
    }

    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
    ) -> StoreFuture<'a, Vec<(u8, u64)>> {
        Box::pin(async move { self.scan(search::count_by_state(kind, plan)?).await })
    }

    fn conflicts<'a>(
        &'a self,
        kind: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>> {
        self.read(kind, move |connection, kind| search::conflicts(kind, limit).run(connection))
    }

    fn backlog<'a>(&'a self, kind: &'a str) -> StoreFuture<'a, Backlog> {
        self.read(kind, |connection, kind| outbox::backlog(connection, kind).map_err(unwritten))
    }
}

impl Outbox for SqliteStore {
    fn lease<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        limit: usize,
    ) -> StoreFuture<'a, Leased> {
        Box::pin(async move {
            // A sender with nothing to do should not wait for the write lock.
            let asker = sender.clone();
            let is_idle = move |db: &Connection, kind: &str| {
                outbox::is_idle(db, kind, &asker).map_err(unwritten)
            };
            if sender.places().is_none() && self.read(kind, is_idle).await? {
                return Ok(Leased::new(Vec::new(), 0..0));
            }
            let sender = sender.clone();
            self.write(kind, move |connection, kind| {
                outbox::lease(connection, kind, &sender, limit).map_err(unwritten)
            })
            .await
        })
    }

    fn settle<'a>(
        &'a self,
        kind: &'a str,
        sender: &'a Sender,
        settlements: Vec<Settlement>,
    ) -> StoreFuture<'a, Vec<bool>> {
        let sender = sender.clone();
        self.write(kind, move |connection, kind| {
            outbox::settle(connection, kind, &sender, &settlements).map_err(unwritten)
        })
    }

    fn list_set_aside<'a>(
        &'a self,
        kind: &'a str,
        after: Option<(&'a str, u64)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Pending>> {
        let scan = read::set_aside(kind, after, limit);
        self.read(kind, move |connection, _| scan.run(connection))
    }

    fn put_back<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64> {
        let rows = owned(rows);
        self.write(kind, move |connection, kind| {
            outbox::put_back(connection, kind, &rows).map_err(unwritten)
        })
    }

    fn discard<'a>(&'a self, kind: &'a str, rows: &'a [(&'a str, u64)]) -> StoreFuture<'a, u64> {
        let rows = owned(rows);
        self.write(kind, move |connection, kind| {
            outbox::discard(connection, kind, &rows).map_err(unwritten)
        })
    }
}

fn owned(rows: &[(&str, u64)]) -> Vec<(String, u64)> {
    rows.iter().map(|&(id, number)| (id.into(), number)).collect()
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.0.path).finish_non_exhaustive()
    }
}
