//! What a worker does: claim, and write through the claim.

mod effect;
pub(super) mod outage;
mod recover;
pub(super) mod run;

use core::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

pub use effect::EffectError;
pub(super) use recover::Prober;
pub use run::{Endings, Reply, Stop, Work};

use self::effect::Runner;
use super::{Tracker, commit::Written};
use crate::{
    By, Cancellation, Claim, ClaimOutcome, Digest, Effect, Error, Failure, IdempotencyKey, Outcome,
    Pause, Progress, Snapshot, Standard, operation::encode, store::Store,
};

impl<J: Standard, S: Store> Tracker<J, S> {
    /// Starts the work if it is free, and otherwise says why not. Call it on each delivery from a
    /// queue. See [`Operation::claim`](crate::Operation::claim).
    ///
    /// Prefer [`run`](Self::run), which claims, sends the heartbeats, and records the result even
    /// after a panic. Claim by hand when the work does not fit in one function.
    ///
    /// # Errors
    ///
    /// Those of [`job`](crate::Operation::job), for the checkpoint and the edits too, so that work
    /// is left for a host that can read it.
    pub async fn claim<'a>(
        &self,
        id: &str,
        by: impl Into<By<'a>>,
    ) -> Result<Written<J, ClaimOutcome<Claim<J>>>, Error> {
        let by = by.into();
        self.update_as_worker(id, |op| op.claim(&by)).await
    }

    /// Runs a [clean-up](Effect::clean_up) effect or an [undo](Effect::undo) after an ending, when
    /// nobody holds a claim. It is otherwise like [`Claim::effect`].
    ///
    /// # Errors
    ///
    /// Those of [`Claim::effect`], and [`IllegalMove`](crate::ErrorKind::IllegalMove) if the
    /// operation is open or the effect is not marked as a clean-up.
    pub async fn clean_up<'a, R, Acted>(
        &self,
        id: &str,
        effect: &Effect<R>,
        arguments: &(impl Serialize + ?Sized),
        act: impl FnOnce(IdempotencyKey) -> Acted,
        by: impl Into<By<'a>>,
    ) -> Result<R, Error>
    where
        R: Serialize + DeserializeOwned,
        Acted: Future<Output = Result<R, EffectError>>,
    {
        self.run_effect(id, Runner::CleanUp, effect, Digest::of(arguments)?, act, &by.into()).await
    }

    /// Runs an undo, unless the operation has gone past `last_entry`: `act` holds what was read then.
    pub(in crate::tracker) async fn run_undo<Acted: Future<Output = Result<(), EffectError>>>(
        &self,
        id: &str,
        last_entry: u64,
        undo: &Effect<()>,
        act: impl FnOnce(IdempotencyKey) -> Acted,
        by: &By<'_>,
    ) -> Result<(), Error> {
        self.run_effect(id, Runner::Undo(last_entry), undo, Digest::of(&())?, act, by).await
    }
}

/// Durable writes through a claim, with its worker as the actor. Each fails with
/// [`Superseded`](crate::ErrorKind::Superseded) once the segment is over.
impl<J: Standard> Claim<J> {
    /// Like [`Tracker::update`], through this claim. Use it for any verb that has no method here,
    /// to add an event id or a note, or to commit several verbs together.
    pub async fn update<T>(
        &self,
        tracker: &Tracker<J, impl Store>,
        mut change: impl FnMut(&mut Snapshot<J>) -> Result<T, Error>,
    ) -> Result<Written<J, T>, Error> {
        tracker.update_as_worker(self.id(), |op| op.with_claim(self, &mut change)).await
    }

    /// Says that the worker is alive. Look in the operation that comes back for a
    /// [cancel request](crate::Operation::cancel_request).
    pub async fn heartbeat(
        &self,
        tracker: &Tracker<J, impl Store>,
    ) -> Result<Written<J, Outcome>, Error> {
        self.update(tracker, |op| op.heartbeat(self.actor())).await
    }

    /// Saves the point that a later segment resumes from. To show people how far the work has got,
    /// use [`set_progress`](Self::set_progress).
    pub async fn checkpoint(
        &self,
        tracker: &Tracker<J, impl Store>,
        progress: &J::Checkpoint,
    ) -> Result<Written<J, Outcome>, Error> {
        self.update(tracker, |op| op.checkpoint(progress, self.actor())).await
    }

    /// Parks the operation, which ends the segment.
    pub async fn pause(
        &self,
        tracker: &Tracker<J, impl Store>,
        pause: Pause,
    ) -> Result<Written<J, Outcome>, Error> {
        // Before it is copied, since it may be far past a limit.
        pause.check()?;
        self.update(tracker, |op| op.pause(pause.clone(), self.actor())).await
    }

    /// Completes the operation. Repeating the call is a duplicate.
    pub async fn complete(
        &self,
        tracker: &Tracker<J, impl Store>,
        output: J::Output,
    ) -> Result<Written<J, Outcome>, Error> {
        let output = encode(&J::OUTPUT, &output, "output")?;
        self.update(tracker, |op| op.complete_with(output.clone(), &self.actor().into())).await
    }

