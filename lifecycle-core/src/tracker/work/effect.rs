//! Running an external action at most once, on any machine.

use alloc::{boxed::Box, format};
use core::{fmt, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    outage::{is_in_doubt, unless_shut_down},
    run::Signals,
};
use crate::{
    BoxError, By, Claim, Digest, Effect, EffectOutcome, EffectState, Error, IdempotencyKey, Intent,
    Lifecycle, Outcome, OwnStates, Reason, Snapshot, States, StoreFault,
    base::error::{Printable, error},
    rules::{
        effects::Witness,
        standard::{keep_decline, superseded},
    },
    store::Store,
    tracker::Tracker,
};

/// A call must be made within a tenth of its `takes_up_to`, or the time that an ordinary commit can take.
const SHARES_TO_SEND: u32 = 10;
const LEAST_TIME_TO_SEND: Duration = Duration::from_millis(250);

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

/// Which public call is running an effect: `Claim::effect`, `Tracker::clean_up`, `Work::effect` or
/// `Tracker::effect`; or a registry's undo, with the last entry that it saw.
pub(super) enum Runner<'a, J> {
    Claim(&'a Claim<J>),
    CleanUp,
    Work(&'a Claim<J>, &'a Signals),
    OwnMachine,
    Undo(u64),
}

impl<J: Lifecycle<State: OwnStates>, S: Store> Tracker<J, S> {
    /// Runs an external action at most once for a job on an own machine. A standard job uses
    /// [`Work::effect`](crate::Work::effect) or [`Claim::effect`].
    ///
    /// The operation must be in a state that the effect [begins in](Effect::during). This commits
    /// the intent, calls `act` with the idempotency key, and records how it went, together with
    /// [any move](Effect::then). If the effect has already succeeded, it returns the recorded
    /// result and does not call `act`.
    ///
    /// # Errors
    ///
    /// Before `act` is called: [`IllegalMove`](crate::ErrorKind::IllegalMove) in another state or past the
    /// state's timeout, [`EffectInDoubt`](crate::ErrorKind::EffectInDoubt) while any effect is under way or
    /// in doubt, and [`EffectChanged`](crate::ErrorKind::EffectChanged) for other arguments than it was
    /// begun with. Afterwards, those of [`Claim::effect`].
    pub async fn effect<'a, R, Acted>(
        &self,
        id: &str,
        effect: &Effect<R, J::State>,
        arguments: &(impl Serialize + ?Sized),
        act: impl FnOnce(IdempotencyKey) -> Acted,
        by: impl Into<By<'a>>,
    ) -> Result<R, Error>
    where
        R: Serialize + DeserializeOwned,
        Acted: Future<Output = Result<R, EffectError>>,
    {
        self.run_effect(id, Runner::OwnMachine, effect, Digest::of(arguments)?, act, &by.into())
            .await
    }
}

