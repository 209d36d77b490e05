//! Gets each change committed: inline for a lone caller, and in shared commits for a crowd.

use std::{
    future::poll_fn,
    mem,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::Receiver,
    },
    task::Poll,
    time::{Duration, Instant},
};

use lifecycle_core::{
    Error, ErrorKind, StoreFault,
    store::{Commit, Committed},
};
use rusqlite::Connection;

use crate::{
    SqliteOptions,
    atomic::in_transaction,
    connect::Backoff,
    fault::is_locked,
    reply::{self, Reply},
    worker::{STOPPED, Worker},
    write::Change,
};

/// The most operations that one inline call reads or writes.
pub(crate) const INLINE_OPERATIONS: usize = 8;
/// The most bytes that one inline call writes, or reads as one operation's values.
pub(crate) const INLINE_BYTES: usize = 64 * 1024;
/// Only the thread checkpoints the write-ahead log, so it takes one in this many lone writes.
const CHECKPOINT_TURN: usize = 64;
/// The length of the write-ahead log that sets off a checkpoint. It is SQLite's default.
const CHECKPOINT_PAGES: u32 = 1000;

type Answer = Result<Vec<Committed>, Error>;

pub(crate) struct Writer {
    thread: Worker<Request>,
    connection: SharedConnection,
    inline: bool,
    callers: AtomicUsize,
    lone_writes: AtomicUsize,
}

struct Request {
    change: Change,
    reply: Reply<Answer>,
    locked_out_since: Option<Instant>,
}

impl Writer {
    pub(crate) fn start(
        connection: SharedConnection,
        options: &SqliteOptions,
    ) -> Result<Self, Error> {
        let (shared, timeout) = (connection.clone(), options.busy_timeout);
        let thread =
            Worker::spawn("lifecycle-write", move |queue| serve(&shared, &queue, timeout))?;
        let (callers, lone_writes) = Default::default();
        Ok(Self { thread, connection, inline: options.inline, callers, lone_writes })
    }

    pub(crate) async fn write(&self, change: Change) -> Answer {
        let caller = Caller::arrive(&self.callers);
        if self.inline && is_small(&change) {
            // Tasks on the same thread cannot show that they are waiting until this one yields.
            yield_once().await;
            if let Some(answer) = caller.is_alone().then(|| self.write_inline(&change)).flatten() {
                return answer;
            }
        }
        let (reply, answer) = reply::channel();
        self.thread.send(Request { change, reply, locked_out_since: None })?;
        answer.await.unwrap_or_else(|| Err(Error::maybe_committed(StoreFault::Other, STOPPED)))
    }

    /// Commits here and now, unless that would mean waiting.
    fn write_inline(&self, change: &Change) -> Option<Answer> {
        if self.lone_writes.fetch_add(1, Relaxed).is_multiple_of(CHECKPOINT_TURN) {
            return None;
        }
        let connection = self.connection.try_lock()?;
        Some(commit_alone(&connection, change)).filter(|answer| !is_locked(answer))
    }
}

/// A connection that any thread may use when no other is.
#[derive(Clone)]
pub(crate) struct SharedConnection(Arc<Mutex<Connection>>);

impl SharedConnection {
    pub(crate) fn new(connection: Connection) -> Self {
        Self(Arc::new(Mutex::new(connection)))
    }

    /// The connection, if it is free. One that a failed rollback left in a transaction is not,
    /// since it would show rows that were never committed.
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, Connection>> {
        self.0.try_lock().ok().filter(|connection| connection.is_autocommit())
    }

    fn lock(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Counts a caller for as long as its future lives.
struct Caller<'a>(&'a AtomicUsize);

impl<'a> Caller<'a> {
    fn arrive(callers: &'a AtomicUsize) -> Self {
        callers.fetch_add(1, Relaxed);
        Self(callers)
    }

    fn is_alone(&self) -> bool {
        self.0.load(Relaxed) == 1
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

fn yield_once() -> impl Future<Output = ()> {
    let mut yielded = false;
    poll_fn(move |context| {
        if mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

fn is_small(change: &Change) -> bool {
    // A purge has no size: it deletes a history of any length.
    let size = |commit: &Commit| {
        let write = commit.write()?;
        let log: usize = write.log().iter().map(|row| row.bytes().len()).sum();
        Some(write.head().len() + write.values().map_or(0, <[u8]>::len) + log)
    };
    match change {
        Change::Commits(commits) => {
            commits.len() <= INLINE_OPERATIONS
                && commits
                    .iter()
                    .map(size)
                    .sum::<Option<usize>>()
                    .is_some_and(|n| n <= INLINE_BYTES)
        }
        Change::Acknowledge { .. } => true,
    }
}

/// The writing thread. It polls for the write lock in place of SQLite's busy handler, so that the
/// connection is free for reads meanwhile and each request has a timeout of its own.
fn serve(shared: &SharedConnection, queue: &Receiver<Request>, timeout: Duration) {
    while let Ok(first) = queue.recv() {
        let mut group = vec![first];
        let mut backoff = Backoff::new();
        loop {
            let answers = {
                let connection = shared.lock();
                group.extend(queue.try_iter());
                set_checkpoints(&connection, CHECKPOINT_PAGES);
                let answers = commit_together(&connection, &group);
                set_checkpoints(&connection, 0);
                answers
            };
            let answered = group.into_iter().zip(answers);
            group = answered.filter_map(|(one, answer)| one.settle(answer, timeout)).collect();
            if group.is_empty() {
                break;
            }
            backoff.sleep();
        }
    }
}

impl Request {
    /// Sends the answer, or gives the request back if it should go on waiting for the lock.
    fn settle(mut self, answer: Answer, timeout: Duration) -> Option<Self> {
        if is_locked(&answer)
            && !self.reply.is_abandoned()
            && self.locked_out_since.get_or_insert_with(Instant::now).elapsed() < timeout
        {
            return Some(self);
        }
        self.reply.send(answer);
        None
    }
}

fn set_checkpoints(connection: &Connection, pages: u32) {
    // A failure only changes which commit does the next checkpoint.
    let _ = connection.pragma_update(None, "wal_autocheckpoint", pages);
}

/// Commits a group in one transaction. Savepoints would slow every group for the sake of a rare
/// failure, so after one each change is tried again alone, and fails only by its own fault.
fn commit_together(connection: &Connection, group: &[Request]) -> Vec<Answer> {
    let changes = || group.iter().map(|request| &request.change);
    let shared = in_transaction(connection, || {
        changes().map(|change| change.apply(connection)).collect::<Result<Vec<_>, _>>()
    });
    let concerns_all = |error: &Error| {
        matches!(error.kind(), ErrorKind::MaybeCommitted(_) | ErrorKind::Store(StoreFault::Locked))
    };
    match shared {
        Ok(answers) => answers.into_iter().map(Ok).collect(),
        Err(error) if group.len() == 1 || concerns_all(&error) => vec![Err(error); group.len()],
        Err(_) => changes().map(|change| commit_alone(connection, change)).collect(),
    }
}

fn commit_alone(connection: &Connection, change: &Change) -> Answer {
    in_transaction(connection, || change.apply(connection))
}
