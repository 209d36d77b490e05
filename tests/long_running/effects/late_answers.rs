//! An effect has happened, whatever became of its worker or its result.

use std::{
    collections::HashSet,
    future::pending,
    pin::pin,
    task::{Context, Waker},
};

use lifecycle_core::{
    Effect, EffectError, EffectOutcome, EffectState, ErrorKind, block_on, limits::MAX_VALUE,
};

use super::{PAY, Reply, probe_finds, receipt, states, timeout};
use crate::{
    jobs::{APPLIED, OVERTAKEN, Payout, SECOND, SILENCE},
    place::{Place, Stored},
};

scenarios!(
    anywhere: [
        a_result_that_would_not_read_back_is_still_a_success,
        equal_hash_sets_are_the_same_arguments,
    ],
    stored: [
        a_former_workers_result_serves_the_next_and_is_no_sign_of_life,
        a_former_workers_failure_or_doubt_is_kept,
        a_worker_reconciles_the_call_that_it_stopped_waiting_for,
        a_result_that_is_too_large_is_still_a_success,
    ],
);

fn a_former_workers_result_serves_the_next_and_is_no_sign_of_life(place: &Stored) {
    let ((case, first), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    let mut second = None;
    let paid = block_on(first.effect(&payouts, &PAY, &1, async |_| {
        case.run(|op, by| op.retry(by));
        second = Some(case.claim("worker-2"));
        place.advance(10 * SECOND);
        receipt()
    }));
    assert_eq!(paid.unwrap_err().kind(), ErrorKind::Superseded);
    let again = async |_| -> Reply { panic!("it was paid twice") };
    assert_eq!(block_on(second.unwrap().effect(&payouts, &PAY, &1, again)).unwrap(), "receipt");
    case.falls_due_in(SILENCE - 10 * SECOND);
}

fn a_former_workers_failure_or_doubt_is_kept(place: &Stored) {
    let (case, payouts) = (place.accepted(Payout), place.tracker::<Payout>());
    let refusal = Err(EffectError::did_not_happen("refused"));
    for (reply, state) in [(refusal, EffectState::Failed), (timeout(), EffectState::InDoubt)] {
        let claim = case.claim("worker");
        let paid = block_on(claim.effect(&payouts, &PAY, &1, async |_| {
            case.run(|op, by| op.retry(by));
            reply
        }));
        assert_eq!(paid.unwrap_err().kind(), ErrorKind::Superseded);
        assert_eq!((states(&case), case.last_entry().effect_state()), (vec![state], Some(state)));
    }
}

fn a_worker_reconciles_the_call_that_it_stopped_waiting_for(place: &Stored) {
    let ((case, claim), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    {
        let mut call = pin!(claim.effect(&payouts, &PAY, &1, async |_| pending::<Reply>().await));
        while case.get().effects().is_empty() {
            assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }
    }
    let pay = || block_on(claim.effect(&payouts, &PAY, &1, async |_| receipt()));
    assert!(pay().unwrap_err().to_string().contains("Claim::reconcile_effect"));
    assert_eq!(probe_finds(place, &PAY, EffectOutcome::Failed, || ()), OVERTAKEN);

    let reconcile =
        || block_on(claim.reconcile_effect(&payouts, &PAY, async |_| Ok(EffectOutcome::Failed)));
    assert_eq!(reconcile().unwrap().into_value(), APPLIED);
    assert_eq!(pay().unwrap(), "receipt");
    case.run(|op, by| op.retry(by));
    assert_eq!(reconcile().unwrap_err().kind(), ErrorKind::Superseded);
}

fn a_result_that_is_too_large_is_still_a_success(place: &Stored) {
    let ((case, claim), payouts) = (place.claimed(Payout), place.tracker::<Payout>());
    let pay = || block_on(claim.effect(&payouts, &PAY, &1, async |_| Ok("x".repeat(MAX_VALUE))));
    assert_eq!(pay().unwrap().len(), MAX_VALUE);
    for error in [pay().unwrap_err(), case.get().effect_result(&PAY).unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.to_string().contains("succeeded, but its result was too large"), "{error}");
    }
    case.run(|op, by| op.retry(by));
    block_on(case.claim("worker-2").complete(&payouts, "done".into())).unwrap();
}

fn a_result_that_would_not_read_back_is_still_a_success(place: &impl Place) {
    #[derive(Debug, serde::Serialize, serde::Deserialize)]
    struct WriteOnly(#[serde(deserialize_with = "refuse")] u8);
    fn refuse<'de, D: serde::Deserializer<'de>>(_: D) -> Result<u8, D::Error> {
        Err(serde::de::Error::custom("it cannot be read"))
    }

    let ((case, _), call) = (place.claimed(Payout), Effect::new("call"));
    let _ = case.run(|op, by| op.begin_effect(&call, &(), by));
    case.run(|op, by| op.finish_effect(&call, &EffectOutcome::Succeeded(WriteOnly(1)), by));
    assert_eq!(states(&case), [EffectState::Succeeded]);
    case.refuses(ErrorKind::Unencodable, |op, by| op.begin_effect(&call, &(), by));
}

fn equal_hash_sets_are_the_same_arguments(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let recipients = |count| (0..count).collect::<HashSet<u32>>();
    let _ = case.run(|op, by| op.begin_effect(&PAY, &recipients(64), by));
    case.run(|op, by| op.finish_effect(&PAY, &EffectOutcome::Succeeded("sent".into()), by));
    let again = case.run(|op, by| op.begin_effect(&PAY, &recipients(64), by));
    assert_eq!(again, lifecycle_core::Intent::Done("sent".into()));
    case.refuses(ErrorKind::EffectChanged, |op, by| op.begin_effect(&PAY, &recipients(63), by));
}

#[test]
fn a_key_has_a_form_of_32_characters() {
    let key =
        lifecycle_core::Lifecycle::accept(&Payout, "op-1", "api").unwrap().idempotency_key("pay");
    assert_eq!(key.compact().len(), 32);
    assert!(key.compact().chars().eq(key.as_str().chars().filter(char::is_ascii_hexdigit)));
}
