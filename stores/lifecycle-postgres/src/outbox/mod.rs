//! Leases, settles and sums up notifications.
//!
//! A row may draw its place in the queue early and commit late, so nothing remembers how far the
//! queue has been read. Each walk starts at the front.

pub(crate) mod lease;
pub(crate) mod set_aside;

use lifecycle_core::{
    Error,
    store::{Backlog, Pending},
};
use sqlx::postgres::PgRow;

use crate::{column::get, fault::Access, link::Link, statement::query};

/// The first columns are the oldest row's, or NULL if none waits.
const BACKLOG: &str = "
    SELECT id, number, bytes, waiting, failing,
        (SELECT count(*) FROM lifecycle_set_aside WHERE kind = $1)
    FROM (
        SELECT count(*) AS waiting, count(*) FILTER (WHERE tries > 0) AS failing
        FROM lifecycle_outbox WHERE kind = $1
    ) AS counts LEFT JOIN (
        SELECT id, number, bytes FROM lifecycle_outbox WHERE kind = $1 ORDER BY place LIMIT 1
    ) AS oldest ON true";

pub(crate) async fn backlog(link: impl Link, kind: &str) -> Result<Backlog, Error> {
    let rows = link.run(Access::Read, || query(BACKLOG).bind(kind)).await?;
    let mut backlog = Backlog::default();
    if let Some(row) = rows.first() {
        let count = |column| get(row, column).map(i64::cast_unsigned);
        (backlog.waiting, backlog.failing, backlog.set_aside) = (count(3)?, count(4)?, count(5)?);
        backlog.oldest = (backlog.waiting > 0).then(|| plain(row)).transpose()?;
    }
    Ok(backlog)
}

/// Reads the columns id, number and bytes.
fn plain(row: &PgRow) -> Result<Pending, Error> {
    Ok(Pending::new(get(row, 0)?, get::<i64>(row, 1)?.cast_unsigned(), get(row, 2)?))
}

/// Reads those, and then tries and last_error.
fn with_failures(row: &PgRow) -> Result<Pending, Error> {
    let tries = get::<i64>(row, 3)?.try_into().unwrap_or(u32::MAX);
    Ok(plain(row)?.with_failures(tries, get(row, 4)?))
}
