//! A job's whole life on SQLite, against a job queue at the same durability. apalis also schedules
//! and dispatches the jobs, which lifecycle leaves to the application.

use std::{path::Path, time::Duration};

use apalis::prelude::{BoxDynError, TaskSink, WorkerBuilder};
use apalis_sqlite::{Config, SqliteStorage};
use lifecycle_core::{State, Tracker};
use lifecycle_sqlite::SqliteStore;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqliteSynchronous};

use crate::{
    measure::{Result, Row, Target, Unit, medians, per_second},
    workload::{Export, WORKER, export, id, in_parallel, runtime},
};

const JOBS: usize = 1000;
/// How many jobs are in flight: the number that apalis fetches at a time by default.
const WORKERS: usize = 10;

async fn with_ours(tracker: &Tracker<Export, SqliteStore>) -> Result<()> {
    for index in 0..JOBS {
        tracker.create(&id(index), &export(), "api").await?;
    }
    in_parallel(WORKERS, |worker| {
        let tracker = tracker.clone();
        async move {
            for index in (worker..JOBS).step_by(WORKERS) {
                let id = id(index);
                let reply = tracker.run(&id, WORKER, async |work| Ok(work.job().dataset.clone()));
                let reply = reply.await;
                if reply.state() != Some(State::Completed) {
                    return Err(format!("a job did not complete: {reply:?}").into());
                }
            }
            Ok(())
        }
    })
    .await
}

async fn apalis_pool(path: &Path) -> Result<SqlitePool> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("cache_size", "64000");
    // `setup` turns syncing off on the connection that it uses, so that one is not kept.
    let set_up = SqlitePool::connect_with(options.clone()).await?;
    SqliteStorage::setup(&set_up).await?;
    set_up.close().await;
    Ok(SqlitePool::connect_with(options).await?)
}

async fn with_apalis(pool: &SqlitePool) -> Result<()> {
    async fn handle(job: Export) -> std::result::Result<String, BoxDynError> {
        Ok(job.dataset)
    }

    let mut storage = SqliteStorage::new(pool).with_config(Config::default().batch_size(WORKERS));
    for _ in 0..JOBS {
        storage.push(export()).await?;
    }
    let worker = tokio::spawn(WorkerBuilder::new(WORKER).backend(storage).build(handle).run());
    let done = || {
        sqlx::query_scalar::<_, i64>("SELECT count(*) FROM Jobs WHERE status = 'Done'")
            .fetch_one(pool)
    };
    while done().await? < JOBS as i64 {
        if worker.is_finished() {
            return Err(format!("the apalis worker stopped: {:?}", worker.await).into());
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    worker.abort();
    Ok(())
}

pub fn run() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let [ours, apalis] = medians(
        9,
        [
            &mut || {
                let folder = tempfile::tempdir()?;
                let tracker = Tracker::new(SqliteStore::open(folder.path().join("ours.db"))?);
                per_second(JOBS, || runtime.block_on(with_ours(&tracker)))
            },
            &mut || {
                let folder = tempfile::tempdir()?;
                let pool = runtime.block_on(apalis_pool(&folder.path().join("apalis.db")))?;
                let rate = per_second(JOBS, || runtime.block_on(with_apalis(&pool)));
                runtime.block_on(pool.close());
                rate
            },
        ],
    )?;
    let work = "Accept, run and complete a job on SQLite";
    Ok(vec![Row::new(
        work,
        Unit::PerSecond,
        ours,
        ("apalis, which also schedules", apalis),
        Target::AtLeast(3.0),
    )])
}
