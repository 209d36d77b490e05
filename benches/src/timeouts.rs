//! Whether a sweep of an own machine costs what is due, or what is stored.

use std::time::Duration;

use lifecycle_core::{Lifecycle, ManualClock, States, Tracker};
use serde::{Deserialize, Serialize};

use crate::{
    database::{AnyStore, Database, on_both},
    measure::{Result, Row, Target, Unit, medians, nanos_each},
    workload::{fill, time},
};

#[derive(States)]
enum Payment {
    #[lifecycle(tag = 0, initial, to(Expired), after(30m, to = Expired))]
    Pending,
    #[lifecycle(tag = 1, terminal)]
    Expired,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment)]
struct Order;

/// Each hundred orders is placed a millisecond after the one before, and so expires then.
const STEP: Duration = Duration::from_millis(1);
const EACH_STEP: usize = 100;

struct Shop<'a> {
    database: &'a Database<'a>,
    orders: Tracker<Order, AnyStore>,
    clock: ManualClock,
}

impl<'a> Shop<'a> {
    fn with_pending(database: &'a Database<'a>, count: usize) -> Result<Self> {
        let clock = ManualClock::new(time(0));
        let orders = Tracker::new(database.empty()?).with_clock(clock.clone());
        let ids: Vec<_> = (0..count).map(|n| format!("order-{n:07}")).collect();
        database.runtime.block_on(fill(count, |part| {
            let first = part.start;
            let expiry = move |n| time(1) + STEP * (1 + (first + n) / EACH_STEP) as u32;
            orders.update_or_create_many(
                &ids[part],
                |_| Order,
                move |n, op| op.set_timeout(expiry(n), "checkout"),
                "checkout",
            )
        }))?;
        clock.set(time(1));
        Ok(Self { database, orders, clock })
    }

    fn sweep(&self, due: usize) -> Result<f64> {
        self.clock.advance(STEP * (due / EACH_STEP) as u32);
        nanos_each(1, || {
            let swept = self.database.runtime.block_on(self.orders.sweep("sweeper"))?;
            if swept.written().len() == due { Ok(()) } else { Err("the sweep missed some".into()) }
        })
    }
}

pub fn run() -> Result<Vec<Row>> {
    on_both(|database| {
        let large = Shop::with_pending(database, 1_000_000)?;
        let small = Shop::with_pending(database, 100_000)?;
        let [few, among_fewer, many] = medians(
            11,
            [&mut || large.sweep(100), &mut || small.sweep(100), &mut || large.sweep(1000)],
        )?;
        let row = |work, ours, baseline, bound| {
            Row::new(work, Unit::Nanos, ours, baseline, Target::AtMost(bound))
        };
        Ok(vec![
            row("expire 100 of a million orders", few, ("of 100,000", among_fewer), 2.0),
            row("expire 1,000 of a million orders", many, ("100", few), 12.0),
        ])
    })
}
