//! The adapter for databases that offer only get and compare-and-set.

use alloc::{boxed::Box, string::String, vec::Vec};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{
    Commit, Committed, Loaded, Projection, Store, StoreFuture, Write,
    cell::{Cell, Contents},
};
use crate::{Error, ErrorKind, StoreFault, Timestamp};

/// A database that keeps one value under each (kind, id): Redis, S3, DynamoDB, or one column of
/// your own table. [`KeyValueStore`] makes a [`Store`] of it.
///
/// Fail with [`Error::store`] when nothing was written, and with [`Error::maybe_committed`] when
/// the value may have been set.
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
/// history. There are no queries and no outbox.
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

impl<K: KeyValue + Sync> Store for KeyValueStore<K> {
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

    /// A database that compares versions is asked for the one that the damaged bytes seem to hold.
    /// If the damage reaches that too, the answer is a conflict.
    fn purge_unreadable<'a>(
        &'a self,
        kind: &'static str,
        id: &'a str,
        now: Timestamp,
    ) -> StoreFuture<'a, Committed> {
        Box::pin(async move { Session::on(&self.0).purge_unreadable(kind, id, now).await })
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
        let Commit { kind, id, expected_version, .. } = commit;
        let remembered = self.last_loaded().take_if(|last| {
            last.version == *expected_version && last.id == *id && last.kind == *kind
        });
        let stored = match remembered {
            Some(last) => Some(last.bytes),
            None if *expected_version == 0 => None,
            None => self.database.get(kind, id).await?,
        };
        let contents = match stored.as_deref().map(Cell::decode) {
            None if *expected_version == 0 => Contents::default(),
            Some(Ok(Cell { version, contents: Some(contents) }))
                if version == *expected_version =>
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
}

impl Store for Session<'_> {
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

    fn purge_unreadable<'a>(
        &'a self,
        kind: &'static str,
        id: &'a str,
        now: Timestamp,
    ) -> StoreFuture<'a, Committed> {
        Box::pin(async move {
            let stored = self.database.get(kind, id).await?;
            let Some(damaged) = stored.filter(|bytes| Cell::decode(bytes).is_err()) else {
                return Ok(Committed::Conflict);
            };
            let version = Cell::apparent_version(&damaged);
            let commit = &Commit::new(kind, id.into(), version, None).purging_at(now);
            let bytes = &Cell { version: commit.version(), contents: None }.encode();
            let swap = Swap { commit, expected_bytes: Some(&damaged), bytes };
            self.database.compare_and_set(swap).await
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
