//! The SQL that reads operations and their blobs.

use std::{collections::HashMap, sync::Arc};

use lifecycle_core::{Digest, Error, store::Loaded};
use rusqlite::{Connection, OptionalExtension, params, params_from_iter};

use crate::{atomic::snapshot, fault::unwritten, read::integer};

/// `length` reads a value's size without its contents.
pub(crate) const OPERATION: &str = "\
    SELECT version, head, coalesce(small_values, ( \
        SELECT bytes FROM lifecycle_values AS v \
        WHERE v.operation = o.operation AND length(bytes) <= ?3)) \
    FROM lifecycle_operations AS o WHERE kind = ?1 AND id = ?2";

pub(crate) const BLOB: &str = "\
    SELECT bytes FROM lifecycle_blobs WHERE digest = ?3 \
    AND operation = (SELECT operation FROM lifecycle_operations WHERE kind = ?1 AND id = ?2)";

pub(crate) const TOMBSTONE: &str = "SELECT 1 FROM lifecycle_tombstones WHERE kind = ?1 AND id = ?2";

/// Loads operations. Values that someone deleted come back empty, so that the tracker names that
/// one operation as unreadable and still has the others.
pub(crate) fn load(
    connection: &Connection,
    kind: &str,
    ids: &[impl AsRef<str>],
) -> Result<Vec<Loaded>, Error> {
    load_up_to(connection, kind, ids, usize::MAX).map_err(unwritten)
}

/// Loads operations, unless that fails, or one has more than `max_bytes` of values.
pub(crate) fn load_small(
    connection: &Connection,
    kind: &str,
    ids: &[&str],
    max_bytes: usize,
) -> Option<Vec<Loaded>> {
    let left_out = |one: &Loaded| matches!(one, Loaded::Found { values, .. } if values.is_empty());
    let all = load_up_to(connection, kind, ids, max_bytes).ok()?;
    (!all.iter().any(left_out)).then_some(all)
}

/// Values that are larger than `max_bytes` come back empty.
fn load_up_to(
    connection: &Connection,
    kind: &str,
    ids: &[impl AsRef<str>],
    max_bytes: usize,
) -> rusqlite::Result<Vec<Loaded>> {
    // One read transaction takes the file locks once, and not once for each id.
    let _snapshot = (ids.len() > 1).then(|| snapshot(connection)).transpose()?;
    let mut select = connection.prepare_cached(OPERATION)?;
    let mut all = Vec::with_capacity(ids.len());
    for id in ids.iter().map(AsRef::as_ref) {
        let found = select.query_row(params![kind, id, integer(max_bytes)], |row| {
            let values = row.get::<_, Option<Vec<u8>>>(2)?.unwrap_or_default();
            let version = row.get::<_, i64>(0)?.cast_unsigned();
            Ok(Loaded::Found { version, head: row.get(1)?, values })
        });
        all.push(match found.optional()? {
            Some(found) => found,
            None if is_purged(connection, kind, id)? => Loaded::Purged,
            None => Loaded::Missing,
        });
    }
    Ok(all)
}

pub(crate) fn blobs(
    connection: &Connection,
    kind: &str,
    id: &str,
    keys: &[Digest],
) -> Result<Vec<Option<Arc<[u8]>>>, Error> {
    let read_all = || -> rusqlite::Result<_> {
        let _snapshot = snapshot(connection)?;
        let mut select = connection.prepare_cached(BLOB)?;
        let read = |key: &Digest| {
            let params = params![kind, id, key.as_bytes()];
            select.query_row(params, |row| Ok(row.get_ref(0)?.as_blob()?.into())).optional()
        };
        keys.iter().map(read).collect()
    };
    read_all().map_err(unwritten)
}

/// Reads up to a thousand in one statement.
pub(crate) fn versions(
    connection: &Connection,
    kind: &str,
    ids: &[impl AsRef<str>],
) -> rusqlite::Result<Vec<Option<u64>>> {
    let mut found = HashMap::<String, i64>::new();
    for ids in ids.chunks(1024) {
        // Padded, so that a few statements serve any number of ids.
        let length = ids.len().next_power_of_two();
        let places = vec!["?"; length].join(",");
        let mut select = connection.prepare_cached(&format!(
            "SELECT id, version FROM lifecycle_operations INDEXED BY lifecycle_operations_by_id \
             WHERE kind = ? AND id IN ({places})"
        ))?;
        let params = [kind].into_iter().chain(ids.iter().map(AsRef::as_ref).cycle().take(length));
        for row in select.query_map(params_from_iter(params), |row| row.try_into())? {
            found.extend([row?]);
        }
    }
    Ok(ids.iter().map(|id| found.get(id.as_ref()).map(|version| version.cast_unsigned())).collect())
}

pub(crate) fn is_purged(connection: &Connection, kind: &str, id: &str) -> rusqlite::Result<bool> {
    connection.prepare_cached(TOMBSTONE)?.exists([kind, id])
}
