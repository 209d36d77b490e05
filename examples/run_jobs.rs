//! Four jobs at a time, worked by a registry. Jobs fail and back off, several processes can share them,
//! and any can be killed at any moment, yet each job's effect happens exactly once.
//!
//! `run_jobs --dir DIR --jobs N` appends to `DIR/effects.log`, and exits once every job has ended. It
//! works in `DIR/jobs.db`, or in `--store URL`: `postgres://…`, `mysql://…`, `redis://…` or, for one
//! process at a time, `redb:PATH`. Send it SIGTERM or SIGKILL, and start it again. With no arguments it
//! stops and starts itself, in a temporary folder.

#[path = "own_store/adapter.rs"]
mod redb_adapter;

use std::{
    env,
    fs::{self, File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
    process::{self, ExitCode},
    sync::Arc,
    time::{Duration, Instant},
};

use lifecycle_core::{
    BoxError, Effect, EffectError, EffectOutcome, Error, ErrorKind, IdempotencyKey, Lifecycle,
    Registry, State, Stop, StoreFault, Tracker, Waited, Work,
    store::{FullStore, OrderedStore},
};
use lifecycle_mysql::{
    MySqlStore,
    sqlx::{MySqlConnection, MySqlPool},
};
use lifecycle_postgres::{
    PostgresStore,
    sqlx::{Connection, PgConnection, PgPool},
};
use lifecycle_redis::{RedisStore, redis};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

type AnyStore = Arc<dyn FullStore>;
type Jobs = Tracker<Job, AnyStore>;

const USAGE: &str = "usage: run_jobs [--dir DIR --jobs N [--store URL]]";
const POLL: Duration = Duration::from_millis(100);
const TIME_TO_APPEND: Duration = Duration::from_secs(2);
const APPEND: Effect<()> = Effect::new("append").takes_up_to(TIME_TO_APPEND);

/// Its checkpoint counts the failures that it has acted out. Each worker that dies spends a retry too.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job", checkpoint = u32, max_retries = 100)]
#[lifecycle(backoff(initial = 100ms, max = 1s), deadlines(silence = 3s))]
struct Job {
    failures: u32,
}

/// One attempt at a job.
async fn attempt(work: Work<'_, Job, AnyStore>, log: Log) -> Result<(), Stop<Job>> {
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
    Ok(work.effect(&APPEND, id, async |_key| log.append(id)).await?)
}

/// After a kill in the middle of an effect, only the log can tell whether it happened.
async fn probe(key: IdempotencyKey, log: Log) -> Result<EffectOutcome<()>, BoxError> {
    let (_, lines) = log.lock()?;
    // A real provider is sent the key. This log holds only ids, from which the keys follow.
    for id in lines.lines() {
        if (Job { failures: 0 }).accept(id, "probe")?.idempotency_key(APPEND.name()) == key {
            return Ok(EffectOutcome::Succeeded(()));
        }
    }
    Ok(EffectOutcome::Failed)
}

/// Stands in for a provider that would do a thing twice if it were asked twice.
#[derive(Clone)]
struct Log(PathBuf);

impl Log {
    /// Reads it, and keeps the others out until the file is dropped.
    fn lock(&self) -> io::Result<(File, String)> {
        let file = OpenOptions::new().create(true).read(true).append(true).open(&self.0)?;
        file.lock()?;
        let mut lines = io::read_to_string(&file)?;
        // A kill can leave half a line.
        let whole = lines.rfind('\n').map_or(0, |last| last + 1);
        if whole < lines.len() {
            file.set_len(whole as u64)?;
            lines.truncate(whole);
        }
        Ok((file, lines))
    }

    fn append(&self, id: &str) -> Result<(), EffectError> {
        let sent_at = Instant::now();
        let (mut file, _) = self.lock().map_err(EffectError::did_not_happen)?;
        // A request must land within `takes_up_to` or never, as a probe may look from then on.
        if sent_at.elapsed() > TIME_TO_APPEND / 2 {
            return Err(EffectError::did_not_happen("the request expired"));
        }
        Ok(file.write_all(format!("{id}\n").as_bytes())?)
    }
}

/// Works until every job has ended, or `stop` is ready.
async fn serve(dir: &Path, store: AnyStore, count: u32, stop: impl Future) -> Result<(), BoxError> {
    let jobs = Jobs::new(store).with_hook(|op, entry| {
        if !matches!(entry.state(), State::Accepted | State::Running) {
            let _ = writeln!(io::stdout(), "{} is {}", op.id(), entry.state());
        }
    });
    let log = Log(dir.join("effects.log"));
    let probed = log.clone();
    let mut registry = Registry::new();
    registry
        .add(&jobs)?
        .work(|work| attempt(work, log))
        .concurrency(4)
        .probe(&APPEND, |key| probe(key, probed));

    println!("working on {count} jobs");
    let (mut ended, mut outcome) = (0, Ok(()));
    let shutdown = async {
        tokio::select! {
            _ = stop => {}
            awaited = order_and_await(&jobs, count, &mut ended) => outcome = awaited,
        }
    };
    let worker = format!("worker-{}", process::id());
    registry.run(&worker, POLL, shutdown, |error| eprintln!("{error}")).await;
    println!("{ended} of {count} jobs are known to have ended");
    Ok(outcome?)
}

/// Plays the client. Creating a job that exists changes nothing, so every process creates them all.
async fn order_and_await(jobs: &Jobs, count: u32, ended: &mut u32) -> Result<(), Error> {
    let ids = (1..=count).map(|number| (number, format!("job-{number}")));
    for (number, id) in ids.clone() {
        let job = Job { failures: if number % 3 == 0 { 2 } else { 0 } };
        patiently(async || jobs.create(&id, &job, "api").await).await?;
    }
    for (_, id) in ids {
        let wait = async || jobs.wait(&id, Duration::from_secs(60)).await;
        while let Waited::StoppedWaiting(op) = patiently(wait).await? {
            eprintln!("{id} is still {}", op.state());
        }
        *ended += 1;
    }
    Ok(())
}

/// Asks again while the store is away, or locked by a process that has been stopped.
async fn patiently<T>(call: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    use ErrorKind::{MaybeCommitted, Store};
    use StoreFault::{Disconnected, Locked, TimedOut};
    loop {
        let answer = call().await;
        let Err(error) = &answer else { return answer };
        match error.kind() {
            Store(Disconnected | Locked | TimedOut) | MaybeCommitted(_) => eprintln!("{error}"),
            _ => return answer,
        }
        sleep(Duration::from_secs(1)).await;
    }
}

async fn open(dir: &Path, url: Option<&str>) -> Result<AnyStore, BoxError> {
    let Some(url) = url else { return Ok(Arc::new(SqliteStore::open(dir.join("jobs.db"))?)) };
    match url.split_once(':') {
        Some(("redis", _)) => Ok(Arc::new(RedisStore::open(redis::Client::open(url)?).await?)),
        Some(("mysql" | "mariadb", _)) => {
            MySqlConnection::connect(url).await?.close().await?;
            Ok(Arc::new(MySqlStore::open(MySqlPool::connect(url).await?).await?))
        }
        Some(("postgres" | "postgresql", _)) => {
            // A pool would retry for half a minute, and then report only that it timed out.
            PgConnection::connect(url).await?.close().await?;
            Ok(Arc::new(PostgresStore::open(PgPool::connect(url).await?).await?))
        }
        Some(("redb", path)) => Ok(Arc::new(OrderedStore::new(redb_adapter::Redb::open(path)?))),
        _ => Err("--store takes postgres://..., mysql://..., redis://... or redb:PATH".into()),
    }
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
    let store = open(dir.path(), None).await?;
    serve(dir.path(), store.clone(), 9, appearance_of(log.clone())).await?;
    println!("\nThe next process goes on from there.");
    serve(dir.path(), store.clone(), 9, std::future::pending::<()>()).await?;

    println!("\nThe history of job-3:");
    for entry in Jobs::new(store).get_with_history("job-3").await?.history() {
        let (attempt, action, state) = (entry.attempt(), entry.action(), entry.state());
        println!("  attempt {attempt}: {action} -> {state} {}", entry.text().unwrap_or(""));
    }
    let log = fs::read_to_string(log)?;
    println!("\nThe log has {} lines, one for each job.", log.lines().count());
    Ok(())
}

/// Listens from the call, and not from the first poll, so that no signal comes too early.
fn termination() -> io::Result<impl Future<Output = Option<()>>> {
    #[cfg(unix)]
    let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut signal = tokio::signal::windows::ctrl_c()?;
    Ok(async move { signal.recv().await })
}

async fn start() -> Result<(), BoxError> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    if arguments.is_empty() {
        return tell_the_story().await;
    }
    let (mut dir, mut count, mut url) = (None, None, None);
    for pair in arguments.chunks(2) {
        let (option, value) = match pair {
            [name, value] if name == "--dir" => (&mut dir, value),
            [name, value] if name == "--jobs" => (&mut count, value),
            [name, value] if name == "--store" => (&mut url, value),
            _ => return Err(USAGE.into()),
        };
        if option.replace(value).is_some() {
            return Err(USAGE.into());
        }
    }
    let (dir, count) = dir.map(Path::new).zip(count).ok_or(USAGE)?;
    let number = count.to_str().and_then(|text| text.parse().ok());
    let count = number.ok_or_else(|| format!("--jobs takes a whole number, not {count:?}"))?;
    let url = url.map(|url| url.to_str().ok_or("--store takes a URL")).transpose()?;

    let stop = termination()?;
    fs::create_dir_all(dir).map_err(|error| format!("cannot create {dir:?}: {error}"))?;
    serve(dir, open(dir, url).await?, count, stop).await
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
