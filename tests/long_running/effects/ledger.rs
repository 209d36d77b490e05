//! The ledger's verbs, one at a time.

use lifecycle_core::{
    Action, Cause, Decision, Digest, Effect,
    EffectOutcome::{self, Failed, InDoubt},
    EffectState, ErrorKind, Intent, Lifecycle, Outcome, Pause, PauseId, Reason,
    State::Completed,
    limits,
};

use super::{PAY, RELEASE, states};
use crate::{
    jobs::{APPLIED, HOUR, MINUTE, Payout, Plain, REPEATED, START, TICK},
    place::{Case, Packed, Place},
};

scenarios! {
    anywhere: [
        a_later_attempt_gets_the_recorded_result,
        other_arguments_are_refused_in_every_state,
        a_failed_effect_runs_again_with_the_same_key,
        an_effect_in_doubt_waits_to_be_reconciled,
        an_unsettled_effect_blocks_completing_and_outlives_an_ending,
        an_effect_on_its_way_cannot_be_reconciled,
        an_approval_of_ten_does_not_pay_a_thousand,
        one_approval_serves_one_effect,
a_refusal_withdraws_earlier_approvals_of_the_same_thing,
        an_effect_keeps_its_approval_and_uses_up_a_second,
        an_effect_that_needs_no_approval_uses_none,
        edits_take_the_place_of_what_was_proposed,
        a_repeatable_effect_runs_again_until_its_time_is_up,
        a_failed_repeat_leaves_the_first_try_in_doubt,
        only_a_clean_up_runs_after_a_cancel_request,
        only_a_clean_up_runs_after_an_ending,
        a_bad_or_unknown_name_is_refused,
        finishing_and_reconciling_are_offered_only_while_they_can_settle_something,
        an_event_id_that_began_an_effect_twice_is_remembered,
    ],
}

const APPROVED_PAY: Effect<String> = Effect::new("pay").needs_approval();
const APPROVED_TIP: Effect<String> = Effect::new("tip").needs_approval();
const REPEATABLE_PAY: Effect<String> =
    Effect::new("pay").repeatable_for(HOUR).takes_up_to(std::time::Duration::ZERO);

fn paid() -> EffectOutcome<String> {
    EffectOutcome::Succeeded("receipt".into())
}

impl<P: Place> Case<'_, Payout, P> {
    /// Checks that the effect is told to run, with its own key.
    #[track_caller]
    fn begins(&self, effect: &Effect<String>, cents: u64) {
        let intent = self.run(|op, by| op.begin_effect(effect, &cents, by));
        assert_eq!(intent, Intent::Run(self.get().idempotency_key(effect.name())));
    }

    #[track_caller]
    fn cannot_begin(&self, effect: &Effect<String>, cents: u64, kind: ErrorKind) {
        self.refuses(kind, |op, by| op.begin_effect(effect, &cents, by));
    }

    #[track_caller]
    fn finish(&self, effect: &Effect<String>, outcome: EffectOutcome<String>) -> Outcome {
        self.run(|op, by| op.finish_effect(effect, &outcome, by))
    }

    #[track_caller]
    fn reconcile(&self, effect: &Effect<String>, outcome: EffectOutcome<String>) -> Outcome {
        self.run(|op, by| op.reconcile_effect(effect, &outcome, by))
    }

    fn next_attempt(&self) {
        self.run(|op, by| op.restart(by));
        self.claim("worker-2");
    }

    /// Asks about an amount, gets this answer, and goes back to work.
    fn ask(&self, cents: u64, answer: impl Fn(PauseId) -> Decision<u64>) {
        let digest = Digest::of(&cents).unwrap();
        let id = self.pause(Pause::approval().digest(digest).always_resume());
        self.run(|op, by| op.decide(answer(id).digest(digest), by));
        self.claim("worker-2");
    }
}

