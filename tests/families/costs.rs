//! What waiting, and ending a child, ask of the store.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::future::{join, join_all};
use lifecycle_core::{
    Delivery, Join, Lifecycle, ManualClock, MemoryStore, Registry, Report, State, State::*,
    Timestamp, Tracker, store::Sender, types::Watch,
};

use crate::{
    kin::{Export, File, Kin, PARENT, parent},
    sites::{START, Site},
    stepping::Stepping,
};

on_every_store!(
    heartbeats_seldom_move_the_due_time_and_silence_is_still_on_time,
    a_sweep_looks_at_a_parent_only_after_news,
    upkeep_decides_a_join_that_has_no_recount,
    so_does_a_sweep_after_rescheduling,
    a_walk_passes_over_what_is_backing_off,
);

const SECOND: Duration = Duration::from_secs(1);

type Exports = Tracker<Export, Stepping>;

/// A parent that has joined these many children of its own job type.
async fn family(store: &Stepping, join: Join, size: u64) -> Exports {
    let exports = Tracker::new(store.clone()).with_clock(ManualClock::new(START));
    exports.create(PARENT, &Export, "api").await.unwrap();
    exports.update(PARENT, |op| op.join(join.of(size), "api")).await.unwrap();
    let children = (0..size).map(|number| (number.to_string(), Export));
    exports.create_children(&parent(), children, "api").await.unwrap();
    exports
}

async fn end(exports: &Exports, children: impl IntoIterator<Item = u64>, state: State) {
    for child in children {
        exports.observe(&child.to_string(), Report::new(state, "provider")).await.unwrap();
    }
}

async fn heartbeats_seldom_move_the_due_time_and_silence_is_still_on_time(site: &Site) {
    let exports = site.tracker::<Export>();
    exports.create("a", &Export, "api").await.unwrap();
    let claim = exports.claim("a", "worker").await.unwrap().into_value().claimed().unwrap();
    let mut due_times = BTreeSet::new();
    for _ in 0..20 {
        site.clock.advance(7 * SECOND);
        let due = site.store.due("export", Timestamp::MAX, None, 9).await.unwrap()[0].0;
        assert!(due > exports.now());
        due_times.insert(due);
        claim.heartbeat(&exports).await.unwrap();
    }
    assert_eq!(due_times.len(), 5, "one for each half of the silence");

    let version = exports.get("a").await.unwrap().version();
    site.clock.advance(60 * SECOND - Duration::from_micros(1));
    let mut registry = Registry::new();
    registry.add(&exports).unwrap();
    registry.run_once("upkeep", |error| panic!("{error}")).await;
    assert_eq!(exports.get("a").await.unwrap().version(), version);
    site.clock.advance(Duration::from_micros(1));
    registry.run_once("upkeep", |error| panic!("{error}")).await;
    assert_eq!(exports.get("a").await.unwrap().state(), Unknown);
}

#[tokio::test]
async fn watchers_do_not_count_the_family_at_every_ending() {
    const ENDED: u64 = 300;
    let catch_up = async |mut watch: Watch<Export>| {
        let mut shown = 0;
        while shown < ENDED {
            let update = watch.next_update().await.unwrap().unwrap();
            let succeeded = update.operation().children().unwrap().succeeded();
            assert!(succeeded >= shown, "the count went back");
            shown = succeeded;
        }
    };
    let calls = async |watchers| {
        let store = Stepping::new(Arc::new(MemoryStore::new()), None);
        let exports = family(&store, Join::all_succeed(), ENDED + 1).await;
        let watching = join_all((0..watchers).map(|_| catch_up(exports.watch(PARENT, None))));
        let both = join(watching, end(&exports, 0..ENDED, Completed));
        // Only a watcher that never gets the last count takes this long.
        tokio::time::timeout(60 * SECOND, both).await.unwrap();
        store.calls()
    };
    let (alone, watched) = (calls(0).await, calls(10).await);
    assert!(watched < 2 * alone, "{watched} calls, against {alone} alone");
}

/// How many rows would make a sweep read a parent.
async fn calls_for_a_sweep(site: &Site) -> usize {
    let due = site.store.due("export", Timestamp::MAX, None, 9).await.unwrap();
    due.len() + site.store.recounts("export", None, 9).await.unwrap().len()
}

/// Completes a file on a host that does not know the parent's job type, and so decides no join.
async fn complete_alone(site: &Site, file: &str) {
    site.tracker::<File>().observe(file, Report::new(Completed, "provider")).await.unwrap();
}

async fn a_sweep_looks_at_a_parent_only_after_news(site: &Site) {
    let kin = Kin::joined(site, Join::all_succeed().of(2), &["a", "b"]).await;
    // Nobody sweeps the files.
    let sweeper = site.tracker::<Export>();
    for file in ["a", "b"] {
        assert!(sweeper.sweep("sweeper").await.unwrap().written().is_empty());
        assert_eq!(calls_for_a_sweep(site).await, 0);
        complete_alone(site, file).await;
    }
    assert_eq!(kin.state().await, Running);
    assert_eq!(sweeper.sweep("sweeper").await.unwrap().written().len(), 1);
    assert_eq!((kin.state().await, calls_for_a_sweep(site).await), (Completed, 0));
}

/// That is how a host of an earlier release leaves it.
async fn met_with_no_recount(site: &Site) -> Kin {
    let kin = Kin::joined(site, Join::all_succeed().of(1), &["a"]).await;
    complete_alone(site, "a").await;
    for (id, number) in site.store.recounts("export", None, 9).await.unwrap() {
        site.store.clear_recounts("export", &[(&id, number)]).await.unwrap();
    }
    kin
}

