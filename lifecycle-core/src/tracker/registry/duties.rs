//! Choosing what a registry does for one job type.

use alloc::{boxed::Box, string::String, sync::Arc};
#[cfg(feature = "tokio")]
use core::num::NonZeroUsize;
use core::{fmt, marker::PhantomData, panic::AssertUnwindSafe, time::Duration};

use futures_lite::FutureExt;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Handled, Member,
    recovery::{Patrol, Remedy},
};
use crate::{
    BoxError, Delivery, Effect, EffectError, EffectOutcome, Entry, HasOutbox, IdempotencyKey,
    Lifecycle, Report, Snapshot, Standard, States, Tracker, Written, base::error::error,
    store::FullStore, tracker::panics::noted,
};
#[cfg(feature = "tokio")]
use crate::{Stop, Work};

#[cfg(feature = "tokio")]
pub(super) const DEFAULT_CONCURRENCY: NonZeroUsize = NonZeroUsize::new(10).unwrap();

/// Chooses what a [`Registry`](crate::Registry) does for job type `J` besides sweeping it.
/// [`Registry::add`](crate::Registry::add) returns one.
///
/// The functions that it takes are cloned for each call, so an `async move` closure can use a client
/// that it has captured.
pub struct Duties<'a, J: Lifecycle, S> {
    member: &'a mut Member,
    #[cfg_attr(not(feature = "tokio"), expect(dead_code))]
    tracker: Tracker<J, S>,
}

/// Runs a handler of the application's, and turns its panic into an error so that the other duties
/// go on.
fn guarded(handler: impl Future<Output = Result<(), BoxError>> + Send + 'static) -> Handled {
    let caught = AssertUnwindSafe(handler).catch_unwind();
    Box::pin(async {
        caught.await.unwrap_or_else(|panic| {
            noted(&*panic);
            Err("the handler panicked".into())
        })
    })
}

impl<'a, J: Lifecycle, S> Duties<'a, J, S> {
    pub(super) fn new(member: &'a mut Member, tracker: Tracker<J, S>) -> Self {
        Self { member, tracker }
    }

    fn with_remedy(self, remedy: impl FnOnce(Tracker<J, Arc<dyn FullStore>>) -> Remedy) -> Self {
        let tracker = Tracker { untyped: self.member.tracker.clone(), job: PhantomData };
        self.member.patrols.push(Patrol::new(remedy(tracker)));
        self
    }

    /// The same for a remedy that only asks, which an operator may also apply.
    fn with_inquiry(self, inquiry: impl Fn(Tracker<J, Arc<dyn FullStore>>) -> Remedy) -> Self {
        #[cfg(feature = "__console")]
        {
            let tracker = Tracker { untyped: self.member.tracker.clone(), job: PhantomData };
            self.member.means.offer(inquiry(tracker));
        }
        self.with_remedy(inquiry)
    }
}

