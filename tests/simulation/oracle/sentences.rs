//! No status claims more than happened.

use std::time::Duration;

use lifecycle_core::{Lifecycle, Snapshot, State, States};

use super::money::check_ledger;
use crate::{
    bank::Fate,
    chores::{self, CHORES, Chore, PROJECTS, Project},
    jobs::{BATCH, Batch, CAPTURE, ORDERS, Order, PAY, Payment, Policy, REFUNDS, Refund, SILENCE},
    world::World,
};

/// More than hosts with good clocks differ by.
const SKEW: Duration = Duration::from_secs(5);

pub fn check_statuses(world: &World) {
    for op in REFUNDS.iter().flat_map(|id| world.look::<Refund>(id)) {
        check_ledger(world, &op, &PAY);
        check_refund(world, &op);
    }
    for op in ORDERS.iter().flat_map(|id| world.look::<Order>(id)) {
        check_ledger(world, &op, &CAPTURE);
        let is_paid = world.bank.borrow().standing(op.id()).is_some();
        let says_paid =
            matches!(op.state(), Payment::Captured | Payment::Refunding | Payment::Closed);
        assert!(is_paid || !says_paid, "{} is {}, and unpaid", op.id(), op.state());
    }
    check_batch(world, &world.look(BATCH).unwrap());
    check_chores(world);
    super::check_failures_are_final(world);
}

fn check_chores(world: &World) {
    let is_completed = |id: &str| {
        let state = world.look::<Project>(id).map(|op| op.state());
        state.or_else(|| world.look::<Chore>(id).map(|op| op.state())) == Some(State::Completed)
    };
    for id in CHORES.into_iter().filter(|id| is_completed(id)) {
        assert!(world.oracle.borrow().chores_done.contains(id), "{id} completed, and is not done");
    }
    for id in PROJECTS.into_iter().filter(|id| is_completed(id)) {
        assert!(chores::children(id).into_iter().all(is_completed), "{id} completed early");
    }
}

fn check_refund(world: &World, op: &Snapshot<Refund>) {
    let (id, status) = (op.id(), op.status(world.now()));
    let (sentence, oracle, bank) = (status.sentence(), world.oracle.borrow(), world.bank.borrow());
    assert!(!oracle.paid_without_quorum.contains(id), "{id} paid without two different approvers");
    let is_true = if sentence.starts_with("Completed") {
        bank.transfers(id).any(|it| it.fate != Fate::Pending)
    } else if sentence.starts_with("Running") && !sentence.contains("may have stopped") {
        world.now() <= oracle.last_activity[id] + SILENCE + SKEW
    } else if sentence.starts_with("Canceled: approval was refused") {
        oracle.refused.contains(id)
    } else if sentence.starts_with("Canceled on request") {
        let batch = || world.history::<Batch>(BATCH).unwrap();
        let is_called_off = || {
            oracle.canceled.contains(BATCH)
                || batch().history().any(|it| it.state() == State::Failed)
        };
        oracle.canceled.contains(id) || (op.parent().is_some() && is_called_off())
    } else {
        true
    };
    assert!(is_true, "{id} says {sentence:?}");
}

fn check_batch(world: &World, batch: &Snapshot<Batch>) {
    /// Whether it has ever ended, and whether well. An amendment may have reopened it since.
    fn record<J: Lifecycle>(world: &World, id: &str, success: J::State) -> (bool, bool) {
        let states: Vec<_> = world
            .history::<J>(id)
            .iter()
            .flat_map(|op| op.history())
            .map(|it| it.state())
            .collect();
        (
            states.iter().any(|it| it.is_terminal()),
            states.iter().any(|it| it.tag() == success.tag()),
        )
    }
    if batch.state() != State::Completed {
        return;
    }
    let refunds = REFUNDS[..3].iter().map(|id| record::<Refund>(world, id, State::Completed));
    let children: Vec<_> =
        refunds.chain([record::<Order>(world, ORDERS[0], Payment::Closed)]).collect();
    let may_fail = match batch.job().unwrap().policy {
        Policy::AllSucceed => 0,
        Policy::OneMayFail => 1,
        Policy::AllEnd => children.len(),
    };
    assert!(children.iter().all(|(has_ended, _)| *has_ended), "the batch completed early");
    let failures = children.iter().filter(|(_, has_succeeded)| !has_succeeded).count();
    assert!(failures <= may_fail, "the batch completed with {failures} failures");
}
