//! Effects through a tracker: one call that commits the intent, acts and records the result.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
};

use lifecycle_core::{
    Action, By, Claim, EffectError, EffectOutcome, EffectState, Error, ErrorKind, Finding,
    MemoryStore, Search,
    State::{Completed, Running},
    StoreFault, Tracker, block_on,
};
use lifecycle_sqlite::{SqliteTransaction, rusqlite::Connection};

use super::{PAY, RELEASE, Reply, probe_finds, receipt, states, timeout};
use crate::{
    jobs::{APPLIED, OVERTAKEN, Payout, SILENCE},
    place::{ID, Place, Stored},
    watched::Watched,
};

scenarios!(stored: [
    the_intent_is_stored_before_the_call_and_the_result_after,
    a_death_after_the_call_sends_it_once_in_all,
    an_error_is_in_doubt_unless_it_is_certain,
    a_slow_worker_records_its_result_from_unknown,
    a_call_that_times_out_after_it_was_reconciled_gets_the_result,
    a_superseded_worker_does_not_call,
    an_uncertain_intent_is_not_acted_on,
    an_uncertain_result_is_not_acted_on_again,
    a_worker_superseded_during_the_call_still_leaves_its_result,
    an_effect_in_doubt_is_listed_and_not_purged,
    a_clean_up_runs_once_and_only_after_the_ending,
    a_late_failure_does_not_speak_for_a_later_run,
    a_probe_is_asked_only_of_an_effect_in_doubt,
    a_finding_about_an_earlier_run_is_dropped,
    a_finding_of_nothing_is_dropped_if_the_worker_stirred,
    a_move_or_an_answer_alone_drops_a_finding_of_nothing_and_no_other,
]);

fn pay(
    place: &Stored,
    claim: &Claim<Payout>,
    call: impl FnOnce() -> Reply,
) -> Result<String, Error> {
    block_on(claim.effect(&place.tracker(), &PAY, &10, async |_| call()))
}

fn release(place: &Stored, call: impl FnOnce() -> Reply) -> Result<String, Error> {
    let by = By::new("janitor").event("release-1");
    block_on(place.tracker::<Payout>().clean_up(ID, &RELEASE, &10, async |_| call(), by))
}

fn never() -> Reply {
    panic!("the provider was called")
}

/// Unwinds without a panic's message.
fn die() -> Reply {
    panic::resume_unwind(Box::new(()))
}

fn dies(worker: impl FnOnce() -> Result<String, Error>) {
    assert!(panic::catch_unwind(AssertUnwindSafe(worker)).is_err());
}

fn the_intent_is_stored_before_the_call_and_the_result_after(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    let result = block_on(claim.effect(&place.tracker(), &PAY, &10, async |key| {
        assert_eq!(key, case.get().idempotency_key("pay"));
        assert_eq!(states(&case), [EffectState::Begun]);
        receipt()
    }));
    assert_eq!((result.unwrap().as_str(), case.last_entry().actor()), ("receipt", "worker-1"));
    assert_eq!(case.actions()[2..], [Action::BeginEffect, Action::FinishEffect]);
    assert_eq!(case.unchanged_by(|| pay(place, &claim, never)).unwrap(), "receipt");
}

fn a_death_after_the_call_sends_it_once_in_all(place: &Stored) {
    let ((case, first), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    let calls = Cell::new(0);
    let provider = || {
        calls.update(|calls| calls + 1);
        receipt()
    };
    dies(|| pay(place, &first, || provider().and_then(|_| die())));
    case.falls_due_in(SILENCE);
    assert_eq!(states(&case), [EffectState::InDoubt]);

    case.run(|op, by| op.reconcile(Finding::Interrupted, by));
    case.run(|op, by| op.expedite(by));
    let second = case.claim("worker-2");
    assert_eq!(pay(place, &second, provider).unwrap_err().kind(), ErrorKind::EffectInDoubt);

    let probe = async |key| {
        assert_eq!(key, case.get().idempotency_key("pay"));
        Ok(EffectOutcome::Succeeded("receipt".to_owned()))
    };
    let reconciled = block_on(payouts.reconcile_effect(ID, &PAY, probe, "recovery")).unwrap();
    assert_eq!(reconciled.into_value(), APPLIED);
    assert_eq!(case.last_entry().action(), Action::ReconcileEffect);
    block_on(second.complete(&payouts, pay(place, &second, provider).unwrap())).unwrap();
    assert_eq!((case.stands(), calls.get()), ((Completed, 2), 1));
}

fn an_error_is_in_doubt_unless_it_is_certain(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    let error = pay(place, &claim, || Err(EffectError::did_not_happen("declined"))).unwrap_err();
    assert_eq!((error.kind(), states(&case)[0]), (ErrorKind::EffectFailed, EffectState::Failed));
    assert_eq!(error.to_string(), "effect \"pay\" did not happen: declined");

    let error = pay(place, &claim, timeout).unwrap_err();
    assert_eq!((error.kind(), states(&case)[0]), (ErrorKind::EffectInDoubt, EffectState::InDoubt));
    assert_eq!(error.to_string(), "effect \"pay\" may or may not have happened: timed out");
    assert_eq!(pay(place, &claim, never).unwrap_err().kind(), ErrorKind::EffectInDoubt);
}

fn a_slow_worker_records_its_result_from_unknown(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    let slow = || {
        case.falls_due_in(SILENCE);
        receipt()
    };
    assert_eq!(pay(place, &claim, slow).unwrap(), "receipt");
    assert_eq!((case.stands(), states(&case)[0]), ((Running, 1), EffectState::Succeeded));
}

fn a_call_that_times_out_after_it_was_reconciled_gets_the_result(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    let slow = || {
        case.falls_due_in(SILENCE);
        let found = EffectOutcome::Succeeded("receipt".to_owned());
        case.run(|op, by| op.reconcile_effect(&PAY, &found, by));
        timeout()
    };
    assert_eq!(pay(place, &claim, slow).map_err(|error| error.kind()).as_deref(), Ok("receipt"));
}

fn a_superseded_worker_does_not_call(place: &Stored) {
    let (case, first) = place.claimed(Payout);
    case.run(|op, by| op.retry(by));
    case.claim("worker-2");
    let refusal = case.unchanged_by(|| pay(place, &first, never)).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Superseded);
}

