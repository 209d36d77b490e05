//! Operations in a store: read, decide, commit, and decide again if someone else got there first.

mod beside;
mod block_on;
mod clock;
mod commit;
mod cursor;
mod family;
pub(crate) mod health;
mod job_type;
mod outbox;
mod panics;
mod registry;
mod search;
mod sweep;
mod tally;
mod timer;
mod untyped;
mod watch;
mod work;

use core::{fmt, marker::PhantomData};

pub use block_on::block_on;
pub use clock::{Clock, ManualClock};
pub use commit::Batch;
pub use commit::Created;
pub use commit::{Setup, Written};
pub use family::Parent;
pub use outbox::Delivery;
pub use outbox::SetAside;
#[cfg(feature = "__console")]
pub use registry::console;
pub use registry::{Duties, Registry};
pub use search::{Page, Search, StateCounts};
pub use sweep::{SweepPass, Swept};
pub use tally::Tally;
pub use watch::Waited;
pub use watch::{Watch, WatchUpdate};
pub use work::EffectError;
pub use work::{Endings, Reply, Stop, Work};

#[cfg(feature = "testing")]
pub(crate) use self::{clock::SIMULATED_CLOCK, panics::message_of, timer::doubled};
use self::{commit::Hook, untyped::UntypedTracker};
use crate::{
    Entry, Lifecycle, Snapshot, Timestamp,
    operation::descriptor,
    store::{Outbox, Store},
};

/// Keeps the operations of job type `J` in store `S`, safely among any number of threads,
/// processes and hosts.
///
/// It works on any async runtime, and with none through [`block_on`]. It is as cheap to clone as
/// its store.
///
/// ```
/// use lifecycle_core::{ClaimOutcome, Lifecycle, MemoryStore, State, Tracker, block_on};
///
/// #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// #[lifecycle(kind = "export", output = String)]
/// struct Export {
///     dataset: String,
/// }
///
/// let exports = Tracker::new(MemoryStore::default());
/// block_on(async {
///     exports.create("export-42", &Export { dataset: "orders".into() }, "api").await?;
///
///     let (answer, op) = exports.claim("export-42", "worker-1").await?.into_parts();
///     if let ClaimOutcome::Claimed(claim) = answer {
///         claim.complete(&exports, format!("{}.csv", op.job()?.dataset)).await?;
///     }
///     assert_eq!(exports.get("export-42").await?.state(), State::Completed);
///     Ok::<(), lifecycle_core::Error>(())
/// })?;
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
///
/// # Errors
///
/// Besides the errors that it lists, any method can fail with [`Store`](crate::ErrorKind::Store).
/// One that names an operation can fail with [`NotFound`](crate::ErrorKind::NotFound),
/// [`Purged`](crate::ErrorKind::Purged), [`Corrupt`](crate::ErrorKind::Corrupt) or
/// [`Newer`](crate::ErrorKind::Newer). One that writes can fail with
/// [`Contended`](crate::ErrorKind::Contended) or
/// [`MaybeCommitted`](crate::ErrorKind::MaybeCommitted).
pub struct Tracker<J: Lifecycle, S> {
    untyped: UntypedTracker<S>,
    job: PhantomData<fn() -> J>,
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// A tracker with no hook. It takes the time from the system's clock or, once
    /// that differs from a database server's by more than a few seconds, from the server's.
    ///
    /// Make one for each job type, and clone it: clones take turns at an operation and share a cache.
    pub fn new(store: S) -> Self {
        Self { untyped: UntypedTracker::new(descriptor::<J>(), store), job: PhantomData }
    }

    /// Takes the time from `clock`, wherever a verb names none.
    #[must_use]
    pub fn with_clock(mut self, clock: impl Clock) -> Self {
        self.untyped.job.settings.clock = Some(alloc::sync::Arc::new(clock));
        self
    }

