//! A worker's writes on PostgreSQL, against one bare statement for each.

use std::ops::Range;

use lifecycle_core::{Claim, Lifecycle, Tracker};
use lifecycle_postgres::PostgresStore;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use crate::{
    measure::{Result, Row, Target, Unit, medians, per_second},
    postgres::{CLIENTS, new_schema},
    workload::{WORKER, id, in_parallel, runtime},
};

/// How many operations each client works on in one round.
const EACH: usize = 40;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "import", checkpoint = u32, output = String, deadlines(silence = 30s))]
struct Import;

type Imports = Tracker<Import, PostgresStore>;

const HEARTBEAT: &str = "
    UPDATE lifecycle_operations SET version = version + 1, head = $2, updated_at = now(),
        due_at = now() + '30 seconds'
    WHERE kind = 'import' AND id = $1";

const CHECKPOINT: &str = "
    WITH written AS (
        UPDATE lifecycle_operations SET version = version + 1, head = $2, value_bytes = $3,
            updated_at = now(), due_at = now() + '30 seconds'
        WHERE kind = 'import' AND id = $1
    )
    INSERT INTO lifecycle_log (kind, id, number, at, action, state, attempt, actor, bytes)
    VALUES ('import', $1, 3, now(), 'checkpoint', 'running', 1, 'worker-17', $4)";

const COMPLETE: &str = "
    WITH written AS (
        UPDATE lifecycle_operations SET version = version + 1, head = $2, value_bytes = $3,
            state_tag = 4, state = 'completed', previous_state = 'running', ended = true,
            changed_at = now(), updated_at = now(), due_at = NULL
        WHERE kind = 'import' AND id = $1
    )
    INSERT INTO lifecycle_log (kind, id, number, at, action, state, attempt, actor, bytes)
    VALUES ('import', $1, 4, now(), 'complete', 'completed', 1, 'worker-17', $4)";

/// Bytes of the right sizes, so that the baseline neither reads nor encodes.
#[derive(Clone)]
struct ReadyMade {
    head: Vec<u8>,
    value_bytes: Vec<u8>,
    bytes: Vec<u8>,
}

impl ReadyMade {
    async fn read(pool: &PgPool) -> Result<Self> {
        let sample = "SELECT head, value_bytes, bytes
            FROM lifecycle_operations JOIN lifecycle_log USING (kind, id) WHERE number = 2 LIMIT 1";
        let (head, value_bytes, bytes) = sqlx::query_as(sample).fetch_one(pool).await?;
        Ok(Self { head, value_bytes, bytes })
    }
}

/// Makes and claims an operation for each index, and gives each client its share.
async fn claims(imports: &Imports, indexes: Range<usize>) -> Result<Vec<Vec<Claim<Import>>>> {
    let ids: Vec<String> = indexes.map(id).collect();
    let made = imports.update_or_create_many(&ids, |_| Import, |_, _| Ok(()), "api").await;
    made.into_results().into_iter().try_for_each(|result| result.map(drop))?;
    let mut claims = Vec::new();
    for id in &ids {
        claims.push(imports.claim(id, WORKER).await?.into_value().claimed().ok_or("not claimed")?);
    }
    Ok(claims.chunks(EACH).map(<[_]>::to_vec).collect())
}

async fn with_ours(imports: Imports, claims: Vec<Claim<Import>>) -> Result<()> {
    for claim in claims {
        claim.heartbeat(&imports).await?;
        claim.checkpoint(&imports, &7).await?;
        claim.complete(&imports, "rows.csv".into()).await?;
    }
    Ok(())
}

async fn with_raw(pool: PgPool, claims: Vec<Claim<Import>>, made: ReadyMade) -> Result<()> {
    for claim in claims {
        let statement = |sql| sqlx::query(sql).bind(claim.id()).bind(&made.head);
        statement(HEARTBEAT).execute(&pool).await?;
        for sql in [CHECKPOINT, COMPLETE] {
            statement(sql).bind(&made.value_bytes).bind(&made.bytes).execute(&pool).await?;
        }
    }
    Ok(())
}

pub fn run() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let open = async || Result::Ok(Imports::new(PostgresStore::open(new_schema().await?).await?));
    let (ours, raw) = (runtime.block_on(open())?, runtime.block_on(open())?);
    let rounds = || (0..).map(|round| round * CLIENTS * EACH..(round + 1) * CLIENTS * EACH);
    let (mut our_rounds, mut raw_rounds) = (rounds(), rounds());
    let writes = 3 * CLIENTS * EACH;
    let [ours, raw] = medians(
        9,
        [
            &mut || {
                let claims = runtime.block_on(claims(&ours, our_rounds.next().unwrap_or(0..0)))?;
                let client = |index: usize| with_ours(ours.clone(), claims[index].clone());
                per_second(writes, || runtime.block_on(in_parallel(CLIENTS, client)))
            },
            &mut || {
                let claims = runtime.block_on(claims(&raw, raw_rounds.next().unwrap_or(0..0)))?;
                let pool = raw.store().pool();
                let made = runtime.block_on(ReadyMade::read(pool))?;
                let client =
                    |index: usize| with_raw(pool.clone(), claims[index].clone(), made.clone());
                per_second(writes, || runtime.block_on(in_parallel(CLIENTS, client)))
            },
        ],
    )?;
    let work = "PostgreSQL, a worker's heartbeat, checkpoint and completion";
    let baseline = ("a bare statement each", raw);
    Ok(vec![Row::new(work, Unit::PerSecond, ours, baseline, Target::AtLeast(0.8))])
}
