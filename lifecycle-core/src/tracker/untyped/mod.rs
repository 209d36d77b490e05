//! The tracker with the job's type left out. It is compiled once for each store, however many job
//! types there are, and [`Tracker`](super::Tracker) is a thin typed shell around it.

mod health;
mod list;
mod outbox;
mod publish;
mod read;
mod sweep;
mod tally;
mod transaction;
mod upkeep;

use alloc::sync::Arc;

pub(super) use list::UntypedPage;
pub(super) use publish::{Hook, Receipt};
pub use tally::Tally;
pub(super) use transaction::{Draft, Expect, Saved, contended, not_found};

use super::clock::{Clock, SystemClock};
use crate::{Timestamp, descriptor::Descriptor};

/// How many rows are read or written at a time in a pass over many.
const PAGE: usize = 256;

/// Keeps the operations of the job type that its descriptor names.
#[derive(Clone)]
pub(super) struct UntypedTracker<S> {
    store: S,
    descriptor: Descriptor,
    settings: Settings,
}

/// What the application can choose about a tracker.
#[derive(Clone)]
pub(super) struct Settings {
    pub clock: Arc<dyn Clock>,
    pub hook: Option<Hook>,
    pub uses_outbox: bool,
    pub max_tries: u32,
    #[cfg(feature = "tracing")]
    pub emits_agent_events: bool,
}

impl<S> UntypedTracker<S> {
    pub fn new(descriptor: Descriptor, store: S) -> Self {
        let settings = Settings {
            clock: Arc::new(SystemClock),
            hook: None,
            uses_outbox: false,
            max_tries: 256,
            #[cfg(feature = "tracing")]
            emits_agent_events: false,
        };
        Self { store, descriptor, settings }
    }

    /// The same tracker on another store.
    pub fn on<T>(&self, store: T) -> UntypedTracker<T> {
        UntypedTracker { store, descriptor: self.descriptor, settings: self.settings.clone() }
    }

    pub fn store(&self) -> &S {
        &self.store
    }

    pub fn kind(&self) -> &'static str {
        self.descriptor.kind
    }

    pub fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }

    pub fn clock(&self) -> &dyn Clock {
        &*self.settings.clock
    }

    pub fn now(&self) -> Timestamp {
        self.clock().now()
    }
}
