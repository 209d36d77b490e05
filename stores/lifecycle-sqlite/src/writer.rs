//! Gets each change committed: inline for a lone caller, and in shared commits for a crowd.

use std::{
    future::poll_fn,
    mem,
    sync::{
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::Receiver,
    },
    task::Poll,
    time::{Duration, Instant},
};

use futures_channel::oneshot;
use lifecycle_core::{Error, ErrorKind, StoreFault, store::Commit};
use rusqlite::Connection;

use crate::{
    SqliteOptions,
    atomic::in_transaction,
    checkpoint::Checkpoints,
    connect::Backoff,
    crowd::Crowd,
    fault::is_locked,
    shared::SharedConnection,
    wal::WalLimit,
    worker::{STOPPED, Worker, reply},
};

/// The most operations that one inline call reads or writes.
pub(crate) const INLINE_OPERATIONS: usize = 8;
/// The most bytes that one inline call writes, or reads as one operation's values.
pub(crate) const INLINE_BYTES: usize = 64 * 1024;
/// Only the writing thread checkpoints the write-ahead log, so one in this many inline writes is
/// sent to it.
const CHECKPOINT_TURN: usize = 64;

/// Whether a change may run on the thread that polls it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Size {
    Small,
    Large,
}

impl Size {
    pub(crate) fn of(commits: &[Commit]) -> Self {
        // A purge has no size: it deletes a history of any length.
        let size = |commit: &Commit| {
            let write = commit.write()?;
            let log: usize = write.log().iter().map(|row| row.bytes().len()).sum();
            let blobs: usize = write.added_blobs().iter().map(|(_, bytes)| bytes.len()).sum();
            Some(write.head().len() + write.values().map_or(0, <[u8]>::len) + log + blobs)
        };
        let is_small = commits.len() <= INLINE_OPERATIONS
            && commits.iter().map(size).sum::<Option<usize>>().is_some_and(|n| n <= INLINE_BYTES);
        if is_small { Self::Small } else { Self::Large }
    }
}

/// The way to the connection that writes.
pub(crate) struct Writer {
    thread: Worker<Request>,
    connection: SharedConnection,
    inline: bool,
    callers: AtomicUsize,
    lone_writes: AtomicUsize,
}

/// A change that waits for the writing thread.
struct Request {
    change: Box<dyn Change>,
    locked_out_since: Option<Instant>,
}

/// One caller's write, whatever it answers with.
trait Change: Send {
    /// Makes the change, and keeps its answer. After a rollback it may be made again.
    fn apply(&mut self, connection: &Connection) -> Result<(), Error>;

    fn is_abandoned(&self) -> bool;

    /// Sends the answer that was kept if its transaction committed, and otherwise the error.
    fn answer(self: Box<Self>, committed: Result<(), Error>);
}

/// The [`Change`] that a closure makes.
struct Call<F, T> {
    work: F,
    answer: Option<T>,
    caller: oneshot::Sender<Result<T, Error>>,
}

impl<F: Fn(&Connection) -> Result<T, Error> + Send, T: Send> Change for Call<F, T> {
    fn apply(&mut self, connection: &Connection) -> Result<(), Error> {
        (self.work)(connection).map(|answer| self.answer = Some(answer))
    }

    fn is_abandoned(&self) -> bool {
        self.caller.is_canceled()
    }

    fn answer(self: Box<Self>, committed: Result<(), Error>) {
        let Self { work, answer, caller } = *self;
        // First, or its commits could still be in memory beside the caller's next.
        drop(work);
        if let Some(result) = committed.map(|()| answer).transpose() {
            reply(caller, result);
        }
    }
}

impl Writer {
    pub(crate) fn start(
        connection: SharedConnection,
        options: &SqliteOptions,
    ) -> Result<Self, Error> {
        let (shared, settings) = (connection.clone(), options.clone());
        let thread =
            Worker::spawn("lifecycle-write", move |queue| serve(&shared, &queue, &settings))?;
        let (callers, lone_writes) = Default::default();
        Ok(Self { thread, connection, inline: options.inline, callers, lone_writes })
    }

