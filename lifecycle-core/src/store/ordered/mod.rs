//! A store with every feature, on any database with ordered keys and an atomic batch.

mod contract;

pub use contract::{Batch, Direction, Limits, Ordered, Pair, Scan};

/// A store on any [`Ordered`] database.
#[derive(Clone, Debug, Default)]
pub struct OrderedStore<O> {
    database: O,
}

impl<O> OrderedStore<O> {
    /// Keeps operations in `database`. Every key that it writes begins with `lc` and a zero byte.
    pub fn new(database: O) -> Self {
        Self { database }
    }

    /// The database, for calls of your own.
    pub fn database(&self) -> &O {
        &self.database
    }
}
