//! Durable transitions on SQLite, against raw SQL on the same tables and indexes.

use std::{path::Path, sync::Mutex, thread};

use fastrand::Rng;
use lifecycle_core::{State, States, Timestamp, Tracker, block_on};
use lifecycle_sqlite::{
    SqliteStore,
    rusqlite::{Connection, TransactionBehavior, params},
};

use crate::{
    measure::{Result, Row, Target, Unit, medians, per_second},
    workload::{BATCH, Export, WORKER, id, in_parallel, runtime, seed, toggle},
};

const OPERATIONS: usize = 20_000;
const CALLERS: usize = 64;

/// Writes blind. It has every row's key, state and length in memory, and ready-made blobs, so it
/// neither reads nor encodes.
struct Raw {
    connection: Connection,
    rows: Vec<Known>,
    head: Vec<u8>,
    entry: Vec<u8>,
}

struct Known {
    id: String,
    operation: i64,
    state: State,
    entries: i64,
}

impl Raw {
    fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -16384")?;
        let mut all = connection.prepare("SELECT id, operation FROM lifecycle_operations")?;
        let known = all.query_map([], |row| {
            Ok(Known { id: row.get(0)?, operation: row.get(1)?, state: State::Running, entries: 2 })
        });
        let rows = known?.collect::<std::result::Result<_, _>>()?;
        drop(all);
        let blob = |sql| connection.query_row(sql, [], |row| row.get(0));
        let head = blob("SELECT head FROM lifecycle_operations LIMIT 1")?;
        let entry = blob("SELECT bytes FROM lifecycle_log WHERE number = 2 LIMIT 1")?;
        Ok(Self { connection, rows, head, entry })
    }

    /// Moves `count` random operations in one transaction.
    fn toggle(&mut self, count: usize, random: &mut Rng) -> Result<()> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut update = transaction.prepare_cached(
            "UPDATE lifecycle_operations SET version = version + 1, state_tag = ?1, state = ?2, \
                previous_state = ?3, actor = ?4, changed_at = ?5, updated_at = ?5, head = ?6 \
            WHERE kind = 'export' AND id = ?7",
        )?;
        let mut insert = transaction.prepare_cached(
            "INSERT INTO lifecycle_log (operation, number, at, action, state, previous_state, \
                attempt, actor, bytes) VALUES (?, ?, ?, 'start', ?, ?, 1, ?, ?)",
        )?;
        for _ in 0..count {
            let row = &mut self.rows[random.usize(..OPERATIONS)];
            let from = row.state;
            let to = if from == State::Running { State::Queued } else { State::Running };
            (row.state, row.entries) = (to, row.entries + 1);
            let now = Timestamp::now().unix_micros();
            update.execute(params![
                to.tag(),
                to.name(),
                from.name(),
                WORKER,
                now,
                self.head,
                row.id
            ])?;
            insert.execute(params![
                row.operation,
                row.entries,
                now,
                to.name(),
                from.name(),
                WORKER,
                self.entry
            ])?;
        }
        drop((update, insert));
        Ok(transaction.commit()?)
    }

    fn toggle_from_threads(&mut self, each: usize) -> Result<()> {
        let shared = Mutex::new(self);
        let caller = || {
            let mut random = Rng::new();
            (0..each).try_for_each(|_| {
                shared.lock().map_err(|_| "a caller panicked")?.toggle(1, &mut random)
            })
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (0..CALLERS).map(|_| scope.spawn(caller)).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| "a caller panicked")?)
        })
    }
}

fn seeded(path: &Path) -> Result<Tracker<Export, SqliteStore>> {
    let tracker = Tracker::new(SqliteStore::open(path)?);
    block_on(seed(&tracker, 0..OPERATIONS))?;
    Ok(tracker)
}

async fn toggle_each(tracker: Tracker<Export, SqliteStore>, count: usize) -> Result<()> {
    for _ in 0..count {
        tracker.update(&id(fastrand::usize(..OPERATIONS)), |op| toggle(op, WORKER)).await?;
    }
    Ok(())
}

fn toggle_batch(tracker: &Tracker<Export, SqliteStore>, ids: &[String]) -> Result<()> {
    let chosen: Vec<&str> =
        (0..BATCH).map(|_| ids[fastrand::usize(..ids.len())].as_str()).collect();
    let batch = block_on(tracker.update_many(&chosen, |_, op| toggle(op, WORKER)));
    Ok(batch.into_results().into_iter().try_for_each(|result| result.map(drop))?)
}

pub fn run() -> Result<Vec<Row>> {
    let folder = tempfile::tempdir()?;
    let ours = seeded(&folder.path().join("ours.db"))?;
    drop(seeded(&folder.path().join("raw.db"))?);
    let mut raw = Raw::open(&folder.path().join("raw.db"))?;
    let (runtime, random) = (runtime()?, &mut Rng::with_seed(3));
    let ids: Vec<String> = (0..OPERATIONS).map(id).collect();

    let alone = medians(
        21,
        [&mut || per_second(600, || block_on(toggle_each(ours.clone(), 600))), &mut || {
            per_second(600, || (0..600).try_for_each(|_| raw.toggle(1, random)))
        }],
    )?;
    // The store checkpoints this seldom for a crowd, so the baseline may too.
    raw.connection.execute_batch("PRAGMA wal_autocheckpoint = 6144")?;
    let together = medians(
        11,
        [
            &mut || {
                per_second(CALLERS * 30, || {
                    runtime.block_on(in_parallel(CALLERS, |_| toggle_each(ours.clone(), 30)))
                })
            },
            &mut || per_second(CALLERS * 30, || raw.toggle_from_threads(30)),
        ],
    )?;
    raw.connection.execute_batch("PRAGMA wal_autocheckpoint = 1000")?;
    let batches = medians(
        21,
        [
            &mut || per_second(4 * BATCH, || (0..4).try_for_each(|_| toggle_batch(&ours, &ids))),
            &mut || per_second(4 * BATCH, || (0..4).try_for_each(|_| raw.toggle(BATCH, random))),
        ],
    )?;
    let row = |work, [ours, raw]: [f64; 2], ratio| {
        Row::new(work, Unit::PerSecond, ours, ("raw SQL", raw), Target::AtLeast(ratio))
    };
    Ok(vec![
        row("SQLite, one caller", alone, 0.85),
        row("SQLite, 64 callers", together, 3.0),
        row("SQLite, batches of 1,000", batches, 0.7),
    ])
}