async fn so_does_a_sweep_after_rescheduling(site: &Site) {
    let kin = met_with_no_recount(site).await;
    assert!(kin.exports.reschedule().await.unwrap().failures().is_empty());
    kin.sweep().await;
    assert_eq!(kin.state().await, Completed);
}

async fn upkeep_decides_a_join_that_has_no_recount(site: &Site) {
    let kin = met_with_no_recount(site).await;
    let mut registry = Registry::new();
    registry.add(&kin.exports).unwrap();
    registry.run_once("upkeep", |error| panic!("{error}")).await;
    assert_eq!(kin.state().await, Completed);
}

#[tokio::test]
async fn a_parent_that_was_stored_as_always_due_is_decided_or_put_to_rest() {
    let site = Site::sqlite().await;
    let kin = Kin::joined(&site, Join::all_succeed().of(1), &["a"]).await;
    let store_as_before = || {
        let always = Timestamp::MIN.unix_micros();
        let sql = format!(
            "UPDATE lifecycle_operations SET due_at = {always} WHERE kind = 'export';
             DELETE FROM lifecycle_recounts"
        );
        rusqlite::Connection::open(&site.address).unwrap().execute_batch(&sql).unwrap();
    };
    store_as_before();
    let mut registry = Registry::new();
    registry.add(&kin.exports).unwrap();
    registry.run_once("upkeep", |error| panic!("{error}")).await;
    kin.sweep().await;
    assert_eq!((kin.state().await, calls_for_a_sweep(&site).await), (Running, 0));

    complete_alone(&site, "a").await;
    store_as_before();
    kin.sweep().await;
    assert_eq!(kin.state().await, Completed);
}

#[tokio::test]
async fn failures_far_from_the_limit_are_not_all_counted_and_the_one_past_it_is() {
    const TOLERATED: u64 = 2000;
    let store = Stepping::new(Arc::new(MemoryStore::new()), None);
    let exports = family(&store, Join::at_most_failing(TOLERATED), TOLERATED + 2).await;
    end(&exports, 0..500, Failed).await;
    let counts = store.children_counted() / TOLERATED;
    assert!(counts < 25, "the family was counted {counts} times");

    end(&exports, 500..TOLERATED, Failed).await;
    assert_eq!(exports.get(PARENT).await.unwrap().state(), Running);
    end(&exports, [TOLERATED], Failed).await;
    assert_eq!(exports.get(PARENT).await.unwrap().state(), Failed);
}

#[tokio::test]
async fn an_uncounted_failure_still_meets_the_join_or_is_swept() {
    let store = Stepping::new(Arc::new(MemoryStore::new()), None);
    let exports = family(&store, Join::at_most_failing(1000), 3).await;
    end(&exports, 0..3, Failed).await;
    assert_eq!(exports.get(PARENT).await.unwrap().state(), Completed);

    let store = Stepping::new(Arc::new(MemoryStore::new()), None);
    let exports = family(&store, Join::at_most_failing(200), 300).await;
    end(&Tracker::new(store).with_clock(ManualClock::new(START)), 0..200, Failed).await;
    end(&exports, [200], Failed).await;
    assert!(exports.sweep("sweeper").await.unwrap().failures().is_empty());
    assert_eq!(exports.get(PARENT).await.unwrap().state(), Failed);
}

#[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
#[lifecycle(kind = "announced", outbox)]
struct Announced;

async fn a_walk_passes_over_what_is_backing_off(site: &Site) {
    const OPERATIONS: u64 = 2100;
    let announced = site.tracker::<Announced>();
    let ids: Vec<_> = (0..OPERATIONS).map(|number| number.to_string()).collect();
    let created =
        announced.update_or_create_many(&ids, |_| Announced, |_, op| op.enqueue("api"), "api");
    assert!(created.await.results().iter().all(Result::is_ok));
    for failures in [OPERATIONS as usize, 0] {
        let tally = announced.deliver_with(Delivery::new(), async |_, _| Err("down".into()));
        assert_eq!(tally.await.unwrap().failures().len(), failures);
    }

    // One call looks at far fewer rows than these, so it would not get as far as the new one.
    announced.create("new", &Announced, "api").await.unwrap();
    let mut sender = Sender::new(announced.now(), announced.now());
    let rows = sender.advance(site.store.lease("announced", &sender, 9).await.unwrap());
    assert_eq!((rows.len(), sender.is_done()), (1, true));

    site.clock.advance(2 * SECOND);
    let tally = announced.deliver_with(Delivery::new(), async |_, _| Ok(())).await.unwrap();
    assert_eq!(tally.done(), 2 * OPERATIONS + 1);
}

#[tokio::test]
async fn a_sweep_counts_a_family_no_more_often_for_thousands_of_endings() {
    const SIZE: u64 = 2500;
    let store = Stepping::new(Arc::new(MemoryStore::new()), None);
    let exports = family(&store, Join::at_most_failing(SIZE - 1), SIZE).await;
    let mut counts = Vec::new();
    for children in [0..1, 1..2100] {
        end(&exports, children, Failed).await;
        let before = store.children_counted();
        assert!(exports.sweep("sweeper").await.unwrap().failures().is_empty());
        counts.push((store.children_counted() - before).div_ceil(SIZE));
    }
    assert!(counts[0] > 0 && counts[1] == counts[0], "{counts:?}");
}
