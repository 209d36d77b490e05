//! How many keys a page reads, as the store grows.

use std::{ops::Range, sync::Arc, time::Duration};

use lifecycle_console::Console;
use lifecycle_core::{ManualClock, Pause, Registry, Tracker, store::Limits};

use crate::{
    client::Client,
    office::{File, Refund},
    sites::{
        AnyStore, START,
        map::{Map, TIGHT},
    },
};

struct Counted {
    map: Map,
    clock: ManualClock,
    files: Tracker<File, AnyStore>,
    refunds: Tracker<Refund, AnyStore>,
    client: Client,
}

fn ids(numbers: Range<u32>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}

impl Counted {
    fn new() -> Self {
        let map = Map::new(Limits { batch_keys: usize::MAX, ..TIGHT });
        let (store, clock): (AnyStore, _) = (Arc::new(map.store()), ManualClock::new(START));
        let files = Tracker::new(store.clone()).with_clock(clock.clone());
        let (refunds, mut registry) =
            (Tracker::new(store).with_clock(clock.clone()), Registry::new());
        registry.add(&files).unwrap();
        registry.add(&refunds).unwrap();
        Self { map, clock, files, refunds, client: Client::reader(&Console::new(&registry)) }
    }

    async fn keys_read(&self, link: &str, words: &str) -> usize {
        let before = self.map.contents().cost.pairs_read;
        self.client.get(link).await.says(words);
        self.map.contents().cost.pairs_read - before
    }

    async fn cancel_files(&self, numbers: Range<u32>) {
        let ids = ids(numbers);
        let batch =
            self.files.update_or_create_many(&ids, |_| File, |_, op| op.cancel("api"), "api");
        assert!(batch.await.results().iter().all(Result::is_ok));
    }

    async fn park_refunds(&self, numbers: Range<u32>) {
        let (ids, refund) = (ids(numbers), |_| Refund { card: String::new() });
        let batch = self.refunds.update_or_create_many(
            &ids,
            refund,
            |_, op| op.start("agent").and_then(|_| op.pause(Pause::approval(), "agent")),
            "api",
        );
        assert!(batch.await.results().iter().all(Result::is_ok));
    }
}

#[tokio::test]
async fn the_overview_and_the_machine_read_no_more_as_work_ends() {
    let site = Counted::new();
    let both = async || {
        let overview = site.keys_read("overview", "only the newest 5000 of each ending").await;
        (overview, site.keys_read("machine?kind=file", "5000+").await)
    };
    site.park_refunds(0..10).await;
    site.cancel_files(0..5500).await;
    let before = both().await;
    site.cancel_files(5500..6500).await;
    assert_eq!(both().await, before);
}

#[tokio::test]
async fn the_overdue_list_reads_no_more_than_a_plain_one_however_much_is_open() {
    let site = Counted::new();
    site.park_refunds(0..60).await;
    site.clock.advance(Duration::from_hours(2));
    site.park_refunds(60..600).await;
    let _ = site.refunds.sweep("upkeep").await.unwrap();

    let plain = site.keys_read("list?kind=refund", "Older").await;
    assert_eq!(site.keys_read("list?kind=refund&needs=overdue", "Older").await, plain);
}
