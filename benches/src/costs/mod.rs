//! Whether a write costs what it changes, and what many tasks and hosts cost each other.

mod outbox;
mod writes;

use crate::{
    database::{AnyStore, Database, on_both},
    measure::{Result, Row},
};

pub fn run() -> Result<Vec<Row>> {
    on_both(|database| {
        Ok(vec![
            database.large_job()?.guard(),
            database.many_tasks()?.guard(),
            database.many_senders()?.guard(),
            database.drain()?,
            database.sweep()?.guard(),
        ])
    })
}
