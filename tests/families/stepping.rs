//! Stores that stand between a host and the real one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::Poll,
};

use lifecycle_core::{
    MemoryStore, Timestamp,
    store::{Child, Commit, Committed, Loaded, Plan, Query, Standing, Store, StoreFuture},
};

/// Has only the methods that the first release asked for.
pub struct FirstRelease(pub Arc<MemoryStore>);

impl Store for FirstRelease {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.0.load(kind, ids)
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.0.commit(commits)
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.0.log(kind, id, after, limit)
    }
}

/// A guard that is taken away, to show that the simulation notices.
#[derive(Clone, Debug, PartialEq)]
pub enum Missing {
    /// This operation's host cannot see any other, so its claim checks no ancestor.
    AncestorCheck(String),
    /// Children are created even if their parent has changed since it was read.
    Admission,
    /// A count leaves out the children that are open.
    OpenChildren,
}

/// Counts its calls, and yields once before each, which is where its host can be delayed or killed.
#[derive(Clone)]
pub struct Stepping {
    inner: Arc<MemoryStore>,
    missing: Option<Missing>,
    calls: Arc<AtomicU64>,
}

impl Stepping {
    pub fn new(inner: Arc<MemoryStore>, missing: Option<Missing>) -> Self {
        Self { inner, missing, calls: Arc::default() }
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    fn step<'a, T: 'a>(
        &'a self,
        call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(async move {
            self.calls.fetch_add(1, Relaxed);
            let mut polls = [Poll::Pending].into_iter();
            std::future::poll_fn(|context| {
                polls.next().inspect(|_| context.waker().wake_by_ref()).unwrap_or(Poll::Ready(()))
            })
            .await;
            call().await
        })
    }
}

impl Store for Stepping {
    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.step(move || match &self.missing {
            Some(Missing::AncestorCheck(own)) if ids != [own] => self.inner.load("none", ids),
            _ => self.inner.load(kind, ids),
        })
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        self.step(|| self.inner.commit(commits))
    }

    fn log<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: u64,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.step(move || self.inner.log(kind, id, after, limit))
    }

    fn commit_together(&self, commits: Vec<Commit>) -> StoreFuture<'_, Committed> {
        self.step(|| match self.missing {
            Some(Missing::Admission) => {
                Box::pin(async { self.inner.commit(commits).await.map(|_| Committed::Written) })
            }
            _ => self.inner.commit_together(commits),
        })
    }

    fn count_children<'a>(
        &'a self,
        kind: &'a str,
        parents: &'a [(&'a str, u64)],
        cap: u64,
    ) -> StoreFuture<'a, Vec<Vec<(Standing, u64)>>> {
        Box::pin(async move {
            let mut all = self.step(move || self.inner.count_children(kind, parents, cap)).await?;
            if self.missing == Some(Missing::OpenChildren) {
                all.iter_mut().for_each(|counts| counts.retain(|it| it.0 != Standing::Open));
            }
            Ok(all)
        })
    }

    fn children<'a>(
        &'a self,
        kind: &'a str,
        id: &'a str,
        after: Option<(&'a str, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Child>> {
        self.step(move || self.inner.children(kind, id, after, limit))
    }
}

impl Query for Stepping {
    fn search<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.step(move || self.inner.search(kind, plan, limit))
    }

    fn count_by_state<'a>(
        &'a self,
        kind: &'a str,
        plan: &'a Plan,
    ) -> StoreFuture<'a, Vec<(u8, u64)>> {
        self.step(move || self.inner.count_by_state(kind, plan))
    }

    fn due<'a>(
        &'a self,
        kind: &'a str,
        until: Timestamp,
        after: Option<(Timestamp, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(Timestamp, String)>> {
        self.step(move || self.inner.due(kind, until, after, limit))
    }
}
