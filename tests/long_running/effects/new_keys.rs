//! Effects that were declined or taken back, and run again as new actions.

use lifecycle_core::{
    Decision, Digest, Effect, EffectError, EffectOutcome, EffectState, ErrorKind, IdempotencyKey,
    Intent, Pause, State, block_on,
};

use super::{PAY, probe_finds, receipt, states, timeout};
use crate::{
    jobs::{APPLIED, HOUR, OVERTAKEN, Payout, REPEATED},
    place::{Case, Place, Stored},
};

scenarios!(
    anywhere: [
        a_declined_effect_runs_again_with_other_arguments_and_a_new_key,
        the_next_run_needs_its_own_approval,
        a_yes_from_before_the_decline_serves_no_new_key,
        a_decline_says_nothing_of_an_earlier_run_that_is_in_doubt,
        a_revoked_refund_is_paid_once_more,
        only_a_success_can_be_revoked,
    ],
    stored: [
        another_card_is_charged_once,
        a_probes_decline_yields_to_a_worker_that_stirs,
        a_late_success_under_the_old_key_is_not_the_new_runs,
    ],
);

fn begin(case: &Case<Payout, impl Place>, effect: &Effect<String>, card: u32) -> IdempotencyKey {
    match case.run(|op, by| op.begin_effect(effect, &card, by)) {
        Intent::Run(key) => key,
        done => panic!("{done:?}"),
    }
}

fn finish(case: &Case<Payout, impl Place>, outcome: EffectOutcome<String>) {
    case.run(|op, by| op.finish_effect(&PAY, &outcome, by));
}

fn a_declined_effect_runs_again_with_other_arguments_and_a_new_key(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let mut keys = vec![case.get().idempotency_key("pay")];
    assert_eq!(begin(&case, &PAY, 1), keys[0]);
    for card in [2, 2] {
        finish(&case, EffectOutcome::Declined);
        assert_eq!(case.get().status(place.now()).effects_declined(), ["pay"]);
        let key = begin(&case, &PAY, card);
        assert!(!keys.contains(&key));
        keys.push(key);
    }
    finish(&case, EffectOutcome::Failed);
    case.refuses(ErrorKind::EffectChanged, |op, by| op.begin_effect(&PAY, &3, by));
    assert_eq!(begin(&case, &PAY, 2), keys[2]);
}

fn the_next_run_needs_its_own_approval(place: &impl Place) {
    let (case, pay) = (place.accepted(Payout), PAY.clone().needs_approval());
    let digest = Digest::of(&1).unwrap();
    for outcome in [EffectOutcome::Declined, EffectOutcome::Succeeded("receipt".into())] {
        let pause = case.pause(Pause::approval().digest(digest));
        case.run(|op, by| op.decide(Decision::approve(pause).digest(digest), by));
        case.claim("worker");
        begin(&case, &pay, 1);
        finish(&case, outcome);
        if states(&case) == [EffectState::Succeeded] {
            case.run(|op, by| op.revoke_effect("pay", "returned", by));
        }
        case.refuses(ErrorKind::NotApproved, |op, by| op.begin_effect(&pay, &1, by));
    }
}

fn a_decline_says_nothing_of_an_earlier_run_that_is_in_doubt(place: &impl Place) {
    let ((case, _), pay) = (place.claimed(Payout), PAY.clone().repeatable_for(HOUR));
    let first = begin(&case, &pay, 1);
    finish(&case, EffectOutcome::InDoubt);
    begin(&case, &pay, 1);
    finish(&case, EffectOutcome::Declined);
    assert_eq!(states(&case), [EffectState::InDoubt]);
    case.refuses(ErrorKind::EffectChanged, |op, by| op.begin_effect(&pay, &2, by));
    case.run(|op, by| op.reconcile_effect(&pay, &EffectOutcome::Declined, by));
    assert_ne!(begin(&case, &pay, 2), first);
}

