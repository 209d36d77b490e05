//! What a tracker knows of one job type, apart from where its operations are kept.

use alloc::{sync::Arc, vec::Vec};
use std::sync::{PoisonError, RwLock};

use super::commit::Notifying;
use super::{
    clock::{self, Clock, SystemClock},
    commit::{Cache, Hook, Turns, cache},
    family::Leeway,
    watch::Watchers,
    work::run::LocalWork,
};
use crate::{
    Error, Timestamp,
    base::error::error,
    engine::is_ahead,
    machine::descriptor::Descriptor,
    operation::untyped::Untyped,
    store::{
        Commit, Store, Write,
        blob::{Blobs, Splitter},
    },
};

const DEFAULT_MAX_TRIES: u32 = 256;

/// A job type's constants and settings. Clones share turns, a cache, watchers and workers.
#[derive(Clone)]
pub(super) struct JobType {
    pub descriptor: Descriptor,
    pub settings: Settings,
    pub(super) turns: Arc<Turns>,
    pub(super) cache: Arc<Cache>,
    pub(super) watchers: Arc<Watchers>,
    pub(super) leeway: Arc<Leeway>,
    pub(super) local: Arc<LocalWork>,
}

/// What the application can choose about a tracker.
#[derive(Clone)]
pub(super) struct Settings {
    pub clock: Option<Arc<dyn Clock>>,
    pub hook: Option<Hook>,
    pub max_tries: u32,
    /// Whether it is a registry's, which has a `refresh`.
    pub can_ask: bool,
    #[cfg(feature = "tracing")]
    pub emits_agent_events: bool,
}

impl JobType {
    pub fn new(descriptor: Descriptor) -> Self {
        let settings = Settings {
            clock: clock::simulated(),
            hook: None,
            max_tries: DEFAULT_MAX_TRIES,
            can_ask: false,
            #[cfg(feature = "tracing")]
            emits_agent_events: false,
        };
        let cache = Arc::new(Cache::new(cache::DEFAULT_SIZE));
        Self {
            descriptor,
            settings,
            turns: Arc::default(),
            cache,
            watchers: Arc::default(),
            leeway: Arc::default(),
            local: Arc::default(),
        }
    }

    pub fn kind(&self) -> &'static str {
        self.descriptor.kind
    }

    pub fn set_cache_size(&mut self, bytes: usize) {
        self.cache = Arc::new(Cache::new(bytes));
    }

    /// Stops sharing watchers and workers with its clones. It is for a tracker on another store, whose polls
    /// would see other versions.
    pub fn watch_apart(&mut self) {
        (self.watchers, self.local) = Default::default();
    }

    pub fn has_own_clock(&self) -> bool {
        self.settings.clock.is_some()
    }

    pub fn clock(&self) -> &dyn Clock {
        self.settings.clock.as_deref().unwrap_or(&SystemClock)
    }

    /// The time by the application's clock, if it gave one. Otherwise it is this host's time, or
    /// the database server's if the two disagree: a sweep on a fast clock would call every live
    /// worker silent.
    pub fn now(&self, store: &impl Store) -> Timestamp {
        let here = self.clock().now();
        let server = self.settings.clock.is_none().then(|| store.server_time()).flatten();
        server.filter(|server| is_ahead(*server, here) || is_ahead(here, *server)).unwrap_or(here)
    }

    /// Refuses a store on which this job's moves would go unannounced.
    pub(super) fn check_outbox(&self, store: &impl Store) -> Result<(), Error> {
        if self.descriptor.policy.outbox && !store.keeps_outbox() {
            return Err(error!(
                InvalidInput,
                "{} has `#[lifecycle(outbox)]`, and this store keeps no outbox; use one that implements `Outbox` and says so in `Store::keeps_outbox`",
                self.kind()
            ));
        }
        Ok(())
    }

    /// The commit of an operation's changes, if it has any, and the blobs that it then has. The
    /// operation is left as it will be once that has been written.
    pub(super) fn prepare(
        &self,
        operation: &mut Untyped,
        stored: &Blobs,
    ) -> Option<(Commit, Blobs)> {
        let splitter = Splitter::new(stored);
        let policy = self.descriptor.policy;
        let outbox = Notifying { moves: policy.outbox, conflicts: policy.announce_conflicts };
        let (write, blobs) = operation.changes()?.to_write(splitter, outbox);
        let commit = operation.commit(Some(write));
        let (head, values) =
            (commit.write().map_or(&[][..], Write::head), commit.write().and_then(Write::values));
        operation.mark_saved(commit.version(), head, values);
        Some((commit, blobs))
    }
}

/// The other job types that a tracker's operations can be in a family with.
#[derive(Clone, Default)]
pub(super) struct Relatives(Arc<RwLock<Vec<JobType>>>);

impl Relatives {
    pub fn add(&self, job: &JobType) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        known.retain(|other| other.kind() != job.kind());
        known.push(job.clone());
    }

    pub fn find(&self, kind: &str) -> Result<JobType, Error> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        known.iter().find(|job| job.kind() == kind).cloned().ok_or_else(|| {
            error!(InvalidInput, "this tracker does not know the kind {kind:?}; add the trackers of a family's job types to one `Registry`")
        })
    }
}
