//! The demonstration's job types.

use std::fmt;

use lifecycle_core::{Effect, Lifecycle, ManualClock, MemoryStore, States, Tracker};
use serde::{Deserialize, Serialize};

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", max_retries = 3)]
pub struct Export {
    pub files: u64,
}

/// A child of an export.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "file", max_retries = 5, backoff(initial = 5s, max = 1m))]
pub struct File;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", max_retries = 3, deadlines(silence = 60s, parked = 2h))]
pub struct Refund {
    pub order: u32,
    pub cents: u64,
}

pub const PAY: Effect<()> = Effect::new("pay").needs_approval();

#[derive(States, Clone, Copy, Debug, PartialEq)]
pub enum Payment {
    #[lifecycle(tag = 0, initial, to(Authorized, Expired), after(30m, to = Expired))]
    Pending,
    #[lifecycle(tag = 1, to(Captured, Expired), after(7d, to = Expired))]
    Authorized,
    #[lifecycle(tag = 2, terminal, success)]
    Captured,
    #[lifecycle(tag = 3, terminal)]
    Expired,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment)]
pub struct Order;

pub struct Shop {
    pub exports: Tracker<Export, MemoryStore>,
    pub files: Tracker<File, MemoryStore>,
    pub refunds: Tracker<Refund, MemoryStore>,
    pub orders: Tracker<Order, MemoryStore>,
}

impl Shop {
    /// With no clock, it goes by real time.
    pub fn open(store: &MemoryStore, clock: Option<&ManualClock>) -> Self {
        Self {
            exports: tracker(store, clock),
            files: tracker(store, clock),
            refunds: tracker(store, clock),
            orders: tracker(store, clock),
        }
    }
}

fn tracker<J: Lifecycle>(
    store: &MemoryStore,
    clock: Option<&ManualClock>,
) -> Tracker<J, MemoryStore> {
    clock.cloned().into_iter().fold(Tracker::new(store.clone()), Tracker::with_clock)
}

impl fmt::Display for Refund {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02} on order-{}", self.cents / 100, self.cents % 100, self.order)
    }
}
