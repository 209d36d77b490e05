//! Keeps a status column of the application's equal to its operations' states.
//!
//! A trigger does it, so that every write counts: a sweep's, an effect's, and any other host's.

use lifecycle_core::{Error, Lifecycle, StoreFault};
use sqlx::{AssertSqlSafe, PgConnection};

use crate::{
    PostgresStore,
    column::get,
    fault::{Access, failed},
    schema::LOCK,
    statement::{BEGIN_READ_COMMITTED, query},
};

/// Gives whether the trigger exists, the SQL that makes it and the SQL that drops it. The server
/// writes those, so that it is the one to quote every name.
const PLAN: &str = "
    SELECT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ours.oid AND tgname = name),
        format(
            'CREATE OR REPLACE FUNCTION %1$s.%2$I() RETURNS trigger LANGUAGE plpgsql AS %3$L;
            CREATE TRIGGER %2$I AFTER INSERT OR UPDATE OF state ON lifecycle_operations FOR EACH ROW
                WHEN (NEW.kind = %4$L AND NEW.state IS NOT NULL) EXECUTE FUNCTION %1$s.%2$I();
            WITH new AS MATERIALIZED (
                SELECT id, state COLLATE \"default\" FROM lifecycle_operations WHERE kind = %4$L AND state IS NOT NULL
            ) %5$s FROM new %6$s',
            ours.relnamespace::regnamespace, name, format('BEGIN %s %s; RETURN NULL; END', change, place),
            $1, change, place),
        format('DROP FUNCTION IF EXISTS %s.%I() CASCADE', ours.relnamespace::regnamespace, name)
    FROM pg_class ours, pg_class theirs, pg_attribute id, pg_attribute status,
        format('%s.%I', theirs.relnamespace::regnamespace, theirs.relname) target,
        format('new.state::%s', format_type(status.atttypid, -1)) state,
        format('UPDATE %s mirror SET %I = %s', target, status.attname, state) change,
        format('WHERE mirror.%I = (new.id COLLATE \"default\")::%s AND mirror.%I IS DISTINCT FROM %s',
            id.attname, format_type(id.atttypid, -1), status.attname, state) place,
        concat('lifecycle_mirror_', md5(format('%L %L %L %L', $1, target, $3, $4))) name
    WHERE ours.oid = 'lifecycle_operations'::regclass AND theirs.oid = to_regclass($2)
        AND id.attrelid = theirs.oid AND id.attname::text = $3
        AND status.attrelid = theirs.oid AND status.attname::text = $4";

/// A column in a table of yours that is to hold the state of each operation of one job type. See
/// [`PostgresStore::mirror`].
#[derive(Clone, Debug)]
pub struct StatusColumn {
    kind: &'static str,
    table: String,
    id: String,
    status: String,
}

impl StatusColumn {
    /// The column `status` of a table whose column `id` holds the ids of `J`'s operations. Write the
    /// table as SQL does, such as `orders` or `shop."Orders"`.
    pub fn of<J: Lifecycle>(table: impl Into<String>) -> Self {
        Self { kind: J::KIND, table: table.into(), id: "id".into(), status: "status".into() }
    }

    /// Names the column that holds an operation's id. It may be text, a number or a UUID.
    #[must_use]
    pub fn id(self, column: impl Into<String>) -> Self {
        Self { id: column.into(), ..self }
    }

    /// Names the column that gets the state's name. It may be text or an enum.
    #[must_use]
    pub fn status(self, column: impl Into<String>) -> Self {
        Self { status: column.into(), ..self }
    }
}

struct Plan {
    is_in_place: bool,
    create: String,
    drop: String,
}

impl PostgresStore {
    /// Sets `column` to each operation's state, now and in every later write by any host. It is safe
    /// to call at each start-up.
    ///
    /// The first call adds a trigger to the store's table, so it needs that table's owner, and holds
    /// up writes while it fills the column. From then on, a write that the column refuses fails whole.
    ///
    /// # Errors
    ///
    /// [`Store`](lifecycle_core::ErrorKind::Store), with nothing changed, if the table or a column is
    /// missing, a stored id or state does not fit its column, or the tables stay locked for a second.
    pub async fn mirror(&self, column: &StatusColumn) -> Result<(), Error> {
        self.carry_out(column, |plan| (!plan.is_in_place).then_some(plan.create)).await
    }

    /// Undoes [`mirror`](Self::mirror), and leaves the column as it stands. Call it before you drop or
    /// rename the table or either column, since writes would fail after that.
    ///
    /// # Errors
    ///
    /// As for `mirror`.
    pub async fn stop_mirroring(&self, column: &StatusColumn) -> Result<(), Error> {
        self.carry_out(column, |plan| Some(plan.drop)).await
    }

    async fn carry_out(
        &self,
        column: &StatusColumn,
        choose: fn(Plan) -> Option<String>,
    ) -> Result<(), Error> {
        let mut transaction = self.pool().begin_with(BEGIN_READ_COMMITTED).await.map_err(undone)?;
        query("SELECT pg_advisory_xact_lock($1)")
            .bind(LOCK)
            .run(&mut transaction)
            .await
            .map_err(undone)?;
        if let Some(sql) = choose(plan(column, &mut transaction).await?) {
            // Every writer queues behind a statement that waits for the table.
            let sql = AssertSqlSafe(format!("SET LOCAL lock_timeout = '1s'; {sql}"));
            sqlx::raw_sql(sql).execute(&mut *transaction).await.map_err(undone)?;
        }
        transaction.commit().await.map_err(|error| failed(error, Access::Commit))
    }
}

async fn plan(column: &StatusColumn, connection: &mut PgConnection) -> Result<Plan, Error> {
    let StatusColumn { kind, table, id, status } = column;
    let rows = query(PLAN)
        .bind(kind)
        .bind(table)
        .bind(id)
        .bind(status)
        .run(connection)
        .await
        .map_err(undone)?;
    let row = rows.first().ok_or_else(|| {
        Error::store(
            StoreFault::Other,
            format!("there is no table {table:?} with the columns {id:?} and {status:?}"),
        )
    })?;
    Ok(Plan { is_in_place: get(row, 0)?, create: get(row, 1)?, drop: get(row, 2)? })
}

fn undone(error: sqlx::Error) -> Error {
    failed(error, Access::Read)
}
