//! Following a provider whose webhooks are late, repeated or lost, and whose API is sometimes down.
//!
//! The application only passes reports on and gives its registry a `refresh`. The oracle is the
//! provider's own record.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use lifecycle_core::{
    BoxError, Clock, Lifecycle, MemoryStore, Registry, Report, States, Timestamp, Tracker,
    block_on,
    testing::{self, Failure, START, World},
};
use serde::{Deserialize, Serialize};

use self::Payment::{Authorized, Captured, Declined, Disputed, Refunded};
use crate::seeds_or;

const ID: &str = "payment";
const DAY: Duration = Duration::from_hours(24);

#[derive(States, Clone, Copy, Debug, PartialEq)]
enum Payment {
    #[lifecycle(tag = 0, initial, to(Captured, Declined))]
    Authorized,
    #[lifecycle(tag = 1, to(Disputed, Refunded))]
    Captured,
    #[lifecycle(tag = 2, to(Refunded), back(Captured))]
    Disputed,
    #[lifecycle(tag = 3, terminal, retry(Authorized))]
    Declined,
    #[lifecycle(tag = 4, terminal)]
    Refunded,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "payment", states = Payment)]
struct Order;

/// One change at the provider.
#[derive(Clone, Copy, Debug)]
struct Change {
    state: Payment,
    attempt: u32,
    at: Timestamp,
}

/// Anything from none to about a day, in whole seconds, so that some events share a date.
fn gap(rng: &mut Rng) -> Duration {
    let longest = [0, 3, 600, 80_000][rng.usize(..4)];
    Duration::from_secs(rng.u64(..=longest))
}

fn history(rng: &mut Rng) -> Vec<Change> {
    let mut last = Change { state: Authorized, attempt: 1, at: START };
    let mut all = vec![last];
    for _ in 0..rng.usize(1..8) {
        let choices: &[Payment] = match last.state {
            Authorized => &[Captured, Captured, Declined],
            Captured => &[Disputed, Disputed, Refunded],
            Disputed => &[Captured, Captured, Refunded],
            Declined => &[Authorized],
            Refunded => break,
        };
        let days = if last.state == Declined { 0 } else { [0, 0, 9][rng.usize(..3)] };
        last = Change {
            state: choices[rng.usize(..choices.len())],
            attempt: last.attempt + u32::from(last.state == Declined),
            at: last.at + gap(rng) + days * DAY,
        };
        all.push(last);
    }
    all
}

/// When each webhook arrives, and the number of its change. A quarter never do.
fn arrivals(history: &[Change], rng: &mut Rng) -> Vec<(Timestamp, usize)> {
    let mut all = Vec::new();
    for (number, change) in history.iter().enumerate() {
        for _ in 0..[0, 1, 1, 2][rng.usize(..4)] {
            all.push((change.at + gap(rng), number));
        }
    }
    all.sort_by_key(|(time, _)| *time);
    all
}

async fn follow(world: World, seed: u64, can_ask: bool) -> Result<(), BoxError> {
    let mut rng = Rng::with_seed(seed);
    let (history, clock) = (Arc::new(history(&mut rng)), world.clock());
    let (arrivals, store) = (arrivals(&history, &mut rng), MemoryStore::new());
    let luck = Arc::new(Mutex::new(rng));
    let application = async || {
        let (orders, mut registry) = (Tracker::new(store.clone()), Registry::new());
        let (history, clock, luck) = (history.clone(), clock.clone(), luck.clone());
        let duties = registry.add(&orders)?;
        if can_ask {
            duties.refresh(move |_| async move {
                let is_up = luck.lock().unwrap().u8(..5) > 0;
                let last = history.iter().rfind(|it| is_up && it.at <= clock.now());
                let last = last.ok_or("the provider is down")?;
                Ok(Report::new(last.state, "poller").attempt(last.attempt))
            });
        }
        Ok((orders, registry))
    };
    let mut host = world.start(application).await?;
    host.app().create(ID, &Order, "checkout").await?;
    for (time, number) in arrivals {
        host.advance(time.since(clock.now())).await?;
        let Change { state, attempt, at } = history[number];
        let report = Report::new(state, "provider").event(number.to_string()).attempt(attempt);
        host.app().observe(ID, report.source_time(at)).await?;
    }
    let last = history[history.len() - 1];
    host.advance(last.at.since(clock.now()) + 31 * DAY).await?;

    if host.app().get(ID).await?.state() != last.state {
        return Err(format!("the status is wrong after {history:#?}").into());
    }
    host.check_health().await
}

fn simulate(seed: u64, can_ask: bool) -> Result<(), Failure> {
    block_on(testing::run(async |world| follow(world, seed, can_ask).await))
}

#[test]
fn a_status_comes_true_with_no_person() {
    for seed in seeds_or(0..200) {
        simulate(seed, true).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    }
}

#[test]
fn the_oracle_notices_a_registry_that_cannot_ask() {
    let is_wrong = |failure: Failure| failure.to_string().contains("the status is wrong");
    assert!((0..20).any(|seed| simulate(seed, false).is_err_and(is_wrong)));
}
