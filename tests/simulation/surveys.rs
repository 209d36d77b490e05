//! A job made of steps, sleeps and children, whose code gives another answer each time that it runs.
//!
//! Whatever dies, a step keeps its first result, a handled failure stays, no sleep is short, and
//! the children are those planned.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    pin::Pin,
    sync::Arc,
    task::{Context, Waker},
    time::Duration,
};

use lifecycle_core::{
    Action, Effect, EffectError, EffectOutcome, Error, ErrorKind, Finding, Join, Lifecycle,
    MemoryStore, Registry, Search, Snapshot, Standard, State, Stop, Timestamp, Tracker, Work,
    block_on, store::FullStore,
};
use lifecycle_sqlite::{SqliteOptions, Synchronous};
use serde::{Deserialize, Serialize};

use crate::{flaky::Flaky, host::SkewedClock, seeds_or, world::World};

const ID: &str = "survey";
const MOVES: usize = 1_500;
const HOSTS: u64 = 3;
const NAP: Duration = Duration::from_secs(20);
const TOOL: Effect<()> = Effect::new("tool");
const ROOM: Effect<()> = Effect::new("room").takes_up_to(Duration::from_secs(30));

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "survey", output = u64, takeover, max_retries = 1000, deadlines(silence = 20s))]
#[lifecycle(backoff(initial = 1s, max = 5s))]
struct Survey;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "sample", output = u64, takeover, max_retries = 1000, deadlines(silence = 20s))]
#[lifecycle(backoff(initial = 1s, max = 5s))]
struct Sample(u64);

/// What the functions have seen. Plans and naps go by how often the survey had been restarted.
#[derive(Default)]
struct Oracle {
    plans: RefCell<HashMap<usize, Vec<u64>>>,
    failures: RefCell<HashMap<usize, Vec<Option<String>>>>,
    naps: RefCell<HashMap<usize, Timestamp>>,
    samples: RefCell<HashSet<u64>>,
    tool_calls: Cell<u32>,
    complaint: Cell<Option<&'static str>>,
}

impl Oracle {
    /// `run` would take a panic for the job's failure.
    fn expect(&self, holds: bool, otherwise: &'static str) {
        self.complaint.update(|earlier| earlier.or((!holds).then_some(otherwise)));
    }
}

async fn survey(
    world: &World,
    oracle: &Oracle,
    work: Work<'_, Survey, Flaky>,
) -> Result<u64, Stop<Survey>> {
    let history = world.history::<Survey>(ID).unwrap();
    let earlier = history.history().take_while(|it| it.number() < work.claim().segment());
    // After a cancel request, a restart cancels instead.
    let restarts =
        earlier.filter(|it| it.action() == Action::Restart && it.state() == State::Queued).count();

    let think =
        async || Ok((0..world.number(1..4)).map(|_| world.number(0..6)).collect::<Vec<_>>());
    let plan = work.step("plan", think).await?;
    let first = oracle.plans.borrow_mut().entry(restarts).or_insert(plan.clone()).clone();
    oracle.expect(plan == first, "a step changed its result");

    // Whether each of these failed is settled once the survey has gone on from it.
    let mut failures = Vec::new();
    for _ in 0..2 {
        let look = async || if world.strays(2) { Err("no map".into()) } else { Ok(()) };
        failures.push(has_failed(work.step("look", look).await)?);
    }
    let book = async |_| match world.strays(2) {
        true => Err(EffectError::declined("it is full")),
        false => Err(EffectError::did_not_happen("it is closed")),
    };
    let room = ROOM.call(restarts);
    failures.push(has_failed(work.effect(&room, &(), book).await)?);
    // A result may rest on the failures, so after this not even a rerun changes them.
    work.step("pack", async || Ok(failures.len())).await?;
    let first = oracle.failures.borrow_mut().entry(restarts).or_insert(failures.clone()).clone();
    oracle.expect(failures == first, "a handled failure changed");

    let lay_down = *oracle.naps.borrow_mut().entry(restarts).or_insert(world.now());
    work.sleep("nap", NAP).await.map_err(|error| error.to_string())?;
    oracle.expect(lay_down + NAP <= world.now(), "a sleep was short");

    let call = async |_| {
        oracle.tool_calls.update(|calls| calls + 1);
        if world.strays(2) { Err("timed out".into()) } else { Ok(()) }
    };
    match work.effect(&TOOL, &(), call).await {
        Err(error) if error.kind() == ErrorKind::EffectInDoubt => work.give_up(&TOOL).await?,
        called => called?,
    }

    let mut jobs: Vec<_> = plan.iter().copied().map(Sample).collect();
    jobs.rotate_left(world.number(0..plan.len() as u64) as usize);
    oracle.samples.borrow_mut().extend(&plan);
    let outputs = work.children("samples", jobs, Join::all_succeed()).await?.outputs().await?;
    oracle.expect(outputs.len() == plan.len(), "the children are not those planned");
    let sum = outputs.into_iter().sum::<Option<u64>>();
    oracle.expect(sum == Some(2 * plan.iter().sum::<u64>()), "a child's output is missing");
    if world.strays(2) {
        return Err("it went wrong at the end".into());
    }
    Ok(sum.unwrap_or(0))
}

/// Handles the call's own failure, and passes on the storm's.
fn has_failed(called: Result<(), Error>) -> Result<Option<String>, Error> {
    use ErrorKind::{Application, EffectDeclined, EffectFailed};
    match called {
        Err(error) if matches!(error.kind(), Application | EffectDeclined | EffectFailed) => {
            Ok(Some(error.to_string()))
        }
        called => called.map(|()| None),
    }
}