fn a_later_attempt_gets_the_recorded_result(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.begins(&RELEASE, 1);
    place.advance(TICK);
    case.begins(&PAY, 10);
    let record = case.get().effects()[1].clone();
    assert_eq!((record.name(), record.digest()), ("pay", Digest::of(&10_u64).unwrap()));
    assert_eq!((record.state(), record.begun_at()), (EffectState::Begun, START + TICK));
    assert_eq!(case.finish(&PAY, paid()), APPLIED);
    let entry = case.last_entry();
    assert_eq!((entry.text(), entry.effect_state()), (Some("pay"), Some(EffectState::Succeeded)));

    case.next_attempt();
    assert_eq!(states(&case), [EffectState::InDoubt, EffectState::Succeeded]);
    let intent = case.unchanged_by(|| case.run(|op, by| op.begin_effect(&PAY, &10_u64, by)));
    assert_eq!(intent, Intent::Done("receipt".into()));
    for late in [Failed, InDoubt, EffectOutcome::Succeeded("another".into())] {
        assert_eq!(case.unchanged_by(|| case.finish(&PAY, late)), REPEATED);
    }
    assert_eq!(case.get().effect_result(&PAY).unwrap().as_deref(), Some("receipt"));
    assert_eq!(case.get().effect_result(&RELEASE).unwrap(), None);
}

fn other_arguments_are_refused_in_every_state(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.begins(&PAY, 10);
    case.cannot_begin(&PAY, 1000, ErrorKind::EffectChanged);
    for outcome in [InDoubt, Failed, paid()] {
        assert_eq!(case.finish(&PAY, outcome), APPLIED);
        case.cannot_begin(&PAY, 1000, ErrorKind::EffectChanged);
    }
}

fn a_failed_effect_runs_again_with_the_same_key(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let first = case.run(|op, by| op.begin_effect(&PAY, &10, by));
    case.finish(&PAY, Failed);
    assert_eq!(case.unchanged_by(|| case.finish(&PAY, Failed)), REPEATED);
    case.next_attempt();
    assert_eq!(case.run(|op, by| op.begin_effect(&PAY, &10, by)), first);
    case.finish(&PAY, Failed);
    assert_eq!(states(&case), [EffectState::Failed]);
    assert_eq!(case.run(|op, by| op.complete("gave up".into(), by)), APPLIED);
}

fn an_effect_in_doubt_waits_to_be_reconciled(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let once = case.by("worker-1").event("message-1/pay");
    let _ = case.run(|op, _| op.begin_effect(&PAY, &10_u64, &once));
    case.refuses(ErrorKind::EffectInDoubt, |op, _| op.begin_effect(&PAY, &10_u64, &once));
    case.next_attempt();
    case.cannot_begin(&PAY, 10, ErrorKind::EffectInDoubt);
    assert_eq!(case.unchanged_by(|| case.reconcile(&PAY, InDoubt)), REPEATED);

    assert_eq!(case.reconcile(&PAY, Failed), APPLIED);
    assert_eq!(case.unchanged_by(|| case.reconcile(&PAY, InDoubt)), REPEATED);
    case.begins(&PAY, 10);
}

fn an_unsettled_effect_blocks_completing_and_outlives_an_ending(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.begins(&RELEASE, 1);
    case.finish(&RELEASE, paid());
    case.begins(&PAY, 10);
    let message = case.refuses(ErrorKind::EffectInDoubt, |op, by| op.complete("paid".into(), by));
    assert_eq!(message, "cannot complete until effect \"pay\" is finished or reconciled");

    case.observe(case.report(Completed));
    assert_eq!((case.stands().0, states(&case)[1]), (Completed, EffectState::InDoubt));
    assert_eq!(case.reconcile(&PAY, paid()), APPLIED);
    assert_eq!(states(&case), [EffectState::Succeeded; 2]);
}

fn an_effect_on_its_way_cannot_be_reconciled(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.begins(&PAY, 10);
    case.refuses(ErrorKind::IllegalMove, |op, by| op.reconcile_effect(&PAY, &Failed, by));
}

fn an_approval_of_ten_does_not_pay_a_thousand(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.cannot_begin(&APPROVED_PAY, 10, ErrorKind::NotApproved);
    case.ask(1000, Decision::refuse);
    case.ask(10, Decision::approve);
    case.cannot_begin(&APPROVED_PAY, 1000, ErrorKind::NotApproved);
    case.begins(&APPROVED_PAY, 10);
}

fn one_approval_serves_one_effect(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.ask(3, Decision::approve);
    case.ask(10, Decision::approve);
    case.begins(&APPROVED_PAY, 10);
    case.cannot_begin(&APPROVED_TIP, 10, ErrorKind::NotApproved);
    case.begins(&APPROVED_TIP, 3);
}

