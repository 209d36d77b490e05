//! Gives each operation's rows to one sender at a time.
//!
//! A sender first looks along the queue without locking it, and then takes what it chose if that has
//! not changed. Every statement that waits for locks takes them in order of id and number, so senders
//! do not deadlock.

use std::ops::Range;

use lifecycle_core::{
    Error, Timestamp,
    store::{Candidate, Leased, Sender, Settlement, Verdict, Walk},
};
use sqlx::postgres::{PgBindIterExt, PgRow};

use super::with_failures;
use crate::{
    column::{Time, bigint, get},
    fault::Access,
    link::Link,
    statement::query,
};

/// How many rows one statement wakes.
const WOKEN_AT_ONCE: usize = 1000;

/// The last place that is awake, and the first and the last time at which a row is to be woken.
const BOUNDS: &str = "
    SELECT (
        SELECT place FROM lifecycle_outbox WHERE kind = $1 AND place > 0 AND asleep_until IS NULL
        ORDER BY place DESC LIMIT 1
    ), (
        SELECT asleep_until FROM lifecycle_outbox WHERE kind = $1 AND asleep_until IS NOT NULL
        ORDER BY asleep_until LIMIT 1
    ), (
        SELECT asleep_until FROM lifecycle_outbox WHERE kind = $1 AND asleep_until IS NOT NULL
        ORDER BY asleep_until DESC LIMIT 1
    )";

/// A row that is locked is being woken, or sent, by another sender.
const WAKE: &str = "
    WITH woken AS MATERIALIZED (
        SELECT id, number FROM lifecycle_outbox WHERE kind = $1 AND asleep_until BETWEEN $2 AND $3
        ORDER BY asleep_until LIMIT (SELECT $4) FOR UPDATE SKIP LOCKED
    )
    UPDATE lifecycle_outbox AS waiting SET asleep_until = NULL
    FROM unnest(ARRAY(SELECT id FROM woken), ARRAY(SELECT number FROM woken)) AS chosen (id, number)
    WHERE kind = $1 AND waiting.id = chosen.id AND waiting.number = chosen.number
    RETURNING true";

const SLEEP: &str = "
    WITH locked AS MATERIALIZED (
        SELECT * FROM unnest((SELECT $2), (SELECT $3), (SELECT $4)) AS chosen (id, number, until)
        WHERE (
            SELECT true FROM lifecycle_outbox
            WHERE kind = $1 AND id = chosen.id AND number = chosen.number FOR UPDATE SKIP LOCKED
        )
    )
    UPDATE lifecycle_outbox AS waiting SET asleep_until = until FROM locked
    WHERE kind = $1 AND waiting.id = locked.id AND waiting.number = locked.number";

const LOOK: &str = "
    SELECT place, id, waiting.number, holder, held_until, retry_at,
        previous.number, previous.asleep_until
    FROM lifecycle_outbox AS waiting LEFT JOIN LATERAL (
        SELECT number, asleep_until FROM lifecycle_outbox
        WHERE kind = $1 AND id = waiting.id AND number < waiting.number ORDER BY number DESC LIMIT 1
    ) AS previous ON true
    WHERE kind = $1 AND place > 0 AND waiting.asleep_until IS NULL AND place >= $2 AND place < $3
    ORDER BY place LIMIT (SELECT $4)";

/// A row that was taken, tried or moved since the look is left, and so are its operation's later rows.
const TAKE: &str = "
    WITH tested AS MATERIALIZED (
        SELECT id, number, (
            SELECT place = chosen.place AND retry_at IS NOT DISTINCT FROM chosen.retry_at
                AND (holder IS NULL OR (holder, held_until) = (chosen.holder, chosen.held_until))
            FROM lifecycle_outbox
            WHERE kind = $1 AND id = chosen.id AND number = chosen.number FOR UPDATE
        ) IS TRUE AS is_free
        FROM unnest((SELECT $4), (SELECT $5), (SELECT $6), (SELECT $7), (SELECT $8), (SELECT $9))
            AS chosen (id, number, place, holder, held_until, retry_at)
    ), judged AS (
        SELECT id, number, bool_and(is_free) OVER (PARTITION BY id ORDER BY number) AS is_won
        FROM tested
    ), taken AS (
        UPDATE lifecycle_outbox AS waiting SET holder = $2, held_until = $3 FROM judged
        WHERE is_won AND kind = $1 AND waiting.id = judged.id AND waiting.number = judged.number
        RETURNING waiting.*
    )
    SELECT id, number, bytes, tries, last_error FROM taken ORDER BY place";

