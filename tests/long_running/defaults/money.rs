//! Effects, where a wrong default pays twice or hides a payment.

use std::time::Duration;

use lifecycle_core::{
    Effect, EffectError, EffectOutcome, ErrorKind, Finding, Lifecycle, Pause, Search, Standard,
    State, Stop, block_on,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Given, deliver};
use crate::{
    jobs::{HOUR, MINUTE, Plain, SECOND, TICK},
    place::{ID, Place, Stored},
};

scenarios!(stored: [
    a_decline_that_is_passed_on_after_a_clean_up_is_final,
    nobody_finds_that_a_call_failed_while_it_may_still_land,
    each_repeat_of_a_call_has_as_long_to_land,
    what_was_given_up_on_does_not_run_again_though_it_failed,
    a_probe_that_looked_too_early_is_refused_however_late_it_answers,
    the_last_try_runs_on_once_its_payment_is_found,
    a_cancel_during_a_charge_says_that_it_stopped_and_had_charged,
    a_result_that_only_json_can_carry_is_kept,
    a_failed_callback_is_not_retried_until_its_request_can_be_made_again,
    a_failure_that_overtakes_its_callback_wait_refuses_the_next_wait,
    a_callback_that_a_cancel_request_met_is_not_waited_for_again,
    a_payment_that_is_found_after_another_attempt_spends_no_retry,
    the_default_retries_begin_again_after_each_new_payment,
    a_shutdown_after_the_clean_up_does_not_send_what_was_declined,
]);

const CHARGE: Effect<u32> = Effect::new("charge");

async fn time_out<J: Standard>(work: Given<'_, J>) -> Result<J::Output, Stop<J>> {
    Err(work.effect(&CHARGE, &(), async |_| Err("timed out".into())).await.unwrap_err().into())
}

fn a_decline_that_is_passed_on_after_a_clean_up_is_final(place: &Stored) {
    let case = place.accepted(Plain);
    let _ = deliver::<Plain>(place, async |work| {
        let no = async |_| Err(EffectError::declined("no such address"));
        let shipped = work.effect(&Effect::<()>::new("ship"), &(), no).await;
        work.effect(&Effect::new("refund").clean_up(), &(), async |_| Ok(())).await?;
        work.checkpoint(&()).await?;
        Ok(shipped?)
    });
    assert!(case.get().is_final(), "{}", case.get());
}

fn nobody_finds_that_a_call_failed_while_it_may_still_land(place: &Stored) {
    let case = place.accepted(Plain);
    // The second run has as long as the first.
    for _ in 0..2 {
        assert_eq!(deliver::<Plain>(place, time_out).state(), Some(State::Unknown));
        place.advance(5 * MINUTE - TICK);
        for denial in [EffectOutcome::Failed, EffectOutcome::Declined] {
            case.refuses(ErrorKind::NotDue, |op, by| op.reconcile_effect(&CHARGE, &denial, by));
        }
        place.advance(TICK);
        case.run(|op, by| op.reconcile_effect(&CHARGE, &EffectOutcome::Failed, by));
        case.run(|op, by| op.reconcile(Finding::Interrupted, by));
        place.advance(HOUR);
    }
}

fn each_repeat_of_a_call_has_as_long_to_land(place: &Stored) {
    const AGAIN: Effect<u32> = CHARGE.repeatable_for(Duration::from_hours(24));
    let case = place.accepted(Plain);
    for _ in 0..3 {
        place.advance(HOUR);
        let _ = deliver::<Plain>(place, async |work| {
            Err(work.effect(&AGAIN, &(), async |_| Err("503".into())).await.unwrap_err().into())
        });
    }
    let deny = EffectOutcome::Failed;
    case.refuses(ErrorKind::NotDue, |op, by| op.reconcile_effect(&AGAIN, &deny, by));
}

