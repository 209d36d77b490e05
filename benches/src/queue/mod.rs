//! Working off jobs that do nothing, against job queues at the same durability, pool and concurrency.

mod apalis;
mod contender;
mod graphile;
mod ours;
mod places;

use lifecycle_core::Lifecycle;
use serde::{Deserialize, Serialize};

use self::{
    apalis::{ApalisOnPostgres, ApalisOnSqlite},
    contender::{time_to_start, work_off, work_off_first},
    graphile::Graphile,
    ours::{CountedChore, Ours},
    places::{Place, Postgres, Sqlite},
};
use crate::{
    database::on_both,
    measure::{Result, Row, Target, Unit, cold_medians},
    workload::runtime,
};

const JOBS: usize = 20_000;
const BACKLOG: usize = 1_000_000;
const CONCURRENCY: usize = 16;
const WIDE: usize = 500;
const HOSTS: usize = 8;
const ROUNDS: usize = 3;

#[derive(Clone, Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "chore")]
struct Chore {
    dataset: String,
}

impl Default for Chore {
    fn default() -> Self {
        Self { dataset: "orders".into() }
    }
}

async fn ours_on<P: Place>(concurrency: usize) -> Result<f64> {
    let place = P::new().await?;
    let ours = Ours::<Chore>::new(vec![place.store().await?], concurrency);
    ours.add(0..JOBS).await?;
    place.settle().await?;
    let rate = work_off(&ours).await;
    place.remove().await.and(rate)
}

async fn graphile_on_postgres(open: impl AsyncFn(&Postgres) -> Result<Graphile>) -> Result<f64> {
    let place = Postgres::new().await?;
    let graphile = open(&place).await?;
    graphile.add(JOBS).await?;
    place.settle().await?;
    let rate = work_off(&graphile).await;
    place.remove().await.and(rate)
}

async fn apalis_on_postgres() -> Result<f64> {
    let place = Postgres::new().await?;
    let apalis = ApalisOnPostgres::filled(&place).await?;
    place.settle().await?;
    let rate = work_off(&apalis).await;
    place.remove().await.and(rate)
}

async fn apalis_on_sqlite() -> Result<f64> {
    let place = Sqlite::new().await?;
    let apalis = ApalisOnSqlite::filled(&place).await?;
    place.settle().await?;
    // It slows as its finished jobs pile up, and would take two minutes. This is its best part.
    let rate = work_off_first(JOBS / 10, &apalis).await;
    apalis.close().await;
    rate
}

pub fn on_postgres() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let [ours, graphile, apalis] = cold_medians(
        ROUNDS,
        [
            &mut || runtime.block_on(ours_on::<Postgres>(CONCURRENCY)),
            &mut || runtime.block_on(graphile_on_postgres(Graphile::polling_fast)),
            &mut || runtime.block_on(apalis_on_postgres()),
        ],
    )?;
    let row = |baseline, ratio| {
        let work = "PostgreSQL: work off jobs, 16 at a time";
        Row::new(work, Unit::PerSecond, ours, baseline, Target::AtLeast(ratio))
    };
    Ok(vec![row(("graphile_worker", graphile), 2.0), row(("apalis-postgres", apalis), 1.0)])
}

pub fn wide() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let [ours, graphile] = cold_medians(
        ROUNDS,
        [&mut || runtime.block_on(ours_on::<Postgres>(WIDE)), &mut || {
            runtime.block_on(graphile_on_postgres(Graphile::batching))
        }],
    )?;
    let work = "PostgreSQL: work off jobs, 500 at a time";
    let baseline = ("graphile_worker, batching", graphile);
    Ok(vec![Row::new(work, Unit::PerSecond, ours, baseline, Target::AtLeast(0.35))])
}

pub fn on_sqlite() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let [ours, apalis] = cold_medians(
        ROUNDS,
        [&mut || runtime.block_on(ours_on::<Sqlite>(CONCURRENCY)), &mut || {
            runtime.block_on(apalis_on_sqlite())
        }],
    )?;
    let work = "SQLite: work off jobs, 16 at a time";
    Ok(vec![Row::new(work, Unit::PerSecond, ours, ("apalis", apalis), Target::AtLeast(5.0))])
}

pub fn claims() -> Result<Vec<Row>> {
    on_both(|database| {
        let ours = Ours::<CountedChore>::new(database.hosts(HOSTS)?, CONCURRENCY);
        database.runtime.block_on(ours.add(0..JOBS))?;
        database.settle()?;
        database.runtime.block_on(work_off(&ours))?;
        let claims = CountedChore::take_claims();
        if claims < JOBS {
            return Err(format!("only {claims} claims were counted").into());
        }
        let (work, jobs) = ("claims by 8 hosts", ("jobs", JOBS as f64));
        Ok(vec![Row::new(work, Unit::Count, claims as f64, jobs, Target::AtMost(1.05)).guard()])
    })
}

pub fn pickup() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let with_ours = async || {
        let place = Postgres::new().await?;
        let ours = Ours::<Chore>::new(vec![place.store().await?], CONCURRENCY);
        let time = time_to_start(&ours, async |index| ours.add_one(index).await).await;
        place.remove().await.and(time)
    };
    let with_graphile = async || {
        let place = Postgres::new().await?;
        let graphile = Graphile::as_it_comes(&place).await?;
        let time = time_to_start(&graphile, async |_| graphile.add_one().await).await;
        place.remove().await.and(time)
    };
    let [ours, graphile] = cold_medians(
        ROUNDS,
        [&mut || runtime.block_on(with_ours()), &mut || runtime.block_on(with_graphile())],
    )?;
    let (work, baseline) = ("PostgreSQL: from creation to start", ("graphile_worker", graphile));
    Ok(vec![Row::new(work, Unit::Nanos, ours, baseline, Target::AtMost(1.0))])
}

pub fn backlog_on_postgres() -> Result<Vec<Row>> {
    backlog::<Postgres>()
}

pub fn backlog_on_sqlite() -> Result<Vec<Row>> {
    backlog::<Sqlite>()
}

fn backlog<P: Place>() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let place = runtime.block_on(P::new())?;
    let ours = Ours::<Chore>::new(vec![runtime.block_on(place.store())?], CONCURRENCY);
    let worked = (ROUNDS + 1) * JOBS;
    runtime.block_on(ours.add(0..worked))?;
    runtime.block_on(ours.add_in_order_of_id(worked..BACKLOG))?;
    let behind_a_million = async || {
        place.settle().await?;
        work_off(&ours).await
    };
    let [large, small] = cold_medians(
        ROUNDS,
        [&mut || runtime.block_on(behind_a_million()), &mut || {
            runtime.block_on(ours_on::<P>(CONCURRENCY))
        }],
    )?;
    runtime.block_on(place.remove())?;
    let work = format!("{}: work off a backlog of a million", P::NAME);
    let baseline = ("ours at 20,000", small);
    Ok(vec![Row::new(work, Unit::PerSecond, large, baseline, Target::AtLeast(0.8))])
}
