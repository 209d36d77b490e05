//! Creates and migrates the tables, and checks those that are already there.
//!
//! Two numbers describe a database. Its *version* rises when earlier releases can no longer use it.
//! Its *steps* count the scripts of [`MIGRATIONS`] that it has had.
//!
//! To add a step, append a script to [`MIGRATIONS`] that ends by inserting its number into
//! `lifecycle_migrations`. The checks here follow from the scripts.

use lifecycle_core::{Error, ErrorKind, StoreFault};
use rusqlite::{Connection, OptionalExtension};

use crate::{
    atomic::{in_savepoint, in_transaction},
    fault::{fault, unwritten},
};

/// The SQL that makes the tables, for a migration tool: one script for each step.
///
/// Apply each in order, in a transaction. A release never changes a script; it only appends. Run them
/// before a store is opened, since that runs any that are missing, and none can be run twice.
pub const MIGRATIONS: &[&str] =
    &[include_str!("schema_1.sql"), include_str!("schema_2.sql"), include_str!("schema_3.sql")];

const VERSION: i64 = 2;

/// Creates the tables through your own connection, or runs the steps of [`MIGRATIONS`] that they
/// have not had.
///
/// Call it once before using a [`SqliteTransaction`](crate::SqliteTransaction);
/// [`SqliteStore::open`](crate::SqliteStore::open) does it for you. Several processes may call it
/// at once. It joins the connection's transaction if there is one, and changes no setting.
///
/// # Errors
///
/// A [`StoreFault`]: `NewerSchema` if a newer release made the tables, `Foreign` if something else
/// has one of their names, or whatever kept SQLite from writing. The message then says which step
/// is still to run.
pub fn migrate(connection: &Connection) -> Result<(), Error> {
    run_steps_after(connection, checked_steps(connection)?)
}

/// Refuses a database that has had only `steps`, for a caller that does not migrate.
pub(crate) fn require_all(steps: usize) -> Result<(), Error> {
    match steps {
        0 => Err(foreign("it has none of the store's tables")),
        _ if steps < MIGRATIONS.len() => {
            Err(foreign(&format!("its tables are an earlier release's; {}", advice(steps))))
        }
        _ => Ok(()),
    }
}

/// Runs the missing steps, all or none, on a database that was last seen to have had `steps`.
pub(crate) fn run_steps_after(connection: &Connection, steps: usize) -> Result<(), Error> {
    if steps >= MIGRATIONS.len() {
        return Ok(());
    }
    let run = || {
        // Another process may have got there before this one held the write lock.
        for script in MIGRATIONS.iter().skip(checked_steps(connection)?) {
            connection.execute_batch(script).map_err(unwritten)?;
        }
        // A script passes over a table of the application's that has one of its names.
        checked_steps(connection).map(drop)
    };
    let result = if connection.is_autocommit() {
        in_transaction(connection, run)
    } else {
        in_savepoint(connection, run)
    };
    result.map_err(|error| match (error.kind(), std::error::Error::source(&error)) {
        (ErrorKind::Store(fault), Some(cause)) => {
            Error::store(fault, format!("{cause}; {}", advice(steps)))
        }
        _ => error,
    })
}

/// What to do about a database that has had only `steps`.
fn advice(steps: usize) -> String {
    format!(
        "call SqliteStore::open or lifecycle_sqlite::migrate where the database may be changed, \
         or run lifecycle_sqlite::MIGRATIONS[{steps}] and any later step"
    )
}

/// How many steps the database has had: 0 if it has no tables. It is an error if they are not as
/// those steps make them.
pub(crate) fn checked_steps(connection: &Connection) -> Result<usize, Error> {
    let mut found = texts(connection, OBJECTS, [])?;
    if texts(connection, "PRAGMA encoding", [])? != ["UTF-8"] {
        return Err(foreign("its text is UTF-16, which sorts ids differently; use a UTF-8 file"));
    }
    let is_ours = found.iter().any(|name| name == "lifecycle_schema");
    let mut steps = 0;
    if is_ours {
        steps = recorded_steps(connection)?;
        // Another process may have migrated since the first look. A read transaction would rule
        // that out, but would keep other openers from switching the file to WAL.
        found = texts(connection, OBJECTS, [])?;
    }

    // A migration tool may reformat the SQL, so compare what it made and not its text.
    let model = Connection::open_in_memory().map_err(unwritten)?;
    for script in MIGRATIONS.iter().take(steps.max(1)) {
        model.execute_batch(script).map_err(unwritten)?;
    }
    for name in &texts(&model, OBJECTS, [])? {
        if !is_ours && found.contains(name) {
            let advice = "rename it, or use another file";
            return Err(foreign(&format!("{name} was not made by this library; {advice}")));
        }
        let columns = |connection| texts(connection, COLUMNS, [name]);
        if is_ours && !(found.contains(name) && columns(connection)?.starts_with(&columns(&model)?))
        {
            return Err(foreign(&format!("{name} is missing, or is not as MIGRATIONS makes it")));
        }
    }
    Ok(steps)
}

/// How many steps a database with tables says that it has had. A newer release may have run more
/// than this one knows.
pub(crate) fn recorded_steps(connection: &Connection) -> Result<usize, Error> {
    check_version(connection)?;
    let last = connection
        .prepare_cached("SELECT max(step) FROM lifecycle_migrations WHERE typeof(step) = 'integer'")
        .and_then(|mut select| select.query_row([], |row| row.get::<_, Option<i64>>(0)));
    match last {
        Ok(last) => Ok(last.and_then(|step| step.try_into().ok()).unwrap_or(1).max(1)),
        // The second step makes that table.
        Err(error) if fault(&error) == StoreFault::Foreign => Ok(1),
        Err(error) => Err(unwritten(error)),
    }
}

/// Refuses tables of any other version than this release's.
fn check_version(connection: &Connection) -> Result<(), Error> {
    let version = connection
        .prepare_cached("SELECT version FROM lifecycle_schema WHERE typeof(version) = 'integer'")
        .and_then(|mut select| select.query_row([], |row| row.get::<_, i64>(0)).optional())
        .map_err(unwritten)?;
    match version {
        Some(1..=VERSION) => Ok(()),
        Some(newer) if newer > VERSION => Err(Error::store(
            StoreFault::NewerSchema,
            format!("it has version {newer} and this release knows {VERSION}; upgrade the library"),
        )),
        _ => Err(foreign("lifecycle_schema holds no version that this library wrote")),
    }
}

const OBJECTS: &str = "SELECT lower(name) FROM sqlite_schema WHERE name LIKE 'lifecycle%'";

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
