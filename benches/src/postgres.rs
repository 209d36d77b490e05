//! Durable transitions on PostgreSQL, against the usual locking transaction on the same tables.

use lifecycle_core::{State, States, Tracker};
use lifecycle_postgres::PostgresStore;
use sqlx::{
    AssertSqlSafe, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::{
    measure::{Result, Row, Target, Unit, medians, per_second},
    workload::{Export, WORKER, id, in_parallel, runtime, seed, toggle},
};

pub const URL: &str = "LIFECYCLE_POSTGRES_URL";

const OPERATIONS: usize = 20_000;
pub const CLIENTS: usize = 16;
const EACH: usize = 200;

/// A pool on a new schema of its own.
pub async fn new_schema() -> Result<PgPool> {
    let schema = format!("bench_{:x}", fastrand::u64(..));
    let options =
        std::env::var(URL)?.parse::<PgConnectOptions>()?.options([("search_path", &schema)]);
    let pool = PgPoolOptions::new().max_connections(CLIENTS as u32).connect_with(options).await?;
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).execute(&pool).await?;
    Ok(pool)
}

/// A tracker on a new schema of its own, holding this many running operations.
pub async fn seeded(operations: usize) -> Result<Tracker<Export, PostgresStore>> {
    let pool = new_schema().await?;
    let tracker = Tracker::new(PostgresStore::open(pool.clone()).await?);
    seed(&tracker, 0..operations).await?;
    sqlx::raw_sql("VACUUM ANALYZE lifecycle_operations, lifecycle_log").execute(&pool).await?;
    Ok(tracker)
}

async fn with_ours(tracker: Tracker<Export, PostgresStore>) -> Result<()> {
    for _ in 0..EACH {
        tracker.update(&id(fastrand::usize(..OPERATIONS)), |op| toggle(op, WORKER)).await?;
    }
    Ok(())
}

/// It neither decodes nor encodes: it writes back the head that it read.
async fn with_raw(pool: PgPool, entry: Vec<u8>) -> Result<()> {
    for _ in 0..EACH {
        let id = id(fastrand::usize(..OPERATIONS));
        let mut transaction = pool.begin().await?;
        let (tag, version, head): (i16, i64, Vec<u8>) = sqlx::query_as(
            "SELECT state_tag, version, head FROM lifecycle_operations \
            WHERE kind = 'export' AND id = $1 FOR UPDATE",
        )
        .bind(&id)
        .fetch_one(&mut *transaction)
        .await?;
        let is_running = tag == i16::from(State::Running.tag());
        let (from, to) = if is_running {
            (State::Running, State::Queued)
        } else {
            (State::Queued, State::Running)
        };
        sqlx::query(
            "UPDATE lifecycle_operations SET version = version + 1, state_tag = $2, state = $3, \
                previous_state = $4, actor = $5, changed_at = now(), updated_at = now(), head = $6 \
            WHERE kind = 'export' AND id = $1",
        )
        .bind(&id)
        .bind(i16::from(to.tag()))
        .bind(to.name())
        .bind(from.name())
        .bind(WORKER)
        .bind(head)
        .execute(&mut *transaction)
        .await?;
        sqlx::query(
            "INSERT INTO lifecycle_log (kind, id, number, at, action, state, previous_state, \
                attempt, actor, bytes) VALUES ('export', $1, $2, now(), 'start', $3, $4, 1, $5, $6)",
        )
        .bind(&id)
        .bind(version + 2)
        .bind(to.name())
        .bind(from.name())
        .bind(WORKER)
        .bind(&entry)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
    }
    Ok(())
}

pub fn run() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let ours = runtime.block_on(seeded(OPERATIONS))?;
    let raw = runtime.block_on(seeded(OPERATIONS))?.store().pool().clone();
    let sample = sqlx::query_scalar("SELECT bytes FROM lifecycle_log WHERE number = 2 LIMIT 1");
    let entry: Vec<u8> = runtime.block_on(sample.fetch_one(&raw))?;
    let [ours, raw] = medians(
        21,
        [
            &mut || {
                per_second(CLIENTS * EACH, || {
                    runtime.block_on(in_parallel(CLIENTS, |_| with_ours(ours.clone())))
                })
            },
            &mut || {
                per_second(CLIENTS * EACH, || {
                    runtime.block_on(in_parallel(CLIENTS, |_| with_raw(raw.clone(), entry.clone())))
                })
            },
        ],
    )?;
    let baseline = ("a locking transaction", raw);
    Ok(vec![Row::new(
        "PostgreSQL, 16 clients",
        Unit::PerSecond,
        ours,
        baseline,
        Target::AtLeast(1.3),
    )])
}
