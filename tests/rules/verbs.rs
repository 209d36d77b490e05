//! Every verb in every state, checked at run time.

use lifecycle_core::{
    Action, Error, ErrorKind, Finding, Operation,
    Outcome::{Applied, Confirmed, Conflict, Duplicate},
    Pause, Reason,
    State::{self, *},
    States,
};

use crate::support::*;

type Verb = fn(&mut Operation<Export>) -> Result<lifecycle_core::Outcome, Error>;

const WORKABLE: &[State] = &[Accepted, Queued, Running, AwaitingApproval];

/// Each verb, the states that allow it, and where it leads if it moves.
const VERBS: &[(Action, Verb, &[State], Option<State>)] = &[
    (Action::Enqueue, |op| op.enqueue(worker()), &[Accepted], Some(Queued)),
    (Action::Start, |op| op.start(worker()), &[Accepted, Queued], Some(Running)),
    (Action::Complete, |op| op.complete("x".into(), worker()), &[Running], Some(Completed)),
    (Action::Fail, |op| op.fail("x", worker()), WORKABLE, Some(Failed)),
    (Action::Retry, |op| op.retry(worker()), &[Running, Failed], Some(Queued)),
    (Action::Restart, |op| op.restart(worker()), &[Running, Failed], Some(Queued)),
    (Action::Reject, |op| op.reject("x", worker()), &[Accepted], Some(Canceled)),
    (
        Action::Pause,
        |op| op.pause(Pause::approval(), worker()),
        &[Accepted, Queued, Running],
        Some(AwaitingApproval),
    ),
    (Action::MarkUnknown, |op| op.mark_unknown(worker()), WORKABLE, Some(Unknown)),
    (Action::Reconcile, |op| op.reconcile(Finding::Running, worker()), &[Unknown], Some(Running)),
    (Action::Assign, |op| op.assign("on-call", at(60), worker()), &[Unknown], None),
    (Action::Checkpoint, |op| op.checkpoint(&1, worker()), &[Running, AwaitingApproval], None),
    (Action::Spend, |op| op.spend(1, worker()), &[Running], None),
    (
        Action::SetBudget,
        |op| op.set_budget(1, worker()),
        &[Accepted, Queued, Running, AwaitingApproval, Failed, Unknown],
        None,
    ),
];

#[test]
fn each_verb_works_in_its_states_and_is_refused_in_the_rest() {
    for &(action, verb, legal, target) in VERBS {
        for state in State::all() {
            let mut op = export_in(state);
            let is_legal = legal.contains(&state);
            assert_eq!(op.allowed().any(|it| it == action), is_legal, "{action} in {state}");
            if !is_legal {
                let kind = match (action, state) {
                    (Action::Enqueue | Action::Start, AwaitingApproval) => ErrorKind::PausePending,
                    _ => ErrorKind::IllegalMove,
                };
                op.refuses(kind, verb);
                continue;
            }
            let count = op.entry_count();
            assert_eq!(verb(&mut op).unwrap(), DONE, "{action} in {state}");
            let entry = op.history().last().unwrap();
            assert_eq!((entry.number(), entry.action()), (count + 1, action));
            assert_eq!((entry.previous_state(), entry.is_move()), (Some(state), target.is_some()));
            assert_eq!(op.state(), target.unwrap_or(state));
            let retries = matches!(action, Action::Retry | Action::Restart);
            assert_eq!(op.attempt(), 1 + u32::from(retries));
        }
    }
}

#[test]
fn a_heartbeat_needs_running_work_and_writes_no_entry() {
    for state in State::all().filter(|state| *state != Running) {
        export_in(state).refuses(ErrorKind::IllegalMove, |op| op.heartbeat(worker()));
    }
    let mut op = export_in(Running);
    assert_eq!(op.heartbeat(worker().at(at(9))).unwrap(), Confirmed(Reason::Command));
    assert_eq!((op.entry_count(), op.updated_at()), (2, at(9)));
}

