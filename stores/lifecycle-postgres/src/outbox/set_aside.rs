//! The rows that a sender gave up on.

use lifecycle_core::{Error, store::Pending};
use sqlx::postgres::PgBindIterExt;

use super::with_failures;
use crate::{column::bigint, fault::Access, link::Link, statement::query};

const LIST: &str = "
    SELECT id, number, bytes, tries, last_error FROM lifecycle_set_aside
    WHERE kind = $1 AND (id, number) > ($2, $3) ORDER BY id, number LIMIT (SELECT $4)";

macro_rules! remove {
    () => {
        "DELETE FROM lifecycle_set_aside AS kept
        USING unnest((SELECT $2), (SELECT $3)) AS asked (id, number)
        WHERE kind = $1 AND kept.id = asked.id AND kept.number = asked.number
        RETURNING kept.id, kept.number, bytes"
    };
}

/// An operation's waiting rows are offered again, in order with those put back. Each then conflicts
/// with itself, and keeps all but its place.
const PUT_BACK: &str = concat!(
    "WITH removed AS (",
    remove!(),
    "), waiting AS MATERIALIZED (
        SELECT id, number, bytes, holder, held_until FROM lifecycle_outbox
        WHERE kind = $1 AND id = ANY(ARRAY(SELECT id FROM removed)) ORDER BY id, number FOR UPDATE
    ), leases AS (
        SELECT DISTINCT ON (id) id, holder, held_until FROM waiting
        ORDER BY id, held_until DESC NULLS LAST
    ), placed AS (
        INSERT INTO lifecycle_outbox (kind, id, number, bytes, holder, held_until)
        SELECT $1, * FROM (
            SELECT * FROM removed LEFT JOIN leases USING (id) UNION ALL SELECT * FROM waiting
        ) AS together
        ORDER BY id, number
        ON CONFLICT (kind, id, number) DO UPDATE SET place = excluded.place
    )
    SELECT true FROM removed"
);

const DISCARD: &str = concat!("WITH removed AS (", remove!(), ") SELECT true FROM removed");

pub(crate) async fn list(
    link: impl Link,
    kind: &str,
    after: Option<(&str, u64)>,
    limit: usize,
) -> Result<Vec<Pending>, Error> {
    let (id, number) = after.unwrap_or(("", 0));
    let page = || query(LIST).bind(kind).bind(id).bind(bigint(number)).bind(bigint(limit));
    link.run(Access::Read, page).await?.iter().map(with_failures).collect()
}

pub(crate) async fn put_back(
    link: impl Link,
    kind: &str,
    rows: &[(&str, u64)],
) -> Result<u64, Error> {
    change(link, PUT_BACK, kind, rows).await
}

pub(crate) async fn discard(
    link: impl Link,
    kind: &str,
    rows: &[(&str, u64)],
) -> Result<u64, Error> {
    change(link, DISCARD, kind, rows).await
}

async fn change<L: Link>(
    link: L,
    sql: &'static str,
    kind: &str,
    rows: &[(&str, u64)],
) -> Result<u64, Error> {
    let (ids, numbers): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
    let numbers = || numbers.iter().copied().map(bigint).bind_iter();
    let statement = || query(sql).bind(kind).bind(&ids).bind(numbers());
    Ok(link.run(L::WRITE, statement).await?.len() as u64)
}