fn a_revoked_refund_is_paid_once_more(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let first = begin(&case, &PAY, 1);
    finish(&case, EffectOutcome::Succeeded("old".into()));
    case.run(|op, by| op.complete("old".into(), by));
    assert_eq!(case.run(|op, by| op.revoke_effect("pay", "the bank returned it", by)), APPLIED);
    let (entry, status) = (case.last_entry(), case.get().status(place.now()));
    assert_eq!(
        (entry.effect_state(), entry.note()),
        (Some(EffectState::Revoked), Some("the bank returned it"))
    );
    assert_eq!(status.sentence(), "Completed. One external action was taken back.");
    let echo = EffectOutcome::Succeeded("old".into());
    assert_eq!(
        case.unchanged_by(|| case.run(|op, by| op.reconcile_effect(&PAY, &echo, by))),
        REPEATED
    );

    case.run(|op, by| op.amend(State::Queued, "pay again", by));
    case.claim("worker-2");
    assert_ne!(begin(&case, &PAY, 1), first);
    finish(&case, EffectOutcome::Succeeded("new".into()));
    assert_eq!(case.run(|op, by| op.begin_effect(&PAY, &1, by)), Intent::Done("new".into()));
}

fn only_a_success_can_be_revoked(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let refuse =
        || case.refuses(ErrorKind::NotRevocable, |op, by| op.revoke_effect("pay", "why", by));
    assert!(refuse().ends_with("is never begun"));
    begin(&case, &PAY, 1);
    for outcome in [EffectOutcome::InDoubt, EffectOutcome::Succeeded("receipt".into())] {
        refuse();
        finish(&case, outcome);
    }
    case.refuses(ErrorKind::InvalidInput, |op, by| op.revoke_effect("pay", "", by));
    case.run(|op, by| op.revoke_effect("pay", "returned", by));
    assert!(refuse().ends_with("is revoked"));
}

fn another_card_is_charged_once(place: &Stored) {
    let ((_, claim), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    let declined = block_on(
        claim.effect(&payouts, &PAY, &1, async |_| Err(EffectError::declined("no funds"))),
    );
    assert_eq!(declined.unwrap_err().kind(), ErrorKind::EffectDeclined);
    let mut charges = 0;
    for _ in 0..2 {
        let charge = |_| {
            charges += 1;
            async { receipt() }
        };
        assert_eq!(block_on(claim.effect(&payouts, &PAY, &2, charge)).unwrap(), "receipt");
    }
    assert_eq!(charges, 1);
}

fn a_probes_decline_yields_to_a_worker_that_stirs(place: &Stored) {
    let ((case, claim), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    block_on(claim.effect(&payouts, &PAY, &1, async |_| timeout())).unwrap_err();
    case.run(|op, by| op.mark_unknown(by));
    let stir = || _ = case.through(&claim, |op, by| op.heartbeat(by));
    assert_eq!(probe_finds(place, &PAY, EffectOutcome::Declined, stir), OVERTAKEN);
    assert_eq!(probe_finds(place, &PAY, EffectOutcome::Declined, || ()), APPLIED);
}

fn a_late_success_under_the_old_key_is_not_the_new_runs(place: &Stored) {
    let ((case, claim), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    let late = block_on(claim.effect(&payouts, &PAY, &1, async |_| {
        case.run(|op, by| op.retry(by));
        case.run(|op, by| op.reconcile_effect(&PAY, &EffectOutcome::Declined, by));
        case.claim("worker-2");
        begin(&case, &PAY, 2);
        receipt()
    }));
    assert_eq!(
        (late.unwrap_err().kind(), states(&case)),
        (ErrorKind::Superseded, vec![EffectState::Begun])
    );
    assert!(case.last_entry().text().unwrap().contains("succeeded under its earlier key"));
}

fn a_yes_from_before_the_decline_serves_no_new_key(place: &impl Place) {
    let (case, pay) = (place.accepted(Payout), PAY.clone().needs_approval());
    let digest = Digest::of(&1).unwrap();
    for _ in 0..2 {
        let pause = case.pause(Pause::approval().digest(digest));
        case.run(|op, by| op.decide(Decision::approve(pause).digest(digest), by));
    }
    case.claim("worker");
    begin(&case, &pay, 1);
    finish(&case, EffectOutcome::Declined);
    case.refuses(ErrorKind::NotApproved, |op, by| op.begin_effect(&pay, &1, by));
}