#[test]
fn a_refusal_names_the_state_the_move_and_the_moves_allowed() {
    let message = export_in(Completed).refuses(ErrorKind::IllegalMove, |op| op.start(worker()));
    let expected = "cannot start an operation that is completed; allowed: amend, annotate, link";
    assert_eq!(message, expected);
}

#[test]
fn a_failure_has_ended_but_is_not_final() {
    for state in State::all() {
        let op = export_in(state);
        assert_eq!(op.has_ended(), matches!(state, Completed | Failed | Canceled));
        assert_eq!(op.is_final(), matches!(state, Completed | Canceled));
    }
}

#[test]
fn an_endings_data_shows_only_while_it_stands() {
    let mut op = export_in(Failed);
    assert_eq!((op.reason(), op.cause()), (Some("the disk is full"), None));
    op.retry(worker()).unwrap();
    assert_eq!(op.reason(), None);
    op.start(worker()).unwrap();
    op.complete("orders.csv".into(), worker()).unwrap();
    assert_eq!((op.output().unwrap().as_deref(), op.reason()), (Some("orders.csv"), None));
    assert_eq!(op.winning_attempt(), Some(2));
}

#[test]
fn max_retries_counts_retry_commands_and_nothing_else() {
    let mut op = job_in::<TwoRetries>(Failed);
    op.retry(worker()).unwrap();
    op.takes(report(Running).attempt(5), Applied(Reason::LaterAttempt));
    op.amend(Running, "it was restarted by hand", by("operator")).unwrap();
    op.restart(worker()).unwrap();
    op.start(worker()).unwrap();
    op.refuses(ErrorKind::RetriesExhausted, |op| op.restart(worker()));
    op.fail("again", worker()).unwrap();
    let message = op.refuses(ErrorKind::RetriesExhausted, |op| op.retry(worker()));
    assert_eq!(
        message,
        "cannot retry: the job's `max_retries` is used up, at 2; `rerun` gives it another go"
    );
    assert_eq!((op.attempt(), op.is_final()), (7, true));
    op.takes(report(Queued).attempt(8), Conflict(Reason::AlreadyEnded));
}

#[test]
fn with_no_retries_a_failure_is_final_for_reports_too() {
    let mut op = job_in::<OneShot>(Failed);
    assert!(op.is_final());
    op.refuses(ErrorKind::RetriesExhausted, |op| op.retry(worker()));
    op.takes(report(Running).attempt(2), Conflict(Reason::AlreadyEnded));
    op.takes(report(Failed).attempt(2), Duplicate(Reason::SameState));
}

#[test]
fn a_command_that_repeats_an_event_id_changes_nothing_whatever_its_verb() {
    let mut op = export_in(Running);
    assert_eq!(op.retry(worker().event("e1")).unwrap(), DONE);
    op.start(worker()).unwrap();
    let before = bytes(&op);
    assert_eq!(op.retry(worker().event("e1")).unwrap(), Duplicate(Reason::KnownEvent));
    assert_eq!(op.enqueue(by("api").event("e1")).unwrap(), Duplicate(Reason::KnownEvent));
    assert_eq!(bytes(&op), before);
}

#[test]
fn only_a_command_that_wrote_something_uses_up_its_event_id() {
    let mut op = export_in(Queued);
    op.link("ticket", "7", worker()).unwrap();
    assert_eq!(op.link("ticket", "7", worker().event("e1")).unwrap(), Duplicate(Reason::SameState));
    op.refuses(ErrorKind::IllegalMove, |op| op.retry(worker().event("e1")));
    assert_eq!(op.start(worker().event("e1")).unwrap(), DONE);
}

#[test]
fn commands_and_reports_do_not_share_event_ids() {
    let mut op = accepted::<Export>();
    op.enqueue(worker().event("e1")).unwrap();
    op.takes(report(Running).event("e1"), Applied(Reason::Ahead));
    op.takes(report(Running).event("e2"), Confirmed(Reason::FreshEvidence));
    assert_eq!(op.fail("x", worker().event("e2")).unwrap(), DONE);
}
