//! A store that counts what is asked of it, and lets other tasks in around each call.
//!
//! It blocks on the store inside, so that a store's own threads have no say in who goes next.

use std::{
    future::{poll_fn, ready},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::Poll,
};

use lifecycle_core::{
    Error, StoreFault, Timestamp, block_on,
    store::{Commit, Committed, FullStore, Loaded, Plan, Query, Store, StoreFuture},
};

pub async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

pub struct Watched {
    inner: Arc<dyn FullStore>,
    damaged: Option<&'static str>,
    uncertain: Option<usize>,
    commits: AtomicUsize,
    reads: AtomicUsize,
    conflicts: AtomicUsize,
}

impl Watched {
    pub fn new(inner: Arc<dyn FullStore>) -> Self {
        Self {
            inner,
            damaged: None,
            uncertain: None,
            commits: AtomicUsize::new(0),
            reads: AtomicUsize::new(0),
            conflicts: AtomicUsize::new(0),
        }
    }

    /// Cuts this operation's head short whenever it is loaded.
    pub fn damaging(self, id: &'static str) -> Self {
        Self { damaged: Some(id), ..self }
    }

    /// Makes the commit with this index, and then loses the answer.
    pub fn uncertain_of(self, commit: usize) -> Self {
        Self { uncertain: Some(commit), ..self }
    }

    /// How many heads, log rows and listed ids have been read since the last call.
    pub fn take_reads(&self) -> usize {
        self.reads.swap(0, Relaxed)
    }

    /// How many commits have lost a race.
    pub fn conflicts(&self) -> usize {
        self.conflicts.load(Relaxed)
    }

    fn read<'a, T: Send + 'a>(&'a self, rows: StoreFuture<'a, Vec<T>>) -> StoreFuture<'a, Vec<T>> {
        Box::pin(async move {
            let rows = block_on(rows)?;
            self.reads.fetch_add(rows.len(), Relaxed);
            yield_now().await;
            Ok(rows)
        })
    }
}

impl Store for Watched {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        Box::pin(async move {
            let mut rows = self.read(self.inner.load(kind, ids)).await?;
            let damaged = ids.iter().position(|id| Some(*id) == self.damaged);
            if let Some(Loaded::Found { head, .. }) = damaged.map(|index| &mut rows[index]) {
                head.pop();
            }
            Ok(rows)
        })
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        Box::pin(async move {
            let answers = block_on(self.inner.commit(commits))?;
            if self.uncertain == Some(self.commits.fetch_add(1, Relaxed)) {
                return Err(Error::maybe_committed(
                    StoreFault::Disconnected,
                    "the answer was lost",
                ));
            }
            let lost = answers.iter().filter(|answer| **answer == Committed::Conflict).count();
            self.conflicts.fetch_add(lost, Relaxed);
            yield_now().await;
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
        self.read(self.inner.log(kind, id, after, limit))
    }
}

impl Query for Watched {
    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.read(self.inner.search(kind, plan, limit))
    }

    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
    ) -> StoreFuture<'a, Vec<(u8, u64)>> {
        self.inner.count_by_state(kind, plan)
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        Box::pin(ready(block_on(self.inner.due(kind, until, after, limit))))
    }
}
