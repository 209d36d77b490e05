//! What is too large for one batch is cut up safely, or refused whole.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lifecycle_core::{
    ErrorKind, Join, ManualClock, Parent, Search, State, StoreFault, Timestamp, Tracker,
    store::{Batch, Committed, Limits, Ordered, OrderedStore, Pair, Scan, Store, StoreFuture},
};
use tokio::task::yield_now;

use super::jobs::*;
use crate::{
    map::{Map, TIGHT},
    rig::{START, refusal},
};

const SMALL_BATCHES: Limits = Limits { batch_bytes: 200_000, ..TIGHT };

#[tokio::test]
async fn values_larger_than_a_batch_are_written_replaced_and_purged() {
    let map = Map::new(SMALL_BATCHES);
    let job = Film(text(500_000));
    films(&map).create("epic", &job, "api").await.unwrap();
    films(&map).update("epic", |op| op.start("worker")).await.unwrap();
    for length in [700_000, 300_000] {
        let checkpoint = text(length);
        films(&map).update("epic", |op| op.checkpoint(&checkpoint, "worker")).await.unwrap();
        let stored: usize = map.contents().keys.values().map(Vec::len).sum();
        assert!((0..2000).contains(&(stored - 500_000 - length)), "{stored} bytes are stored");
    }
    assert_eq!(films(&map).get("epic").await.unwrap().job().unwrap(), job);
    films(&map).update("epic", |op| op.release("worker")).await.unwrap();
    forget(&map, "epic").await;
    assert_eq!(keys_of(&map, "epic").len(), 0);
}

#[tokio::test]
async fn a_large_creation_that_is_cut_off_leaves_no_operation_and_no_keys_for_ever() {
    let job = Film(text(500_000));
    let mut cut_off = 0;
    for (writes, is_repeated) in (0..).flat_map(|writes| [(writes, true), (writes, false)]) {
        let map = Map::new(SMALL_BATCHES);
        map.contents().writes_left = Some(writes);
        let Err(error) = films(&map).create("epic", &job, "api").await else { break };
        assert_eq!(error.kind(), ErrorKind::Store(StoreFault::Disconnected));
        cut_off += 1;
        map.contents().writes_left = None;
        assert_eq!(refusal(films(&map).get("epic").await), ErrorKind::NotFound);
        if is_repeated {
            films(&map).create("epic", &job, "api").await.unwrap();
            assert_eq!(films(&map).drop_tombstones(Timestamp::MAX).await.unwrap(), 0);
            assert_eq!(films(&map).get("epic").await.unwrap().job().unwrap(), job);
            forget(&map, "epic").await;
        }
        films(&map).drop_tombstones(Timestamp::MAX).await.unwrap();
        assert_eq!(keys_of(&map, "epic").len(), 0, "after {writes} writes");
    }
    assert!(cut_off >= 10, "{cut_off}");
}

#[tokio::test]
async fn a_large_purge_hides_everything_at_once_and_the_next_one_finishes_it() {
    let map = Map::new(TIGHT);
    let films = films(&map);
    for id in ["saga", "other"] {
        films.create(id, &Film::default(), "api").await.unwrap();
    }
    films.update("saga", |op| op.join(Join::all_succeed(), "api")).await.unwrap();
    for n in 0..100 {
        let (parent, child) = (Parent::new::<Film>("saga"), format!("part-{n}"));
        films.create_child(&parent, &child, &Film::default(), "api").await.unwrap();
        films.update("saga", |op| op.link("reel", n.to_string(), "api")).await.unwrap();
    }
    for id in ["saga", "other"] {
        films.update(id, |op| op.cancel("api")).await.unwrap();
    }
    assert_eq!(films.sweep("sweeper").await.unwrap().failures().len(), 0);

    map.contents().writes_left = Some(2);
    let lost = ErrorKind::MaybeCommitted(StoreFault::Disconnected);
    assert_eq!(refusal(films.purge("saga").await), lost);
    map.contents().writes_left = None;
    assert!(keys_of(&map, "saga").len() > 200);
    assert_eq!(refusal(films.get("saga").await), ErrorKind::Purged);
    assert_eq!(refusal(films.find("reel", "99").await), ErrorKind::NotFound);
    let store = map.store();
    assert_eq!(store.log("film", "saga", 0, 999).await.unwrap().len(), 0);
    assert_eq!(store.children("film", "saga", None, 999).await.unwrap().len(), 0);
    assert_eq!(store.count_children("film", &[("saga", 0)], 999).await.unwrap(), [[]]);

    films.purge("other").await.unwrap();
    assert_eq!(keys_of(&map, "saga").len(), 2, "the tombstone and its index entry");
    assert_eq!(films.purge_ended(Timestamp::MAX).await.unwrap().done(), 100);
    assert_eq!(films.drop_tombstones(Timestamp::MAX).await.unwrap(), 102);
    assert_eq!(map.contents().keys.len(), 1, "only the kind's sort of machine");
}

