//! A host's connection to the store, which lets other hosts in around each call, and sometimes fails.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use lifecycle_core::{
    BoxError, Error, StoreFault, block_on,
    store::{Commit, Committed, FullStore, Query, Store, StoreFuture},
};
use tokio::task::yield_now;

use crate::wrapper::{Access, Wrapper, impl_store};

#[derive(Clone)]
pub struct Flaky {
    inner: Arc<dyn FullStore>,
    /// Decides which calls fail. With none, all work.
    faults: Option<Arc<Mutex<fastrand::Rng>>>,
    has_lost_race: Arc<AtomicBool>,
}

impl Flaky {
    pub fn new(inner: Arc<dyn FullStore>, faults: Option<fastrand::Rng>) -> Self {
        Self {
            inner,
            faults: faults.map(|rng| Arc::new(rng.into())),
            has_lost_race: Arc::default(),
        }
    }

    /// Whether its last call lost a race, so that the host may be backing off in real time.
    pub fn has_lost_race(&self) -> bool {
        self.has_lost_race.load(Relaxed)
    }

    fn may_fail(&self, error: fn(StoreFault, BoxError) -> Error) -> Result<(), Error> {
        match self.faults.as_ref().is_some_and(|rng| rng.lock().unwrap().u8(..40) == 0) {
            true => Err(error(StoreFault::Disconnected, "the line went dead".into())),
            false => Ok(()),
        }
    }

    /// It blocks on the store, so that the store's own threads have no say in who goes next.
    async fn read<'a, T>(&self, call: impl FnOnce() -> StoreFuture<'a, T>) -> Result<T, Error> {
        self.has_lost_race.store(false, Relaxed);
        yield_now().await;
        self.may_fail(Error::store)?;
        let answer = block_on(call());
        yield_now().await;
        answer
    }

    async fn write<'a, T>(&self, call: impl FnOnce() -> StoreFuture<'a, T>) -> Result<T, Error> {
        let answer = self.read(call).await?;
        self.may_fail(Error::maybe_committed).map(|()| answer)
    }
}

impl_store!(Flaky);

impl Wrapper for Flaky {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn around<'a, T: Send + 'a>(
        &'a self,
        access: Access,
        call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        match access {
            Access::Read => Box::pin(self.read(call)),
            Access::Write => Box::pin(self.write(call)),
        }
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        Box::pin(async {
            let answers = self.write(|| self.inner.commit(commits)).await?;
            self.has_lost_race.store(answers.contains(&Committed::Conflict), Relaxed);
            Ok(answers)
        })
    }

    fn commit_together(&self, commits: Vec<Commit>) -> StoreFuture<'_, Committed> {
        Box::pin(async {
            let answer = self.write(|| self.inner.commit_together(commits)).await?;
            self.has_lost_race.store(answer == Committed::Conflict, Relaxed);
            Ok(answer)
        })
    }
}
