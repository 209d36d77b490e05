//! A job's guard.

use lifecycle_core::{
    Action, BoxError, Command, ErrorKind, Lifecycle, Operation, Outcome, Pause, Reason, State,
};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "deploy", guard = only_the_owner)]
struct Deploy {
    owner: String,
}

/// Refuses with everything that it can see, for the tests to compare.
fn only_the_owner(command: &Command<Deploy>) -> Result<(), BoxError> {
    if command.actor() == command.job()?.owner {
        return Ok(());
    }
    let (id, state, attempt) = (command.id(), command.state(), command.attempt());
    Err(format!("{id} {state} {attempt} {:?} {:?}", command.target(), command.action()).into())
}

fn running() -> Operation<Deploy> {
    let op = Deploy { owner: "owner".into() }.accept("deploy-1", by("api")).unwrap();
    op.start(by("owner")).unwrap().erase()
}

#[test]
fn a_guard_sees_the_command_and_its_refusal_changes_nothing() {
    let mut op = running();
    let message = op.refuses(ErrorKind::Guard, |op| op.cancel(worker()));
    assert_eq!(message, "the guard refused cancel: deploy-1 running 1 None Cancel");
    op.retry(by("owner")).unwrap();
    let message = op.refuses(ErrorKind::Guard, |op| op.amend(State::Failed, "x", worker()));
    assert_eq!(message, "the guard refused amend: deploy-1 queued 2 Some(Failed) Amend");
}

#[test]
fn every_command_passes_the_guard() {
    let mut op = running();
    let mut refuses = |action: Action, verb: fn(&mut Operation<Deploy>) -> Result<_, _>| {
        let message = op.refuses::<Outcome>(ErrorKind::Guard, verb);
        assert!(message.ends_with(&format!("{action:?}")), "{message}");
    };
    refuses(Action::Complete, |op| op.complete((), worker()));
    refuses(Action::Fail, |op| op.fail("x", worker()));
    refuses(Action::Retry, |op| op.retry(worker()));
    refuses(Action::Restart, |op| op.restart(worker()));
    refuses(Action::Pause, |op| op.pause(Pause::approval(), worker()));
    refuses(Action::RequestCancel, |op| op.request_cancel(worker()).map(|_| DONE));
    refuses(Action::MarkUnknown, |op| op.mark_unknown(worker()));
    refuses(Action::Heartbeat, |op| op.heartbeat(worker()));
    refuses(Action::Checkpoint, |op| op.checkpoint(&(), worker()));
    refuses(Action::Spend, |op| op.spend(1, worker()));
    refuses(Action::SetBudget, |op| op.set_budget(1, worker()));
    refuses(Action::Annotate, |op| op.annotate("x", worker()));
    refuses(Action::Link, |op| op.link("x", "y", worker()));
}

#[test]
fn reports_and_repeats_do_not_ask_the_guard() {
    let mut op = running();
    op.fail("x", by("owner").event("e1")).unwrap();
    assert_eq!(op.fail("x", worker().event("e1")).unwrap(), Outcome::Duplicate(Reason::KnownEvent));
    op.takes(report(State::Completed).attempt(2), Outcome::Applied(Reason::Ending));
}
