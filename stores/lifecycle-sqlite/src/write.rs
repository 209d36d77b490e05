//! The SQL that writes operations and tombstones.

use std::{mem, sync::LazyLock};

use lifecycle_core::{
    Cause, Error, PauseReason, Timestamp,
    store::{Commit, Committed, Projection, Write},
};
use rusqlite::{CachedStatement, Connection, OptionalExtension, Row, params, types::ValueRef};

use crate::{atomic::execute, family, fault::unwritten, kinds, load::is_purged, read::integer};

/// Values up to this size share the operation's row, where they cost no further page to read.
const SMALL_VALUES: usize = 512;

// Keep this plain. With a join, SQLite compiles it anew for every commit on a caller's connection.
const CURRENT: &str = "\
    SELECT operation, version, state_tag, cause, unsettled_effects, due_at, head, flagged \
    FROM lifecycle_operations WHERE kind = ?1 AND id = ?2";

const INSERT: &str = "\
    INSERT INTO lifecycle_operations (state_tag, cause, unsettled_effects, due_at, small_values, \
        version, state, previous_state, attempt, actor, ended, created_at, changed_at, updated_at, \
        head, kind, id, pause_reason, flagged, ready_at) \
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, \
        ?19, ?20)";

/// SQLite rewrites the index entries of every column that an `UPDATE` names, changed or not. So
/// these columns are named only when they change.
const OPTIONAL_COLUMNS: [&str; 6] = [
    "state_tag = ?1",
    "cause = ?2",
    "unsettled_effects = ?3",
    "due_at = ?4",
    "flagged = ?19",
    "small_values = ?5",
];

/// The `UPDATE` for each subset of [`OPTIONAL_COLUMNS`], indexed by its bit mask.
static UPDATES: LazyLock<[String; 1 << OPTIONAL_COLUMNS.len()]> = LazyLock::new(|| {
    std::array::from_fn(|mask| {
        let named = OPTIONAL_COLUMNS.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
        let optional: String = named.flat_map(|(_, column)| [column, ", "]).collect();
        format!(
            "UPDATE lifecycle_operations SET {optional}version = ?6, state = ?7, \
                previous_state = ?8, attempt = ?9, actor = ?10, ended = ?11, \
                changed_at = ?13, updated_at = ?14, head = ?15, pause_reason = ?18, ready_at = ?20 \
            WHERE operation = ?16"
        )
    })
});

const APPEND: &str = "\
    INSERT INTO lifecycle_log \
        (operation, number, at, action, state, previous_state, cause, attempt, actor, bytes) \
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

const NOTIFY: &str = "INSERT INTO lifecycle_outbox (kind, id, number, bytes) VALUES (?, ?, ?, ?)";
const LINK: &str = "INSERT INTO lifecycle_references (kind, name, value, id) VALUES (?, ?, ?, ?)";
const PUT_VALUES: &str = "REPLACE INTO lifecycle_values (operation, bytes) VALUES (?, ?)";
const DROP_VALUES: &str = "DELETE FROM lifecycle_values WHERE operation = ?";
const ADD_BLOB: &str = "REPLACE INTO lifecycle_blobs (operation, digest, bytes) VALUES (?, ?, ?)";
const DROP_BLOB: &str = "DELETE FROM lifecycle_blobs WHERE operation = ? AND digest = ?";

pub(crate) const DROP_TOMBSTONES: &str = "\
    DELETE FROM lifecycle_tombstones WHERE kind = ?1 AND id IN ( \
        SELECT id FROM lifecycle_tombstones AS t INDEXED BY lifecycle_tombstones_by_age \
        WHERE kind = ?1 AND purged_at < ?2 \
        AND NOT EXISTS (SELECT 1 FROM lifecycle_outbox WHERE kind = ?1 AND id = t.id) \
        AND NOT EXISTS (SELECT 1 FROM lifecycle_set_aside WHERE kind = ?1 AND id = t.id) \
        LIMIT ?3)";

/// What a commit needs to know of the stored row.
struct Current {
    operation: i64,
    /// Whether its version and head are those that the commit expects.
    is_expected: bool,
    /// Which of the indexed [`OPTIONAL_COLUMNS`] the commit changes.
    changed: usize,
}

