//! Loads operations, and the large values that are kept apart from them.

use std::sync::Arc;

use lifecycle_core::{
    Digest, Error,
    store::{Loaded, attach_blob},
};
use sqlx::postgres::{PgBindIterExt, PgRow};

use crate::{column::get, fault::Access, link::Link, statement::query};

/// The statements that load one id and many. Both give the version, the head and the values.
struct Loads {
    one: &'static str,
    many: &'static str,
}

/// `LIMIT 1` keeps `many` a look-up for each id, where a join might read the whole kind.
macro_rules! loads {
    ($further_column:expr) => {
        Loads {
            one: concat!(
                "SELECT version, head, value_bytes",
                $further_column,
                " FROM lifecycle_operations AS stored WHERE kind = $1 AND id = $2"
            ),
            many: concat!(
                "SELECT found.* FROM unnest((SELECT $2)) WITH ORDINALITY AS asked (id, place)
                LEFT JOIN LATERAL (SELECT version, head, value_bytes",
                $further_column,
                " FROM lifecycle_operations AS stored WHERE kind = $1 AND id = asked.id LIMIT 1
                ) AS found ON true
                ORDER BY place"
            ),
        }
    };
}

const PLAIN: Loads = loads!("");

const WITH_BLOBS: Loads = loads!(
    ", ARRAY(SELECT digest || bytes FROM lifecycle_blobs WHERE kind = $1 AND id = stored.id)"
);

const BLOBS: &str = "
    SELECT (SELECT bytes FROM lifecycle_blobs WHERE kind = $1 AND id = $2 AND digest = asked.key)
    FROM unnest((SELECT $3)) WITH ORDINALITY AS asked (key, place) ORDER BY place";

const VERSIONS: &str = "
    SELECT (SELECT version FROM lifecycle_operations WHERE kind = $1 AND id = asked.id AND head IS NOT NULL)
    FROM unnest((SELECT $2)) WITH ORDINALITY AS asked (id, place) ORDER BY place";

/// Whether a load attaches blobs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blobs {
    Attached,
    Left,
}

pub(crate) async fn load(
    link: impl Link,
    kind: &str,
    ids: &[&str],
    blobs: Blobs,
) -> Result<Vec<Loaded>, Error> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    link.keep_time().await?;
    if blobs == Blobs::Attached {
        answers(&select(&link, &WITH_BLOBS, kind, ids).await?, Blobs::Attached)
    } else {
        answers(&select(&link, &PLAIN, kind, ids).await?, Blobs::Left)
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

async fn select(
    link: impl Link,
    loads: &Loads,
    kind: &str,
    ids: &[&str],
) -> Result<Vec<PgRow>, Error> {
    let statement = || match ids {
        [id] => query(loads.one).bind(kind).bind(id),
        _ => query(loads.many).bind(kind).bind(ids),
    };
    link.run(Access::Read, statement).await
}

/// Only a load of one id can give no row.
fn answers(rows: &[PgRow], blobs: Blobs) -> Result<Vec<Loaded>, Error> {
    if rows.is_empty() {
        return Ok(vec![Loaded::Missing]);
    }
    rows.iter().map(|row| loaded(row, blobs)).collect()
}

/// Lost values or blobs are this one operation's fault, which the tracker finds and names.
fn loaded(row: &PgRow, blobs: Blobs) -> Result<Loaded, Error> {
    let Some(version) = get::<Option<i64>>(row, 0)? else { return Ok(Loaded::Missing) };
    let Some(head) = get(row, 1)? else { return Ok(Loaded::Purged) };
    let mut values = get::<Option<_>>(row, 2)?.unwrap_or_default();
    if blobs == Blobs::Attached {
        let keyed: Vec<Vec<u8>> = get(row, 3)?;
        for (key, bytes) in keyed.iter().filter_map(|blob| blob.split_first_chunk()) {
            attach_blob(&mut values, &Digest::from_bytes(*key), bytes);
        }
    }
    Ok(Loaded::Found { version: version.cast_unsigned(), head, values })
}
