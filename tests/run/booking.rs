//! The `booking` example: in the test kit, and as real processes that are aborted and started again.

#[path = "../../examples/booking"]
#[allow(dead_code, reason = "the command line uses the rest")]
mod source {
    pub mod booking;
    pub mod crash;
    pub mod provider;
    pub mod trouble;
}

use std::{collections::BTreeSet, fs, path::Path, process::Output, time::Duration};

use lifecycle_core::{ManualClock, MemoryStore, State, Tracker, block_on, testing};

use self::source::{
    booking::{Booking, ID, open},
    crash::Crash,
    provider::Provider,
    trouble::Trouble,
};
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
    calls_made(&dir.join("run"))
}

fn calls_made(dir: &Path) -> String {
    let log = fs::read_to_string(dir.join("provider.log")).unwrap();
    log.lines().collect::<Vec<_>>().join(" ")
}

/// The attempts of an outage are all alike, so the last few do for the rest.
async fn spend_most_retries(bookings: &Tracker<Booking, MemoryStore>, clock: ManualClock) {
    for _ in 0..18 {
        let reply = bookings.run(ID, "earlier", async |_| Err("it is down".into())).await;
        assert_eq!(reply.state(), Some(State::Queued));
        clock.advance(Duration::from_secs(1));
    }
}

#[test]
fn crashed_anywhere_it_makes_each_call_once_and_the_undos_in_reverse_order() {
    for trouble in [Trouble::None, Trouble::Decline, Trouble::Outage, Trouble::Cancel] {
        let calls = block_on(testing::crash_at_every_write(async |world| {
            let (store, dir) = (MemoryStore::new(), tempfile::tempdir()?);
            let provider = Box::leak(Box::new(Provider::new(dir.path(), trouble, Crash::at(None))));
            let mut host = world.start(async || open(store.clone(), provider, trouble)).await?;
            let booking = Booking { seat: "12A".into(), cents: 2500 };
            host.request(async |bookings| Ok(bookings.create(ID, &booking, "api").await?)).await?;
            if trouble == Trouble::Outage {
                spend_most_retries(host.app(), world.clock()).await;
            }
            host.advance(Duration::from_hours(1)).await?;
            host.check_health().await?;
            Ok(calls_made(dir.path()))
        }));
        let expected = if trouble == Trouble::None { SHIPPED } else { UNDONE };
        assert_eq!(calls.unwrap(), expected, "{trouble:?}");
    }
}

#[test]
fn each_point_that_it_lists_aborts_it_and_each_trouble_ends() {
    let mut seen = BTreeSet::new();
    for (trouble, calls) in
        [("none", SHIPPED), ("decline", UNDONE), ("outage", UNDONE), ("cancel", UNDONE)]
    {
        let points = crash_points(trouble);
        for call in calls.split(' ') {
            assert!(points.contains(&format!("after-{call}-call")), "{trouble}: {points:?}");
        }
        for point in points.iter().filter(|point| seen.insert(point.to_string())) {
            crash(tempfile::tempdir().unwrap().path(), trouble, point);
        }
        let dir = tempfile::tempdir().unwrap();
        crash(dir.path(), trouble, "after-ending");
        assert_eq!(finish(dir.path(), trouble), calls, "{trouble}");
    }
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
