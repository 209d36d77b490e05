//! Commands and reports mixed at random, and what must hold after every one.

use std::collections::BTreeSet;

use fastrand::Rng;
use lifecycle_core::{
    Action, By, Decision, Entry, Error, Finding, Lifecycle, MemoryStore, Operation, Outcome, Pause,
    Report, Standard, State, States, Tracker, block_on,
    markers::{AnyState, WithHistory, WithoutHistory},
};

use crate::{own::Order, support::*};

const RUNS: u64 = 150;
const STEPS: u64 = 40;

/// Does one thing that the generator chooses. The same generator makes it choose the same again.
type Act<J, H> =
    fn(&mut Operation<J, AnyState, H>, &mut Rng, By<'static>) -> Result<Outcome, Error>;

fn maybe<T>(rng: &mut Rng, value: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    rng.bool().then(|| value(rng))
}

fn any_state<S: States>(rng: &mut Rng) -> S {
    rng.choice(S::all().collect::<Vec<_>>()).unwrap()
}

/// Time mostly goes on, but the clock is often set back.
fn any_by(rng: &mut Rng, step: u64) -> By<'static> {
    let by = by(["api", "worker-1", "worker-2"][rng.usize(..3)]).at(at(step * 5 + rng.u64(..30)));
    if rng.u8(..4) == 0 { by.event(rng.u8(..12).to_string()) } else { by }
}

fn any_report<J: Lifecycle>(rng: &mut Rng, by: By<'static>, attempt: u32) -> Report<'static, J> {
    Report::new(any_state(rng), by)
        .attempt(maybe(rng, |rng| rng.u32(attempt - 1..=attempt + 1)))
        .sequence(maybe(rng, |rng| rng.u64(..20)))
        .source_time(maybe(rng, |rng| at(rng.u64(..100_000))))
        .source(["", "poller"][rng.usize(..2)])
}

fn act_on_standard<J: Standard<Output = String, Checkpoint = u32>, H>(
    op: &mut Operation<J, AnyState, H>,
    rng: &mut Rng,
    by: By<'static>,
) -> Result<Outcome, Error> {
    let findings = [
        Finding::Completed(None),
        Finding::Failed("lost".into()),
        Finding::Canceled,
        Finding::Running,
        Finding::NeverRan,
        Finding::Interrupted,
        Finding::CannotTell,
    ];
    match (rng.u8(..36), op.pending_pause().map(|pause| pause.id())) {
        (0..2, _) => op.enqueue(by),
        (2..5, _) => op.start(by),
        (5, _) => op.complete("orders.csv".into(), by),
        (6..8, _) => op.fail("the disk is full", by),
        (8..10, _) => op.retry(by),
        (10, _) => op.restart(by),
        (11, _) => op.request_cancel(by).map(|_| DONE),
        (12, _) if rng.bool() => op.cancel(by).map(|_| DONE),
        (12, _) => op.reject("no such dataset", by),
        (13..15, _) => op.pause(Pause::approval().deadline(at(rng.u64(..200))), by),
        (15, Some(pause)) => op.decide(Decision::approve(pause), by),
        (16, Some(pause)) if rng.bool() => op.decide(Decision::refuse(pause), by),
        (16, Some(pause)) => op.expire(pause, by),
        (17, _) => op.mark_unknown(by),
        (18..20, _) => op.reconcile(rng.choice(findings).unwrap(), by),
        (20, _) => op.checkpoint(&rng.u32(..), by),
        (21, _) => op.heartbeat(by),
        (22, _) => op.link("batch", rng.u8(..3).to_string(), by),
        (23, _) => op.sweep(by).map(|_| DONE),
        (24, _) => op.claim(by).map(|_| DONE),
        (25..28, _) if op.is_final() => op.amend(any_state(rng), "a correction", by),
        _ => {
            let report = any_report::<J>(rng, by, op.attempt());
            match report.state() {
                State::Completed if rng.bool() => op.observe(report.output(&"late.csv".into())),
                State::Failed if rng.bool() => op.observe(report.reason("timed out")),
                _ => op.observe(report),
            }
        }
    }
}

fn act_on_own<H>(
    op: &mut Operation<Order, AnyState, H>,
    rng: &mut Rng,
    by: By<'static>,
) -> Result<Outcome, Error> {
    match rng.u8(..12) {
        0..5 => op.move_to(any_state(rng), by),
        5 => op.annotate("told the user", by),
        6 => op.amend(any_state(rng), "a correction", by),
        _ => op.observe(any_report(rng, by, op.attempt())),
    }
}

/// Runs random steps on four copies of an operation, which must never disagree: one left in memory,
/// one that goes through bytes, one that is also capped, and one in a store.
fn check<J: Lifecycle + Default>(
    (act, act_in_store): (Act<J, WithHistory>, Act<J, WithoutHistory>),
    also_holds: fn(&Operation<J>, &Operation<J>),
) -> BTreeSet<&'static str> {
    let mut outcomes = BTreeSet::new();
    for seed in 0..RUNS {
        let mut rng = Rng::with_seed(seed);
        let mut op = accepted::<J>();
        let (mut packed, mut capped) = (op.clone(), op.clone());
        // Nothing is in its future, or it would note that in the stored operation.
        let tracker = Tracker::new(MemoryStore::default())
            .with_clock(lifecycle_core::ManualClock::new(lifecycle_core::Timestamp::MAX));
        block_on(tracker.insert(op.clone())).unwrap();

        for step in 0..STEPS {
            let (by, choice, before) = (any_by(&mut rng, step), rng.u64(..), op.clone());
            let act = |op: &mut _| {
                act(op, &mut Rng::with_seed(choice), by.clone()).map_err(|error| error.kind())
            };
            let result = act(&mut op);
            capped.cap_history(rng.u64(..3));
            for copy in [&mut packed, &mut capped] {
                *copy = Operation::from_bytes(&bytes(copy)).unwrap();
                assert_eq!(act(copy), result, "seed {seed}, step {step}");
            }
            let stored =
                block_on(tracker.update("op-1", |op| {
                    act_in_store(op, &mut Rng::with_seed(choice), by.clone())
                }));
            let stored = stored.map(|written| written.into_value()).map_err(|error| error.kind());
            assert_eq!(stored, result, "seed {seed}, step {step}");
            assert!(bytes(&packed) == bytes(&op), "seed {seed}, step {step}");

            if !matches!(
                result,
                Ok(Outcome::Applied(_) | Outcome::Confirmed(_) | Outcome::Conflict(_))
            ) {
                assert!(bytes(&op) == bytes(&before), "seed {seed}, step {step}: {result:?}");
            }
            if before.is_final() && !wrote(&before, &op, Action::Amend) {
                let position = |op: &Operation<J>| (op.state().name(), op.attempt(), op.is_final());
                assert_eq!(position(&op), position(&before), "seed {seed}, step {step}");
            }
            also_holds(&before, &op);
            outcomes.extend(result.map(Outcome::name));
        }
        assert_is_a_chain(&op);
        assert!(bytes(&block_on(tracker.get_with_history("op-1")).unwrap()) == bytes(&op));
        assert!(capped.history().eq(op.history().skip(capped.dropped_entries() as usize)));
    }
    outcomes
}

