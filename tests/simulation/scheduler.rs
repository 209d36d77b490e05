//! Runs hosts a step at a time, in the order that the seed gives: through a storm, and then in calm.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use lifecycle_core::{Action, Error, ErrorKind, Search, block_on, store::FullStore};

use crate::{
    errand::Errand,
    flaky::Flaky,
    jobs::{BATCH, Batch, ORDERS, OldRefund, Order, Policy, REFUNDS, Refund},
    oracle, upkeep, workers,
    world::World,
};

const STEPS: usize = 3_000;
const HOSTS: usize = 5;

struct Task<'w> {
    errand: Errand,
    store: Flaky,
    work: Pin<Box<dyn Future<Output = Result<(), Error>> + 'w>>,
}

impl<'w> Task<'w> {
    fn new(world: &'w World, errand: Errand) -> Self {
        let store = world.connect();
        Self { work: Box::pin(errand.clone().carry_out(world, store.clone())), store, errand }
    }

    /// Says whether it has finished.
    fn step(&mut self, world: &World) -> bool {
        if let Some(id) = self.errand.may_show_life_of() {
            world.oracle.borrow_mut().note_activity(id, world.now());
        }
        loop {
            let polled = self.work.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            assert!(!world.has_worker_panicked.get(), "{:?} panicked", self.errand);
            match polled {
                // Its back-off takes real time, which must not decide the order.
                Poll::Pending if self.store.has_lost_race() => {}
                Poll::Pending => return false,
                Poll::Ready(Ok(())) => return true,
                Poll::Ready(Err(error)) => {
                    let is_damage =
                        matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::TypeChanged);
                    assert!(!is_damage, "{:?}: {error}", self.errand);
                    return true;
                }
            }
        }
    }
}

fn create_jobs(world: &World) {
    let policy = world.choose(&[Policy::AllSucceed, Policy::AllEnd, Policy::OneMayFail]);
    let (batch, terms) =
        (Batch { policy, has_second_step: world.strays(2) }, workers::new_terms(world));
    let refunds = world.observer();
    block_on(world.observer().create(BATCH, &batch, "api")).unwrap();
    block_on(refunds.create(REFUNDS[3], &OldRefund(terms), "api")).unwrap();
    block_on(world.observer().create(ORDERS[1], &Order, "api")).unwrap();
}

fn storm(world: &World) {
    let mut tasks = vec![Task::new(world, Errand::Work(BATCH))];
    for step in 0..STEPS {
        while tasks.len() < HOSTS {
            tasks.extend(Errand::random(world).map(|errand| Task::new(world, errand)));
        }
        let mut task = tasks.swap_remove(world.number(0..HOSTS as u64) as usize);
        let is_killed = world.strays(80);
        if !is_killed && !task.step(world) {
            tasks.push(task);
        }
        // Every host stalls at once, as when the network parts.
        let is_stall = world.strays(400);
        let millis = if is_stall { world.number(30_000..150_000) } else { world.number(0..150) };
        world.time.advance(Duration::from_millis(millis));
        if is_stall || step % 25 == 0 {
            oracle::check_statuses(world);
        }
    }
}

fn finish(world: &World, errand: Errand) {
    let mut task = Task::new(world, errand);
    while !task.step(world) {
        world.time.advance(Duration::from_millis(50));
    }
}

/// The clocks are corrected, and nothing runs but the sweep.
fn neglect(world: &World) {
    let tallies = [
        block_on(world.observer::<Batch>().reschedule()),
        block_on(world.observer::<Refund>().reschedule()),
        block_on(world.observer::<Order>().reschedule()),
    ];
    assert!(tallies.into_iter().all(|tally| tally.unwrap().failures().is_empty()));
    for _ in 0..4 {
        finish(world, Errand::Sweep);
        world.time.advance(Duration::from_hours(1));
        oracle::check_statuses(world);
    }
    finish(world, Errand::Sweep);
}

/// Everybody does their job. Workers learn of theirs from a search, as if there were no broker.
fn attend(world: &World) {
    let is_ready = |id| {
        let (refunds, ready) = (world.observer::<Refund>(), Search::ready());
        let page = block_on(refunds.search(&ready, None, REFUNDS.len())).unwrap();
        page.operations().iter().any(|op| op.id() == id)
    };
    for _ in 0..20 {
        for id in [&[BATCH][..], &REFUNDS, &ORDERS].concat() {
            finish(world, Errand::Reconcile(id));
            if !REFUNDS.contains(&id) || is_ready(id) {
                finish(world, Errand::Work(id));
            }
            world.bank.borrow_mut().go_on(world, id);
        }
        REFUNDS.into_iter().for_each(|id| finish(world, Errand::Review(id)));
        while let Some(webhook) = upkeep::next_webhook(world) {
            finish(world, Errand::Receive(webhook));
        }
        world.time.advance(Duration::from_mins(5));
        finish(world, Errand::Sweep);
        oracle::check_statuses(world);
        if oracle::unfinished(world).is_empty() {
            break;
        }
    }
    finish(world, Errand::Notify);
}

/// Panics if a promise is broken. Gives all that the histories hold.
pub fn simulate(seed: u64, store: Arc<dyn FullStore>) -> Vec<Action> {
    let world = &World::new(seed, store);
    create_jobs(world);
    storm(world);
    world.is_stormy.set(false);
    neglect(world);
    oracle::check_nothing_is_forgotten(world);
    attend(world);
    assert_eq!(oracle::unfinished(world), [""; 0], "these never end");
    oracle::check_conflicts_are_listed(world);
    oracle::check_notifications(world);

    let refunds = REFUNDS.iter().flat_map(|id| world.history::<Refund>(id));
    let orders = ORDERS.iter().flat_map(|id| world.history::<Order>(id));
    let mut actions: Vec<_> =
        world.history::<Batch>(BATCH).unwrap().history().map(|it| it.action()).collect();
    refunds.for_each(|op| actions.extend(op.history().map(|it| it.action())));
    orders.for_each(|op| actions.extend(op.history().map(|it| it.action())));
    actions
}
