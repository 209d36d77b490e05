//! Which worker may write.

use lifecycle_core::{
    Action, Claim, ClaimOutcome, Decision, Effect, EffectOutcome, ErrorKind, Finding, Lifecycle,
    Outcome, Pause, Reason, Report, Standard,
    State::{AwaitingApproval, Completed, Failed, Queued, Running, Unknown},
    block_on,
};

use crate::{
    jobs::{APPLIED, HOUR, Payout, Plain, REPEATED, Render, SILENCE, TICK},
    place::{Case, ID, Place, Stored},
};

scenarios! {
    anywhere: [
        a_claim_is_answered_by_the_state,
        a_retry_supersedes_the_claim,
        a_pause_supersedes_the_claim_within_its_attempt,
        a_closed_claim_fills_in_the_output_once,
        a_closed_claim_fills_in_the_reason_once,
        a_closed_claim_cannot_change_the_ending,
        only_the_last_segment_fills_in_an_ending,
        a_refused_command_does_not_leave_unknown,
        only_work_leaves_unknown,
        a_silent_worker_is_not_taken_over_by_default,
        a_silent_worker_is_taken_over_while_retries_last,
        only_silence_is_taken_over,
        a_cancel_request_stops_a_takeover,
        an_effect_in_doubt_stops_a_takeover_until_it_is_settled,
        a_repeatable_effect_allows_a_takeover,
    ],
    stored: [a_claim_writes_as_its_worker, two_deliveries_at_once_make_one_claim],
}

fn answer<J: Standard>(case: &Case<J, impl Place>) -> ClaimOutcome<Claim<J>> {
    case.run(|op, by| op.claim(by))
}

#[track_caller]
fn assert_superseded(case: &Case<Payout, impl Place>, claim: &Claim<Payout>) {
    macro_rules! refused {
        (|$op:ident, $by:ident| [$($write:expr),+ $(,)?]) => {$(
            case.refuses(ErrorKind::Superseded, |op, $by| op.with_claim(claim, |$op| $write));
        )+};
    }
    let pay = Effect::<()>::new("pay");
    refused!(|op, by| [
        op.heartbeat(by),
        op.checkpoint(&1, by),
        op.spend(1, by),
        op.begin_effect(&pay, &10, by),
        op.finish_effect(&pay, &EffectOutcome::Failed, by),
        op.pause(Pause::approval(), by),
        op.complete("late".into(), by),
        op.fail("late", by),
        op.retry(by),
        op.cancel(by),
        op.annotate("late", by),
        op.claim(by),
        op.sweep(by),
        op.observe(Report::new(Completed, by)),
    ]);
}

fn a_claim_is_answered_by_the_state(place: &impl Place) {
    let (case, claim) = place.claimed(Plain);
    assert_eq!((claim.id(), claim.actor()), (ID, "worker-1"));
    assert_eq!((claim.attempt(), claim.segment(), case.get().segment()), (1, 2, Some(2)));
    let is_told = |expected| assert_eq!(case.unchanged_by(|| answer(&case)), expected);

    is_told(ClaimOutcome::Busy);
    case.pause(Pause::approval());
    is_told(ClaimOutcome::Parked);
    case.run(|op, by| op.mark_unknown(by));
    is_told(ClaimOutcome::NeedsReconciling);
    case.run(|op, by| op.reconcile(Finding::Failed("no funds".into()), by));
    is_told(ClaimOutcome::Ended(Failed));
}

fn a_retry_supersedes_the_claim(place: &impl Place) {
    let (case, first) = place.claimed(Payout);
    case.run(|op, by| op.retry(by));
    assert_superseded(&case, &first);
    let second = case.claim("worker-2");
    assert_superseded(&case, &first);
    assert_eq!(case.through(&second, |op, by| op.complete("paid".into(), by)), APPLIED);
    assert_superseded(&case, &first);
}

fn a_pause_supersedes_the_claim_within_its_attempt(place: &impl Place) {
    let (case, first) = place.claimed(Payout);
    let id = case.pause(Pause::approval());
    assert_superseded(&case, &first);
    case.run(|op, by| op.decide(Decision::approve(id), by));
    let second = case.claim("worker-1");
    assert_eq!((second.attempt(), second.segment()), (1, 5));
    assert_ne!(first, second);
    assert_superseded(&case, &first);
}

