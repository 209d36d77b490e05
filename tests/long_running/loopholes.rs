//! Roundabout ways past an approval, a doubt or a cancel request, each of which is closed.

use std::time::Duration;

use lifecycle_core::{
    By, Cancellation, Claim, Decision, Digest, Effect, EffectOutcome, EffectState, Error,
    ErrorKind, Intent, Lifecycle, Operation, Outcome, Pause, PauseReason, Reason, Report, State,
    Timestamp,
};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", edits = u64)]
struct Refund;

type Op = Operation<Refund>;

const HOUR: Duration = Duration::from_secs(3600);
const PAY: Effect<()> = Effect::new("pay");
const FIRST: Effect<()> = Effect::new("first").needs_approval();
const SECOND: Effect<()> = Effect::new("second").needs_approval();

fn at(hours: u32) -> By<'static> {
    By::new("worker").at(Timestamp::UNIX_EPOCH + HOUR * hours)
}

fn claimed() -> Result<(Op, Claim<Refund>), Error> {
    let mut op = Refund.accept("refund-1", at(0))?.erase();
    let claim = op.claim(at(0))?.claimed().unwrap();
    Ok((op, claim))
}

fn approve(op: &mut Op, proposed: u64, edited: Option<u64>) -> Result<(), Error> {
    let digest = Digest::of(&proposed)?;
    op.pause(Pause::approval().digest(digest), at(0))?;
    let decision = Decision::approve(op.pending_pause().unwrap().id()).digest(digest);
    op.decide(edited.into_iter().fold(decision, Decision::edits), at(0))?;
    op.start(at(0)).map(drop)
}

fn begin(op: &mut Op, effect: &Effect<()>, amount: u64, hours: u32) -> Result<(), ErrorKind> {
    let intent = op.begin_effect(effect, &amount, at(hours)).map_err(|error| error.kind())?;
    assert!(matches!(intent, Intent::Run(_)));
    Ok(())
}

#[test]
fn an_edit_withdraws_an_earlier_yes_to_the_proposal() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    approve(&mut op, 1000, None)?;
    approve(&mut op, 1000, Some(10))?;
    assert_eq!(begin(&mut op, &FIRST, 1000, 0), Err(ErrorKind::NotApproved));
    assert_eq!(begin(&mut op, &FIRST, 10, 0), Ok(()));
    Ok(())
}

#[test]
fn an_expiry_withdraws_an_earlier_yes_to_the_proposal() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    approve(&mut op, 1000, None)?;
    op.pause(Pause::approval().digest(Digest::of(&1000)?).timeout(HOUR).always_resume(), at(0))?;
    assert!(op.claim(at(1))?.claimed().is_some());
    assert_eq!(begin(&mut op, &FIRST, 1000, 1), Err(ErrorKind::NotApproved));
    Ok(())
}

#[test]
fn approving_a_second_try_leaves_no_approval_over() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    for _ in 0..2 {
        approve(&mut op, 10, None)?;
        assert_eq!(begin(&mut op, &FIRST, 10, 0), Ok(()));
        op.finish_effect(&FIRST, &EffectOutcome::Failed, at(0))?;
    }
    assert_eq!(begin(&mut op, &SECOND, 10, 0), Err(ErrorKind::NotApproved));
    Ok(())
}

#[test]
fn a_later_worker_cannot_vouch_that_an_earlier_run_failed() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    assert_eq!(begin(&mut op, &PAY, 10, 0), Ok(()));
    op.retry(at(0))?;
    op.start(at(0))?;
    op.finish_effect(&PAY, &EffectOutcome::Failed, at(0))?;
    assert_eq!(begin(&mut op, &PAY, 10, 0), Err(ErrorKind::EffectInDoubt));
    Ok(())
}

#[test]
fn neither_a_slow_clock_nor_a_new_declaration_reopens_the_repeat_window() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    let repeatable = PAY.repeatable_for(HOUR * 24);
    assert_eq!(begin(&mut op, &repeatable, 10, 0), Ok(()));
    assert_eq!(begin(&mut op, &PAY, 10, 1), Err(ErrorKind::EffectInDoubt));
    assert_eq!(begin(&mut op, &PAY.repeatable_for(HOUR), 10, 1), Err(ErrorKind::EffectInDoubt));
    assert_eq!(begin(&mut op, &repeatable, 10, 1), Ok(()));
    op.annotate("a day later", at(24))?;
    assert_eq!(begin(&mut op, &repeatable, 10, 2), Err(ErrorKind::EffectInDoubt));
    assert_eq!(
        begin(&mut op, &PAY.repeatable_for(HOUR * 99), 10, 2),
        Err(ErrorKind::EffectInDoubt)
    );
    Ok(())
}

