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

use crate::wrapper::{Access, Wrapper, impl_store};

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

impl_store!(Watched);

impl Wrapper for Watched {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn around<'a, T: Send + 'a>(
        &'a self,
        _: Access,
        call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(ready(block_on(call())))
    }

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

    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.read(self.inner.search(kind, plan, limit))
    }
}
