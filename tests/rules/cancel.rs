//! Asking an operation to stop, stopping it, and the causes.

use lifecycle_core::{
    Action, Cancellation, Cause, Decision, Error, ErrorKind, Operation,
    Outcome::{self, Applied, Conflict, Duplicate, Stale},
    Pause, Reason,
    State::{self, *},
    States,
};

use crate::support::*;

fn asked_to_stop(state: State) -> Operation<Export> {
    let mut op = export_in(state);
    op.request_cancel(by("owner").at(at(10))).unwrap();
    op
}

#[test]
fn a_request_ends_idle_work_and_waits_for_work_that_may_be_running() {
    for state in State::all() {
        let mut op = export_in(state);
        let (expected, cause) = match state {
            Running | Unknown => (Cancellation::Pending, None),
            Completed | Failed => (Cancellation::Ended(state), None),
            _ => (Cancellation::Ended(Canceled), Some(Cause::Requested)),
        };
        assert_eq!(op.request_cancel(by("owner")).unwrap(), expected, "{state}");
        assert_eq!(op.cause(), cause);
        assert_eq!(op.cancel_request().is_some(), matches!(state, Running | Unknown | Failed));

        let before = bytes(&op);
        assert_eq!(op.request_cancel(by("operator").at(at(9))).unwrap(), expected);
        assert_eq!(bytes(&op), before, "a second request changed {state}");
    }
}

#[test]
fn cancel_ends_any_open_operation_and_says_which_ending_won() {
    for state in State::all() {
        let mut op = export_in(state);
        let winner = if state.is_terminal() { state } else { Canceled };
        assert_eq!(op.cancel(by("owner")).unwrap(), Cancellation::Ended(winner));
        assert_eq!((op.state(), op.is_final()), (winner, true));
        assert_eq!(bytes(&op) == bytes(&export_in(state)), matches!(state, Completed | Canceled));
    }
}

#[test]
fn a_request_records_who_asked_and_has_a_deadline() {
    let op = asked_to_stop(Running);
    let request = op.cancel_request().unwrap();
    assert_eq!((request.actor(), request.at(), request.deadline()), ("owner", at(10), at(310)));
    let entry = op.history().last().unwrap();
    assert_eq!((entry.action(), entry.is_move()), (Action::RequestCancel, false));
    assert_eq!((op.actor(), op.segment()), ("worker-1", Some(2)));
}

#[test]
fn work_that_was_asked_to_stop_may_still_complete() {
    let mut op = asked_to_stop(Running);
    op.clone().takes(report(Completed), Applied(Reason::Ending));
    assert_eq!(op.complete("orders.csv".into(), worker()).unwrap(), DONE);
    assert_eq!(op.request_cancel(by("owner")).unwrap(), Cancellation::Ended(Completed));
}

#[test]
fn work_that_was_asked_to_stop_is_canceled_if_it_fails_retries_or_pauses() {
    type Verb = fn(&mut Operation<Export>) -> Result<Outcome, Error>;
    let verbs: [(Verb, _); 4] = [
        (|op| op.fail("the disk is full", worker()), Some("the disk is full")),
        (|op| op.retry(worker()), None),
        (|op| op.restart(worker()), None),
        (|op| op.pause(Pause::approval(), worker()), None),
    ];
    for (verb, reason) in verbs {
        let mut op = asked_to_stop(Running);
        assert_eq!(verb(&mut op).unwrap(), Applied(Reason::CancelRequested));
        assert_eq!((op.state(), op.cause()), (Canceled, Some(Cause::Requested)));
        assert_eq!((op.reason(), op.attempt()), (reason, 1));
        assert!(op.pending_pause().is_none());
        op.refuses(ErrorKind::IllegalMove, |op| op.retry(worker()));
    }
}

#[test]
fn a_request_makes_a_failure_final() {
    let mut op = asked_to_stop(Failed);
    let message = op.refuses(ErrorKind::CancelRequested, |op| op.retry(worker()));
    assert_eq!(message, "cannot retry after a cancel request");
    op.takes(report(Queued).attempt(2), Conflict(Reason::AlreadyEnded));
    assert_eq!((op.is_final(), op.reason()), (true, Some("the disk is full")));
}

#[test]
fn a_report_of_failing_retrying_or_pausing_cancels_too_and_may_be_repeated() {
    let repeated = Duplicate(Reason::KnownConflict);
    let late = Stale(Reason::AlreadyEnded);
    for from in [Running, Unknown] {
        for (report, again, reason) in [
            (report(Failed).reason("killed"), repeated, Some("killed")),
            (report(AwaitingApproval), late, None),
            (report(Queued).attempt(2), late, None),
            (report(Running).attempt(2), late, None),
            (report(Unknown).attempt(2), late, None),
        ] {
            let mut op = asked_to_stop(from);
            op.takes(report.clone(), Applied(Reason::CancelRequested));
            assert_eq!((op.cause(), op.reason()), (Some(Cause::Requested), reason));
            op.takes(report, again);
        }
    }
}

#[test]
fn a_request_outlasts_a_spell_of_unknown() {
    let mut op = asked_to_stop(Running);
    op.takes(report(Unknown), Applied(Reason::LostTrack));
    op.takes(report(Running), Applied(Reason::FreshEvidence));
    op.clone().takes(report(Failed), Applied(Reason::CancelRequested));
    op.takes(report(Canceled), Applied(Reason::Ending));
    assert_eq!(op.cause(), Some(Cause::Requested));
}

#[test]
fn each_way_of_being_canceled_has_its_cause() {
    let assert_cause = |op: &Operation<Export>, cause| {
        assert_eq!((op.state(), op.cause()), (Canceled, Some(cause)));
        assert_eq!(op.history().filter_map(|entry| entry.cause()).collect::<Vec<_>>(), [cause]);
    };
    let mut op = export_in(Accepted);
    op.reject("no such dataset", by("api")).unwrap();
    op.annotate("told the user", by("api")).unwrap();
    assert_cause(&op, Cause::Rejected);
    assert_eq!(op.reason(), Some("no such dataset"));

    let mut op = export_in(Running);
    op.pause(Pause::approval().deadline(at(5)), worker()).unwrap();
    let (pause, mut refused) = (op.pending_pause().unwrap().id(), op.clone());
    refused.decide(Decision::refuse(pause), by("reviewer")).unwrap();
    assert_cause(&refused, Cause::Refused);
    op.expire(pause, worker().at(at(5))).unwrap();
    assert_cause(&op, Cause::Expired);

    assert_cause(&export_after([report(Canceled)]), Cause::Unspecified);
    for &cause in Cause::ALL {
        let mut op = asked_to_stop(Running);
        op.takes(report(Canceled).cause(cause), Applied(Reason::Ending));
        assert_cause(&op, cause);
    }
}
