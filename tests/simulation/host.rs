//! One process of the application.

use std::{pin::Pin, time::Duration};

use lifecycle_core::{Clock, Lifecycle, ManualClock, Registry, Timestamp, Tracker};

use crate::{
    chores::{Chore, Project},
    flaky::Flaky,
    jobs::{Batch, Order, Refund},
};

/// The true time, and how far this host is from it.
#[derive(Clone)]
pub struct SkewedClock {
    pub true_time: ManualClock,
    pub seconds_ahead: i64,
}

impl Clock for SkewedClock {
    fn now(&self) -> Timestamp {
        let (now, skew) = (self.true_time.now(), self.seconds_ahead.unsigned_abs());
        let skew = Duration::from_secs(skew);
        if self.seconds_ahead < 0 { now - skew } else { now + skew }
    }

    /// Only the scheduler moves the time.
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        self.true_time.alarm(self.true_time.now() + duration)
    }
}

/// `R` is the version of a refund that it knows.
pub struct Host<R: Lifecycle = Refund> {
    pub batches: Tracker<Batch, Flaky>,
    pub refunds: Tracker<R, Flaky>,
    pub orders: Tracker<Order, Flaky>,
    pub projects: Tracker<Project, Flaky>,
    pub chores: Tracker<Chore, Flaky>,
    pub registry: Registry,
}

impl<R: Lifecycle> Host<R> {
    pub fn new(store: &Flaky, clock: &SkewedClock) -> Self {
        let mut registry = Registry::new();
        Self {
            batches: register(&mut registry, store, clock),
            refunds: register(&mut registry, store, clock),
            orders: register(&mut registry, store, clock),
            projects: register(&mut registry, store, clock),
            chores: register(&mut registry, store, clock),
            registry,
        }
    }
}

fn register<J: Lifecycle>(
    all: &mut Registry,
    store: &Flaky,
    clock: &SkewedClock,
) -> Tracker<J, Flaky> {
    let tracker = Tracker::new(store.clone()).with_clock(clock.clone());
    all.add(&tracker).unwrap();
    tracker
}
