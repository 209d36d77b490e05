//! Whether a write costs what it changes, and what many tasks and hosts cost each other.

mod outbox;
mod writes;

use crate::{
    database::{AnyStore, Database, on_both},
    measure::{Result, Row},
};

pub fn run() -> Result<Vec<Row>> {
    on_both(|database| {
        let mut rows = vec![database.large_job()?];
        rows.extend([database.many_tasks()?, database.many_senders()?]);
        rows.extend([database.drain()?, database.sweep()?]);
        Ok(rows)
    })
}
