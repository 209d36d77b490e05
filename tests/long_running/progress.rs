//! Checkpoints and budgets, across segments and attempts.

use lifecycle_core::{
    Decision, Digest, ErrorKind, Finding, Pause,
    State::{Queued, Running},
    types::ResumedFrom,
};

use crate::{
    jobs::{APPLIED, Payout, Plain, SILENCE},
    place::Place,
};

scenarios! {
    anywhere: [
        a_retry_resumes_from_the_last_checkpoint,
        a_restart_drops_the_checkpoint_and_keeps_the_spend,
        a_segment_names_the_pause_that_it_resumed_from,
        a_restart_forgets_the_pause_to_resume_from,
        returning_from_unknown_continues_the_segment,
        a_segment_that_a_report_begins_also_resumes,
        progress_needs_a_segment,
        spend_adds_up_across_a_crash,
        an_operation_may_have_a_budget_of_its_own,
        spend_with_no_budget_never_wraps,
    ],
}

fn a_retry_resumes_from_the_last_checkpoint(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let digest = Digest::of("prompt, second draft").unwrap();
    assert_eq!(case.get().resumed_from(), None);
    assert_eq!(case.run(|op, by| op.checkpoint(&1, by)), APPLIED);
    assert_eq!(case.get().checkpoint_info().unwrap().digest(), None);
    case.run(|op, by| op.checkpoint_with_digest(&2, digest, by));
    let saved = case.get().checkpoint_info().unwrap();
    assert_eq!((u64::from(saved.id()), saved.digest()), (4, Some(digest)));
    assert_eq!(case.last_entry().checkpoint(), Some(saved.id()));

    case.run(|op, by| op.retry(by));
    case.claim("worker-2");
    let (op, from) = (case.get(), Some(ResumedFrom::Checkpoint(saved.id())));
    assert_eq!((op.last_checkpoint().unwrap(), op.resumed_from()), (Some(2), from));
    assert_eq!(case.last_entry().resumed_from(), from);
}

fn a_restart_drops_the_checkpoint_and_keeps_the_spend(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.run(|op, by| op.checkpoint(&1, by));
    case.run(|op, by| op.spend(3, by));
    case.run(|op, by| op.retry(by));
    case.claim("worker-2");
    assert_eq!(case.run(|op, by| op.restart(by)), APPLIED);
    assert_eq!(case.stands(), (Queued, 3));
    case.claim("worker-3");
    let op = case.get();
    assert_eq!((op.last_checkpoint().unwrap(), op.checkpoint_info()), (None, None));
    assert_eq!((op.resumed_from(), op.spent()), (None, 3));
}

fn a_segment_names_the_pause_that_it_resumed_from(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let pause = case.pause(Pause::approval());
    case.run(|op, by| op.checkpoint(&1, by));
    let saved = case.last_entry();
    assert_eq!(saved.pause(), Some(pause));
    case.run(|op, by| op.decide(Decision::approve(pause), by));
    case.claim("worker-2");
    assert_eq!(case.get().resumed_from(), Some(ResumedFrom::Pause(pause)));
    assert_eq!(case.last_entry().resumed_from(), Some(ResumedFrom::Pause(pause)));

    case.run(|op, by| op.retry(by));
    case.claim("worker-3");
    assert_eq!(case.get().resumed_from(), saved.checkpoint().map(ResumedFrom::Checkpoint));
}

fn a_restart_forgets_the_pause_to_resume_from(place: &impl Place) {
    let case = place.accepted(Payout);
    let pause = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::approve(pause), by));
    case.run(|op, by| op.fail("no worker could take it", by));
    case.run(|op, by| op.restart(by));
    case.claim("worker-1");
    assert_eq!(case.get().resumed_from(), None);
}

fn returning_from_unknown_continues_the_segment(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.run(|op, by| op.checkpoint(&1, by));
    case.run(|op, by| op.mark_unknown(by));
    case.run(|op, by| op.reconcile(Finding::Running, by));
    assert_eq!((case.get().segment(), case.get().resumed_from()), (Some(claim.segment()), None));
}

fn a_segment_that_a_report_begins_also_resumes(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.run(|op, by| op.checkpoint(&1, by));
    case.observe(case.report(Running).attempt(2));
    assert_eq!(case.get().resumed_from(), Some(ResumedFrom::Checkpoint(3.into())));
}

fn progress_needs_a_segment(place: &impl Place) {
    let case = place.accepted(Payout);
    case.refuses(ErrorKind::IllegalMove, |op, by| op.checkpoint(&1, by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.heartbeat(by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.spend(1, by));
}

fn spend_adds_up_across_a_crash(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.run(|op, by| op.spend(8, by));
    assert_eq!(case.last_entry().amount(), Some(8));
    case.falls_due_in(SILENCE);
    case.run(|op, by| op.reconcile(Finding::Interrupted, by));
    case.run(|op, by| op.expedite(by));
    case.claim("worker-2");

    let message = case.refuses(ErrorKind::OverBudget, |op, by| op.spend(5, by));
    assert_eq!(message, "cannot spend 5: 8 of the budget of 10 is spent");
    assert_eq!(case.run(|op, by| op.spend(2, by)), APPLIED);
    case.refuses(ErrorKind::OverBudget, |op, by| op.spend(1, by));
    assert_eq!((case.get().spent(), case.get().budget()), (10, Some(10)));
}

fn an_operation_may_have_a_budget_of_its_own(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    assert_eq!(case.run(|op, by| op.set_budget(50, by)), APPLIED);
    assert_eq!((case.get().budget(), case.last_entry().amount()), (Some(50), Some(50)));
    case.run(|op, by| op.spend(40, by));
    case.run(|op, by| op.set_budget(20, by));
    case.refuses(ErrorKind::OverBudget, |op, by| op.spend(1, by));
    case.run(|op, by| op.cancel(by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.set_budget(60, by));
}

fn spend_with_no_budget_never_wraps(place: &impl Place) {
    let (case, _) = place.claimed(Plain);
    assert_eq!((case.get().spent(), case.get().budget()), (0, None));
    case.run(|op, by| op.spend(u64::MAX, by));
    case.refuses(ErrorKind::OverBudget, |op, by| op.spend(1, by));
}
