//! Effects that must be undone after a bad ending.

use std::time::Duration;

use lifecycle_core::{
    Action, By, Decision, Digest, Effect, EffectOutcome, EffectState, ErrorKind, Failure,
    IdempotencyKey, Intent, Lifecycle, Operation, Pause, Search, Standard, State, States, block_on,
    health::Obstacle, limits::MAX_NAME,
};
use serde::{Deserialize, Serialize};

use crate::{
    jobs::{HOUR, MINUTE, Payout, Plain, Render, SECOND, TICK, YEAR},
    place::{Case, ID, Place, Stored},
};

scenarios!(
    anywhere: [
        it_is_owed_however_the_ending_came,
        a_failure_that_may_be_retried_owes_nothing_yet,
        undos_run_in_reverse_order_and_once,
        an_effect_in_doubt_is_settled_first,
        a_failed_undo_backs_off_and_keeps_its_key,
        an_undo_in_doubt_is_not_sent_again_until_it_is_found_to_have_failed,
        a_repeatable_undo_waits_for_the_call_that_is_out,
        a_fast_clock_does_not_put_off_the_next_try,
        it_stays_ended_while_an_undo_is_owed,
        an_amendment_may_call_it_completed_until_an_undo_begins,
        a_rerun_does_the_effect_again_with_a_new_key_and_a_new_approval,
        an_undo_by_hand_is_recorded_as_a_revocation,
        nothing_before_a_point_of_no_return_is_undone,
        an_effect_that_a_deploy_made_a_point_of_no_return_is_not_undone,
        the_longest_name_can_be_undone,
    ],
    stored: [
        health_lists_a_late_undo_with_what_holds_it_up,
        it_is_found_and_kept_until_it_is_undone,
    ],
);

static RESERVE: Effect<String> = Effect::new("reserve").needs_undo();
static CHARGE: Effect<String> = Effect::new("charge").needs_undo();
static SHIP: Effect<String> = Effect::new("ship").point_of_no_return();

/// The default of `takes_up_to`.
const IN_FLIGHT: Duration = Duration::from_mins(5);

#[track_caller]
fn begin<R: Serialize + serde::de::DeserializeOwned>(
    case: &Case<impl Standard, impl Place>,
    effect: &Effect<R>,
) -> IdempotencyKey {
    match case.run(|op, by| op.begin_effect(effect, &1, by)) {
        Intent::Run(key) => key,
        Intent::Done(_) => panic!("{effect:?} is done"),
    }
}

#[track_caller]
fn succeed(case: &Case<impl Standard, impl Place>, effect: &Effect<String>) -> IdempotencyKey {
    let key = begin(case, effect);
    case.run(|op, by| op.finish_effect(effect, &EffectOutcome::Succeeded("receipt".into()), by));
    key
}

#[track_caller]
fn try_undo(
    case: &Case<impl Standard, impl Place>,
    effect: &Effect<String>,
    outcome: EffectOutcome<()>,
) -> IdempotencyKey {
    let key = begin(case, &effect.undo());
    case.run(|op, by| op.finish_effect(&effect.undo(), &outcome, by));
    key
}

#[track_caller]
fn undo(case: &Case<impl Standard, impl Place>, effect: &Effect<String>) -> IdempotencyKey {
    try_undo(case, effect, EffectOutcome::Succeeded(()))
}

#[track_caller]
fn refuses_undo(case: &Case<impl Standard, impl Place>, effect: &Effect<String>, kind: ErrorKind) {
    case.refuses(kind, |op, by| op.begin_effect(&effect.undo(), &1, by));
}

fn owed(case: &Case<impl Standard, impl Place>) -> Vec<String> {
    let op = case.get();
    op.status(op.updated_at()).undos_owed().into()
}

fn charged<J: Standard, P: Place>(place: &P, job: J) -> Case<'_, J, P> {
    let (case, _) = place.claimed(job);
    succeed(&case, &RESERVE);
    succeed(&case, &CHARGE);
    case
}

