//! Handing work to a provider, and waiting for its word.

use lifecycle_core::{
    Action, By, Cancellation, ClaimOutcome, Decision, Digest, ErrorKind, Finding, Outcome, Overdue,
    Pause, Progress, Reason, Report, Resolution,
    State::{AwaitingApproval, Canceled, Completed, Failed, Queued, Running, Unknown},
    Typed, block_on,
};

use crate::{
    jobs::{CANCELED_INSTEAD, HOUR, MINUTE, Payout, Render, START, YEAR},
    place::{Case, Place, Stored},
};

scenarios! {
    anywhere: [
        a_completion_after_the_parking_completes,
        a_completion_before_the_parking_completes,
    only_a_reported_ending_makes_the_parking_needless,
        a_call_to_resume_after_the_parking_queues_it_once,
        a_call_to_resume_before_the_parking_is_kept,
        an_early_call_to_resume_outlasts_a_release_and_serves_one_wait,
    a_restart_or_an_amendment_forgets_an_early_call_to_resume,
        a_call_to_resume_that_was_overtaken_still_counts,
        nobody_decides_it_and_it_approves_nothing,
        a_call_to_resume_passes_no_approval,
        the_providers_own_progress_keeps_the_wait_going,
        silence_is_unknown_and_a_late_completion_still_counts,
        word_that_it_is_still_running_renews_the_wait,
    the_providers_own_retry_does_not_renew_the_wait,
        a_retry_does_not_come_back_to_the_wait,
        a_call_to_resume_honors_a_cancel_request,
        a_cancel_request_waits_for_the_providers_ending,
        work_that_is_handed_over_after_a_cancel_request_is_still_awaited,
        a_cancel_request_outlasts_the_providers_silence,
        an_early_call_to_resume_honors_a_cancel_request,
        no_typed_handle_takes_a_cancel_request_for_an_ending,
        the_deadline_leads_to_no_takeover,
    ],
    stored: [health_counts_it_and_a_fast_clock_is_corrected],
}

fn callback() -> Pause {
    Pause::callback().timeout(HOUR)
}

fn resume(case: &Case<Payout, impl Place>, event: &'static str) -> Outcome {
    case.observe(Report::resume(case.by("provider")).event(event))
}

fn a_completion_after_the_parking_completes(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.through(&claim, |op, by| op.pause(callback(), by));
    assert!(case.last_entry().to_string().ends_with("waiting for a callback"));
    let status = case.get().status(START);
    assert_eq!(status.sentence(), "Paused for 0s, waiting for another system to call back.");
    assert_eq!(case.run(|op, by| op.claim(by)), ClaimOutcome::Parked);

    assert!(case.observe(case.report(Completed).output(&"paid".into())).is_applied());
    let op = case.get();
    assert_eq!((op.output().unwrap(), op.due_at()), (Some("paid".into()), None));
}

fn a_completion_before_the_parking_completes(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.observe(case.report(Completed));
    let parked = case.unchanged_by(|| case.through(&claim, |op, by| op.pause(callback(), by)));
    assert_eq!((parked, case.stands()), (Outcome::Stale(Reason::AlreadyEnded), (Completed, 1)));
    case.refuses(ErrorKind::Superseded, |op, by| {
        op.with_claim(&claim, |op| op.pause(Pause::approval(), by))
    });
}

fn only_a_reported_ending_makes_the_parking_needless(place: &impl Place) {
    let case = place.accepted(Payout);
    case.observe(case.report(Running));
    case.pause(callback());
    case.run(|op, by| op.cancel(by));
    case.refuses(ErrorKind::IllegalMove, |op, by| op.pause(callback(), by));
}

fn a_call_to_resume_after_the_parking_queues_it_once(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let pause = case.pause(callback());
    assert!(resume(&case, "evt-1").is_applied());
    let entry = case.last_entry();
    assert_eq!(
        (entry.state(), entry.pause(), entry.resolution()),
        (Queued, Some(pause), Some(Resolution::Resumed))
    );
    assert_eq!(case.get().human_answer(), None);
    case.unchanged_by(|| resume(&case, "evt-2"));

    case.claim("worker-2");
    case.unchanged_by(|| resume(&case, "evt-1"));
    case.pause(callback());
    case.unchanged_by(|| resume(&case, "evt-1"));
    assert_eq!(case.get().due_at(), Some(START + HOUR));
}

fn a_call_to_resume_before_the_parking_is_kept(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    assert_eq!(resume(&case, "evt-1"), Outcome::Confirmed(Reason::FreshEvidence));
    case.through(&claim, |op, by| op.pause(callback(), by));
    assert!(case.sweep());
    assert_eq!(
        (case.stands(), case.last_entry().resolution()),
        ((Queued, 1), Some(Resolution::Resumed))
    );

    case.claim("worker-2");
    case.pause(callback());
    case.falls_due_in(HOUR);
}

