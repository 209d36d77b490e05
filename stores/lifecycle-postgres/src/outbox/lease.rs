//! Gives each operation's rows to one sender at a time.
//!
//! A sender first looks along the queue without locking it, and then takes what it chose if that is
//! still free. Every statement locks rows in order of id and number, so senders do not deadlock.

use std::{collections::HashMap, ops::Range};

use lifecycle_core::{
    Error,
    store::{Leased, Sender, Settlement, Verdict},
};
use sqlx::postgres::{PgBindIterExt, PgRow};

use super::with_failures;
use crate::{
    column::{Time, bigint, get},
    fault::Access,
    link::Link,
    statement::{Statement, query},
};

/// A call stops once it has looked at this many rows.
const LONGEST_LOOK: usize = 1000;

/// SQL for whether a row may go to the sender that [`for_sender`] binds.
macro_rules! is_free {
    () => {
        "(holder IS NULL OR holder = $2 OR held_until <= $3 OR held_until > $5)
        AND (retry_at IS NULL OR retry_at <= $3 OR retry_at > $5 OR NOT $4)"
    };
}

const LAST_PLACE: &str = "
    SELECT place FROM lifecycle_outbox WHERE kind = $1 AND place > 0 ORDER BY place DESC LIMIT 1";

/// The last column is the number of the operation's waiting row before this one.
const LOOK: &str = concat!(
    "SELECT id, number, place, ",
    is_free!(),
    ", (
        SELECT number FROM lifecycle_outbox
        WHERE kind = $1 AND id = waiting.id AND number < waiting.number ORDER BY number DESC LIMIT 1
    )
    FROM lifecycle_outbox AS waiting WHERE kind = $1 AND place > 0 AND place >= $6 AND place < $7
    ORDER BY place LIMIT (SELECT $8)"
);

/// A row that was taken or moved since the look is left, and so are its operation's later rows.
const TAKE: &str = concat!(
    "WITH tested AS MATERIALIZED (
        SELECT id, number, (
            SELECT place = chosen.place AND ",
    is_free!(),
    " FROM lifecycle_outbox
            WHERE kind = $1 AND id = chosen.id AND number = chosen.number FOR UPDATE
        ) IS TRUE AS is_free
        FROM unnest((SELECT $7), (SELECT $8), (SELECT $9)) AS chosen (id, number, place)
    ), judged AS (
        SELECT id, number, bool_and(is_free) OVER (PARTITION BY id ORDER BY number) AS is_won
        FROM tested
    ), taken AS (
        UPDATE lifecycle_outbox AS waiting SET holder = $2, held_until = $6 FROM judged
        WHERE is_won AND kind = $1 AND waiting.id = judged.id AND waiting.number = judged.number
        RETURNING waiting.*
    )
    SELECT id, number, bytes, tries, last_error FROM taken ORDER BY place"
);

/// A waiting row that a sender means to take. The order of the fields is that of locking.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Chosen {
    id: String,
    number: i64,
    place: i64,
}

pub(crate) async fn lease<L: Link>(
    link: L,
    kind: &str,
    sender: &Sender,
    limit: usize,
) -> Result<Leased, Error> {
    link.keep_time().await?;
    let mut rest = match sender.places() {
        Some(places) => places,
        None => {
            let rows = link.run(Access::Read, || query(LAST_PLACE).bind(kind)).await?;
            0..rows.first().map_or(Ok(0), |row| after(row, 0))?
        }
    };
    let mut chosen = choose(&link, kind, sender, limit, &mut rest).await?;
    if chosen.is_empty() {
        return Ok(Leased::new(Vec::new(), rest));
    }

    chosen.sort_unstable();
    let take = || {
        for_sender(TAKE, kind, sender)
            .bind(Time(sender.until()))
            .bind(chosen.iter().map(|row| row.id.as_str()).bind_iter())
            .bind(chosen.iter().map(|row| row.number).bind_iter())
            .bind(chosen.iter().map(|row| row.place).bind_iter())
    };
    let rows = link.run(L::WRITE, take).await?;
    Ok(Leased::new(rows.iter().map(with_failures).collect::<Result<_, _>>()?, rest))
}

