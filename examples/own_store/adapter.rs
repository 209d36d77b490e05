//! The whole adapter for redb. `OrderedStore::new(Redb::open(path)?)` is a store with every feature.

use std::{io, path::Path};

use lifecycle_core::{
    Error, StoreFault,
    store::{Batch, Committed, Direction, Limits, Ordered, Pair, Scan, StoreFuture},
};
use redb::{Database, ReadableDatabase, ReadableTable, Table, TableDefinition};

const KEYS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("lifecycle");

/// A redb file, which one process can have open at a time.
///
/// redb blocks, and so does each call here. A busy async service should move them to its runtime's
/// blocking threads.
pub struct Redb(Database);

impl Redb {
    pub fn open(path: impl AsRef<Path>) -> Result<Self, redb::Error> {
        let database = Database::create(path)?;
        let transaction = database.begin_write()?;
        transaction.open_table(KEYS)?;
        transaction.commit()?;
        Ok(Self(database))
    }

    /// One read transaction sees one moment.
    fn read_now(&self, scans: &[Scan]) -> Result<Vec<Vec<Pair>>, redb::Error> {
        let table = self.0.begin_read()?.open_table(KEYS)?;
        let answer = |scan: &Scan| {
            let pairs = table.range(&scan.start[..]..&scan.end[..])?.map(|pair| {
                let (key, value) = pair?;
                Ok((key.value().to_vec(), value.value().to_vec()))
            });
            match scan.direction {
                Direction::Ascending => pairs.take(scan.limit as usize).collect(),
                Direction::Descending => pairs.rev().take(scan.limit as usize).collect(),
            }
        };
        scans.iter().map(answer).collect()
    }

    /// redb has one writer at a time, so nothing comes between a batch's check and its changes.
    fn write_now(&self, batches: &[Batch]) -> Result<Vec<Committed>, Error> {
        let transaction = self.0.begin_write().map_err(unwritten)?;
        let mut table = transaction.open_table(KEYS).map_err(unwritten)?;
        let answers = batches.iter().map(|batch| apply(&mut table, batch).map_err(unwritten));
        let answers = answers.collect::<Result<Vec<_>, _>>()?;
        drop(table);
        if answers.contains(&Committed::Written) {
            transaction.commit().map_err(uncertain)?;
        }
        Ok(answers)
    }
}

fn apply(table: &mut Table<'_, &[u8], &[u8]>, batch: &Batch) -> Result<Committed, redb::Error> {
    for (key, expected) in &batch.expected {
        if table.get(&key[..])?.as_ref().map(|stored| stored.value()) != expected.as_deref() {
            return Ok(Committed::Conflict);
        }
    }
    for (key, value) in &batch.changes {
        match value {
            Some(value) => table.insert(&key[..], &value[..])?,
            None => table.remove(&key[..])?,
        };
    }
    Ok(Committed::Written)
}

impl Ordered for Redb {
    fn read<'a>(&'a self, scans: &'a [Scan]) -> StoreFuture<'a, Vec<Vec<Pair>>> {
        Box::pin(async { self.read_now(scans).map_err(unwritten) })
    }

    fn write<'a>(&'a self, batches: &'a [Batch]) -> StoreFuture<'a, Vec<Committed>> {
        Box::pin(async { self.write_now(batches) })
    }

    /// redb takes gigabytes in a key or a value, and no store comes near that.
    fn limits(&self) -> Limits {
        Limits::NONE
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
