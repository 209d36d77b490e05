//! Scans as `SELECT`s, and their rows as answers.

use std::collections::{BTreeSet, HashMap};

use lifecycle_core::store::{Direction, Pair, Scan};
use sqlx::mysql::MySqlRow;

use crate::sql::{TABLE, column, joined, lists, literal};

/// Statements that answer the scans, of which each is a union of at most `parts` selects.
///
/// A row begins with the index of its scan, or with -1 if it was asked for by its key.
pub(crate) fn statements(scans: &[Scan], parts: usize, room: usize) -> Vec<String> {
    let from = format!("key_bytes, value_bytes FROM {TABLE} WHERE value_bytes IS NOT NULL");
    let keys: BTreeSet<&[u8]> = scans.iter().filter_map(Scan::only_key).collect();
    let by_key = lists(keys.into_iter().map(literal))
        .map(|keys| format!("(SELECT -1, {from} AND key_bytes IN ({keys}))"));
    let ranges = scans.iter().enumerate().filter(|(_, scan)| scan.only_key().is_none());
    let by_range = ranges.map(|(index, scan)| {
        let (start, end, limit) = (literal(&scan.start), literal(&scan.end), scan.limit);
        let order = match scan.direction {
            Direction::Ascending => "ASC",
            Direction::Descending => "DESC",
        };
        format!(
            "(SELECT {index}, {from} AND key_bytes >= {start} AND key_bytes < {end} \
            ORDER BY key_bytes {order} LIMIT {limit})"
        )
    });
    joined(by_key.chain(by_range), " UNION ALL ", parts, room).collect()
}

pub(crate) fn answers(scans: &[Scan], rows: &[MySqlRow]) -> sqlx::Result<Vec<Vec<Pair>>> {
    let (mut answers, mut by_key) = (vec![Vec::new(); scans.len()], HashMap::new());
    for row in rows {
        let (key, value): (&[u8], &[u8]) = (column(row, 1)?, column(row, 2)?);
        let index = usize::try_from(column::<i64>(row, 0)?).ok();
        match index.and_then(|index| answers.get_mut(index)) {
            Some(answer) => answer.push((key.to_vec(), value.to_vec())),
            None => _ = by_key.insert(key, value),
        }
    }
    for (scan, answer) in scans.iter().zip(&mut answers) {
        let found = scan.only_key().and_then(|key| by_key.get_key_value(key));
        answer.extend(found.map(|(key, value)| (key.to_vec(), value.to_vec())));
        // A union promises no order.
        match scan.direction {
            Direction::Ascending => answer.sort_unstable_by(|a, b| a.0.cmp(&b.0)),
            Direction::Descending => answer.sort_unstable_by(|a, b| b.0.cmp(&a.0)),
        }
    }
    Ok(answers)
}
