//! The adapter for databases that offer only get and compare-and-set.

use alloc::{boxed::Box, string::String, sync::Arc, vec, vec::Vec};
use core::future::ready;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{
    Child, Commit, Committed, Loaded, Projection, Standing, Store, StoreFuture, Write,
    cell::{Cell, Contents},
};
use crate::{Digest, Error, ErrorKind, StoreFault};

/// A database that keeps one value under each (kind, id): Redis, S3, DynamoDB, or one column of
/// your own table. [`KeyValueStore`] makes a [`Store`] of it.
///
/// Fail with [`Error::store`] when nothing was written, and with [`Error::maybe_committed`] when
/// the value may have been set.
///
/// | The database can compare | Condition of the write |
/// |---|---|
/// | Values | The stored bytes are `expected_bytes()`; the key is absent if that is `None`. |
/// | A version column | It is `expected_version()`; the row is absent if that is 0. Store `version()` in it. |
/// | An ETag | Keep `version()` in the object's metadata. Read that with the ETag, check it against `expected_version()`, and write if the ETag still matches. |
///
/// An operation and its history are one value, which each write replaces. A batch takes its
/// operations in turn. If the key is one string, join kind and id with a NUL, which neither holds.
/// Never delete or expire a key, or a late report can create the operation again.
///
/// [`Swap::projection`] has the columns worth indexing. With an index on the due time, sweep by
/// passing the ids that are due to `update_many`, with `op.sweep(..)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a key-value database",
    note = "implement `store::KeyValue`, which has `get` and `compare_and_set`"
)]
pub trait KeyValue {
    /// Reads the bytes last set, or `None` if there have been none.
    fn get<'a>(&'a self, kind: &'a str, id: &'a str) -> StoreFuture<'a, Option<Vec<u8>>>;

    /// Sets the value, if it is still the one that the swap expects, in one atomic step.
    fn compare_and_set<'a>(&'a self, swap: Swap<'a>) -> StoreFuture<'a, Committed>;

    /// Say `true` if sets join a transaction that the caller may still roll back. See
    /// [`Store::in_transaction`].
    fn in_transaction(&self) -> bool {
        false
    }
}

/// One conditional write to a [`KeyValue`].
///
/// Compare either the [bytes](Self::expected_bytes) or the [version](Self::expected_version),
/// whichever the database can. A key never holds the same bytes or version twice.
#[derive(Clone, Copy, Debug)]
pub struct Swap<'a> {
    commit: &'a Commit,
    expected_bytes: Option<&'a [u8]>,
    bytes: &'a [u8],
}

impl<'a> Swap<'a> {
    /// The job's kind.
    pub fn kind(&self) -> &'static str {
        self.commit.kind()
    }

    /// The operation's id. It may hold any character but NUL.
    pub fn id(&self) -> &'a str {
        self.commit.id()
    }

    /// The bytes that must be stored now, or `None` if the key must be absent.
    pub fn expected_bytes(&self) -> Option<&'a [u8]> {
        self.expected_bytes
    }

    /// The [version](Self::version) that must be stored now, or 0 if the key must be absent.
    pub fn expected_version(&self) -> u64 {
        self.commit.expected_version()
    }

    /// The bytes to store. A tombstone is bytes too: never delete the key.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The version of the new bytes, from 1.
    pub fn version(&self) -> u64 {
        self.commit.version()
    }

    /// The columns worth indexing, or `None` for a tombstone.
    pub fn projection(&self) -> Option<&'a Projection> {
        self.commit.write().map(Write::projection)
    }
}

/// A [`Store`] on any [`KeyValue`].
///
/// An operation and its whole history are one value, so each write costs in proportion to the
/// history. There are no searches, sweeps, families or outbox.
#[derive(Clone, Debug, Default)]
pub struct KeyValueStore<K>(K);

impl<K> KeyValueStore<K> {
    /// Keeps operations in `database`.
    pub fn new(database: K) -> Self {
        Self(database)
    }

    /// The database, for queries of your own.
    pub fn database(&self) -> &K {
        &self.0
    }
}

/// Messages and children get into a store only through [`Outbox`](super::Outbox) and
/// [`Query`](super::Query), so this one never has any.
macro_rules! has_only_operations {
    () => {
        fn keeps_outbox(&self) -> bool {
            false
        }

        fn count_children<'a>(
            &'a self,
            _: &'a str,
            parents: &'a [(&'a str, u64)],
            _: u64,
        ) -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>> {
            Box::pin(ready(Ok(vec![Vec::new(); parents.len()])))
        }

        fn children<'a>(
            &'a self,
            _: &'a str,
            _: &'a str,
            _: Option<(&'a str, &'a str)>,
            _: usize,
        ) -> StoreFuture<'a, Vec<Child>> {
            Box::pin(ready(Ok(Vec::new())))
        }

        fn abandon_child<'a>(&'a self, _: &'a str, _: &'a str) -> StoreFuture<'a, ()> {
            Box::pin(ready(Ok(())))
        }
    };
}

impl<K: KeyValue + Sync> Store for KeyValueStore<K> {
    has_only_operations!();

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        Box::pin(async move { Session::on(&self.0).blobs(kind, id, keys).await })
    }

    fn in_transaction(&self) -> bool {
        self.0.in_transaction()
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        Box::pin(async move { Session::on(&self.0).load(kind, ids).await })
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        Box::pin(async move { Session::on(&self.0).commit(commits).await })
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        Box::pin(async move { Session::on(&self.0).log(kind, id, after, limit).await })
    }

    fn session(&self) -> Option<Box<dyn Store + Send + Sync + '_>> {
        Some(Box::new(Session::on(&self.0)))
    }
}