/// Picks up to `limit` rows from the front of `rest`, and takes what it looked at off that range.
async fn choose(
    link: impl Link,
    kind: &str,
    sender: &Sender,
    limit: usize,
    rest: &mut Range<u64>,
) -> Result<Vec<Chosen>, Error> {
    let (mut chosen, mut last_chosen) = (Vec::new(), HashMap::new());
    // Usually every row is free, and the first page is all that is needed.
    let (mut page, mut looked_at) = (limit.min(LONGEST_LOOK), 0);
    while chosen.len() < limit && looked_at < LONGEST_LOOK && !rest.is_empty() {
        let (start, end) = (bigint(rest.start), bigint(rest.end));
        let look = || for_sender(LOOK, kind, sender).bind(start).bind(end).bind(bigint(page));
        let rows = link.run(Access::Read, look).await?;
        for row in &rows {
            if chosen.len() == limit {
                return Ok(chosen);
            }
            let (id, number): (String, i64) = (get(row, 0)?, get(row, 1)?);
            if get(row, 3)? && get::<Option<i64>>(row, 4)? == last_chosen.get(&id).copied() {
                last_chosen.insert(id.clone(), number);
                chosen.push(Chosen { id, number, place: get(row, 2)? });
            }
            rest.start = after(row, 2)?;
        }
        if rows.len() < page {
            rest.start = rest.end;
        }
        looked_at += rows.len();
        page = LONGEST_LOOK;
    }
    Ok(chosen)
}

pub(crate) async fn settle<L: Link>(
    link: L,
    kind: &str,
    sender: &Sender,
    settlements: Vec<Settlement>,
) -> Result<Vec<bool>, Error> {
    let mut sorted: Vec<_> = settlements.iter().enumerate().collect();
    sorted.sort_unstable_by_key(|(_, settlement)| (settlement.id(), settlement.number()));
    let statement = || {
        let each = || sorted.iter().map(|(_, settlement)| settlement);
        let verdicts = || each().map(|settlement| columns(settlement.verdict()));
        query(include_str!("settle.sql"))
            .bind(kind)
            .bind(sender.holder().cast_signed())
            .bind(Time(sender.until()))
            .bind(each().map(|settlement| settlement.id()).bind_iter())
            .bind(each().map(|settlement| bigint(settlement.number())).bind_iter())
            .bind(verdicts().map(|(name, ..)| name).bind_iter())
            .bind(verdicts().map(|(_, error, _)| error).bind_iter())
            .bind(verdicts().map(|(.., retry_at)| retry_at).bind_iter())
            .bind(sorted.iter().map(|(index, _)| bigint(*index)).bind_iter())
    };
    link.run(L::WRITE, statement).await?.iter().map(|row| get(row, 0)).collect()
}

/// A verdict's name in settle.sql, its error and its delay.
fn columns(verdict: &Verdict) -> (&'static str, Option<&str>, Option<Time>) {
    match verdict {
        Verdict::Sent => ("sent", None, None),
        Verdict::Renewed => ("renewed", None, None),
        Verdict::Released => ("released", None, None),
        Verdict::Failed { error, retry_at } => ("failed", Some(error), Some(Time(*retry_at))),
        Verdict::SetAside { error } => ("set_aside", Some(error), None),
    }
}

fn for_sender(sql: &'static str, kind: &str, sender: &Sender) -> Statement {
    query(sql)
        .bind(kind)
        .bind(sender.holder().cast_signed())
        .bind(Time(sender.now()))
        .bind(sender.heeds_delays())
        .bind(Time(sender.horizon()))
}

/// The place that follows the one in this column.
fn after(row: &PgRow, column: usize) -> Result<u64, Error> {
    Ok(get::<i64>(row, column)?.cast_unsigned().saturating_add(1))
}
