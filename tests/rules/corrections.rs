//! Amending, importing, annotating and linking.

use lifecycle_core::{
    Action, Cause, ErrorKind, Lifecycle,
    Outcome::{Applied, Duplicate, Stale},
    Reason,
    State::{self, *},
    States,
};

use crate::support::*;

#[test]
fn an_amendment_leads_from_any_state_to_any_and_opens_an_attempt() {
    for from in State::all() {
        for to in State::all() {
            let mut op = export_in(from);
            assert_eq!(op.amend(to, "a wrong webhook", by("operator")).unwrap(), DONE);
            assert_eq!((op.state(), op.previous_state()), (to, Some(from)));
            assert_eq!((op.attempt(), op.actor()), (2, "operator"));
            assert_eq!((op.output().unwrap(), op.reason()), (None, None));
            assert_eq!(op.cause(), (to == Canceled).then_some(Cause::Unspecified));
            assert_eq!(op.pending_pause().is_some(), [from, to] == [State::AwaitingApproval; 2]);
            let entry = op.history().last().unwrap();
            assert_eq!((entry.action(), entry.text()), (Action::Amend, Some("a wrong webhook")));
        }
    }
}

#[test]
fn an_amendment_needs_a_reason() {
    let mut op = export_in(Completed);
    let message = op.refuses(ErrorKind::InvalidInput, |op| op.amend(Queued, "", worker()));
    assert_eq!(message, "the amendment's reason is empty");
}

#[test]
fn the_report_that_was_corrected_cannot_undo_the_amendment() {
    for (wrong, expected) in [
        (report(Completed), Stale(Reason::Amended)),
        (report(Completed).attempt(1), Stale(Reason::Amended)),
        (report(Completed).sequence(3), Stale(Reason::Amended)),
        (report(Completed).event("e1"), Duplicate(Reason::KnownEvent)),
    ] {
        let mut op = export_after([wrong.clone()]);
        op.amend(Queued, "it never ran", by("operator")).unwrap();
        op.takes(wrong, expected);
    }
}

#[test]
fn after_an_amendment_a_report_needs_the_new_attempt_or_a_newer_stamp() {
    let mut op = export_after([report(Completed).sequence(3)]);
    op.amend(Queued, "it never ran", by("operator")).unwrap();
    op.takes(report(Running).sequence(9).source("unheard"), Stale(Reason::Amended));
    op.takes(report(Running).sequence(4).attempt(1), Stale(Reason::EarlierAttempt));
    op.clone().takes(report(Running).attempt(2), Applied(Reason::Ahead));
    op.clone().takes(report(Running).attempt(3), Applied(Reason::LaterAttempt));
    op.takes(report(Running).sequence(4), Applied(Reason::Ahead));
    op.takes(report(Completed), Stale(Reason::Amended));
}

#[test]
fn an_amendment_forgets_a_races_winner() {
    let mut op = after::<Race>([report(Running).attempt(2), report(Completed).attempt(1)]);
    op.amend(Running, "its output was empty", by("operator")).unwrap();
    op.takes(report(Completed).attempt(1), Stale(Reason::Amended));
    op.takes(report(Completed).attempt(3), Applied(Reason::Ending));
    assert_eq!(op.winning_attempt(), Some(3));
}

#[test]
fn an_amendment_withdraws_a_cancel_request() {
    let mut op = export_in(Running);
    op.request_cancel(by("owner")).unwrap();
    op.amend(Running, "the wrong job was stopped", by("operator")).unwrap();
    assert_eq!(op.cancel_request(), None);
    assert_eq!(op.fail("x", worker()).unwrap(), DONE);
}

#[test]
fn an_import_invents_no_history() {
    for state in State::all() {
        let op = Export.import("row-7", state, by("migration").at(at(5))).unwrap();
        assert_eq!((op.id(), op.state(), op.previous_state()), ("row-7", state, None));
        assert_eq!((op.attempt(), op.actor(), op.created_at()), (1, "migration", at(5)));
        assert_eq!(op.updated_at(), at(5));
        assert_eq!(op.confirmed_state(), Some(state).filter(|state| *state != Unknown));
        let history: Vec<_> = op.history().map(|it| (it.action(), it.previous_state())).collect();
        assert_eq!(history, [(Action::Import, None)]);
    }
}

#[test]
fn an_imported_operation_is_as_protected_as_any() {
    let import = |state| Export.import("row-7", state, by("migration")).unwrap();
    import(Running).takes(report(Queued).sequence(1), Stale(Reason::Unproven));
    import(Completed).takes(report(Running), Stale(Reason::AlreadyEnded));
    import(Unknown).takes(report(Queued), Applied(Reason::FreshEvidence));
    assert_eq!(import(Failed).retry(worker()).unwrap(), DONE);
}

#[test]
fn an_annotation_is_an_entry_and_nothing_more() {
    for state in State::all() {
        let (before, mut op) = (export_in(state), export_in(state));
        assert_eq!(op.annotate("told the user", by("agent").at(at(9))).unwrap(), DONE);
        let entry = op.history().last().unwrap();
        assert_eq!((entry.action(), entry.text()), (Action::Annotate, Some("told the user")));
        assert_eq!((entry.previous_state(), entry.state()), (Some(state), state));
        assert_eq!((entry.actor(), entry.at(), entry.is_move()), ("agent", at(9), false));
        assert_eq!((op.actor(), op.previous_state()), (before.actor(), before.previous_state()));
        assert_eq!((op.changed_at(), op.updated_at()), (at(0), at(0)));
    }
}

#[test]
fn references_accumulate_and_the_newest_of_a_name_answers() {
    let mut op = export_in(Completed);
    assert_eq!((op.reference("batch"), op.conversation()), (None, None));
    assert_eq!(op.link("batch", "b1", worker()).unwrap(), DONE);
    assert_eq!(op.link("batch", "b2", worker()).unwrap(), DONE);
    assert_eq!(op.link_conversation("b1", worker()).unwrap(), DONE);
    assert_eq!(op.link("batch", "b1", worker()).unwrap(), Duplicate(Reason::SameState));

    let references: Vec<_> = op.references().collect();
    assert_eq!(references, [("batch", "b1"), ("batch", "b2"), ("conversation", "b1")]);
    assert_eq!((op.reference("batch"), op.conversation()), (Some("b2"), Some("b1")));
    let entry = op.history().last().unwrap();
    assert_eq!((entry.number(), entry.action()), (6, Action::Link));
    assert_eq!(entry.text(), Some("conversation = b1"));
}
