//! Names the right that a role lacks, before a statement fails for want of it.

use lifecycle_core::{Error, StoreFault};
use sqlx::{PgConnection, PgPool};

use super::unread;
use crate::{column::get, statement::query};

/// What keeps this session from migrating, or NULL. A step runs as the tables' owner.
const OBSTACLE: &str = "
    SELECT CASE
        WHEN current_setting('transaction_read_only') = 'on'
            THEN 'the connection is read-only, so migrate through one that may write'
        WHEN NOT pg_has_role(relowner, 'USAGE')
            THEN format('they belong to the role %s, and not to %I', relowner::regrole, current_user)
        WHEN NOT has_schema_privilege(relowner, relnamespace, 'CREATE')
            THEN format('their owner lacks a right: GRANT CREATE ON SCHEMA %s TO %s',
                relnamespace::regnamespace, relowner::regrole)
    END
    FROM pg_class WHERE oid = 'lifecycle_operations'::regclass";

/// For a role that may write operations, the grants that it lacks on the tables that are written
/// with them, or NULL.
const MISSING_GRANTS: &str = "
    SELECT string_agg(format('GRANT %s ON %s TO %I', missing, name, current_user), '; ')
    FROM (VALUES
        ('lifecycle_blobs', '{SELECT,INSERT,DELETE}'::text[]),
        ('lifecycle_children', '{SELECT,INSERT,UPDATE}'),
        ('lifecycle_kinds', '{SELECT,INSERT}'),
        ('lifecycle_recounts', '{SELECT,INSERT,DELETE}')
    ) AS needed (name, privileges), LATERAL (
        SELECT string_agg(privilege, ', ') AS missing FROM unnest(privileges) AS privilege
        WHERE NOT has_table_privilege(name, privilege)
    ) AS lacking
    WHERE missing IS NOT NULL AND has_table_privilege('lifecycle_operations', 'UPDATE')";

pub(super) async fn check_may_migrate(connection: &mut PgConnection) -> Result<(), Error> {
    ask(OBSTACLE, connection).await?.map_or(Ok(()), |obstacle| Err(refusal(obstacle)))
}

pub(crate) async fn check_grants(pool: &PgPool) -> Result<(), Error> {
    let mut connection = pool.acquire().await.map_err(unread)?;
    let missing = ask(MISSING_GRANTS, &mut connection).await?;
    missing.map_or(Ok(()), |grants| Err(refusal(format!("the role lacks rights: {grants}"))))
}

async fn ask(sql: &'static str, connection: &mut PgConnection) -> Result<Option<String>, Error> {
    let rows = query(sql).run(connection).await.map_err(unread)?;
    rows.first().map_or(Ok(None), |row| get(row, 0))
}

fn refusal(reason: String) -> Error {
    Error::store(StoreFault::ReadOnly, reason)
}
