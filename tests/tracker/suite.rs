//! The conformance suite passes on the stores that need no database.

use std::{sync::Arc, thread};

use lifecycle_core::{
    MemoryStore, block_on,
    conformance::{self, Failure, Task},
    store::{FullStore, KeyValueStore},
};

use crate::key_value::{Cells, Compare};

fn on_a_thread(task: Task) {
    thread::spawn(|| block_on(task));
}

pub fn check_everything(store: impl FullStore + 'static) -> Result<(), Failure> {
    block_on(async {
        conformance::check_store(&store).await?;
        conformance::check_query(&store).await?;
        conformance::check_outbox(&store).await?;
        conformance::check_races(store, on_a_thread).await
    })
}

/// The checks of the traits' provided methods.
pub fn check_provided(store: impl FullStore + 'static) -> Result<(), Failure> {
    let store = Arc::new(store);
    block_on(async {
        conformance::check_blobs(&store).await?;
        conformance::check_machines(&store).await?;
        conformance::check_leases(&store).await?;
        conformance::check_tombstones(&store).await?;
        conformance::check_blob_races(store.clone(), on_a_thread).await?;
        conformance::check_lease_races(store, on_a_thread).await
    })
}

#[test]
fn the_memory_store_conforms_however_many_runs_share_it() {
    let store: Arc<dyn FullStore> = Arc::new(MemoryStore::new());
    thread::scope(|scope| {
        scope.spawn(|| check_everything(store.clone()).unwrap());
        scope.spawn(|| check_provided(store.clone()).unwrap());
        check_everything(store.clone()).unwrap();
        check_provided(store.clone()).unwrap();
    });
}

#[test]
fn the_adapter_conforms_by_bytes_and_by_version() {
    for compare in [Compare::Bytes, Compare::Version] {
        let store = KeyValueStore::new(Cells::new(compare));
        block_on(conformance::check_store(&store)).unwrap();
        block_on(conformance::check_races(store, on_a_thread)).unwrap();
    }
}

#[test]
fn the_adapter_fails_on_a_database_that_does_not_compare() {
    let store = KeyValueStore::new(Cells::new(Compare::Nothing));
    let failure = block_on(conformance::check_store(&store)).unwrap_err();
    assert_eq!(failure.check(), "only_the_stored_version_is_replaced");
}

#[tokio::test]
async fn races_run_on_a_runtime_with_one_thread() {
    conformance::check_races(MemoryStore::new(), |task| drop(tokio::spawn(task))).await.unwrap();
}

#[test]
fn a_task_that_never_runs_is_a_failure_and_not_a_hang() {
    let failure = block_on(conformance::check_races(MemoryStore::new(), drop)).unwrap_err();
    assert!(failure.to_string().contains("dropped"), "{failure}");
}