    /// Calls `hook` once for each move that this tracker has committed, with the operation as it
    /// was committed. It replaces any earlier hook.
    ///
    /// A crash, a dropped future or an uncertain commit can skip it; for a notification that must
    /// not be lost, give the job an [outbox](crate::HasOutbox).
    #[must_use]
    pub fn with_hook(
        mut self,
        hook: impl Fn(&Snapshot<J>, &Entry<J::State>) + Send + Sync + 'static,
    ) -> Self {
        self.untyped.job.settings.hook = Some(Hook::new(hook));
        self
    }

    /// Gives up an update, as [`Contended`](crate::ErrorKind::Contended), once it has lost this many
    /// races. The default is 256.
    #[must_use]
    pub fn with_max_tries(mut self, tries: u32) -> Self {
        self.untyped.job.settings.max_tries = tries.max(1);
        self
    }

    /// Bounds the cache that saves reading large values again, and the operations that this
    /// tracker's workers last wrote. The default is 64 MiB.
    ///
    /// It starts a new cache, which earlier clones do not share.
    #[must_use]
    pub fn with_cache_size(mut self, bytes: usize) -> Self {
        self.untyped.job.set_cache_size(bytes);
        self
    }

    /// The same tracker on another store, typically one inside the caller's transaction. Pass what
    /// it wrote to [`publish`](Self::publish) once that transaction has committed.
    ///
    /// If it rolls back, or its commit is not confirmed, discard every claim and pause id that it
    /// gave: the same numbers will be given out again.
    #[must_use]
    pub fn within<T: Outbox>(&self, store: T) -> Tracker<J, T> {
        let mut untyped = self.untyped.on(store);
        untyped.job.watch_apart();
        Tracker { untyped, job: PhantomData }
    }

    /// The store.
    pub fn store(&self) -> &S {
        &self.untyped.store().store
    }

    /// The time by its clock.
    pub fn now(&self) -> Timestamp {
        self.untyped.now()
    }
}

#[cfg(feature = "tracing")]
impl<J: Lifecycle, S> Tracker<J, S> {
    /// Also emits `gen_ai.agent.paused`, `.checkpointed`, `.resumed` and `.pause.resolved`, under
    /// the target `lifecycle::gen_ai`.
    ///
    /// They follow a draft of OpenTelemetry's semantic conventions, and may change with it.
    ///
    /// | Name, under `gen_ai.agent.` | When | Its own fields, under `gen_ai.agent.` |
    /// |---|---|---|
    /// | `paused` | a command opened a pause | `pause.id`, `pause.reason` |
    /// | `checkpointed` | a checkpoint was saved | `checkpoint.id`; `pause.id` if a pause is pending |
    /// | `pause.resolved` | a decision or its deadline resolved a pause | `pause.id`, `pause.resolution` |
    /// | `resumed` | a segment began from a pause or a checkpoint | `resumed_from.type`, `resumed_from.id` |
    ///
    /// Each also has `gen_ai.agent.execution.id` (the operation's id), `gen_ai.agent.name` (the
    /// job's kind), `lifecycle.time` and, while running, `lifecycle.segment`. Pause and checkpoint
    /// ids are strings, unique within the execution.
    ///
    /// The draft's reasons are `human_input` and `external_system`. The reasons `rate_limit` and
    /// `scheduled_delay`, and `pause.resolved` with `approved`, `refused` and `expired`, come from
    /// an earlier revision of it. The resolutions `elapsed`, `resumed` and `decided` are this
    /// library's.
    ///
    /// A pause that a report opened has no event. One that a cancel, an amendment or a provider's
    /// ending overrides has no `pause.resolved`, and a callback wait has an `expired` one each time
    /// that it goes unknown.
    #[must_use]
    pub fn with_agent_events(mut self) -> Self {
        self.untyped.job.settings.emits_agent_events = true;
        self
    }
}

impl<J: Lifecycle, S: Clone> Clone for Tracker<J, S> {
    fn clone(&self) -> Self {
        Self { untyped: self.untyped.clone(), job: PhantomData }
    }
}

impl<J: Lifecycle, S> fmt::Debug for Tracker<J, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracker").field("kind", &J::KIND).finish_non_exhaustive()
    }
}