fn what_was_given_up_on_does_not_run_again_though_it_failed(place: &Stored) {
    let case = place.accepted(Plain);
    let _ = deliver::<Plain>(place, async |work| {
        work.effect(&CHARGE, &(), async |_| Err("timed out".into())).await.unwrap_err();
        work.give_up(&CHARGE).await?;
        Err(Stop::release())
    });
    place.advance(HOUR);
    case.run(|op, by| op.reconcile_effect(&CHARGE, &EffectOutcome::Failed, by));
    case.claim("worker-2");
    let refusal =
        case.refuses(ErrorKind::EffectInDoubt, |op, by| op.begin_effect(&CHARGE, &(), by));
    assert!(refusal.contains("given up on"), "{refusal}");
}

fn a_probe_that_looked_too_early_is_refused_however_late_it_answers(place: &Stored) {
    const QUICK: Effect<u32> = CHARGE.takes_up_to(MINUTE);
    let (_, jobs) = (place.accepted(Plain), place.tracker::<Plain>());
    let _ = deliver::<Plain>(place, time_out);
    place.advance(MINUTE - SECOND);
    let slow = async |_| {
        place.advance(2 * SECOND);
        Ok(EffectOutcome::Failed)
    };
    let probe = || block_on(jobs.reconcile_effect(ID, &QUICK, slow, "recovery"));
    assert_eq!(probe().unwrap_err().kind(), ErrorKind::NotDue);
    assert!(probe().unwrap().value().is_applied());
}

fn the_last_try_runs_on_once_its_payment_is_found(place: &Stored) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "once", max_retries = 0, output = u32)]
    struct Once;

    let case = place.accepted(Once);
    let _ = deliver::<Once>(place, time_out);
    case.refuses(ErrorKind::EffectInDoubt, |op, by| op.reconcile(Finding::Interrupted, by));
    case.run(|op, by| op.reconcile_effect(&CHARGE, &EffectOutcome::Succeeded(7), by));
    case.run(|op, by| op.reconcile(Finding::Interrupted, by));
    let _ =
        deliver::<Once>(place, async |work| Ok(work.effect(&CHARGE, &(), async |_| Ok(8)).await?));
    assert_eq!(case.get().output().unwrap(), Some(7));
}

fn a_cancel_during_a_charge_says_that_it_stopped_and_had_charged(place: &Stored) {
    let (case, jobs) = (place.accepted(Plain), place.tracker::<Plain>());
    block_on(jobs.create("uncharged", &Plain, "api")).unwrap();
    block_on(jobs.update("uncharged", |op| op.cancel("customer"))).unwrap();
    let _ = deliver::<Plain>(place, async |work| {
        let charge = async |_| {
            jobs.update(ID, |op| op.request_cancel("customer")).await?;
            Ok(1)
        };
        work.effect(&CHARGE, &(), charge).await?;
        Ok(work.effect(&Effect::new("ship"), &(), async |_| Ok(())).await?)
    });
    let status = case.get().status(place.now());
    assert_eq!(
        status.sentence(),
        "Canceled on request. The work stopped. One external action had already succeeded."
    );
    assert_eq!(status.effects_succeeded(), ["charge"]);

    let search = Search::oldest().ended_badly_after_effect();
    let found = block_on(jobs.search(&search, None, 10)).unwrap();
    assert_eq!(found.operations().iter().map(|op| op.id()).collect::<Vec<_>>(), [ID]);
    case.run(|op, by| op.revoke_effect("charge", "refunded", by));
    assert_eq!(block_on(jobs.count_by_state(&search)).unwrap().total(), 0);
}

fn a_result_that_only_json_can_carry_is_kept(place: &Stored) {
    const ASK: Effect<Value> = Effect::new("ask");
    let case = place.accepted(Plain);
    for call in [1, 2] {
        let _ = deliver::<Plain>(place, async |work| {
            work.effect(&ASK, &(), async |_| Ok(json!({ "call": call }))).await?;
            Err(Stop::release())
        });
        assert_eq!(case.get().effect_result(&ASK).unwrap(), Some(json!({ "call": 1 })));
    }
}

