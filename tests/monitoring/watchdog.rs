//! The `watchdog` example, as a process.

#[path = "../../examples/agent/job.rs"]
mod job;

use std::{path::Path, process::Command, sync::LazyLock, time::Duration};

use job::Refund;
use lifecycle_core::{By, Lifecycle, State, Timestamp, block_on};
use serde_json::Value;

use crate::fixtures::*;

/// Cargo tells a test of no example's path, and builds none for `--test`, so ask it.
static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let build = Command::new(env!("CARGO"))
        .args(["build", "--example", "watchdog", "--message-format=json"])
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter::<Value>();
    messages.flatten().find_map(|it| it["executable"].as_str().map(String::from)).unwrap()
});

/// The exit status, standard output and standard error.
fn watchdog(arguments: &[&Path]) -> (i32, String, String) {
    let output = Command::new(&*PROGRAM).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// A database with one refund, which has been in `state` for a day.
fn database_with(state: State) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let yesterday = By::new("agent").at(Timestamp::now() - Duration::from_hours(24));
    let refund = Refund { order: "order-1".into(), paid_cents: 2500 };
    let op = refund.import("refund-1", state, yesterday).unwrap();
    block_on(open(&directory).insert(op)).unwrap();
    directory
}

#[test]
fn silent_work_is_swept_and_has_time_to_be_reconciled() {
    let directory = database_with(State::Running);
    let (status, out, _) = watchdog(&[&directory.path().join("jobs.db")]);
    assert_eq!(status, 0);
    assert!(out.contains("swept refund refund-1: unknown"), "{out}");
    assert_eq!(
        block_on(open::<Refund>(&directory).get("refund-1")).unwrap().state(),
        State::Unknown
    );
}

#[test]
fn an_overdue_unknown_fails_every_run() {
    let directory = database_with(State::Unknown);
    for _ in 0..2 {
        let (status, out, _) = watchdog(&[&directory.path().join("jobs.db")]);
        assert_eq!(status, 1);
        assert!(out.contains("overdue, owned by payments"), "{out}");
    }
}

#[test]
fn an_unreadable_row_is_not_healthy() {
    let directory = database_with(State::AwaitingApproval);
    damage(&directory, "refund-1");
    let (status, out, _) = watchdog(&[&directory.path().join("jobs.db")]);
    assert_eq!(status, 2);
    assert!(out.contains("Unreadable rows: 1\n  refund-1: "), "{out}");
}

#[test]
fn a_path_that_holds_no_database_is_refused_and_left_alone() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("mistyped.db");
    let (status, _, error) = watchdog(&[&path]);
    assert_eq!(status, 2);
    assert!(error.contains("there is no database at") && !path.exists(), "{error}");

    std::fs::write(&path, "some notes").unwrap();
    assert_eq!(watchdog(&[&path]).0, 2);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "some notes");
    assert!(watchdog(&[&path, &path]).2.contains("usage"));
}

#[test]
fn with_no_argument_it_demonstrates_itself() {
    let (status, out, _) = watchdog(&[]);
    assert_eq!(status, 0);
    assert!(out.contains("Effects in doubt: 1") && out.contains("exits with 1"), "{out}");
}