#[test]
fn an_effect_is_under_way_again_when_its_worker_comes_back() -> Result<(), Error> {
    let (mut op, claim) = claimed()?;
    let state_after_a_silence = |op: &mut Op| {
        op.mark_unknown(at(1))?;
        assert_eq!(op.effects()[0].state(), EffectState::InDoubt);
        *op = Op::from_bytes(&op.to_bytes()?)?;
        op.with_claim(&claim, |op| op.heartbeat(at(1)))?;
        Ok::<_, Error>(op.effects()[0].state())
    };
    assert_eq!(begin(&mut op, &PAY, 10, 0), Ok(()));
    assert_eq!(state_after_a_silence(&mut op)?, EffectState::Begun);
    let probe = op.reconcile_effect(&PAY, &EffectOutcome::Failed, at(1));
    assert_eq!(probe.unwrap_err().kind(), ErrorKind::IllegalMove);

    op.finish_effect(&PAY, &EffectOutcome::InDoubt, at(1))?;
    assert_eq!(state_after_a_silence(&mut op)?, EffectState::InDoubt);
    Ok(())
}

#[test]
fn a_cancel_is_pending_only_if_it_is_on_record() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    op.heartbeat(at(0).event("used"))?;
    assert_eq!(op.cancel(at(0).event("used")).unwrap_err().kind(), ErrorKind::Duplicate);
    for _ in 0..2 {
        assert_eq!(op.request_cancel(at(0).event("stop"))?, Cancellation::Pending);
    }
    Ok(())
}

#[test]
fn a_failure_that_became_a_cancellation_gets_its_reason_later() -> Result<(), Error> {
    let (mut by_worker, claim) = claimed()?;
    let failed = Report::new(State::Failed, at(0));
    by_worker.request_cancel(at(0))?;
    by_worker.observe(&failed)?;
    let mut by_report = by_worker.clone();

    let fail = |op: &mut Op| op.with_claim(&claim, |op| op.fail("declined", at(0)));
    let report = |op: &mut Op| op.observe(failed.clone().reason("declined"));
    assert_eq!(fail(&mut by_worker)?, Outcome::Confirmed(Reason::MissingData));
    assert_eq!(report(&mut by_report)?, Outcome::Confirmed(Reason::MissingData));
    assert_eq!(fail(&mut by_worker)?, Outcome::Duplicate(Reason::SameState));
    assert_eq!(report(&mut by_report)?, Outcome::Duplicate(Reason::KnownConflict));
    for op in [by_worker, by_report] {
        assert_eq!((op.state(), op.reason()), (State::Canceled, Some("declined")));
    }
    Ok(())
}

#[test]
fn an_amendment_back_to_a_pause_keeps_it_pending() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    op.pause(Pause::approval(), at(0))?;
    op.cancel(at(0))?;
    op.amend(State::AwaitingApproval, "canceled by mistake", at(0))?;
    assert_eq!(op.start(at(0)).unwrap_err().kind(), ErrorKind::PausePending);
    Ok(())
}

#[test]
fn an_amendment_back_to_a_pause_keeps_its_deadline_and_earlier_approvals() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    approve(&mut op, 10, None)?;
    op.pause(Pause::new(PauseReason::RateLimit).timeout(HOUR), at(0))?;
    op.fail("by mistake", at(0))?;
    op.amend(State::AwaitingApproval, "it is still waiting", at(0))?;
    assert!(op.claim(at(0))?.claimed().is_none());
    assert!(op.claim(at(1))?.claimed().is_some());
    assert_eq!(begin(&mut op, &FIRST, 10, 1), Ok(()));
    Ok(())
}

#[test]
fn an_amendment_elsewhere_discards_the_pause_for_good() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    op.pause(Pause::approval(), at(0))?;
    op.amend(State::Canceled, "it is not needed", at(0))?;
    op.amend(State::AwaitingApproval, "the provider is asking", at(0))?;
    assert_eq!(op.pending_pause(), None);
    Ok(())
}

#[test]
fn a_copy_made_under_a_claim_is_under_none() -> Result<(), Error> {
    let (mut op, claim) = claimed()?;
    op.retry(at(0))?;
    let mut copy = op.with_claim(&claim, |op| Ok(op.clone()))?;
    assert!(copy.start(at(0))?.is_applied());
    Ok(())
}