#[cfg(feature = "tokio")]
impl<J: Standard + Send + Sync + 'static, S: FullStore + Clone + 'static> Duties<'_, J, S> {
    /// Works its jobs with `function`, as [`Tracker::run`] would, those that have been ready longest
    /// first. It also takes over from workers that have died.
    ///
    /// ```
    /// use lifecycle_core::{Lifecycle, MemoryStore, Registry, State, Tracker};
    ///
    /// #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// #[lifecycle(kind = "export", output = String)]
    /// struct Export {
    ///     dataset: String,
    /// }
    ///
    /// # lifecycle_core::block_on(async {
    /// let exports = Tracker::<Export, _>::new(MemoryStore::new());
    /// let mut registry = Registry::new();
    /// registry.add(&exports)?.work(async |work| Ok(format!("{}.csv", work.job().dataset)));
    ///
    /// exports.create("export-42", &Export { dataset: "orders".into() }, "api").await?;
    /// registry.run_once("host-1", |error| eprintln!("{error}")).await;
    /// assert_eq!(exports.get("export-42").await?.state(), State::Completed);
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    ///
    /// Each job runs on a thread of its own, inside the tokio runtime that runs the registry, so it may
    /// block. If this is given twice, the registry works none of these jobs, and tells `on_error` why.
    pub fn work<Worked>(
        self,
        function: impl FnOnce(Work<'static, J, S>) -> Worked + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Worked: Future<Output = Result<J::Output, Stop<J>>> + Send + 'static,
    {
        let worker = super::crew::worker(self.tracker.clone(), function);
        if self.member.worker.replace(worker).is_some() {
            let refusal =
                error!(InvalidInput, "`work` was given twice; a job type has one function");
            self.member.concurrency = Err(refusal);
            return self;
        }
        self.member.patrols.retain(|patrol| !patrol.presumes_no_worker());
        self.with_remedy(Remedy::takeover)
    }

    /// Works this many jobs at a time in this process, in place of 10. With 0 the registry works none,
    /// and tells `on_error` why.
    pub fn concurrency(self, jobs: usize) -> Self {
        let refusal =
            || error!(InvalidInput, "its concurrency is 0; give at least 1, or leave out `work`");
        if self.member.concurrency.is_ok() {
            self.member.concurrency = NonZeroUsize::new(jobs).ok_or_else(refusal);
        }
        self
    }
}

impl<J: Lifecycle + 'static, S> Duties<'_, J, S> {
    /// Settles `effect` when it is in doubt, by giving its idempotency key to `probe`, which asks the
    /// provider. That waits until the effect has [had its time](Effect::takes_up_to). Work that the doubt
    /// made unknown then goes on. It serves every [call](Effect::call) of the effect, as `undo` does.
    ///
    /// If `probe` fails, cannot tell or takes over 30 seconds, it is asked again after a wait that doubles
    /// from a second to an hour.
    pub fn probe<R, Probed>(
        self,
        effect: &Effect<R, J::State>,
        probe: impl FnOnce(IdempotencyKey) -> Probed + Clone + Send + Sync + 'static,
    ) -> Self
    where
        R: Serialize + DeserializeOwned + Send + 'static,
        Probed: Future<Output = Result<EffectOutcome<R>, BoxError>> + Send,
    {
        #[cfg(feature = "__console")]
        self.member.means.learn::<J, R>(effect);
        self.with_inquiry(|tracker| Remedy::probe(tracker, effect.clone(), probe.clone()))
    }

    /// [Refreshes](Tracker::refresh) with `ask` whatever may have lost its news. It backs off as a
    /// [probe](Self::probe) does.
    ///
    /// On the standard states that is unknown work that a provider runs. With no `work`, it is also
    /// accepted, queued and running work that has been quiet for three quarters of its `silence`, or
    /// of a day.
    ///
    /// On an own machine it is news that could not be put in order, a state that is overdue, and a
    /// timeout into an ending. That timeout waits for the answer, and health lists it after five
    /// minutes. It is also any open state that has been quiet for a day, and then less and less often.
    ///
    /// With no `work`, a reported failure that may be retried is asked about once, a day later.
    pub fn refresh<Asked>(
        self,
        ask: impl FnOnce(Snapshot<J>) -> Asked + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Asked: Future<Output = Result<Report<'static, J>, BoxError>> + Send,
    {
        self.member.tracker.job.settings.can_ask = true;
        let mut duties = self.with_inquiry(|tracker| Remedy::refresh(tracker, ask.clone()));
        #[cfg(feature = "tokio")]
        if duties.member.worker.is_some() {
            return duties;
        }
        if J::State::MACHINE.endings_with_retry().next().is_some() {
            duties = duties.with_remedy(|tracker| Remedy::refresh_failure(tracker, ask.clone()));
        }
        if J::State::MACHINE.is_standard() {
            return duties.with_remedy(|tracker| Remedy::refresh_quiet(tracker, ask));
        }
        duties
            .with_inquiry(|tracker| Remedy::refresh_overdue(tracker, ask.clone()))
            .with_remedy(|tracker| Remedy::refresh_quiet_stay(tracker, ask))
    }
}

impl<J: Standard + 'static, S> Duties<'_, J, S> {
    /// Undoes `effect` with `function` when the operation is canceled or fails for good. The effect
    /// must be declared with [`needs_undo`](Effect::needs_undo), or `on_error` is told.
    ///
    /// `function` gets the operation, the effect's result and the undo's own idempotency key, and answers
    /// as an effect's function does. A failure is tried again after a backoff. Any other error or a panic
    /// leaves the undo in doubt, until a [probe](Self::probe) of [`effect.undo()`](Effect::undo) settles it. So
    /// does a call that has no answer 30 seconds after [its time](Effect::takes_up_to).
    pub fn undo<R, Undone>(
        self,
        effect: &Effect<R>,
        function: impl FnOnce(Snapshot<J>, R, IdempotencyKey) -> Undone + Clone + Send + Sync + 'static,
    ) -> Self
    where
        R: Serialize + DeserializeOwned + Send + 'static,
        Undone: Future<Output = Result<(), EffectError>> + Send,
    {
        if !effect.terms().needs_undo {
            let name = effect.name();
            let mistake = error!(
                InvalidInput,
                "effect {name:?} is never undone; declare it with `needs_undo`"
            );
            self.member.idle_undos.push(mistake);
        }
        #[cfg(feature = "__console")]
        self.member.means.learn::<J, R>(effect);
        self.with_remedy(|tracker| Remedy::undo(tracker, effect.clone(), function))
    }
}

impl<J: Lifecycle, S> Duties<'_, J, S> {
    /// [Purges](Tracker::purge) each operation once it has been final for this long. It keeps one while
    /// health lists it, a message about it may be waiting, or its family needs it.
    pub fn retain(self, time: Duration) -> Self {
        self.member.retention = Some(time);
        self
    }

    /// Calls `handle` with each operation that a sweep or a recovery changed, as to send queued work to the queue.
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

impl<J: Lifecycle, S> fmt::Debug for Duties<'_, J, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Duties").field("kind", &J::KIND).finish_non_exhaustive()
    }
}
