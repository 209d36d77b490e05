//! Creates and migrates the tables.
//!
//! The tables' *version* is 1 for as long as every release can share them. The *steps* of
//! [`MIGRATIONS`] are counted apart from it.
//!
//! To add a step, append a script to [`MIGRATIONS`] that does nothing a second time, and that sets
//! `lifecycle_schema.steps` to its number. List any new columns in `tables.rs`. `open` has locked
//! every table by the time that it runs the script.

mod locks;
mod rights;
mod tables;

use lifecycle_core::{Error, ErrorKind, StoreFault};
use sqlx::{PgConnection, PgPool, PgTransaction};

pub(crate) use self::rights::check_grants;
use self::tables::checked_steps;
use crate::{
    column::get,
    fault::{Access, failed},
    statement::query,
};

/// The SQL that creates the tables, for a migration tool.
///
/// Run each step in order, in a transaction. A step never changes: a release that needs other
/// tables appends one. Every step but the first is safe to run again.
pub const MIGRATIONS: &[&str] = &[
    include_str!("../schema.sql"),
    include_str!("../schema_2.sql"),
    include_str!("../schema_3.sql"),
];

/// The advisory lock under which tables are created: "lifecycl" in ASCII. Every release must take
/// the same one.
pub(crate) const LOCK: i64 = i64::from_be_bytes(*b"lifecycl");

/// Whoever waits for another host's migration must then see its tables, whatever the pool's
/// isolation. The role's time limits are meant for ordinary statements, and would stop a migration
/// of large tables at every start. The last setting frees the locks if this host vanishes.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = 0;
    SELECT set_config(name, '0', true) FROM pg_settings
    WHERE name IN ('lock_timeout', 'transaction_timeout');
    SET LOCAL idle_in_transaction_session_timeout = '30s'";

/// Runs the steps that the database has not had, all or none.
pub(crate) async fn migrate(pool: &PgPool) -> Result<(), Error> {
    if steps_so_far(pool).await? >= MIGRATIONS.len() {
        return Ok(());
    }
    let mut transaction = begin(pool).await?;
    let lock = query("SELECT pg_advisory_xact_lock($1)").bind(LOCK);
    lock.run(&mut transaction).await.map_err(unread)?;
    let steps = checked_steps(&mut transaction).await?;
    if steps < MIGRATIONS.len()
        && let Err(error) = run_steps_after(steps, &mut transaction).await
    {
        // Other hosts wait until the locks are freed. A broken connection has freed them.
        let _ = transaction.rollback().await;
        return Err(not_migrated(error, steps));
    }
    transaction.commit().await.map_err(|error| failed(error, Access::Commit))
}

/// Refuses a database that lacks a step.
pub(crate) async fn require_all(pool: &PgPool) -> Result<(), Error> {
    let finding = match steps_so_far(pool).await? {
        0 => "the search_path has none of the store's tables".into(),
        steps if steps < MIGRATIONS.len() => format!(
            "the tables are an earlier release's; as their owner, call PostgresStore::open or run \
             lifecycle_postgres::MIGRATIONS[{steps}..]"
        ),
        _ => return Ok(()),
    };
    Err(Error::store(StoreFault::Foreign, finding))
}

/// It has a transaction of its own, since what it reads stays locked against a migration.
async fn steps_so_far(pool: &PgPool) -> Result<usize, Error> {
    let mut transaction = begin(pool).await?;
    check_encoding(&mut transaction).await?;
    let steps = checked_steps(&mut transaction).await?;
    transaction.rollback().await.map_err(unread)?;
    Ok(steps)
}

async fn begin(pool: &PgPool) -> Result<PgTransaction<'static>, Error> {
    pool.begin_with(BEGIN).await.map_err(unread)
}

async fn run_steps_after(steps: usize, connection: &mut PgConnection) -> Result<(), Error> {
    if steps > 0 {
        rights::check_may_migrate(connection).await?;
        locks::take(connection, &tables::names(steps)).await?;
    }
    for &step in MIGRATIONS.iter().skip(steps) {
        sqlx::raw_sql(step).execute(&mut *connection).await.map_err(unwritten)?;
    }
    // `CREATE TABLE IF NOT EXISTS` skips an application's table of the same name, so check what is
    // there now.
    checked_steps(connection).await.map(drop)
}

/// SQL_ASCII converts nothing, so it too gives back any text as it was sent.
async fn check_encoding(connection: &mut PgConnection) -> Result<(), Error> {
    let setting = query("SELECT current_setting('server_encoding')");
    let rows = setting.run(connection).await.map_err(unread)?;
    let encoding: &str = rows.first().map_or(Ok("unknown"), |row| get(row, 0))?;
    if matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Ok(());
    }
    let message = format!(
        "the database's encoding is {encoding}, which cannot hold every id and actor; \
         use one created with ENCODING 'UTF8'"
    );
    Err(Error::store(StoreFault::Other, message))
}

fn unread(error: sqlx::Error) -> Error {
    failed(error, Access::Read)
}

fn unwritten(error: sqlx::Error) -> Error {
    failed(error, Access::Write)
}

fn not_migrated(error: Error, steps: usize) -> Error {
    let (ErrorKind::Store(fault), Some(cause)) = (error.kind(), std::error::Error::source(&error))
    else {
        return error;
    };
    let change = if steps == 0 { "created" } else { "migrated" };
    let message = format!(
        "the tables could not be {change}: {cause}; open the store again once that is cured, \
         or run lifecycle_postgres::MIGRATIONS[{steps}..] as a role that may do so"
    );
    Error::store(fault, message)
}
