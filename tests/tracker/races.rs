//! Writers that get in each other's way.

use std::{sync::Barrier, thread};

use lifecycle_core::{ClaimOutcome, Created, ErrorKind, Report, State::*, block_on};

use crate::rig::*;

on_each_store!(
    a_sweeper_that_loses_to_the_worker_decides_again,
    versions_are_compared_and_not_states,
    a_worker_is_superseded_by_the_next_attempt,
    a_message_delivered_twice_at_once_is_claimed_once,
    racing_threads_lose_no_update,
    a_report_that_loses_to_a_creation_is_still_applied,
    contention_is_bounded,
);

async fn a_sweeper_that_loses_to_the_worker_decides_again(rig: Rig) {
    let claim = rig.running("a").await;
    rig.clock.advance(2 * MINUTE);
    let mut decisions = Vec::new();
    let sweep = rig.exports.update("a", |op| {
        decisions.push((op.state(), op.sweep("sweeper")?));
        block_on(claim.complete(&rig.exports, "done".into())).map(drop)
    });
    assert_eq!(sweep.await.unwrap().changes().count(), 0);
    assert_eq!(decisions, [(Running, true), (Completed, false)]);
    assert_eq!(rig.hooked(), ["a accepted", "a running", "a completed"]);
    assert_eq!(states(&rig.exports, "a").await, [Accepted, Running, Completed]);
}

async fn versions_are_compared_and_not_states(rig: Rig) {
    rig.running("a").await;
    let mut early = rig.get("a").await;
    rig.exports.update("a", |op| op.retry("scheduler")).await.unwrap();
    rig.exports.update("a", |op| op.start("worker-2")).await.unwrap();

    early.fail("too slow", "monitor").unwrap();
    assert_eq!(refusal(rig.exports.save(early).await), ErrorKind::Contended);
    assert_eq!(states(&rig.exports, "a").await, [Accepted, Running, Queued, Running]);
}

async fn a_worker_is_superseded_by_the_next_attempt(rig: Rig) {
    let (exports, first) = (&rig.exports, rig.running("a").await);
    exports.update("a", |op| op.retry("scheduler")).await.unwrap();
    let second = exports.claim("a", "worker-2").await.unwrap().into_value().claimed().unwrap();

    assert_eq!(refusal(first.complete(exports, "first".into()).await), ErrorKind::Superseded);
    assert_eq!(refusal(first.heartbeat(exports).await), ErrorKind::Superseded);
    second.complete(exports, "second".into()).await.unwrap();
    assert_eq!(refusal(first.fail(exports, "late").await), ErrorKind::Superseded);
    assert_eq!(rig.get("a").await.output().unwrap().unwrap(), "second");
}

fn at_once<T: Send>(threads: usize, work: impl AsyncFn() -> T + Sync) -> Vec<T> {
    let barrier = Barrier::new(threads);
    let run = || {
        barrier.wait();
        block_on(work())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

async fn a_message_delivered_twice_at_once_is_claimed_once(rig: Rig) {
    for id in (0..40).map(|n| format!("op-{n}")) {
        let answers = at_once(2, async || {
            let created = rig.exports.create(&id, &JOB, "api").await.unwrap().into_value();
            (created, rig.exports.claim(&id, "worker-1").await.unwrap().into_value())
        });
        assert_eq!(answers.iter().filter(|(created, _)| *created == Created::New).count(), 1);
        assert!(matches!(
            (&answers[0].1, &answers[1].1),
            (ClaimOutcome::Claimed(_), ClaimOutcome::Busy)
                | (ClaimOutcome::Busy, ClaimOutcome::Claimed(_))
        ));
        assert_eq!(states(&rig.exports, &id).await, [Accepted, Running]);
    }
}

async fn racing_threads_lose_no_update(rig: Rig) {
    let claim = rig.running("a").await;
    at_once(4, async || {
        for _ in 0..50 {
            claim.update(&rig.exports, |op| op.spend(1, "worker-1")).await.unwrap();
        }
    });
    let op = rig.exports.get_with_history("a").await.unwrap();
    assert_eq!((op.spent(), op.history().count()), (200, 202));
}

async fn a_report_that_loses_to_a_creation_is_still_applied(rig: Rig) {
    let rival = |_| {
        block_on(rig.create("a"));
        Export { rows: 0 }
    };
    let report = Report::new(Running, "webhook");
    let batch =
        rig.exports.update_or_create_many(&["a"], rival, |_, op| op.observe(&report), "webhook");
    assert!(batch.await.into_results().remove(0).unwrap().is_applied());
    assert_eq!(rig.get("a").await.job().unwrap(), JOB);
    assert_eq!(rig.hooked(), ["a accepted", "a running"]);
}

async fn contention_is_bounded(rig: Rig) {
    rig.create("a").await;
    for (limit, expected) in [(5, 5), (0, 1)] {
        let (patient, mut tries) = (rig.exports.clone().with_max_tries(limit), 0);
        let always_beaten = patient.update("a", |op| {
            tries += 1;
            block_on(rig.exports.update("a", |op| op.annotate("first", "rival")))?;
            op.enqueue("api")
        });
        assert_eq!(refusal(always_beaten.await), ErrorKind::Contended);
        assert_eq!((tries, rig.get("a").await.state()), (expected, Accepted));
    }
}
