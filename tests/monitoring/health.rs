use std::time::Duration;

use lifecycle_core::{
    Cause, Error, ErrorKind, Health, Lifecycle, ManualClock, MemoryStore, Operation, Pause, State,
    Tracker, block_on,
};
use serde_json::json;

use crate::fixtures::*;

/// The report, two hours in, on a database with one of everything.
fn one_of_everything() -> Result<Health, Error> {
    let directory = tempfile::tempdir().unwrap();
    let tracker = open(&directory).with_clock(ManualClock::new(at(7200)));
    let uploading = |id| {
        let mut op = running(id);
        op.begin_effect(&UPLOAD, SECRET, by("worker-1", 5)).map(|_| op)
    };

    let fresh = Export(SECRET.into()).accept("fresh", by("api", 7190))?.erase();
    let mut parked = running("parked");
    parked.pause(Pause::approval(), by("worker-1", 1))?;
    let mut lost = running("lost");
    lost.sweep(by("sweeper", 60))?;
    let mut done = running("done");
    done.complete(SECRET.into(), by("worker-1", 1))?;
    let mut cut_off = uploading("cut-off")?;
    cut_off.cancel(by("operator", 6))?;
    let mut rejected = accepted("rejected");
    rejected.reject(SECRET, by("api", 0))?;
    let (forgotten, busy, damaged) = (accepted("forgotten"), uploading("busy")?, uploading("bad")?);

    for op in [fresh, parked, lost, done, cut_off, rejected, forgotten, busy, damaged] {
        block_on(tracker.insert(op))?;
    }
    damage(&directory, "bad");
    block_on(tracker.health())
}

#[test]
fn the_json_is_frozen() {
    let health = one_of_everything().unwrap();
    let ages = |counts: [u64; 6]| {
        let bands = [0_u64, 60, 600, 3600, 86_400, 604_800].into_iter().zip(counts);
        bands.map(|(from, n)| json!({ "from_micros": from * 1_000_000, "count": n })).collect()
    };
    let (two_hours, one_old): (u64, Vec<_>) = (7_200_000_000, ages([0, 0, 0, 1, 0, 0]));
    let (none, both) = (ages([0; 6]), ages([1, 0, 0, 1, 0, 0]));
    let error = health.unreadable().items()[0].error();
    assert_eq!(error.kind(), ErrorKind::Corrupt);

    let expected = json!({
        "kind": "export",
        "as_of": "2026-03-01T12:00:00Z",
        "open": [
            { "state": "accepted", "count": 2, "ages": both, "oldest_micros": two_hours },
            { "state": "queued", "count": 0, "ages": none },
            { "state": "running", "count": 1, "ages": one_old, "oldest_micros": two_hours },
            { "state": "awaiting_approval", "count": 1, "ages": one_old, "oldest_micros": two_hours },
            { "state": "unknown", "count": 1, "ages": one_old, "oldest_micros": two_hours },
        ],
        "ended": [
            { "state": "completed", "count": 1 },
            { "state": "failed", "count": 0 },
            { "state": "canceled", "cause": "requested", "count": 1 },
            { "state": "canceled", "cause": "rejected", "count": 1 },
            { "state": "canceled", "cause": "refused", "count": 0 },
            { "state": "canceled", "cause": "expired", "count": 0 },
            { "state": "canceled", "cause": "unspecified", "count": 0 },
        ],
        "due_for_sweep": 3,
        "overdue_unknowns": { "total": 1, "items": [
            { "id": "lost", "owner": "data", "reconcile_by": "2026-03-01T11:01:00Z" },
        ] },
        "missed_deadlines": { "total": 1, "items": [
            {
                "id": "forgotten", "state": "accepted", "overdue": "queued",
                "deadline": "2026-03-01T10:10:00Z",
            },
        ] },
        "effects_in_doubt": { "total": 1, "items": [
            {
                "id": "cut-off", "state": "canceled", "effect": "upload",
                "begun_at": "2026-03-01T10:00:05Z",
            },
        ] },
        "unreadable": { "total": 1, "items": [{ "id": "bad", "error": error.to_string() }] },
    });
    assert_eq!(to_json(&health), expected);
    assert_eq!((health.count(State::Canceled), health.canceled(Cause::Rejected)), (2, 1));
}

#[test]
fn it_prints_as_a_table() {
    let expected = r#"export at 2026-03-01T12:00:00Z

Open, by age
  state              count  <1m  <10m  <1h  <1d  <7d  older  oldest
  accepted           2      1    -     -    1    -    -      2h
  queued             0      -    -     -    -    -    -      -
  running            1      -    -     -    1    -    -      2h
  awaiting_approval  1      -    -     -    1    -    -      2h
  unknown            1      -    -     -    1    -    -      2h

Ended
  completed             1
  failed                0
  canceled (requested)  1
  canceled (rejected)   1

Due for a sweep: 3
Overdue unknowns: 1
  lost: 59m overdue, owned by data
Missed deadlines: 1
  forgotten (accepted): 1h 50m past its queued deadline
Effects in doubt: 1
  cut-off (canceled): "upload", begun 1h 59m ago
Unreadable rows: 1
  bad: "#;
    let table = one_of_everything().unwrap().to_string();
    assert!(table.starts_with(expected), "{table}");
}

#[test]
fn many_pages_are_counted_once_and_the_longest_overdue_are_listed() -> Result<(), Error> {
    let directory = tempfile::tempdir().unwrap();
    let tracker = open(&directory).with_clock(ManualClock::new(at(10_000)));
    for n in 0..700 {
        // Each is both open and in doubt, and those with the last ids are the longest overdue.
        let mut op: Operation<Export> = running(&format!("export-{n:03}"));
        let _ = op.begin_effect(&UPLOAD, SECRET, by("worker-1", 0))?;
        op.mark_unknown(by("operator", 700 - n))?;
        block_on(tracker.insert(op))?;
    }

    let health = block_on(tracker.health())?;
    let overdue = health.overdue_unknowns();
    assert_eq!(health.count(State::Unknown), 700);
    assert_eq!((overdue.total(), health.effects_in_doubt().total()), (700, 700));
    let listed: Vec<_> = overdue.items().iter().map(|unknown| unknown.id()).collect();
    assert_eq!(listed, (600..700).rev().map(|n| format!("export-{n}")).collect::<Vec<_>>());
    assert!(health.to_string().contains("\n  and 600 more"));
    Ok(())
}

#[test]
fn a_band_includes_its_least_age() -> Result<(), Error> {
    let (directory, clock) = (tempfile::tempdir().unwrap(), ManualClock::new(at(0)));
    let tracker = open(&directory).with_clock(clock.clone());
    block_on(tracker.insert(accepted("export-1")))?;
    for (age, band) in [(0, 0), (59, 0), (60, 60), (604_799, 86_400), (99_999_999, 604_800)] {
        clock.set(at(age));
        let health = block_on(tracker.health())?;
        let filled: Vec<_> = health.ages(State::Accepted).filter(|(_, count)| *count > 0).collect();
        assert_eq!(filled, [(Duration::from_secs(band), 1)]);
        assert_eq!(health.oldest(State::Accepted), Some(Duration::from_secs(age)));
    }
    Ok(())
}

#[test]
fn an_empty_store_is_healthy_from_any_thread() {
    let tracker = Tracker::<Export, _>::new(MemoryStore::default());
    let report = tracker.health();
    let health = std::thread::scope(|scope| scope.spawn(|| block_on(report)).join()).unwrap();
    assert!(health.unwrap().overdue_unknowns().is_empty());
}