fn canceled<P: Place>(place: &P) -> Case<'_, Payout, P> {
    let case = charged(place, Payout);
    case.run(|op, by| op.cancel(by));
    case
}

fn it_is_owed_however_the_ending_came(place: &impl Place) {
    let case = charged(place, Payout);
    let endings: [&dyn Fn(); 7] = [
        &|| _ = case.run(|op, by| op.cancel(by)),
        &|| _ = case.run(|op, by| op.fail_with(Failure::new("no stock").permanent(), by)),
        &|| _ = case.observe(case.report(State::Canceled).attempt(case.get().attempt())),
        &|| _ = case.run(|op, by| op.amend(State::Failed, "it never shipped", by)),
        &|| _ = case.run(|op, by| op.amend(State::Canceled, "they called", by)),
        &|| {
            case.run(|op, by| op.fail("no stock", by));
            case.run(|op, by| op.request_cancel(by));
        },
        &|| {
            case.pause(Pause::approval().timeout(HOUR));
            case.falls_due_in(HOUR);
        },
    ];
    for end in endings {
        assert!(owed(&case).is_empty());
        end();
        assert_eq!(owed(&case), ["charge", "reserve"], "{}", case.get());
        undo(&case, &CHARGE);
        undo(&case, &RESERVE);
        case.run(|op, by| op.amend(State::Running, "once more", by));
        succeed(&case, &RESERVE);
        succeed(&case, &CHARGE);
    }
    case.run(|op, by| op.complete("shipped".into(), by));
    refuses_undo(&case, &CHARGE, ErrorKind::IllegalMove);
}

fn a_failure_that_may_be_retried_owes_nothing_yet(place: &impl Place) {
    let case = charged(place, Render);
    refuses_undo(&case, &CHARGE, ErrorKind::IllegalMove);
    case.run(|op, by| op.fail("no stock", by));
    refuses_undo(&case, &CHARGE, ErrorKind::IllegalMove);
    case.run(|op, by| op.retry(by));
    case.claim("worker-2");
    case.run(|op, by| op.fail("no stock", by));
    assert_eq!(owed(&case), ["charge", "reserve"]);

    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "render", checkpoint = u32, max_retries = 9)]
    struct MorePatient;
    undo(&case, &CHARGE);
    let mut op = Operation::<MorePatient>::from_bytes(&case.get().to_bytes().unwrap()).unwrap();
    assert_eq!(op.retry("operator").unwrap_err().kind(), ErrorKind::PermanentFailure);
    assert_eq!(op.status(place.now()).undos_owed(), ["reserve"]);
}

fn undos_run_in_reverse_order_and_once(place: &impl Place) {
    let case = canceled(place);
    let status = || case.get().status(place.now());
    let said =
        "2 external actions had already succeeded. 2 external actions have still to be undone.";
    assert!(status().sentence().ends_with(said), "{}", status());
    refuses_undo(&case, &RESERVE, ErrorKind::NotDue);
    refuses_undo(&case, &SHIP, ErrorKind::IllegalMove);

    let key = begin(&case, &CHARGE.undo());
    assert_ne!(key, case.get().idempotency_key("charge"));
    refuses_undo(&case, &CHARGE, ErrorKind::NotDue);
    assert!(status().effects_in_doubt().is_empty(), "its call is only on its way");
    case.run(|op, by| op.finish_effect(&CHARGE.undo(), &EffectOutcome::Succeeded(()), by));
    let entry = case.last_entry();
    assert_eq!((entry.text(), entry.effect_state()), (Some("charge"), Some(EffectState::Undone)));
    let again = case.unchanged_by(|| case.run(|op, by| op.begin_effect(&CHARGE.undo(), &1, by)));
    assert_eq!((again, case.get().effect_result(&CHARGE).unwrap()), (Intent::Done(()), None));
    assert_eq!(status().effects_succeeded(), ["reserve"]);

    undo(&case, &RESERVE);
    assert!(status().sentence().ends_with("stopped. 2 external actions were undone."));
    assert_eq!(status().effects_undone(), ["reserve", "charge"]);
    assert!(!status().allowed().contains(&Action::RevokeEffect));
    case.refuses(ErrorKind::NotRevocable, |op, by| op.revoke_effect("undo:charge", "no", by));
}

