//! Histories, lists and counts.
//!
//! Each must be one index range whatever the statistics say, so some things are hidden from the
//! planner:
//!
//! - `LIMIT (SELECT $n)` keeps it from reading and sorting a range that it believes is small.
//! - `(column, id) > (..) AND column <= $n` keeps it from walking the primary key for a page, and
//!   `BETWEEN $n AND $n` from scanning the table for a count. With `= $n`, a generic plan takes a
//!   rare value to be as common as the average one.

use lifecycle_core::{Error, StoreFault, Timestamp, store::Selector};

use crate::{
    column::{Time, bigint, get},
    fault::Access,
    link::Link,
    statement::{Statement, query},
};

const LOG: &str = "
    SELECT bytes FROM lifecycle_log WHERE kind = $1 AND id = $2 AND number > $3
    ORDER BY number LIMIT (SELECT $4)";

const DUE: &str = "
    SELECT due_at, id FROM lifecycle_operations
    WHERE kind = $1 AND (due_at, id) > ($2, $3) AND due_at <= $4
    ORDER BY due_at, id LIMIT (SELECT $5)";

/// The statements for one kind of [`Selector`]. Both take the kind and then the selector's values;
/// `list` goes on with the id to start after and the limit.
struct Selection {
    list: &'static str,
    count: &'static str,
}

const ALL: Selection = Selection {
    list: "SELECT id FROM lifecycle_operations WHERE kind = $1 AND id > $2 AND head IS NOT NULL
           ORDER BY id LIMIT (SELECT $3)",
    count: "SELECT count(*) FROM lifecycle_operations WHERE kind = $1 AND state_tag IS NOT NULL",
};

const STATE: Selection = Selection {
    list: "SELECT id FROM lifecycle_operations
           WHERE kind = $1 AND (state_tag, id) > ($2, $3) AND state_tag <= $2
           ORDER BY state_tag, id LIMIT (SELECT $4)",
    count: "SELECT count(*) FROM lifecycle_operations WHERE kind = $1 AND state_tag BETWEEN $2 AND $2",
};

const CAUSE: Selection = Selection {
    list: "SELECT id FROM lifecycle_operations
           WHERE kind = $1 AND (cause, id) > ($2, $3) AND cause <= $2
           ORDER BY cause, id LIMIT (SELECT $4)",
    count: "SELECT count(*) FROM lifecycle_operations WHERE kind = $1 AND cause BETWEEN $2 AND $2",
};

const UNSETTLED: Selection = Selection {
    list: "SELECT id FROM lifecycle_operations WHERE kind = $1 AND id > $2 AND unsettled_effects
           ORDER BY id LIMIT (SELECT $3)",
    count: "SELECT count(*) FROM lifecycle_operations WHERE kind = $1 AND unsettled_effects",
};

const REFERENCE: Selection = Selection {
    list: "SELECT id FROM lifecycle_references
           WHERE kind = $1 AND name = $2 AND value = $3 AND id > $4
           ORDER BY id LIMIT (SELECT $5)",
    count: "SELECT count(*) FROM lifecycle_references
            WHERE kind = $1 AND name = $2 AND value BETWEEN $3 AND $3",
};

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

pub(crate) async fn list(
    link: impl Link,
    kind: &str,
    selector: Selector<'_>,
    after: Option<&str>,
    limit: usize,
) -> Result<Vec<String>, Error> {
    let sql = selection(selector)?.list;
    // No id is empty.
    let page = || select(sql, kind, selector).bind(after.unwrap_or("")).bind(bigint(limit));
    link.run(Access::Read, page).await?.iter().map(|row| get(row, 0)).collect()
}

pub(crate) async fn count(
    link: impl Link,
    kind: &str,
    selector: Selector<'_>,
) -> Result<u64, Error> {
    let sql = selection(selector)?.count;
    let rows = link.run(Access::Read, || select(sql, kind, selector)).await?;
    rows.first().map_or(Ok(0), |row| get(row, 0)).map(i64::cast_unsigned)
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

fn selection(selector: Selector<'_>) -> Result<Selection, Error> {
    match selector {
        Selector::All => Ok(ALL),
        Selector::State(_) => Ok(STATE),
        Selector::Cause(_) => Ok(CAUSE),
        Selector::UnsettledEffects => Ok(UNSETTLED),
        Selector::Reference { .. } => Ok(REFERENCE),
        _ => {
            let message = format!("cannot select by {selector:?}; upgrade lifecycle-postgres");
            Err(Error::store(StoreFault::Other, message))
        }
    }
}

fn select(sql: &'static str, kind: &str, selector: Selector<'_>) -> Statement {
    let statement = query(sql).bind(kind);
    match selector {
        Selector::State(tag) => statement.bind(i16::from(tag)),
        Selector::Cause(cause) => statement.bind(cause.name()),
        Selector::Reference { name, value } => statement.bind(name).bind(value),
        _ => statement,
    }
}