fn nobody_decides_it_and_it_approves_nothing(place: &impl Place) {
    let (case, digest) = (place.accepted(Payout), Digest::of(&1).unwrap());
    for odd in [
        callback().digest(digest),
        callback().question("a", "?", digest),
        callback().always_resume(),
    ] {
        case.refuses(ErrorKind::InvalidInput, |op, by| op.pause(odd.clone(), by));
    }
    let pause = case.pause(callback());
    case.refuses(ErrorKind::AwaitsCallback, |op, by| op.decide(Decision::approve(pause), by));
    let refusal = case.refuses(ErrorKind::PausePending, |op, by| op.start(by));
    assert!(refusal.contains("`Report::resume`"), "{refusal}");
    assert!(!case.get().allowed().any(|action| action == Action::Decide));
}

fn a_call_to_resume_passes_no_approval(place: &impl Place) {
    let case = place.accepted(Payout);
    let pause = case.pause(Pause::approval());
    assert_eq!(resume(&case, "evt-1"), Outcome::Confirmed(Reason::FreshEvidence));
    assert!(!case.sweep());
    case.run(|op, by| op.decide(Decision::approve(pause), by));

    // It is kept for the wait that it was meant for.
    case.pause(callback());
    assert!(case.sweep());
    assert_eq!(case.stands(), (Queued, 1));
}

fn the_providers_own_progress_keeps_the_wait_going(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.pause(callback());
    case.observe(case.report(Queued).sequence(1));
    case.observe(case.report(Running).sequence(2).progress(Progress::new(4)));
    case.unchanged_by(|| case.observe(case.report(Queued).sequence(1)));
    case.observe(case.report(Running).sequence(3).progress(Progress::new(2)));
    assert_eq!(case.get().last_progress(), Some(&Progress::new(4)), "a count never falls");
    assert_eq!((case.stands(), case.get().entry_count()), ((AwaitingApproval, 1), 3));
    assert_eq!(case.get().last_progress(), Some(&Progress::new(4)));
    case.observe(case.report(Running).attempt(2));
    assert_eq!(case.stands(), (AwaitingApproval, 2));
}

fn silence_is_unknown_and_a_late_completion_still_counts(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.pause(callback());
    case.falls_due_in(HOUR);
    assert_eq!((case.stands(), case.get().owner()), ((Unknown, 1), Some("payments")));
    assert!(case.observe(case.report(Completed)).is_applied());
}

fn word_that_it_is_still_running_renews_the_wait(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let pause = case.pause(callback());
    case.falls_due_in(HOUR);
    place.advance(MINUTE);
    case.run(|op, by| op.reconcile(Finding::Running, by));
    case.falls_due_in(HOUR);
    case.run(|op, _| op.refresh(case.report(Running)));
    assert_eq!((case.stands(), case.last_entry().pause()), ((AwaitingApproval, 1), Some(pause)));
    case.falls_due_in(HOUR);
    assert!(resume(&case, "evt-1").is_applied());
    assert_eq!(case.stands(), (Queued, 1));
}

fn the_providers_own_retry_does_not_renew_the_wait(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.pause(callback());
    place.advance(20 * MINUTE);
    assert!(case.observe(case.report(Running).attempt(2)).is_applied());
    case.falls_due_in(40 * MINUTE);
}

fn a_retry_does_not_come_back_to_the_wait(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.pause(callback());
    case.observe(case.report(Failed));
    case.run(|op, by| op.retry(by));
    case.claim("worker-2");
    case.pause(callback());
    case.unchanged_by(|| case.observe(Report::resume(case.by("provider")).attempt(1)));
    case.falls_due_in(HOUR);
    case.run(|op, by| op.reconcile(Finding::NeverRan, by));
    assert_eq!((case.stands(), case.get().pending_pause()), ((Queued, 2), None));
}

fn a_call_to_resume_honors_a_cancel_request(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.pause(callback());
    case.falls_due_in(HOUR);
    case.run(|op, by| op.request_cancel(by));
    assert_eq!((resume(&case, "evt-1"), case.stands()), (CANCELED_INSTEAD, (Canceled, 1)));
}

fn asked_to_stop_while_waiting<P: Place>(place: &P) -> Case<'_, Payout, P> {
    let (case, _) = place.claimed(Payout);
    case.pause(callback());
    assert_eq!(case.run(|op, by| op.request_cancel(by)), Cancellation::Pending);
    case
}