fn wrote<J: Lifecycle>(before: &Operation<J>, after: &Operation<J>, action: Action) -> bool {
    after.history().skip(before.entry_count() as usize).any(|entry| entry.action() == action)
}

fn assert_is_a_chain<J: Lifecycle>(op: &Operation<J>) {
    let history: Vec<Entry<J::State>> = op.history().collect();
    for (last, entry) in history.iter().zip(&history[1..]) {
        assert_eq!(entry.number(), last.number() + 1);
        assert_eq!(entry.previous_state().map(|state| state.name()), Some(last.state().name()));
        assert!(entry.at() >= last.at() && entry.attempt() >= last.attempt(), "{history:#?}");
    }
    let moved = history.iter().rfind(|entry| entry.is_move()).unwrap();
    assert_eq!((moved.state().name(), moved.attempt()), (op.state().name(), op.attempt()));
    assert_eq!((moved.actor(), moved.at()), (op.actor(), op.changed_at()));
}

fn pauses_and_cancel_requests_hold<J: Standard>(before: &Operation<J>, after: &Operation<J>) {
    use State::*;
    let any_of = |actions: &[Action]| actions.iter().any(|action| wrote(before, after, *action));
    if before.pending_pause().is_some() && !any_of(&[Action::Decide, Action::Expire, Action::Amend])
    {
        assert!(
            matches!(after.state(), AwaitingApproval | Unknown | Failed | Canceled),
            "{after:?}"
        );
    }
    if before.cancel_request().is_some() && !any_of(&[Action::Amend]) {
        assert!(matches!(after.state(), Running | Unknown) || after.is_final(), "{after:?}");
        assert_eq!(after.cancel_request(), before.cancel_request());
    }
}

fn check_standard<J: Standard<Output = String, Checkpoint = u32> + Default>() {
    let outcomes = check::<J>((act_on_standard, act_on_standard), pauses_and_cancel_requests_hold);
    assert_eq!(outcomes, ["applied", "confirmed", "conflict", "duplicate", "stale"].into());
}

#[test]
fn on_the_standard_lifecycle() {
    check_standard::<Export>();
}

#[test]
fn with_speculative_attempts() {
    check_standard::<Race>();
}

#[test]
fn with_few_retries_or_none() {
    check_standard::<TwoRetries>();
    check_standard::<OneShot>();
}

#[test]
fn on_an_own_machine() {
    assert_eq!(check::<Order>((act_on_own, act_on_own), |_, _| {}).len(), 6);
}
