//! The demonstration's job types.

use std::{fmt, sync::Arc};

use lifecycle_core::{
    Effect, EffectOutcome, Error, Lifecycle, ManualClock, Registry, States, Tracker,
    store::FullStore,
};
use serde::{Deserialize, Serialize};

pub type Store = Arc<dyn FullStore>;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "export", owner = "data-team", max_retries = 3)]
pub struct Export {
    pub files: u64,
}

/// A child of an export.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "file", owner = "data-team", max_retries = 5, backoff(initial = 5s, max = 1m))]
pub struct File;

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "refund", owner = "payments", edits = u64, max_retries = 3)]
#[lifecycle(deadlines(silence = 60s, parked = 2h))]
pub struct Refund {
    pub order: u32,
    pub cents: u64,
}

/// Its result is the provider's id of the payment.
pub const PAY: Effect<String> = Effect::new("pay").needs_approval();

/// It is made of named steps.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "booking", owner = "travel-desk")]
pub struct Booking;

pub const CHARGE: Effect<String> = Effect::new("charge").needs_undo();
pub const UPGRADE: Effect<()> = Effect::new("upgrade").needs_approval();

/// A provider runs it, and reports how it stands.
#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "render", owner = "media-team")]
pub struct Render {
    pub frames: u32,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "backup", owner = "operations", deadlines(queued = 10m, running = 1h, total = 1d))]
pub struct Backup;

#[derive(States, Clone, Copy, Debug, PartialEq)]
pub enum Payment {
    #[lifecycle(tag = 0, initial, to(Authorized, Expired), after(30m, to = Expired))]
    Pending,
    #[lifecycle(tag = 1, to(Captured, Expired), after(7d, to = Expired), overdue = 1d)]
    Authorized,
    #[lifecycle(tag = 2, terminal, success)]
    Captured,
    #[lifecycle(tag = 3, terminal)]
    Expired,
}

#[derive(Lifecycle, Serialize, Deserialize)]
#[lifecycle(kind = "order", states = Payment, outbox)]
pub struct Order;

pub struct Shop {
    pub exports: Tracker<Export, Store>,
    pub files: Tracker<File, Store>,
    pub refunds: Tracker<Refund, Store>,
    pub bookings: Tracker<Booking, Store>,
    pub renders: Tracker<Render, Store>,
    pub backups: Tracker<Backup, Store>,
    pub orders: Tracker<Order, Store>,
}

impl Shop {
    /// With no clock, it goes by real time.
    pub fn open(store: &Store, clock: Option<&ManualClock>) -> Self {
        Self {
            exports: tracker(store, clock),
            files: tracker(store, clock),
            refunds: tracker(store, clock),
            bookings: tracker(store, clock),
            renders: tracker(store, clock),
            backups: tracker(store, clock),
            orders: tracker(store, clock),
        }
    }

    /// A registry that works no jobs. With `probes`, it can ask the provider about a charge.
    pub fn idle_registry(&self, probes: bool) -> Result<Registry, Error> {
        let mut registry = Registry::new();
        registry.add(&self.refunds)?;
        let bookings = registry.add(&self.bookings)?;
        if probes {
            bookings.probe(&CHARGE, async |_key| Ok(EffectOutcome::Succeeded("ch_7Tq2".into())));
        }
        registry.add(&self.orders)?;
        registry.add(&self.exports)?;
        registry.add(&self.files)?;
        registry.add(&self.renders)?;
        registry.add(&self.backups)?;
        Ok(registry)
    }
}

pub fn tracker<J: Lifecycle>(store: &Store, clock: Option<&ManualClock>) -> Tracker<J, Store> {
    clock.cloned().into_iter().fold(Tracker::new(store.clone()), Tracker::with_clock)
}

impl fmt::Display for Refund {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02} on order-{}", self.cents / 100, self.cents % 100, self.order)
    }
}
