//! Hooks and the outbox.

use std::sync::mpsc;

use lifecycle_core::{ErrorKind, Report, State::*, StoreFault, Tracker, block_on};

use crate::{meddler::Fault, rig::*};

on_each_store!(
    only_moves_are_announced,
    a_hook_runs_after_the_commit_and_may_use_the_store,
    the_outbox_is_opt_in,
    a_failing_receiver_holds_up_only_its_own_operation,
    a_move_that_commits_behind_the_reader_is_still_delivered,
    a_lost_acknowledgement_means_a_repeat,
);

async fn only_moves_are_announced(rig: Rig) {
    let (exports, claim) = (&rig.exports, rig.running("a").await);
    rig.clock.advance(MINUTE / 2);
    claim.heartbeat(exports).await.unwrap();
    claim.checkpoint(exports, &1).await.unwrap();
    let written = claim.complete(exports, "done".into()).await.unwrap();
    exports.publish(&written);
    for state in [Running, Completed, Failed] {
        exports.observe("a", Report::new(state, "webhook")).await.unwrap();
    }
    exports.update("a", |op| op.annotate("told the user", "api")).await.unwrap();

    let moves = ["a accepted", "a running", "a completed"];
    assert_eq!(rig.hooked(), moves);
    assert_eq!(delivered(exports).await, moves);
    assert!(delivered(exports).await.is_empty());
}

async fn a_hook_runs_after_the_commit_and_may_use_the_store(rig: Rig) {
    let (reader, (sender, seen)) = (rig.exports.clone(), mpsc::channel());
    let exports = rig.exports.clone().with_hook(move |op, entry| {
        let stored = block_on(reader.get(op.id())).unwrap();
        sender.send((entry.state(), stored.state())).unwrap();
    });
    exports.observe_or_create("a", &JOB, Report::new(Running, "webhook")).await.unwrap();
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), [(Accepted, Running), (Running, Running)]);
    assert!(rig.hooked().is_empty(), "the later hook replaces the earlier");
}

async fn the_outbox_is_opt_in(rig: Rig) {
    Tracker::new(rig.store.clone())
        .create("a", &crate::key_value::Unannounced, "api")
        .await
        .unwrap();
    assert!(delivered(&rig.exports).await.is_empty());
}

async fn a_failing_receiver_holds_up_only_its_own_operation(rig: Rig) {
    rig.create("a").await;
    rig.create("b").await;
    rig.create("c").await;
    // More moves than fit in one page of the outbox.
    let churn = rig.exports.update("b", |op| {
        (0..200).try_for_each(|_| op.start("worker-1").and_then(|_| op.retry("worker-1")).map(drop))
    });
    churn.await.unwrap();

    let mut offered = Vec::new();
    let tally = rig.exports.deliver(|id, entry| {
        offered.push(format!("{id} {}", entry.number()));
        async move { if entry.number() == 2 { Err("503".into()) } else { Ok(()) } }
    });
    let tally = tally.await.unwrap();
    offered.sort();
    assert_eq!(offered, ["a 1", "b 1", "b 2", "c 1"]);
    let [(id, error)] = tally.failures() else { panic!("{tally:?}") };
    assert_eq!((tally.done(), id.as_str(), error.kind()), (3, "b", ErrorKind::Undelivered));
    assert!(error.to_string().contains("503"));

    rig.clock.advance(std::time::Duration::from_secs(1));
    let mut numbers = Vec::new();
    let rest = rig.exports.deliver(|_, entry| {
        numbers.push(entry.number());
        async { Ok(()) }
    });
    assert!(rest.await.unwrap().failures().is_empty());
    assert!(numbers.into_iter().eq(2..=401));
}

async fn a_move_that_commits_behind_the_reader_is_still_delivered(rig: Rig) {
    rig.create("a").await;
    delivered(&rig.exports).await;
    let mut slow = rig.get("a").await;
    slow.enqueue("api").unwrap();

    rig.create("b").await;
    assert_eq!(delivered(&rig.exports).await, ["b accepted"]);
    rig.exports.save(slow).await.unwrap();
    assert_eq!(delivered(&rig.exports).await, ["a queued"]);
}

async fn a_lost_acknowledgement_means_a_repeat(rig: Rig) {
    rig.running("a").await;
    rig.store.fail([Some(Fault::Refused)]);
    let mut sent = 0;
    let cut_short = rig.exports.deliver(|_, _| {
        sent += 1;
        async { Ok(()) }
    });
    assert_eq!(refusal(cut_short.await), ErrorKind::Store(StoreFault::Full));
    assert_eq!(sent, 2);
    // Its lease has to run out.
    rig.clock.advance(std::time::Duration::from_secs(60));
    assert_eq!(delivered(&rig.exports).await, ["a accepted", "a running"]);
}

#[test]
fn a_second_host_with_a_plain_tracker_announces_its_moves_too() {
    let rig = Rig::memory();
    let other_host = Tracker::new(rig.store.clone());
    lifecycle_core::block_on(async {
        other_host.create("a", &JOB, "api").await.unwrap();
        rig.create("b").await;
        assert_eq!(delivered(&rig.exports).await, ["a accepted", "b accepted"]);
    });
}
