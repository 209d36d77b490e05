//! Whether a write costs what it changes, and what many tasks and hosts cost each other.

mod outbox;
mod writes;

use std::sync::Arc;

use lifecycle_core::store::FullStore;
use lifecycle_postgres::PostgresStore;
use lifecycle_sqlite::SqliteStore;
use tokio::runtime::Runtime;

use crate::{
    measure::{Result, Row},
    postgres,
    workload::runtime,
};

type AnyStore = Arc<dyn FullStore>;

/// One of the two databases.
struct Database<'a> {
    name: &'static str,
    runtime: &'a Runtime,
    /// Makes empty tables, and opens them for this many hosts.
    open: &'a dyn Fn(usize) -> Result<Vec<AnyStore>>,
}

impl Database<'_> {
    fn empty(&self) -> Result<AnyStore> {
        Ok((self.open)(1)?.remove(0))
    }

    fn rows(&self) -> Result<Vec<Row>> {
        let mut rows = vec![self.large_job()?];
        rows.extend(self.many_effects()?);
        rows.extend([self.many_tasks()?, self.many_senders()?, self.drain()?, self.sweep()?]);
        rows.iter_mut().for_each(|row| row.work = format!("{}: {}", self.name, row.work));
        Ok(rows)
    }
}

pub fn run() -> Result<Vec<Row>> {
    let (runtime, folder) = (&runtime()?, tempfile::tempdir()?);
    let sqlite = |hosts| {
        let path = folder.path().join(format!("{:x}.db", fastrand::u64(..)));
        (0..hosts).map(|_| Ok(Arc::new(SqliteStore::open(&path)?) as AnyStore)).collect()
    };
    let postgres = |hosts| {
        let pool = runtime.block_on(postgres::new_schema())?;
        let open = || runtime.block_on(PostgresStore::open(pool.clone()));
        (0..hosts).map(|_| Ok(Arc::new(open()?) as AnyStore)).collect()
    };
    let mut rows = Database { name: "SQLite", runtime, open: &sqlite }.rows()?;
    rows.extend(Database { name: "PostgreSQL", runtime, open: &postgres }.rows()?);
    Ok(rows)
}
