//! Writing and sending statements.
//!
//! Keys are written into the SQL in hexadecimal, which no character set or SQL mode reads as
//! anything else. Several statements can then go in one round trip, and lists of any length need
//! no prepared statement each.

use std::{iter, mem};

use sqlx::{AssertSqlSafe, Decode, MySql, MySqlConnection, Row, mysql::MySqlRow};

/// In a small table the server would rather go through every row, and so wait for others' locks.
pub(crate) const TABLE: &str = "lifecycle_keys FORCE INDEX (PRIMARY)";

/// MariaDB turns a list of 1,000 into a join, which need not go by the key, or in its order.
const LIST_LENGTH: usize = 500;

/// A list fits in the smallest packet that we accept.
const LIST_BYTES: usize = 1 << 18;

pub(crate) fn literal(bytes: &[u8]) -> String {
    format!("x'{}'", hex::encode(bytes))
}

/// The items with commas between them, cut into lists of which each fits in a statement.
pub(crate) fn lists(items: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    joined(items, ",", LIST_LENGTH, LIST_BYTES)
}

pub(crate) fn deletes<'k>(
    keys: impl IntoIterator<Item = &'k [u8]>,
) -> impl Iterator<Item = String> {
    lists(keys.into_iter().map(literal))
        .map(|keys| format!("DELETE lifecycle_keys FROM {TABLE} WHERE key_bytes IN ({keys})"))
}

/// Joins the parts into as few texts as have at most `count` parts and `bytes` bytes each.
pub(crate) fn joined(
    parts: impl IntoIterator<Item = String>,
    separator: &'static str,
    count: usize,
    bytes: usize,
) -> impl Iterator<Item = String> {
    groups(parts, count, bytes, move |part| part.len() + separator.len())
        .into_iter()
        .map(move |group| group.join(separator))
}

/// Cuts the items into groups of at most `count`, whose sizes add up to at most `room`. A larger
/// item gets a group to itself.
pub(crate) fn groups<T>(
    items: impl IntoIterator<Item = T>,
    count: usize,
    room: usize,
    size_of: impl Fn(&T) -> usize,
) -> Vec<Vec<T>> {
    let (mut groups, mut group, mut size) = (Vec::new(), Vec::new(), 0);
    for item in items {
        size += size_of(&item);
        if !group.is_empty() && (group.len() == count || size > room) {
            groups.push(mem::take(&mut group));
            size = size_of(&item);
        }
        group.push(item);
    }
    groups.into_iter().chain(iter::once(group).filter(|last| !last.is_empty())).collect()
}

/// Runs the statements in as few round trips as fit in `room`, up to the first that fails.
pub(crate) async fn run_all(
    connection: &mut MySqlConnection,
    statements: Vec<String>,
    room: usize,
) -> sqlx::Result<Vec<MySqlRow>> {
    let mut rows = Vec::new();
    for packet in groups(statements, usize::MAX, room, |statement| statement.len() + 1) {
        rows.extend(run(connection, packet.join(";")).await?);
    }
    Ok(rows)
}

pub(crate) async fn run(
    connection: &mut MySqlConnection,
    sql: String,
) -> sqlx::Result<Vec<MySqlRow>> {
    sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(connection).await
}

/// The two servers give the same expression different types, so the type is not checked.
pub(crate) fn column<'r, T: Decode<'r, MySql>>(row: &'r MySqlRow, index: usize) -> sqlx::Result<T> {
    row.try_get_unchecked(index)
}

pub(crate) fn number(rows: &[MySqlRow]) -> sqlx::Result<i64> {
    column(rows.first().ok_or(sqlx::Error::RowNotFound)?, 0)
}
