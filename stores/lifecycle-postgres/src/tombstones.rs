//! Drops what purged operations leave behind.

use lifecycle_core::{Error, Timestamp};

use crate::{
    column::{Time, bigint},
    link::Link,
    statement::query,
};

/// `coalesce` keeps each test for messages a look-up by key. It also keeps the planner from
/// expecting so few tombstones that it reads and sorts them all.
const DROP: &str = "
    DELETE FROM lifecycle_operations WHERE kind = $1 AND id = ANY(ARRAY(
        SELECT id FROM lifecycle_operations AS old
        WHERE kind = $1 AND purged_at < $2 AND coalesce(
            (SELECT false FROM lifecycle_outbox WHERE kind = $1 AND id = old.id LIMIT 1),
            (SELECT false FROM lifecycle_set_aside WHERE kind = $1 AND id = old.id LIMIT 1),
            head IS NULL
        )
        ORDER BY purged_at LIMIT (SELECT $3) FOR UPDATE SKIP LOCKED
    )) RETURNING true";

pub(crate) async fn drop_older<L: Link>(
    link: L,
    kind: &str,
    before: Timestamp,
    limit: usize,
) -> Result<u64, Error> {
    let delete = || query(DROP).bind(kind).bind(Time(before)).bind(bigint(limit));
    Ok(link.run(L::WRITE, delete).await?.len() as u64)
}
