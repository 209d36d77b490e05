//! Opens and configures the store's own connections.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use lifecycle_core::{Error, StoreFault};
use rusqlite::{Connection, OpenFlags, config::DbConfig};

use crate::{
    SqliteOptions, Synchronous,
    fault::{fault, is_locked, unwritten},
    schema,
};

const WRITER_CACHE_KIB: i64 = 16 * 1024;
/// One huge commit must not leave a huge write-ahead log behind.
pub(crate) const IDLE_WAL_BYTES: u32 = 32 * 1024 * 1024;

/// Readies the file, and opens the connection that writes. It never waits for a lock.
pub(crate) fn writer(path: &Path, options: &SqliteOptions) -> Result<Connection, Error> {
    let connection = open(path, options, Duration::ZERO)?;
    let steps = patiently(options, || prepare(&connection, options))?;
    patiently(options, || schema::run_steps_after(&connection, steps))?;
    Ok(connection)
}

/// Repeats `work` while it finds the database locked, up to the busy timeout.
///
/// SQLite skips its busy handler where waiting could deadlock, as it could in the switch to WAL.
/// Starting again with no lock held is always safe.
fn patiently<T>(options: &SqliteOptions, work: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
    let started = Instant::now();
    let mut backoff = Backoff::new();
    loop {
        let result = work();
        if !is_locked(&result) || started.elapsed() >= options.busy_timeout {
            return result;
        }
        backoff.sleep();
    }
}

/// Opens a connection that waits up to `busy_timeout` for a lock.
pub(crate) fn open(
    path: &Path,
    options: &SqliteOptions,
    busy_timeout: Duration,
) -> Result<Connection, Error> {
    let mut flags = OpenFlags::default();
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, options.create);
    let connection = Connection::open_with_flags(path, flags).map_err(|error| {
        if options.create || path.exists() {
            return unwritten(error);
        }
        Error::store(StoreFault::Disconnected, format!("there is no database at {path:?}"))
    })?;
    // rusqlite panics on more milliseconds than fit in an `i32`.
    let longest = Duration::from_millis(i32::MAX as u64);
    connection.busy_timeout(busy_timeout.min(longest)).map_err(unwritten)?;
    connection.set_prepared_statement_cache_capacity(128);
    // Otherwise a plan may depend on the values bound, and is then compiled anew for every call.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(unwritten)?;
    Ok(connection)
}

/// Sets the connection up, and says how many steps of migration the file has had.
fn prepare(connection: &Connection, options: &SqliteOptions) -> Result<usize, Error> {
    // This comes first, so that a file which is refused is left as it was.
    let steps = schema::checked_steps(connection)?;
    if !options.create {
        schema::require_all(steps)?;
    }
    configure(connection, options).map_err(unwritten)?;
    switch_to_wal(connection)?;
    Ok(steps)
}

fn configure(connection: &Connection, options: &SqliteOptions) -> rusqlite::Result<()> {
    let synchronous = match options.synchronous {
        Synchronous::Full => "FULL",
        Synchronous::Normal => "NORMAL",
        Synchronous::Off => "OFF",
    };
    connection.pragma_update(None, "synchronous", synchronous)?;
    // On macOS a plain sync leaves the write in the drive's cache. Elsewhere this does nothing.
    connection.pragma_update(None, "fullfsync", true)?;
    connection.pragma_update(None, "cache_size", -WRITER_CACHE_KIB)?;
    connection.pragma_update(None, "journal_size_limit", IDLE_WAL_BYTES)?;
    if let Some(bytes) = options.max_size {
        let page: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
        let pages = u32::try_from(bytes / u64::from(page.max(1))).unwrap_or(u32::MAX);
        // Zero would mean "leave it as it is".
        connection.pragma_update(None, "max_page_count", pages.max(1))?;
    }
    Ok(())
}

fn switch_to_wal(connection: &Connection) -> Result<(), Error> {
    let switch = connection.prepare("PRAGMA journal_mode = WAL").and_then(|mut pragma| {
        // The switch commits on the step after its one row, and can still fail there.
        pragma.query_map([], |row| row.get::<_, String>(0))?.collect::<Result<String, _>>()
    });
    match switch {
        Ok(mode) if mode == "wal" => Ok(()),
        Ok(_) => Err(Error::store(
            StoreFault::Other,
            "this database cannot have a write-ahead log; name a file on a local disk, \
             or use MemoryStore",
        )),
        // A read-only file can be read in whichever mode it has.
        Err(error) if fault(&error) == StoreFault::ReadOnly => Ok(()),
        Err(error) => Err(unwritten(error)),
    }
}

/// Growing pauses between tries for a lock. They stay short, since SQLite's locks are not fair.
pub(crate) struct Backoff(Duration);

impl Backoff {
    pub(crate) fn new() -> Self {
        Self(Duration::from_micros(100))
    }

    pub(crate) fn sleep(&mut self) {
        thread::sleep(self.0);
        self.0 = (self.0 * 2).min(Duration::from_millis(4));
    }
}