fn a_closed_claim_fills_in_the_output_once(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.observe(case.report(Completed));
    let complete = || case.through(&claim, |op, by| op.complete("paid".into(), by));
    assert_eq!(complete(), Outcome::Confirmed(Reason::MissingData));
    assert_eq!(case.unchanged_by(complete), REPEATED);
    assert_superseded(&case, &claim);
    assert_eq!(case.get().output().unwrap().as_deref(), Some("paid"));
}

fn a_closed_claim_fills_in_the_reason_once(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.observe(case.report(Failed));
    let fail = || case.through(&claim, |op, by| op.fail("no funds", by));
    assert_eq!(fail(), Outcome::Confirmed(Reason::MissingData));
    assert_eq!(case.unchanged_by(fail), REPEATED);
    assert_superseded(&case, &claim);
    assert_eq!(case.get().reason(), Some("no funds"));
}

fn a_closed_claim_cannot_change_the_ending(place: &impl Place) {
    let (case, first) = place.claimed(Payout);
    case.through(&first, |op, by| op.fail("late", by));
    case.run(|op, by| op.retry(by));
    let second = case.claim("worker-2");
    case.run(|op, by| op.cancel(by));
    assert_superseded(&case, &second);
}

fn only_the_last_segment_fills_in_an_ending(place: &impl Place) {
    let (case, first) = place.claimed(Payout);
    let id = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::approve(id), by));
    let second = case.claim("worker-2");
    case.observe(case.report(Completed).attempt(2));
    assert_superseded(&case, &second);
    assert_superseded(&case, &first);

    case.run(|op, by| op.amend(Queued, "once more", by));
    let third = case.claim("worker-3");
    let id = case.pause(Pause::approval());
    case.run(|op, by| op.decide(Decision::approve(id), by));
    case.observe(case.report(Completed).attempt(3));
    assert_superseded(&case, &third);
}

fn a_refused_command_does_not_leave_unknown(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.run(|op, by| op.mark_unknown(by));
    case.refuses(ErrorKind::OverBudget, |op, by| op.with_claim(&claim, |op| op.spend(11, by)));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.heartbeat(by));
}

fn only_work_leaves_unknown(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.run(|op, by| op.mark_unknown(by));
    case.through(&claim, |op, by| op.annotate("told the customer", by));
    assert_eq!(case.stands(), (Unknown, 1));
    case.through(&claim, |op, by| op.checkpoint(&1, by));
    assert_eq!((case.stands(), case.get().segment()), ((Running, 1), Some(claim.segment())));
    case.run(|op, by| op.mark_unknown(by));
    case.through(&claim, |op, by| op.heartbeat(by));
    assert_eq!(case.stands(), (Running, 1));
}

fn a_silent_worker_is_not_taken_over_by_default(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    place.advance(SILENCE);
    assert_eq!((answer(&case), case.stands()), (ClaimOutcome::NeedsReconciling, (Unknown, 1)));
}

fn a_silent_worker_is_taken_over_while_retries_last(place: &impl Place) {
    let (case, first) = place.claimed(Render);
    case.through(&first, |op, by| op.checkpoint(&7, by));
    place.advance(SILENCE - TICK);
    assert_eq!(answer(&case), ClaimOutcome::Busy);
    place.advance(TICK);
    assert_eq!(case.claim("worker-2").attempt(), 2);
    assert_eq!(case.actions()[3..], [Action::Silence, Action::Retry, Action::Start]);
    assert_eq!(case.get().last_checkpoint().unwrap(), Some(7));
    case.refuses(ErrorKind::Superseded, |op, by| op.with_claim(&first, |op| op.complete((), by)));

    place.advance(SILENCE);
    assert_eq!((answer(&case), case.stands()), (ClaimOutcome::NeedsReconciling, (Unknown, 2)));
}

fn only_silence_is_taken_over(place: &impl Place) {
    let (case, _) = place.claimed(Render);
    case.run(|op, by| op.mark_unknown(by));
    place.advance(HOUR);
    assert_eq!(answer(&case), ClaimOutcome::NeedsReconciling);
}

fn a_cancel_request_stops_a_takeover(place: &impl Place) {
    let (case, _) = place.claimed(Render);
    case.run(|op, by| op.request_cancel(by));
    place.advance(SILENCE);
    assert_eq!(answer(&case), ClaimOutcome::NeedsReconciling);
}