/// Pays through a store that loses its answer to one commit.
fn pay_uncertainly(
    place: &Stored,
    claim: &Claim<Payout>,
    commit: usize,
    call: fn() -> Reply,
) -> Result<String, ErrorKind> {
    let store = Watched::new(place.store.clone()).uncertain_of(commit);
    let payouts = Tracker::new(store).with_clock(place.clock().clone());
    block_on(claim.effect(&payouts, &PAY, &10, async |_| call())).map_err(|error| error.kind())
}

fn an_uncertain_intent_is_not_acted_on(place: &Stored) {
    let (_, claim) = place.claimed(Payout);
    let lost = ErrorKind::MaybeCommitted(StoreFault::Disconnected);
    assert_eq!(pay_uncertainly(place, &claim, 0, never), Err(lost));
    assert_eq!(pay(place, &claim, never).unwrap_err().kind(), ErrorKind::EffectInDoubt);
}

fn an_uncertain_result_is_not_acted_on_again(place: &Stored) {
    let (_, claim) = place.claimed(Payout);
    assert_eq!(pay_uncertainly(place, &claim, 1, receipt).unwrap(), "receipt");
    assert_eq!(pay(place, &claim, never).unwrap(), "receipt");
}

fn a_worker_superseded_during_the_call_still_leaves_its_result(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    let interrupted = || {
        case.run(|op, by| op.cancel(by));
        receipt()
    };
    assert_eq!(pay(place, &claim, interrupted).unwrap_err().kind(), ErrorKind::Superseded);
    assert_eq!(case.get().effect_result(&PAY).unwrap().as_deref(), Some("receipt"));
    assert_eq!(states(&case), [EffectState::Succeeded]);
}

