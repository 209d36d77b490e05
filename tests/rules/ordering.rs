//! The eight ordering rules, in order.

use lifecycle_core::{
    Outcome::{Applied, Confirmed, Conflict, Duplicate, Illegal, Stale},
    Reason::*,
    State::{self, *},
    States,
};

use crate::support::*;

#[test]
fn rule_1_a_remembered_event_is_a_duplicate_whatever_its_stamp() {
    let pause = || report(AwaitingApproval).event("e1");
    let mut op = export_after([pause().sequence(1), report(Running).sequence(2)]);
    op.takes(pause().sequence(3), Duplicate(KnownEvent));
    op.takes(pause(), Duplicate(KnownEvent));
}

#[test]
fn rule_1_an_event_is_its_source_id_state_and_attempt_as_sent() {
    let mut op = export_after([report(Queued).event("e1")]);
    op.takes(report(Queued).event("e2"), Confirmed(FreshEvidence));
    op.takes(report(Queued).event("e1").source("poller"), Confirmed(FreshEvidence));
    op.takes(report(Queued).event("e1").attempt(1), Confirmed(FreshEvidence));
    op.takes(report(Queued).event("e1").attempt(2), Applied(LaterAttempt));
    op.takes(report(Running).event("e1"), Applied(Ahead));
    op.takes(report(Queued).event("e2"), Duplicate(KnownEvent));
}

#[test]
fn rule_1_ids_that_differ_in_one_byte_or_in_length_are_different_events() {
    let mut op = export_after([report(Running)]);
    for length in 1..=20 {
        for changed in 0..=length {
            let id: String = (0..length).map(|at| if at == changed { 'b' } else { 'a' }).collect();
            op.takes(report(Running).event(&id), Confirmed(FreshEvidence));
            op.takes(report(Running).event(&id), Duplicate(KnownEvent));
        }
    }
}

#[test]
fn rule_1_a_conflict_with_an_ending_is_remembered_and_a_stale_report_is_not() {
    let mut op = export_after([report(Completed)]);
    op.takes(report(Failed).event("e1"), Conflict(AlreadyEnded));
    op.takes(report(Failed).event("e1"), Duplicate(KnownEvent));

    let mut op = export_after([report(Running).sequence(1)]);
    op.takes(report(Queued).event("e1"), Stale(Unproven));
    op.takes(report(Queued).event("e1").sequence(2), Applied(FreshEvidence));
}

#[test]
fn rule_2_an_earlier_attempt_is_stale_whatever_it_says() {
    let mut op = export_after([report(Queued).attempt(2).sequence(1)]);
    for state in State::all() {
        op.takes(report(state).attempt(1).sequence(9), Stale(EarlierAttempt));
    }
}

#[test]
fn rule_2_a_stamp_dates_a_report_that_names_no_attempt() {
    let mut op = export_after([report(Failed).sequence(5)]);
    op.retry(by("scheduler")).unwrap();
    op.takes(report(Failed).sequence(4), Stale(EarlierAttempt));
    op.takes(report(Failed).sequence(5), Stale(EarlierAttempt));
    op.clone().takes(report(Failed).sequence(5).source("poller"), Applied(Ending));
    op.clone().takes(report(Failed), Applied(Ending));
    op.takes(report(Failed).sequence(6), Applied(Ending));
    assert_eq!(op.attempt(), 2);
}

#[test]
fn rule_2_a_counter_may_start_again_in_each_named_attempt() {
    let mut op = export_after([report(Failed).attempt(1).sequence(50)]);
    op.retry(by("scheduler")).unwrap();
    op.takes(report(Running).attempt(2).sequence(2), Applied(Ahead));
    op.takes(report(Running).attempt(2).sequence(1), Stale(OldStamp));
    op.takes(report(Running).sequence(3), Confirmed(FreshEvidence));
}

#[test]
fn rule_3_an_ending_stands_within_its_attempt() {
    for ending in [Completed, Failed, Canceled] {
        for state in State::all() {
            let expected = match state {
                same if same == ending => Duplicate(SameState),
                Completed | Failed | Canceled => Conflict(AlreadyEnded),
                _ => Stale(AlreadyEnded),
            };
            export_in(ending).takes(report(state).sequence(9).event("new"), expected);
        }
    }
}

#[test]
fn rule_3_a_later_attempt_contradicts_a_final_ending() {
    for ending in [Completed, Canceled] {
        for state in State::all() {
            let expected =
                if state == ending { Duplicate(SameState) } else { Conflict(AlreadyEnded) };
            export_in(ending).takes(report(state).attempt(2), expected);
        }
    }
}