/// Applies commits. The connection must be in a transaction, to be undone after an error.
pub(crate) fn commit_all(
    connection: &Connection,
    commits: &[Commit],
) -> Result<Vec<Committed>, Error> {
    let mut admitted = None;
    let apply = |one: &Commit| {
        let kind = Some((one.kind(), one.machine_sort()));
        if mem::replace(&mut admitted, kind) != kind {
            kinds::admit(connection, one)?;
        }
        commit(connection, one)
    };
    commits.iter().map(apply).collect()
}

/// Applies all of the commits, or none. The connection must be in a transaction.
pub(crate) fn commit_together(
    connection: &Connection,
    commits: &[Commit],
) -> Result<Committed, Error> {
    for commit in commits {
        let current = current(connection, commit).map_err(unwritten)?;
        if !applies(connection, commit, current.as_ref()).map_err(unwritten)? {
            return Ok(Committed::Conflict);
        }
    }
    commit_all(connection, commits).map(|_| Committed::Written)
}

pub(crate) fn drop_tombstones(
    connection: &Connection,
    kind: &str,
    before: Timestamp,
    limit: usize,
) -> Result<u64, Error> {
    let params = params![kind, before.unix_micros(), integer(limit)];
    let mut delete = connection.prepare_cached(DROP_TOMBSTONES).map_err(unwritten)?;
    Ok(delete.execute(params).map_err(unwritten)? as u64)
}

fn commit(connection: &Connection, commit: &Commit) -> Result<Committed, Error> {
    let current = current(connection, commit).map_err(unwritten)?;
    if !applies(connection, commit, current.as_ref()).map_err(unwritten)? {
        return Ok(Committed::Conflict);
    }
    if let Some(write) = commit.write() {
        let operation = put_head(connection, commit, write, current).map_err(unwritten)?;
        append(connection, commit, write, operation).map_err(unwritten)?;
        if let Some(row) = write.membership() {
            family::put(connection, commit, row).map_err(unwritten)?;
        }
        if let Some((kind, id)) = write.recount() {
            family::add_recount(connection, kind, id).map_err(unwritten)?;
        }
        put_blobs(connection, write, operation).map_err(unwritten)?;
    } else {
        if let Some(current) = &current {
            kinds::admit_purge(connection, commit, current.operation)?;
        }
        purge(connection, commit, current).map_err(unwritten)?;
    }
    Ok(Committed::Written)
}

fn current(connection: &Connection, commit: &Commit) -> rusqlite::Result<Option<Current>> {
    let read = |row: &Row<'_>| {
        let (version, head) = (row.get::<_, i64>(1)?.cast_unsigned(), row.get_ref(6)?);
        let is_expected = version == commit.expected_version()
            && commit.expected_head().is_none_or(|expected| head == ValueRef::Blob(expected));
        let changed = commit.write().map_or(Ok(0), |write| changed(row, write.projection()))?;
        Ok(Current { operation: row.get(0)?, is_expected, changed })
    };
    connection.prepare_cached(CURRENT)?.query_row([commit.kind(), commit.id()], read).optional()
}

fn applies(
    connection: &Connection,
    commit: &Commit,
    current: Option<&Current>,
) -> rusqlite::Result<bool> {
    Ok(match current {
        Some(current) => current.is_expected,
        None => {
            commit.expected_version() == 0 && !is_purged(connection, commit.kind(), commit.id())?
        }
    })
}

fn changed(stored: &Row<'_>, new: &Projection) -> rusqlite::Result<usize> {
    let differs = [
        stored.get::<_, i64>(2)? != i64::from(new.state_tag()),
        stored.get::<_, Option<String>>(3)?.as_deref() != new.cause().map(Cause::name),
        stored.get::<_, bool>(4)? != new.has_unsettled_effects(),
        stored.get::<_, Option<i64>>(5)? != new.due_at().map(Timestamp::unix_micros),
        stored.get::<_, bool>(7)? != new.is_flagged(),
    ];
    Ok(differs.into_iter().enumerate().map(|(bit, set)| usize::from(set) << bit).sum())
}

