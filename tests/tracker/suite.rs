//! The conformance suite passes on the stores that need no database.

use std::{
    future::ready,
    sync::{Arc, Mutex},
    thread,
};

use lifecycle_core::{
    ErrorKind, MemoryStore, Tracker, block_on,
    conformance::{self, Failure, Task},
    store::{Committed, FullStore, KeyValue, KeyValueStore, Loaded, Store, StoreFuture, Swap},
};

use crate::key_value::{Cells, Compare, Unannounced};

pub fn on_a_thread(task: Task) {
    thread::spawn(|| block_on(task));
}

pub fn check_everything(store: impl FullStore + 'static) -> Result<(), Failure> {
    let store = Arc::new(store);
    block_on(async {
        conformance::check_store(&store).await?;
        conformance::check_query(&store).await?;
        conformance::check_outbox(&store).await?;
        conformance::check_races(store.clone(), on_a_thread).await?;
        conformance::check_lease_races(store, on_a_thread).await
    })
}

#[test]
fn the_memory_store_conforms_however_many_runs_share_it() {
    let store: Arc<dyn FullStore> = Arc::new(MemoryStore::new());
    thread::scope(|scope| {
        scope.spawn(|| check_everything(store.clone()).unwrap());
        check_everything(store.clone()).unwrap();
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

const SOUND: &[u8] =
    &[1, 4, 0xac, 2, 1, 2, b'h', b'd', 1, b'v', 2, 1, b'x', 1, b'y', 0xce, 0x8c, 0x20, 0xb7];

/// A database of one value and its version, which it compares as well as the bytes.
struct OneCell(Mutex<(Vec<u8>, u64)>);

impl KeyValue for OneCell {
    fn get<'a>(&'a self, _: &'a str, _: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(ready(Ok(Some(self.0.lock().unwrap().0.clone()))))
    }

    fn compare_and_set<'a>(&'a self, swap: Swap<'a>) -> StoreFuture<'a, Committed> {
        let mut cell = self.0.lock().unwrap();
        if (swap.expected_bytes(), swap.expected_version()) != (Some(&cell.0), cell.1) {
            return Box::pin(ready(Ok(Committed::Conflict)));
        }
        *cell = (swap.bytes().into(), swap.version());
        Box::pin(ready(Ok(Committed::Written)))
    }
}

#[test]
fn the_adapter_purges_a_cell_that_it_cannot_read() {
    let purge = |bytes: &[u8], version| {
        let store = KeyValueStore::new(OneCell(Mutex::new((bytes.into(), version))));
        let exports = Tracker::<Unannounced, _>::new(&store);
        let answer =
            block_on(exports.purge_unreadable("a", ErrorKind::Corrupt)).map_err(|it| it.kind());
        (answer, block_on(store.load("export", &["a"])).unwrap() == [Loaded::Purged])
    };
    assert_eq!(purge(&SOUND[..9], 300), (Ok(()), true));
    assert_eq!(purge(&[], 1), (Ok(()), true));
    // The damage has reached the version, which this database insists on.
    assert_eq!(purge(&[], 300), (Err(ErrorKind::Contended), false));
}

/// Answers each read with the last of the values that it has left.
struct Restored(Mutex<Vec<Vec<u8>>>);

impl KeyValue for Restored {
    fn get<'a>(&'a self, _: &'a str, _: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(ready(Ok(self.0.lock().unwrap().pop())))
    }

    fn compare_and_set<'a>(&'a self, _: Swap<'a>) -> StoreFuture<'a, Committed> {
        panic!("a sound cell was overwritten")
    }
}

#[test]
fn the_adapter_does_not_purge_a_cell_that_was_restored_meanwhile() {
    let reads = vec![SOUND.to_vec(), Vec::new(), Vec::new()];
    let exports = Tracker::<Unannounced, _>::new(KeyValueStore::new(Restored(reads.into())));
    let refusal = block_on(exports.purge_unreadable("a", ErrorKind::Corrupt)).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Contended);
}
