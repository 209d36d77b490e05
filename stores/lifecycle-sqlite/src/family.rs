//! The SQL that keeps and counts a parent's children.

use std::sync::LazyLock;

use lifecycle_core::store::{Child, Commit, Membership, Standing};
use rusqlite::{Connection, Row, params, types::FromSqlError};

use crate::{
    atomic::{execute, snapshot},
    read::integer,
};

const ADD: &str = "\
    REPLACE INTO lifecycle_children \
        (parent_kind, parent_id, kind, id, standing, is_parent, round, is_detached, is_waiting) \
    VALUES (?1, ?2, ?3, ?4, iif(?5 = 'waiting', 'open', ?5), ?6, ?7, ?8, ?5 = 'waiting')";
const CHANGE: &str = "\
    UPDATE lifecycle_children \
    SET standing = iif(?5 = 'waiting', 'open', ?5), is_waiting = ?5 = 'waiting', is_parent = ?6, \
        round = ?7 \
    WHERE parent_kind = ?1 AND parent_id = ?2 AND kind = ?3 AND id = ?4";
pub(crate) const LIST: &str = "\
    SELECT kind, id, iif(is_waiting AND standing = 'open', 'waiting', standing), is_detached, \
        is_parent FROM lifecycle_children \
    WHERE parent_kind = ? AND parent_id = ? AND (kind, id) > (?, ?) ORDER BY kind, id";
const ABANDON: &str = "\
    UPDATE lifecycle_children SET standing = 'canceled' \
    WHERE kind = ? AND id = ? AND standing IN ('open', 'unknown') \
    RETURNING parent_kind, parent_id";

const ADD_RECOUNT: &str = "INSERT INTO lifecycle_recounts (kind, id) VALUES (?, ?)";
const RECOUNTS: &str = "\
    SELECT id, number FROM lifecycle_recounts WHERE kind = ?1 AND id = ?2 AND number > ?3 \
    UNION ALL SELECT id, number FROM lifecycle_recounts WHERE kind = ?1 AND id > ?2 \
    ORDER BY id, number";
const CLEAR_RECOUNT: &str =
    "DELETE FROM lifecycle_recounts WHERE kind = ? AND id = ? AND number = ?";

/// A column for each standing, each counted along the index only as far as the cap.
static COUNT: LazyLock<String> = LazyLock::new(|| {
    let count = |standing: &Standing| {
        let (index, test) = match standing {
            Standing::Waiting => ("waiting", "is_waiting AND standing = 'open'".into()),
            _ => ("by_standing", format!("standing = '{standing}'")),
        };
        format!(
            "(SELECT count(*) FROM (SELECT 1 FROM lifecycle_children \
                INDEXED BY lifecycle_children_{index} WHERE parent_kind = ?1 \
                AND parent_id = ?2 AND round = ?3 AND {test} LIMIT ?4))"
        )
    };
    format!("SELECT {}", Standing::ALL.iter().map(count).collect::<Vec<_>>().join(", "))
});

pub(crate) fn put(
    connection: &Connection,
    commit: &Commit,
    row: &Membership,
) -> rusqlite::Result<()> {
    let columns = params![
        row.parent_kind(),
        row.parent_id(),
        commit.kind(),
        commit.id(),
        row.standing().name(),
        row.is_parent(),
        integer(row.round()),
        row.is_detached()
    ];
    match commit.expected_version() {
        0 => execute(connection, ADD, columns),
        _ => execute(connection, CHANGE, &columns[..7]),
    }
}

pub(crate) fn count(
    connection: &Connection,
    kind: &str,
    parents: &[(impl AsRef<str>, u64)],
    cap: u64,
) -> rusqlite::Result<Vec<Vec<(Standing, u64)>>> {
    let _snapshot = (parents.len() > 1).then(|| snapshot(connection)).transpose()?;
    let mut select = connection.prepare_cached(&COUNT)?;
    let counts = |row: &Row<'_>| {
        let count = |(column, standing): (usize, &Standing)| {
            Ok((*standing, row.get::<_, i64>(column)?.cast_unsigned()))
        };
        Standing::ALL.iter().enumerate().map(count).collect::<Result<_, _>>().map(waiting_apart)
    };
    parents
        .iter()
        .map(|(id, round)| {
            select.query_row(params![kind, id.as_ref(), integer(*round), integer(cap)], counts)
        })
        .collect()
}

/// The table counts a waiting child among the open ones too.
fn waiting_apart(mut counts: Vec<(Standing, u64)>) -> Vec<(Standing, u64)> {
    let waiting = counts.iter().find(|it| it.0 == Standing::Waiting).map_or(0, |it| it.1);
    for (_, open) in counts.iter_mut().filter(|it| it.0 == Standing::Open) {
        *open = open.saturating_sub(waiting);
    }
    counts
}

pub(crate) fn list(
    connection: &Connection,
    (kind, id): (&str, &str),
    after: (&str, &str),
    limit: usize,
) -> rusqlite::Result<Vec<Child>> {
    let child = |row: &Row<'_>| {
        let standing = row
            .get_ref(2)?
            .as_str()?
            .parse()
            .map_err(|error| FromSqlError::Other(Box::new(error)))?;
        Ok(Child::new(row.get(0)?, row.get(1)?, standing)
            .detached(row.get(3)?)
            .with_children(row.get(4)?))
    };
    connection
        .prepare_cached(LIST)?
        .query_map([kind, id, after.0, after.1], child)?
        .take(limit)
        .collect()
}

pub(crate) fn abandon(connection: &Connection, kind: &str, id: &str) -> rusqlite::Result<()> {
    let mut update = connection.prepare_cached(ABANDON)?;
    let parents = update.query_map([kind, id], |row| <(String, String)>::try_from(row))?;
    let parents = parents.collect::<Result<Vec<_>, _>>()?;
    parents.iter().try_for_each(|(kind, id)| add_recount(connection, kind, id))
}

pub(crate) fn add_recount(connection: &Connection, kind: &str, id: &str) -> rusqlite::Result<()> {
    execute(connection, ADD_RECOUNT, [kind, id])
}

pub(crate) fn recounts(
    connection: &Connection,
    kind: &str,
    (id, number): (&str, u64),
    limit: usize,
) -> rusqlite::Result<Vec<(String, u64)>> {
    let recount = |row: &Row<'_>| Ok((row.get(0)?, row.get::<_, i64>(1)?.cast_unsigned()));
    let mut select = connection.prepare_cached(RECOUNTS)?;
    select.query_map(params![kind, id, integer(number)], recount)?.take(limit).collect()
}

pub(crate) fn clear_recounts(
    connection: &Connection,
    kind: &str,
    recounts: &[(impl AsRef<str>, u64)],
) -> rusqlite::Result<()> {
    recounts.iter().try_for_each(|(id, number)| {
        execute(connection, CLEAR_RECOUNT, params![kind, id.as_ref(), integer(*number)])
    })
}
