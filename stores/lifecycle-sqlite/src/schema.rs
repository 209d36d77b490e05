//! Creates the tables, and checks those that are already there.

use lifecycle_core::{Error, StoreFault};
use rusqlite::{Connection, OptionalExtension};

use crate::{
    atomic::{in_savepoint, in_transaction},
    fault::unwritten,
};

/// The SQL that makes the tables, for a migration tool: one script for each schema version.
///
/// Apply each in order, in a transaction. A release never changes a script; it only appends.
pub const MIGRATIONS: &[&str] = &[SCHEMA];

const SCHEMA: &str = include_str!("schema_1.sql");
const VERSION: i64 = 1;

/// Creates the tables through your own connection, unless they are there already.
///
/// Call it once before using a [`SqliteTransaction`](crate::SqliteTransaction);
/// [`SqliteStore::open`](crate::SqliteStore::open) does it for you. Several processes may call it
/// at once. It joins the connection's transaction if there is one, and changes no setting.
///
/// # Errors
///
/// A [`StoreFault`]: `NewerSchema` if a newer release made the tables, `Foreign` if something else
/// has one of their names, or whatever kept SQLite from writing.
pub fn migrate(connection: &Connection) -> Result<(), Error> {
    if is_installed(connection)? {
        return Ok(());
    }
    let install = || {
        // Another process may have got there before this one held the write lock.
        if is_installed(connection)? {
            return Ok(());
        }
        connection.execute_batch(SCHEMA).map_err(unwritten)
    };
    if connection.is_autocommit() {
        in_transaction(connection, install)
    } else {
        in_savepoint(connection, install)
    }
}

/// Whether the tables are there. It is an error if they are neither absent nor usable.
pub(crate) fn is_installed(connection: &Connection) -> Result<bool, Error> {
    // A migration tool may reformat the SQL, so compare what it made and not its text.
    let model = Connection::open_in_memory().map_err(unwritten)?;
    model.execute_batch(SCHEMA).map_err(unwritten)?;
    let wanted = texts(&model, OBJECTS, [])?;
    let found = texts(connection, OBJECTS, [])?;

    if texts(connection, "PRAGMA encoding", [])? != ["UTF-8"] {
        return Err(foreign("its text is UTF-16, which sorts ids differently; use a UTF-8 file"));
    }
    let Some(taken) = wanted.iter().find(|name| found.contains(name)) else {
        return Ok(false);
    };
    if !found.iter().any(|name| name == "lifecycle_schema") {
        let advice = "rename it, or use another file";
        return Err(foreign(&format!("{taken} was not made by this library; {advice}")));
    }
    check_version(connection)?;
    for name in &wanted {
        let columns = texts(connection, COLUMNS, [name])?;
        if !columns.starts_with(&texts(&model, COLUMNS, [name])?) {
            return Err(foreign(&format!("{name} is missing, or is not as MIGRATIONS makes it")));
        }
    }
    Ok(true)
}

/// Refuses tables of any other version than this release's.
pub(crate) fn check_version(connection: &Connection) -> Result<(), Error> {
    let version = connection
        .prepare_cached("SELECT version FROM lifecycle_schema WHERE typeof(version) = 'integer'")
        .and_then(|mut select| select.query_row([], |row| row.get::<_, i64>(0)).optional())
        .map_err(unwritten)?;
    match version {
        Some(VERSION) => Ok(()),
        Some(newer) if newer > VERSION => Err(Error::store(
            StoreFault::NewerSchema,
            format!("it has version {newer} and this release knows {VERSION}; upgrade the library"),
        )),
        _ => Err(foreign("lifecycle_schema holds no version that this library wrote")),
    }
}

const OBJECTS: &str =
    "SELECT lower(name) FROM sqlite_schema WHERE name LIKE 'lifecycle%' AND type <> 'trigger'";

const COLUMNS: &str = "\
    SELECT lower(name || ' ' || type) FROM pragma_table_info(?1) \
    UNION ALL SELECT lower(coalesce(name, '')) FROM pragma_index_info(?1)";

fn texts(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
) -> Result<Vec<String>, Error> {
    let mut select = connection.prepare(sql).map_err(unwritten)?;
    select.query_map(params, |row| row.get(0)).and_then(Iterator::collect).map_err(unwritten)
}

fn foreign(reason: &str) -> Error {
    Error::store(StoreFault::Foreign, reason)
}
