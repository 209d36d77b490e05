//! Stores that stand between a host and the real one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::Poll,
};

use lifecycle_core::{
    MemoryStore,
    store::{Commit, Committed, FullStore, Loaded, Query, Standing, Store, StoreFuture},
};

use crate::wrapper::{Access, Wrapper, impl_store};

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
    children_counted: Arc<AtomicU64>,
}

impl Stepping {
    pub fn new(inner: Arc<MemoryStore>, missing: Option<Missing>) -> Self {
        Self { inner, missing, calls: Arc::default(), children_counted: Arc::default() }
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    pub fn children_counted(&self) -> u64 {
        self.children_counted.load(Relaxed)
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

impl_store!(Stepping);

impl Wrapper for Stepping {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn around<'a, T: Send + 'a>(
        &'a self,
        _: Access,
        call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        self.step(call)
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        self.step(move || match &self.missing {
            Some(Missing::AncestorCheck(own)) if ids != [own] => self.inner.load("none", ids),
            _ => self.inner.load(kind, ids),
        })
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
            self.children_counted.fetch_add(all.iter().flatten().map(|it| it.1).sum(), Relaxed);
            if self.missing == Some(Missing::OpenChildren) {
                all.iter_mut().for_each(|counts| counts.retain(|it| it.0 != Standing::Open));
            }
            Ok(all)
        })
    }
}
