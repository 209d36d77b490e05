//! A worker that loses its job between planning children and creating them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use lifecycle_core::{
    Join, MemoryStore, Search, State, Tracker, block_on,
    store::{FullStore, Loaded, Store, StoreFuture},
};

use crate::{
    rig::{ID, Job},
    wrapper::{Wrapper, impl_store},
};

/// Restarts the parent when its children are first looked for.
#[derive(Default)]
struct Meddling {
    inner: MemoryStore,
    has_meddled: AtomicBool,
}

impl_store!(Meddling);

impl Wrapper for Meddling {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        Box::pin(async move {
            if ids != [ID] && !self.has_meddled.swap(true, SeqCst) {
                let operator = Tracker::<Job, _>::new(self.inner.clone());
                operator.update(ID, |op| op.restart("operator")).await?;
            }
            self.inner.load(kind, ids).await
        })
    }
}

#[test]
fn it_creates_none() {
    block_on(async {
        let jobs = Tracker::new(std::sync::Arc::new(Meddling::default()));
        jobs.create(ID, &Job, "api").await.unwrap();
        let reply = jobs.run(ID, "worker", async |work| {
            work.children("parts", [Job, Job], Join::all_succeed()).await?;
            Ok("done".into())
        });
        assert_eq!(reply.await.state(), Some(State::Queued));
        let all = jobs.search(&Search::oldest(), None, 10).await.unwrap();
        assert_eq!(Vec::from_iter(all.operations().iter().map(|op| op.id())), [ID]);
    });
}