#[test]
fn a_superseded_claim_cannot_write_through_a_copy() -> Result<(), Error> {
    let (mut op, claim) = claimed()?;
    let start_a_copy = |op: &mut Op| {
        *op = op.clone();
        op.retry(at(0))?;
        op.start(at(0))
    };
    assert!(op.with_claim(&claim, start_a_copy)?.is_applied());
    let before = op.to_bytes()?;
    assert_eq!(op.with_claim(&claim, start_a_copy).unwrap_err().kind(), ErrorKind::Superseded);
    assert_eq!(op.to_bytes()?, before);
    assert!(op.retry(at(0))?.is_applied());
    Ok(())
}

#[test]
fn a_failure_reported_after_a_cancellation_never_becomes_its_reason() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    op.request_cancel(at(0))?;
    op.cancel(at(0))?;
    let failed = Report::new(State::Failed, at(0)).reason("declined");
    assert!(matches!(op.observe(&failed)?, Outcome::Conflict(_)));
    assert_eq!(op.observe(&failed)?, Outcome::Duplicate(Reason::KnownConflict));
    assert_eq!(op.reason(), None);
    Ok(())
}

#[test]
fn an_amendment_that_undoes_a_refusal_asks_again() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    op.pause(Pause::approval(), at(0))?;
    let refused = op.pending_pause().unwrap().id();
    op.decide(Decision::refuse(refused), at(0))?;
    op.amend(State::AwaitingApproval, "refused by mistake", at(0))?;
    assert_eq!(op.start(at(0)).unwrap_err().kind(), ErrorKind::PausePending);
    let old_yes = op.decide(Decision::approve(refused), at(0));
    assert_eq!(old_yes.unwrap_err().kind(), ErrorKind::AlreadyResolved);
    op.decide(Decision::approve(op.pending_pause().unwrap().id()), at(0))?;
    assert!(op.start(at(0))?.is_applied());
    Ok(())
}

#[test]
fn a_workers_doubt_is_recorded_though_the_effect_was_already_in_doubt() -> Result<(), Error> {
    let (mut op, claim) = claimed()?;
    assert_eq!(begin(&mut op, &PAY, 10, 0), Ok(()));
    op.mark_unknown(at(1))?;
    assert!(op.finish_effect(&PAY, &EffectOutcome::InDoubt, at(1))?.is_applied());
    assert!(!op.finish_effect(&PAY, &EffectOutcome::InDoubt, at(1))?.is_applied());
    op.with_claim(&claim, |op| op.heartbeat(at(1)))?;
    assert_eq!(op.effects()[0].state(), EffectState::InDoubt);
    Ok(())
}

#[test]
fn an_amendment_that_undoes_an_approval_withdraws_it() -> Result<(), Error> {
    let (mut op, _) = claimed()?;
    approve(&mut op, 1000, None)?;
    op.amend(State::AwaitingApproval, "approved by mistake", at(0))?;
    let again = op.pending_pause().unwrap();
    op.decide(Decision::approve(again.id()).digest(again.digest()).edits(10), at(0))?;
    op.start(at(0))?;
    assert_eq!(begin(&mut op, &FIRST, 1000, 0), Err(ErrorKind::NotApproved));
    Ok(())
}

#[test]
fn a_conflict_about_an_attempt_to_come_is_not_about_the_one_an_amendment_opens() -> Result<(), Error>
{
    let (mut op, _) = claimed()?;
    op.complete((), at(0))?;
    op.observe(Report::new(State::Canceled, at(0)).attempt(2))?;
    op.amend(State::Running, "it is still running", at(0))?;
    op.request_cancel(at(0))?;
    op.cancel(at(0))?;
    let failed = op.observe(Report::new(State::Failed, at(0)).attempt(2).reason("declined"))?;
    assert_eq!((failed, op.reason()), (Outcome::Conflict(Reason::AlreadyEnded), None));
    Ok(())
}

#[test]
fn the_report_that_brought_a_cancellation_its_reason_cannot_undo_an_amendment() -> Result<(), Error>
{
    let (mut op, _) = claimed()?;
    op.request_cancel(at(0))?;
    op.observe(Report::new(State::Failed, at(0)).sequence(1))?;
    let with_reason = Report::new(State::Failed, at(0)).sequence(2).reason("declined");
    assert_eq!(op.observe(&with_reason)?, Outcome::Confirmed(Reason::MissingData));
    op.amend(State::Queued, "it never ran", at(0))?;
    assert!(matches!(op.observe(&with_reason)?, Outcome::Stale(_)));
    assert_eq!(op.state(), State::Queued);
    Ok(())
}