fn a_refusal_withdraws_earlier_approvals_of_the_same_thing(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    for cents in [3, 10, 10] {
        case.ask(cents, Decision::approve);
    }
    case.ask(10, Decision::refuse);
    case.cannot_begin(&APPROVED_PAY, 10, ErrorKind::NotApproved);

    case.ask(10, Decision::approve);
    for (effect, cents) in [(APPROVED_PAY, 10), (APPROVED_TIP, 3)] {
        case.begins(&effect, cents);
        case.finish(&effect, Failed);
    }
    case.ask(10, Decision::refuse);
    case.cannot_begin(&APPROVED_PAY, 10, ErrorKind::NotApproved);
    case.begins(&APPROVED_TIP, 3);
}

fn an_effect_keeps_its_approval_and_uses_up_a_second(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.ask(10, Decision::approve);
    for _ in 0..2 {
        case.begins(&APPROVED_PAY, 10);
        case.finish(&APPROVED_PAY, Failed);
        case.next_attempt();
    }
    case.ask(10, Decision::approve);
    case.begins(&APPROVED_PAY, 10);
    case.cannot_begin(&APPROVED_TIP, 10, ErrorKind::NotApproved);
}

fn an_effect_that_needs_no_approval_uses_none(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.ask(10, Decision::approve);
    case.begins(&PAY, 10);
    case.begins(&APPROVED_TIP, 10);
}

fn edits_take_the_place_of_what_was_proposed(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.ask(1000, |id| Decision::approve(id).edits(10));
    case.cannot_begin(&APPROVED_PAY, 1000, ErrorKind::NotApproved);
    case.begins(&APPROVED_PAY, case.get().edits().unwrap().unwrap());
}

fn a_repeatable_effect_runs_again_until_its_time_is_up(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.begins(&REPEATABLE_PAY, 10);
    case.next_attempt();
    place.advance(HOUR - TICK);
    case.begins(&REPEATABLE_PAY, 10);
    place.advance(TICK);
    case.cannot_begin(&REPEATABLE_PAY, 10, ErrorKind::EffectInDoubt);
    // The time was fixed with the first try.
    case.cannot_begin(&PAY.clone().repeatable_for(HOUR + MINUTE), 10, ErrorKind::EffectInDoubt);
}

fn a_failed_repeat_leaves_the_first_try_in_doubt(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.begins(&REPEATABLE_PAY, 10);
    case.next_attempt();
    case.begins(&REPEATABLE_PAY, 10);
    for _ in 0..2 {
        case.finish(&REPEATABLE_PAY, Failed);
        assert_eq!(states(&case), [EffectState::InDoubt]);
    }
    case.reconcile(&REPEATABLE_PAY, Failed);
    assert_eq!(case.unchanged_by(|| case.finish(&REPEATABLE_PAY, Failed)), REPEATED);
    assert_eq!(states(&case), [EffectState::Failed]);
}

fn only_a_clean_up_runs_after_a_cancel_request(place: &impl Place) {
    let case = place.accepted(Payout);
    case.cannot_begin(&PAY, 10, ErrorKind::IllegalMove);
    case.cannot_begin(&RELEASE, 10, ErrorKind::IllegalMove);
    case.claim("worker-1");
    case.run(|op, by| op.request_cancel(by));
    case.cannot_begin(&PAY, 10, ErrorKind::CancelRequested);
    case.begins(&RELEASE, 10);
    assert_eq!(states(&case), [EffectState::Begun]);
}

fn only_a_clean_up_runs_after_an_ending(place: &impl Place) {
    let case = place.accepted(Payout);
    case.run(|op, by| op.cancel(by));
    case.cannot_begin(&PAY, 10, ErrorKind::IllegalMove);
    case.begins(&RELEASE, 10);
    assert_eq!(states(&case), [EffectState::InDoubt]);
    case.cannot_begin(&RELEASE, 10, ErrorKind::EffectInDoubt);
    assert_eq!(case.finish(&RELEASE, paid()), APPLIED);
    assert_eq!(case.get().cause(), Some(Cause::Requested));
}

