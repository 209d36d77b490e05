//! Loads operations, and the large values that are kept apart from them.

use std::sync::Arc;

use lifecycle_core::{Digest, Error, store::Loaded};
use sqlx::postgres::{PgBindIterExt, PgRow};

use crate::{column::get, fault::Access, link::Link, statement::query};

const ONE: &str =
    "SELECT version, head, value_bytes FROM lifecycle_operations WHERE kind = $1 AND id = $2";

/// `LIMIT 1` keeps it a look-up for each id, where a join might read the whole kind.
const MANY: &str = "
    SELECT found.* FROM unnest((SELECT $2)) WITH ORDINALITY AS asked (id, place)
    LEFT JOIN LATERAL (
        SELECT version, head, value_bytes FROM lifecycle_operations
        WHERE kind = $1 AND id = asked.id LIMIT 1
    ) AS found ON true
    ORDER BY place";

const BLOBS: &str = "
    SELECT (SELECT bytes FROM lifecycle_blobs WHERE kind = $1 AND id = $2 AND digest = asked.key)
    FROM unnest((SELECT $3)) WITH ORDINALITY AS asked (key, place) ORDER BY place";

const VERSIONS: &str = "
    SELECT (SELECT version FROM lifecycle_operations WHERE kind = $1 AND id = asked.id AND head IS NOT NULL)
    FROM unnest((SELECT $2)) WITH ORDINALITY AS asked (id, place) ORDER BY place";

pub(crate) async fn load(link: impl Link, kind: &str, ids: &[&str]) -> Result<Vec<Loaded>, Error> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    link.keep_time().await?;
    let statement = || match ids {
        [id] => query(ONE).bind(kind).bind(id),
        _ => query(MANY).bind(kind).bind(ids),
    };
    let rows = link.run(Access::Read, statement).await?;
    // Only a load of one id can give no row.
    if rows.is_empty() {
        Ok(vec![Loaded::Missing])
    } else {
        rows.iter().map(|row| loaded(row, 0)).collect()
    }
}

pub(crate) async fn blobs(
    link: impl Link,
    kind: &str,
    id: &str,
    keys: &[Digest],
) -> Result<Vec<Option<Arc<[u8]>>>, Error> {
    let keys = || keys.iter().map(Digest::as_bytes).bind_iter();
    let rows = link.run(Access::Read, || query(BLOBS).bind(kind).bind(id).bind(keys())).await?;
    rows.iter().map(|row| Ok(get::<Option<&[u8]>>(row, 0)?.map(Arc::from))).collect()
}

pub(crate) async fn versions(
    link: impl Link,
    kind: &str,
    ids: &[&str],
) -> Result<Vec<Option<u64>>, Error> {
    let rows = link.run(Access::Read, || query(VERSIONS).bind(kind).bind(ids)).await?;
    rows.iter().map(|row| Ok(get::<Option<i64>>(row, 0)?.map(i64::cast_unsigned))).collect()
}

/// Reads the version, head and values that begin at column `first`. Lost values are this one
/// operation's fault, which the tracker finds and names.
pub(crate) fn loaded(row: &PgRow, first: usize) -> Result<Loaded, Error> {
    let Some(version) = get::<Option<i64>>(row, first)? else { return Ok(Loaded::Missing) };
    let Some(head) = get(row, first + 1)? else { return Ok(Loaded::Purged) };
    let values = get::<Option<_>>(row, first + 2)?.unwrap_or_default();
    Ok(Loaded::Found { version: version.cast_unsigned(), head, values })
}
