//! Keeps a status column of the application's equal to its operations' states.
//!
//! A trigger does it, so that every write counts: a sweep's, an effect's, and any other host's.

use lifecycle_core::{Error, Lifecycle, StoreFault};
use sqlx::{AssertSqlSafe, PgConnection, PgTransaction, postgres::PgRow};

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
            routine, name, $1, change, place)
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

/// Gives the SQL that drops the trigger, if there is one. It goes by names alone, as `PLAN` joins
/// them, since the table or a column may be gone.
const DROPPING: &str = "
    SELECT format('DROP FUNCTION %s CASCADE', routine.oid::regprocedure)
    FROM pg_class ours, pg_proc routine, pg_namespace place, parse_ident($2) parts,
        format('%s.%I', place.oid::regnamespace, parts[cardinality(parts)]) target
    WHERE ours.oid = 'lifecycle_operations'::regclass AND pronamespace = ours.relnamespace
        AND proname = concat('lifecycle_mirror_', md5(format('%L %L %L %L', $1, target, $3, $4)))
        AND coalesce(
            place.oid = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($2)),
            nspname = parts[cardinality(parts) - 1],
            nspname = ANY(current_schemas(false)))";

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
}

impl PostgresStore {
    /// Sets `column` to each operation's state, now and in every later write by any host. It is safe
    /// to call at each start-up.
    ///
    /// The first call adds a trigger to the store's table, so it needs that table's owner, and holds
    /// up writes while it fills the column. From then on, a write that the column refuses fails whole.
    ///
    /// - It updates rows, and inserts none. Insert yours before you create its operation, or with
    ///   the initial state.
    /// - A write locks the operation and then your row. In a transaction that changes both, keep
    ///   that order.
    /// - Every host needs the right to read and update your table. If that gets row security later,
    ///   the writes of each role that a policy applies to fail.
    ///
    /// # Errors
    ///
    /// [`Store`](lifecycle_core::ErrorKind::Store), with nothing changed, if the table or a column is
    /// missing, the table has row security, a stored id or state does not fit its column, or the
    /// tables stay locked.
    pub async fn mirror(&self, column: &StatusColumn) -> Result<(), Error> {
        let mut transaction = self.begin_alone().await?;
        let plan = plan(column, &mut transaction).await?;
        if plan.has_row_security {
            let message = format!(
                "the table {:?} has row security, which could hide a row from a writer and leave \
                 its status stale; mirror into a table without it, or use the outbox",
                column.table
            );
            return Err(Error::store(StoreFault::Other, message));
        }
        let statements: &[&str] = match plan {
            Plan { is_in_place: false, .. } => {
                &[MAKE_WAY, &plan.create_function, &plan.create_trigger]
            }
            Plan { is_outdated: true, .. } => &[&plan.create_function],
            _ => &[],
        };
        commit_with(statements, transaction).await
    }

    /// Undoes [`mirror`](Self::mirror), and leaves the column as it stands.
    ///
    /// If the table or either column is dropped or renamed, writes fail until this is called with
    /// the old names.
    ///
    /// # Errors
    ///
    /// [`Store`](lifecycle_core::ErrorKind::Store), with nothing changed, if there is neither such a
    /// mirror nor such a column, or the tables stay locked.
    pub async fn stop_mirroring(&self, column: &StatusColumn) -> Result<(), Error> {
        let mut transaction = self.begin_alone().await?;
        match ask(DROPPING, column, &mut transaction).await? {
            Some(row) => commit_with(&[MAKE_WAY, get(&row, 0)?], transaction).await,
            None => plan(column, &mut transaction).await.map(drop),
        }
    }

    /// A transaction beside which no other host changes the tables.
    async fn begin_alone(&self) -> Result<PgTransaction<'static>, Error> {
        let mut transaction = self.pool().begin_with(BEGIN_READ_COMMITTED).await.map_err(undone)?;
        let lock = query("SELECT pg_advisory_xact_lock($1)").bind(LOCK);
        lock.run(&mut transaction).await.map_err(undone)?;
        Ok(transaction)
    }
}

async fn commit_with(statements: &[&str], mut transaction: PgTransaction<'_>) -> Result<(), Error> {
    let sql = AssertSqlSafe(statements.join(";"));
    sqlx::raw_sql(sql).execute(&mut *transaction).await.map_err(undone)?;
    transaction.commit().await.map_err(|error| failed(error, Access::Commit))
}

async fn ask(
    sql: &'static str,
    StatusColumn { kind, table, id, status }: &StatusColumn,
    connection: &mut PgConnection,
) -> Result<Option<PgRow>, Error> {
    let statement = query(sql).bind(kind).bind(table).bind(id).bind(status);
    Ok(statement.run(connection).await.map_err(undone)?.pop())
}

async fn plan(column: &StatusColumn, connection: &mut PgConnection) -> Result<Plan, Error> {
    let StatusColumn { table, id, status, .. } = column;
    let row = &ask(PLAN, column, connection).await?.ok_or_else(|| {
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
    })
}

fn undone(error: sqlx::Error) -> Error {
    failed(error, Access::Read)
}
