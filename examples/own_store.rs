//! A store of your own from two methods: the key-value adapter on redb, with the conformance suite
//! to show that it is right.
//!
//! Run it with `cargo run --example own_store`.

use std::{future::ready, io, path::Path, sync::Arc, thread};

use lifecycle_core::{
    BoxError, Error, Lifecycle, Report, State, StoreFault, Tracker, block_on, conformance,
    store::{Committed, KeyValue, KeyValueStore, StoreFuture, Swap},
};
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use serde::{Deserialize, Serialize};

/// One value under each (kind, id).
const OPERATIONS: TableDefinition<(&str, &str), &[u8]> = TableDefinition::new("operations");

/// redb blocks, so each call does its work at once. On an async runtime, move that work to a
/// blocking thread.
#[derive(Clone)]
struct Redb(Arc<Database>);

impl Redb {
    fn open(path: &Path) -> Result<Self, redb::Error> {
        let database = Database::create(path)?;
        let transaction = database.begin_write()?;
        transaction.open_table(OPERATIONS)?;
        transaction.commit()?;
        Ok(Self(Arc::new(database)))
    }

    fn read(&self, key: (&str, &str)) -> Result<Option<Vec<u8>>, redb::Error> {
        let table = self.0.begin_read()?.open_table(OPERATIONS)?;
        Ok(table.get(key)?.map(|value| value.value().to_vec()))
    }

    /// redb has one writer at a time, so nothing comes between the comparison and the write.
    fn write(&self, swap: Swap<'_>) -> Result<Committed, Error> {
        let key = (swap.kind(), swap.id());
        let transaction = self.0.begin_write().map_err(unwritten)?;
        {
            let mut table = transaction.open_table(OPERATIONS).map_err(unwritten)?;
            let stored = table.get(key).map_err(unwritten)?;
            if stored.as_ref().map(|value| value.value()) != swap.expected_bytes() {
                return Ok(Committed::Conflict);
            }
            drop(stored);
            table.insert(key, swap.bytes()).map_err(unwritten)?;
        }
        transaction.commit().map_err(uncertain)?;
        Ok(Committed::Written)
    }
}

impl KeyValue for Redb {
    fn get<'a>(&'a self, kind: &'a str, id: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(ready(self.read((kind, id)).map_err(unwritten)))
    }

    fn compare_and_set<'a>(&'a self, swap: Swap<'a>) -> StoreFuture<'a, Committed> {
        Box::pin(ready(self.write(swap)))
    }
}

fn unwritten(error: impl Into<redb::Error>) -> Error {
    let error = error.into();
    Error::store(fault(&error), error)
}

/// A commit that fails may still have reached the disk.
fn uncertain(error: impl Into<redb::Error>) -> Error {
    let error = error.into();
    Error::maybe_committed(fault(&error), error)
}

fn fault(error: &redb::Error) -> StoreFault {
    match error {
        redb::Error::Corrupted(_) => StoreFault::Corrupt,
        redb::Error::Io(error) if error.kind() == io::ErrorKind::StorageFull => StoreFault::Full,
        _ => StoreFault::Other,
    }
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", output = String)]
struct Export {
    dataset: String,
}

fn main() -> Result<(), BoxError> {
    let directory = tempfile::tempdir()?;
    let open = |name| Redb::open(&directory.path().join(name)).map(KeyValueStore::new);

    block_on(async {
        let scratch = open("scratch.redb")?;
        conformance::check_store(&scratch).await?;
        conformance::check_races(scratch, |task| {
            thread::spawn(|| block_on(task));
        })
        .await?;
        println!("The store passes the conformance suite.");

        let exports = Tracker::new(open("exports.redb")?);
        exports.create("export-42", &Export { dataset: "orders".into() }, "api").await?;
        let claim = exports.claim("export-42", "worker-1").await?.into_value().claimed();
        claim.ok_or("the export was not free")?.complete(&exports, "orders.csv".into()).await?;
        drop(exports);

        let exports = Tracker::<Export, _>::new(open("exports.redb")?);
        let late = exports.observe("export-42", Report::new(State::Running, "webhook")).await?;
        println!("After reopening the file, a late report is {}.", late.value().name());
        for entry in exports.history("export-42", 0, 100).await? {
            println!("{} {:<9} by {}", entry.number(), entry.state(), entry.actor());
        }
        Ok(())
    })
}

#[test]
fn it_runs() -> Result<(), BoxError> {
    main()
}
