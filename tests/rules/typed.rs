//! Typed handles. The moves that they lack are in the compile-fail tests.

use lifecycle_core::{
    Decision, ErrorKind, Finding, Lifecycle, Operation, Pause, State, States, Typed, markers::*,
    types::Marker,
};

use crate::support::*;

fn handle<S: Marker<State = State>>(state: State) -> Operation<Export, S> {
    export_in(state).narrow().unwrap()
}

fn canceling() -> Operation<Export, Canceling> {
    handle::<Running>(State::Running).request_cancel(by("owner")).unwrap()
}

/// Asserts that each typed verb has the stated type, that the operation really is in that state,
/// and that it is byte for byte what the run-time verb makes.
macro_rules! assert_moves {
    ($from:expr; $($verb:ident($($argument:expr),*) -> $next:ty),+ $(,)?) => {$({
        let typed: Operation<Export, $next> = $from.$verb($($argument,)* worker()).unwrap();
        let mut dynamic = $from.erase();
        dynamic.$verb($($argument,)* worker()).unwrap();
        assert_eq!(bytes(&typed), bytes(&dynamic.narrow::<$next>().unwrap()));
    })+};
}

#[test]
fn each_typed_verb_leads_where_its_type_says() {
    assert_moves!(handle::<Accepted>(State::Accepted);
        enqueue() -> Queued, start() -> Running, pause(Pause::approval()) -> AwaitingApproval,
        fail("x") -> Failed, reject("x") -> Canceled, request_cancel() -> Canceled,
        cancel() -> Canceled, mark_unknown() -> Unknown,
    );
    assert_moves!(handle::<Queued>(State::Queued);
        start() -> Running, pause(Pause::approval()) -> AwaitingApproval, fail("x") -> Failed,
        request_cancel() -> Canceled, cancel() -> Canceled, mark_unknown() -> Unknown,
    );
    assert_moves!(handle::<Running>(State::Running);
        complete("x".into()) -> Completed, fail("x") -> Failed, retry() -> Queued,
        restart() -> Queued, pause(Pause::approval()) -> AwaitingApproval,
        request_cancel() -> Canceling, cancel() -> Canceled, mark_unknown() -> Unknown,
    );
    assert_moves!(canceling();
        complete("x".into()) -> Completed, fail("x") -> Canceled, cancel() -> Canceled,
        mark_unknown() -> Unknown,
    );
    let parked = || export_after([report(State::AwaitingApproval)]);
    assert_moves!(parked().narrow::<AwaitingApproval>().unwrap();
        enqueue() -> Queued, start() -> Running, fail("x") -> Failed,
        request_cancel() -> Canceled, cancel() -> Canceled, mark_unknown() -> Unknown,
    );
    assert_moves!(handle::<Failed>(State::Failed);
        retry() -> Queued, restart() -> Queued, request_cancel() -> Failed,
    );
    assert_moves!(handle::<Unknown>(State::Unknown);
        assign("on-call", at(60)) -> Unknown, request_cancel() -> Unknown, cancel() -> Canceled,
    );
}

#[test]
fn a_verb_with_several_possible_results_gives_a_run_time_handle() {
    let pause = Pause::approval().deadline(at(5));
    let paused = handle::<Running>(State::Running).pause(pause, worker()).unwrap();
    let id = paused.pending_pause().unwrap().id();
    let results: [Operation<Export>; 4] = [
        paused.clone().decide(Decision::approve(id), by("reviewer")).unwrap(),
        paused.expire(id, worker().at(at(5))).unwrap(),
        handle::<Unknown>(State::Unknown).reconcile(Finding::Running, worker()).unwrap(),
        handle::<Completed>(State::Completed).amend(State::Failed, "empty", worker()).unwrap(),
    ];
    let expected = [State::Queued, State::Canceled, State::Running, State::Failed];
    assert_eq!(results.map(|op| op.state()), expected);
}

#[test]
fn typed_gives_the_handle_of_the_current_state() {
    let name = |op: Operation<Export>| match op.typed() {
        Typed::Accepted(_) => "accepted",
        Typed::Queued(_) => "queued",
        Typed::Running(_) => "running",
        Typed::Canceling(_) => "canceling",
        Typed::AwaitingApproval(_) => "awaiting_approval",
        Typed::Completed(_) => "completed",
        Typed::Failed(_) => "failed",
        Typed::Canceled(_) => "canceled",
        Typed::Unknown(_) => "unknown",
    };
    for state in State::all() {
        let op = export_in(state);
        assert_eq!(format!("{:?}", op.clone().typed()), format!("{op:?}"));
        assert_eq!(name(op), state.name());
    }
    assert_eq!(name(canceling().into()), "canceling");
}

#[test]
fn narrowing_to_the_wrong_state_gives_the_operation_back() {
    let error = export_in(State::Queued).narrow::<Running>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::IllegalMove);
    assert_eq!(error.to_string(), "the operation is queued, not running");
    assert_eq!(bytes(&error.into_operation::<Export>().unwrap()), bytes(&export_in(State::Queued)));

    let error = canceling().erase().narrow::<Running>().unwrap_err();
    assert_eq!(error.to_string(), "the operation is canceling, not running");
    let error = export_in(State::Running).narrow::<Canceling>().unwrap_err();
    assert_eq!(error.to_string(), "the operation is running, not canceling");
}

#[test]
fn a_refused_typed_verb_gives_the_operation_back_as_its_own_type_only() {
    let paused = handle::<AwaitingApproval>(State::AwaitingApproval);
    let error = paused.clone().start(worker()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PausePending);
    assert!(error.clone().into_operation::<Race>().is_none());
    assert_eq!(bytes(&error.into_operation::<Export>().unwrap()), bytes(&paused));

    let error = paused.erase().start(worker()).unwrap_err();
    assert!(error.into_operation::<Export>().is_none());
}

#[test]
fn a_typed_verb_that_is_a_duplicate_cannot_claim_the_next_state() {
    let op = Export.accept("op-1", by("api").event("e1")).unwrap();
    let error = op.enqueue(by("api").event("e1")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Duplicate);
    assert_eq!(error.into_operation::<Export>().unwrap().state(), State::Accepted);
}

#[test]
fn a_typed_retry_cannot_claim_to_be_queued_when_it_leads_back_to_a_pause() {
    let failed = handle::<AwaitingApproval>(State::AwaitingApproval).fail("x", worker()).unwrap();
    assert_eq!(failed.clone().restart(worker()).unwrap_err().kind(), ErrorKind::PausePending);
    let error = failed.retry(worker()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PausePending);

    let mut op = error.into_operation::<Export>().unwrap();
    op.retry(worker()).unwrap();
    assert_eq!((op.state(), op.attempt()), (State::AwaitingApproval, 2));
}
