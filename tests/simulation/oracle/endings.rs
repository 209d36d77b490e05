//! Once the faults stop, nothing is left behind.

use std::{collections::BTreeSet, time::Duration};

use lifecycle_core::{ErrorKind, Lifecycle, PauseReason, Snapshot, Standard, State, block_on};

use crate::{
    chores::{self, CHORES, Chore, PROJECTS, Project},
    jobs::{BATCH, Batch, ORDERS, Order, REFUNDS, Refund},
    world::{Sabotage, World},
};

/// How long a worker or a provider may take to show up, before somebody must be told.
const PATIENCE: Duration = Duration::from_hours(24);

fn open<J: Lifecycle>(world: &World, ids: &[&'static str]) -> Vec<&'static str> {
    let is_open = |id: &&str| world.look::<J>(id).is_some_and(|op| !op.has_ended());
    ids.iter().copied().filter(is_open).collect()
}

pub fn unfinished(world: &World) -> Vec<&'static str> {
    [
        open::<Batch>(world, &[BATCH]),
        open::<Refund>(world, &REFUNDS),
        open::<Order>(world, &ORDERS),
        open::<Project>(world, &PROJECTS),
        open::<Chore>(world, &CHORES),
    ]
    .concat()
}

fn listed<J: Lifecycle>(world: &World) -> Vec<String> {
    let health = block_on(world.observer::<J>().health()).unwrap();
    let unknown = health.overdue_unknowns().items().iter().map(|it| it.id());
    let late = health.missed_deadlines().items().iter().map(|it| it.id());
    let in_doubt = health.effects_in_doubt().items().iter().map(|it| it.id());
    let misdated = health.future_dated().items().iter().map(|it| it.id());
    let is_read = world.sabotage != Some(Sabotage::NobodyReadsWhatIsStranded);
    let stranded = health.stranded().items().iter().filter(|_| is_read).map(|it| it.id());
    unknown.chain(late).chain(in_doubt).chain(misdated).chain(stranded).map(String::from).collect()
}

fn has_open_child(world: &World, id: &str) -> bool {
    let children = match id {
        BATCH => [&REFUNDS[..3], &ORDERS[..1]].concat(),
        _ => chores::children(id),
    };
    unfinished(world).iter().any(|it| children.contains(it))
}

/// After hours in which only the sweep ran, each job that has deadlines has ended or is listed.
pub fn check_deadlines_were_kept(world: &World) {
    let listed = [listed::<Batch>(world), listed::<Refund>(world), listed::<Order>(world)].concat();
    for id in unfinished(world).into_iter().filter(|id| !chores::all().contains(id)) {
        let is_listed = listed.iter().any(|it| it == id) || has_open_child(world, id);
        assert!(is_listed, "{id} is stuck, and health does not say so");
    }
}

/// Just after a sweep, each open operation has a worker, a due time, a person or a line in health.
/// A parent may have an open child instead, of which the same holds.
pub fn check_nothing_is_forgotten(world: &World) {
    fn check<J: Lifecycle>(
        world: &World,
        ids: &[&'static str],
        has_someone: fn(&World, &Snapshot<J>) -> bool,
    ) {
        let listed = listed::<J>(world);
        for op in open::<J>(world, ids).into_iter().flat_map(|id| world.look::<J>(id)) {
            let is_due = op
                .due_at()
                .is_some_and(|due| (world.now()..=world.now() + PATIENCE).contains(&due));
            assert!(
                is_due || has_someone(world, &op) || listed.iter().any(|it| it == op.id()),
                "{} is forgotten: {}",
                op.id(),
                op.status(world.now())
            );
        }
    }
    check::<Batch>(world, &[BATCH], has_someone);
    check::<Refund>(world, &REFUNDS, has_someone);
    check::<Order>(world, &ORDERS, |_, _| false);
    check::<Project>(world, &PROJECTS, has_someone);
    check::<Chore>(world, &CHORES, has_someone);
}

fn has_someone<J: Standard>(world: &World, op: &Snapshot<J>) -> bool {
    let is_recent =
        world.now() < op.updated_at().max(op.not_before().unwrap_or(op.updated_at())) + PATIENCE;
    match op.state() {
        State::Running if op.is_joining() => has_open_child(world, op.id()),
        // One of our own workers would have a due time.
        State::Running => op.actor() == "provider" && is_recent,
        State::Accepted | State::Queued => is_recent,
        State::AwaitingApproval => {
            op.pending_pause().is_none_or(|pause| pause.reason() == PauseReason::HumanInput)
        }
        _ => false,
    }
}

/// A failure is final, unless a person or a provider chose to leave it open. And if it is not final,
/// it can be retried.
pub fn check_failures_are_final(world: &World) {
    fn check<J: Standard>(world: &World, ids: &[&str]) {
        let failed = ids.iter().flat_map(|id| world.look::<J>(id));
        for mut op in failed.filter(|op| op.state() == State::Failed) {
            let (id, is_final) = (op.id().to_owned(), op.is_final());
            let left_open = &world.oracle.borrow().failures_left_open;
            let is_left_open = left_open
                .iter()
                .any(|it| it.starts_with(&id) || (id == BATCH && REFUNDS.contains(it)));
            assert!(is_final || is_left_open, "nothing will retry {id}, and it is not final");
            // One whose request has had its answer can be retried once that effect is revoked.
            let is_refused =
                op.retry("oracle").is_err_and(|it| it.kind() != ErrorKind::AlreadyAnswered);
            assert_eq!(is_refused, is_final, "whether {id} can be retried");
        }
    }
    check::<Batch>(world, &[BATCH]);
    check::<Refund>(world, &REFUNDS);
    check::<Project>(world, &PROJECTS);
    check::<Chore>(world, &CHORES);
}

pub fn check_notifications(world: &World) {
    for op in REFUNDS.iter().flat_map(|id| world.history::<Refund>(id)) {
        let moves: BTreeSet<_> =
            op.history().filter(|it| it.is_move()).map(|it| it.number()).collect();
        assert_eq!(world.oracle.borrow().notifications.get(op.id()), Some(&moves), "{}", op.id());
    }
}
