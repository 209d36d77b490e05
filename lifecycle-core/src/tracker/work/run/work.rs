//! What a worker's function is given.

use alloc::{boxed::Box, sync::Arc};
use core::{fmt, future::poll_fn, ops::Deref, pin::pin};
use std::sync::Mutex;

use futures_lite::future::yield_now;
use serde::{Serialize, de::DeserializeOwned};

use super::{replay::Name, signals::Signals};
use crate::{
    Action, Claim, Digest, Effect, EffectError, Error, ErrorKind, IdempotencyKey, Progress,
    Snapshot, Standard, Tracker, Written, rules::effects::EffectCall, store::Store,
    tracker::work::effect::Runner,
};

/// A registry's jobs outlive the call that starts them, and so cannot borrow their tracker.
pub(in crate::tracker) enum TrackerRef<'t, J: Standard, S> {
    Borrowed(&'t Tracker<J, S>),
    #[cfg(feature = "tokio")]
    Shared(Arc<Tracker<J, S>>),
}

impl<J: Standard, S> Deref for TrackerRef<'_, J, S> {
    type Target = Tracker<J, S>;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Borrowed(tracker) => tracker,
            #[cfg(feature = "tokio")]
            Self::Shared(tracker) => tracker,
        }
    }
}

/// The claimed job that a registry or [`Tracker::run`] gives its function, and the ways to write to it.
///
/// Pass its errors on with `?`. A cancel request then cancels the operation, and a shutdown or a
/// failure of the store releases it. None of those spends a retry.
pub struct Work<'t, J: Standard, S> {
    pub(super) tracker: TrackerRef<'t, J, S>,
    claim: Claim<J>,
    operation: Snapshot<J>,
    job: J,
    pub(super) signals: Arc<Signals>,
    /// The operation as its last step in this run left it.
    pub(super) after_steps: Mutex<Option<Snapshot<J>>>,
}

impl<'t, J: Standard, S: Store> Work<'t, J, S> {
    pub(in crate::tracker) fn new(
        tracker: TrackerRef<'t, J, S>,
        claim: Claim<J>,
        operation: Snapshot<J>,
        job: J,
        signals: Arc<Signals>,
    ) -> Self {
        // A claim that was found late may have had a cancel request meanwhile.
        signals.learn(Ok(&operation));
        Self { tracker, claim, operation, job, signals, after_steps: Mutex::new(None) }
    }

    /// The job.
    pub fn job(&self) -> &J {
        &self.job
    }

    /// The operation as it was claimed, with the [checkpoint](crate::Operation::last_checkpoint) to
    /// resume from and any [answer](crate::Operation::human_answer) to a pause.
    pub fn operation(&self) -> &Snapshot<J> {
        &self.operation
    }

    /// The claim, as for [reconciling an effect](Claim::reconcile_effect) or naming the actor.
    pub fn claim(&self) -> &Claim<J> {
        &self.claim
    }

    /// Waits for a cancel request or a shutdown, and gives the error to pass on:
    /// [`CancelRequested`](ErrorKind::CancelRequested) or [`ShuttingDown`](ErrorKind::ShuttingDown).
    /// Race a long step against it. A request through this tracker or a clone of it arrives at
    /// once, and any other with the next heartbeat or other write.
    pub async fn stopping(&self) -> Error {
        let request = self.signals.next_request_to_stop().await;
        let _ = self.signals.tell::<()>(Err(request.clone()));
        request
    }

    /// Saves the point that a later attempt resumes from. That makes it a good place to stop.
    ///
    /// # Errors
    ///
    /// Those of [`Claim::checkpoint`]. After a cancel request or a shutdown it still saves, and
    /// then fails with the error that [`stopping`](Self::stopping) gives.
    pub async fn checkpoint(&self, checkpoint: &J::Checkpoint) -> Result<(), Error> {
        self.update(|op| op.checkpoint(checkpoint, self.claim.actor())).await?;
        self.signals.tell(self.signals.request_to_stop().map_or(Ok(()), Err))
    }

    /// Shows how far the work has come.
    ///
    /// # Errors
    ///
    /// Those of [`set_progress`](crate::Operation::set_progress) and of [`update`](Self::update).
    pub async fn set_progress(&self, progress: Progress) -> Result<(), Error> {
        let progress = progress.fitted();
        self.update(|op| op.set_progress(progress.clone(), self.claim.actor())).await.map(drop)
    }

    /// Takes `amount` from the budget, before spending it. Call it inside a [`step`](Self::step)
    /// or an effect's function, so that it counts only when that runs.
    ///
    /// # Errors
    ///
    /// Those of [`spend`](crate::Operation::spend) and of [`update`](Self::update).
    pub async fn spend(&self, amount: u64) -> Result<(), Error> {
        self.update(|op| op.spend(amount, self.claim.actor())).await.map(drop)
    }

    /// Records a cost that is known only afterwards, even past the budget. See
    /// [`record_spend`](crate::Operation::record_spend).
    pub async fn record_spend(&self, amount: u64) -> Result<(), Error> {
        self.update(|op| op.record_spend(amount, self.claim.actor())).await.map(drop)
    }

