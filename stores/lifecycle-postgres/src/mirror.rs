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

/// Gives the fields of a [`Plan`]. The server writes the SQL, so that it is the one to quote every
/// name. Types are named with their schemas, since the trigger runs on each writer's `search_path`.
/// With `row_security` off, a policy that is added later fails the write, and cannot hide the row.
const PLAN: &str = "
    SELECT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ours.oid AND tgname = name),
        EXISTS (SELECT FROM pg_proc WHERE pronamespace = ours.relnamespace AND proname = name
            AND prosrc <> body AND pg_has_role(proowner, 'USAGE')
            AND has_schema_privilege(pronamespace, 'CREATE')
            AND current_setting('transaction_read_only') = 'off'),
        theirs.relrowsecurity,
        format('CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql
            SET row_security = off AS %L', routine, body),
        format(
            'CREATE TRIGGER %2$I AFTER INSERT OR UPDATE OF state ON lifecycle_operations FOR EACH ROW
                WHEN (NEW.kind = %3$L AND NEW.state IS NOT NULL) EXECUTE FUNCTION %1$s();
            WITH new AS MATERIALIZED (
                SELECT id, state COLLATE \"default\" FROM lifecycle_operations WHERE kind = %3$L AND state IS NOT NULL
            ) %4$s FROM new %5$s',
            routine, name, $1, change, place),
        format('DROP FUNCTION IF EXISTS %s() CASCADE', routine)
    FROM pg_class ours, pg_class theirs, pg_attribute id, pg_attribute status,
        pg_type id_type, pg_type status_type,
        format('%s.%I', theirs.relnamespace::regnamespace, theirs.relname) target,
        format('new.state::%s.%I', status_type.typnamespace::regnamespace, status_type.typname) state,
        format('UPDATE %s mirror SET %I = %s', target, status.attname, state) change,
        format('WHERE mirror.%I = (new.id COLLATE \"default\")::%s.%I AND mirror.%I IS DISTINCT FROM %s',
            id.attname, id_type.typnamespace::regnamespace, id_type.typname, status.attname, state) place,
        format('BEGIN %s %s; RETURN NULL; END', change, place) body,
        concat('lifecycle_mirror_', md5(format('%L %L %L %L', $1, target, $3, $4))) name,
        format('%s.%I', ours.relnamespace::regnamespace, name) routine
    WHERE ours.oid = 'lifecycle_operations'::regclass AND theirs.oid = to_regclass($2)
        AND id.attrelid = theirs.oid AND id.attname::text = $3 AND id_type.oid = id.atttypid
        AND status.attrelid = theirs.oid AND status.attname::text = $4
        AND status_type.oid = status.atttypid";

/// Comes before a change to the table's triggers. An autovacuum gives way only to one who has waited
/// for `deadlock_timeout`, so that wait is spent on a lock which holds up no writer. Every writer
/// queues behind the next lock, so the wait for that one is short.
const MAKE_WAY: &str = "
    SELECT set_config('lock_timeout', least(setting::int8 + 5000, 60000)::text, true)
    FROM pg_settings WHERE name = 'deadlock_timeout';
    LOCK lifecycle_operations IN SHARE UPDATE EXCLUSIVE MODE;
    SET LOCAL lock_timeout = '1s'";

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
    /// Whether an earlier release wrote the trigger's function, and this role may replace it.
    is_outdated: bool,
    has_row_security: bool,
    create_function: String,
    create_trigger: String,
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
    /// missing, the table has row security, a stored id or state does not fit its column, or the
    /// tables stay locked.
    pub async fn mirror(&self, column: &StatusColumn) -> Result<(), Error> {
        self.carry_out(column, |plan| {
            if plan.has_row_security {
                let message = format!(
                    "the table {:?} has row security, which could hide a row from a writer and \
                     leave its status stale; mirror into a table without it, or use the outbox",
                    column.table
                );
                return Err(Error::store(StoreFault::Other, message));
            }
            Ok(match plan.is_in_place {
                true => plan.is_outdated.then_some(plan.create_function),
                false => Some([MAKE_WAY, &plan.create_function, &plan.create_trigger].join(";")),
            })
        })
        .await
    }

    /// Undoes [`mirror`](Self::mirror), and leaves the column as it stands. Call it before you drop or
    /// rename the table or either column, since writes would fail after that.
    ///
    /// # Errors
    ///
    /// As for `mirror`.
    pub async fn stop_mirroring(&self, column: &StatusColumn) -> Result<(), Error> {
        self.carry_out(column, |plan| {
            Ok(Some(if plan.is_in_place { [MAKE_WAY, &plan.drop].join(";") } else { plan.drop }))
        })
        .await
    }

    async fn carry_out(
        &self,
        column: &StatusColumn,
        choose: impl FnOnce(Plan) -> Result<Option<String>, Error>,
    ) -> Result<(), Error> {
        let mut transaction = self.pool().begin_with(BEGIN_READ_COMMITTED).await.map_err(undone)?;
        query("SELECT pg_advisory_xact_lock($1)")
            .bind(LOCK)
            .run(&mut transaction)
            .await
            .map_err(undone)?;
        if let Some(sql) = choose(plan(column, &mut transaction).await?)? {
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *transaction).await.map_err(undone)?;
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
    Ok(Plan {
        is_in_place: get(row, 0)?,
        is_outdated: get(row, 1)?,
        has_row_security: get(row, 2)?,
        create_function: get(row, 3)?,
        create_trigger: get(row, 4)?,
        drop: get(row, 5)?,
    })
}

fn undone(error: sqlx::Error) -> Error {
    failed(error, Access::Read)
}
