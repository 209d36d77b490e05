//! Creates the tables, or checks that those already there are ours.

use lifecycle_core::{Error, StoreFault};
use sqlx::{Connection, PgConnection, PgPool};

use crate::{
    column::get,
    fault::{Access, classify, failed},
    statement::{BEGIN_READ_COMMITTED, query},
};

/// The SQL that creates the tables, for a migration tool.
///
/// Run each step once, in order and in one transaction. A step never changes: a release that needs
/// other tables appends one.
pub const MIGRATIONS: &[&str] = &[SCHEMA];

const SCHEMA: &str = include_str!("schema.sql");

const VERSION: i32 = 1;

/// The advisory lock under which tables are created: "lifecycl" in ASCII. Every release must take
/// the same one.
const LOCK: i64 = i64::from_be_bytes(*b"lifecycl");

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

/// Leaves the database with this release's tables, or says why it cannot.
pub(crate) async fn prepare(pool: &PgPool) -> Result<(), Error> {
    let mut connection = pool.acquire().await.map_err(unread)?;
    check_encoding(&mut connection).await?;
    if is_installed(&mut connection).await? {
        return Ok(());
    }

    // Whoever waits for the lock must then see the winner's tables, whatever the pool's isolation.
    let mut transaction = connection.begin_with(BEGIN_READ_COMMITTED).await.map_err(unread)?;
    let lock = query("SELECT pg_advisory_xact_lock($1)").bind(LOCK);
    lock.run(&mut transaction).await.map_err(unread)?;
    if !is_installed(&mut transaction).await? {
        sqlx::raw_sql(SCHEMA).execute(&mut *transaction).await.map_err(not_created)?;
    }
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

/// False if none of the tables exists. Anything between that and this release's is an error.
async fn is_installed(connection: &mut PgConnection) -> Result<bool, Error> {
    let names: Vec<_> = DATA_TABLES.iter().chain([&VERSION_TABLE]).map(|t| t.name).collect();
    let rows = query(COLUMNS).bind(names).run(connection).await.map_err(unread)?;
    let found = rows.iter().map(|row| Ok((get(row, 0)?, get(row, 1)?)));
    let found = found.collect::<Result<Vec<(String, String)>, Error>>()?;
    if found.is_empty() {
        return Ok(false);
    }

    VERSION_TABLE.check(&found)?;
    let version = "SELECT version FROM lifecycle_schema WHERE library = 'lifecycle-postgres'";
    let rows = query(version).run(connection).await.map_err(unread)?;
    match rows.first().map(|row| get(row, 0)).transpose()? {
        Some(VERSION) => DATA_TABLES.iter().try_for_each(|t| t.check(&found)).map(|()| true),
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

fn not_created(error: sqlx::Error) -> Error {
    let message = format!(
        "the tables could not be created ({error}); \
         run lifecycle_postgres::MIGRATIONS as a role that may create them"
    );
    Error::store(classify(&error, Access::Write), message)
}