fn an_effect_in_doubt_stops_a_takeover_until_it_is_settled(place: &impl Place) {
    let ((case, _), upload) = (place.claimed(Render), Effect::<()>::new("upload"));
    let _ = case.run(|op, by| op.begin_effect(&upload, &1, by));
    place.advance(SILENCE);
    assert_eq!(answer(&case), ClaimOutcome::NeedsReconciling);
    case.run(|op, by| op.reconcile_effect(&upload, &EffectOutcome::Succeeded(()), by));
    assert_eq!(case.claim("worker-2").attempt(), 2);
}

fn a_repeatable_effect_allows_a_takeover(place: &impl Place) {
    let (case, _) = place.claimed(Render);
    let upload = Effect::<()>::new("upload").repeatable_for(HOUR);
    let _ = case.run(|op, by| op.begin_effect(&upload, &1, by));
    place.advance(SILENCE);
    assert_eq!(case.claim("worker-2").attempt(), 2);
}

fn a_claim_writes_as_its_worker(place: &Stored) {
    let (case, payouts) = (place.accepted(Payout), place.tracker::<Payout>());
    let claim =
        |worker| block_on(payouts.claim(ID, worker)).unwrap().into_value().claimed().unwrap();

    let first = claim("worker-1");
    block_on(first.checkpoint(&payouts, &3)).unwrap();
    place.advance(TICK);
    let heard = block_on(first.heartbeat(&payouts)).unwrap();
    assert_eq!((heard.operation().updated_at(), heard.changes().count()), (place.now(), 0));
    let paused = block_on(first.pause(&payouts, Pause::approval())).unwrap().into_operation();
    assert_eq!((paused.state(), paused.last_checkpoint().unwrap()), (AwaitingApproval, Some(3)));
    assert_eq!(block_on(first.heartbeat(&payouts)).unwrap_err().kind(), ErrorKind::Superseded);

    case.run(|op, by| op.decide(Decision::approve(paused.pending_pause().unwrap().id()), by));
    block_on(claim("worker-2").fail(&payouts, "no funds")).unwrap();
    assert_eq!(case.get().reason(), Some("no funds"));
    case.run(|op, by| op.retry(by));
    let third = claim("worker-3");
    let complete = || block_on(third.complete(&payouts, "paid".into())).unwrap().into_value();
    assert_eq!([complete(), complete()], [APPLIED, REPEATED]);

    let actors: Vec<_> = case.get().history().map(|entry| entry.actor().to_owned()).collect();
    assert_eq!(
        actors.join(" "),
        "api worker-1 worker-1 worker-1 operator worker-2 worker-2 operator worker-3 worker-3"
    );
}

fn two_deliveries_at_once_make_one_claim(place: &Stored) {
    let case = place.accepted(Payout);
    let mut rival = None;
    let outcome = case.run(|op, by| {
        rival.get_or_insert_with(|| case.claim("worker-2"));
        op.claim(by)
    });
    assert_eq!((outcome, case.get().actor()), (ClaimOutcome::Busy, "worker-2"));
}

#[test]
fn a_claim_travels_and_fits_only_its_own_operation() {
    let mut op = Payout.accept("payout-1", "api").unwrap().erase();
    let claim = op.claim("worker-1").unwrap().claimed().unwrap();
    let token = serde_json::to_string(&claim).unwrap();
    assert_eq!(token, r#"["payout","payout-1","worker-1",2,1]"#);
    assert_eq!(serde_json::from_str::<Claim<Payout>>(&token).unwrap(), claim);
    assert!(serde_json::from_str::<Claim<Plain>>(&token).is_err());

    let mut other = Payout.accept("payout-2", "api").unwrap().start("worker-2").unwrap().erase();
    let refusal = other.with_claim(&claim, |op| op.heartbeat("worker-1")).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_refused_claim_leaves_the_handle_usable() {
    let mut op = Payout.accept("payout-1", "api").unwrap().erase();
    let claim = op.claim("worker-1").unwrap().claimed().unwrap();
    op.retry("scheduler").unwrap();
    let refusal = op.with_claim(&claim, |op| op.heartbeat("worker-1")).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "the claim's segment is over: the operation is queued, in attempt 2"
    );
    assert_eq!(op.start("worker-2").unwrap(), APPLIED);
}
