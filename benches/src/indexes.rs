//! What the indexes that searches use cost a write that has no use for them.

use lifecycle_core::{Error, Tracker};

use crate::{
    database::{AnyStore, Database, on_both},
    measure::{Result, Row, Target, Unit, medians, nanos_each},
    workload::{Export, WORKER, export, id, seed, toggle},
};

const OPERATIONS: usize = 20_000;
const EACH: usize = 200;

/// Each database has only one of the first two.
const WITHOUT: &str = "
    DROP INDEX IF EXISTS lifecycle_operations_by_creation;
    DROP INDEX IF EXISTS lifecycle_log_creations;
    DROP INDEX lifecycle_operations_paused;
    DROP INDEX lifecycle_operations_ready;
    DROP INDEX lifecycle_log_conflicts";

type Exports = Tracker<Export, AnyStore>;

fn compare(
    database: &Database<'_>,
    (work, target): (&str, Target),
    write: impl AsyncFn(&Exports) -> std::result::Result<(), Error>,
) -> Result<Row> {
    let (with, without) =
        (Tracker::new(database.empty()?), Tracker::new(database.altered(WITHOUT)?));
    for exports in [&with, &without] {
        database.runtime.block_on(seed(exports, 0..OPERATIONS))?;
    }
    let time = |exports| {
        nanos_each(EACH, || {
            Ok((0..EACH).try_for_each(|_| database.runtime.block_on(write(exports)))?)
        })
    };
    let [with, without] = medians(31, [&mut || time(&with), &mut || time(&without)])?;
    Ok(Row::new(work, Unit::Nanos, with, ("without the searches' indexes", without), target))
}

pub fn run() -> Result<Vec<Row>> {
    on_both(|database| {
        Ok(vec![
            compare(database, ("a plain write", Target::AtMost(1.1)), async |exports| {
                let id = id(fastrand::usize(..OPERATIONS));
                exports.update(&id, |op| toggle(op, WORKER)).await.map(drop)
            })?,
            compare(database, ("a creation", Target::None), async |exports| {
                exports.create(&id(fastrand::usize(..)), &export(), "api").await.map(drop)
            })?,
        ])
    })
}
