//! The SQL that leases, settles and sums up outbox rows.
//!
//! A row's place is its `rowid`. SQLite gives a new row one more than the highest, whichever
//! release writes it, so the order of arrival needs no column and no index.

use std::collections::{BTreeSet, HashMap};

use lifecycle_core::store::{Backlog, Leased, Pending, Sender, Settlement, Verdict};
use rusqlite::{Connection, OptionalExtension, params};

use crate::{
    atomic::{execute, snapshot},
    read::{integer, message},
};

/// The most rows that one call looks at, so that it holds the write lock briefly.
const LOOKS: usize = 4096;

/// Whether a kind has so few rows that sorting them beats walking over other kinds' rows.
const HAS_FEW: &str =
    "SELECT count(*) < 256 FROM (SELECT 1 FROM lifecycle_outbox WHERE kind = ? LIMIT 256)";

const OF_ONE_KIND: &str = "\
    SELECT rowid, id, number FROM lifecycle_outbox INDEXED BY lifecycle_outbox_by_id \
    WHERE kind = ?1 AND rowid >= ?2 AND rowid < ?3 ORDER BY rowid";

/// Other kinds' rows come with no id, so that they count as looked at.
pub(crate) const OF_ALL_KINDS: &str = "\
    SELECT rowid, iif(kind = ?1, id, NULL), number FROM lifecycle_outbox NOT INDEXED \
    WHERE rowid >= ?2 AND rowid < ?3 ORDER BY rowid";

/// The number of the operation's waiting row before this one.
pub(crate) const PREVIOUS: &str =
    "SELECT max(number) FROM lifecycle_outbox WHERE kind = ?1 AND id = ?2 AND number < ?3";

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

const STANDING: &str =
    one_row!("SELECT holder, held_until, retry_at, tries, last_error FROM lifecycle_leases");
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

pub(crate) fn is_empty(connection: &Connection, kind: &str) -> rusqlite::Result<bool> {
    Ok(!connection
        .prepare_cached("SELECT 1 FROM lifecycle_outbox WHERE kind = ?")?
        .exists([kind])?)
}

pub(crate) fn lease(
    connection: &Connection,
    kind: &str,
    sender: &Sender,
    limit: usize,
) -> rusqlite::Result<Leased> {
    let places = sender.places().map_or_else(|| end(connection).map(|end| 0..end), Ok)?;
    let has_few = connection.prepare_cached(HAS_FEW)?.query_row([kind], |row| row.get(0))?;
    let mut select = connection.prepare_cached(if has_few { OF_ONE_KIND } else { OF_ALL_KINDS })?;
    let mut candidates = select.query(params![kind, integer(places.start), integer(places.end)])?;
    let (mut rows, mut last_given, mut looks) = (Vec::new(), HashMap::new(), 0);
    while let Some(candidate) = candidates.next()? {
        let place: i64 = candidate.get(0)?;
        if rows.len() == limit || looks == LOOKS {
            return Ok(Leased::new(rows, place.cast_unsigned()..places.end));
        }
        looks += 1;
        let Some(id) = candidate.get::<_, Option<String>>(1)? else { continue };
        let number: i64 = candidate.get(2)?;
        let key = params![kind, id, number];
        let previous: Option<i64> =
            connection.prepare_cached(PREVIOUS)?.query_row(key, |row| row.get(0))?;
        if previous != last_given.get(&id).copied() {
            continue;
        }
        let standing = Standing::of(connection, key)?;
        if standing.is_free_for(sender) {
            hold(connection, sender, kind, &id, number)?;
            rows.push(
                at_place(connection, place)?.with_failures(standing.tries, standing.last_error),
            );
            last_given.insert(id, number);
        }
    }
    Ok(Leased::new(rows, 0..0))
}

/// What decides whether a waiting row can be leased. Times are in microseconds.
#[derive(Default)]
struct Standing {
    holder: Option<i64>,
    held_until: Option<i64>,
    retry_at: Option<i64>,
    tries: u32,
    last_error: Option<String>,
}

impl Standing {
    fn of(connection: &Connection, key: impl rusqlite::Params) -> rusqlite::Result<Self> {
        let found = connection.prepare_cached(STANDING)?.query_row(key, |row| {
            let (holder, held_until, retry_at, tries, last_error) = row.try_into()?;
            Ok(Self { holder, held_until, retry_at, tries, last_error })
        });
        Ok(found.optional()?.unwrap_or_default())
    }

    fn is_free_for(&self, sender: &Sender) -> bool {
        let (now, horizon) = (sender.now().unix_micros(), sender.horizon().unix_micros());
        let lasts = |end: Option<i64>| end.is_some_and(|end| now < end && end <= horizon);
        let is_held = self.holder != Some(token(sender)) && lasts(self.held_until);
        let is_delayed = sender.heeds_delays() && lasts(self.retry_at);
        !is_held && !is_delayed
    }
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
