//! A cancel request, where it meets pauses, claims and `unknown`.

use lifecycle_core::{
    Cancellation, Cause, Decision, ErrorKind, Finding, Outcome, Pause, Reason,
    State::{Canceled, Completed, Failed, Running, Unknown},
};

use crate::{
    jobs::{APPLIED, CANCELED_INSTEAD, MINUTE, Payout, Plain, START},
    place::Place,
};

scenarios! {
    anywhere: [
        a_claim_survives_a_request_and_may_complete,
        a_worker_that_pauses_after_a_request_is_canceled,
        a_request_ends_a_pause_at_once,
        a_request_closes_the_pause_of_a_failed_attempt,
        no_finding_queues_work_after_a_request,
        a_finding_of_work_that_went_on_stands,
        a_request_wins_over_the_pause_that_a_finding_contradicts,
    ],
}

fn a_claim_survives_a_request_and_may_complete(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    assert_eq!(case.run(|op, _| op.request_cancel(case.by("customer"))), Cancellation::Pending);
    place.advance(MINUTE);
    let again = case.unchanged_by(|| case.run(|op, by| op.request_cancel(by)));
    assert_eq!(again, Cancellation::Pending);
    let request = case.get().cancel_request().cloned().unwrap();
    assert_eq!((request.actor(), request.at()), ("customer", START));
    assert_eq!(request.deadline(), START + 5 * MINUTE);

    assert_eq!(case.through(&claim, |op, by| op.complete("paid".into(), by)), APPLIED);
    assert_eq!(case.run(|op, by| op.cancel(by)), Cancellation::Ended(Completed));
}

fn a_worker_that_pauses_after_a_request_is_canceled(place: &impl Place) {
    let (case, claim) = place.claimed(Payout);
    case.run(|op, by| op.request_cancel(by));
    assert_eq!(case.through(&claim, |op, by| op.pause(Pause::approval(), by)), CANCELED_INSTEAD);
    assert_eq!((case.get().cause(), case.get().pending_pause()), (Some(Cause::Requested), None));
}

fn a_request_ends_a_pause_at_once(place: &impl Place) {
    let case = place.accepted(Payout);
    let id = case.pause(Pause::approval().timeout(MINUTE));
    assert_eq!(case.run(|op, by| op.request_cancel(by)), Cancellation::Ended(Canceled));
    assert_eq!((case.get().pending_pause(), case.get().due_at()), (None, None));
    case.refuses(ErrorKind::WrongPause, |op, by| op.decide(Decision::approve(id), by));
}

fn a_request_closes_the_pause_of_a_failed_attempt(place: &impl Place) {
    let case = place.accepted(Payout);
    case.pause(Pause::approval());
    case.run(|op, by| op.fail("the form was down", by));
    assert_eq!(case.run(|op, by| op.request_cancel(by)), Cancellation::Ended(Failed));
    assert_eq!(case.get().pending_pause(), None);
    case.refuses(ErrorKind::CancelRequested, |op, by| op.retry(by));
}

fn no_finding_queues_work_after_a_request(place: &impl Place) {
    let case = place.accepted(Plain);
    for (finding, outcome, reason) in [
        (Finding::NeverRan, CANCELED_INSTEAD, None),
        (Finding::Interrupted, CANCELED_INSTEAD, None),
        (Finding::Failed("no funds".into()), CANCELED_INSTEAD, Some("no funds")),
        (Finding::Canceled, APPLIED, None),
    ] {
        case.run(|op, by| op.amend(Unknown, "for the next finding", by));
        assert_eq!(case.run(|op, by| op.request_cancel(by)), Cancellation::Pending);
        assert_eq!(case.run(|op, by| op.reconcile(finding.clone(), by)), outcome);
        assert_eq!((case.get().cause(), case.get().reason()), (Some(Cause::Requested), reason));
    }
}

fn a_finding_of_work_that_went_on_stands(place: &impl Place) {
    let (case, _) = place.claimed(Plain);
    case.run(|op, by| op.request_cancel(by));
    for (finding, state) in [(Finding::Running, Running), (Finding::Completed(None), Completed)] {
        case.run(|op, by| op.mark_unknown(by));
        assert_eq!(case.run(|op, by| op.reconcile(finding.clone(), by)), APPLIED);
        assert_eq!(case.stands(), (state, 1));
    }
}

fn a_request_wins_over_the_pause_that_a_finding_contradicts(place: &impl Place) {
    let case = place.accepted(Plain);
    case.pause(Pause::approval());
    case.run(|op, by| op.mark_unknown(by));
    case.run(|op, by| op.request_cancel(by));
    let outcome = case.run(|op, by| op.reconcile(Finding::Running, by));
    assert_eq!(outcome, Outcome::Conflict(Reason::PausePending));
    assert_eq!(case.get().cause(), Some(Cause::Requested));
}
