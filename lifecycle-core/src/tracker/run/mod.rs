//! A worker as one call: claim, keep the claim alive while a function works, and record its result.

mod ending;
mod reply;
mod signals;
mod stop;
mod supervise;
mod work;

use alloc::sync::Arc;
use core::{future, pin::pin, task::Poll};

pub use reply::Reply;
pub use stop::Stop;
pub use work::Work;

use self::{ending::Ending, signals::Signals, supervise::Supervisor};
use super::Tracker;
use crate::{
    By, Claim, ClaimOutcome, Error, ErrorKind, Snapshot, Standard, error::error, store::Store,
};

impl<J: Standard, S: Store> Tracker<J, S> {
    /// Handles one delivery from a queue: claims the operation, sends heartbeats while `function`
    /// works, records its result in one write, and says what to do with the message.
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
    /// queued again at once, with its checkpoint, and with no retry spent.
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
        let (claim, operation, job) = match self.claim_to_run(id, &by).await {
            Ok((Some((claim, job)), operation)) => (claim, operation, job),
            Ok((None, operation)) => return Reply::about(&operation, self.now()),
            Err(error) => return Reply::failed(error),
        };

        let signals = Arc::new(Signals::default());
        let work = Work::new(self, claim.clone(), operation, job, signals.clone());
        let supervisor =
            Supervisor { tracker: self, claim: &claim, signals: &signals, started_at: self.now() };
        let function = async { Ending::of(function(work).await, &signals) };
        let ending = supervisor.watch(function, shutdown).await;
        ending.record(self, &claim, signals.was_refused_a_repeat()).await
    }

    async fn claim_to_run(
        &self,
        id: &str,
        by: &By<'_>,
    ) -> Result<(Option<(Claim<J>, J)>, Snapshot<J>), Error> {
        if self.store().in_transaction() {
            return Err(error!(
                InvalidInput,
                "cannot run in a transaction: other workers would see no claim and no heartbeat"
            ));
        }
        let claimed = self.update_as_worker(id, |op| match op.claim(by)? {
            ClaimOutcome::Claimed(claim) => Ok(Some((claim, op.job()?))),
            _ => Ok(None),
        });
        Ok(claimed.await?.into_parts())
    }
}

/// Whether the claim will never work again.
fn is_loss_of_claim(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Superseded | ErrorKind::Purged | ErrorKind::NotFound)
}
