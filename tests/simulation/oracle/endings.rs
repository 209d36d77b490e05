//! Once the faults stop, nothing is left behind.

use std::collections::BTreeSet;

use lifecycle_core::{Lifecycle, block_on};

use crate::{
    jobs::{BATCH, Batch, ORDERS, Order, REFUNDS, Refund},
    world::World,
};

fn open<J: Lifecycle>(world: &World, ids: &[&'static str]) -> Vec<&'static str> {
    let is_open = |id: &&str| world.look::<J>(id).is_some_and(|op| !op.has_ended());
    ids.iter().copied().filter(is_open).collect()
}

pub fn unfinished(world: &World) -> Vec<&'static str> {
    [open::<Batch>(world, &[BATCH]), open::<Refund>(world, &REFUNDS), open::<Order>(world, &ORDERS)]
        .concat()
}

fn listed<J: Lifecycle>(world: &World) -> Vec<String> {
    let health = block_on(world.observer::<J>().health()).unwrap();
    let unknown = health.overdue_unknowns().items().iter().map(|it| it.id());
    let late = health.missed_deadlines().items().iter().map(|it| it.id());
    let in_doubt = health.effects_in_doubt().items().iter().map(|it| it.id());
    let misdated = health.future_dated().items().iter().map(|it| it.id());
    unknown.chain(late).chain(in_doubt).chain(misdated).map(String::from).collect()
}

/// After hours in which only the sweep ran, each operation has ended or is listed by health.
pub fn check_nothing_is_forgotten(world: &World) {
    let listed = [listed::<Batch>(world), listed::<Refund>(world), listed::<Order>(world)].concat();
    let unfinished = unfinished(world);
    let has_open_child = unfinished.iter().any(|id| REFUNDS[..3].contains(id) || *id == ORDERS[0]);
    for id in unfinished {
        let is_listed = listed.iter().any(|it| it == id) || (id == BATCH && has_open_child);
        assert!(is_listed, "{id} is stuck, and health does not say so");
    }
}

pub fn check_notifications(world: &World) {
    for op in REFUNDS.iter().flat_map(|id| world.history::<Refund>(id)) {
        let moves: BTreeSet<_> =
            op.history().filter(|it| it.is_move()).map(|it| it.number()).collect();
        assert_eq!(world.oracle.borrow().notifications.get(op.id()), Some(&moves), "{}", op.id());
    }
}
