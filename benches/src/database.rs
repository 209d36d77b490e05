//! Running the same work on each of the two databases.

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

pub type AnyStore = Arc<dyn FullStore>;

type Open<'a> = dyn Fn(usize) -> Result<Vec<AnyStore>> + 'a;

/// One of the two databases.
pub struct Database<'a> {
    pub runtime: &'a Runtime,
    open: &'a Open<'a>,
    is_postgres: bool,
}

impl Database<'_> {
    /// Makes empty tables, and opens them for this many hosts.
    pub fn hosts(&self, hosts: usize) -> Result<Vec<AnyStore>> {
        (self.open)(hosts)
    }

    pub fn empty(&self) -> Result<AnyStore> {
        Ok(self.hosts(1)?.remove(0))
    }

    /// Does now what PostgreSQL's autovacuum would do soon after a large load.
    pub fn settle(&self) -> Result<()> {
        if self.is_postgres {
            let pool = self.runtime.block_on(postgres::new_schema())?;
            self.runtime.block_on(sqlx::raw_sql("VACUUM ANALYZE").execute(&pool))?;
        }
        Ok(())
    }
}

pub fn on_both(measure: impl Fn(&Database<'_>) -> Result<Vec<Row>>) -> Result<Vec<Row>> {
    let (runtime, folder) = (&runtime()?, tempfile::tempdir()?);
    let sqlite = |hosts: usize| {
        let path = folder.path().join(format!("{:x}.db", fastrand::u64(..)));
        (0..hosts).map(|_| Ok(Arc::new(SqliteStore::open(&path)?) as AnyStore)).collect()
    };
    let postgres = |hosts: usize| {
        let pool = runtime.block_on(postgres::new_schema())?;
        let open = || runtime.block_on(PostgresStore::open(pool.clone()));
        (0..hosts).map(|_| Ok(Arc::new(open()?) as AnyStore)).collect()
    };
    let mut rows = Vec::new();
    for (name, open, is_postgres) in
        [("SQLite", &sqlite as &Open<'_>, false), ("PostgreSQL", &postgres, true)]
    {
        let measured = measure(&Database { runtime, open, is_postgres })?.into_iter();
        rows.extend(measured.map(|row| Row { work: format!("{name}: {}", row.work), ..row }));
    }
    Ok(rows)
}
