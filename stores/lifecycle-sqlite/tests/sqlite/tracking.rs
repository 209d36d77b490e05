//! Races between hosts. Each tracker here has connections of its own.

use std::{sync::Barrier, thread, time::Duration};

use lifecycle_core::{
    ErrorKind, Lifecycle, ManualClock, Registry, Snapshot, State, Timestamp, Tracker, block_on,
};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[test]
fn a_sweeper_that_loses_to_a_completion_decides_again() {
    let db = Db::new();
    let (sweeper, worker) = (db.tracker(), db.tracker());
    create(&worker, "a");
    let claim = claim(&worker, "a", "worker-1");

    let mut seen = Vec::new();
    let sweep = |op: &mut Snapshot<Export>| {
        seen.push(op.state());
        if op.state() == State::Running {
            thread::scope(|scope| {
                scope.spawn(|| block_on(claim.complete(&worker, "done".into())).unwrap());
            });
            op.mark_unknown("sweeper")?;
        }
        Ok(())
    };
    assert_eq!(block_on(sweeper.update("a", sweep)).unwrap().changes().count(), 0);
    assert_eq!(seen, [State::Running, State::Completed]);
}

#[test]
fn coming_back_to_the_same_state_is_a_conflict_and_supersedes_the_claim() {
    let db = Db::new();
    let (one, other) = (db.tracker(), db.tracker());
    create(&one, "a");
    let first = claim(&one, "a", "worker-1");
    let mut read = block_on(one.get("a")).unwrap();

    block_on(other.update("a", |op| op.retry("operator"))).unwrap();
    claim(&other, "a", "worker-2");

    read.fail("too slow", "sweeper").unwrap();
    assert_fails(block_on(one.save(read)), ErrorKind::Contended);
    assert_fails(block_on(first.complete(&one, "late".into())), ErrorKind::Superseded);
}

#[test]
fn a_message_that_is_delivered_twice_at_once_is_claimed_once() {
    let (db, start) = (Db::new(), Barrier::new(2));
    let hosts = [db.tracker(), db.tracker()];
    for id in (0..30).map(|n| n.to_string()) {
        create(&hosts[0], &id);
        let deliver = |host: &Exports| {
            start.wait();
            block_on(host.claim(&id, "worker")).unwrap().into_value().claimed().is_some()
        };
        thread::scope(|scope| {
            let other = scope.spawn(|| deliver(&hosts[1]));
            assert_ne!(deliver(&hosts[0]), other.join().unwrap());
        });
    }
}

#[test]
fn an_older_host_cancels_a_job_that_it_cannot_read() {
    #[derive(Debug, PartialEq, Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "export", version = 2)]
    struct NewerExport(u64);

    let db = Db::new();
    let older = db.tracker();
    let newer = Tracker::new(older.store().clone());
    block_on(newer.create("a", &NewerExport(7), "api")).unwrap();

    block_on(newer.update("a", |op| op.start("worker-1"))).unwrap();
    block_on(older.update("a", |op| op.heartbeat("worker-1"))).unwrap();
    let canceled = block_on(older.update("a", |op| op.cancel("operator"))).unwrap();
    assert_fails(canceled.operation().job(), ErrorKind::Newer);
    let op = block_on(newer.get("a")).unwrap();
    assert_eq!((op.state(), op.job().unwrap()), (State::Canceled, NewerExport(7)));
}

/// Release 0.1.1 had no default `silence`, and stored such work with no due time.
#[test]
fn claimed_work_with_no_due_time_is_found_by_a_registry() {
    let (db, clock) = (Db::new(), ManualClock::new(Timestamp::UNIX_EPOCH));
    let (exports, mut registry) = (db.tracker().with_clock(clock.clone()), Registry::new());
    registry.add(&exports).unwrap();
    create(&exports, "a");
    assert!(block_on(exports.claim("a", "worker-1")).unwrap().into_value().claimed().is_some());
    db.execute("UPDATE lifecycle_operations SET due_at = NULL");
    let state_after = |seconds| {
        clock.advance(Duration::from_secs(seconds));
        block_on(registry.run_once("upkeep", |error| panic!("{error}")));
        block_on(exports.get("a")).unwrap().state()
    };
    assert_eq!([299, 1].map(state_after), [State::Running, State::Unknown]);
}
