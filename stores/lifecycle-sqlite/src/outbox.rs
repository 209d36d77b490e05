//! The SQL that leases, settles and sums up outbox rows.
//!
//! A row's place is its `rowid`, since SQLite gives a new row one more than the highest.

use std::collections::BTreeSet;

use lifecycle_core::{
    Timestamp,
    store::{Backlog, Candidate, Leased, Pending, Sender, Settlement, Verdict, Walk},
};
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::{
    atomic::{execute, snapshot},
    read::{integer, message},
};

pub(crate) const AWAKE: &str = "\
    SELECT rowid, id, number FROM lifecycle_outbox INDEXED BY lifecycle_outbox_by_sleep \
    WHERE kind = ?1 AND asleep_until IS NULL AND rowid >= ?2 AND rowid < ?3 ORDER BY rowid";

const ANY_AWAKE: &str = "SELECT 1 FROM lifecycle_outbox WHERE kind = ? AND asleep_until IS NULL";

const ANY_TO_WAKE: &str =
    "SELECT 1 FROM lifecycle_outbox WHERE kind = ?1 AND asleep_until BETWEEN ?2 AND ?3";

pub(crate) const WAKE: &str = "\
    UPDATE lifecycle_outbox SET asleep_until = NULL WHERE kind = ?1 AND asleep_until BETWEEN ?2 AND ?3";

const SLEEP: &str = "UPDATE lifecycle_outbox SET asleep_until = ?2 WHERE rowid = ?1";

/// The operation's waiting row before this one.
pub(crate) const PREVIOUS: &str = "\
    SELECT number, asleep_until FROM lifecycle_outbox WHERE kind = ?1 AND id = ?2 AND number < ?3 \
    ORDER BY number DESC";

const MESSAGE: &str = "SELECT id, number, bytes FROM lifecycle_outbox WHERE rowid = ?";

const HOLD: &str = "\
    INSERT INTO lifecycle_leases (kind, id, number, holder, held_until) VALUES (?, ?, ?, ?, ?) \
    ON CONFLICT DO UPDATE SET holder = excluded.holder, held_until = excluded.held_until";

/// Ends a statement with the condition that picks one row.
macro_rules! one_row {
    ($sql:literal) => {
        concat!($sql, " WHERE kind = ?1 AND id = ?2 AND number = ?3")
    };
}

const LEASE: &str = one_row!("SELECT holder, held_until, retry_at FROM lifecycle_leases");
const FAILURES: &str = one_row!("SELECT tries, last_error FROM lifecycle_leases");
const HOLDER: &str = one_row!("SELECT holder FROM lifecycle_leases");
const RELEASE: &str = one_row!("UPDATE lifecycle_leases SET holder = NULL, held_until = NULL");
const FAIL: &str = one_row!(
    "UPDATE lifecycle_leases SET holder = NULL, held_until = NULL, \
        tries = min(tries + 1, 0xffffffff), last_error = ?4, retry_at = ?5"
);
/// A trigger removes the row's lease.
const REMOVE: &str = one_row!("DELETE FROM lifecycle_outbox");
const COPY_ASIDE: &str = one_row!(
    "REPLACE INTO lifecycle_set_aside (kind, id, number, tries, last_error, bytes) \
    SELECT kind, id, number, min(tries + 1, 0xffffffff), ?4, bytes \
    FROM lifecycle_outbox JOIN lifecycle_leases USING (kind, id, number)"
);
const COPY_BACK: &str = one_row!(
    "INSERT INTO lifecycle_outbox (kind, id, number, bytes) \
    SELECT kind, id, number, bytes FROM lifecycle_set_aside"
);
const DISCARD: &str = one_row!("DELETE FROM lifecycle_set_aside");
const PLACE_LAST: &str =
    one_row!("UPDATE lifecycle_outbox SET rowid = (SELECT max(rowid) + 1 FROM lifecycle_outbox)");

