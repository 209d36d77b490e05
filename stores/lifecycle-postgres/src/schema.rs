//! Creates and migrates the tables, and checks that those already there are ours.
//!
//! The tables' *version* is 1 for as long as every release can share them. The *steps* of
//! [`MIGRATIONS`] only add, and are counted apart from it.

use lifecycle_core::{Error, ErrorKind, StoreFault};
use sqlx::{Connection, PgConnection, PgPool};

use crate::{
    column::get,
    fault::{Access, classify, failed},
    statement::{BEGIN_READ_COMMITTED, query},
};

/// The SQL that creates the tables, for a migration tool.
///
/// Run each step in order, in a transaction. A step never changes: a release that needs other
/// tables appends one. Every step but the first is safe to run again, and leaves older releases
/// able to use the tables.
pub const MIGRATIONS: &[&str] = &[include_str!("schema.sql"), include_str!("schema_2.sql")];

/// A step gives up after half a second's wait for the tables, and is tried this often.
const TRIES: usize = 6;

const VERSION: i32 = 1;

/// The advisory lock under which tables are created: "lifecycl" in ASCII. Every release must take
/// the same one.
pub(crate) const LOCK: i64 = i64::from_be_bytes(*b"lifecycl");

const VERSION_TABLE: Table =
    Table { name: "lifecycle_schema", columns: "library text, version int4" };

const DATA_TABLES: [Table; 4] = [
    Table {
        name: "lifecycle_operations",
        columns: "kind text C, id text C, version int8, state text, state_tag int2, \
            previous_state text, cause text C, attempt int8, actor text, ended bool, \
            unsettled_effects bool, created_at timestamptz, changed_at timestamptz, \
            updated_at timestamptz, due_at timestamptz, purged_at timestamptz, head bytea, \
            value_bytes bytea",
    },
    Table {
        name: "lifecycle_log",
        columns: "kind text C, id text C, number int8, at timestamptz, action text, state text, \
            previous_state text, cause text, attempt int8, actor text, bytes bytea",
    },
    Table {
        name: "lifecycle_references",
        columns: "kind text C, id text C, name text C, value text C",
    },
    Table { name: "lifecycle_outbox", columns: "kind text C, id text C, number int8, bytes bytea" },
];

/// What the second step adds.
const ADDED_TABLES: [Table; 7] = [
    Table { name: "lifecycle_operations", columns: "pause_reason text C, ready_at timestamptz" },
    Table { name: "lifecycle_references", columns: "created_at timestamptz" },
    Table {
        name: "lifecycle_children",
        columns: "parent_kind text C, parent_id text C, kind text C, id text C, round int8, \
                  standing text C, is_detached bool, is_parent bool",
    },
    Table {
        name: "lifecycle_kinds",
        columns: "kind text C, number int8, machine text, transaction_id int8",
    },
    Table { name: "lifecycle_blobs", columns: "kind text C, id text C, digest bytea, bytes bytea" },
    Table {
        name: "lifecycle_outbox",
        columns: "place int8, holder int8, held_until timestamptz, tries int8, \
            retry_at timestamptz, last_error text",
    },
    Table {
        name: "lifecycle_set_aside",
        columns: "kind text C, id text C, number int8, tries int8, last_error text, bytes bytea",
    },
];

const MAY_MIGRATE: &str = "
    SELECT FROM pg_class WHERE oid = 'lifecycle_operations'::regclass
        AND pg_has_role(relowner, 'USAGE') AND current_setting('transaction_read_only') = 'off'";

/// Each column of the named relations that the search path finds. This reads the catalog, because
/// `to_regclass` may answer from a cache that predates the wait for the lock.
const COLUMNS: &str = "
    SELECT c.relname::text, concat_ws(' ', a.attname, t.typname, l.collname)
    FROM pg_class c
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    LEFT JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_collation l ON l.oid = a.attcollation AND l.collname = 'C'
    WHERE c.relname = ANY($1) AND pg_table_is_visible(c.oid)";

struct Table {
    name: &'static str,
    /// Each as its name, its type and, if it matters, its collation.
    columns: &'static str,
}

impl Table {
    /// Further columns are the application's business.
    fn check(&self, found: &[(String, String)]) -> Result<(), Error> {
        let Self { name, columns } = self;
        let present = || found.iter().filter(|(table, _)| table == name);
        if present().next().is_none() {
            return Err(foreign(&format!("some lifecycle_ tables exist, but {name} does not")));
        }
        let has = |wanted: &str| {
            present()
                .any(|(_, column)| column == wanted || column.strip_suffix(" C") == Some(wanted))
        };
        match columns.split(", ").find(|wanted| !has(wanted)) {
            Some(column) => {
                let column = column.replace(" C", " COLLATE \"C\"");
                Err(foreign(&format!("{name} has no column `{column}`")))
            }
            None => Ok(()),
        }
    }
}

