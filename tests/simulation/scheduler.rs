//! Runs hosts a step at a time, in the order that the seed gives: through a storm, and then in calm.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use lifecycle_core::{
    Action, Error, ErrorKind, Lifecycle, Search, State, block_on, store::FullStore,
};

use crate::{
    chores::{self, Chore, HOPELESS, Project, ROOT},
    errand::Errand,
    flaky::Flaky,
    jobs::{BATCH, Batch, ORDERS, OldRefund, Order, Policy, REFUNDS, Refund},
    oracle, upkeep, workers,
    world::{Sabotage, World},
};

const STEPS: usize = 4_000;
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
    block_on(world.observer().create(ROOT, &Project, "api")).unwrap();
    block_on(world.observer().create(HOPELESS, &Chore, "api")).unwrap();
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

/// The clocks are corrected, and for two days nothing runs but the sweep.
fn neglect(world: &World) {
    finish(world, Errand::Sweep);
    for hours in [1, 1, 1, 1, 21, 24] {
        world.time.advance(Duration::from_hours(hours));
        oracle::check_statuses(world);
        finish(world, Errand::Sweep);
        oracle::check_nothing_is_forgotten(world);
        if hours > 1 {
            oracle::check_deadlines_were_kept(world);
        }
    }
}

/// An operator takes the way out that health gives for what is still dated in the future.
fn redate<J: Lifecycle>(world: &World) {
    let tracker = world.observer::<J>();
    if !block_on(tracker.health()).unwrap().future_dated().is_empty() {
        assert!(block_on(tracker.reschedule()).unwrap().failures().is_empty());
    }
}

/// Workers do the chores, and an operator does what health says.
fn attend_to_chores(world: &World) {
    // Enough for the one that always fails to use up its retries.
    for _ in 0..30 {
        for id in chores::all().into_iter().filter(|id| oracle::unfinished(world).contains(id)) {
            finish(world, Errand::RescueChore(id));
            finish(world, Errand::DoChore(id));
        }
        world.time.advance(Duration::from_hours(2));
        finish(world, Errand::Sweep);
        if !oracle::unfinished(world).iter().any(|id| chores::all().contains(id)) {
            return;
        }
    }
    panic!("these never end: {:?}", oracle::unfinished(world));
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
        // A pause may need three decisions.
        REFUNDS.repeat(3).into_iter().for_each(|id| finish(world, Errand::Review(id)));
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
pub fn simulate(seed: u64, store: Arc<dyn FullStore>, sabotage: Option<Sabotage>) -> Vec<Action> {
    let world = &World::new(seed, store, sabotage);
    create_jobs(world);
    storm(world);
    world.is_stormy.set(false);
    neglect(world);
    for redate in
        [redate::<Batch>, redate::<Refund>, redate::<Order>, redate::<Project>, redate::<Chore>]
    {
        redate(world);
    }
    attend_to_chores(world);
    // Whatever became of the family, one rerun gets all of it done.
    finish(world, Errand::RerunChores);
    attend_to_chores(world);
    assert_eq!(world.look::<Project>(ROOT).unwrap().state(), State::Completed);
    attend(world);
    assert_eq!(oracle::unfinished(world), [""; 0], "these never end");
    oracle::check_conflicts_are_listed(world);
    oracle::check_notifications(world);
    REFUNDS.into_iter().for_each(|id| finish(world, Errand::Dismiss(id)));

    let refunds = REFUNDS.iter().flat_map(|id| world.history::<Refund>(id));
    let orders = ORDERS.iter().flat_map(|id| world.history::<Order>(id));
    let mut actions: Vec<_> =
        world.history::<Batch>(BATCH).unwrap().history().map(|it| it.action()).collect();
    refunds.for_each(|op| actions.extend(op.history().map(|it| it.action())));
    orders.for_each(|op| actions.extend(op.history().map(|it| it.action())));
    actions
}
