//! Counts and lists a parent's children.

use lifecycle_core::{
    Error, StoreFault,
    store::{Child, Standing},
};
use sqlx::postgres::{PgBindIterExt, PgRow};

use crate::{
    column::{bigint, get},
    fault::Access,
    link::Link,
    statement::query,
};

/// A count for each standing in $4, and then how many of the open children wait for a person. The
/// order keeps it on the index, and has it start at the newest entries: the oldest belong to
/// children that have since ended, and wait for a vacuum.
macro_rules! counts {
    ($id:literal, $round:literal) => {
        concat!(
            "SELECT ARRAY(SELECT (SELECT count(*) FROM (
                SELECT FROM lifecycle_children
                WHERE parent_kind = $1 AND parent_id = ",
            $id,
            " AND round = ",
            $round,
            "
                    AND round >= 0 AND standing BETWEEN wanted AND wanted
                ORDER BY standing DESC LIMIT (SELECT $5)
            ) AS capped) FROM unnest((SELECT $4)) AS wanted), (SELECT count(*) FROM (
                SELECT FROM lifecycle_children
                WHERE parent_kind = $1 AND parent_id = ",
            $id,
            " AND round = (SELECT ",
            $round,
            ")
                    AND is_waiting AND standing = 'open'
                LIMIT (SELECT $5)
            ) AS capped)"
        )
    };
}

const COUNT_ONE: &str = counts!("$2", "$3");
const COUNT_MANY: &str = concat!(
    counts!("asked.id", "asked.round"),
    " FROM unnest((SELECT $2), (SELECT $3)) WITH ORDINALITY AS asked (id, round, place) ORDER BY place"
);

/// It is ordered for the same reasons as the counts.
const ANY_OPEN: &str = "
    SELECT FROM lifecycle_children
    WHERE parent_kind = $1 AND parent_id = $2 AND round = $3
        AND round >= 0 AND standing BETWEEN 'open' AND 'open'
    ORDER BY standing DESC LIMIT 1";

const LIST: &str = "
    SELECT kind, id, CASE WHEN is_waiting AND standing = 'open' THEN 'waiting' ELSE standing END,
        is_detached, is_parent
    FROM lifecycle_children
    WHERE parent_kind = $1 AND parent_id = $2 AND (kind, id) > ($3, $4)
    ORDER BY kind, id LIMIT (SELECT $5)";

const ABANDON: &str = "
    WITH abandoned AS (
        UPDATE lifecycle_children SET standing = 'canceled'
        WHERE kind = $1 AND id = $2 AND standing IN ('open', 'unknown')
        RETURNING parent_kind, parent_id
    )
    INSERT INTO lifecycle_recounts (kind, id) SELECT * FROM abandoned";

const RECOUNTS: &str = "
    SELECT id, number FROM lifecycle_recounts WHERE kind = $1 AND (id, number) > ($2, $3)
    ORDER BY id, number LIMIT (SELECT $4)";

const CLEAR_RECOUNTS: &str = "
    DELETE FROM lifecycle_recounts AS kept
    USING unnest((SELECT $2), (SELECT $3)) AS asked (id, number)
    WHERE kind = $1 AND kept.id = asked.id AND kept.number = asked.number";

pub(crate) async fn count(
    link: impl Link,
    kind: &str,
    parents: &[(&str, u64)],
    cap: u64,
) -> Result<Vec<Vec<(Standing, u64)>>, Error> {
    let (ids, rounds): (Vec<&str>, Vec<i64>) =
        parents.iter().map(|(id, round)| (*id, bigint(*round))).unzip();
    let statement = || {
        let statement = match (&ids[..], &rounds[..]) {
            ([id], [round]) => query(COUNT_ONE).bind(kind).bind(id).bind(round),
            _ => query(COUNT_MANY).bind(kind).bind(&ids).bind(&rounds),
        };
        statement
            .bind(Standing::ALL.iter().map(|standing| standing.name()).bind_iter())
            .bind(bigint(cap))
    };
    let counts = |row: &PgRow| {
        let waiting = get::<i64>(row, 1)?;
        let counted = Standing::ALL.iter().copied().zip(get::<Vec<i64>>(row, 0)?);
        let apart = counted.map(|(standing, count)| match standing {
            Standing::Open => (standing, (count - waiting).max(0).cast_unsigned()),
            Standing::Waiting => (standing, waiting.cast_unsigned()),
            _ => (standing, count.cast_unsigned()),
        });
        Ok(apart.collect())
    };
    link.run(Access::Read, statement).await?.iter().map(counts).collect()
}

pub(crate) async fn has_open(
    link: impl Link,
    kind: &str,
    (id, round): (&str, u64),
) -> Result<bool, Error> {
    let statement = || query(ANY_OPEN).bind(kind).bind(id).bind(bigint(round));
    Ok(!link.run(Access::Read, statement).await?.is_empty())
}

pub(crate) async fn list(
    link: impl Link,
    kind: &str,
    id: &str,
    after: Option<(&str, &str)>,
    limit: usize,
) -> Result<Vec<Child>, Error> {
    let (last_kind, last_id) = after.unwrap_or_default();
    let page = || query(LIST).bind(kind).bind(id).bind(last_kind).bind(last_id).bind(bigint(limit));
    let child = |row: &PgRow| {
        let standing = get::<&str>(row, 2)?
            .parse()
            .map_err(|error| Error::store(StoreFault::Corrupt, error))?;
        Ok(Child::new(get(row, 0)?, get(row, 1)?, standing)
            .detached(get(row, 3)?)
            .with_children(get(row, 4)?))
    };
    link.run(Access::Read, page).await?.iter().map(child).collect()
}

pub(crate) async fn abandon<L: Link>(link: L, kind: &str, id: &str) -> Result<(), Error> {
    link.run(L::WRITE, || query(ABANDON).bind(kind).bind(id)).await.map(drop)
}

pub(crate) async fn recounts(
    link: impl Link,
    kind: &str,
    after: Option<(&str, u64)>,
    limit: usize,
) -> Result<Vec<(String, u64)>, Error> {
    let (id, number) = after.unwrap_or_default();
    let page = || query(RECOUNTS).bind(kind).bind(id).bind(bigint(number)).bind(bigint(limit));
    let recount = |row: &PgRow| Ok((get(row, 0)?, get::<i64>(row, 1)?.cast_unsigned()));
    link.run(Access::Read, page).await?.iter().map(recount).collect()
}

pub(crate) async fn clear_recounts<L: Link>(
    link: L,
    kind: &str,
    recounts: &[(&str, u64)],
) -> Result<(), Error> {
    let (ids, numbers): (Vec<&str>, Vec<i64>) =
        recounts.iter().map(|(id, number)| (*id, bigint(*number))).unzip();
    let delete = || query(CLEAR_RECOUNTS).bind(kind).bind(&ids).bind(&numbers);
    link.run(L::WRITE, delete).await.map(drop)
}
