//! Trackers of different job types, and the upkeep that they all need.

use alloc::{boxed::Box, collections::BTreeSet, string::String, sync::Arc, vec::Vec};
use core::{
    fmt,
    future::poll_fn,
    marker::PhantomData,
    panic::AssertUnwindSafe,
    pin::{Pin, pin},
    sync::atomic::{AtomicBool, Ordering},
    task::Poll,
    time::Duration,
};
use std::{
    panic::catch_unwind,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{
    Delivery, Tracker, Written, timer,
    untyped::{Saved, SweepCursor, UntypedTracker},
};
use crate::{
    BoxError, By, Entry, Error, ErrorKind, Lifecycle, error::error, history::EntryData,
    store::FullStore,
};

type Handled = Pin<Box<dyn Future<Output = Result<(), BoxError>> + Send>>;
type OnSwept = Box<dyn Fn(Saved) -> Handled + Send + Sync>;
type OnMove = Box<dyn Fn(String, EntryData) -> Handled + Send + Sync>;
type OnError<'a> = &'a (dyn Fn(Error) + Sync);

/// The trackers of an application's job types, each under its own kind.
///
/// [`run`](Self::run) sweeps them all and sends their outboxes, until it is told to stop.
///
/// ```
/// use lifecycle_core::{Delivery, Lifecycle, MemoryStore, Registry, Tracker, block_on};
/// use std::time::Duration;
/// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
/// # #[lifecycle(kind = "export")]
/// # struct Export;
/// # let shutdown = async {};
///
/// let exports = Tracker::<Export, _>::new(MemoryStore::new()).with_outbox();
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
    delivery: Option<(Delivery, OnMove)>,
}

impl Member {
    fn not_handed_on(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.not_handed_on.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs a handler of the application's. Its panic is one more failure, and ends no other duty.
fn guarded(handler: impl Future<Output = Result<(), BoxError>> + Send + 'static) -> Handled {
    let mut handler = Box::pin(handler);
    Box::pin(poll_fn(move |context| {
        catch_unwind(AssertUnwindSafe(|| handler.as_mut().poll(context)))
            .unwrap_or_else(|_| Poll::Ready(Err("the handler panicked".into())))
    }))
}

/// What a [`Registry`] does for job type `J` besides sweeping it.
pub struct Duties<'a, J> {
    member: &'a mut Member,
    job: PhantomData<fn() -> J>,
}

impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a job type, with its tracker's store, clock, hook and other settings.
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
        self.members.push(Member {
            tracker: tracker.untyped.on(store),
            on_swept: None,
            not_handed_on: Mutex::default(),
            delivery: None,
        });
        Ok(Duties { member: &mut self.members[index], job: PhantomData })
    }

    /// The kinds of its job types, in the order that they were added.
    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.members.iter().map(|member| member.tracker.kind())
    }

    /// Sweeps each job type and sends its outbox, pausing for `interval` after each pass, until
    /// `stop` is ready. It then finishes the page or the sends that it has begun, and returns.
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
        let upkeep = Upkeep {
            by: by.into(),
            interval: Some(interval),
            is_stopped: false.into(),
            on_error: &on_error,
        };
        upkeep.run(&self.members, stop).await;
    }

    /// Like [`run`](Self::run), for one sweep of each job type and then one pass over its outbox.
    pub async fn run_once<'a>(&self, by: impl Into<By<'a>>, on_error: impl Fn(Error) + Sync) {
        let upkeep =
            Upkeep { by: by.into(), interval: None, is_stopped: false.into(), on_error: &on_error };
        for member in &self.members {
            upkeep.sweep(member).await;
            upkeep.deliver(member).await;
        }
    }
}

impl<J: Lifecycle> Duties<'_, J> {
    /// Calls `handle` with each operation that a sweep changed, as to send queued work to the queue.
    ///
    /// If it fails, each later pass calls it with the operation as that then stands, until it succeeds.
    /// A crash forgets that; for what must survive one, use the outbox.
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

    /// Passes its outbox to `send`, as [`Tracker::deliver_with`] does, in place of any earlier
    /// receiver. The tracker must have [`with_outbox`](Tracker::with_outbox).
    pub fn deliver<Sent>(
        self,
        delivery: Delivery,
        send: impl Fn(String, Entry<J::State>) -> Sent + Send + Sync + 'static,
    ) -> Self
    where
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

/// One call that looks after a registry.
struct Upkeep<'a> {
    by: By<'a>,
    /// The pause between passes; `None` for a single pass.
    interval: Option<Duration>,
    is_stopped: AtomicBool,
    on_error: OnError<'a>,
}