/// Leaves the database with tables that this release can use, or says why it cannot.
///
/// Those of the first release will do. So a host that may not migrate them, or finds them held by a
/// backup or a long transaction, still starts.
pub(crate) async fn prepare(pool: &PgPool) -> Result<(), Error> {
    let mut connection = pool.acquire().await.map_err(unread)?;
    check_encoding(&mut connection).await?;
    let steps = checked_steps(&mut connection).await?;
    if steps == 0 {
        return migrate(&mut connection).await;
    }
    if steps == MIGRATIONS.len()
        || query(MAY_MIGRATE).run(&mut connection).await.map_err(unread)?.is_empty()
    {
        return Ok(());
    }
    for _ in 0..TRIES {
        let Err(error) = migrate(&mut connection).await else { break };
        match error.kind() {
            ErrorKind::Store(StoreFault::Locked | StoreFault::Aborted) => {}
            ErrorKind::Store(StoreFault::ReadOnly) => break,
            _ => return Err(error),
        }
    }
    Ok(())
}

/// Runs the missing steps, all or none.
async fn migrate(connection: &mut PgConnection) -> Result<(), Error> {
    // Whoever waits for the lock must then see the winner's tables, whatever the pool's isolation.
    let mut transaction = connection.begin_with(BEGIN_READ_COMMITTED).await.map_err(unread)?;
    let lock = query("SELECT pg_advisory_xact_lock($1)").bind(LOCK);
    lock.run(&mut transaction).await.map_err(unread)?;
    let steps = checked_steps(&mut transaction).await?;
    for &step in MIGRATIONS.iter().skip(steps) {
        let done = sqlx::raw_sql(step).execute(&mut *transaction).await;
        done.map_err(|error| not_migrated(&error, steps))?;
    }
    // `CREATE TABLE IF NOT EXISTS` skips an application's table of the same name, so check what is
    // there now.
    checked_steps(&mut transaction).await?;
    transaction.commit().await.map_err(|error| failed(error, Access::Commit))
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

/// How many of this release's steps have run. It is an error if the tables are not as those make
/// them.
async fn checked_steps(connection: &mut PgConnection) -> Result<usize, Error> {
    let first = || DATA_TABLES.iter().chain([&VERSION_TABLE]).map(|table| table.name);
    let names: Vec<_> = first().chain(ADDED_TABLES.iter().map(|table| table.name)).collect();
    let rows = query(COLUMNS).bind(names).run(connection).await.map_err(unread)?;
    let found = rows.iter().map(|row| Ok((get(row, 0)?, get(row, 1)?)));
    let found = found.collect::<Result<Vec<(String, String)>, Error>>()?;
    if !found.iter().any(|(table, _)| first().any(|name| name == table)) {
        return Ok(0);
    }

    VERSION_TABLE.check(&found)?;
    let version = "SELECT version FROM lifecycle_schema WHERE library = 'lifecycle-postgres'";
    let rows = query(version).run(connection).await.map_err(unread)?;
    match rows.first().map(|row| get(row, 0)).transpose()? {
        Some(VERSION) => {
            DATA_TABLES.iter().try_for_each(|table| table.check(&found))?;
            if !found.contains(&(VERSION_TABLE.name.into(), "steps int4".into())) {
                return Ok(1);
            }
            ADDED_TABLES.iter().try_for_each(|table| table.check(&found)).map(|()| 2)
        }
        Some(newer) if newer > VERSION => {
            let message = format!(
                "the tables are version {newer} and this release knows version {VERSION}; \
                 upgrade lifecycle-postgres"
            );
            Err(Error::store(StoreFault::NewerSchema, message))
        }
        _ => Err(foreign("lifecycle_schema lacks the row that its migration inserts")),
    }
}

fn foreign(finding: &str) -> Error {
    let cure = "restore what is missing, or give the store a schema of its own with search_path";
    Error::store(StoreFault::Foreign, format!("{finding}; {cure}"))
}

fn unread(error: sqlx::Error) -> Error {
    failed(error, Access::Read)
}

fn not_migrated(error: &sqlx::Error, steps: usize) -> Error {
    let change = if steps == 0 { "created" } else { "migrated" };
    let message = format!(
        "the tables could not be {change} ({error}); \
         run lifecycle_postgres::MIGRATIONS[{steps}..] as a role that may do so"
    );
    Error::store(classify(error, Access::Write), message)
}
