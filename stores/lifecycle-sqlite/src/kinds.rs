//! The states in use in a kind, and the sort of machine that it belongs to.

use lifecycle_core::{
    Error,
    store::{Commit, MachineSort},
};
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::{
    atomic::{execute, snapshot},
    fault::unwritten,
};

pub(crate) const NEXT_STATE: &str = "\
    SELECT state_tag, state, ended \
    FROM lifecycle_operations INDEXED BY lifecycle_operations_by_state \
    WHERE kind = ? AND state_tag > ? AND state_tag < 256 ORDER BY state_tag";

const STATE: &str = "SELECT state_tag, state, ended FROM lifecycle_operations WHERE operation = ?";
const RECORDED: &str = "SELECT machine FROM lifecycle_kinds WHERE kind = ?";
const RECORD: &str = "REPLACE INTO lifecycle_kinds (kind, machine) VALUES (?, ?)";

/// A state's tag and name, and whether it is terminal.
type StateColumns = (u8, String, bool);

pub(crate) fn state_tags(connection: &Connection, kind: &str) -> Result<Vec<u8>, Error> {
    let states = one_in_each_state(connection, kind).map_err(unwritten)?;
    Ok(states.into_iter().map(|(tag, ..)| tag).collect())
}

/// Records the commit's sort of machine for its kind, unless the kind belongs to the other sort.
pub(crate) fn admit(connection: &Connection, commit: &Commit) -> Result<(), Error> {
    let recorded = recorded(connection, commit.kind()).map_err(unwritten)?;
    let Some(sort) = commit.machine_sort().filter(|sort| Some(*sort) != recorded) else {
        return Ok(());
    };
    let samples = one_in_each_state(connection, commit.kind()).map_err(unwritten)?;
    commit.check_kind(recorded, &samples)?;
    execute(connection, RECORD, [commit.kind(), sort.name()]).map_err(unwritten)
}

/// Refuses to purge open work of the other sort of machine.
pub(crate) fn admit_purge(
    connection: &Connection,
    commit: &Commit,
    operation: i64,
) -> Result<(), Error> {
    let mut select = connection.prepare_cached(STATE).map_err(unwritten)?;
    match select.query_row([operation], columns) {
        Ok((tag, name, has_ended)) => commit.check_purge(tag, &name, has_ended),
        // No machine wrote such a tag, and a damaged row must be removable.
        Err(rusqlite::Error::IntegralValueOutOfRange(..)) => Ok(()),
        Err(error) => Err(unwritten(error)),
    }
}

fn recorded(connection: &Connection, kind: &str) -> rusqlite::Result<Option<MachineSort>> {
    let sort = |row: &Row<'_>| Ok(row.get_ref(0)?.as_str().ok().and_then(MachineSort::from_name));
    Ok(connection.prepare_cached(RECORDED)?.query_row([kind], sort).optional()?.flatten())
}

fn one_in_each_state(connection: &Connection, kind: &str) -> rusqlite::Result<Vec<StateColumns>> {
    let _snapshot = snapshot(connection)?;
    let mut select = connection.prepare_cached(NEXT_STATE)?;
    let (mut states, mut after) = (Vec::new(), -1);
    while let Some(state) = select.query_row(params![kind, after], columns).optional()? {
        after = i64::from(state.0);
        states.push(state);
    }
    Ok(states)
}

fn columns(row: &Row<'_>) -> rusqlite::Result<StateColumns> {
    let name = String::from_utf8_lossy(row.get_ref(1)?.as_bytes()?);
    Ok((row.get(0)?, name.into_owned(), row.get(2)?))
}
