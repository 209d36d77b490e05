//! The `agent` example, as real processes that are aborted and started again.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
    thread,
};

use lifecycle_core::{Action, Cause, Operation, State, Tracker, block_on};
use lifecycle_sqlite::SqliteStore;

#[path = "../../examples/agent/job.rs"]
mod job;

/// Built here, because running one test target does not rebuild the examples.
pub static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let build = Command::new(env!("CARGO"))
        .args(["build", "--offline", "--workspace", "--example", "agent", "--message-format=json"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter();
    let executable = |message: serde_json::Value| message["executable"].as_str().map(PathBuf::from);
    messages.flatten().filter_map(executable).last().expect("cargo named no executable")
});

/// Runs in `dir`, so that an abort's core file goes away with it.
fn run(dir: &Path, args: &[&str]) -> Output {
    Command::new(&*PROGRAM).args(args).current_dir(dir).output().unwrap()
}

pub fn count_sandboxes(dir: &Path) -> usize {
    fs::read_dir(dir.join("sandboxes")).unwrap().count()
}

/// Most of the time goes in waiting for a dead worker's silence, so the points are tried side by side.
fn at_each_point(check: impl Fn(usize, &str, &Path) + Sync) {
    let points = crash_points();
    thread::scope(|scope| {
        for (index, point) in points.iter().enumerate() {
            let check = &check;
            scope.spawn(move || check(index, point, tempfile::tempdir().unwrap().path()));
        }
    });
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

fn crash_points() -> Vec<String> {
    let listed = run(Path::new("."), &["--list-crash-points"]);
    text(listed.stdout).lines().map(str::to_owned).collect()
}

/// Says whether the run got to the point, and aborted there.
fn crashes(dir: &Path, verdict: &str, point: &str) -> bool {
    let output = run(dir, &["--dir", "run", "--decide", verdict, "--crash-at", point]);
    let crashed = text(output.stdout).ends_with(&format!("-- crash at {point} --\n"));
    assert_eq!(output.status.success(), !crashed, "{point}: {}", text(output.stderr));
    crashed
}

/// Runs to the end, and returns the operation and the provider's log.
fn finish(dir: &Path, verdict: &str) -> (Operation<job::Refund>, String) {
    let output = run(dir, &["--dir", "run", "--decide", verdict]);
    assert!(output.status.success(), "{}", text(output.stderr));
    let refunds = Tracker::new(SqliteStore::open(dir.join("run/operations.db")).unwrap());
    assert_eq!(count_sandboxes(&dir.join("run")), 0);
    let log = fs::read_to_string(dir.join("run/refunds.log")).unwrap_or_default();
    (block_on(refunds.get_with_history("refund-1042")).unwrap(), log)
}

#[track_caller]
fn assert_refunded_once(dir: &Path, after: &str) {
    let (op, log) = finish(dir, "approve");
    let count = |action| op.history().filter(|entry| entry.action() == action).count();
    assert_eq!(
        log,
        format!("receipt-1 {} order-1042 2500\n", op.idempotency_key("pay")),
        "{after}"
    );
    assert_eq!(
        op.output().unwrap().as_deref(),
        Some("receipt-1: Sorry for the trouble."),
        "{after}"
    );
    let turns = op.steps().filter(|step| step.name().len() == "turn-1".len()).count();
    assert_eq!((turns, count(Action::DecideQuestion), count(Action::Join)), (4, 2, 1), "{after}");
    // Only a crash inside a model's call has it paid for twice.
    assert!((4_000..=5_000).contains(&op.spent()), "{after}: {}", op.spent());
}

#[test]
fn it_can_crash_on_both_sides_of_every_step() {
    let steps = ["checkpoint", "decision", "intent", "call", "result", "complete"];
    let sides = steps.map(|step| [format!("before-{step}"), format!("after-{step}")]);
    assert_eq!(crash_points(), sides.concat());
}

#[test]
fn crashed_at_any_point_it_refunds_once() {
    at_each_point(|_, point, dir| {
        assert!(crashes(dir, "approve", point), "{point} was never reached");
        assert_refunded_once(dir, point);
        assert_refunded_once(dir, "a run with nothing left to do");
    });
}

#[test]
fn crashed_at_every_point_in_turn_it_refunds_once() {
    let dir = tempfile::tempdir().unwrap();
    // The provider is called once, so the place after the call is passed once.
    for point in crash_points().iter().filter(|point| *point != "before-result") {
        assert!(crashes(dir.path(), "approve", point), "{point} was never reached");
    }
    assert_refunded_once(dir.path(), "every point");
}

#[test]
fn refused_it_refunds_nothing() {
    at_each_point(|index, point, dir| {
        assert_eq!(crashes(dir, "refuse", point), index < 4, "{point}");
        let (op, log) = finish(dir, "refuse");
        assert_eq!((op.state(), op.cause()), (State::Canceled, Some(Cause::Refused)));
        assert_eq!(log, "", "{point}");
    });
}

#[test]
fn with_no_arguments_it_tells_the_story() {
    let output = run(Path::new("."), &[]);
    assert!(output.status.success());
    let story = text(output.stdout);
    assert!(story.contains("-- crash at after-call --"), "{story}");
    assert!(story.ends_with("Calls that the provider has had: 1\n"), "{story}");
}

#[test]
fn bad_arguments_are_named_and_nothing_is_written() {
    let dir = tempfile::tempdir().unwrap();
    for (args, cause) in [
        ("--dir run", "needs both --dir and --decide"),
        ("--decide approve --dir", "\"--dir\" needs a value"),
        ("--dir run --decide maybe", "not \"maybe\""),
        ("--dir run --decide approve --crash-at noon", "no crash point \"noon\""),
        ("--serve", "--serve takes --dir"),
        ("--force", "no option \"--force\""),
    ] {
        let output = run(dir.path(), &args.split(' ').collect::<Vec<_>>());
        assert_eq!(output.status.code(), Some(1));
        assert!(text(output.stderr).contains(cause), "{args}");
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}