pub(crate) async fn lease<L: Link>(
    link: L,
    kind: &str,
    sender: &Sender,
    limit: usize,
) -> Result<Leased, Error> {
    link.keep_time().await?;
    let places = match sender.places() {
        Some(places) => places,
        None => begin(&link, kind, sender).await?,
    };
    let mut walk = Walk::new(sender, places, limit);
    while let Some((Range { start, end }, count)) = walk.next_look() {
        let look =
            || query(LOOK).bind(kind).bind(bigint(start)).bind(bigint(end)).bind(bigint(count));
        let rows = link.run(Access::Read, look).await?;
        walk.see(rows.iter().map(candidate).collect::<Result<_, _>>()?);
    }
    let choice = walk.finish();
    if !choice.to_sleep.is_empty() {
        let each = || choice.to_sleep.iter();
        let sleep = || {
            query(SLEEP)
                .bind(kind)
                .bind(each().map(|(row, _)| row.id.as_str()).bind_iter())
                .bind(each().map(|(row, _)| bigint(row.number)).bind_iter())
                .bind(each().map(|(_, until)| Time(*until)).bind_iter())
        };
        link.run(L::WRITE, sleep).await?;
    }
    let mut chosen = choice.to_lease;
    if chosen.is_empty() {
        return Ok(Leased::new(Vec::new(), choice.rest));
    }

    chosen.sort_unstable_by(|a, b| (&a.id, a.number).cmp(&(&b.id, b.number)));
    let take = || {
        query(TAKE)
            .bind(kind)
            .bind(sender.holder().cast_signed())
            .bind(Time(sender.until()))
            .bind(chosen.iter().map(|row| row.id.as_str()).bind_iter())
            .bind(chosen.iter().map(|row| bigint(row.number)).bind_iter())
            .bind(chosen.iter().map(|row| bigint(row.place)).bind_iter())
            .bind(chosen.iter().map(|row| Some(row.lease?.0.cast_signed())).bind_iter())
            .bind(chosen.iter().map(|row| Some(Time(row.lease?.1))).bind_iter())
            .bind(chosen.iter().map(|row| row.retry_at.map(Time)).bind_iter())
    };
    let rows = link.run(L::WRITE, take).await?;
    Ok(Leased::new(rows.iter().map(with_failures).collect::<Result<_, _>>()?, choice.rest))
}

/// Wakes the rows whose time has come, and gives the places of a new walk. With nothing to wake,
/// that takes one read.
async fn begin<L: Link>(link: &L, kind: &str, sender: &Sender) -> Result<Range<u64>, Error> {
    let mut wakes = sender.wakes();
    loop {
        let rows = link.run(Access::Read, || query(BOUNDS).bind(kind)).await?;
        let Some(row) = rows.first() else { return Ok(0..0) };
        let asleep = time(row, 1)?.zip(time(row, 2)?);
        wakes.retain(|times| {
            asleep.is_some_and(|(first, last)| *times.start() <= last && first <= *times.end())
        });
        if wakes.is_empty() {
            let last: Option<i64> = get(row, 0)?;
            return Ok(0..last.map_or(0, |place| place.cast_unsigned().saturating_add(1)));
        }
        for times in std::mem::take(&mut wakes) {
            let (start, end) = (Time(*times.start()), Time(*times.end()));
            let wake = || query(WAKE).bind(kind).bind(start).bind(end).bind(bigint(WOKEN_AT_ONCE));
            while link.run(L::WRITE, wake).await?.len() == WOKEN_AT_ONCE {}
        }
    }
}

fn candidate(row: &PgRow) -> Result<Candidate, Error> {
    let unsigned =
        |column| Ok::<_, Error>(get::<Option<i64>>(row, column)?.map(i64::cast_unsigned));
    Ok(Candidate {
        place: get::<i64>(row, 0)?.cast_unsigned(),
        id: get(row, 1)?,
        number: get::<i64>(row, 2)?.cast_unsigned(),
        lease: unsigned(3)?.zip(time(row, 4)?),
        retry_at: time(row, 5)?,
        previous: unsigned(6)?.zip(Some(time(row, 7)?)),
    })
}

fn time(row: &PgRow, column: usize) -> Result<Option<Timestamp>, Error> {
    Ok(get::<Option<Time>>(row, column)?.map(|Time(time)| time))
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
