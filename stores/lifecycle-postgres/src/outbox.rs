//! Reads and acknowledges notifications.
//!
//! Rows are keyed by operation and entry. A sequence would let a reader pass a row that drew its
//! number early and committed late.

use lifecycle_core::{Error, store::Pending};
use sqlx::postgres::PgRow;

use crate::{
    column::{bigint, get},
    fault::Access,
    link::Link,
    statement::query,
};

const PENDING: &str = "
    SELECT id, number, bytes FROM lifecycle_outbox WHERE kind = $1 AND (id, number) > ($2, $3)
    ORDER BY id, number LIMIT (SELECT $4)";

const ACKNOWLEDGE: &str =
    "DELETE FROM lifecycle_outbox WHERE kind = $1 AND id = $2 AND number = $3";

pub(crate) async fn pending(
    link: impl Link,
    kind: &str,
    after: Option<(&str, u64)>,
    limit: usize,
) -> Result<Vec<Pending>, Error> {
    let (id, number) = after.unwrap_or(("", 0));
    let page = || query(PENDING).bind(kind).bind(id).bind(bigint(number)).bind(bigint(limit));
    let waiting = |row: &PgRow| {
        Ok(Pending::new(get(row, 0)?, get::<i64>(row, 1)?.cast_unsigned(), get(row, 2)?))
    };
    link.run(Access::Read, page).await?.iter().map(waiting).collect()
}

pub(crate) async fn acknowledge<L: Link>(
    link: L,
    kind: &str,
    id: &str,
    number: u64,
) -> Result<(), Error> {
    let delete = || query(ACKNOWLEDGE).bind(kind).bind(id).bind(bigint(number));
    link.run(L::WRITE, delete).await.map(drop)
}