fn an_effect_in_doubt_is_settled_first(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    succeed(&case, &RESERVE);
    begin(&case, &CHARGE);
    case.run(|op, by| op.cancel(by));
    refuses_undo(&case, &RESERVE, ErrorKind::EffectInDoubt);
    case.run(|op, by| op.reconcile_effect(&CHARGE, &EffectOutcome::Succeeded("ch".into()), by));
    assert_eq!(owed(&case), ["charge", "reserve"]);
}

fn a_failed_undo_backs_off_and_keeps_its_key(place: &impl Place) {
    let case = canceled(place);
    let key = try_undo(&case, &CHARGE, EffectOutcome::Failed);
    for wait in [SECOND, 2 * SECOND, 4 * SECOND] {
        place.advance(wait - SECOND / 10);
        refuses_undo(&case, &CHARGE, ErrorKind::NotDue);
        place.advance(wait / 2);
        assert_eq!(try_undo(&case, &CHARGE, EffectOutcome::Failed), key);
    }
    place.advance(MINUTE);
    try_undo(&case, &CHARGE, EffectOutcome::Declined);
    place.advance(MINUTE);
    assert_ne!(undo(&case, &CHARGE), key);

    try_undo(&case, &RESERVE, EffectOutcome::Failed);
    place.advance(2 * SECOND);
    undo(&case, &RESERVE);
}

fn an_undo_in_doubt_is_not_sent_again_until_it_is_found_to_have_failed(place: &impl Place) {
    let (case, refund) = (canceled(place), CHARGE.undo());
    let key = begin(&case, &refund);
    case.refuses(ErrorKind::NotDue, |op, by| {
        op.reconcile_effect(&refund, &EffectOutcome::Failed, by)
    });
    place.advance(IN_FLIGHT);
    assert_eq!(case.get().status(place.now()).effects_in_doubt(), ["undo:charge"]);
    refuses_undo(&case, &CHARGE, ErrorKind::EffectInDoubt);
    case.run(|op, by| op.reconcile_effect(&refund, &EffectOutcome::Failed, by));

    place.advance(MINUTE);
    assert_eq!(try_undo(&case, &CHARGE, EffectOutcome::InDoubt), key);
    case.run(|op, by| op.reconcile_effect(&refund, &EffectOutcome::Succeeded(()), by));
    assert_eq!((case.get().state(), owed(&case)), (State::Canceled, vec!["reserve".into()]));
}

fn a_repeatable_undo_waits_for_the_call_that_is_out(place: &impl Place) {
    let (case, charge) = (canceled(place), CHARGE.clone().repeatable_for(HOUR));
    let key = begin(&case, &charge.undo());
    refuses_undo(&case, &charge, ErrorKind::NotDue);
    place.advance(IN_FLIGHT);
    assert_eq!(try_undo(&case, &charge, EffectOutcome::InDoubt), key);
    place.advance(HOUR);
    refuses_undo(&case, &charge, ErrorKind::EffectInDoubt);
}

fn a_fast_clock_does_not_put_off_the_next_try(place: &impl Place) {
    let (case, fast) = (canceled(place), By::new("fast").at(place.now() + YEAR));
    let _ = case.run(|op, _| op.begin_effect(&CHARGE.undo(), &1, &fast));
    case.run(|op, _| op.finish_effect(&CHARGE.undo(), &EffectOutcome::Failed, &fast));
    undo(&case, &CHARGE);
}

