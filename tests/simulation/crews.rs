//! Registries alone get payouts done, on hosts that die between any two calls to the store.
//!
//! The bank pays every request that reaches it, some of them long after their sender has died or given
//! up. No person and no code of the application's recovers anything.

use std::{
    collections::HashSet,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard},
    task::{Context, Waker},
    time::Duration,
};

use lifecycle_core::{
    Action, Clock, Effect, EffectError, EffectOutcome, ErrorKind, IdempotencyKey, Join, Lifecycle,
    ManualClock, Parent, Registry, Setup, State, Stop, Timestamp, Tracker, Work, block_on,
    store::FullStore,
};
use serde::{Deserialize, Serialize};

use crate::{flaky::Flaky, host::SkewedClock};

const STEPS: usize = 2_500;
const HOSTS: usize = 3;
const PAYOUTS: u32 = 12;
const PAY: Effect<()> = Effect::new("pay");
/// With the time that a host may take to send it, a request lands within the default `takes_up_to`.
const LONGEST_JOURNEY: u64 = 265;

/// It has no settings. One with a depth leaves the paying to a child.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "payout")]
struct Payout {
    depth: u32,
}

struct Bank {
    rng: fastrand::Rng,
    is_stormy: bool,
    /// Every request that was sent, and when it lands.
    requests: Vec<(IdempotencyKey, Timestamp)>,
}

#[derive(Clone)]
struct World {
    store: Arc<dyn FullStore>,
    time: ManualClock,
    bank: Arc<Mutex<Bank>>,
    /// Whether the probe is right to say that a request which it cannot find was never sent.
    is_probe_patient: bool,
}

type Pass = (Flaky, Pin<Box<dyn Future<Output = ()>>>);

impl World {
    fn bank(&self) -> MutexGuard<'_, Bank> {
        self.bank.lock().unwrap()
    }

    fn number(&self, end: u64) -> u64 {
        self.bank().rng.u64(..end)
    }

    fn strays(&self, odds: u64) -> bool {
        self.number(odds) == 0 && self.bank().is_stormy
    }

    fn observer(&self) -> Tracker<Payout, Arc<dyn FullStore>> {
        Tracker::new(self.store.clone()).with_clock(self.time.clone())
    }

    async fn pay(&self, key: IdempotencyKey) -> Result<(), EffectError> {
        if self.strays(6) {
            return Err("the request was lost".into());
        }
        let journey = if self.strays(3) { self.number(LONGEST_JOURNEY) } else { 0 };
        let lands_at = self.time.now() + Duration::from_secs(journey);
        self.bank().requests.push((key, lands_at));
        if self.strays(3) {
            return Err("it timed out".into());
        }
        self.time.alarm(lands_at).await;
        Ok(())
    }

    fn probe(&self, key: &IdempotencyKey) -> EffectOutcome<()> {
        let now = self.time.now();
        let has_landed = self.bank().requests.iter().any(|it| it.0 == *key && it.1 <= now);
        match has_landed {
            _ if self.strays(4) => EffectOutcome::InDoubt,
            true => EffectOutcome::Succeeded(()),
            false => EffectOutcome::Failed,
        }
    }

    async fn work(
        self,
        payouts: Tracker<Payout, Flaky>,
        work: Work<'_, Payout, Flaky>,
    ) -> Result<(), Stop<Payout>> {
        let (op, depth) = (work.operation(), work.job().depth);
        if self.strays(8) {
            return Err("it went wrong".into());
        }
        if depth == 0 {
            work.effect(&PAY, &(), |key| self.pay(key)).await?;
        } else if op.joins_met() == 0 {
            let (parent, child) = (Parent::new::<Payout>(op.id()), Payout { depth: depth - 1 });
            payouts.create_child(&parent, &format!("{}/", op.id()), &child, "host").await?;
            return Err(Stop::join(Join::all_succeed().then_queue().of(1)));
        }
        Ok(())
    }

    /// A new process, which makes one pass.
    fn start_host(&self) -> Pass {
        let faults = Some(self.bank()).filter(|it| it.is_stormy).map(|mut it| it.rng.fork());
        let store = Flaky::new(self.store.clone(), faults);
        let seconds_ahead = self.number(5) as i64 - 2;
        let clock = SkewedClock { true_time: self.time.clone(), seconds_ahead };
        let (payouts, mut registry) =
            (Tracker::new(store.clone()).with_clock(clock), Registry::new());
        let (worker, asker, theirs) = (self.clone(), self.clone(), payouts.clone());
        let effect = if self.is_probe_patient { PAY } else { PAY.takes_up_to(Duration::ZERO) };
        let duties = registry.add(&payouts).unwrap().work(move |work| worker.work(theirs, work));
        duties.concurrency(3).probe(&effect, async move |key| Ok(asker.probe(&key)));
        let on_error = |error: lifecycle_core::Error| {
            let is_damage = matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::IllegalMove);
            assert!(!is_damage && !error.to_string().contains("panicked"), "{error}");
        };
        (store, Box::pin(async move { registry.run_once("host", on_error).await }))
    }
}

