//! A thousand payouts among crashing workers, unreliable callbacks, racing cancels and two
//! sweepers. A seeded scheduler picks who goes next at every call to the store or the provider, and a
//! crash is a future that is dropped there.

mod actors;
mod provider;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    pin::Pin,
    task::{Context, Waker},
    time::Duration,
};

use actors::{PAY, Review, Transfer};
use fastrand::Rng;
use lifecycle_core::{
    Action, Cause, EffectState, Operation, Search, State, States, Tracker, block_on,
};
use provider::Provider;

use crate::{
    place::{Place, Stored},
    watched::Watched,
};

const OPERATIONS: usize = 1000;
/// Few are open at once, so that the tasks meet on them.
const OPEN_AT_ONCE: usize = 5;
const TASKS_AT_ONCE: usize = 8;
const MAX_TICKS: usize = 2_000_000;

struct World {
    /// The tasks of one host take turns, and those of different hosts race.
    hosts: [Tracker<Transfer, Watched>; 3],
    provider: Provider,
    rng: RefCell<Rng>,
    superseded: Cell<usize>,
}

impl World {
    fn host(&self) -> &Tracker<Transfer, Watched> {
        &self.hosts[self.pick(self.hosts.len())]
    }
    fn one_in(&self, chances: u32) -> bool {
        self.rng.borrow_mut().u32(..chances) == 0
    }

    fn pick(&self, count: usize) -> usize {
        self.rng.borrow_mut().usize(..count)
    }
}

struct Task<'a> {
    future: Pin<Box<dyn Future<Output = ()> + 'a>>,
    can_crash: bool,
}

impl<'a> Task<'a> {
    fn new(future: impl Future<Output = ()> + 'a) -> Self {
        Self { future: Box::pin(future), can_crash: false }
    }

    fn mortal(future: impl Future<Output = ()> + 'a) -> Self {
        Self { can_crash: true, ..Self::new(future) }
    }

    fn is_done_after_a_step(&mut self) -> bool {
        self.future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }
}

fn id(number: usize) -> String {
    format!("transfer-{number}")
}

/// Something happens to one of the open operations, or a callback arrives.
fn next_task<'a>(world: &'a World, open: &[usize]) -> Option<Task<'a>> {
    if (open.is_empty() || world.one_in(3))
        && let Some(callback) = world.provider.next_callback(world)
    {
        return Some(Task::new(actors::receive(world, callback)));
    }
    let id = id(*open.get(world.pick(open.len().max(1)))?);
    Some(match world.pick(8) {
        0 => Task::new(actors::cancel(world, id)),
        1 | 2 => Task::new(actors::review(world, id)),
        _ => Task::mortal(actors::work(world, id)),
    })
}

/// Runs until nothing is left to do, and returns how many workers crashed.
fn run(world: &World, place: &Stored) -> usize {
    let direct = place.tracker::<Transfer>();
    let mut sweepers = ["sweeper-1", "sweeper-2"].map(|name| Task::new(actors::sweep(world, name)));
    let (mut tasks, mut open, mut waiting) = (Vec::new(), Vec::new(), 0..OPERATIONS);
    let mut crashes = 0;
    for tick in 0..MAX_TICKS {
        place.advance(Duration::from_millis(if world.one_in(300) { 40_000 } else { 100 }));
        if tick % 40 == 0 {
            open.retain(|number| !block_on(direct.get(&id(*number))).unwrap().has_ended());
            for number in waiting.by_ref().take(OPEN_AT_ONCE - open.len()) {
                block_on(direct.create(&id(number), &Transfer::random(world), "api")).unwrap();
                open.push(number);
            }
            let is_settled = || {
                block_on(direct.count_by_state(&Search::oldest().unsettled_effects()))
                    .unwrap()
                    .total()
                    == 0
            };
            if open.is_empty() && tasks.is_empty() && world.provider.is_idle() && is_settled() {
                return crashes;
            }
        }
        if tasks.len() < TASKS_AT_ONCE && world.one_in(4) {
            tasks.extend(next_task(world, &open));
        }
        let turn = world.pick(tasks.len() + sweepers.len());
        if let Some(task) = tasks.get_mut(turn) {
            let has_crashed = task.can_crash && world.one_in(25);
            crashes += usize::from(has_crashed);
            if has_crashed || task.is_done_after_a_step() {
                tasks.swap_remove(turn);
            }
        } else {
            sweepers[turn - tasks.len()].is_done_after_a_step();
        }
    }
    panic!("still not at rest, with these open: {open:?}");
}