#[test]
fn rule_3_a_conflict_is_recorded_once_for_each_state_and_attempt() {
    let mut op = export_in(Completed);
    op.takes(report(Failed).reason("timed out").source_time(at(7)), Conflict(AlreadyEnded));
    op.takes(report(Failed).attempt(1).event("other"), Duplicate(KnownConflict));
    op.takes(report(Canceled), Conflict(AlreadyEnded));
    op.takes(report(Failed).attempt(2), Conflict(AlreadyEnded));

    let claims: Vec<_> = op.history().filter_map(|entry| entry.conflict()).collect();
    assert_eq!(claims, [(Failed, 1), (Canceled, 1), (Failed, 2)]);
    let entry = op.history().nth(3).unwrap();
    assert_eq!((entry.previous_state(), entry.state()), (Some(Completed), Completed));
    assert_eq!((entry.actor(), entry.text()), ("provider", Some("timed out")));
    assert_eq!((entry.source_time(), entry.is_move()), (Some(at(7)), false));
    assert_eq!((op.actor(), op.previous_state(), op.reason()), ("worker-1", Some(Running), None));
}

#[test]
fn rule_4_an_ending_applies_whatever_its_stamp_and_leaves_the_mark() {
    for open in [Queued, Running, AwaitingApproval, Unknown] {
        for ending in [Completed, Failed, Canceled] {
            let mut op = export_after([report(open).sequence(9)]);
            op.takes(report(ending).sequence(1), Applied(Ending));
        }
    }
    let mut op = export_after([report(Running).sequence(9), report(Failed).sequence(1)]);
    op.retry(by("scheduler")).unwrap();
    op.takes(report(Running).sequence(9), Stale(EarlierAttempt));
}

#[test]
fn rule_4_a_later_attempt_applies_wherever_an_edge_leads_back() {
    for from in [Accepted, Queued, Running, Failed, Unknown] {
        for state in State::all() {
            let (expected, attempt) = match state {
                Accepted => (Stale(NoWayBack), 1),
                Completed | Failed | Canceled => (Applied(Ending), 3),
                _ => (Applied(LaterAttempt), 3),
            };
            let mut op = export_in(from);
            op.takes(report(state).attempt(3), expected);
            assert_eq!(op.attempt(), attempt);
        }
    }
}

#[test]
fn rule_5_the_same_state_is_confirmed_only_by_something_new() {
    let mut op = export_after([report(Running).sequence(5)]);
    op.takes(report(Running), Duplicate(SameState));
    op.takes(report(Running).sequence(4).event("new"), Stale(OldStamp));
    op.takes(report(Running).sequence(5).event("new"), Duplicate(SameState));
    op.takes(report(Running).sequence(6), Confirmed(FreshEvidence));
    op.takes(report(Running).event("new"), Confirmed(FreshEvidence));
    op.takes(report(Running).sequence(6), Duplicate(SameState));
    op.takes(report(Running).source_time(at(1)), Confirmed(FreshEvidence));
}

#[test]
fn rule_5_a_confirmation_is_news_unless_it_is_of_unknown() {
    let heard = |state, seconds| lifecycle_core::Report::new(state, worker().at(at(seconds)));
    let mut op = export_after([heard(Running, 1)]);
    op.takes(heard(Running, 20).sequence(1), Confirmed(FreshEvidence));
    op.takes(heard(Running, 10).sequence(2), Confirmed(FreshEvidence));
    assert_eq!((op.changed_at(), op.updated_at()), (at(1), at(20)));
    op.takes(heard(Unknown, 30).sequence(3), Applied(LostTrack));
    op.takes(heard(Unknown, 40).sequence(4), Confirmed(FreshEvidence));
    assert_eq!((op.changed_at(), op.updated_at()), (at(30), at(20)));
}

#[test]
fn rule_6_unknown_applies_unless_it_is_older() {
    let mut op = export_after([report(Running).sequence(5)]);
    op.takes(report(Unknown).sequence(4), Stale(OldStamp));
    op.clone().takes(report(Unknown), Applied(LostTrack));
    op.takes(report(Unknown).sequence(5), Applied(LostTrack));
    assert_eq!(op.confirmed_state(), Some(Running));
}

#[test]
fn rule_6_leaving_unknown_is_judged_against_the_last_confirmed_state() {
    let mut op = export_after([report(Running).sequence(1), report(Unknown).sequence(5)]);
    op.takes(report(Running).sequence(4), Stale(OldStamp));
    op.takes(report(Running).sequence(5), Stale(OldStamp));
    op.takes(report(Accepted).sequence(6), Stale(Behind));
    op.takes(report(Queued), Stale(Unproven));
    op.clone().takes(report(Queued).sequence(6), Applied(FreshEvidence));
    op.clone().takes(report(AwaitingApproval), Applied(Ahead));
    op.takes(report(Running), Applied(FreshEvidence));

    export_after([report(Unknown)]).takes(report(Accepted), Applied(FreshEvidence));
}

