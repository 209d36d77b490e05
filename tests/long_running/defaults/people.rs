//! What a person approved, and what may not be taken for it.

use lifecycle_core::{
    Claim, Decision, Digest, Effect, EffectError, ErrorKind, Lifecycle, Outcome, Pause, Reply,
    Report, State, Stop, block_on,
};
use serde::{Deserialize, Serialize};

use super::deliver;
use crate::{
    jobs::{HOUR, MINUTE, SECOND, YEAR},
    place::{Case, ID, Place, Stored},
};

scenarios!(stored: [
    only_its_own_worker_revises_a_job_that_is_being_worked_on,
    a_revision_voids_earlier_answers,
    a_refusal_that_is_undone_asks_the_same_question_again,
    rerun_asks_again_what_was_left_to_expire,
    rerun_asks_again_after_a_decline_or_someones_cancel,
    a_job_that_is_revised_after_a_failed_call_is_begun_afresh_and_paid,
    nothing_of_last_years_operation_fits_this_years,
]);

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", output = u64)]
struct Refund(u64);

const PAY: Effect<u64> = Effect::new("pay").needs_approval();

/// A function that opens its own pause.
fn refund(place: &Stored) -> Reply {
    deliver::<Refund>(place, async |work| {
        let cents = work.job().0;
        if work.operation().human_answer().is_none() {
            let question = Pause::approval().prompt(format!("Refund {cents}?")).timeout(HOUR);
            return Err(Stop::pause(question.digest(Digest::of(&cents)?)));
        }
        Ok(work.effect(&PAY, &cents, async |_| Ok(cents)).await?)
    })
}

#[track_caller]
fn approve(case: &Case<'_, Refund, Stored>, prompt: &str) {
    let shown = case.get().pending_pause().cloned().expect("nothing is asked");
    assert_eq!(shown.prompt(), Some(prompt));
    case.run(|op, by| op.decide(Decision::approve(shown.id()).digest(shown.digest()), by));
}

fn only_its_own_worker_revises_a_job_that_is_being_worked_on(place: &Stored) {
    let (case, claim) = place.claimed(Refund(2500));
    case.refuses(ErrorKind::Busy, |op, by| op.revise(&Refund(4000), by));
    case.through(&claim, |op, by| op.revise(&Refund(3000), by));
    case.falls_due_in(5 * MINUTE);
    case.refuses(ErrorKind::Busy, |op, by| op.revise(&Refund(4000), by));

    case.through(&claim, |op, by| op.heartbeat(by));
    case.run(|op, by| op.release(by).and(op.revise(&Refund(4000), by)));
    case.refuses(ErrorKind::Superseded, |op, by| op.with_claim(&claim, |op| op.complete(3000, by)));
}

fn a_revision_voids_earlier_answers(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let _ = refund(place);
    approve(&case, "Refund 2500?");
    case.run(|op, by| op.revise(&Refund(2500), by));
    assert!(case.get().human_answer().is_some(), "the job is the same");

    case.run(|op, by| op.revise(&Refund(4000), by));
    assert_eq!(refund(place).state(), Some(State::AwaitingApproval));
    approve(&case, "Refund 4000?");
    let _ = refund(place);
    assert_eq!(case.get().output().unwrap(), Some(4000));
}

fn a_refusal_that_is_undone_asks_the_same_question_again(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let _ = refund(place);
    let first = case.get().pending_pause().cloned().unwrap();
    case.run(|op, by| op.decide(Decision::refuse(first.id()).digest(first.digest()), by));
    case.run(|op, by| op.amend(State::AwaitingApproval, "refused by mistake", by));
    assert_ne!(case.get().pending_pause().unwrap().id(), first.id());
    approve(&case, "Refund 2500?");
    let _ = refund(place);
    assert_eq!(case.get().output().unwrap(), Some(2500));
}

fn rerun_asks_again_what_was_left_to_expire(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let _ = refund(place);
    case.falls_due_in(HOUR);
    case.run(|op, by| op.rerun(by));
    assert!(!case.sweep());
    assert_eq!(refund(place).state(), Some(State::AwaitingApproval));
    approve(&case, "Refund 2500?");
    assert_eq!(refund(place).state(), Some(State::Completed));
}

fn nothing_of_last_years_operation_fits_this_years(place: &Stored) {
    #[derive(Lifecycle, Serialize, Deserialize)]
    #[lifecycle(kind = "bonus", recurring_ids)]
    struct Bonus;

    let (bonuses, (old, claim)) = (place.tracker::<Bonus>(), place.claimed(Bonus));
    let (link, then) = (Decision::approve(old.pause(Pause::approval())), place.now());
    let travel = |claim| serde_json::from_value::<Claim<Bonus>>(serde_json::json!(claim)).unwrap();
    old.run(|op, by| op.cancel(by));
    block_on(bonuses.purge(ID)).unwrap();
    place.advance(YEAR);
    block_on(bonuses.drop_tombstones(place.now())).unwrap();

    let (new, its_claim) = place.claimed(Bonus);
    let (old_claim, its_claim) = (travel(claim), travel(its_claim));
    new.refuses(ErrorKind::Superseded, |op, by| op.with_claim(&old_claim, |op| op.heartbeat(by)));
    new.through(&its_claim, |op, by| op.heartbeat(by));
    let id = new.pause(Pause::approval());
    new.refuses(ErrorKind::WrongPause, |op, by| op.decide(&link, by));
    new.run(|op, by| op.decide(Decision::approve(id), by));

    new.pause(Pause::callback());
    let callback = || Report::new(State::Completed, "provider");
    assert!(matches!(new.observe(callback().source_time(then)), Outcome::Stale(_)));
    new.refuses(ErrorKind::InvalidInput, |op, _| op.observe(callback()));
    assert!(new.observe(callback().source_time(place.now() - SECOND)).is_applied());
}

/// Delivers an approved refund whose call fails in this way.
fn fail_to_pay(place: &Stored, error: EffectError) {
    let _ = deliver::<Refund>(place, async |work| {
        work.checkpoint(&()).await?;
        Ok(work.effect(&PAY, &work.job().0, async |_| Err(error)).await?)
    });
}

fn rerun_asks_again_after_a_decline_or_someones_cancel(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let _ = refund(place);
    approve(&case, "Refund 2500?");
    case.run(|op, by| op.cancel(by).and(op.rerun(by)));
    approve(&case, "Refund 2500?");
    fail_to_pay(place, EffectError::declined("the account is closed"));
    case.run(|op, by| op.rerun(by));
    approve(&case, "Refund 2500?");
    assert_eq!(refund(place).state(), Some(State::Completed));
}

fn a_job_that_is_revised_after_a_failed_call_is_begun_afresh_and_paid(place: &Stored) {
    let case = place.accepted(Refund(2500));
    let _ = refund(place);
    approve(&case, "Refund 2500?");
    fail_to_pay(place, EffectError::did_not_happen("503"));
    let old_key = case.get().idempotency_key("pay");
    case.run(|op, by| op.revise(&Refund(4000), by).and(op.expedite(by)));
    assert_eq!(case.get().checkpoint_info(), None);
    let _ = refund(place);
    approve(&case, "Refund 4000?");
    let _ = refund(place);
    assert_eq!(case.get().output().unwrap(), Some(4000));
    assert_ne!(case.get().idempotency_key("pay"), old_key);
}
