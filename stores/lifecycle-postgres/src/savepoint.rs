//! Statements that take effect together inside the caller's transaction, even if their future is
//! dropped between two of them.
//!
//! sqlx's nested transactions will not do. Dropped as it begins, one rolls back the caller's whole
//! transaction, whose later statements then commit by themselves. Dropped as it commits, it rolls
//! back to any older savepoint of the same name. Neither is an error at the caller's `COMMIT`.
//!
//! Nothing can be sent when a future is dropped, so the guard is set on the server beforehand: a
//! cursor that is held past the transaction is run at `COMMIT`, and this one fails when it is run.
//! Either way of finishing closes it.

use lifecycle_core::{Error, StoreFault};
use sqlx::PgConnection;

use crate::fault::{Access, failed};

/// `concat` keeps the planner from making the cast at once.
const BEGIN: &str = "SAVEPOINT lifecycle; DECLARE lifecycle_unfinished CURSOR WITH HOLD FOR SELECT
    concat('a call that creates children was dropped midway, so the transaction is rolled back')::int";
const KEEP: &str = "CLOSE lifecycle_unfinished; RELEASE lifecycle";
const UNDO: &str = "ROLLBACK TO lifecycle; RELEASE lifecycle";

pub(crate) async fn begin(connection: &mut PgConnection) -> Result<(), Error> {
    send(connection, BEGIN).await
}

/// Keeps what was done since [`begin`], or undoes it.
pub(crate) async fn end(connection: &mut PgConnection, keep: bool) -> Result<(), Error> {
    send(connection, if keep { KEEP } else { UNDO }).await
}

async fn send(connection: &mut PgConnection, sql: &'static str) -> Result<(), Error> {
    const DUPLICATE_CURSOR: &str = "42P03";
    sqlx::raw_sql(sql).execute(connection).await.map(drop).map_err(|error| {
        match error.as_database_error().and_then(|answer| answer.code()).as_deref() {
            Some(DUPLICATE_CURSOR) => Error::store(
                StoreFault::Aborted,
                "an earlier call that creates children was dropped midway",
            ),
            _ => failed(error, Access::Write),
        }
    })
}