const INHERIT_LEASE: &str = "\
    REPLACE INTO lifecycle_leases (kind, id, number, holder, held_until) \
    SELECT kind, id, ?3, holder, held_until FROM lifecycle_leases \
    WHERE kind = ?1 AND id = ?2 AND holder IS NOT NULL ORDER BY number LIMIT 1";

const NUMBERS: &str =
    "SELECT number FROM lifecycle_outbox WHERE kind = ? AND id = ? ORDER BY number";

const BACKLOG: &str = "\
    SELECT count(*), \
        (SELECT count(*) FROM lifecycle_leases WHERE kind = ?1 AND tries > 0), \
        (SELECT count(*) FROM lifecycle_set_aside WHERE kind = ?1), min(rowid) \
    FROM lifecycle_outbox INDEXED BY lifecycle_outbox_by_id WHERE kind = ?1";

/// Whether a walk that begins now would find no row to wake or to look at.
pub(crate) fn is_idle(
    connection: &Connection,
    kind: &str,
    sender: &Sender,
) -> rusqlite::Result<bool> {
    for times in sender.wakes() {
        let range = params![kind, times.start().unix_micros(), times.end().unix_micros()];
        if connection.prepare_cached(ANY_TO_WAKE)?.exists(range)? {
            return Ok(false);
        }
    }
    Ok(!connection.prepare_cached(ANY_AWAKE)?.exists([kind])?)
}

pub(crate) fn lease(
    connection: &Connection,
    kind: &str,
    sender: &Sender,
    limit: usize,
) -> rusqlite::Result<Leased> {
    for times in sender.wakes() {
        let range = params![kind, times.start().unix_micros(), times.end().unix_micros()];
        execute(connection, WAKE, range)?;
    }
    let places = sender.places().map_or_else(|| end(connection).map(|end| 0..end), Ok)?;
    let (mut walk, mut select) =
        (Walk::new(sender, places, limit), connection.prepare_cached(AWAKE)?);
    while let Some((places, count)) = walk.next_look() {
        let range = params![kind, integer(places.start), integer(places.end)];
        let rows = select.query_map(range, |row| candidate(connection, kind, row))?;
        walk.see(rows.take(count).collect::<Result<_, _>>()?);
    }
    let choice = walk.finish();
    for (row, until) in choice.to_sleep {
        execute(connection, SLEEP, [integer(row.place), until.unix_micros()])?;
    }
    let take = |row: &Candidate| {
        let number = integer(row.number);
        hold(connection, sender, kind, &row.id, number)?;
        let mut select = connection.prepare_cached(FAILURES)?;
        let (tries, error) = select.query_row(params![kind, row.id, number], |it| it.try_into())?;
        Ok(at_place(connection, integer(row.place))?.with_failures(tries, error))
    };
    let rows = choice.to_lease.iter().map(take).collect::<rusqlite::Result<_>>()?;
    Ok(Leased::new(rows, choice.rest))
}

fn candidate(connection: &Connection, kind: &str, row: &Row<'_>) -> rusqlite::Result<Candidate> {
    let (place, id, number): (i64, String, i64) = row.try_into()?;
    let key = params![kind, id, number];
    let time = |micros: Option<i64>| micros.map(Timestamp::from_unix_micros);
    let lease = connection.prepare_cached(LEASE)?.query_row(key, |it| it.try_into()).optional()?;
    let (holder, held_until, retry_at): (Option<i64>, _, _) = lease.unwrap_or_default();
    let previous: Option<(i64, _)> =
        connection.prepare_cached(PREVIOUS)?.query_row(key, |it| it.try_into()).optional()?;
    Ok(Candidate {
        place: place.cast_unsigned(),
        id,
        number: number.cast_unsigned(),
        lease: holder.map(i64::cast_unsigned).zip(time(held_until)),
        retry_at: time(retry_at),
        previous: previous.map(|(number, until)| (number.cast_unsigned(), time(until))),
    })
}

pub(crate) fn settle(
    connection: &Connection,
    kind: &str,
    sender: &Sender,
    settlements: &[Settlement],
) -> rusqlite::Result<Vec<bool>> {
    settlements.iter().map(|one| settle_one(connection, kind, sender, one)).collect()
}

