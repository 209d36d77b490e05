//! A damaged family, in which a parent is its own child.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use lifecycle_core::{
    Join, ManualClock, MemoryStore, Parent, State, Timestamp, Tracker, block_on,
    store::{Child, FullStore, Loaded, Store, StoreFuture},
};

use crate::{
    forged::sealed,
    jobs::Job,
    wrapper::{Wrapper, impl_store},
};

const TOP: &str = "job-1";
const MIDDLE: &str = "job-2";

/// Puts the middle operation in the top one's place, as its own parent.
struct Knotted {
    inner: MemoryStore,
    walks: AtomicU32,
}

impl_store!(Knotted);

impl Wrapper for Knotted {
    fn inner(&self) -> &dyn FullStore {
        &self.inner
    }

    fn load<'a>(&'a self, kind: &'a str, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<Loaded>> {
        Box::pin(async move {
            let mut loaded = self.inner.load(kind, ids).await?;
            if let ([MIDDLE], [Loaded::Found { head, .. }]) = (ids, &mut loaded[..])
                && let Some(at) = head.windows(TOP.len()).position(|it| it == TOP.as_bytes())
            {
                head[at..at + TOP.len()].copy_from_slice(MIDDLE.as_bytes());
                *head = sealed(head[..head.len() - 4].to_vec());
            }
            Ok(loaded)
        })
    }

    fn children<'a>(
        &'a self,
        kind: &'a str,
        _: &'a str,
        after: Option<(&'a str, &'a str)>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Child>> {
        assert!(self.walks.fetch_add(1, Relaxed) < 100, "it is going round in circles");
        self.inner.children(kind, TOP, after, limit)
    }
}

#[test]
fn the_check_of_a_rerun_ends() {
    block_on(async {
        let (inner, clock) = (MemoryStore::new(), ManualClock::new(Timestamp::UNIX_EPOCH));
        let jobs = Tracker::new(inner.clone()).with_clock(clock.clone());
        jobs.create(TOP, &Job, "api").await.unwrap();
        for (parent, child) in [(TOP, MIDDLE), (MIDDLE, "job-3")] {
            clock.advance(Duration::from_secs(1));
            jobs.create_child(&Parent::new::<Job>(parent), child, &Job, "api").await.unwrap();
            jobs.update(parent, |op| op.join(Join::all_succeed().of(1), "api")).await.unwrap();
        }
        jobs.update(MIDDLE, |op| op.cancel("api")).await.unwrap();

        let knotted = Tracker::<Job, _>::new(Knotted { inner, walks: 0.into() }).with_clock(clock);
        let rerun = knotted.update(MIDDLE, |op| op.rerun("api")).await.unwrap();
        assert_eq!(rerun.operation().state(), State::Running);
        assert_eq!(rerun.operation().parent(), Some(("job", MIDDLE)));
    });
}
