//! What is added to the eight rules: missing data, the gate, speculative attempts and poison.

use std::time::Duration;

use lifecycle_core::{
    Cause, Decision, ErrorKind,
    Outcome::{Applied, Confirmed, Conflict, Duplicate, Stale},
    Reason::*,
    Report,
    State::*,
};

use crate::support::*;

#[test]
fn a_report_fills_in_a_missing_output_once() {
    let with = |output: &str| report::<Export>(Completed).output(&output.into());
    let mut op = export_after([report(Completed)]);
    assert_eq!(op.output().unwrap(), None);
    op.takes(with("other.csv").attempt(2), Duplicate(SameState));
    op.takes(with("orders.csv"), Confirmed(MissingData));
    op.takes(with("other.csv"), Duplicate(SameState));
    assert_eq!(op.output().unwrap().unwrap(), "orders.csv");
}

#[test]
fn the_worker_fills_in_what_a_report_lacked_once() {
    let mut op = export_after([report(Completed)]);
    assert_eq!(op.complete("orders.csv".into(), worker()).unwrap(), Confirmed(MissingData));
    op.refuses(ErrorKind::IllegalMove, |op| op.complete("other.csv".into(), worker()));
    assert_eq!((op.output().unwrap().unwrap().as_str(), op.entry_count()), ("orders.csv", 2));

    let mut op = export_after([report(Failed)]);
    assert_eq!(op.fail("timed out", worker()).unwrap(), Confirmed(MissingData));
    op.refuses(ErrorKind::IllegalMove, |op| op.fail("again", worker()));
    assert_eq!((op.reason(), op.actor()), (Some("timed out"), "provider"));
}

#[test]
fn a_reason_belongs_to_its_own_attempt() {
    let mut op = export_after([report(Failed).reason("first"), report(Failed).attempt(2)]);
    assert_eq!(op.reason(), None);
    op.takes(report(Failed).attempt(1).reason("first"), Stale(EarlierAttempt));
    op.takes(report(Failed).attempt(2).reason("second"), Confirmed(MissingData));
    assert_eq!(op.reason(), Some("second"));
}

#[test]
fn a_report_cannot_carry_another_states_data() {
    let mut op = export_in(Running);
    for (report, message) in [
        (report::<Export>(Failed).output(&"x".into()), "a report of failed cannot carry an output"),
        (report(Failed).cause(Cause::Expired), "a report of failed cannot carry a cause"),
    ] {
        assert_eq!(op.refuses(ErrorKind::InvalidInput, |op| op.observe(report)), message);
    }
}

#[test]
fn no_report_gets_past_a_pending_pause() {
    let mut op = export_in(AwaitingApproval);
    op.takes(report(Running), Stale(Unproven));
    op.takes(report(AwaitingApproval).sequence(1), Confirmed(FreshEvidence));
    for state in [Queued, Running, Completed] {
        op.takes(report(state).sequence(2), Conflict(PausePending));
        op.takes(report(state).sequence(3), Duplicate(KnownConflict));
        op.takes(report(state).attempt(2), Conflict(PausePending));
    }
    op.takes(report(Unknown), Stale(PausePending));
    op.clone().takes(report(Canceled), Applied(Ending));
    op.takes(report(Failed), Applied(Ending));
    op.takes(report(Running).attempt(3), Conflict(PausePending));
}

#[test]
fn a_report_that_the_gate_held_back_applies_after_the_decision() {
    let mut op = export_in(AwaitingApproval);
    op.takes(report(Completed).event("e1"), Conflict(PausePending));
    op.decide(Decision::approve(op.pending_pause().unwrap().id()), by("reviewer")).unwrap();
    op.takes(report(Completed).event("e1"), Applied(Ending));
}

#[test]
fn a_pause_that_a_report_opened_is_no_gate() {
    let mut op = export_after([report(AwaitingApproval)]);
    assert!(op.pending_pause().is_none());
    assert_eq!(op.clone().enqueue(worker()).unwrap(), DONE);
    assert_eq!(op.clone().start(worker()).unwrap(), DONE);
    op.takes(report(Completed), Applied(Ending));
}

#[test]
fn any_speculative_attempt_may_win() {
    for state in [Queued, Running, Failed, Unknown] {
        for (winner, attempt) in [(1, 2), (2, 2), (3, 3)] {
            let mut op = after::<Race>([report(state).attempt(2)]);
            assert_eq!(op.winning_attempt(), None);
            if (state, winner) == (Failed, 2) {
                op.takes(report(Completed).attempt(winner), Conflict(AlreadyEnded));
                continue;
            }
            op.takes(report(Completed).attempt(winner), Applied(Ending));
            assert_eq!((op.winning_attempt(), op.attempt()), (Some(winner), attempt));
        }
    }
}

#[test]
fn an_earlier_speculative_attempt_can_do_nothing_but_complete() {
    let mut op = after::<Race>([report(Running).attempt(2)]);
    op.takes(report(Failed).attempt(1), Stale(EarlierAttempt));
    op.takes(report(Canceled).attempt(2), Applied(Ending));
    op.takes(report(Completed).attempt(1), Stale(EarlierAttempt));
    op.takes(report(Completed).attempt(3), Conflict(AlreadyEnded));
}

#[test]
fn after_a_race_only_the_winner_can_contradict_it_or_supply_the_output() {
    let mut op = after::<Race>([report(Running).attempt(2), report(Completed).attempt(1)]);
    let output =
        |attempt, name: &str| report::<Race>(Completed).attempt(attempt).output(&name.into());
    op.takes(output(2, "loser.csv"), Duplicate(SameState));
    op.takes(output(1, "winner.csv"), Confirmed(MissingData));
    op.takes(report(Canceled).attempt(2), Stale(AlreadyEnded));
    op.takes(report(Running).attempt(3), Stale(AlreadyEnded));
    op.takes(report(Running).attempt(1), Stale(AlreadyEnded));
    op.takes(report(Failed).attempt(1), Conflict(AlreadyEnded));
    assert_eq!(op.output().unwrap().unwrap(), "winner.csv");
    assert_eq!(op.winning_attempt(), Some(1));
}

#[test]
fn a_time_more_than_a_day_ahead_is_recorded_but_is_no_stamp() {
    let tomorrow = at(24 * 60 * 60);
    let mut op = export_after([report(Queued).source_time(tomorrow)]);
    op.takes(report(Running).source_time(at(1)), Stale(OldStamp));

    let too_far = tomorrow + Duration::from_micros(1);
    let mut op = export_after([report(Queued).source_time(too_far)]);
    assert_eq!(op.history().last().unwrap().source_time(), Some(too_far));
    op.takes(report(Running).source_time(at(1)), Applied(Ahead));
    op.takes(report(Queued).source_time(too_far), Stale(Unproven));
    op.takes(report(Queued).source_time(too_far).sequence(1), Stale(Unproven));
}

#[test]
fn attempt_0_is_refused_with_a_hint() {
    let message = export_in(Running)
        .refuses(ErrorKind::InvalidInput, |op| op.observe(report(Running).attempt(0)));
    assert_eq!(message, "attempts count from 1; add 1 if the source counts retries");
}

#[test]
fn a_reports_debug_form_shows_no_data() {
    let report = Report::<Export>::new(Completed, "provider").output(&"secret".into());
    let text = format!("{report:?}");
    assert!(
        text.starts_with("Report { state: \"completed\"") && !text.contains("secret"),
        "{text}"
    );
}
