//! A worker as one call: claim, keep the claim alive while a function works, and record its result.

mod ask;
mod call;
mod children;
mod claiming;
mod ending;
mod fan_out;
mod local;
mod replay;
mod reply;
mod signals;
mod step;
mod stop;
mod supervise;
mod suspend;
mod work;

use alloc::{boxed::Box, sync::Arc};
use core::{future, pin::pin, task::Poll};

use futures_lite::future::or;

pub use children::Endings;
#[cfg(feature = "tokio")]
pub(in crate::tracker) use claiming::Claimed;
pub(in crate::tracker) use claiming::Claims;
pub(in crate::tracker) use ending::Ending;
pub(in crate::tracker) use local::LocalWork;
pub use reply::Reply;
pub(in crate::tracker) use signals::Signals;
pub use stop::Stop;
pub(in crate::tracker) use work::TrackerRef;
pub use work::Work;

use self::supervise::Supervisor;
use super::outage::unless_shut_down;
use crate::{By, Claim, Error, ErrorKind, Standard, Written, store::Store, tracker::Tracker};

impl<J: Standard, S: Store> Tracker<J, S> {
    /// Handles one delivery from a queue: claims the operation, sends heartbeats while `function`
    /// works, records its result in one write, and says what to do with the message. With no queue of
    /// your own, let a [`Registry`](crate::Registry) work the jobs.
    ///
    /// ```
    /// use lifecycle_core::{Lifecycle, MemoryStore, State, Tracker, block_on};
    /// # async fn write_csv(dataset: &str) -> std::io::Result<String> { Ok(format!("{dataset}.csv")) }
    ///
    /// #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// #[lifecycle(kind = "export", output = String, max_retries = 3, backoff(initial = 1s, max = 1h))]
    /// struct Export {
    ///     dataset: String,
    /// }
    ///
    /// let exports = Tracker::new(MemoryStore::default());
    /// block_on(exports.create("export-42", &Export { dataset: "orders".into() }, "api"))?;
    ///
    /// let reply = block_on(exports.run("export-42", "worker-1", async |work| {
    ///     Ok(write_csv(&work.job().dataset).await?)
    /// }));
    /// assert_eq!((reply.state(), reply.redeliver_after()), (Some(State::Completed), None));
    /// # Ok::<(), lifecycle_core::Error>(())
    /// ```
    ///
    /// | The function | The operation |
    /// |---|---|
    /// | returns `Ok` | completes |
    /// | passes an error on with `?`, panics, or outlasts the `running` deadline | is queued again after a wait or, with no retry left, fails for good |
    /// | passes on what no retry can cure: a decline, a spent budget or a limit | fails for good |
    /// | returns a [`Stop`] | does as that says |
    /// | passes on a cancel request | is canceled |
    /// | passes on a shutdown, the store's failure, or an effect's result that this host cannot read | is released, with no retry spent; but for a shutdown, after a wait |
    /// | leaves an effect in doubt, and does not pause | is unknown, unless a next attempt may repeat the effect |
    ///
    /// The function is dropped when it outlasts the `running` deadline or its claim is superseded,
    /// but never between the start of an effect and the record of how it went.
    ///
    /// Heartbeats go out every ten seconds, or four times in each `silence` deadline if that is more
    /// often. They share the function's task, so move long blocking calls to another thread. If this
    /// future is dropped they stop, and the operation falls silent as if its worker had died.
    ///
    /// A claim whose answer is lost is looked up, and a result is tried again through an outage: for
    /// an hour while the store is away, locked, full or read-only, and until the `silence` deadline
    /// after any other fault.
    ///
    /// It returns no `Result`, since the message needs an answer whatever goes wrong. Log
    /// [`Reply::error`].
    pub async fn run<'t, 'b, Worked>(
        &'t self,
        id: &str,
        by: impl Into<By<'b>>,
        function: impl FnOnce(Work<'t, J, S>) -> Worked,
    ) -> Reply
    where
        Worked: Future<Output = Result<J::Output, Stop<J>>>,
    {
        self.run_until(id, by, future::pending::<()>(), function).await
    }

    /// Like [`run`](Self::run), for a worker that must stop when `shutdown` is ready, as at a deploy.
    ///
    /// From then on nothing is claimed, and the function is [asked to stop](Work::stopping). After
    /// five seconds it is dropped, as soon as no effect is under way. Unfinished work is released:
    /// queued again at once, with its checkpoint, and with no retry spent. A write that the store
    /// does not take within four seconds is given up.
    pub async fn run_until<'t, 'b, Worked>(
        &'t self,
        id: &str,
        by: impl Into<By<'b>>,
        shutdown: impl Future,
        function: impl FnOnce(Work<'t, J, S>) -> Worked,
    ) -> Reply
    where
        Worked: Future<Output = Result<J::Output, Stop<J>>>,
    {
        let (by, mut shutdown) = (by.into(), pin!(shutdown));
        if future::poll_fn(|context| Poll::Ready(shutdown.as_mut().poll(context).is_ready())).await
        {
            return Reply::AT_ONCE;
        }
        let signals = Arc::new(Signals::default());
        let relay = async {
            shutdown.await;
            signals.shut_down();
            future::pending().await
        };
        let handle = async {
            let claimed = self.claim_to_run(id, &by, Claims::new());
            let (claim, operation, job) = match unless_shut_down(claimed, &signals).await.flatten()
            {
                Ok((Some((claim, job)), operation)) => (claim, operation, job),
                Ok((None, operation)) => return Reply::about(&operation, self.now()),
                Err(error) => return Reply::failed(error),
            };
            let tracker = TrackerRef::Borrowed(self);
            let work = Work::new(tracker, claim.clone(), operation, job, signals.clone());
            let function = async { Ending::of(function(work).await, &signals) };
            self.see_through(&claim, &signals, function, &drop).await
        };
        or(handle, relay).await
    }

    /// Keeps the claim alive while `function` works, and records how it ends. `on_trouble` hears of a
    /// panic, a hang or lost heartbeats.
    pub(in crate::tracker) async fn see_through(
        &self,
        claim: &Claim<J>,
        signals: &Arc<Signals>,
        function: impl Future<Output = Ending>,
        on_trouble: &(dyn Fn(Error) + Sync),
    ) -> Reply {
        let listening = self.untyped.job.local.listen(claim, signals);
        let supervisor =
            Supervisor { tracker: self, claim, signals, started_at: self.now(), on_trouble };
        let look_again = async {
            if listening.may_have_missed_cancel {
                let written = Box::pin(claim.heartbeat(self)).await;
                signals.learn(written.as_ref().map(Written::operation));
            }
            future::pending().await
        };
        let ending = or(supervisor.watch(function), look_again).await;
        drop(listening);
        let record = ending.record(self, claim, signals);
        unless_shut_down(record, signals).await.unwrap_or_else(Reply::failed)
    }
}

/// Whether the claim will never work again.
fn is_loss_of_claim(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Superseded | ErrorKind::Purged | ErrorKind::NotFound)
}