#[tokio::test]
async fn what_must_be_atomic_and_does_not_fit_is_refused_with_nothing_written() {
    let map = Map::new(Limits { key_bytes: 256, ..TIGHT });
    let (films, mails) = (films(&map), host::<Mail>(&map));
    films.create("saga", &Film::default(), "api").await.unwrap();
    films.update("saga", |op| op.join(Join::all_succeed(), "api")).await.unwrap();
    mails.create("letter", &Mail, "api").await.unwrap();
    let before = map.contents().keys.clone();

    let parts = |count| (0..count).map(|n| (format!("part-{n}"), Film::default()));
    let parent = Parent::new::<Film>("saga");
    let many_moves = mails.update("letter", |op| {
        (0..50).try_for_each(|_| op.start("worker").and_then(|_| op.release("worker")).map(drop))
    });
    let errors = [
        films.create_children(&parent, parts(50), "api").await.unwrap_err(),
        many_moves.await.unwrap_err(),
        films.create(&text(220), &Film::default(), "api").await.unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        assert!(error.to_string().contains("and the database takes"), "{error}");
    }
    assert_eq!(map.contents().keys, before);

    films.create_children(&parent, parts(9), "api").await.unwrap();
    let children = films.count_by_state(&Search::oldest().children_of::<Film>("saga")).await;
    assert_eq!(children.unwrap().of(State::Accepted), 9);
}

/// Holds back each write that `is_held` picks, until `is_due`.
struct Held {
    map: Map,
    is_held: fn(&Batch) -> bool,
    is_due: fn() -> bool,
}

impl Ordered for Held {
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
        self.map.read(scans)
    }

    fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        Box::pin(async move {
            while batches.iter().any(self.is_held) && !(self.is_due)() {
                yield_now().await;
            }
            self.map.write(batches).await
        })
    }

    fn limits(&self) -> Limits {
        self.map.limits
    }
}

#[tokio::test]
async fn a_blob_that_is_written_again_survives_the_late_deletion_of_its_last_copy() {
    static HAS_STAGED: AtomicBool = AtomicBool::new(false);
    static HAS_TIDIED: AtomicBool = AtomicBool::new(false);
    let map = Map::new(Limits { batch_bytes: 65_536, ..TIGHT });
    let (first, second) = (text(70_000), text(70_001));
    films(&map).create("epic", &Film::default(), "api").await.unwrap();
    films(&map).update("epic", |op| op.start("worker")).await.unwrap();
    films(&map).update("epic", |op| op.checkpoint(&first, "worker")).await.unwrap();

    let save = async |text: &String, is_held: fn(&Batch) -> bool, is_due: fn() -> bool| {
        let store = OrderedStore::new(Held { map: map.clone(), is_held, is_due });
        let films = Tracker::<Film, _>::new(store).with_clock(ManualClock::new(START));
        films.update("epic", |op| op.checkpoint(text, "worker")).await.unwrap();
    };
    let only_deletes = |batch: &Batch| batch.changes.iter().all(|(_, value)| value.is_none());
    let is_the_commit = |batch: &Batch| {
        batch.changes.iter().any(|(key, _)| key.starts_with(b"lc\0\x01film\0oepic\0\x02"))
    };
    // One host deletes the first blob just after the other has written it again, ahead of its commit.
    tokio::join!(
        biased;
        async {
            save(&second, only_deletes, || HAS_STAGED.load(Relaxed)).await;
            HAS_TIDIED.store(true, Relaxed);
        },
        save(&first, is_the_commit, || {
            HAS_STAGED.store(true, Relaxed);
            HAS_TIDIED.load(Relaxed)
        }),
    );
    assert_eq!(films(&map).get("epic").await.unwrap().last_checkpoint().unwrap(), Some(first));
}