impl Upkeep<'_> {
    async fn run(&self, members: &[Member], stop: impl Future) {
        let mut duties = Vec::<Pin<Box<dyn Future<Output = ()> + Send + '_>>>::new();
        for member in members {
            duties.push(Box::pin(self.sweep(member)));
            duties.push(Box::pin(self.deliver(member)));
        }
        let mut stop = pin!(stop);
        poll_fn(|context| {
            if !self.is_stopped() && stop.as_mut().poll(context).is_ready() {
                self.is_stopped.store(true, Ordering::Relaxed);
            }
            duties.retain_mut(|duty| duty.as_mut().poll(context).is_pending());
            if duties.is_empty() && self.is_stopped() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// Waits for the next pass, and says whether there is to be one. It needs no waker for the stop,
    /// because `run` polls every duty whenever it is woken.
    async fn rest(&self) -> bool {
        let Some(interval) = self.interval else { return false };
        let mut pause = pin!(timer::sleep(interval));
        poll_fn(|context| {
            if self.is_stopped() {
                Poll::Ready(false)
            } else {
                pause.as_mut().poll(context).map(|()| true)
            }
        })
        .await
    }

    fn report(
        &self,
        member: &Member,
        doing: &str,
        failures: impl IntoIterator<Item = (Option<String>, Error)>,
    ) {
        let kind = member.tracker.kind();
        for (id, error) in failures {
            (self.on_error)(match id {
                Some(id) => error.about(format_args!("cannot {doing} {kind} {id:?}")),
                None => error.about(format_args!("cannot {doing} {kind}")),
            });
        }
    }

    async fn sweep(&self, member: &Member) {
        loop {
            self.hand_on_again(member).await;
            let mut cursor = SweepCursor::default();
            while !self.is_stopped() && self.sweep_page(member, &mut cursor).await {
                // A store that never makes it wait would otherwise keep the stop from being seen.
                timer::yield_now().await;
            }
            if !self.rest().await {
                return;
            }
        }
    }

    /// Says whether there may be another page.
    async fn sweep_page(&self, member: &Member, cursor: &mut SweepCursor) -> bool {
        let page = member.tracker.sweep_page(cursor, usize::MAX, &self.by).await;
        let Ok(Some(page)) = page.map_err(|error| self.report(member, "sweep", [(None, error)]))
        else {
            return false;
        };
        self.report(
            member,
            "sweep",
            page.failures.into_iter().map(|(id, error)| (Some(id), error)),
        );
        for saved in page.written {
            self.hand_on(member, saved).await;
        }
        true
    }

    async fn hand_on(&self, member: &Member, saved: Saved) {
        let Some(on_swept) = &member.on_swept else { return };
        let id = String::from(saved.operation.engine().id());
        member.not_handed_on().insert(id.clone());
        match on_swept(saved).await {
            Ok(()) => drop(member.not_handed_on().remove(&id)),
            Err(cause) => {
                let error = error!(Application, "its handler failed").caused_by(cause);
                self.report(member, "hand on the swept", [(Some(id), error)]);
            }
        }
    }

    async fn hand_on_again(&self, member: &Member) {
        let ids = member.not_handed_on().clone();
        for id in ids.into_iter().take_while(|_| !self.is_stopped()) {
            match member.tracker.get(&id).await {
                Ok(operation) => self.hand_on(member, Saved::unchanged(operation)).await,
                Err(error) if matches!(error.kind(), ErrorKind::Purged | ErrorKind::NotFound) => {
                    member.not_handed_on().remove(&id);
                }
                Err(error) => self.report(member, "hand on the swept", [(Some(id), error)]),
            }
        }
    }

    async fn deliver(&self, member: &Member) {
        let Some((delivery, send)) = &member.delivery else { return };
        if !member.tracker.uses_outbox() {
            let error = error!(InvalidInput, "its tracker fills no outbox; give it `with_outbox`");
            self.report(member, "deliver", [(None, error)]);
        }
        loop {
            match member.tracker.deliver(*delivery, &|| self.is_stopped(), send).await {
                Ok(tally) => {
                    let failures = tally
                        .failures()
                        .iter()
                        .map(|(id, error)| (Some(id.clone()), error.clone()));
                    self.report(member, "deliver", failures);
                }
                Err(error) => self.report(member, "deliver", [(None, error)]),
            }
            if !self.rest().await {
                return;
            }
        }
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
