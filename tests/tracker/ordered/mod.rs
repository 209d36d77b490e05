//! The store on an ordered database.

mod contract;
mod costs;
mod jobs;
mod limits;
mod stored;

use std::{sync::Arc, time::Duration};

use lifecycle_core::{
    Timestamp, Tracker,
    store::{
        Batch, Committed, Limits, Ordered, OrderedStore, Pair, Query, Scan, Store, StoreFuture,
    },
};

use crate::{
    map::{Map, TIGHT},
    redb_adapter::Redb,
    rig::{MINUTE, START},
    suite::check_everything,
};

#[test]
fn it_conforms_within_tight_limits() {
    check_everything(Map::new(TIGHT).store()).unwrap();
}

#[test]
fn it_conforms_on_redb() {
    let folder = tempfile::tempdir().unwrap();
    check_everything(OrderedStore::new(Redb::open(folder.path().join("a.redb")).unwrap())).unwrap();
}

/// Overrides every default. Its workers get another map, to show who is called.
struct Server {
    own: Map,
    workers: Map,
}

impl Ordered for Server {
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
        self.own.read(scans)
    }

    fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        self.own.write(batches)
    }

    fn limits(&self) -> Limits {
        TIGHT
    }

    fn in_transaction(&self) -> bool {
        true
    }

    fn time_limit(&self) -> Duration {
        MINUTE
    }

    fn server_time(&self) -> Option<Timestamp> {
        Some(START)
    }

    fn for_workers(&self) -> Option<Box<dyn Ordered>> {
        Some(Box::new(self.workers.clone()))
    }
}

#[tokio::test]
async fn what_a_server_overrides_reaches_the_tracker() {
    let (own, workers) = (Map::new(TIGHT), Map::new(TIGHT));
    let store = OrderedStore::new(Arc::new(Server { own: own.clone(), workers: workers.clone() }));
    assert!(store.in_transaction());
    assert_eq!((store.time_limit(), store.server_time()), (MINUTE, Some(START)));
    Tracker::new(store.for_workers().unwrap()).create("a", &jobs::Mail, "api").await.unwrap();
    assert!(own.contents().keys.is_empty() && !workers.contents().keys.is_empty());
}