/// Writes the operation's row and any new values, and returns the row's key.
fn put_head(
    connection: &Connection,
    commit: &Commit,
    write: &Write,
    current: Option<Current>,
) -> rusqlite::Result<i64> {
    let large_values = write.values().filter(|values| values.len() > SMALL_VALUES);
    let operation = match current {
        Some(Current { operation, changed, .. }) => {
            let new_values = write.values().is_some();
            let sql = &UPDATES[changed | usize::from(new_values) << 5];
            let mut update = bind_row(connection, sql, commit, write)?;
            update.raw_bind_parameter(16, operation)?;
            update.raw_execute()?;
            if new_values && large_values.is_none() {
                execute(connection, DROP_VALUES, [operation])?;
            }
            operation
        }
        None => {
            let mut insert = bind_row(connection, INSERT, commit, write)?;
            insert.raw_bind_parameter(16, commit.kind())?;
            insert.raw_bind_parameter(17, commit.id())?;
            insert.raw_execute()?;
            connection.last_insert_rowid()
        }
    };
    if let Some(values) = large_values {
        execute(connection, PUT_VALUES, params![operation, values])?;
    }
    Ok(operation)
}

/// Binds the parameters that [`INSERT`] and [`UPDATES`] share.
fn bind_row<'c>(
    connection: &'c Connection,
    sql: &str,
    commit: &Commit,
    write: &Write,
) -> rusqlite::Result<CachedStatement<'c>> {
    let row = write.projection();
    let columns = params![
        row.state_tag(),
        row.cause().map(Cause::name),
        row.has_unsettled_effects(),
        row.due_at().map(Timestamp::unix_micros),
        write.values().filter(|values| values.len() <= SMALL_VALUES),
        integer(commit.version()),
        row.state(),
        row.previous_state(),
        row.attempt(),
        row.actor(),
        row.has_ended(),
        row.created_at().unix_micros(),
        row.changed_at().unix_micros(),
        row.updated_at().unix_micros(),
        write.head(),
    ];
    let mut statement = connection.prepare_cached(sql)?;
    for (index, column) in (1_usize..).zip(columns) {
        statement.raw_bind_parameter(index, column)?;
    }
    statement.raw_bind_parameter(18, row.pause_reason().map(PauseReason::name))?;
    statement.raw_bind_parameter(19, row.is_flagged())?;
    statement.raw_bind_parameter(20, row.ready_at().map(Timestamp::unix_micros))?;
    Ok(statement)
}

/// Adds the log rows, outbox rows and references.
fn append(
    connection: &Connection,
    commit: &Commit,
    write: &Write,
    operation: i64,
) -> rusqlite::Result<()> {
    let (kind, id) = (commit.kind(), commit.id());
    for row in write.log() {
        let number = integer(row.number());
        let columns = params![
            operation,
            number,
            row.at().unix_micros(),
            row.action().name(),
            row.state(),
            row.previous_state(),
            row.cause().map(Cause::name),
            row.attempt(),
            row.actor(),
            row.bytes(),
        ];
        execute(connection, APPEND, columns)?;
        if row.notifies() {
            execute(connection, NOTIFY, params![kind, id, number, row.bytes()])?;
        }
    }
    for (name, value) in write.references() {
        execute(connection, LINK, params![kind, name, value, id])?;
    }
    Ok(())
}

fn put_blobs(connection: &Connection, write: &Write, operation: i64) -> rusqlite::Result<()> {
    // Dropping comes first, so that the new blobs can use the pages that it frees.
    for key in write.dropped_blobs() {
        execute(connection, DROP_BLOB, params![operation, key.as_bytes()])?;
    }
    for (key, bytes) in write.added_blobs() {
        execute(connection, ADD_BLOB, params![operation, key.as_bytes(), &**bytes])?;
    }
    Ok(())
}

/// A trigger removes the operation's blobs, and the rows of its children.
fn purge(
    connection: &Connection,
    commit: &Commit,
    current: Option<Current>,
) -> rusqlite::Result<()> {
    let key = [commit.kind(), commit.id()];
    if let Some(Current { operation, .. }) = current {
        execute(connection, "DELETE FROM lifecycle_operations WHERE operation = ?", [operation])?;
        execute(connection, "DELETE FROM lifecycle_log WHERE operation = ?", [operation])?;
        execute(connection, DROP_VALUES, [operation])?;
        let unlink = "DELETE FROM lifecycle_references INDEXED BY lifecycle_references_by_id \
            WHERE kind = ? AND id = ?";
        execute(connection, unlink, key)?;
    }
    let bury = "INSERT INTO lifecycle_tombstones (kind, id, purged_at) \
        VALUES (?, ?, coalesce(?, unixepoch() * 1000000))";
    let at = commit.purged_at().map(Timestamp::unix_micros);
    execute(connection, bury, params![commit.kind(), commit.id(), at])
}
