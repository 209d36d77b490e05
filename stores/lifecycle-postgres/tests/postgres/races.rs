//! Several writers on one database.

use std::{
    env,
    process::{Command, Stdio},
};

use futures_util::future::join_all;
use lifecycle_core::{ClaimOutcome, ErrorKind, Report, State, Tracker};
use lifecycle_postgres::{PostgresStore, PostgresTransaction};

use crate::support::{
    Export, Exports, ISOLATION_LEVELS, NO_DEADLOCKS, Sandbox, in_schema, kind, pool, running,
    variable,
};

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_writer_that_waited_for_the_row_decides_again() {
    for level in ISOLATION_LEVELS {
        let sandbox = Sandbox::new().await;
        let store = sandbox.store_with(&[("default_transaction_isolation", level)]).await;
        let exports = Tracker::new(store);
        running(&exports, "a").await;

        let mut worker = sandbox.admin.begin().await.unwrap();
        let inside = exports.within(PostgresTransaction::new(exports.store(), &mut worker));
        inside.update("a", |op| op.complete("a.csv".into(), "worker-1")).await.unwrap();
        drop(inside);

        let mut seen = Vec::new();
        let sweep = exports.update("a", |op| {
            seen.push(op.state());
            if op.has_ended() { Ok(()) } else { op.mark_unknown("sweeper").map(drop) }
        });
        let commit = async {
            sandbox.until_blocked().await;
            worker.commit().await.unwrap();
        };
        tokio::join!(sweep, commit).0.unwrap();
        assert_eq!(seen, [State::Running, State::Completed], "{level}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_return_to_the_same_state_is_still_a_conflict() {
    let exports = Sandbox::new().await.exports().await;
    running(&exports, "a").await;
    let mut read = exports.get("a").await.unwrap();
    exports.update("a", |op| op.retry("api").and_then(|_| op.start("worker-2"))).await.unwrap();

    read.complete("a.csv".into(), "worker-1").unwrap();
    assert_eq!(kind(exports.save(read).await), ErrorKind::Contended);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn a_message_delivered_twice_at_once_is_claimed_once() {
    let exports = Sandbox::new().await.exports().await;
    for id in (0..20).map(|n| n.to_string()) {
        exports.create(&id, &Export::default(), "api").await.unwrap();
        let (one, other) =
            tokio::join!(exports.claim(&id, "worker-1"), exports.claim(&id, "worker-2"));
        assert!(matches!(
            (one.unwrap().value(), other.unwrap().value()),
            (ClaimOutcome::Claimed(_), ClaimOutcome::Busy)
                | (ClaimOutcome::Busy, ClaimOutcome::Claimed(_))
        ));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn overlapping_batches_that_create_and_update_never_deadlock() {
    let sandbox = Sandbox::new().await;
    let exports: Exports = Tracker::new(sandbox.store_with(&NO_DEADLOCKS).await);

    let host = async |exports: Exports, seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for round in 1..=4 {
            let mut ids: Vec<_> =
                (0..round * 250).map(|n| format!("{:03}", n * 7 % 1000)).collect();
            random.shuffle(&mut ids);
            let job = |_| Export::default();
            let batch = exports.update_or_create_many(
                &ids,
                job,
                |_, op| op.annotate("seen", "host"),
                "api",
            );
            batch.await.into_results().into_iter().for_each(|result| _ = result.unwrap());
        }
    };
    join_all((0..4).map(|seed| host(exports.clone(), seed))).await;
    assert_eq!(sandbox.count("lifecycle_log").await, 1000 + 4 * (250 + 500 + 750 + 1000));
}

const OPERATIONS: usize = 90;
const ENDINGS: [State; 3] = [State::Completed, State::Failed, State::Canceled];
const APPLIED: &str = "applied the ending of ";

/// Each child is this same test, told by a variable which schema to write to.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/with-postgres"]
async fn four_processes_apply_each_ending_once() {
    if let Ok(role) = env::var("LIFECYCLE_TEST_CHILD") {
        let (schema, seed) = role.split_once(' ').unwrap();
        return deliver_shuffled(schema, seed.parse().unwrap()).await;
    }

    let sandbox = Sandbox::new().await;
    let children = [1, 2, 3, 4].map(|seed| {
        Command::new(env::current_exe().unwrap())
            .args([
                "races::four_processes_apply_each_ending_once",
                "--exact",
                "--ignored",
                "--nocapture",
            ])
            .env("LIFECYCLE_TEST_CHILD", format!("{} {seed}", sandbox.name))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    });
    let mut applied: Vec<usize> = Vec::new();
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success());
        let printed = String::from_utf8(output.stdout).unwrap();
        let numbers = printed.lines().filter_map(|line| line.split_once(APPLIED));
        applied.extend(numbers.map(|(_, number)| number.parse::<usize>().unwrap()));
    }
    applied.sort_unstable();
    assert_eq!(applied, Vec::from_iter(0..OPERATIONS));

    let exports = sandbox.exports().await;
    for number in 0..OPERATIONS {
        let operation = exports.get_with_history(&number.to_string()).await.unwrap();
        assert_eq!((operation.state(), operation.attempt()), (ENDINGS[number % 3], 2));
    }
    let endings = "lifecycle_log WHERE state IN ('completed', 'failed', 'canceled')";
    assert_eq!(sandbox.count(endings).await, OPERATIONS as i64);
}

async fn deliver_shuffled(schema: &str, seed: u64) {
    let options = in_schema(variable("LIFECYCLE_POSTGRES_URL").parse().unwrap(), schema);
    let exports: Exports = Tracker::new(PostgresStore::open(pool(options, 1)).await.unwrap());
    let mut random = fastrand::Rng::with_seed(seed);

    // All take the operations in one order, so that they meet on the same rows.
    for number in 0..OPERATIONS {
        let (queued, running, ending) = (State::Queued, State::Running, ENDINGS[number % 3]);
        let history = [(queued, 1), (running, 1), (queued, 2), (running, 2), (ending, 2)];
        let mut reports: Vec<_> = history.into_iter().zip(1_u64..).collect();
        random.shuffle(&mut reports);
        for ((state, attempt), sequence) in reports {
            let report = Report::new(state, "webhook").attempt(attempt).sequence(sequence);
            let (id, job) = (number.to_string(), Export::default());
            let written = exports.observe_or_create(&id, &job, report).await.unwrap();
            if state == ending && written.value().is_applied() {
                println!("{APPLIED}{number}");
            }
        }
    }
}