fn a_failed_callback_is_not_retried_until_its_request_can_be_made_again(place: &Stored) {
    let (case, mut requests) = (place.accepted(Plain), 0);
    let mut submit = || {
        deliver::<Plain>(place, async |work| {
            requests += work.effect(&CHARGE, &(), async |_| Ok(requests + 1)).await? - requests;
            Err(Stop::pause(Pause::callback()))
        })
    };
    let _ = submit();
    case.observe(case.report(State::Failed));
    let refusal = case.refuses(ErrorKind::AlreadyAnswered, |op, by| op.retry(by));
    assert!(refusal.contains("\"charge\"") && refusal.contains("`revoke_effect`"), "{refusal}");
    case.refuses(ErrorKind::AlreadyAnswered, |op, by| op.rerun(by));

    case.run(|op, by| op.revoke_effect("charge", "it failed", by).and(op.retry(by)));
    let _ = submit();
    assert_eq!(requests, 2);
}

async fn submit(work: Given<'_, Plain>) -> Result<(), Stop<Plain>> {
    work.effect(&CHARGE, &(), async |_| Ok(1)).await?;
    Err(Stop::pause(Pause::callback()))
}

fn a_failure_that_overtakes_its_callback_wait_refuses_the_next_wait(place: &Stored) {
    let case = place.accepted(Plain);
    let _ = deliver::<Plain>(place, async |work| {
        work.effect(&CHARGE, &(), async |_| Ok(1)).await?;
        Err(Stop::release())
    });
    case.observe(case.report(State::Failed));
    case.run(|op, by| op.retry(by));
    let _ = deliver(place, submit);
    let op = case.get();
    assert!(op.is_final() && op.reason().unwrap().contains("`revoke_effect`"), "{op}");
}

fn a_callback_that_a_cancel_request_met_is_not_waited_for_again(place: &Stored) {
    let case = place.accepted(Plain);
    let _ = deliver(place, submit);
    case.run(|op, by| op.request_cancel(by));
    case.observe(case.report(State::Failed));
    case.refuses(ErrorKind::AlreadyAnswered, |op, by| op.rerun(by));
}

fn a_payment_that_is_found_after_another_attempt_spends_no_retry(place: &Stored) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "twice", max_retries = 1)]
    struct Twice;

    let case = place.accepted(Twice);
    let _ = deliver::<Twice>(place, time_out);
    case.run(|op, by| op.reconcile(Finding::Interrupted, by).and(op.expedite(by)));
    assert_eq!(deliver::<Twice>(place, time_out).state(), Some(State::Unknown));
    case.run(|op, by| op.reconcile_effect(&CHARGE, &EffectOutcome::Succeeded(7), by));
    case.run(|op, by| op.reconcile(Finding::Interrupted, by));
    assert_eq!(case.stands().0, State::Queued);
}

fn the_default_retries_begin_again_after_each_new_payment(place: &Stored) {
    place.accepted(Plain);
    for turn in 0..25 {
        let reply = deliver::<Plain>(place, async |work| {
            work.effect(&CHARGE.call(turn), &(), async |_| Ok(1)).await?;
            Err(format!("failure {turn}").into())
        });
        assert_eq!(reply.state(), Some(State::Queued), "turn {turn}");
        place.advance(2 * HOUR);
    }
}

fn a_shutdown_after_the_clean_up_does_not_send_what_was_declined(place: &Stored) {
    let case = place.accepted(Plain);
    for is_first in [true, false] {
        let _ = deliver::<Plain>(place, async |work| {
            let ship = async |_| if is_first { Err(EffectError::declined("no")) } else { Ok(()) };
            let shipped = work.effect(&Effect::new("ship"), &(), ship).await;
            work.effect(&Effect::new("refund").clean_up(), &(), async |_| Ok(())).await?;
            if is_first { Err(Stop::release()) } else { Ok(shipped?) }
        });
    }
    assert_eq!((case.stands().0, case.get().is_final()), (State::Failed, true));
}
