//! The `booking` example, as real processes that are aborted and started again.

use std::{fs, path::Path, process::Output, sync::Mutex, thread};

use crate::programs::example;

const SHIPPED: &str = "reserve charge ship";
const UNDONE: &str = "reserve charge refund unreserve";

/// Runs in `dir`, so that an abort's core file goes away with it.
fn run(dir: &Path, args: &[&str]) -> Output {
    example("booking").args(args).current_dir(dir).output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

fn crash_points(trouble: &str) -> Vec<String> {
    let listed = run(Path::new("."), &["--trouble", trouble, "--list-crash-points"]);
    text(&listed.stdout).lines().map(str::to_owned).collect()
}

fn crash(dir: &Path, trouble: &str, point: &str) {
    let output = run(dir, &["--dir", "run", "--trouble", trouble, "--crash-at", point]);
    let has_crashed = text(&output.stdout).contains(&format!("-- crash at {point} --"));
    assert!(has_crashed && !output.status.success(), "{trouble} never reached {point}: {output:?}");
}

/// Runs to the end, and gives the calls that took effect.
fn finish(dir: &Path, trouble: &str) -> String {
    let output = run(dir, &["--dir", "run", "--trouble", trouble]);
    assert!(output.status.success(), "{output:?}");
    let log = fs::read_to_string(dir.join("run/provider.log")).unwrap();
    log.lines().collect::<Vec<_>>().join(" ")
}

#[test]
fn crashed_anywhere_it_makes_each_call_once_and_the_undos_in_reverse_order() {
    let troubles = [("none", SHIPPED), ("decline", UNDONE), ("outage", UNDONE), ("cancel", UNDONE)];
    let mut cases = Vec::new();
    for (trouble, calls) in troubles {
        let points = crash_points(trouble);
        for call in calls.split(' ') {
            assert!(points.contains(&format!("after-{call}-call")), "{trouble}: {points:?}");
        }
        cases.extend(points.into_iter().map(|point| (trouble, point, calls)));
    }
    let cases = Mutex::new(cases);
    let next = || cases.lock().unwrap().pop();
    // A case mostly waits for its dead worker to fall silent.
    thread::scope(|scope| {
        for _ in 0..24 {
            scope.spawn(|| {
                while let Some((trouble, point, calls)) = next() {
                    let dir = tempfile::tempdir().unwrap();
                    crash(dir.path(), trouble, &point);
                    assert_eq!(finish(dir.path(), trouble), calls, "{trouble}, {point}");
                }
            });
        }
    });
}

#[test]
fn crashed_after_every_call_in_turn_it_makes_each_once() {
    let dir = tempfile::tempdir().unwrap();
    for call in UNDONE.split(' ') {
        crash(dir.path(), "decline", &format!("after-{call}-call"));
    }
    assert_eq!(finish(dir.path(), "decline"), UNDONE);
    assert_eq!(finish(dir.path(), "none"), UNDONE, "a run with nothing left to do");
}

#[test]
fn a_point_that_the_trouble_does_not_reach_is_refused_and_nothing_is_written() {
    let dir = tempfile::tempdir().unwrap();
    let output = run(dir.path(), &["--dir", "run", "--crash-at", "after-refund-call"]);
    assert!(text(&output.stderr).contains("no point \"after-refund-call\""), "{output:?}");
    assert_eq!((output.status.code(), fs::read_dir(&dir).unwrap().count()), (Some(1), 0));
}