#[test]
fn rule_6_a_new_attempt_has_no_confirmed_state() {
    let mut op = export_after([report(AwaitingApproval), report(Unknown).attempt(2)]);
    assert_eq!(op.confirmed_state(), None);
    op.takes(report(Accepted), Stale(NoWayBack));
    op.takes(report(Queued), Applied(FreshEvidence));
}

#[test]
fn rule_7_outside_a_cycle_the_graph_outranks_stamps() {
    for state in [Queued, Running, AwaitingApproval] {
        let mut op = accepted::<Export>();
        op.takes(report(Accepted).sequence(5), Confirmed(FreshEvidence));
        op.takes(report(state).sequence(1), Applied(Ahead));
        op.takes(report(Accepted).sequence(9), Stale(Behind));
    }
}

#[test]
fn rule_8_forward_applies_unless_it_is_older() {
    let mut op = export_after([report(Queued).sequence(5)]);
    op.takes(report(Running).sequence(4), Stale(OldStamp));
    op.takes(report(Running).sequence(5), Applied(Ahead));
    op.takes(report(AwaitingApproval), Applied(Ahead));
}

#[test]
fn rule_8_backward_needs_a_newer_stamp_and_keeps_the_attempt() {
    let mut op = export_after([report(Running).sequence(5)]);
    op.takes(report(Queued).sequence(4), Stale(OldStamp));
    op.takes(report(Queued).sequence(5), Stale(Unproven));
    op.takes(report(Queued).source_time(at(9)), Stale(Unproven));
    op.takes(report(Queued).sequence(6), Applied(FreshEvidence));
    assert_eq!(op.attempt(), 1);
}

#[test]
fn rule_8_backward_needs_a_source_that_has_reported_this_stay() {
    let polled = |state, number| report(state).source("poller").sequence(number);
    let mut op = export_after([polled(Running, 1), report(AwaitingApproval).sequence(1)]);
    op.takes(polled(Running, 2), Stale(Unproven));

    let mut lost = op.clone();
    lost.takes(polled(Unknown, 2), Applied(LostTrack));
    lost.takes(polled(Running, 3), Stale(Unproven));

    op.takes(polled(AwaitingApproval, 3), Confirmed(FreshEvidence));
    op.takes(polled(Running, 4), Applied(FreshEvidence));
    op.takes(polled(AwaitingApproval, 5), Applied(Ahead));
    op.takes(report(Running).sequence(2), Stale(Unproven));
}

#[test]
fn a_sequence_number_outranks_a_time_and_a_time_serves_without_one() {
    let stamped = |number, seconds| report(Running).sequence(number).source_time(at(seconds));
    let mut op = export_after([stamped(Some(5), 50)]);
    op.takes(stamped(Some(4), 60), Stale(OldStamp));
    op.takes(stamped(Some(6), 40), Confirmed(FreshEvidence));
    op.takes(stamped(None, 39), Stale(OldStamp));
    op.takes(stamped(None, 40), Duplicate(SameState));
    op.takes(stamped(None, 41), Confirmed(FreshEvidence));
}

#[test]
fn stamps_are_compared_only_within_their_source() {
    let mut op = export_after([report(Queued).source("fast").source_time(at(3600))]);
    op.takes(report(Running).source("slow").source_time(at(1)), Applied(Ahead));
    op.takes(report(AwaitingApproval).source("fast").source_time(at(2)), Stale(OldStamp));
    op.takes(report(AwaitingApproval).source_time(at(0)), Applied(Ahead));
}

#[test]
fn an_outcome_prints_its_name_and_its_reason() {
    let outcomes = [
        (Applied(Ending), "applied: it is an ending"),
        (Confirmed(MissingData), "confirmed: it supplies data that was missing"),
        (Duplicate(KnownEvent), "duplicate: the event id is remembered"),
        (Stale(EarlierAttempt), "stale: it belongs to an earlier attempt"),
        (Conflict(AlreadyEnded), "conflict: the operation has ended"),
        (Illegal(Unrelated), "illegal: neither state can follow the other"),
    ];
    for (outcome, text) in outcomes {
        assert_eq!(outcome.to_string(), text);
        assert_eq!(outcome.is_applied(), outcome.name() == "applied");
    }
}
