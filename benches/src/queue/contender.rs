//! Timing any queue's worker in the same way.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use tokio::{sync::watch, task::JoinSet, time::sleep};

use super::JOBS;
use crate::measure::Result;

const PATIENCE: Duration = Duration::from_secs(300);
const PICKUPS: usize = 200;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
static STARTED: AtomicUsize = AtomicUsize::new(0);
/// In nanoseconds since `EPOCH`.
static LAST_START: AtomicU64 = AtomicU64::new(0);

/// All that a job does.
pub fn note_start() {
    LAST_START.store(EPOCH.elapsed().as_nanos() as u64, SeqCst);
    STARTED.fetch_add(1, SeqCst);
}

pub trait Contender {
    fn start(&self, workers: &mut Workers);

    /// How many jobs the database holds to be finished.
    async fn finished(&self) -> Result<usize>;
}

pub struct Workers {
    tasks: JoinSet<Result<()>>,
    stop: watch::Sender<()>,
}

impl Workers {
    fn of(contender: &impl Contender) -> Self {
        STARTED.store(0, SeqCst);
        let mut workers = Self { tasks: JoinSet::new(), stop: watch::Sender::new(()) };
        contender.start(&mut workers);
        workers
    }

    pub fn spawn(&mut self, worker: impl Future<Output = Result<()>> + Send + 'static) {
        self.tasks.spawn(worker);
    }

    /// Is ready once the workers should stop.
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut stop = self.stop.subscribe();
        async move { _ = stop.changed().await }
    }

    async fn run_until(&mut self, is_done: impl AsyncFn() -> Result<bool>) -> Result<()> {
        let began = Instant::now();
        while !is_done().await? {
            if let Some(ended) = self.tasks.try_join_next() {
                return Err(format!("a worker stopped: {ended:?}").into());
            }
            if began.elapsed() > PATIENCE {
                return Err(format!("stuck after {STARTED:?} jobs had started").into());
            }
            sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }

    async fn stop(self) -> Result<()> {
        drop(self.stop);
        self.tasks.join_all().await.into_iter().collect()
    }
}

/// Jobs a second, from starting the workers until the last of `JOBS` results is stored.
pub async fn work_off(contender: &impl Contender) -> Result<f64> {
    work_off_first(JOBS, contender).await
}

pub async fn work_off_first(jobs: usize, contender: &impl Contender) -> Result<f64> {
    let goal = contender.finished().await? + jobs;
    let began = Instant::now();
    let mut workers = Workers::of(contender);
    // Counting would slow the workers, so it waits until the last job has started.
    let is_done = async || Ok(STARTED.load(SeqCst) >= jobs && contender.finished().await? >= goal);
    workers.run_until(is_done).await?;
    let rate = jobs as f64 / began.elapsed().as_secs_f64();
    workers.stop().await.map(|()| rate)
}

/// The median of the nanoseconds from calling `add` until an idle worker starts that job.
pub async fn time_to_start(
    contender: &impl Contender,
    add: impl AsyncFn(usize) -> Result<()>,
) -> Result<f64> {
    let mut workers = Workers::of(contender);
    sleep(Duration::from_millis(500)).await;
    let mut times = Vec::new();
    for index in 0..PICKUPS {
        let added_at = EPOCH.elapsed().as_nanos() as u64;
        add(index).await?;
        workers.run_until(async || Ok(STARTED.load(SeqCst) > index)).await?;
        times.push(LAST_START.load(SeqCst) - added_at);
        sleep(Duration::from_millis(10)).await;
    }
    times.sort_unstable();
    workers.stop().await.map(|()| times[PICKUPS / 2] as f64)
}
