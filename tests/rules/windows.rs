//! What an operation forgets, so that a long job never jams.

use lifecycle_core::{
    Operation,
    Outcome::{Confirmed, Conflict, Duplicate, Stale},
    Reason::*,
    State::*,
    limits::{CONFLICT_WINDOW, EVENT_WINDOW, SOURCE_WINDOW},
};

use crate::support::*;

#[test]
fn the_windows_are_as_documented() {
    assert_eq!((EVENT_WINDOW, SOURCE_WINDOW, CONFLICT_WINDOW), (64, 32, 32));
}

#[test]
fn the_oldest_event_id_is_forgotten_first() {
    let event = |number: usize| report(Running).event(number.to_string());
    let mut op = export_in(Running);
    for newest in 0..3 * EVENT_WINDOW {
        op.takes(event(newest), Confirmed(FreshEvidence));
        op.takes(event(newest), Duplicate(KnownEvent));
        let oldest = (newest + 1).saturating_sub(EVENT_WINDOW);
        op.takes(event(oldest), Duplicate(KnownEvent));
        if let Some(forgotten) = oldest.checked_sub(1) {
            let mut reloaded = Operation::<Export>::from_bytes(&bytes(&op)).unwrap();
            reloaded.takes(event(oldest), Duplicate(KnownEvent));
            reloaded.takes(event(forgotten), Confirmed(FreshEvidence));
        }
    }
}

#[test]
fn commands_use_the_same_window() {
    let mut op = export_in(Running);
    let mut annotate = |id: usize| op.annotate("x", worker().event(id.to_string())).unwrap();
    (0..EVENT_WINDOW).for_each(|id| assert_eq!(annotate(id), DONE));
    assert_eq!(annotate(0), Duplicate(KnownEvent));
    assert_eq!(annotate(EVENT_WINDOW), DONE);
    assert_eq!(annotate(0), DONE);
}

#[test]
fn the_source_that_was_heard_longest_ago_is_forgotten_first() {
    let from = |source: usize, number| report(Running).source(source.to_string()).sequence(number);
    let mut op = export_in(Running);
    (0..SOURCE_WINDOW).for_each(|source| op.takes(from(source, 5), Confirmed(FreshEvidence)));
    (0..SOURCE_WINDOW).for_each(|source| op.takes(from(source, 4), Stale(OldStamp)));
    op.takes(from(0, 6), Confirmed(FreshEvidence));
    op.takes(from(SOURCE_WINDOW, 5), Confirmed(FreshEvidence));
    op.takes(from(0, 4), Stale(OldStamp));
    op.takes(from(2, 4), Stale(OldStamp));
    op.clone().takes(from(1, 4), Confirmed(FreshEvidence));
    // Hearing from it again does not bring its old mark back.
    op.takes(report(Running).source("1").event("no stamp"), Confirmed(FreshEvidence));
    op.takes(from(1, 4), Confirmed(FreshEvidence));
}

#[test]
fn a_forgotten_conflict_is_recorded_again_and_the_ending_still_stands() {
    let failure = |attempt: usize| report(Failed).attempt(attempt as u32);
    let mut op = export_in(Completed);
    (1..=CONFLICT_WINDOW).for_each(|attempt| op.takes(failure(attempt), Conflict(AlreadyEnded)));
    op.takes(failure(1), Duplicate(KnownConflict));
    op.takes(failure(CONFLICT_WINDOW + 1), Conflict(AlreadyEnded));
    op.takes(failure(2), Duplicate(KnownConflict));
    op.takes(failure(1), Conflict(AlreadyEnded));
}

#[test]
fn endless_confirmations_stop_adding_bytes() {
    let mut op = export_in(Running);
    let mut size_after = |numbers: std::ops::Range<u32>| {
        for name in numbers.map(|number| number.to_string()) {
            op.observe(report(Running).source(&name).event(&name).sequence(1)).unwrap();
        }
        bytes(&op).len()
    };
    assert_eq!(size_after(0..100), size_after(100..2000));
}