async fn sample(world: &World, work: Work<'_, Sample, Flaky>) -> Result<u64, Stop<Sample>> {
    let measure = async || if world.strays(4) { Err("no signal".into()) } else { Ok(work.job().0) };
    let measured = work.step("measure", measure).await?;
    work.sleep("settle", Duration::from_secs(world.number(0..5))).await?;
    Ok(2 * measured)
}

fn samples(world: &World) -> Vec<Snapshot<Sample>> {
    block_on(world.observer().search(&Search::oldest(), None, 100)).unwrap().into_parts().0
}

/// One thing that a host may do. Its errors are the storm's, and are left for the next host.
async fn errand(world: &World, oracle: &Oracle, store: Flaky, choice: u64) {
    fn tracker<J: Standard>(world: &World, store: &Flaky, all: &mut Registry) -> Tracker<J, Flaky> {
        let tracker = Tracker::new(store.clone())
            .with_clock(SkewedClock { true_time: world.time.clone(), seconds_ahead: 0 });
        all.add(&tracker).unwrap();
        tracker
    }
    let mut registry = Registry::new();
    let surveys = tracker::<Survey>(world, &store, &mut registry);
    let parts = tracker::<Sample>(world, &store, &mut registry);
    match choice {
        0..8 => drop(surveys.run(ID, "worker", |work| survey(world, oracle, work)).await),
        8..16 => {
            for part in samples(world).iter().filter(|it| !it.has_ended()) {
                drop(parts.run(part.id(), "worker", |work| sample(world, work)).await);
            }
        }
        16..18 => drop(surveys.sweep("sweeper").await),
        18..20 => {
            let op = world.history::<Survey>(ID).unwrap();
            for call in op.effects().iter().filter_map(|it| it.name().strip_prefix("room#")) {
                let probe = async |_| Ok(EffectOutcome::Declined);
                drop(surveys.reconcile_effect(ID, &ROOM.call(call), probe, "operator").await);
            }
            drop(surveys.reconcile(ID, async |_| Ok(Finding::Interrupted), "operator").await);
        }
        20..22 => drop(surveys.update(ID, |op| op.rerun("operator")).await),
        22 if world.strays(4) => drop(surveys.update(ID, |op| op.restart("operator")).await),
        23 if world.strays(8) => drop(surveys.update(ID, |op| op.request_cancel("user")).await),
        _ => {
            for part in samples(world).iter().filter(|it| it.state() == State::Unknown) {
                drop(
                    parts
                        .reconcile(part.id(), async |_| Ok(Finding::Interrupted), "operator")
                        .await,
                );
            }
        }
    }
}

struct Task<'w>(Flaky, Pin<Box<dyn Future<Output = ()> + 'w>>);

impl<'w> Task<'w> {
    fn new(world: &'w World, oracle: &'w Oracle, choice: u64) -> Self {
        let store = world.connect();
        Self(store.clone(), Box::pin(errand(world, oracle, store, choice)))
    }

    /// Says whether it has finished. A back-off takes real time, which must not decide the order.
    fn advance(&mut self) -> bool {
        while self.1.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            if !self.0.has_lost_race() {
                return false;
            }
        }
        true
    }
}

fn simulate(seed: u64, store: Arc<dyn FullStore>) -> Vec<Action> {
    let (world, oracle) = (&World::new(seed, store, None), &Oracle::default());
    block_on(world.observer().create(ID, &Survey, "api")).unwrap();
    let mut tasks = Vec::new();
    for _ in 0..MOVES {
        tasks.resize_with(HOSTS as usize, || Task::new(world, oracle, world.number(0..24)));
        let mut task = tasks.swap_remove(world.number(0..HOSTS) as usize);
        let is_killed = world.strays(60);
        if !is_killed && !task.advance() {
            tasks.push(task);
        }
        let millis = if world.strays(300) { 40_000 } else { world.number(0..600) };
        world.time.advance(Duration::from_millis(millis));
    }
    drop(tasks);
    world.is_stormy.set(false);
    for choice in [16, 18, 20, 24, 0, 8].repeat(12) {
        let mut task = Task::new(world, oracle, choice);
        while !task.advance() {}
        world.time.advance(Duration::from_secs(10));
    }

    let op = world.history::<Survey>(ID).unwrap();
    assert_eq!((oracle.complaint.get(), op.state()), (None, State::Completed), "{op}");
    assert!(oracle.tool_calls.get() <= 1, "the tool was called twice: {op}");
    let (plans, samples) = (oracle.plans.borrow(), samples(world));
    assert!(
        samples.iter().all(|it| oracle.samples.borrow().contains(&it.job().unwrap().0)),
        "{op}"
    );
    assert!(samples.len() <= plans.values().map(Vec::len).sum(), "there are stray children: {op}");
    op.history().map(|it| it.action()).collect()
}

#[test]
fn steps_hold_in_memory() {
    use Action::*;
    let seen: HashSet<_> =
        seeds_or(0..30).flat_map(|seed| simulate(seed, Arc::new(MemoryStore::new()))).collect();
    for action in [Step, Sleep, GiveUp, Join, EndJoin, Silence, Retry, Restart, Rerun] {
        assert!(seen.contains(&action), "no seed led to {action}");
    }
}

#[test]
fn steps_hold_on_sqlite() {
    for seed in seeds_or(100..102) {
        let folder = tempfile::tempdir().unwrap();
        let options = SqliteOptions::new().synchronous(Synchronous::Normal);
        simulate(seed, Arc::new(options.open(folder.path().join("jobs.db")).unwrap()));
    }
}
