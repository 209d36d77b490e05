//! The `run_jobs` example, as real processes that are sent SIGTERM and started again.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
    time::Duration,
};

use lifecycle_core::{Action, Lifecycle, Operation, State, Tracker, block_on};
use lifecycle_sqlite::SqliteStore;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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

fn run_jobs(dir: &Path) -> Command {
    let mut command = Command::new(&*PROGRAM);
    command.arg("--dir").arg(dir).args(["--jobs", &JOBS.to_string()]);
    command
}

fn ids() -> impl Iterator<Item = String> {
    (1..=JOBS).map(|number| format!("job-{number}"))
}

/// Those that have been created so far.
fn operations(dir: &Path) -> Vec<Operation<Job>> {
    let jobs = Tracker::new(SqliteStore::open(dir.join("jobs.db")).unwrap());
    ids().map_while(|id| block_on(jobs.get_with_history(&id)).ok()).collect()
}

fn count(op: &Operation<Job>, action: Action) -> usize {
    op.history().filter(|entry| entry.action() == action).count()
}

#[test]
fn ten_terminations_lose_nothing_and_repeat_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let mut moments = fastrand::Rng::with_seed(11);
    for round in 0..10 {
        let mut child = run_jobs(dir.path()).stdout(Stdio::piped()).spawn().unwrap();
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
    assert!(run_jobs(dir.path()).output().unwrap().status.success());

    let operations = operations(dir.path());
    assert_eq!(operations.len(), JOBS as usize);
    for (op, number) in operations.iter().zip(1..) {
        let failures = if number % 3 == 0 { 2 } else { 0 };
        assert_eq!((op.state(), count(op, Action::Retry)), (State::Completed, failures));
    }
    assert!(operations.iter().any(|op| count(op, Action::Release) > 0));

    let log = fs::read_to_string(dir.path().join("effects.log")).unwrap();
    let (mut logged, mut expected) = (Vec::from_iter(log.lines()), Vec::from_iter(ids()));
    logged.sort_unstable();
    expected.sort_unstable();
    assert_eq!(logged, expected);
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