fn settle_one(
    connection: &Connection,
    kind: &str,
    sender: &Sender,
    settlement: &Settlement,
) -> rusqlite::Result<bool> {
    let (id, number) = (settlement.id(), integer(settlement.number()));
    let key = params![kind, id, number];
    let holder =
        connection.prepare_cached(HOLDER)?.query_row(key, |row| row.get::<_, Option<i64>>(0));
    if holder.optional()?.flatten() != Some(token(sender)) {
        return Ok(false);
    }
    match settlement.verdict() {
        Verdict::Sent => execute(connection, REMOVE, key)?,
        Verdict::Renewed => hold(connection, sender, kind, id, number)?,
        Verdict::Released => execute(connection, RELEASE, key)?,
        Verdict::Failed { error, retry_at } => {
            execute(connection, FAIL, params![kind, id, number, error, retry_at.unix_micros()])?;
        }
        Verdict::SetAside { error } => {
            execute(connection, COPY_ASIDE, params![kind, id, number, error])?;
            execute(connection, REMOVE, key)?;
        }
    }
    Ok(true)
}

pub(crate) fn put_back(
    connection: &Connection,
    kind: &str,
    rows: &[(impl AsRef<str>, u64)],
) -> rusqlite::Result<u64> {
    let (mut count, mut ids) = (0, BTreeSet::new());
    for (id, number) in rows {
        let key = params![kind, id.as_ref(), integer(*number)];
        if connection.prepare_cached(COPY_BACK)?.execute(key)? > 0 {
            execute(connection, DISCARD, key)?;
            execute(connection, INHERIT_LEASE, key)?;
            ids.insert(id.as_ref());
            count += 1;
        }
    }
    let mut select = connection.prepare_cached(NUMBERS)?;
    for id in ids {
        let numbers = select.query_map([kind, id], |row| row.get::<_, i64>(0))?;
        for number in numbers.collect::<Result<Vec<_>, _>>()? {
            execute(connection, PLACE_LAST, params![kind, id, number])?;
        }
    }
    Ok(count)
}

pub(crate) fn discard(
    connection: &Connection,
    kind: &str,
    rows: &[(impl AsRef<str>, u64)],
) -> rusqlite::Result<u64> {
    let mut delete = connection.prepare_cached(DISCARD)?;
    let counts = rows
        .iter()
        .map(|(id, number)| delete.execute(params![kind, id.as_ref(), integer(*number)]));
    Ok(counts.sum::<Result<usize, _>>()? as u64)
}

pub(crate) fn backlog(connection: &Connection, kind: &str) -> rusqlite::Result<Backlog> {
    let _snapshot = snapshot(connection)?;
    connection.prepare_cached(BACKLOG)?.query_row([kind], |row| {
        let count = |column| row.get(column).map(i64::cast_unsigned);
        let mut backlog = Backlog::default();
        (backlog.waiting, backlog.failing, backlog.set_aside) = (count(0)?, count(1)?, count(2)?);
        let oldest: Option<i64> = row.get(3)?;
        backlog.oldest = oldest.map(|place| at_place(connection, place)).transpose()?;
        Ok(backlog)
    })
}

/// The place after the last.
fn end(connection: &Connection) -> rusqlite::Result<u64> {
    let sql = "SELECT coalesce(max(rowid), 0) + 1 FROM lifecycle_outbox";
    connection.prepare_cached(sql)?.query_row([], |row| row.get(0).map(i64::cast_unsigned))
}

fn at_place(connection: &Connection, place: i64) -> rusqlite::Result<Pending> {
    connection.prepare_cached(MESSAGE)?.query_row([place], message)
}

fn hold(
    connection: &Connection,
    sender: &Sender,
    kind: &str,
    id: &str,
    number: i64,
) -> rusqlite::Result<()> {
    execute(
        connection,
        HOLD,
        params![kind, id, number, token(sender), sender.until().unix_micros()],
    )
}

fn token(sender: &Sender) -> i64 {
    sender.holder().cast_signed()
}
