//! A connection, together with how far its tables have been migrated.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use lifecycle_core::{Error, StoreFault};
use rusqlite::Connection;

use crate::{
    atomic::snapshot,
    fault::unwritten,
    schema::{self, MIGRATIONS},
};

/// What one call works on. Tables that have had only the first step serve all that the first
/// release did, and nothing more.
#[derive(Clone, Copy)]
pub(crate) struct Tables<'a> {
    pub connection: &'a Connection,
    steps: usize,
}

impl<'a> Tables<'a> {
    /// Asks the database, unless it `was_migrated` already: another host may migrate at any time.
    /// The answer holds for as long as the connection's transaction does.
    pub(crate) fn on(connection: &'a Connection, was_migrated: bool) -> Result<Self, Error> {
        let steps =
            if was_migrated { MIGRATIONS.len() } else { schema::recorded_steps(connection)? };
        Ok(Self { connection, steps })
    }

    pub(crate) fn is_migrated(self) -> bool {
        self.steps >= MIGRATIONS.len()
    }

    /// Runs SQL that needs every step, or says which to run.
    pub(crate) fn migrated<T>(
        self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        self.if_migrated(work)?.ok_or_else(|| {
            let reason = format!("this needs newer tables; {}", schema::advice(self.steps));
            Error::store(StoreFault::Other, reason)
        })
    }

    /// Runs SQL that needs every step, or answers `None`.
    pub(crate) fn if_migrated<T>(
        self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Error> {
        self.is_migrated().then(|| work(self.connection)).transpose().map_err(unwritten)
    }
}

/// Whether any of a store's connections has seen the tables fully migrated, which is never undone.
#[derive(Clone)]
pub(crate) struct Migrated(Arc<AtomicBool>);

impl Migrated {
    pub(crate) fn new(is_migrated: bool) -> Self {
        Self(Arc::new(is_migrated.into()))
    }

    pub(crate) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Runs `work` on the connection's tables, which no migration changes meanwhile.
    pub(crate) fn with_tables<T>(
        &self,
        connection: &Connection,
        work: impl FnOnce(Tables<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.get() {
            return work(Tables::on(connection, true)?);
        }
        let _snapshot = snapshot(connection).map_err(unwritten)?;
        let tables = Tables::on(connection, false)?;
        self.0.fetch_or(tables.is_migrated(), Relaxed);
        work(tables)
    }
}