fn it_stays_ended_while_an_undo_is_owed(place: &impl Place) {
    let case = canceled(place);
    for effect in [&CHARGE, &RESERVE] {
        assert!(!case.get().status(place.now()).allowed().contains(&Action::Rerun));
        let refusal = case.refuses(ErrorKind::UndoOwed, |op, by| op.rerun(by));
        assert!(refusal.contains(effect.name()), "{refusal}");
        for state in [State::Queued, State::Running, State::Unknown] {
            case.refuses(ErrorKind::UndoOwed, |op, by| op.amend(state, "go on", by));
        }
        case.run(|op, by| op.amend(State::Failed, "it was no cancel", by));
        case.refuses(ErrorKind::PermanentFailure, |op, by| op.retry(by));
        assert!(!case.observe(case.report(State::Running).attempt(9)).is_applied());
        undo(&case, effect);
    }
    case.run(|op, by| op.rerun(by));
}

fn an_amendment_may_call_it_completed_until_an_undo_begins(place: &impl Place) {
    let case = canceled(place);
    case.run(|op, by| op.amend(State::Completed, "it did ship", by));
    assert!(owed(&case).is_empty());
    case.run(|op, by| op.amend(State::Canceled, "it came back", by));
    begin(&case, &CHARGE.undo());
    case.refuses(ErrorKind::UndoOwed, |op, by| op.amend(State::Completed, "it did ship", by));
}

fn a_rerun_does_the_effect_again_with_a_new_key_and_a_new_approval(place: &impl Place) {
    let (case, charge) = (place.accepted(Payout), CHARGE.clone().needs_approval());
    let (digest, mut keys) = (Digest::of(&1).unwrap(), Vec::new());
    case.pause(Pause::approval().digest(digest));
    for _ in 0..2 {
        let pause = case.get().pending_pause().expect("nobody is asked").id();
        case.run(|op, by| op.decide(Decision::approve(pause).digest(digest), by));
        case.claim("worker-1");
        assert_eq!(case.get().last_checkpoint().unwrap(), None);
        keys.push(succeed(&case, &charge));
        case.run(|op, by| op.checkpoint(&1, by));
        case.run(|op, by| op.fail_with(Failure::new("no stock").permanent(), by));
        keys.push(undo(&case, &charge));
        case.run(|op, by| op.rerun(by));
    }
    assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), 4);
    case.run(|op, by| op.amend(State::Running, "skip the question", by));
    case.refuses(ErrorKind::NotApproved, |op, by| op.begin_effect(&charge, &1, by));
}

fn an_undo_by_hand_is_recorded_as_a_revocation(place: &impl Place) {
    let case = charged(place, Payout);
    case.run(|op, by| op.checkpoint(&1, by));
    case.run(|op, by| op.cancel(by));
    for name in ["reserve", "charge"] {
        assert!(case.get().allowed().any(|action| action == Action::RevokeEffect));
        case.refuses(ErrorKind::UndoOwed, |op, by| op.rerun(by));
        case.run(|op, by| op.revoke_effect(name, "undone by telephone", by));
    }
    case.run(|op, by| op.rerun(by));
    assert_eq!(case.get().last_checkpoint().unwrap(), None);
}

fn nothing_before_a_point_of_no_return_is_undone(place: &impl Place) {
    let (case, tip) = (charged(place, Payout), Effect::new("tip").needs_undo());
    succeed(&case, &SHIP);
    succeed(&case, &tip);
    case.run(|op, by| op.cancel(by));
    assert_eq!(owed(&case), ["tip"]);
    undo(&case, &tip);
    assert!(owed(&case).is_empty());
    case.run(|op, by| op.revoke_effect("ship", "the parcel came back", by));
    assert_eq!(owed(&case), ["charge", "reserve"]);
}

fn an_effect_that_a_deploy_made_a_point_of_no_return_is_not_undone(place: &impl Place) {
    let (case, recallable) = (charged(place, Payout), Effect::<String>::new("ship").needs_undo());
    begin(&case, &recallable);
    case.run(|op, by| op.finish_effect(&recallable, &EffectOutcome::Failed, by));
    succeed(&case, &SHIP);
    case.run(|op, by| op.cancel(by));
    assert!(owed(&case).is_empty());
}

