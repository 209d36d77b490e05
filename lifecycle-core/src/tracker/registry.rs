//! Trackers of different job types, and the upkeep that they all need.

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use core::{
    fmt,
    future::poll_fn,
    marker::PhantomData,
    pin::{Pin, pin},
    sync::atomic::{AtomicBool, Ordering},
    task::Poll,
    time::Duration,
};

use super::{
    Delivery, Tracker, Written, timer,
    untyped::{Saved, SweepCursor, UntypedTracker},
};
use crate::{
    BoxError, By, Entry, Error, Lifecycle, error::error, history::EntryData, store::FullStore,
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
    delivery: Option<(Delivery, OnMove)>,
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
    /// The passes run side by side, so a slow receiver holds up no sweep. No failure ends it: each
    /// goes to `on_error`, and what failed is tried again in a later pass.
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
    pub fn on_swept<Done>(self, handle: impl Fn(Written<J>) -> Done + Send + Sync + 'static) -> Self
    where
        Done: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        self.member.on_swept =
            Some(Box::new(move |saved| Box::pin(handle(Written::new((), saved)))));
        self
    }

    /// Passes its outbox to `send`, as [`Tracker::deliver_with`] does.
    pub fn deliver<Sent>(
        self,
        delivery: Delivery,
        send: impl Fn(String, Entry<J::State>) -> Sent + Send + Sync + 'static,
    ) -> Self
    where
        Sent: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        self.member.delivery =
            Some((delivery, Box::new(move |id, entry| Box::pin(send(id, Entry::new(entry))))));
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
        let Some(on_swept) = &member.on_swept else { return true };
        for saved in page.written {
            let id = Some(saved.operation.engine().id().into());
            let failure = on_swept(saved).await.err().map(|cause| (id, Error::application(cause)));
            self.report(member, "hand on the swept", failure);
        }
        true
    }

    async fn deliver(&self, member: &Member) {
        let Some((delivery, send)) = &member.delivery else { return };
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
