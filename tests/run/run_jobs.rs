//! The `run_jobs` example, as real processes that are stopped, killed and started again.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, LazyLock},
    thread,
    time::Duration,
};

use lifecycle_core::{
    Action, Effect, Lifecycle, ManualClock, Operation, State, Timestamp, Tracker, block_on,
};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    fleet,
    servers::Server,
    sites::{AnyStore, Site},
};

/// Enough that ten short runs leave work for the last.
const JOBS: u32 = 120;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "job", checkpoint = u32)]
struct Job {
    failures: u32,
}

/// Built here, because running one test target does not rebuild the examples.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let build = Command::new(env!("CARGO"))
        .args(["build", "--example=run_jobs", "--message-format=json-render-diagnostics"])
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter::<Value>();
    messages.flatten().find_map(|it| it["executable"].as_str().map(PathBuf::from)).unwrap()
});

fn run_jobs(dir: &Path, jobs: u32) -> Command {
    let mut command = Command::new(&*PROGRAM);
    command.arg("--dir").arg(dir).args(["--jobs", &jobs.to_string()]);
    command
}

fn ids(jobs: u32) -> impl Iterator<Item = String> {
    (1..=jobs).map(|number| format!("job-{number}"))
}

/// Those that have been created so far.
fn operations(dir: &Path) -> Vec<Operation<Job>> {
    let jobs = Tracker::new(SqliteStore::open(dir.join("jobs.db")).unwrap());
    ids(JOBS).map_while(|id| block_on(jobs.get_with_history(&id)).ok()).collect()
}

fn count(op: &Operation<Job>, action: Action) -> usize {
    op.history().filter(|entry| entry.action() == action).count()
}

#[test]
fn ten_terminations_lose_nothing_and_repeat_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let mut moments = fastrand::Rng::with_seed(11);
    for round in 0..10 {
        let mut child = run_jobs(dir.path(), JOBS).stdout(Stdio::piped()).spawn().unwrap();
        // It listens for the signal by the time of its first line, and is busy by its second.
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.nth(round % 2).unwrap().unwrap();
        thread::sleep(Duration::from_millis(moments.u64(0..250)));
        let pid = rustix::process::Pid::from_child(&child);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        lines.for_each(drop);
        assert_eq!(child.wait().unwrap().code(), Some(0));

        for op in operations(dir.path()) {
            let is_at_rest =
                matches!(op.state(), State::Accepted | State::Queued | State::Completed);
            assert!(is_at_rest, "{} was left {}", op.id(), op.state());
        }
    }
    assert!(run_jobs(dir.path(), JOBS).output().unwrap().status.success());

    let operations = operations(dir.path());
    assert_eq!(operations.len(), JOBS as usize);
    for (op, number) in operations.iter().zip(1..) {
        let failures = if number % 3 == 0 { 2 } else { 0 };
        assert_eq!((op.state(), count(op, Action::Retry)), (State::Completed, failures));
    }
    assert!(operations.iter().any(|op| count(op, Action::Release) > 0));
    assert_each_is_logged_once(dir.path(), JOBS);
}

fn assert_each_is_logged_once(dir: &Path, jobs: u32) {
    let log = fs::read_to_string(dir.join("effects.log")).unwrap();
    let (mut logged, mut expected) = (Vec::from_iter(log.lines()), Vec::from_iter(ids(jobs)));
    logged.sort_unstable();
    expected.sort_unstable();
    assert_eq!(logged, expected);
}

/// Runs a fleet in `dir` with these further arguments, which must name the database of `store`.
pub async fn survive_kills_and_stops(
    dir: &Path,
    arguments: &[&str],
    store: AnyStore,
    outage: Option<&dyn Fn()>,
) {
    const JOBS: u32 = 200;
    let command = || {
        let mut command = run_jobs(dir, JOBS);
        command.args(arguments);
        command
    };
    let progress = || fs::metadata(dir.join("effects.log")).map_or(0, |it| it.len());
    let printed = fleet::run_with_outages(5, command, progress, outage);
    assert!(printed.contains(" is completed\n"));

    assert_each_is_logged_once(dir, JOBS);
    let (jobs, mut silences) = (Tracker::new(store), 0);
    for id in ids(JOBS) {
        let op = jobs.get_with_history(&id).await.unwrap();
        assert_eq!(op.state(), State::Completed, "{op}");
        // A process prints a move once the store has acknowledged it.
        for state in [State::Queued, State::Unknown, State::Completed] {
            let acknowledged = printed.matches(&format!("{id} is {state}\n")).count();
            let kept =
                op.history().filter(|entry| entry.is_move() && entry.state() == state).count();
            assert!(acknowledged <= kept, "{id} was {state} {acknowledged} times, and kept {kept}");
        }
        silences += count(&op, Action::Silence);
    }
    assert!(silences > 0, "no blow fell on a job");
}

