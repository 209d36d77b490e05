//! The `agent` example: in the test kit, and as real processes that are aborted and started again.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
    time::Duration,
};

use lifecycle_core::{Action, Cause, Operation, State, Tracker, block_on, testing};
use lifecycle_sqlite::SqliteStore;

use self::source::{
    agent::Refunds,
    job::Refund,
    review::{ID, Verdict, review},
};

#[path = "../../examples/agent"]
#[allow(dead_code, reason = "the command line uses the rest")]
mod source {
    pub mod agent;
    mod crash;
    pub mod job;
    mod model;
    mod provider;
    pub mod review;
    mod sandbox;
}

const MINUTE: Duration = Duration::from_secs(60);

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
fn finish(dir: &Path, verdict: &str) -> (Operation<Refund>, String) {
    let output = run(dir, &["--dir", "run", "--decide", verdict]);
    assert!(output.status.success(), "{}", text(output.stderr));
    let refunds = Tracker::new(SqliteStore::open(dir.join("run/operations.db")).unwrap());
    block_on(ending(&dir.join("run"), &refunds))
}

async fn ending(dir: &Path, refunds: &Refunds) -> (Operation<Refund>, String) {
    assert_eq!(count_sandboxes(dir), 0);
    let log = fs::read_to_string(dir.join("refunds.log")).unwrap_or_default();
    (refunds.get_with_history(ID).await.unwrap(), log)
}

fn assert_refused(op: &Operation<Refund>, log: &str) {
    assert_eq!((op.state(), op.cause(), log), (State::Canceled, Some(Cause::Refused), ""));
}

fn assert_refunded_once(op: &Operation<Refund>, log: &str) {
    let count = |action| op.history().filter(|entry| entry.action() == action).count();
    assert_eq!(log, format!("receipt-1 {} order-1042 2500\n", op.idempotency_key("pay")));
    assert_eq!(op.output().unwrap().as_deref(), Some("receipt-1: Sorry for the trouble."));
    let turns = op.steps().filter(|step| step.name().len() == "turn-1".len()).count();
    assert_eq!((turns, count(Action::DecideQuestion), count(Action::Join)), (4, 2, 1));
    // Only a crash inside a model's call has it paid for twice.
    assert!((4_000..=5_000).contains(&op.spent()), "{}", op.spent());
}

#[test]
fn it_can_crash_on_both_sides_of_every_step() {
    let steps = ["checkpoint", "decision", "intent", "call", "result", "complete"];
    let sides = steps.map(|step| [format!("before-{step}"), format!("after-{step}")]);
    assert_eq!(crash_points(), sides.concat());
}

/// Crashes the example's own application at each write, and shows each ending to `check`.
fn crashed_at_every_write(verdict: Verdict, check: impl Fn(&Operation<Refund>, &str)) {
    let tested = block_on(testing::crash_at_every_write(async |world| {
        let dir = tempfile::tempdir()?;
        let mut host = world.start(async || source::agent::open(dir.path())).await?;
        let job = Refund { order: "order-1042".into(), paid_cents: 2999 };
        host.request(async |refunds| Ok(refunds.create(ID, &job, "support-desk").await?)).await?;
        host.advance(MINUTE).await?;
        while host.app().get(ID).await?.pending_pause().is_some() {
            let answer = async |refunds: &Refunds| match refunds.get(ID).await?.pending_pause() {
                Some(shown) => review(refunds, shown, verdict).await,
                None => Ok(()),
            };
            host.request(answer).await?;
            host.advance(MINUTE).await?;
        }
        let (op, log) = ending(dir.path(), host.app()).await;
        check(&op, &log);
        host.check_health().await
    }));
    tested.unwrap();
}

#[test]
fn crashed_at_any_write_it_refunds_once() {
    crashed_at_every_write(Verdict::Approve, assert_refunded_once);
}

#[test]
fn crashed_at_every_point_in_turn_it_refunds_once() {
    let dir = tempfile::tempdir().unwrap();
    // The provider is called once, so the place after the call is passed once.
    for point in crash_points().iter().filter(|point| *point != "before-result") {
        assert!(crashes(dir.path(), "approve", point), "{point} was never reached");
    }
    // The second run has nothing left to do.
    for _ in 0..2 {
        let (op, log) = finish(dir.path(), "approve");
        assert_refunded_once(&op, &log);
    }
}

#[test]
fn refused_it_refunds_nothing() {
    crashed_at_every_write(Verdict::Refuse, assert_refused);

    let dir = tempfile::tempdir().unwrap();
    assert!(crashes(dir.path(), "refuse", "after-decision"));
    let (op, log) = finish(dir.path(), "refuse");
    assert_refused(&op, &log);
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