fn check(op: &Operation<Transfer>, payments: &[String]) {
    let (id, job) = (op.id(), op.job().unwrap());
    assert!(payments.len() <= 1, "{id} was paid {} times", payments.len());
    assert_eq!(op.effect_result(&PAY).unwrap().as_ref(), payments.first(), "{id}'s ledger");

    let history: Vec<_> = op.history().collect();
    let request = history.iter().position(|entry| entry.action() == Action::RequestCancel);
    for entry in &history[request.unwrap_or(history.len())..] {
        assert!(!matches!(entry.action(), Action::Start | Action::BeginEffect), "{id}: {entry:?}");
    }
    assert!(history.iter().filter(|entry| entry.resolution().is_some()).count() <= 1, "{id}");
    assert_eq!(history.iter().filter(|it| it.is_move() && it.state().is_terminal()).count(), 1);

    assert!(job.review == Review::Approve || payments.is_empty(), "{id} was paid unapproved");
    match (op.state(), op.cause(), job.review) {
        (State::Completed, _, Review::Approve) => {
            assert_eq!(op.output().unwrap().as_slice(), payments, "{id}'s output");
            assert_eq!(payments.len(), 1, "{id} completed unpaid");
        }
        (State::Canceled, Some(Cause::Requested), _) if job.is_regretted && request.is_some() => {}
        (State::Canceled, Some(Cause::Refused), Review::Refuse) => {}
        (State::Canceled, Some(Cause::Expired), Review::Ignore) => {}
        ending => panic!("{id} ended as {ending:?}"),
    }
}

fn simulate(place: &Stored, seed: u64) {
    let world = World {
        hosts: std::array::from_fn(|_| {
            Tracker::new(Watched::new(place.store.clone())).with_clock(place.clock().clone())
        }),
        provider: Provider::default(),
        rng: RefCell::new(Rng::with_seed(seed)),
        superseded: Cell::new(0),
    };
    let crashes = run(&world, place);

    let mut counts = HashMap::<_, usize>::new();
    for number in 0..OPERATIONS {
        let op = block_on(world.host().get_with_history(&id(number))).unwrap();
        check(&op, &world.provider.payments(&op.idempotency_key(PAY.name())));
        for entry in op.history() {
            *counts.entry((entry.action(), entry.effect_state(), entry.state())).or_default() += 1;
        }
    }

    // Ending right proves little unless plenty went wrong on the way.
    let count = |action, effect, state| counts.get(&(action, effect, state)).copied().unwrap_or(0);
    let reconciled = |effect| {
        State::all().map(|state| count(Action::ReconcileEffect, Some(effect), state)).sum()
    };
    for (trouble, times) in [
        ("crashes", crashes),
        ("lost races", world.hosts.iter().map(|host| host.store().conflicts()).sum()),
        ("superseded writes", world.superseded.get()),
        ("silences", count(Action::Silence, None, State::Unknown)),
        ("payments found", reconciled(EffectState::Succeeded)),
        ("payments ruled out", reconciled(EffectState::Failed)),
        ("cancel requests at work", count(Action::RequestCancel, None, State::Running)),
        ("expiries", count(Action::Expire, None, State::Canceled)),
        ("completions by worker", count(Action::Complete, None, State::Completed)),
        ("completions by callback", count(Action::Report, None, State::Completed)),
    ] {
        println!("{trouble}: {times}");
        assert!(times >= 10, "only {times} {trouble}");
    }
}

#[test]
fn every_operation_ends_right_in_the_memory_store() {
    simulate(&Stored::memory(), 1);
}

#[test]
fn every_operation_ends_right_on_sqlite() {
    Stored::on_sqlite(|place| simulate(place, 2));
}
