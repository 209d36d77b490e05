//! The ledger's verbs.

use serde::{Serialize, de::DeserializeOwned};

use super::{Effect, Lifecycle, Operation, guard::Object, untyped::EffectAnswer};
use crate::{
    Action, By, Digest, EffectOutcome, EffectRecord, Error, IdempotencyKey, Intent, Outcome,
    base::error::error,
    rules::effects::{EffectCall, Witness},
};

/// The *ledger* records which [effects](Effect) were begun, and how each went. With a store,
/// `Work::effect`, `Claim::effect` or `Tracker::effect` begins, runs and finishes one in a single
/// call.
impl<J: Lifecycle, S, H> Operation<J, S, H> {
    /// Records the intent to run an effect, and says whether to. Persist the operation before
    /// acting, and afterwards call [`finish_effect`](Self::finish_effect).
    ///
    /// # Errors
    ///
    /// [`EffectChanged`](crate::ErrorKind::EffectChanged) if it was begun with other arguments;
    /// [`EffectInDoubt`](crate::ErrorKind::EffectInDoubt) if it may already have happened;
    /// [`NotApproved`](crate::ErrorKind::NotApproved) if it needs an approval and has none;
    /// [`CancelRequested`](crate::ErrorKind::CancelRequested) after a cancel request, unless it is
    /// a [clean-up](Effect::clean_up).
    pub fn begin_effect<'a, R: Serialize + DeserializeOwned>(
        &mut self,
        effect: &Effect<R, J::State>,
        arguments: &(impl Serialize + ?Sized),
        by: impl Into<By<'a>>,
    ) -> Result<Intent<R>, Error> {
        self.begin_effect_with(effect, Digest::of(arguments)?, &by.into())
    }

    /// Like `begin_effect`, with the digest of the arguments already taken.
    pub(crate) fn begin_effect_with<R: Serialize + DeserializeOwned>(
        &mut self,
        effect: &Effect<R, J::State>,
        arguments: Digest,
        by: &By<'_>,
    ) -> Result<Intent<R>, Error> {
        effect.check_result_type()?;
        let call = EffectCall { name: effect.name(), arguments, terms: effect.terms() };
        let object = call.terms.then.map_or(Object::None, Object::State);
        let intent = self.run(Action::BeginEffect, object, by, |untyped, by| {
            match untyped.begin_effect(call, by)? {
                Intent::Run(key) => {
                    #[cfg(feature = "tracker")]
                    effect.declaration().keep(untyped.engine_mut());
                    Ok(Intent::Run(key))
                }
                Intent::Done(result) => effect.decode::<J>(&result).map(Intent::Done),
            }
        })?;
        intent.ok_or_else(|| error!(Duplicate, "the event id is that of an applied command"))
    }

    /// Records how an effect went, as its worker saw it. Record an error as
    /// [`InDoubt`](EffectOutcome::InDoubt), unless the action certainly did not happen (`Failed`)
    /// or the other system certainly said no (`Declined`).
    ///
    /// It is taken as the latest run's answer. If runs of one effect can overlap, use
    /// `Claim::effect`, which tells them apart.
    pub fn finish_effect<'a, R: Serialize + DeserializeOwned>(
        &mut self,
        effect: &Effect<R, J::State>,
        outcome: &EffectOutcome<R>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.settle_effect(Witness::Worker, effect.name(), effect.encode::<J>(outcome), &by.into())
    }

    /// Settles an effect that is in doubt, on evidence from the other system. The state stays, so
    /// [`reconcile`](Operation::reconcile) unknown work next.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) while it is
    /// [begun](crate::EffectState::Begun), unless it comes [through the claim](Self::with_claim).
    /// [`NotDue`](crate::ErrorKind::NotDue) for `Failed` or `Declined` while
    /// [its call may still be in flight](Effect::takes_up_to).
    pub fn reconcile_effect<'a, R: Serialize + DeserializeOwned>(
        &mut self,
        effect: &Effect<R, J::State>,
        outcome: &EffectOutcome<R>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.settle_effect(Witness::Probe, effect.name(), effect.encode::<J>(outcome), &by.into())
    }

    /// Records that the other system took back an effect that had succeeded, as when a bank returns a
    /// refund. Its result is forgotten, and the reason is the entry's [note](crate::Entry::note).
    ///
    /// The next run may have other arguments, needs an approval of its own, and gets a new key. The
    /// state stays: [amend](Operation::amend) an operation that has ended, to have it run again.
    ///
    /// # Errors
    ///
    /// [`NotRevocable`](crate::ErrorKind::NotRevocable) unless it has succeeded.
    pub fn revoke_effect<'a>(
        &mut self,
        effect_name: &str,
        reason: impl AsRef<str>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.common_command(Action::RevokeEffect, Object::None, &by.into(), |op, by| {
            op.revoke_effect(effect_name, reason.as_ref(), by)
        })
    }

    pub(crate) fn settle_effect(
        &mut self,
        witness: Witness,
        name: &str,
        answer: EffectAnswer,
        by: &By<'_>,
    ) -> Result<Outcome, Error> {
        self.common_command(witness.action(), Object::None, by, |op, by| {
            op.settle_effect(witness, name, answer, by)
        })
    }

    #[cfg(feature = "tracker")]
    pub(crate) fn doubt_run(
        &mut self,
        witness: Witness,
        name: &str,
        run: u64,
        by: &By<'_>,
    ) -> Result<Outcome, Error> {
        self.common_command(witness.action(), Object::None, by, |op, by| {
            op.doubt_run(witness, name, run, by)
        })
    }

    /// The ledger, in the order that its effects were first begun.
    pub fn effects(&self) -> &[EffectRecord] {
        self.untyped.ledger().effects()
    }

    /// Decodes an effect's result, if it has succeeded.
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job), and [`Limit`](crate::ErrorKind::Limit) or
    /// [`Unencodable`](crate::ErrorKind::Unencodable) if it succeeded with a result that could not
    /// be kept.
    pub fn effect_result<R: Serialize + DeserializeOwned>(
        &self,
        effect: &Effect<R, J::State>,
    ) -> Result<Option<R>, Error> {
        self.untyped
            .ledger()
            .result(effect.name(), self.engine())
            .map(|bytes| effect.decode::<J>(bytes))
            .transpose()
    }

    /// The idempotency key of the named effect's latest run or, if it has never run, the key that
    /// its first run will get.
    pub fn idempotency_key(&self, effect_name: &str) -> IdempotencyKey {
        self.untyped.ledger().key(effect_name, self.engine())
    }
}