    /// Fails the attempt. Repeating the call is a duplicate.
    ///
    /// For a failure that is permanent or has a typed error, use [`fail_with`](Self::fail_with).
    pub async fn fail(
        &self,
        tracker: &Tracker<J, impl Store>,
        reason: impl AsRef<str>,
    ) -> Result<Written<J, Outcome>, Error> {
        self.update(tracker, move |op| op.fail(reason.as_ref(), self.actor())).await
    }

    /// Like [`fail`](Self::fail), for a failure that is permanent or has a typed error.
    pub async fn fail_with(
        &self,
        tracker: &Tracker<J, impl Store>,
        failure: Failure<J::JobError>,
    ) -> Result<Written<J, Outcome>, Error> {
        let failure = Snapshot::<J>::encode_failure(&failure)?;
        self.update(tracker, |op| op.fail_encoded(&failure, &self.actor().into())).await
    }

    /// Says how far the work has got, which is also a sign of life.
    pub async fn set_progress(
        &self,
        tracker: &Tracker<J, impl Store>,
        progress: Progress,
    ) -> Result<Written<J, Outcome>, Error> {
        let progress = progress.fitted();
        self.update(tracker, |op| op.set_progress(progress.clone(), self.actor())).await
    }

    /// Hands the work back, as at a shutdown: it is queued at once, and no retry is spent.
    pub async fn release(
        &self,
        tracker: &Tracker<J, impl Store>,
    ) -> Result<Written<J, Outcome>, Error> {
        self.update(tracker, |op| op.release(self.actor())).await
    }

    /// Like [`retry`](Self::retry), with this delay in place of the job's `backoff`.
    pub async fn retry_after(
        &self,
        tracker: &Tracker<J, impl Store>,
        delay: Duration,
    ) -> Result<Written<J, Outcome>, Error> {
        self.update(tracker, |op| op.retry_after(delay, self.actor())).await
    }

    /// Gives the work back for another attempt, which keeps the checkpoint.
    ///
    /// To choose the delay, use [`retry_after`](Self::retry_after). To hand the work back without
    /// spending a retry, as at a shutdown, use [`release`](Self::release).
    pub async fn retry(
        &self,
        tracker: &Tracker<J, impl Store>,
    ) -> Result<Written<J, Outcome>, Error> {
        self.update(tracker, |op| op.retry(self.actor())).await
    }

    /// Ends the operation now, as a worker does that has seen a cancel request.
    pub async fn cancel(
        &self,
        tracker: &Tracker<J, impl Store>,
    ) -> Result<Written<J, Cancellation>, Error> {
        self.update(tracker, |op| op.cancel(self.actor())).await
    }

    /// Runs an external action at most once: commits the intent, calls `act` with the idempotency
    /// key, and records how it went. If it has already succeeded, in any attempt, this returns the
    /// recorded result and does not call `act`.
    ///
    /// Inside [`Tracker::run`], use [`Work::effect`](crate::Work::effect), which keeps the function
    /// from being dropped midway.
    ///
    /// ```
    /// # use lifecycle_core::{Effect, Lifecycle, MemoryStore, Tracker, block_on};
    /// # #[derive(Lifecycle, serde::Serialize, serde::Deserialize)]
    /// # #[lifecycle(kind = "refund")]
    /// # struct Refund;
    /// # async fn send_refund(cents: u64, key: &str) -> std::io::Result<String> { Ok("re_1".into()) }
    /// const REFUND: Effect<String> = Effect::new("refund");
    /// # let refunds = Tracker::new(MemoryStore::default());
    /// # block_on(async {
    /// # refunds.create("refund-7", &Refund, "api").await?;
    /// # let claim = refunds.claim("refund-7", "worker-1").await?.into_value().claimed().unwrap();
    ///
    /// let receipt = claim
    ///     .effect(&refunds, &REFUND, &2500, async |key| Ok(send_refund(2500, key.as_str()).await?))
    ///     .await?;
    /// # assert_eq!(receipt, "re_1");
    /// # Ok::<(), lifecycle_core::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// - Before `act` is called: those of [`begin_effect`](crate::Operation::begin_effect), and
    ///   [`InvalidInput`](crate::ErrorKind::InvalidInput) inside a transaction.
    /// - If `act` fails: [`EffectFailed`](crate::ErrorKind::EffectFailed) if it [did not
    ///   happen](EffectError::did_not_happen), [`EffectDeclined`](crate::ErrorKind::EffectDeclined)
    ///   if it was [declined](EffectError::declined), and otherwise
    ///   [`EffectInDoubt`](crate::ErrorKind::EffectInDoubt).
    /// - If it ran and that cannot be recorded, though it is tried through an outage as
    ///   [`run`](Tracker::run) tries a result: `EffectInDoubt`.
    /// - If the segment ended meanwhile: [`Superseded`](crate::ErrorKind::Superseded), though the
    ///   ledger keeps how it went.
    pub async fn effect<R, Acted>(
        &self,
        tracker: &Tracker<J, impl Store>,
        effect: &Effect<R>,
        arguments: &(impl Serialize + ?Sized),
        act: impl FnOnce(IdempotencyKey) -> Acted,
    ) -> Result<R, Error>
    where
        R: Serialize + DeserializeOwned,
        Acted: Future<Output = Result<R, EffectError>>,
    {
        let (arguments, by) = (Digest::of(arguments)?, self.actor().into());
        tracker.run_effect(self.id(), Runner::Claim(self), effect, arguments, act, &by).await
    }
}