fn an_effect_in_doubt_is_listed_and_not_purged(place: &Stored) {
    let ((case, claim), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    let unsettled =
        || block_on(payouts.count_by_state(&Search::oldest().unsettled_effects())).unwrap().total();
    pay(place, &claim, timeout).unwrap_err();
    case.run(|op, by| op.cancel(by));
    assert_eq!((unsettled(), block_on(payouts.purge(ID)).is_ok()), (1, false));
    case.run(|op, by| op.reconcile_effect(&PAY, &EffectOutcome::Failed, by));
    assert_eq!((unsettled(), block_on(payouts.purge(ID)).is_ok()), (0, true));
}

fn a_clean_up_runs_once_and_only_after_the_ending(place: &Stored) {
    let (case, _) = place.claimed(Payout);
    let early = case.unchanged_by(|| release(place, never)).unwrap_err();
    assert_eq!(early.kind(), ErrorKind::IllegalMove);
    case.run(|op, by| op.cancel(by));
    assert_eq!(release(place, receipt).unwrap(), "receipt");
    assert_eq!(states(&case), [EffectState::Succeeded]);
    assert_eq!(release(place, never).unwrap(), "receipt");
}

fn a_late_failure_does_not_speak_for_a_later_run(place: &Stored) {
    let case = place.accepted(Payout);
    case.run(|op, by| op.cancel(by));
    let overtaken = || {
        case.run(|op, by| op.reconcile_effect(&RELEASE, &EffectOutcome::Failed, by));
        release(place, timeout).unwrap_err();
        Err(EffectError::did_not_happen("declined"))
    };
    assert_eq!(release(place, overtaken).unwrap_err().kind(), ErrorKind::EffectInDoubt);
    assert_eq!(release(place, never).unwrap_err().kind(), ErrorKind::EffectInDoubt);
}

fn a_probe_is_asked_only_of_an_effect_in_doubt(place: &Stored) {
    let ((case, claim), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    let reconcile = || {
        let probed =
            payouts.reconcile_effect(ID, &PAY, async |_| Err("no route".into()), "recovery");
        let outcome = case.unchanged_by(|| block_on(probed));
        outcome.map(|written| written.into_value()).map_err(|error| error.kind())
    };
    assert_eq!(reconcile(), Ok(OVERTAKEN));
    dies(|| pay(place, &claim, die));
    assert_eq!(reconcile(), Ok(OVERTAKEN));
    case.run(|op, by| op.mark_unknown(by));
    assert_eq!(reconcile(), Err(ErrorKind::Probe));
}

fn a_finding_about_an_earlier_run_is_dropped(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    pay(place, &claim, timeout).unwrap_err();
    let meanwhile = || {
        case.run(|op, by| op.reconcile_effect(&PAY, &EffectOutcome::Failed, by));
        pay(place, &claim, timeout).unwrap_err();
    };
    let outcome = probe_finds(place, &PAY, EffectOutcome::Failed, meanwhile);
    assert_eq!((outcome, states(&case)[0]), (OVERTAKEN, EffectState::InDoubt));
}

fn a_finding_of_nothing_is_dropped_if_the_worker_stirred(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    dies(|| pay(place, &claim, die));
    case.falls_due_in(SILENCE);
    let meanwhile = || {
        let timed_out = EffectOutcome::InDoubt;
        case.run(|op, by| op.with_claim(&claim, |op| op.finish_effect(&PAY, &timed_out, by)));
    };
    let outcome = probe_finds(place, &PAY, EffectOutcome::Failed, meanwhile);
    assert_eq!(outcome, OVERTAKEN);
    assert_eq!(pay(place, &claim, never).unwrap_err().kind(), ErrorKind::EffectInDoubt);
}

fn a_move_or_an_answer_alone_drops_a_finding_of_nothing_and_no_other(place: &Stored) {
    let (case, claim) = place.claimed(Payout);
    dies(|| pay(place, &claim, die));
    case.falls_due_in(SILENCE);
    let moves = || {
        case.run(|op, by| op.reconcile(Finding::Running, by));
        case.run(|op, by| op.mark_unknown(by));
    };
    let answers = || {
        case.run(|op, by| op.finish_effect(&PAY, &EffectOutcome::InDoubt, by));
    };
    assert_eq!(probe_finds(place, &PAY, EffectOutcome::Failed, moves), OVERTAKEN);
    assert_eq!(probe_finds(place, &PAY, EffectOutcome::Failed, answers), OVERTAKEN);
    assert_eq!(
        probe_finds(place, &PAY, EffectOutcome::Succeeded("receipt".to_owned()), moves),
        APPLIED
    );
}

#[test]
fn an_effect_is_refused_inside_a_transaction() {
    let mut connection = Connection::open_in_memory().unwrap();
    lifecycle_sqlite::migrate(&connection).unwrap();
    let transaction = connection.transaction().unwrap();
    let payouts = Tracker::new(SqliteTransaction::new(&transaction).unwrap());
    block_on(payouts.create(ID, &Payout, "api")).unwrap();
    let claim = block_on(payouts.claim(ID, "worker-1")).unwrap().into_value().claimed().unwrap();

    let refusal = block_on(claim.effect(&payouts, &PAY, &10, async |_| never())).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidInput);
    assert_eq!(block_on(payouts.get(ID)).unwrap().effects(), []);
}

#[tokio::test]
async fn a_worker_and_its_recovery_can_be_spawned() {
    let payouts = Tracker::new(MemoryStore::default());
    let task = tokio::spawn(async move {
        payouts.create(ID, &Payout, "api").await?;
        let claim = payouts.claim(ID, "worker-1").await?.into_value().claimed().unwrap();
        claim.effect(&payouts, &PAY, &10, async |_| timeout()).await.unwrap_err();
        claim.update(&payouts, |op| op.mark_unknown("worker-1")).await?;

        assert!(payouts.sweep("sweeper").await?.failures().is_empty());
        payouts.reconcile_effect(ID, &PAY, async |_| Ok(EffectOutcome::Failed), "recovery").await?;
        payouts.reconcile(ID, async |_| Ok(Finding::Canceled), "recovery").await?;
        payouts.clean_up(ID, &RELEASE, &10, async |_| receipt(), "janitor").await
    });
    assert_eq!(task.await.unwrap().unwrap(), "receipt");
}
