//! The tracker with the job's type left out. It is compiled once for each store, however many job
//! types there are, and [`Tracker`](super::Tracker) is a thin typed shell around it.

mod cache;
mod delivery;
mod draft;
mod health;
mod list;
mod load;
mod outbox;
mod publish;
mod read;
mod sweep;
mod tally;
mod transaction;
mod turns;
mod unleased;
mod upkeep;

use alloc::sync::Arc;

pub use delivery::Delivery;
pub(super) use draft::Draft;
pub(super) use list::UntypedPage;
pub(super) use publish::{Hook, Receipt};
pub(super) use sweep::{SweepCursor, SweptPage};
pub use tally::Tally;
pub(super) use transaction::{Expect, Saved};

use self::{cache::Cache, turns::Turns};
use super::clock::{Clock, SystemClock};
use crate::{
    Error, Timestamp, descriptor::Descriptor, engine::is_ahead, error::error, store::Store,
};

/// How many rows are read or written at a time in a pass over many.
const PAGE: usize = 256;

/// Keeps the operations of the job type that its descriptor names. Clones share turns and a cache.
#[derive(Clone)]
pub(super) struct UntypedTracker<S> {
    store: S,
    descriptor: Descriptor,
    settings: Settings,
    turns: Arc<Turns>,
    cache: Arc<Cache>,
}

/// What the application can choose about a tracker.
#[derive(Clone)]
pub(super) struct Settings {
    pub clock: Option<Arc<dyn Clock>>,
    pub hook: Option<Hook>,
    pub uses_outbox: bool,
    pub keeps_values_whole: bool,
    pub max_tries: u32,
    #[cfg(feature = "tracing")]
    pub emits_agent_events: bool,
}

impl<S> UntypedTracker<S> {
    pub fn new(descriptor: Descriptor, store: S) -> Self {
        let settings = Settings {
            clock: None,
            hook: None,
            uses_outbox: false,
            keeps_values_whole: false,
            max_tries: 256,
            #[cfg(feature = "tracing")]
            emits_agent_events: false,
        };
        let (turns, cache) = (Arc::default(), Arc::new(Cache::new(cache::DEFAULT_SIZE)));
        Self { store, descriptor, settings, turns, cache }
    }

    /// The same tracker on another store.
    pub fn on<T>(&self, store: T) -> UntypedTracker<T> {
        let (turns, cache) = (self.turns.clone(), self.cache.clone());
        UntypedTracker {
            store,
            descriptor: self.descriptor,
            settings: self.settings.clone(),
            turns,
            cache,
        }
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

    pub fn set_cache_size(&mut self, bytes: usize) {
        self.cache = Arc::new(Cache::new(bytes));
    }

    pub fn clock(&self) -> &dyn Clock {
        self.settings.clock.as_deref().unwrap_or(&SystemClock)
    }
}

impl<S: Store> UntypedTracker<S> {
    /// The given clock's time. With none, this host's, unless the database server's shows it to be
    /// wrong: a sweep on a fast clock would call every live worker silent.
    pub fn now(&self) -> Timestamp {
        let here = self.clock().now();
        let server = self.settings.clock.is_none().then(|| self.store.server_time()).flatten();
        server.filter(|server| is_ahead(*server, here) || is_ahead(here, *server)).unwrap_or(here)
    }
}

pub(super) fn not_found(kind: &str, id: &str) -> Error {
    error!(NotFound, "there is no {kind} with the id {id:?}")
}

pub(super) fn contended(kind: &str, id: &str) -> Error {
    error!(Contended, "another writer changed {kind} {id:?} first; read it again, and decide again")
}
