//! Locks every table for a migration, while other hosts are at work.
//!
//! Every host queues behind a wait for these locks, so each try is short. No one order suits all
//! writers: a single write locks the log and then the operations, and a batch does the reverse. So
//! each order is tried, briefly enough that the server sees no deadlock. If both sorts of writer are
//! at work, later tries wait until it does. It then undoes the statements that stand in the way, and
//! a store on a pool repeats them.

use lifecycle_core::{Error, StoreFault};
use sqlx::{AssertSqlSafe, PgConnection};

use super::{unread, unwritten};
use crate::{
    column::get,
    fault::{Access, classify},
    statement::query,
};

const LOG: &str = "lifecycle_log";
const OPERATIONS: &str = "lifecycle_operations";

/// How many tries wait for the server to break a deadlock.
const PATIENT_TRIES: usize = 4;

/// After this many milliseconds of waiting, the server looks for a deadlock, or stops an autovacuum.
const DEADLOCK_TIMEOUT: &str = "
    SELECT least(greatest(setting::int4, 100), 10000) FROM pg_settings WHERE name = 'deadlock_timeout'";

const HOLDERS: &str = "
    SELECT string_agg(DISTINCT pid::text, ', ') FROM pg_locks
    WHERE relation = ANY($1::text[]::regclass[]) AND granted AND pid <> pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// Takes `ACCESS EXCLUSIVE` on each of `tables`, until the connection's transaction ends.
pub(super) async fn take(connection: &mut PgConnection, tables: &[&str]) -> Result<(), Error> {
    let rows = query(DEADLOCK_TIMEOUT).run(connection).await.map_err(unread)?;
    let timeout: i32 = rows.first().map_or(Ok(1000), |row| get(row, 0))?;
    let wait = |milliseconds| format!("SET LOCAL lock_timeout = {milliseconds}");
    let sleep = |milliseconds| format!("SELECT pg_sleep({milliseconds} / 1000.0)");
    let others = tables.iter().copied().filter(|table| ![LOG, OPERATIONS].contains(table));
    let others = others.collect::<Vec<_>>().join(", ");

    // This lock sends an autovacuum away and keeps the next one out, and holds up no writer.
    let unvacuumed = format!(
        "{}; LOCK {} IN SHARE UPDATE EXCLUSIVE MODE",
        wait(timeout + 5000),
        tables.join(", ")
    );
    let brief = [(LOG, OPERATIONS), (OPERATIONS, LOG)].map(|(first, second)| {
        format!("{}; LOCK {first}, {second}, {others}", wait(timeout * 2 / 5))
    });
    // The first sleep lets the hosts catch up. In a deadlock the server undoes whoever has waited
    // longest, and the other sleeps see to it that this is a writer.
    let patient = format!(
        "{}; {}; LOCK {others}; {}; LOCK {OPERATIONS}; {}; LOCK {LOG}",
        sleep(timeout / 2),
        wait(timeout * 3 / 2),
        sleep(timeout * 3 / 10),
        sleep(timeout / 10),
    );

    if attempt(connection, &unvacuumed).await? {
        for locking in brief.iter().chain([&patient; PATIENT_TRIES]) {
            if attempt(connection, locking).await? {
                return Ok(());
            }
        }
    }
    let rows = query(HOLDERS).bind(tables).run(connection).await.map_err(unread)?;
    let holders = rows.first().map_or(Ok(None), |row| get::<Option<&str>>(row, 0))?;
    let holders = holders.map(|pids| format!(" (server processes {pids})")).unwrap_or_default();
    let finding = format!("a backup, a vacuum or a long transaction has to end first{holders}");
    Err(Error::store(StoreFault::Locked, finding))
}

/// Whether `locking` got all of its locks. If not, it keeps none.
async fn attempt(connection: &mut PgConnection, locking: &str) -> Result<bool, Error> {
    let sql = format!("SAVEPOINT locks; {locking}; RELEASE locks");
    let Err(error) = sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *connection).await else {
        return Ok(true);
    };
    if !matches!(classify(&error, Access::Write), StoreFault::Locked | StoreFault::Aborted) {
        return Err(unwritten(error));
    }
    let undo = sqlx::raw_sql("ROLLBACK TO locks; RELEASE locks");
    undo.execute(connection).await.map(|_| false).map_err(unwritten)
}
