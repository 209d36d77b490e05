//! graphile_worker, which deletes a job when it has finished.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::try_join;
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, Worker, WorkerContext,
    WorkerOptions, WorkerUtils,
};
use sqlx::PgPool;

use super::{
    CONCURRENCY, Chore, WIDE,
    contender::{Contender, Workers, note_start},
    places::Postgres,
};
use crate::measure::Result;

impl TaskHandler for Chore {
    const IDENTIFIER: &'static str = "chore";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        note_start();
    }
}

pub struct Graphile {
    worker: Arc<Worker>,
    api: WorkerUtils,
    pool: PgPool,
    added: AtomicUsize,
}

impl Graphile {
    pub async fn as_it_comes(place: &Postgres) -> Result<Self> {
        Self::open(place, WorkerOptions::default().concurrency(CONCURRENCY)).await
    }

    /// As it comes, it takes one job for each of its workers at each poll of a backlog, so 16 a second.
    pub async fn polling_fast(place: &Postgres) -> Result<Self> {
        let options = WorkerOptions::default().concurrency(CONCURRENCY);
        Self::open(place, options.poll_interval(Duration::from_millis(1))).await
    }

    /// With the settings of its own benchmark, `perf_test`.
    pub async fn batching(place: &Postgres) -> Result<Self> {
        let options = WorkerOptions::default()
            .concurrency(WIDE)
            .poll_interval(Duration::from_millis(5))
            .complete_job_batch_delay(Duration::from_millis(5))
            .local_queue(LocalQueueConfig::default().with_size(5000));
        Self::open(place, options).await
    }

    async fn open(place: &Postgres, options: WorkerOptions) -> Result<Self> {
        let pool = place.pool.clone();
        let options = options.pg_pool(pool.clone()).listen_os_shutdown_signals(false);
        let worker = Arc::new(options.define_job::<Chore>().init().await?);
        Ok(Self { api: worker.create_utils(), worker, pool, added: AtomicUsize::new(0) })
    }

    pub async fn add_one(&self) -> Result<()> {
        self.added.fetch_add(1, Relaxed);
        Ok(self.api.add_job(Chore::default(), JobSpec::default()).await.map(drop)?)
    }

    pub async fn add(&self, jobs: usize) -> Result<()> {
        self.added.fetch_add(jobs, Relaxed);
        let spec = JobSpec::default();
        Ok(self.api.add_jobs(&vec![(Chore::default(), &spec); jobs]).await.map(drop)?)
    }
}

impl Contender for Graphile {
    fn start(&self, workers: &mut Workers) {
        let (worker, stopping) = (self.worker.clone(), workers.stopping());
        workers.spawn(async move {
            let stop = async {
                stopping.await;
                worker.request_shutdown();
                Ok(())
            };
            Ok(try_join(worker.run(), stop).await.map(drop)?)
        });
    }

    async fn finished(&self) -> Result<usize> {
        let count = sqlx::query_scalar("SELECT count(*) FROM graphile_worker._private_jobs");
        let left: i64 = count.fetch_one(&self.pool).await?;
        Ok(self.added.load(Relaxed) - left as usize)
    }
}