    /// Commits what `work` does, whole or not at all. It may run more than once.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        size: Size,
        work: impl Fn(&Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let caller = Caller::arrive(&self.callers);
        if self.inline && size == Size::Small {
            // Tasks on the same thread cannot show that they are waiting until this one yields.
            yield_once().await;
            if let Some(answer) = caller.is_alone().then(|| self.write_inline(&work)).flatten() {
                return answer;
            }
        }
        let (sender, answer) = oneshot::channel();
        let change = Box::new(Call { work, answer: None, caller: sender });
        self.thread.send(Request { change, locked_out_since: None })?;
        answer.await.unwrap_or_else(|_| Err(Error::maybe_committed(StoreFault::Other, STOPPED)))
    }

    /// Commits here and now, unless that would mean waiting.
    fn write_inline<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Option<Result<T, Error>> {
        if self.lone_writes.fetch_add(1, Relaxed).is_multiple_of(CHECKPOINT_TURN) {
            return None;
        }
        let connection = self.connection.try_lock()?;
        Some(in_transaction(&connection, || work(&connection))).filter(|answer| !is_locked(answer))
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

/// The writing thread. It polls for the write lock in place of SQLite's busy handler, so that the
/// connection is free for reads meanwhile and each request has a timeout of its own.
fn serve(shared: &SharedConnection, queue: &Receiver<Request>, options: &SqliteOptions) {
    let timeout = options.busy_timeout;
    let mut checkpoints = Checkpoints::new(&shared.lock(), options.synchronous);
    let mut wal = WalLimit::new(&shared.lock(), timeout);
    let (mut crowd, mut next) = (Crowd::new(0, Duration::ZERO), Vec::new());
    loop {
        let mut group = mem::take(&mut next);
        if group.is_empty() {
            let Ok(first) = queue.recv() else { return };
            group.push(first);
        }
        crowd.gather(queue, &mut group);
        let mut backoff = Backoff::new();
        loop {
            let started = Instant::now();
            let answers = {
                let connection = shared.lock();
                group.extend(queue.try_iter());
                let callers = group.len();
                checkpoints.allow(&connection, callers, || commit_together(&connection, &mut group))
            };
            // Counted before anyone is answered, so that no caller is counted twice.
            next.extend(queue.try_iter());
            crowd = Crowd::new(group.len() + next.len(), started.elapsed());
            let answered = group.into_iter().zip(answers);
            group = answered.filter_map(|(one, answer)| one.settle(answer, timeout)).collect();
            if group.is_empty() {
                break;
            }
            group.append(&mut next);
            backoff.sleep();
        }
        wal.enforce(|| shared.lock());
    }
}

impl Request {
    /// Sends the answer, or gives the request back if it should go on waiting for the lock.
    fn settle(mut self, answer: Result<(), Error>, timeout: Duration) -> Option<Self> {
        if is_locked(&answer)
            && !self.change.is_abandoned()
            && self.locked_out_since.get_or_insert_with(Instant::now).elapsed() < timeout
        {
            return Some(self);
        }
        self.change.answer(answer);
        None
    }
}

/// Commits a group in one transaction. Savepoints would slow every group for the sake of a rare
/// failure, so after one each change is tried again alone, and fails only by its own fault.
fn commit_together(connection: &Connection, group: &mut [Request]) -> Vec<Result<(), Error>> {
    let commit_all = |requests: &mut [Request]| {
        in_transaction(connection, || {
            requests.iter_mut().try_for_each(|one| one.change.apply(connection))
        })
    };
    let concerns_all = |error: &Error| {
        matches!(error.kind(), ErrorKind::MaybeCommitted(_) | ErrorKind::Store(StoreFault::Locked))
    };
    match commit_all(group) {
        Err(error) if group.len() > 1 && !concerns_all(&error) => {
            group.chunks_mut(1).map(commit_all).collect()
        }
        shared => vec![shared; group.len()],
    }
}
