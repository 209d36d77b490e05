//! A store that fails before or after a commit never loses or doubles a transition.

use std::{collections::BTreeSet, iter};

use fastrand::Rng;
use lifecycle_core::{
    By, ClaimOutcome, Error, ErrorKind, Outcome, Report, Snapshot, Standard,
    State::*,
    StoreFault, Tracker, block_on,
    store::{KeyValueStore, Store},
};

use crate::{
    key_value::{Cells, Compare, Unannounced},
    meddler::Fault,
    rig::*,
};

on_each_store!(
    a_refused_commit_changes_nothing,
    repeating_an_uncertain_commit_applies_it_once,
    an_uncertain_claim_is_never_handed_out_twice,
    seeded_faults_lose_and_double_nothing,
);

const UNCERTAIN: ErrorKind = ErrorKind::MaybeCommitted(StoreFault::Disconnected);

async fn a_refused_commit_changes_nothing(rig: Rig) {
    rig.create("a").await;
    rig.store.fail([Some(Fault::Refused)]);
    let refused = rig.exports.update("a", |op| op.enqueue("api")).await;
    assert_eq!(refusal(refused), ErrorKind::Store(StoreFault::Full));
    assert_eq!(states(&rig.exports, "a").await, [Accepted]);
    assert_eq!(rig.hooked(), ["a accepted"]);
}

async fn repeating_an_uncertain_commit_applies_it_once(rig: Rig) {
    for (id, fault) in [("before", Fault::DroppedBefore), ("after", Fault::DroppedAfter)] {
        let claim = rig.running(id).await;
        rig.store.fail([Some(fault)]);
        assert_eq!(refusal(claim.complete(&rig.exports, "done".into()).await), UNCERTAIN);
        let again = claim.complete(&rig.exports, "done".into()).await.unwrap().into_value();
        assert_eq!(again.name(), if id == "before" { "applied" } else { "duplicate" });
        assert_eq!(states(&rig.exports, id).await, [Accepted, Running, Completed]);
        assert_eq!(delivered(&rig.exports).await.len(), 3);
    }
}

async fn an_uncertain_claim_is_never_handed_out_twice(rig: Rig) {
    rig.create("a").await;
    rig.store.fail([Some(Fault::DroppedAfter)]);
    assert_eq!(refusal(rig.exports.claim("a", "worker-1").await), UNCERTAIN);
    let again = rig.exports.claim("a", "worker-1").await.unwrap();
    assert!(matches!(again.value(), ClaimOutcome::Busy));

    rig.clock.advance(2 * MINUTE);
    assert_eq!(rig.exports.sweep("sweeper").await.unwrap().written().len(), 1);
    assert_eq!(rig.get("a").await.state(), Unknown);
}

const SEEDS: u64 = 20;
const STEPS: usize = 8;

/// One step of a life with a retry. Commands carry an event id, which makes them safe to repeat.
fn step(
    op: &mut Snapshot<impl Standard<Output = String>>,
    number: usize,
) -> Result<Outcome, Error> {
    let by = By::new("worker-1").event(format!("step-{number}"));
    match number {
        0 => op.enqueue(by),
        1 | 5 => op.start(by),
        2 | 6 => op.spend(10, by),
        3 => op.observe(Report::new(Failed, "webhook").attempt(1)),
        4 => op.retry(by),
        _ => op.complete("done".into(), by),
    }
}

fn faults(seed: u64) -> impl Iterator<Item = Option<Fault>> + Send {
    let mut rng = Rng::with_seed(seed);
    iter::repeat_with(move || Fault::ALL.get(rng.usize(..9)).copied())
}

/// Takes three operations through every step, alone or in batches, repeating each call that fails.
/// Returns their ids, and how many calls failed.
async fn live<J: Standard<Output = String> + Default>(
    exports: &Tracker<J, impl Store>,
    seed: u64,
) -> ([String; 3], u32) {
    let ids = ["a", "b", "c"].map(|name| format!("{seed}-{name}"));
    let (mut rng, mut failures) = (Rng::with_seed(!seed), 0);
    for number in 0..STEPS {
        for batch in ids.chunks(rng.usize(1..=3)) {
            loop {
                let before = entry_counts(exports, batch).await;
                let call = exports.update_or_create_many(
                    batch,
                    |_| J::default(),
                    |_, op| step(op, number),
                    "api",
                );
                let results = call.await.into_results();
                let after = entry_counts(exports, batch).await;
                for ((result, before), after) in results.iter().zip(before).zip(after) {
                    let whole = number as u64 + 2;
                    let is_truthful = match result.as_ref().map_err(Error::kind) {
                        Ok(_) => after == whole,
                        Err(ErrorKind::Store(_)) => after == before,
                        Err(ErrorKind::MaybeCommitted(_)) => after == before || after == whole,
                        Err(_) => false,
                    };
                    assert!(
                        is_truthful,
                        "seed {seed}: {result:?}, from {before} entries to {after}"
                    );
                }
                if results.iter().all(Result::is_ok) {
                    break;
                }
                failures += 1;
            }
        }
    }
    let life = [Accepted, Queued, Running, Running, Failed, Queued, Running, Running, Completed];
    for id in &ids {
        assert_eq!(states(exports, id).await, life, "{id}");
        assert_eq!(exports.get(id).await.unwrap().spent(), 20, "{id}");
    }
    (ids, failures)
}

async fn entry_counts(exports: &Tracker<impl Standard, impl Store>, ids: &[String]) -> Vec<u64> {
    let mut counts = Vec::new();
    for id in ids {
        counts.push(match exports.get_with_history(id).await {
            Err(error) if error.kind() == ErrorKind::NotFound => 0,
            whole => whole.unwrap().entry_count(),
        });
    }
    counts
}

async fn seeded_faults_lose_and_double_nothing(rig: Rig) {
    let mut failures = 0;
    for seed in 0..SEEDS {
        rig.store.fail(faults(seed));
        let (ids, failed) = live(&rig.exports, seed).await;
        failures += failed;

        let mut received = Vec::new();
        let mut receive = |id, entry: lifecycle_core::Entry| {
            received.push((id, entry.number()));
            async { Ok(()) }
        };
        while rig.exports.deliver(&mut receive).await.is_err() {
            rig.clock.advance(std::time::Duration::from_secs(60));
        }
        // What was sent and not settled is sent again.
        let mut seen = BTreeSet::new();
        received.retain(|message| seen.insert(message.clone()));
        received.sort_by(|(one, _), (other, _)| one.cmp(other));
        let moves = ids.iter().flat_map(|id| [1, 2, 3, 5, 6, 7, 9].map(|n| (id.clone(), n)));
        assert_eq!(received, moves.collect::<Vec<_>>());

        let endings: Vec<_> =
            rig.hooked().into_iter().filter(|m| m.ends_with("completed")).collect();
        assert_eq!(endings.iter().collect::<BTreeSet<_>>().len(), endings.len(), "seed {seed}");
    }
    assert!(failures > 100, "only {failures} calls failed");
}

/// The adapter can also fail in the middle of a batch.
#[test]
fn seeded_faults_under_the_adapter_lose_and_double_nothing() {
    let exports = Tracker::<Unannounced, _>::new(KeyValueStore::new(Cells::new(Compare::Bytes)));
    let run = |seed| {
        exports.store().database().fail(faults(seed));
        block_on(live(&exports, seed)).1
    };
    assert!((0..SEEDS).map(run).sum::<u32>() > 100);
}
