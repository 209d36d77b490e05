//! Keeps each kind to one sort of machine, and finds the states that are in use.

use lifecycle_core::{
    Error,
    store::{Commit, MachineSort},
};
use sqlx::postgres::{PgBindIterExt, PgRow};

use crate::{
    column::{bigint, get},
    fault::Access,
    link::Link,
    statement::query,
};

/// The second column says whether the record is committed, and not this transaction's own.
const RECORDED: &str = "
    SELECT machine, transaction_id IS DISTINCT FROM txid_current_if_assigned()
    FROM lifecycle_kinds WHERE kind = $1 ORDER BY number DESC LIMIT 1";

const RECORD: &str = "INSERT INTO lifecycle_kinds (kind, machine) VALUES ($1, $2)";

/// One operation for each state tag, by one step along the index for each.
const SAMPLES: &str = "
    WITH RECURSIVE sample AS (
        SELECT -1::int2 AS state_tag, '' AS state, false AS ended
        UNION ALL
        SELECT next.* FROM sample, LATERAL (
            SELECT state_tag, state, ended FROM lifecycle_operations
            WHERE kind = $1 AND state_tag > sample.state_tag ORDER BY state_tag LIMIT 1
        ) AS next
    )
    SELECT state_tag, state, ended FROM sample WHERE state_tag >= 0";

/// The open operations that these purges would remove, each with its purge's place from 1.
const OPEN_WORK: &str = "
    SELECT found.*, place
    FROM unnest((SELECT $1), (SELECT $2), (SELECT $3), (SELECT $4))
        WITH ORDINALITY AS purge (kind, id, version, head, place),
    LATERAL (
        SELECT state_tag, state, ended FROM lifecycle_operations
        WHERE kind = purge.kind AND id = purge.id AND version = purge.version AND NOT ended
            AND (purge.head IS NULL OR head = purge.head)
        LIMIT 1
    ) AS found";

/// A state's tag and name, and whether it is terminal.
type Sample = (u8, String, bool);

/// Refuses commits for the wrong sort of machine, and records the sort of a kind that has none.
/// Once a kind's record is known, only a purge costs a statement.
pub(crate) async fn admit(link: impl Link, commits: &[Commit]) -> Result<(), Error> {
    let server = link.server();
    let mut unknown: Vec<(&Commit, MachineSort)> = Vec::new();
    let mut purges = Vec::new();
    for commit in commits {
        let Some(sort) = commit.machine_sort() else { continue };
        if commit.write().is_none() {
            purges.push(commit);
        }
        match unknown.iter().find(|(other, _)| other.kind() == commit.kind()) {
            Some(&(_, first)) if first != sort => {
                return Err(Error::wrong_kind(commit.kind(), first));
            }
            None if server.sort_of(commit.kind()) != Some(sort) => unknown.push((commit, sort)),
            _ => {}
        }
    }
    if !purges.is_empty() {
        Box::pin(check_purges(&link, &purges)).await?;
    }
    for (commit, sort) in unknown {
        Box::pin(check_and_record(&link, commit, sort)).await?;
    }
    Ok(())
}

pub(crate) async fn state_tags(link: impl Link, kind: &str) -> Result<Vec<u8>, Error> {
    let rows = link.run(Access::Read, || query(SAMPLES).bind(kind)).await?;
    rows.iter().filter_map(|row| tag(row).transpose()).collect()
}

async fn check_and_record<L: Link>(
    link: L,
    commit: &Commit,
    sort: MachineSort,
) -> Result<(), Error> {
    let kind = commit.kind();
    let rows = link.run(Access::Read, || query(RECORDED).bind(kind)).await?;
    let (recorded, mut is_committed) = match rows.first() {
        Some(row) => (MachineSort::from_name(get(row, 0)?), get(row, 1)?),
        None => (None, false),
    };
    if recorded != Some(sort) {
        commit.check_kind(recorded, &samples(&link, kind).await?)?;
        // Whatever becomes of this statement, no operation has been written yet.
        link.run(Access::Write, || query(RECORD).bind(kind).bind(sort.name())).await?;
        is_committed = L::WRITE == Access::Commit;
    }
    if is_committed {
        link.server().remember_sort(kind, sort);
    }
    Ok(())
}

/// A row that changes after this look has another version, so its purge is a conflict.
async fn check_purges(link: impl Link, purges: &[&Commit]) -> Result<(), Error> {
    let statement = || {
        query(OPEN_WORK)
            .bind(purges.iter().map(|purge| purge.kind()).bind_iter())
            .bind(purges.iter().map(|purge| purge.id()).bind_iter())
            .bind(purges.iter().map(|purge| bigint(purge.expected_version())).bind_iter())
            .bind(purges.iter().map(|purge| purge.expected_head()).bind_iter())
    };
    for row in link.run(Access::Read, statement).await? {
        let index = usize::try_from(get::<i64>(&row, 3)? - 1).ok();
        if let Some(purge) = index.and_then(|index| purges.get(index))
            && let Some((tag, name, has_ended)) = sample(&row)?
        {
            purge.check_purge(tag, &name, has_ended)?;
        }
    }
    Ok(())
}

async fn samples(link: impl Link, kind: &str) -> Result<Vec<Sample>, Error> {
    let rows = link.run(Access::Read, || query(SAMPLES).bind(kind)).await?;
    rows.iter().filter_map(|row| sample(row).transpose()).collect()
}

/// A row that someone wrote by hand may lack these columns, and then speaks for no machine.
fn sample(row: &PgRow) -> Result<Option<Sample>, Error> {
    Ok(match (tag(row)?, get(row, 1)?, get(row, 2)?) {
        (Some(tag), Some(name), Some(has_ended)) => Some((tag, name, has_ended)),
        _ => None,
    })
}

fn tag(row: &PgRow) -> Result<Option<u8>, Error> {
    Ok(get::<Option<i16>>(row, 0)?.and_then(|tag| tag.try_into().ok()))
}
