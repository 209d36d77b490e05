//! Trackers of different job types, and the one loop that works and looks after them.

#[cfg(feature = "__console")]
pub mod console;
#[cfg(feature = "tokio")]
mod crew;
mod duties;
mod recovery;
#[cfg(feature = "testing")]
mod simulated;
#[cfg(feature = "tokio")]
mod threads;
mod upkeep;

use alloc::{boxed::Box, collections::BTreeSet, string::String, sync::Arc, vec::Vec};
use core::{fmt, ops::Range, pin::Pin, time::Duration};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::duties::Duties;
use self::{recovery::Patrol, upkeep::Upkeep};
use super::{
    Tracker, commit::Saved, outbox::Delivery, sweep::Rounds, timer, untyped::UntypedTracker,
};
use crate::{
    BoxError, By, Error, Lifecycle, Timestamp, base::error::error, engine::history::EntryData,
    store::FullStore,
};

type Handled = Pin<Box<dyn Future<Output = Result<(), BoxError>> + Send>>;
type OnSwept = Box<dyn Fn(Saved) -> Handled + Send + Sync>;
type OnMove = Box<dyn Fn(String, EntryData) -> Handled + Send + Sync>;

/// The trackers of an application's job types, each under its own kind.
///
/// [`run`](Self::run) is the one loop that an application needs. It sweeps each job type and does the
/// [`Duties`] that were chosen for it, such as working its jobs, until it is told to stop.
///
/// ```
/// use lifecycle_core::{Delivery, Lifecycle, MemoryStore, Registry, Tracker, block_on};
/// use std::time::Duration;
/// # let shutdown = async {};
///
/// #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// #[lifecycle(kind = "export", outbox)]
/// struct Export;
///
/// let exports = Tracker::<Export, _>::new(MemoryStore::new());
/// let mut registry = Registry::new();
/// registry.add(&exports)?.deliver(Delivery::new(), |id, entry| async move {
///     println!("{id:?} is {}", entry.state());
///     Ok(())
/// });
/// block_on(registry.run("upkeep", Duration::from_secs(1), shutdown, |error| eprintln!("{error}")));
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Default)]
pub struct Registry {
    members: Vec<Member>,
}

/// One job type, and what the application wants done for it.
struct Member {
    tracker: UntypedTracker<Arc<dyn FullStore>>,
    on_swept: Option<OnSwept>,
    /// The operations that were swept, and that `on_swept` has still to take.
    not_handed_on: Mutex<BTreeSet<String>>,
    rounds: Mutex<Rounds>,
    delivery: Option<(Delivery, OnMove)>,
    patrols: Vec<Patrol>,
    /// An error for each function given to `undo` whose effect is not declared to need one.
    idle_undos: Vec<Error>,
    retention: Option<Duration>,
    /// While nothing is purged.
    purge_rest: Mutex<Option<Range<Timestamp>>>,
    #[cfg(feature = "tokio")]
    worker: Option<crew::Worker>,
    /// How many jobs it works at a time, or why it works none.
    #[cfg(feature = "tokio")]
    concurrency: Result<core::num::NonZeroUsize, Error>,
    #[cfg(feature = "metrics")]
    has_gauges: bool,
    #[cfg(feature = "__console")]
    means: console::Means,
}

impl Member {
    fn rounds(&self) -> MutexGuard<'_, Rounds> {
        self.rounds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn purge_rest(&self) -> MutexGuard<'_, Option<Range<Timestamp>>> {
        self.purge_rest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn not_handed_on(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.not_handed_on.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How often in a row the store has failed a duty, which then rests for longer each time.
#[derive(Default)]
struct Failures(u32);

impl Failures {
    const FIRST_REST: Duration = Duration::from_millis(50);
    const LONGEST_REST: Duration = Duration::from_secs(5);

    fn note(&mut self, has_failed: bool) {
        self.0 = if has_failed { self.0.saturating_add(1) } else { 0 };
    }

    fn rest(&self) -> Duration {
        let Some(earlier) = self.0.checked_sub(1) else { return Duration::ZERO };
        timer::doubled(Self::FIRST_REST, earlier, Self::LONGEST_REST)
    }
}

impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a job type, with its tracker's store, clock, hook and other settings. It copies those,
    /// so configure the tracker first.
    ///
    /// From then on its operations can be [in a family](Tracker::create_children) with those of the other
    /// job types here. That holds for the tracker and its clones, even once the registry is dropped.
    ///
    /// # Errors
    ///
    /// [`WrongKind`](crate::ErrorKind::WrongKind) if it has a job type of the same kind already.
    pub fn add<J: Lifecycle, S: FullStore + Clone + 'static>(
        &mut self,
        tracker: &Tracker<J, S>,
    ) -> Result<Duties<'_, J, S>, Error> {
        let (kind, index) = (J::KIND, self.members.len());
        if self.kinds().any(|known| known == kind) {
            return Err(error!(
                WrongKind,
                "the registry has a job type of kind {kind:?} already; give each its own"
            ));
        }
        let store: Arc<dyn FullStore> = Arc::new(tracker.store().clone());
        let (typed, tracker) = (tracker.clone(), tracker.untyped.on(store));
        self.members.iter().for_each(|member| member.tracker.relate_to(&tracker));
        self.members.push(Member {
            tracker,
            on_swept: None,
            not_handed_on: Mutex::default(),
            rounds: Mutex::default(),
            delivery: None,
            patrols: Vec::new(),
            idle_undos: Vec::new(),
            retention: None,
            purge_rest: Mutex::default(),
            #[cfg(feature = "tokio")]
            worker: None,
            #[cfg(feature = "tokio")]
            concurrency: Ok(duties::DEFAULT_CONCURRENCY),
            #[cfg(feature = "metrics")]
            has_gauges: false,
            #[cfg(feature = "__console")]
            means: console::Means::of::<J>(),
        });
        Ok(Duties::new(&mut self.members[index], typed))
    }

    /// The kinds of its job types, in the order that they were added.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.members.iter().map(|member| member.tracker.kind())
    }

    /// Looks after each job type until `stop` is ready, as the actor `by`. When a duty has nothing to
    /// do, it looks again after `interval`.
    ///
    /// At its start, and now and then afterwards, it also repairs the due times that a changed
    /// deadline or a fast clock has left wrong.
    ///
    /// No failure or panic of the application's functions ends it: each goes to `on_error`, and what
    /// failed is tried again. While the store is down it backs off.
    ///
    /// After `stop` it claims nothing more, and [asks its jobs to stop](crate::Work::stopping). It
    /// releases each after five seconds, or once its effects that are out have finished, for which it
    /// waits up to 20. It finishes the page or the sends that it has begun, and returns.
    pub async fn run<'a>(
        &self,
        by: impl Into<By<'a>>,
        interval: Duration,
        stop: impl Future,
        on_error: impl Fn(Error) + Sync,
    ) {
        Upkeep::new(by.into(), Some(interval), &on_error).run(&self.members, stop).await;
    }

    /// Like [`run`](Self::run), for one pass: it sweeps, recovers, works off the jobs that are then
    /// ready, undoes, delivers and purges. Use it from a scheduler of your own, or in a test. If a tracker
    /// [has a clock](Tracker::with_clock), its jobs take turns in this task, so that the pass can be repeated.
    pub async fn run_once<'a>(&self, by: impl Into<By<'a>>, on_error: impl Fn(Error) + Sync) {
        Upkeep::new(by.into(), None, &on_error).run_once(&self.members).await;
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.kinds()).finish()
    }
}