fn a_cancel_request_waits_for_the_providers_ending(place: &impl Place) {
    let case = asked_to_stop_while_waiting(place);
    case.observe(case.report(Running).sequence(1));
    assert_eq!(case.stands(), (AwaitingApproval, 1));
    assert!(case.get().status(place.now()).sentence().ends_with("may still complete."));
    case.falls_due_in(5 * MINUTE);
    assert!(case.get().overdue(place.now()).eq([Overdue::Cancel]));

    assert_eq!(case.get().observe(case.report(Failed)).unwrap(), CANCELED_INSTEAD);
    assert!(case.observe(case.report(Completed)).is_applied());
    assert_eq!(case.stands(), (Completed, 1));
}

fn work_that_is_handed_over_after_a_cancel_request_is_still_awaited(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.run(|op, by| op.request_cancel(by));
    case.through(&claim, |op, by| op.pause(callback(), by));
    assert_eq!(case.stands(), (AwaitingApproval, 1));
    assert_eq!(case.run(|op, by| op.cancel(by)), Cancellation::Ended(Canceled));
}

fn a_cancel_request_outlasts_the_providers_silence(place: &impl Place) {
    let case = asked_to_stop_while_waiting(place);
    place.advance(HOUR);
    assert!(case.sweep());
    assert_eq!(case.stands(), (Unknown, 1));
    case.run(|op, by| op.reconcile(Finding::Running, by));
    assert_eq!(case.stands(), (AwaitingApproval, 1));
    assert_eq!((resume(&case, "evt-1"), case.stands()), (CANCELED_INSTEAD, (Canceled, 1)));
}

fn an_early_call_to_resume_honors_a_cancel_request(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    resume(&case, "evt-1");
    case.run(|op, by| op.request_cancel(by));
    case.through(&claim, |op, by| op.pause(callback(), by));
    assert!(case.sweep());
    assert_eq!(case.stands(), (Canceled, 1));
}

fn no_typed_handle_takes_a_cancel_request_for_an_ending(place: &impl Place) {
    let case = asked_to_stop_while_waiting(place);
    let Typed::AwaitingApproval(op) = case.get().typed() else { panic!() };
    assert_eq!(op.clone().request_cancel("api").unwrap_err().kind(), ErrorKind::AwaitsCallback);
    assert_eq!(op.fail("gave up", "api").unwrap_err().kind(), ErrorKind::CancelRequested);
}

fn the_deadline_leads_to_no_takeover(place: &impl Place) {
    let (case, _) = place.claimed(Render);
    case.pause(callback());
    place.advance(HOUR);
    assert_eq!(case.run(|op, by| op.claim(by)), ClaimOutcome::NeedsReconciling);
}

fn health_counts_it_and_a_fast_clock_is_corrected(place: &Stored) {
    let (case, payouts) = (place.accepted(Payout), place.tracker::<Payout>());
    case.run(|op, _| op.pause(callback(), By::new("fast").at(START + YEAR)));
    assert_eq!(block_on(payouts.health()).unwrap().awaiting_callbacks(), 1);
    assert_eq!(block_on(payouts.reschedule()).unwrap().done(), 1);
    case.falls_due_in(HOUR);
}

fn an_early_call_to_resume_outlasts_a_release_and_serves_one_wait(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    resume(&case, "evt-1");
    case.through(&claim, |op, by| op.release(by));
    case.claim("worker-2");
    case.pause(callback());
    case.claim("worker-3");

    case.pause(callback());
    assert_eq!(case.run(|op, by| op.claim(by)), ClaimOutcome::Parked);
}

fn a_restart_or_an_amendment_forgets_an_early_call_to_resume(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    let waits_in_full = || {
        case.claim("worker-2");
        case.pause(callback());
        assert_eq!(case.get().due_at(), Some(place.now() + HOUR));
    };
    resume(&case, "evt-1");
    case.run(|op, by| op.fail("it looks stuck", by));
    case.run(|op, by| op.restart(by));
    waits_in_full();

    resume(&case, "evt-2");
    case.claim("worker-3");
    assert_eq!(resume(&case, "evt-3"), Outcome::Confirmed(Reason::FreshEvidence));
    case.run(|op, by| op.amend(Queued, "the request was lost", by));
    waits_in_full();
}

fn a_call_to_resume_that_was_overtaken_still_counts(place: &impl Place) {
    let (case, _) = place.claimed(Payout);
    case.pause(callback());
    case.observe(case.report(Running).sequence(6));
    let overtaken = Report::resume(case.by("provider")).event("evt-5").sequence(5);
    assert!(case.observe(overtaken).is_applied());
    assert_eq!(case.stands(), (Queued, 1));
}