fn a_bad_or_unknown_name_is_refused(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.cannot_begin(&Effect::new(""), 10, ErrorKind::InvalidInput);
    case.cannot_begin(&Effect::named("x".repeat(limits::MAX_NAME + 1)), 10, ErrorKind::Limit);
    case.refuses(ErrorKind::InvalidInput, |op, by| op.finish_effect(&PAY, &paid(), by));
}

fn finishing_and_reconciling_are_offered_only_while_they_can_settle_something(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let offered = || {
        let allowed: Vec<_> = case.get().allowed().collect();
        (allowed.contains(&Action::FinishEffect), allowed.contains(&Action::ReconcileEffect))
    };
    case.begins(&PAY, 10);
    assert_eq!(offered(), (true, false));
    case.next_attempt();
    assert_eq!(offered(), (true, true));
    case.reconcile(&PAY, paid());
    assert_eq!(offered(), (false, false));
}

fn an_event_id_that_began_an_effect_twice_is_remembered(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let again = case.by("worker-1").event("message-1");
    for _ in 0..2 {
        let _ = case.run(|op, _| op.begin_effect(&PAY, &10_u64, &again));
        case.finish(&PAY, Failed);
    }
    for later in 0..10 {
        case.run(|op, _| op.spend(1, case.by("worker-1").event(later.to_string())));
        assert_eq!(case.run(|op, _| op.spend(1, &again)), Outcome::Duplicate(Reason::KnownEvent));
    }
}

#[test]
fn the_oldest_unused_approval_is_forgotten_first() {
    let window = limits::APPROVAL_WINDOW as u64;
    for approved in [window, window + 1] {
        let place = Packed::new();
        let (case, _) = place.claimed(Payout);
        (1..=approved).for_each(|cents| case.ask(cents, Decision::approve));
        let oldest = approved - window + 1;
        case.cannot_begin(&APPROVED_PAY, oldest - 1, ErrorKind::NotApproved);
        case.begins(&APPROVED_PAY, oldest);
        case.begins(&APPROVED_TIP, approved);
    }
}

#[test]
fn each_of_many_effects_keeps_its_own_result() {
    let mut op = Payout.accept("op-1", "api").unwrap().start("worker-1").unwrap().erase();
    let call = |number: usize| Effect::<usize>::named(number.to_string());
    for number in 0..600 {
        let _ = op.begin_effect(&call(number), &(), "worker-1").unwrap();
        op.finish_effect(&call(number), &EffectOutcome::Succeeded(number), "worker-1").unwrap();
    }
    op.complete("paid".into(), "worker-1").unwrap();
    for number in 0..600 {
        assert_eq!(op.effect_result(&call(number)).unwrap(), Some(number));
    }
}

#[test]
fn a_key_follows_from_the_kind_the_id_and_the_name() {
    let payout = |id, name| Payout.accept(id, "api").unwrap().idempotency_key(name);
    let key = payout("op-1", "pay");
    // Other systems remember keys, so this one may never change.
    assert_eq!(key.as_str(), "fa710f69-53f7-8951-804b-95137d9d8cae");
    assert_eq!(serde_json::to_string(&key).unwrap(), format!("\"{key}\""));

    assert_ne!(key, Plain.accept("op-1", "api").unwrap().idempotency_key("pay"));
    for other in [payout("op-2", "pay"), payout("op-1", "tip"), payout("op-1p", "ay")] {
        assert_ne!(key, other);
        let digits = other.as_str().as_bytes();
        assert!(digits[14] == b'8' && b"89ab".contains(&digits[19]), "{other} is not a UUID");
    }
}

#[test]
fn a_full_ledger_takes_no_new_effect_but_runs_its_own() {
    let mut op = Plain.accept("op-1", "api").unwrap().start("worker-1").unwrap();
    let call = |number: usize| Effect::<()>::named(number.to_string());
    for number in 0..limits::MAX_EFFECTS {
        assert!(matches!(op.begin_effect(&call(number), &(), "worker-1"), Ok(Intent::Run(_))));
    }
    let refusal = op.begin_effect(&call(limits::MAX_EFFECTS), &(), "worker-1").unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Limit);
    op.finish_effect(&call(0), &Failed, "worker-1").unwrap();
    assert!(matches!(op.begin_effect(&call(0), &(), "worker-1"), Ok(Intent::Run(_))));
}
