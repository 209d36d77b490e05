//! Other processes on the same file. Each test starts this binary again, to run itself as a child.

use std::{
    collections::BTreeMap,
    env,
    io::{BufRead, BufReader, Write},
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use lifecycle_core::{Error, ErrorKind, Outcome, Report, State, StoreFault, Tracker, block_on};
use lifecycle_sqlite::SqliteStore;

use crate::common::*;

/// Starts the current test in a child, after a shell has run `setup`.
pub fn spawn(db: &Db, seed: u64, setup: &str) -> Child {
    Command::new("sh")
        .args(["-c", &format!("{setup}\nexec \"$0\" \"$@\"")])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env("LIFECYCLE_CHILD_DB", &db.path)
        .env("LIFECYCLE_CHILD_SEED", seed.to_string())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// In a child, its tracker and its seed.
fn as_child() -> Option<(Exports, u64)> {
    let seed = env::var("LIFECYCLE_CHILD_SEED").ok()?.parse().unwrap();
    let store = SqliteStore::open(env::var_os("LIFECYCLE_CHILD_DB")?).unwrap();
    Some((Tracker::new(store), seed))
}

/// Tells the parent something, in one write so that a kill cannot cut it short.
pub fn tell(message: &str) {
    std::io::stdout().write_all(format!("\n> {message}\n").as_bytes()).unwrap();
}

pub fn messages(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.filter_map(|line| line.unwrap().strip_prefix("> ").map(String::from))
}

/// Takes operations from creation to completion for ever, and tells of each acknowledged version.
async fn work(exports: &Exports, name: String) -> Result<(), Error> {
    for n in 0_usize.. {
        let id = format!("{name}-{n}");
        let acknowledge = |version: u64| tell(&format!("{id} {version}"));
        acknowledge(exports.create(&id, &job(), "api").await?.operation().version());
        let (outcome, op) = exports.claim(&id, "worker").await?.into_parts();
        acknowledge(op.version());
        let output = "o".repeat([10, 5000, 100_000][n % 3]);
        let completed = outcome.claimed().unwrap().complete(exports, output).await?;
        acknowledge(completed.operation().version());
    }
    Ok(())
}

#[test]
fn a_kill_at_any_point_loses_nothing_acknowledged_and_leaves_nothing_half_written() {
    if let Some((exports, seed)) = as_child() {
        // One caller commits inline, and several share commits.
        return thread::scope(|scope| {
            for caller in 0..=seed % 3 {
                let work = work(&exports, format!("{seed}-{caller}"));
                scope.spawn(|| block_on(work).unwrap());
            }
        });
    }
    let db = Db::new();
    let mut acknowledged = BTreeMap::new();
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut child = spawn(&db, seed, "");
        let mut messages = messages(&mut child);
        // A kill before any message lands in the opening, or in recovery from the last kill.
        let count = if seed % 10 == 0 { 0 } else { random.usize(1..40) };
        let early: Vec<_> = messages.by_ref().take(count).collect();
        thread::sleep(Duration::from_micros(random.u64(..if count == 0 { 15_000 } else { 2000 })));
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(9));
        for message in early.into_iter().chain(messages) {
            let (id, version) = message.split_once(' ').unwrap();
            acknowledged.insert(id.to_owned(), version.parse::<u64>().unwrap());
        }
    }

    let exports = db.tracker();
    assert!(acknowledged.len() > 300);
    let all: String = db.value("SELECT group_concat(id) FROM lifecycle_operations");
    for id in all.split(',') {
        let op = block_on(exports.get_with_history(id)).unwrap();
        let version = acknowledged.remove(id).unwrap_or(0);
        let stored = block_on(exports.get(id)).unwrap().version();
        assert!((version..=version + 1).contains(&stored), "{id}");
        assert_eq!(op.entry_count(), stored, "{id}");
        assert_eq!(op.output().unwrap().is_some(), op.state() == State::Completed, "{id}");
    }
    assert_eq!(acknowledged, BTreeMap::new(), "these were lost");
    let writes: u32 = db.value("SELECT sum(version) FROM lifecycle_operations");
    assert_eq!((db.rows("lifecycle_log"), db.rows("lifecycle_outbox")), (writes, writes));
    assert_eq!(db.value::<String>("PRAGMA integrity_check"), "ok");
}

#[test]
fn four_processes_that_deliver_the_same_reports_apply_each_ending_once() {
    const OPERATIONS: usize = 120;
    let ending = |n: usize| [State::Completed, State::Completed, State::Canceled][n % 3];

    if let Some((exports, seed)) = as_child() {
        let history = |n| {
            let states = [State::Queued, State::Running, State::AwaitingApproval, State::Running];
            states.into_iter().chain([ending(n)]).zip(1..).map(move |report| (n, report))
        };
        let mut reports: Vec<_> = (0..OPERATIONS).flat_map(history).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut reports);
        for (n, (state, sequence)) in reports {
            let (id, report) = (n.to_string(), Report::new(state, "webhook").sequence(sequence));
            let written = block_on(exports.observe_or_create(&id, &job(), report)).unwrap();
            if state == ending(n) && matches!(written.value(), Outcome::Applied { .. }) {
                tell(&id);
            }
        }
        return;
    }
    let db = Db::new();
    let mut applied: Vec<usize> = Vec::new();
    for mut child in [1, 2, 3, 4].map(|seed| spawn(&db, seed, "")) {
        applied.extend(messages(&mut child).map(|id| id.parse::<usize>().unwrap()));
        assert!(child.wait().unwrap().success());
    }

    applied.sort_unstable();
    assert_eq!(applied, Vec::from_iter(0..OPERATIONS));
    let exports = db.tracker();
    for n in 0..OPERATIONS {
        assert_eq!(block_on(exports.get_with_history(&n.to_string())).unwrap().state(), ending(n));
    }
    assert_eq!(
        db.rows("lifecycle_log WHERE state IN ('completed', 'canceled')"),
        OPERATIONS as u32
    );
}

#[test]
fn an_io_error_in_a_commit_is_in_doubt_and_the_call_can_be_repeated() {
    let write = |exports: &Exports| block_on(exports.create("b", &job_of(2 << 20), "api"));
    if let Some((exports, _)) = as_child() {
        create(&exports, "a");
        assert_fails(write(&exports), ErrorKind::MaybeCommitted(StoreFault::Other));
        return create(&exports, "c");
    }
    let db = Db::new();
    // No file may pass 1,000 blocks, so writing the log fails part of the way through the commit.
    let mut child = spawn(&db, 0, "trap '' XFSZ; ulimit -f 1000");
    assert!(child.wait().unwrap().success());

    write(&db.tracker()).unwrap();
    assert_eq!((db.rows("lifecycle_operations"), db.rows("lifecycle_log")), (3, 3));
}
