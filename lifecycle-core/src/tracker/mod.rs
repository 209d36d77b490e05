//! Operations in a store: read, decide, commit, and decide again if someone else got there first.

mod block_on;
mod clock;
mod commit;
mod health;
mod list;
mod outbox;
mod read;
mod recover;
#[cfg(feature = "tracing")]
mod telemetry;
mod timer;
mod upkeep;
mod worker;
mod write;
mod written;

use alloc::sync::Arc;
use core::fmt;

pub use block_on::block_on;
pub use clock::{Clock, ManualClock};
pub use list::{Filter, Page};
pub use read::Waited;
pub use recover::Swept;
pub use worker::EffectError;
pub use write::Created;
pub use written::{Batch, Tally, Written};

use crate::{
    Entry, Lifecycle, Snapshot, Timestamp,
    store::{Outbox, Store},
};

type Hook<J> = Arc<dyn Fn(&Snapshot<J>, &Entry<<J as Lifecycle>::State>) + Send + Sync>;

/// How many rows are read or written at a time in a pass over many.
const PAGE: usize = 256;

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
    store: S,
    settings: Settings<J>,
}

struct Settings<J: Lifecycle> {
    clock: Arc<dyn Clock>,
    hook: Option<Hook<J>>,
    uses_outbox: bool,
    max_tries: u32,
    #[cfg(feature = "tracing")]
    emits_agent_events: bool,
}

impl<J: Lifecycle> Clone for Settings<J> {
    fn clone(&self) -> Self {
        Self { clock: self.clock.clone(), hook: self.hook.clone(), ..*self }
    }
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    /// A tracker on the system's clock, with no hook and no outbox.
    pub fn new(store: S) -> Self {
        let clock = Arc::new(clock::SystemClock);
        Self {
            store,
            settings: Settings {
                clock,
                hook: None,
                uses_outbox: false,
                max_tries: 256,
                #[cfg(feature = "tracing")]
                emits_agent_events: false,
            },
        }
    }

    /// Takes the time from `clock`, wherever a verb names none.
    #[must_use]
    pub fn with_clock(mut self, clock: impl Clock) -> Self {
        self.settings.clock = Arc::new(clock);
        self
    }

    /// Calls `hook` once for each move that this tracker has committed, with the operation as it
    /// was committed. It replaces any earlier hook.
    ///
    /// A crash, a dropped future or an uncertain commit can skip it; for a notification that must
    /// not be lost, use the [outbox](Self::with_outbox).
    #[must_use]
    pub fn with_hook(
        mut self,
        hook: impl Fn(&Snapshot<J>, &Entry<J::State>) + Send + Sync + 'static,
    ) -> Self {
        self.settings.hook = Some(Arc::new(hook));
        self
    }

    /// Gives up an update, as [`Contended`](crate::ErrorKind::Contended), once it has lost this many
    /// races. The default is 256.
    #[must_use]
    pub fn with_max_tries(mut self, tries: u32) -> Self {
        self.settings.max_tries = tries.max(1);
        self
    }

    /// The same tracker on another store, typically one inside the caller's transaction. Pass what
    /// it wrote to [`publish`](Self::publish) once that transaction has committed.
    ///
    /// If it rolls back, or its commit is not confirmed, discard every claim and pause id that it
    /// gave: the same numbers will be given out again.
    #[must_use]
    pub fn within<T: Outbox>(&self, store: T) -> Tracker<J, T> {
        Tracker { store, settings: self.settings.clone() }
    }

    /// The store.
    pub fn store(&self) -> &S {
        &self.store
    }

    /// The time by its clock.
    pub fn now(&self) -> Timestamp {
        self.settings.clock.now()
    }
}

impl<J: Lifecycle, S: Clone> Clone for Tracker<J, S> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone(), settings: self.settings.clone() }
    }
}

impl<J: Lifecycle, S> fmt::Debug for Tracker<J, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracker").field("kind", &J::KIND).finish_non_exhaustive()
    }
}
