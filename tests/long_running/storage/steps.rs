//! What many steps and effects cost a store.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use lifecycle_core::{
    Digest, Effect, MemoryStore, State, Stop, Tracker, Work, block_on,
    store::{Commit, Committed, FullStore, Store, StoreFuture},
};

use super::{Large, metered::Metered};
use crate::{
    place::{ID, Place, Stored},
    wrapper::{Wrapper, impl_store},
};

fn result(number: usize, bytes: usize) -> String {
    format!("{number:08}").repeat(bytes / 8)
}

async fn take_steps<S: Store>(
    work: &Work<'_, Large, S>,
    count: usize,
    bytes: usize,
) -> Result<(), Stop<Large>> {
    for number in 0..count {
        let stored =
            work.step(&format!("turn-{number}"), async || Ok(result(number, bytes))).await?;
        assert!(stored == result(number, bytes));
    }
    Ok(())
}

async fn take_effects<S: Store>(
    work: &Work<'_, Large, S>,
    count: usize,
    bytes: usize,
) -> Result<(), Stop<Large>> {
    for number in 0..count {
        let effect = Effect::named(format!("call-{number}"));
        let stored = work.effect(&effect, &number, async |_| Ok(result(number, bytes))).await?;
        assert!(stored == result(number, bytes));
    }
    Ok(())
}

/// The bytes that a first run moves. A second, on another host, must ask the store for nothing.
fn moved_by(function: impl AsyncFn(&Work<'_, Large, Metered>) -> Result<(), Stop<Large>>) -> usize {
    let store = Arc::new(MemoryStore::new());
    let [here, there] = [(); 2].map(|()| Tracker::new(Metered::new(store.clone())));
    block_on(async {
        here.create(ID, &Large(String::new()), "api").await.unwrap();
        let first =
            here.run(ID, "worker", async |work| function(&work).await.and(Err(Stop::release())));
        assert_eq!(first.await.state(), Some(State::Queued));
        let second =
            there.run(ID, "worker", async |work| function(&work).await.map(|()| "done".into()));
        assert_eq!(second.await.state(), Some(State::Completed));
    });
    // Besides the claim and the ending, there may be a heartbeat.
    assert!(there.store().take_loads() + there.store().take_commits() < 10);
    here.store().take_bytes()
}

#[test]
fn a_step_costs_the_same_however_many_came_before() {
    let [few, many] =
        [300, 3_000].map(|count| moved_by(async |work| take_steps(work, count, 4096).await));
    assert!(few < 2_000_000 && many < 11 * few, "{few} bytes, and then {many}");
}

#[test]
fn an_effect_costs_the_same_however_many_came_before() {
    let [few, many] =
        [300, 3_000].map(|count| moved_by(async |work| take_effects(work, count, 4096).await));
    assert!(many < 12 * few, "{few} bytes, and then {many}");
}

#[test]
fn a_handled_failure_costs_the_same_however_many_came_before() {
    let [few, many] = [100, 1_000].map(|count| {
        let calls = AtomicUsize::new(0);
        let bytes = moved_by(async |work| {
            for number in 0..count {
                let fail = async || {
                    calls.fetch_add(1, Relaxed);
                    Err::<(), _>(result(number, 1024).into())
                };
                work.step(&format!("row-{number}"), fail).await.unwrap_err();
            }
            take_steps(work, 1, 8).await
        });
        assert_eq!(calls.into_inner(), count);
        bytes
    });
    assert!(many < 12 * few, "{few} bytes, and then {many}");
}

/// Keeps the keys of the blobs that its one operation has.
struct Counting(Arc<dyn FullStore>, std::sync::Mutex<HashSet<Digest>>);

impl_store!(Counting);

impl Wrapper for Counting {
    fn inner(&self) -> &dyn FullStore {
        &self.0
    }

    fn commit(&self, commits: Vec<Commit>) -> StoreFuture<'_, Vec<Committed>> {
        let mut keys = self.1.lock().unwrap();
        for write in commits.iter().filter_map(Commit::write) {
            keys.extend(write.added_blobs().iter().map(|(key, _)| *key));
            write.dropped_blobs().iter().for_each(|key| assert!(keys.remove(key)));
        }
        self.0.commit(commits)
    }
}

scenarios!(stored: [steps_among_effects_read_back_and_leave_nothing_behind]);

fn steps_among_effects_read_back_and_leave_nothing_behind(place: &Stored) {
    let reports = Tracker::new(Counting(place.store.clone(), Default::default()));
    let blobs = || reports.store().1.lock().unwrap().len();
    block_on(async {
        reports.create(ID, &Large(String::new()), "api").await.unwrap();
        let reply = reports.run(ID, "worker", async |work| {
            // Each new run of effects moves the steps' pages along.
            for count in [20, 40, 70] {
                take_steps(&work, count, 1024).await?;
                take_effects(&work, count - 10, 1024).await?;
            }
            Err(Stop::release())
        });
        assert_eq!(reply.await.state(), Some(State::Queued));
        let with_steps = blobs();
        let op = place.read::<Large>();
        assert_eq!((op.steps().count(), op.effects().len()), (70, 60));

        reports
            .update(ID, |op| op.start("worker").and_then(|_| op.restart("operator")))
            .await
            .unwrap();
        // Two pages of steps go with them, and the effects' last run needs none now.
        assert_eq!(with_steps - blobs(), 70 + 2 + 1);
    });
    let (op, last) = (place.read::<Large>(), Effect::named("call-59"));
    assert_eq!((op.steps().count(), op.effect_result(&last).unwrap()), (0, Some(result(59, 1024))));
}