/// Says whether the pass is over.
fn step((store, pass): &mut Pass) -> bool {
    loop {
        let is_over = pass.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        // A back-off after a lost race takes real time, which must not decide the order.
        if is_over || !store.has_lost_race() {
            return is_over;
        }
    }
}

fn storm(world: &World) {
    let (payouts, mut hosts) = (world.observer(), Vec::new());
    for number in 0..STEPS {
        hosts.resize_with(HOSTS, || world.start_host());
        let mut host = hosts.swap_remove(world.number(HOSTS as u64) as usize);
        if !world.strays(120) && !step(&mut host) {
            hosts.push(host);
        }
        let millis = if world.strays(150) { world.number(400_000) } else { world.number(500) };
        world.time.advance(Duration::from_millis(millis));
        if number % (STEPS / PAYOUTS as usize) == 0 {
            let start = world.time.now() + Duration::from_secs(world.number(60));
            let setup = if world.strays(2) { Setup::new().start_at(start) } else { Setup::new() };
            let (id, depth) =
                (format!("payout-{number}"), world.number(6).saturating_sub(3) as u32);
            block_on(payouts.create_with(&id, &Payout { depth }, setup, "api")).unwrap();
        }
        if world.strays(800) {
            let id = format!("payout-{}", number - number % (STEPS / PAYOUTS as usize));
            let _ = block_on(payouts.update(&id, |op| op.request_cancel("user")));
        }
    }
}

/// Panics if a promise is broken. Gives all that the histories hold.
pub fn simulate(seed: u64, store: Arc<dyn FullStore>, is_probe_patient: bool) -> HashSet<Action> {
    let bank = Bank { rng: fastrand::Rng::with_seed(seed), is_stormy: true, requests: Vec::new() };
    let time = ManualClock::new("2026-03-01T10:00:00Z".parse::<Timestamp>().unwrap());
    let world = &World { store, time, bank: Arc::new(bank.into()), is_probe_patient };
    storm(world);
    world.bank().is_stormy = false;
    for _ in 0..10 {
        world.time.advance(Duration::from_hours(1));
        let mut host = world.start_host();
        while !step(&mut host) {}
    }

    let (payouts, mut actions) = (world.observer(), HashSet::new());
    let all = block_on(payouts.search(&lifecycle_core::Search::oldest(), None, 100)).unwrap();
    for listed in all.operations() {
        let op = block_on(payouts.get_with_history(listed.id())).unwrap();
        let key = op.idempotency_key(PAY.name());
        let paid = world.bank().requests.iter().filter(|it| it.0 == key).count();
        assert!(paid <= 1, "seed {seed} paid twice: {op}");
        assert_eq!(paid == 1, op.effect_result(&PAY).unwrap().is_some(), "seed {seed}: {op}");
        let is_done = match op.state() {
            State::Completed => paid == 1 || op.job().unwrap().depth > 0,
            state => state == State::Canceled,
        };
        assert!(is_done, "seed {seed} left it undone: {op}");
        actions.extend(op.history().map(|entry| entry.action()));
    }
    assert!(block_on(payouts.health()).unwrap().effects_in_doubt().is_empty());
    actions
}
