//! Checks that the tables are ours, and finds how many steps they have had.

use lifecycle_core::{Error, StoreFault};
use sqlx::PgConnection;

use super::unread;
use crate::{column::get, statement::query};

const VERSION: i32 = 1;

const VERSION_TABLE: Table =
    Table { name: "lifecycle_schema", columns: "library text, version int4" };

/// The columns that each step adds. A step that adds none needs no entry at the end.
const STEPS: &[&[Table]] = &[FIRST, SECOND, THIRD];

const FIRST: &[Table] = &[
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

const SECOND: &[Table] = &[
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

const THIRD: &[Table] = &[
    Table { name: "lifecycle_operations", columns: "flagged bool" },
    Table { name: "lifecycle_children", columns: "created_at timestamptz, is_waiting bool" },
    Table { name: "lifecycle_recounts", columns: "kind text C, id text C, number int8" },
    Table { name: "lifecycle_outbox", columns: "asleep_until timestamptz" },
];

/// The second step adds the column `steps`.
const RECORD: &str = "
    SELECT version, coalesce((to_jsonb(own) ->> 'steps')::int4, 1)
    FROM lifecycle_schema AS own WHERE library = 'lifecycle-postgres'";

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

/// The tables that so many steps make.
pub(super) fn names(steps: usize) -> Vec<&'static str> {
    let mut names: Vec<_> = made_by(steps).chain([&VERSION_TABLE]).map(|it| it.name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn made_by(steps: usize) -> impl Iterator<Item = &'static Table> {
    STEPS.iter().take(steps).copied().flatten()
}

/// How many steps have run: 0 if there are no tables, and perhaps more than this release knows. It is
/// an error if the tables are not as those steps make them.
pub(super) async fn checked_steps(connection: &mut PgConnection) -> Result<usize, Error> {
    let found = columns(connection).await?;
    let first = names(1);
    if !found.iter().any(|(table, _)| first.contains(&table.as_str())) {
        return Ok(0);
    }

    VERSION_TABLE.check(&found)?;
    let rows = query(RECORD).run(connection).await.map_err(unread)?;
    let record = rows.first().map(|row| Ok::<_, Error>((get(row, 0)?, get::<i32>(row, 1)?)));
    match record.transpose()? {
        Some((VERSION, steps)) => {
            let steps = usize::try_from(steps).unwrap_or(0).max(1);
            // Reading the record may have waited for another host's migration.
            let found = columns(connection).await?;
            made_by(steps).try_for_each(|table| table.check(&found)).map(|()| steps)
        }
        Some((newer, _)) if newer > VERSION => {
            let message = format!(
                "the tables are version {newer} and this release knows version {VERSION}; \
                 upgrade lifecycle-postgres"
            );
            Err(Error::store(StoreFault::NewerSchema, message))
        }
        _ => Err(foreign("lifecycle_schema lacks the row that its migration inserts")),
    }
}

async fn columns(connection: &mut PgConnection) -> Result<Vec<(String, String)>, Error> {
    let rows = query(COLUMNS).bind(names(STEPS.len())).run(connection).await.map_err(unread)?;
    rows.iter().map(|row| Ok((get(row, 0)?, get(row, 1)?))).collect()
}

fn foreign(finding: &str) -> Error {
    let cure = "restore what is missing, or give the store a schema of its own with search_path";
    Error::store(StoreFault::Foreign, format!("{finding}; {cure}"))
}