/// Remembers the value last loaded, so that an update takes one get and one compare-and-set.
struct Session<'a> {
    database: &'a (dyn KeyValue + Sync),
    last_loaded: Mutex<Option<Remembered>>,
}

struct Remembered {
    kind: String,
    id: String,
    version: u64,
    bytes: Vec<u8>,
}

impl Remembered {
    fn is_of(&self, kind: &str, id: &str) -> bool {
        self.id == id && self.kind == kind
    }
}

impl<'a> Session<'a> {
    fn on(database: &'a (dyn KeyValue + Sync)) -> Self {
        Self { database, last_loaded: Mutex::new(None) }
    }

    fn last_loaded(&self) -> MutexGuard<'_, Option<Remembered>> {
        self.last_loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn load_one(&self, kind: &str, id: &str) -> Result<Loaded, Error> {
        let Some(bytes) = self.database.get(kind, id).await? else { return Ok(Loaded::Missing) };
        Ok(match Cell::decode(&bytes) {
            Ok(Cell { version, contents: Some(Contents { head, values, .. }) }) => {
                let found = Loaded::Found { version, head: head.into(), values: values.into() };
                let (kind, id) = (kind.into(), id.into());
                *self.last_loaded() = Some(Remembered { kind, id, version, bytes });
                found
            }
            Ok(Cell { contents: None, .. }) => Loaded::Purged,
            Err(cause) => Loaded::Unreadable(cause.into()),
        })
    }

    async fn commit_one(&self, commit: &Commit) -> Result<Committed, Error> {
        if commit.purges_unreadable() {
            return self.purge_unreadable(commit).await;
        }
        let Commit { kind, id, expected_version, .. } = commit;
        let remembered = self
            .last_loaded()
            .take_if(|last| last.version == *expected_version && last.is_of(kind, id));
        let stored = match remembered {
            Some(last) => Some(last.bytes),
            None if *expected_version == 0 => None,
            None => self.database.get(kind, id).await?,
        };
        let contents = match stored.as_deref().map(Cell::decode) {
            None if *expected_version == 0 => Contents::default(),
            Some(Ok(Cell { version, contents: Some(contents) }))
                if version == *expected_version
                    && commit.expected_head().is_none_or(|head| head == contents.head) =>
            {
                contents
            }
            // A corrupt cell is left as it is, and the load that follows a conflict reports it.
            _ => return Ok(Committed::Conflict),
        };
        let contents = commit.write().map(|write| contents.after(write));
        let bytes = Cell { version: commit.version(), contents }.encode();
        let swap = Swap { commit, expected_bytes: stored.as_deref(), bytes: &bytes };
        self.database.compare_and_set(swap).await
    }

    /// A database that compares versions is asked for the one that the damaged bytes seem to hold.
    /// If the damage reaches that too, the answer is a conflict.
    async fn purge_unreadable(&self, purge: &Commit) -> Result<Committed, Error> {
        let stored = self.database.get(purge.kind, &purge.id).await?;
        let Some(damaged) = stored.filter(|bytes| Cell::decode(bytes).is_err()) else {
            return Ok(Committed::Conflict);
        };
        let commit =
            &Commit { expected_version: Cell::apparent_version(&damaged), ..purge.clone() };
        let bytes = &Cell { version: commit.version(), contents: None }.encode();
        self.database.compare_and_set(Swap { commit, expected_bytes: Some(&damaged), bytes }).await
    }
}

impl Store for Session<'_> {
    has_only_operations!();

    fn blobs<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        keys: &'a [Digest],
    ) -> StoreFuture<'a, Vec<Option<Arc<[u8]>>>> {
        let pick = |cell: &[u8]| {
            let contents = Cell::decode(cell).ok().and_then(|it| it.contents).unwrap_or_default();
            keys.iter().map(|key| contents.blob(key).map(Arc::from)).collect()
        };
        Box::pin(async move {
            if let Some(last) = self.last_loaded().as_ref().filter(|it| it.is_of(kind, id)) {
                return Ok(pick(&last.bytes));
            }
            Ok(pick(&self.database.get(kind, id).await?.unwrap_or_default()))
        })
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        Box::pin(async move {
            let mut loaded = Vec::with_capacity(ids.len());
            for id in ids {
                loaded.push(self.load_one(kind, id).await?);
            }
            Ok(loaded)
        })
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        Box::pin(async move {
            let mut answers = Vec::with_capacity(commits.len());
            for commit in &commits {
                match self.commit_one(commit).await {
                    Ok(answer) => answers.push(answer),
                    Err(error) if answers.contains(&Committed::Written) => {
                        return Err(partly_written(error, commit.id()));
                    }
                    Err(error) => return Err(error),
                }
            }
            Ok(answers)
        })
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        Box::pin(async move {
            let Some(bytes) = self.database.get(kind, id).await? else { return Ok(Vec::new()) };
            let log = Cell::decode(&bytes)?.contents.unwrap_or_default().log;
            let after = usize::try_from(after).unwrap_or(usize::MAX);
            Ok(log.into_iter().skip(after).take(limit).map(Vec::from).collect())
        })
    }
}

fn partly_written(error: Error, id: &str) -> Error {
    let fault = match error.kind() {
        ErrorKind::MaybeCommitted(_) => return error,
        ErrorKind::Store(fault) => fault,
        _ => StoreFault::Other,
    };
    Error::maybe_committed(fault, error.about(format_args!("the batch stopped at {id:?}")))
}