fn the_longest_name_can_be_undone(place: &impl Place) {
    let ((case, _), long) =
        (place.claimed(Plain), Effect::named("x".repeat(MAX_NAME)).needs_undo());
    succeed(&case, &long);
    case.run(|op, by| op.cancel(by));
    undo(&case, &long);
    assert!(owed(&case).is_empty());
}

fn health_lists_a_late_undo_with_what_holds_it_up(place: &Stored) {
    let case = charged(place, Payout);
    let listed = || {
        let health = block_on(place.tracker::<Payout>().health()).unwrap();
        health.stranded().items().first().map(|it| it.obstacle())
    };
    case.run(|op, by| op.fail("no stock", by));
    place.advance(23 * HOUR);
    assert_eq!(listed(), None);
    place.advance(HOUR);
    assert_eq!(listed(), Some(Obstacle::UndoAwaitsFinalFailure));

    case.run(|op, by| op.amend(State::Canceled, "give it up", by));
    place.advance(5 * MINUTE - TICK);
    assert_eq!(listed(), None);
    place.advance(TICK);
    assert_eq!(listed(), Some(Obstacle::UndoNotBegun));
    try_undo(&case, &CHARGE, EffectOutcome::Failed);
    assert_eq!(listed(), Some(Obstacle::UndoFailing));
    place.advance(MINUTE);
    try_undo(&case, &CHARGE, EffectOutcome::InDoubt);
    assert_eq!(listed(), Some(Obstacle::UndoAwaitsEffect));
    case.run(|op, by| op.reconcile_effect(&CHARGE.undo(), &EffectOutcome::Succeeded(()), by));
    undo(&case, &RESERVE);
    assert_eq!(listed(), None);
}

fn it_is_found_and_kept_until_it_is_undone(place: &Stored) {
    let (case, payouts) = (charged(place, Payout), place.tracker::<Payout>());
    let finds = |search: Search| {
        !block_on(payouts.search(&search, None, 9)).unwrap().operations().is_empty()
    };
    let is_kept = || {
        let refusal = block_on(payouts.purge(ID)).unwrap_err();
        assert!(refusal.to_string().contains("to be undone"), "{refusal}");
        assert_eq!(block_on(payouts.purge_ended(place.now() + YEAR)).unwrap().done(), 0);
        finds(Search::oldest().unsettled_effects())
    };
    assert!(!finds(Search::oldest().unsettled_effects()));
    case.run(|op, by| op.fail("no stock", by));
    assert!(is_kept());
    case.run(|op, by| op.request_cancel(by));
    for effect in [&CHARGE, &RESERVE] {
        assert!(is_kept());
        block_on(payouts.clean_up(ID, &effect.undo(), &(), async |_| Ok(()), "operator")).unwrap();
    }
    assert!(!finds(Search::oldest().unsettled_effects()));
    assert!(!finds(Search::oldest().ended_badly_after_effect()));
    block_on(payouts.purge(ID)).unwrap();
}

#[test]
fn a_point_of_no_return_with_nothing_before_it_costs_no_byte() {
    let bytes = |effect: &Effect<String>| {
        let place = crate::place::Packed::new();
        let (case, _) = place.claimed(Plain);
        succeed(&case, effect);
        case.get().to_bytes().unwrap()
    };
    assert_eq!(bytes(&SHIP), bytes(&Effect::new("ship")));
}

#[test]
fn an_own_machine_refuses_an_effect_that_needs_an_undo() {
    #[derive(States)]
    enum Sale {
        #[lifecycle(tag = 0, initial, to(Closed))]
        Open,
        #[lifecycle(tag = 1, terminal)]
        Closed,
    }
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "order", states = Sale)]
    struct Order;

    let mut op = Order.accept(ID, "api").unwrap().erase();
    let refusal = op.begin_effect(&CHARGE.clone().during::<sale::Open>(), &1, "shop").unwrap_err();
    assert_eq!((refusal.kind(), op.effects().len()), (ErrorKind::InvalidInput, 0));
}