    /// Like [`Claim::update`], for any other verb, such as `link`. To end or pause the
    /// work, return from the function instead.
    pub async fn update<T>(
        &self,
        mut change: impl FnMut(&mut Snapshot<J>) -> Result<T, Error>,
    ) -> Result<Written<J, T>, Error> {
        // A store may answer without ever waiting, and a loop of updates would then starve the
        // heartbeats.
        yield_now().await;
        // An error of the closure's own says nothing of the claim: it may be about another operation.
        let mut is_own_error = false;
        let change = |op: &mut Snapshot<J>| {
            let was_held = op.is_held_by(&self.claim);
            change(op).inspect_err(|_| is_own_error = was_held)
        };
        let written = self.claim.update(&self.tracker, change).await;
        if written.is_ok() || !is_own_error {
            self.signals.learn(written.as_ref().map(Written::operation));
        }
        self.signals.tell(written)
    }

    /// Runs an external action at most once, as [`Claim::effect`] does. Once it has begun, the
    /// function is not dropped until it is recorded, so give `act` a timeout of its own.
    ///
    /// A failure that the function goes on from is remembered, as a [step](Self::step)'s is.
    ///
    /// # Errors
    ///
    /// Those of [`Claim::effect`]. After a cancel request or a shutdown it does not call `act`, and
    /// fails with the error that [`stopping`](Self::stopping) gives, unless the effect is a
    /// [clean-up](Effect::clean_up).
    pub async fn effect<R, Acted>(
        &self,
        effect: &Effect<R>,
        arguments: &(impl Serialize + ?Sized),
        act: impl FnOnce(IdempotencyKey) -> Acted,
    ) -> Result<R, Error>
    where
        R: Serialize + DeserializeOwned,
        Acted: Future<Output = Result<R, EffectError>>,
    {
        let (name, cleans_up) = (Name::Effect(effect.name()), effect.terms().cleans_up);
        self.call(Some(name), cleans_up, Box::pin(self.run_effect(effect, arguments, act))).await
    }

    async fn run_effect<R, Acted>(
        &self,
        effect: &Effect<R>,
        arguments: &(impl Serialize + ?Sized),
        act: impl FnOnce(IdempotencyKey) -> Acted,
    ) -> Result<R, Error>
    where
        R: Serialize + DeserializeOwned,
        Acted: Future<Output = Result<R, EffectError>>,
    {
        let _out = match self.signals.admit_effect(effect.terms().cleans_up) {
            Ok(out) => out,
            Err(refusal) => return self.signals.tell(Err(refusal)),
        };
        let mut was_called = false;
        let act = |key| {
            was_called = true;
            let (acted, signals) = (act(key), &self.signals);
            async move {
                let mut acted = pin!(acted);
                poll_fn(|context| signals.acting(|| acted.as_mut().poll(context))).await
            }
        };
        let (runner, by) = (Runner::Work(&self.claim, &self.signals), self.claim.actor().into());
        let result = match Digest::of(arguments) {
            Ok(digest) => match self.earlier_success(effect, digest) {
                Some(result) => effect.decode::<J>(result),
                None => {
                    self.tracker.run_effect(self.claim.id(), runner, effect, digest, act, &by).await
                }
            },
            Err(error) => Err(error),
        };
        if let Err(error) = &result {
            if error.kind() == ErrorKind::EffectInDoubt
                && !was_called
                && !self.operation.untyped().ledger().is_given_up(effect.name())
            {
                self.signals.refuse_repeat();
            }
            self.signals.learn::<J>(Err(error));
        }
        self.signals.tell_of_call(effect.terms().cleans_up, result)
    }

    /// The result of a call that had succeeded when the job was claimed, so that a function which
    /// starts again does not ask the store once for each. Only a revocation could have changed it.
    fn earlier_success<R>(&self, effect: &Effect<R>, arguments: Digest) -> Option<&[u8]> {
        let call = EffectCall { name: effect.name(), arguments, terms: effect.terms() };
        let result = self.operation.untyped().ledger().recall(call, self.operation.engine());
        result.ok()?.filter(|_| !self.signals.has_seen_revocation())
    }

    /// Goes on without learning whether an effect happened, as when a tool's call has timed out. The
    /// job can then complete. The ledger, the status and health go on saying that the effect may
    /// have happened, until a probe or a person settles it.
    ///
    /// The effect does not run again: unless it is found to have succeeded, [`effect`](Self::effect)
    /// fails with [`EffectInDoubt`](ErrorKind::EffectInDoubt) from now on. Giving up twice is harmless.
    ///
    /// # Errors
    ///
    /// Those of [`update`](Self::update).
    pub async fn give_up<R>(&self, effect: &Effect<R>) -> Result<(), Error> {
        if self.operation.untyped().ledger().is_given_up(effect.name()) {
            return Ok(());
        }
        let by = self.claim.actor().into();
        let given_up = self
            .update(|op| op.command(Action::GiveUp, &by, |op, by| op.give_up(effect.name(), by)));
        given_up.await.map(drop)
    }
}

impl<J: Standard, S> fmt::Debug for Work<'_, J, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Work").field("claim", &self.claim).finish_non_exhaustive()
    }
}
