//! Histories and due times.
//!
//! Each must be one index range whatever the statistics say, so the limit is hidden from the planner:
//! `LIMIT (SELECT $n)` keeps it from reading and sorting a range that it believes is small.

use lifecycle_core::{Error, Timestamp};

use crate::{
    column::{Time, bigint, get},
    fault::Access,
    link::Link,
    statement::query,
};

const LOG: &str = "
    SELECT bytes FROM lifecycle_log WHERE kind = $1 AND id = $2 AND number > $3
    ORDER BY number LIMIT (SELECT $4)";

const DUE: &str = "
    SELECT due_at, id FROM lifecycle_operations
    WHERE kind = $1 AND (due_at, id) > ($2, $3) AND due_at <= $4
    ORDER BY due_at, id LIMIT (SELECT $5)";

pub(crate) async fn log(
    link: impl Link,
    kind: &str,
    id: &str,
    after: u64,
    limit: usize,
) -> Result<Vec<Vec<u8>>, Error> {
    let page = || query(LOG).bind(kind).bind(id).bind(bigint(after)).bind(bigint(limit));
    link.run(Access::Read, page).await?.iter().map(|row| get(row, 0)).collect()
}

pub(crate) async fn due(
    link: impl Link,
    kind: &str,
    until: Timestamp,
    after: Option<(Timestamp, &str)>,
    limit: usize,
) -> Result<Vec<(Timestamp, String)>, Error> {
    link.keep_time().await?;
    let (time, id) = after.unwrap_or((Timestamp::MIN, ""));
    let page =
        || query(DUE).bind(kind).bind(Time(time)).bind(id).bind(Time(until)).bind(bigint(limit));
    let rows = link.run(Access::Read, page).await?;
    rows.iter().map(|row| Ok((get::<Time>(row, 0)?.0, get(row, 1)?))).collect()
}
