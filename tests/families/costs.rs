//! What waiting, and ending a child, ask of the store.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::future::{join, join_all};
use lifecycle_core::{
    Join, MemoryStore, Registry, Report, State, State::*, Timestamp, Tracker, Watch,
};

use crate::{
    kin::{Export, PARENT, parent},
    sites::Site,
    stepping::Stepping,
};

on_every_store!(heartbeats_seldom_move_the_due_time_and_silence_is_still_on_time);

const SECOND: Duration = Duration::from_secs(1);

type Exports = Tracker<Export, Stepping>;

/// A parent that has joined these many children of its own job type.
async fn family(store: &Stepping, join: Join, size: u64) -> Exports {
    let exports = Tracker::new(store.clone());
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