#[tokio::test]
async fn processes_that_share_sqlite_survive_kills_and_stops() {
    let dir = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(dir.path().join("jobs.db")).unwrap();
    survive_kills_and_stops(dir.path(), &[], Arc::new(store), None).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn processes_that_share_postgres_survive_kills_and_stops() {
    let (dir, site) = (tempfile::tempdir().unwrap(), Site::postgres().await);
    survive_kills_and_stops(dir.path(), &["--store", &site.address], site.store, None).await;
}

// A second thread keeps the store's connections going while the fleet is run.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs MySQL: run scripts/with-mysql"]
async fn processes_on_mysql_survive_kills_of_the_server_too() {
    survive_kills_of(Server::MySql).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs Redis: run scripts/with-redis"]
async fn processes_on_redis_survive_kills_of_the_server_too() {
    survive_kills_of(Server::Redis).await;
}

async fn survive_kills_of(server: Server) {
    let (dir, spare) = (tempfile::tempdir().unwrap(), server.spare(&[]).await);
    let url = spare.new_database().await;
    let crash = || {
        spare.kill();
        spare.start(&[]);
    };
    survive_kills_and_stops(dir.path(), &["--store", &url], server.open(&url).await, Some(&crash))
        .await;
}

#[test]
fn half_a_line_that_a_kill_left_is_not_an_effect() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("effects.log"), "job-").unwrap();
    assert!(run_jobs(dir.path(), 2).output().unwrap().status.success());
    assert_each_is_logged_once(dir.path(), 2);
}

#[test]
fn a_worker_that_died_in_its_effect_is_settled_by_the_log() {
    const APPEND: Effect<()> = Effect::new("append");
    let dir = tempfile::tempdir().unwrap();
    let clock = ManualClock::new(Timestamp::now() - Duration::from_hours(1));
    let store = SqliteStore::open(dir.path().join("jobs.db")).unwrap();
    let jobs = Tracker::new(store).with_clock(clock);
    for id in ids(2) {
        block_on(jobs.create(&id, &Job { failures: 0 }, "api")).unwrap();
        let claim = block_on(jobs.claim(&id, "worker")).unwrap().into_value().claimed().unwrap();
        block_on(claim.update(&jobs, |op| op.begin_effect(&APPEND, &id, "worker"))).unwrap();
    }
    fs::write(dir.path().join("effects.log"), "job-2\n").unwrap();

    assert!(run_jobs(dir.path(), 2).output().unwrap().status.success());
    assert_each_is_logged_once(dir.path(), 2);
}

#[test]
fn an_unknown_store_is_refused_without_showing_its_password() {
    let dir = tempfile::tempdir().unwrap();
    let output = run_jobs(dir.path(), 1).args(["--store", "tape://me:secret@"]).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(error.contains("--store takes") && !error.contains("secret"), "{error}");
}

#[test]
fn with_no_arguments_it_tells_the_story() {
    let output = Command::new(&*PROGRAM).output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8(output.stdout).unwrap().contains("The log has 9 lines"));
}

#[test]
fn a_bad_count_is_named() {
    let output =
        Command::new(&*PROGRAM).args(["--dir", "unused", "--jobs", "many"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains(r#"not "many""#));
}

#[test]
fn kills_on_redb_lose_nothing_and_repeat_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let store = format!("redb:{}", dir.path().join("jobs.redb").display());
    let effects = || fs::read_to_string(dir.path().join("effects.log")).unwrap_or_default();
    let start = || run_jobs(dir.path(), 30).args(["--store", &store]).stdout(Stdio::null()).spawn();
    for done in [3, 12] {
        let mut child = start().unwrap();
        while effects().lines().count() < done && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(5));
        }
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert!(start().unwrap().wait().unwrap().success());
    let (effects, mut expected) = (effects(), Vec::from_iter(ids(30)));
    let mut done = Vec::from_iter(effects.lines());
    done.sort_unstable();
    expected.sort_unstable();
    assert_eq!(done, expected);
}
