//! Four workers on SQLite, each one call to `Tracker::run_until`. Jobs fail and back off, and the
//! process can be stopped at any moment, yet each job's effect happens exactly once.
//!
//! `run_jobs --dir DIR --jobs N` works in `DIR/jobs.db` and appends to `DIR/effects.log`. Send it
//! SIGTERM, and start it again. With no arguments it does both itself, in a temporary folder.

use std::{
    env,
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use lifecycle_core::{
    BoxError, Effect, EffectError, EffectOutcome, Finding, Lifecycle, State, Stop, Tracker, Work,
};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
    time::sleep,
};

const USAGE: &str = "usage: run_jobs [--dir DIR --jobs N]";
const WORKERS: usize = 4;
const APPEND: Effect<()> = Effect::new("append");

/// Its checkpoint counts the failures that it has acted out.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job", checkpoint = u32, max_retries = 3, takeover)]
#[lifecycle(backoff(initial = 100ms, max = 1s), deadlines(silence = 5s))]
struct Job {
    failures: u32,
}

/// One attempt at a job. This is the function to copy.
async fn attempt(work: Work<'_, Job, SqliteStore>, log: &Path) -> Result<(), Stop<Job>> {
    tokio::select! {
        () = sleep(Duration::from_millis(50)) => {}
        request = work.stopping() => return Err(request.into()),
    }
    let failed = work.operation().last_checkpoint()?.unwrap_or(0);
    if failed < work.job().failures {
        work.update(|op| op.checkpoint(&(failed + 1), work.claim().actor())).await?;
        return Err("the provider answered 503".into());
    }
    let id = work.operation().id();
    Ok(work.effect(&APPEND, id, async |_key| append(log, id)).await?)
}

fn append(log: &Path, id: &str) -> Result<(), EffectError> {
    let file = OpenOptions::new().create(true).append(true).open(log);
    Ok(file.map_err(EffectError::did_not_happen)?.write_all(format!("{id}\n").as_bytes())?)
}

/// What the workers share.
struct Pool {
    jobs: Tracker<Job, SqliteStore>,
    log: PathBuf,
    idle_workers: Semaphore,
    is_stopping: watch::Sender<bool>,
}

impl Pool {
    async fn shutdown(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// Stands in for a queue: delivers one message until it is acknowledged, and says if it was.
    async fn deliver(self: Arc<Self>, id: String) -> Result<bool, BoxError> {
        loop {
            let worker = self.idle_workers.acquire().await?;
            let function = |work| attempt(work, &self.log);
            let reply = self.jobs.run_until(&id, "worker", self.shutdown(), function).await;
            drop(worker);

            match (reply.error(), reply.state()) {
                (Some(error), _) => eprintln!("{id}: {error}"),
                (None, Some(State::Unknown)) => {
                    self.reconcile(&id).await?;
                    continue;
                }
                (None, Some(state)) => println!("{id} is {state}"),
                (None, None) => {}
            }
            let Some(delay) = reply.redeliver_after() else { return Ok(true) };
            tokio::select! {
                biased;
                () = self.shutdown() => return Ok(false),
                () = sleep(delay) => {}
            }
        }
    }

    /// After a kill in the middle of an effect, only the log can tell whether it happened.
    async fn reconcile(&self, id: &str) -> Result<(), BoxError> {
        let probe = async |_key| {
            let is_logged = self.log.try_exists()?
                && fs::read_to_string(&self.log)?.lines().any(|line| line == id);
            Ok(if is_logged { EffectOutcome::Succeeded(()) } else { EffectOutcome::Failed })
        };
        self.jobs.reconcile_effect(id, &APPEND, probe, "recovery").await?;
        self.jobs.reconcile(id, async |_| Ok(Finding::Interrupted), "recovery").await?;
        Ok(())
    }
}

/// Works until every job has ended, or `stop` is ready.
async fn serve(
    dir: &Path,
    count: u32,
    stop: impl Future<Output: Send> + Send + 'static,
) -> Result<(), BoxError> {
    fs::create_dir_all(dir).map_err(|error| format!("cannot create {dir:?}: {error}"))?;
    let pool = Arc::new(Pool {
        jobs: Tracker::new(SqliteStore::open(dir.join("jobs.db"))?),
        log: dir.join("effects.log"),
        idle_workers: Semaphore::new(WORKERS),
        is_stopping: watch::Sender::new(false),
    });
    let is_stopping = pool.is_stopping.clone();
    tokio::spawn(async move {
        stop.await;
        is_stopping.send_replace(true);
    });

    println!("working on {count} jobs");
    let mut deliveries = JoinSet::new();
    for number in (1..=count).take_while(|_| !*pool.is_stopping.borrow()) {
        let (id, failures) = (format!("job-{number}"), if number % 3 == 0 { 2 } else { 0 });
        pool.jobs.create(&id, &Job { failures }, "api").await?;
        deliveries.spawn(pool.clone().deliver(id));
    }
    let mut ended = 0;
    for is_acknowledged in deliveries.join_all().await {
        ended += u32::from(is_acknowledged?);
    }
    println!("{ended} of {count} jobs are known to have ended");
    Ok(())
}

async fn appearance_of(file: PathBuf) {
    while !file.exists() {
        sleep(Duration::from_millis(5)).await;
    }
}

async fn tell_the_story() -> Result<(), BoxError> {
    let dir = tempfile::tempdir()?;
    println!("Every third job fails twice, and a deploy stops the workers early.");
    let log = dir.path().join("effects.log");
    serve(dir.path(), 9, appearance_of(log.clone())).await?;
    println!("\nThe next process goes on from there.");
    serve(dir.path(), 9, std::future::pending::<()>()).await?;

    println!("\nThe history of job-3:");
    let jobs = Tracker::<Job, _>::new(SqliteStore::open(dir.path().join("jobs.db"))?);
    for entry in jobs.get_with_history("job-3").await?.history() {
        let (attempt, action, state) = (entry.attempt(), entry.action(), entry.state());
        println!("  attempt {attempt}: {action} -> {state} {}", entry.text().unwrap_or(""));
    }
    let log = fs::read_to_string(log)?;
    println!("\nThe log has {} lines, one for each job.", log.lines().count());
    Ok(())
}

/// Listens from the call, and not from the first poll, so that no signal comes too early.
fn termination() -> std::io::Result<impl Future<Output = Option<()>>> {
    #[cfg(unix)]
    let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut signal = tokio::signal::windows::ctrl_c()?;
    Ok(async move { signal.recv().await })
}

async fn start() -> Result<(), BoxError> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let (dir, count) = match &arguments[..] {
        [] => return tell_the_story().await,
        [a, dir, b, count] | [b, count, a, dir] if a == "--dir" && b == "--jobs" => (dir, count),
        _ => return Err(USAGE.into()),
    };
    let number = count.to_str().and_then(|text| text.parse().ok());
    let count = number.ok_or_else(|| format!("--jobs takes a whole number, not {count:?}"))?;
    serve(dir.as_ref(), count, termination()?).await
}

#[tokio::main]
async fn main() -> ExitCode {
    match start().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("run_jobs: {error}");
            ExitCode::FAILURE
        }
    }
}