impl<J: Lifecycle, S: Store> Tracker<J, S> {
    pub(super) async fn run_effect<R, Acted>(
        &self,
        id: &str,
        runner: Runner<'_, J>,
        effect: &Effect<R, J::State>,
        arguments: Digest,
        act: impl FnOnce(IdempotencyKey) -> Acted,
        by: &By<'_>,
    ) -> Result<R, Error>
    where
        R: Serialize + DeserializeOwned,
        Acted: Future<Output = Result<R, EffectError>>,
    {
        let name = effect.name();
        let claim = match runner {
            Runner::Claim(claim) | Runner::Work(claim, _) => Some(claim),
            Runner::CleanUp | Runner::OwnMachine | Runner::Undo(_) => None,
        };
        if self.store().in_transaction() {
            return Err(error!(
                InvalidInput,
                "effect {name:?} cannot run in a transaction: a rollback would lose its intent"
            ));
        }
        let latest_run =
            |op: &Snapshot<J>| op.untyped().ledger().get(name).map_or(0, |it| it.latest_run());
        let (mut intended_run, mut intended_at) = (None, self.now());
        let mut begin = |op: &mut Snapshot<J>| {
            intended_at = self.now();
            let intent = op.begin_effect_with(effect, arguments, by)?;
            intended_run = matches!(intent, Intent::Run(_)).then(|| latest_run(op));
            Ok(intent)
        };
        let begun = self.update_as_worker(id, |op| match claim {
            Some(claim) => op.through(claim, &mut begin),
            None if matches!(runner, Runner::Undo(seen) if seen != op.entry_count()) => {
                Err(error!(NotDue, "it has changed since its undo was found due"))
            }
            None if op.has_ended() || op.untyped().own().is_some() => begin(op),
            None => Err(error!(
                IllegalMove,
                "cannot clean up an operation that is {}; use its claim",
                op.state().name()
            )),
        });
        let begun = match runner {
            Runner::Work(_, signals) => unless_shut_down(begun, signals).await.flatten(),
            _ => begun.await,
        };
        if let (Err(error), Runner::Work(claim, signals), Some(run)) =
            (&begun, &runner, intended_run)
            && is_in_doubt(error)
        {
            Box::pin(self.withdraw_intent(claim, signals, effect, run)).await;
        }
        let (intent, operation) = begun?.into_parts();
        let this_run = latest_run(&operation);
        // While this copy shares the ledger, the next write would have to copy all of it.
        drop(operation);
        let key = match intent {
            Intent::Run(key) => key,
            Intent::Done(result) => return Ok(result),
        };

        // A probe goes by the time of the intent. If this host has since stalled, a request that it
        // sent now could land after the probe has found none.
        let time_to_send = (effect.terms().takes_up_to / SHARES_TO_SEND).max(LEAST_TIME_TO_SEND);
        let has_stalled = self.now().since(intended_at) > time_to_send;
        let acted = match has_stalled {
            true => Err(EffectError::did_not_happen("the call was not made")),
            false => act(key.clone()).await,
        };
        let (outcome, cause) = match acted {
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
        let is_work = matches!(runner, Runner::Work(..));
        let decline = cause.as_ref().map(|cause| {
            format!("effect {name:?} was declined: {}", Printable(&format!("{cause}")))
        });
        let has_new_key =
            |op: &Snapshot<J>| latest_run(op) != this_run && op.idempotency_key(name) != key;
        let finish = |op: &mut Snapshot<J>, witness: Witness| match encoded.outcome {
            // The ledger's record belongs to a later run with another key, so this run's answer can
            // go only in the history.
            EffectOutcome::Succeeded(_) | EffectOutcome::InDoubt if has_new_key(op) => {
                let how = if cause.is_none() { "succeeded" } else { "may have happened" };
                op.annotate(format!("effect {name:?} {how} under its earlier key, {key}"), &by)
            }
            // This run's failure must not settle a later run, which may yet succeed.
            EffectOutcome::Failed | EffectOutcome::Declined if latest_run(op) != this_run => {
                Ok(Outcome::Stale(Reason::Overtaken))
            }
            EffectOutcome::InDoubt => op.doubt_run(witness, name, this_run, &by),
            _ => {
                let is_awaited_by_another = !claim.is_some_and(|claim| op.is_held_by(claim))
                    && op.untyped().ledger().awaited().any(|it| it.name() == name);
                let outcome = op.settle_effect(witness, name, encoded.clone(), &by)?;
                let state = op.untyped().ledger().get(name).map(|it| it.state());
                if is_work && outcome.is_applied() && state == Some(EffectState::Declined) {
                    keep_decline(name, decline.as_deref(), op.engine_mut());
                }
                // The next worker may have stopped at this doubt, and no probe is left to ask.
                if is_awaited_by_another {
                    let origin = op.untyped().origin(&by)?;
                    op.untyped_mut().go_on_unless_silent(&origin)?;
                }
                Ok(outcome)
            }
        };
        let mut witness = Witness::Worker;
        let record = |op: &mut Snapshot<J>| {
            witness = match claim {
                Some(claim) if !op.is_held_by(claim) => Witness::FormerWorker,
                _ => Witness::Worker,
            };
            match claim.filter(|_| witness == Witness::Worker) {
                Some(claim) => op.through(claim, |op| finish(op, witness))?,
                None => finish(op, witness)?,
            };
            Ok(())
        };
        // An answer that is not recorded has to be reconciled, so it is tried through an outage.
        let finished = match runner {
            Runner::Work(_, signals) => {
                unless_shut_down(self.update_patiently(id, record), signals).await.flatten()
            }
            _ => self.update_patiently(id, record).await,
        };
        let unrecorded = |error: Error| {
            error!(EffectInDoubt, "effect {name:?} ran, but recording it failed")
                .caused_by(error.into())
        };
        let operation = finished.map_err(unrecorded)?;
        if witness == Witness::FormerWorker {
            let ran = format_args!("effect {name:?} ran, and the ledger has its answer");
            return Err(superseded(operation.engine()).about(ran));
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
            Some(EffectState::Failed) if has_stalled => {
                let cause =
                    format!("the host or the store stalled, so effect {name:?} was not sent");
                return Err(Error::store(StoreFault::TimedOut, cause));
            }
            Some(EffectState::Failed) => error!(EffectFailed, "effect {name:?} did not happen"),
            Some(closed @ (EffectState::Declined | EffectState::Revoked | EffectState::Undone)) => {
                error!(EffectDeclined, "effect {name:?} was {closed}")
            }
            _ => error!(EffectInDoubt, "effect {name:?} may or may not have happened"),
        };
        Err(cause.into_iter().fold(error, Error::caused_by))
    }

    /// Records that `run` did not happen, if its intent was committed though no answer said so. The
    /// call was never made, and would otherwise stay in doubt, as it does if this fails too.
    async fn withdraw_intent<R: Serialize + DeserializeOwned>(
        &self,
        claim: &Claim<J>,
        signals: &Signals,
        effect: &Effect<R, J::State>,
        run: u64,
    ) {
        let (name, by) = (effect.name(), By::new(claim.actor()));
        let failed = effect.encode::<J>(&EffectOutcome::Failed);
        let withdraw = |op: &mut Snapshot<J>| {
            let record = op.untyped().ledger().get(name);
            let is_begun = record.is_some_and(|it| it.latest_run() == run && !it.is_settled());
            // Only the claim's holder can have begun it, but another call of its own might have.
            if is_begun && op.is_held_by(claim) && !signals.have_effects_overlapped() {
                op.through(claim, |op| {
                    op.settle_effect(Witness::Worker, name, failed.clone(), &by)
                })?;
            }
            Ok(())
        };
        let _ = unless_shut_down(self.update_patiently(claim.id(), withdraw), signals).await;
    }
}
