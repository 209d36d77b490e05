//! What a worker does: claim, and write through the claim.

use alloc::format;
use core::{fmt, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use super::{Tracker, Written};
use crate::{
    BoxError, By, Cancellation, Claim, ClaimOutcome, Digest, Effect, EffectOutcome, EffectState,
    Error, Failure, IdempotencyKey, Intent, Outcome, Pause, Progress, Reason, Snapshot, Standard,
    error::error, ledger::Witness, operation::encode, store::Store,
};

/// Why an effect's function failed. Any error converts to it, and then counts as in doubt.
pub struct EffectError {
    cause: BoxError,
    /// What is known of the run: that it failed, was declined, or is in doubt.
    state: EffectState,
}

impl EffectError {
    /// Says that the action certainly did not happen, as when the other system refused it, so that
    /// it may run again. A timeout is never certain.
    pub fn did_not_happen(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), state: EffectState::Failed }
    }

    /// Says that the other system considered the action and certainly said no, as to a card. The
    /// next run may have other arguments, needs an approval of its own, and gets a new key.
    pub fn declined(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), state: EffectState::Declined }
    }
}

impl<E: Into<BoxError>> From<E> for EffectError {
    fn from(cause: E) -> Self {
        Self { cause: cause.into(), state: EffectState::InDoubt }
    }
}

impl fmt::Debug for EffectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut error = f.debug_struct("EffectError");
        error.field("cause", &self.cause).field("state", &self.state).finish()
    }
}

impl<J: Standard, S: Store> Tracker<J, S> {
    /// Starts the work if it is free, and otherwise says why not. Call it on each delivery from a
    /// queue. See [`Operation::claim`](crate::Operation::claim).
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

    /// Runs a [clean-up](Effect::clean_up) effect after an ending, when nobody holds a claim. It is
    /// otherwise like [`Claim::effect`].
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
        self.run_effect(id, None, effect, Digest::of(arguments)?, act, &by.into()).await
    }

    async fn run_effect<R, Acted>(
        &self,
        id: &str,
        claim: Option<&Claim<J>>,
        effect: &Effect<R>,
        arguments: Digest,
        act: impl FnOnce(IdempotencyKey) -> Acted,
        by: &By<'_>,
    ) -> Result<R, Error>
    where
        R: Serialize + DeserializeOwned,
        Acted: Future<Output = Result<R, EffectError>>,
    {
        let name = effect.name();
        if self.store().in_transaction() {
            return Err(error!(
                InvalidInput,
                "effect {name:?} cannot run in a transaction: a rollback would lose its intent"
            ));
        }
        let begin = |op: &mut Snapshot<J>| op.begin_effect_with(effect, arguments, by);
        let begun = self.update_as_worker(id, |op| match claim {
            Some(claim) => op.with_claim(claim, begin),
            None if op.has_ended() => begin(op),
            None => Err(error!(
                IllegalMove,
                "cannot clean up an operation that is {}; use its claim",
                op.state()
            )),
        });
        let latest_run =
            |op: &Snapshot<J>| op.untyped().ledger().get(name).map_or(0, |it| it.latest_run());
        let (intent, operation) = begun.await?.into_parts();
        let this_run = latest_run(&operation);
        let key = match intent {
            Intent::Run(key) => key,
            Intent::Done(result) => return Ok(result),
        };

        let (outcome, cause) = match act(key.clone()).await {
            Ok(result) => (EffectOutcome::Succeeded(result), None),
            Err(EffectError { cause, state: EffectState::Failed }) => {
                (EffectOutcome::Failed, Some(cause))
            }
            Err(EffectError { cause, state: EffectState::Declined }) => {
                (EffectOutcome::Declined, Some(cause))
            }
            Err(EffectError { cause, .. }) => (EffectOutcome::InDoubt, Some(cause)),
        };
        let (encoded, by) = (effect.encode::<J>(&outcome), by.bare());
        let has_new_key =
            |op: &Snapshot<J>| latest_run(op) != this_run && op.idempotency_key(name) != key;
        let finish = |op: &mut Snapshot<J>, witness: Witness| match encoded {
            // The ledger now speaks of another action, so only the history can keep this.
            EffectOutcome::Succeeded(_) | EffectOutcome::InDoubt if has_new_key(op) => {
                let how = if cause.is_none() { "succeeded" } else { "may have happened" };
                op.annotate(format!("effect {name:?} {how} under its earlier key, {key}"), &by)
            }
            // That this run did not happen says nothing of one that was begun since.
            EffectOutcome::Failed | EffectOutcome::Declined if latest_run(op) != this_run => {
                Ok(Outcome::Stale(Reason::Overtaken))
            }
            EffectOutcome::InDoubt => op.command(witness.action(), &by, |body, by| {
                body.doubt_run(witness, name, this_run, by)
            }),
            _ => op.settle_effect(witness, name, encoded.clone(), &by),
        };
        let finished = self.update_as_worker(id, |op| {
            let witness = match claim {
                Some(claim) if !op.is_held_by(claim) => Witness::FormerWorker,
                _ => Witness::Worker,
            };
            match claim.filter(|_| witness == Witness::Worker) {
                Some(claim) => op.with_claim(claim, |op| finish(op, witness))?,
                None => finish(op, witness)?,
            };
            Ok(witness)
        });
        let unrecorded = |error: Error| {
            error!(EffectInDoubt, "effect {name:?} ran, but recording it failed")
                .caused_by(error.into())
        };
        let (witness, operation) = finished.await.map_err(unrecorded)?.into_parts();
        if witness == Witness::FormerWorker {
            let ran = format_args!("effect {name:?} ran, and the ledger has its answer");
            return Err(operation.standard().superseded().about(ran));
        }
        if has_new_key(&operation) {
            return Err(error!(
                EffectChanged,
                "effect {name:?} was begun under a new key while this run was out"
            ));
        }
        if let EffectOutcome::Succeeded(result) = outcome {
            return Ok(result);
        }
        // A probe or another run may have found out more while this one was waiting.
        if let Some(result) = operation.effect_result(effect)? {
            return Ok(result);
        }
        let error = match operation.untyped().ledger().get(name).map(|it| it.state()) {
            Some(EffectState::Failed) => error!(EffectFailed, "effect {name:?} did not happen"),
            Some(closed @ (EffectState::Declined | EffectState::Revoked)) => {
                error!(EffectDeclined, "effect {name:?} was {closed}")
            }
            _ => error!(EffectInDoubt, "effect {name:?} may or may not have happened"),
        };
        Err(cause.into_iter().fold(error, Error::caused_by))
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

    /// Saves the progress that a later segment resumes from.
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
    /// Before `act` is called, those of [`begin_effect`](crate::Operation::begin_effect), and
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) inside a transaction. If `act` fails,
    /// [`EffectInDoubt`](crate::ErrorKind::EffectInDoubt), or
    /// [`EffectFailed`](crate::ErrorKind::EffectFailed) if it
    /// [did not happen](EffectError::did_not_happen), or
    /// [`EffectDeclined`](crate::ErrorKind::EffectDeclined) if it was [declined](EffectError::declined).
    /// If it ran and that cannot be recorded,
    /// `EffectInDoubt`. If the segment ended meanwhile, [`Superseded`](crate::ErrorKind::Superseded),
    /// though the ledger keeps how it went.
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
        tracker.run_effect(self.id(), Some(self), effect, arguments, act, &by).await
    }
}
