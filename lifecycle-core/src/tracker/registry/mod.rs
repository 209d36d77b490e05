//! Trackers of different job types, and the upkeep that they all need.

#[cfg(feature = "__console")]
pub mod console;
mod upkeep;

use alloc::{boxed::Box, collections::BTreeSet, string::String, sync::Arc, vec::Vec};
use core::{fmt, marker::PhantomData, panic::AssertUnwindSafe, pin::Pin, time::Duration};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_lite::FutureExt;

use self::upkeep::Upkeep;
use super::{
    Tracker,
    commit::{Saved, Written},
    outbox::Delivery,
    sweep::Rounds,
    untyped::UntypedTracker,
};
use crate::{
    BoxError, By, Entry, Error, HasOutbox, Lifecycle, base::error::error,
    engine::history::EntryData, store::FullStore,
};

type Handled = Pin<Box<dyn Future<Output = Result<(), BoxError>> + Send>>;
type OnSwept = Box<dyn Fn(Saved) -> Handled + Send + Sync>;
type OnMove = Box<dyn Fn(String, EntryData) -> Handled + Send + Sync>;

/// The trackers of an application's job types, each under its own kind.
///
/// [`run`](Self::run) sweeps them all and sends their outboxes, until it is told to stop.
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
    #[cfg(feature = "metrics")]
    has_gauges: bool,
    #[cfg(feature = "__console")]
    guard: console::Guard,
}

impl Member {
    fn rounds(&self) -> MutexGuard<'_, Rounds> {
        self.rounds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn not_handed_on(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.not_handed_on.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs a handler of the application's, and turns its panic into an error so that the other duties
/// go on.
fn guarded(handler: impl Future<Output = Result<(), BoxError>> + Send + 'static) -> Handled {
    let caught = AssertUnwindSafe(handler).catch_unwind();
    Box::pin(async { caught.await.unwrap_or_else(|_| Err("the handler panicked".into())) })
}

/// Chooses what a [`Registry`] does for job type `J` besides sweeping it. [`Registry::add`] returns
/// one.
pub struct Duties<'a, J> {
    member: &'a mut Member,
    job: PhantomData<fn() -> J>,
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
    ) -> Result<Duties<'_, J>, Error> {
        let (kind, index) = (J::KIND, self.members.len());
        if self.kinds().any(|known| known == kind) {
            return Err(error!(
                WrongKind,
                "the registry has a job type of kind {kind:?} already; give each its own"
            ));
        }
        let store: Arc<dyn FullStore> = Arc::new(tracker.store().clone());
        let tracker = tracker.untyped.on(store);
        self.members.iter().for_each(|member| member.tracker.relate_to(&tracker));
        self.members.push(Member {
            tracker,
            on_swept: None,
            not_handed_on: Mutex::default(),
            rounds: Mutex::default(),
            delivery: None,
            #[cfg(feature = "metrics")]
            has_gauges: false,
            #[cfg(feature = "__console")]
            guard: crate::operation::ask_guard::<J>,
        });
        Ok(Duties { member: &mut self.members[index], job: PhantomData })
    }

    /// The kinds of its job types, in the order that they were added.
    fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.members.iter().map(|member| member.tracker.kind())
    }

    /// Sweeps each job type and sends its outbox, pausing for `interval` after each pass, until
    /// `stop` is ready. It then finishes the page or the sends that it has begun, and returns.
    ///
    /// At its start, and now and then afterwards, it also repairs the due times that a changed
    /// deadline or a fast clock has left wrong.
    ///
    /// The passes run side by side in one task, so a slow receiver holds up no sweep unless it blocks
    /// the thread. No failure or handler's panic ends it: each goes to `on_error`, and what failed is
    /// tried again in a later pass.
    pub async fn run<'a>(
        &self,
        by: impl Into<By<'a>>,
        interval: Duration,
        stop: impl Future,
        on_error: impl Fn(Error) + Sync,
    ) {
        Upkeep::new(by.into(), Some(interval), &on_error).run(&self.members, stop).await;
    }

    /// Like [`run`](Self::run), for one pass over each job type: a repair if it is time for one, a
    /// sweep, and then its outbox. Use it from a scheduler of your own, or in a test.
    pub async fn run_once<'a>(&self, by: impl Into<By<'a>>, on_error: impl Fn(Error) + Sync) {
        let upkeep = Upkeep::new(by.into(), None, &on_error);
        for member in &self.members {
            upkeep.repair(member).await;
            upkeep.sweep(member).await;
            upkeep.deliver(member).await;
            #[cfg(feature = "metrics")]
            if member.has_gauges {
                upkeep.gauge(member).await;
            }
        }
    }
}

impl<J: Lifecycle> Duties<'_, J> {
    /// Calls `handle` with each operation that a sweep changed, as to send queued work to the queue.
    ///
    /// If `handle` fails, each later pass reads the operation again and calls it again, until it
    /// succeeds. Those retries are kept only in memory, so use the outbox for what must survive a
    /// crash.
    pub fn on_swept<Done>(self, handle: impl Fn(Written<J>) -> Done + Send + Sync + 'static) -> Self
    where
        Done: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let handle = Arc::new(handle);
        self.member.on_swept = Some(Box::new(move |saved| {
            let handle = handle.clone();
            guarded(async move { handle(Written::new((), saved)).await })
        }));
        self
    }

    /// Counts its open operations, at most every 10 seconds, for the gauge `lifecycle_open_operations`.
    /// [`Tracker::health`] sets that too.
    #[cfg(feature = "metrics")]
    pub fn gauges(self) -> Self {
        self.member.has_gauges = true;
        self
    }

    /// Passes its outbox to `send`, as [`Tracker::deliver_with`] does, in place of any earlier
    /// receiver.
    pub fn deliver<Sent>(
        self,
        delivery: Delivery,
        send: impl Fn(String, Entry<J::State>) -> Sent + Send + Sync + 'static,
    ) -> Self
    where
        J: HasOutbox,
        Sent: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let send = Arc::new(send);
        let on_move = move |id, entry| {
            let send = send.clone();
            guarded(async move { send(id, Entry::new(entry)).await })
        };
        self.member.delivery = Some((delivery, Box::new(on_move)));
        self
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.kinds()).finish()
    }
}

impl<J> fmt::Debug for Duties<'_, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Duties").field("kind", &self.member.tracker.kind()).finish_non_exhaustive()
    }
}
