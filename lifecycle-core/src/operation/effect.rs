//! Declaring effects, and the ledger's verbs.

use alloc::{borrow::Cow, string::String, vec::Vec};
use core::{fmt, marker::PhantomData, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use super::{Operation, Standard, job::decode};
use crate::{
    Action, By, Digest, EffectOutcome, EffectRecord, Error, IdempotencyKey, Intent, Outcome,
    Schema,
    error::error,
    ledger::{EffectCall, Terms, Witness, check_result, lost_result},
};

/// An external action that must not happen twice, such as a refund. `R` is its result.
///
/// Its name identifies it within one operation, in every attempt.
///
/// ```
/// use lifecycle_core::Effect;
///
/// const REFUND: Effect<String> = Effect::new("refund").needs_approval();
/// let notify = Effect::<()>::named(format!("notify-{}", 3));
/// ```
#[must_use]
pub struct Effect<R> {
    name: Cow<'static, str>,
    terms: Terms,
    schema: Option<Schema<R>>,
}

impl<R> Effect<R> {
    const PLAIN: Terms = Terms { needs_approval: false, cleans_up: false, repeatable_for: None };

    /// An effect with a fixed name.
    pub const fn new(name: &'static str) -> Self {
        Self { name: Cow::Borrowed(name), terms: Self::PLAIN, schema: None }
    }

    /// An effect with a name that is made at run time, such as one for each tool call.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: Cow::Owned(name.into()), terms: Self::PLAIN, schema: None }
    }

    /// Lets it run only after a pause with the [`Digest`] of its arguments was approved. One
    /// approval serves one effect.
    pub const fn needs_approval(mut self) -> Self {
        self.terms.needs_approval = true;
        self
    }

    /// Lets it run again while in doubt, for this long after its first try. Give no more than the
    /// time that the other system remembers an idempotency key.
    pub const fn repeatable_for(mut self, window: Duration) -> Self {
        self.terms.repeatable_for = Some(window);
        self
    }

    /// Marks it as undoing or tidying up, so that it may run after a cancel request or an ending.
    pub const fn clean_up(mut self) -> Self {
        self.terms.cleans_up = true;
        self
    }

    /// Gives its result a version, a migration or a codec. Otherwise the result is version 1, in
    /// the job's codec.
    pub const fn schema(mut self, schema: Schema<R>) -> Self {
        self.schema = Some(schema);
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    #[cfg(feature = "std")]
    pub(crate) fn cleans_up(&self) -> bool {
        self.terms.cleans_up
    }
}

impl<R: Serialize + DeserializeOwned> Effect<R> {
    fn schema_in<J: Standard>(&self) -> Schema<R> {
        self.schema.unwrap_or(J::JOB.sibling())
    }

    fn decode<J: Standard>(&self, bytes: &[u8]) -> Result<R, Error> {
        check_result(&self.name, bytes)?;
        decode(&self.schema_in::<J>(), bytes, "effect's result")
    }

    /// It cannot fail: an effect has happened whether or not its result can be kept.
    pub(crate) fn encode_result<J: Standard>(&self, result: &R) -> Vec<u8> {
        self.schema_in::<J>().encode(result).unwrap_or_else(|error| lost_result(&error))
    }

    pub(crate) fn encode<J: Standard>(&self, outcome: &EffectOutcome<R>) -> EffectOutcome<Vec<u8>> {
        match outcome {
            EffectOutcome::Succeeded(result) => {
                EffectOutcome::Succeeded(self.encode_result::<J>(result))
            }
            EffectOutcome::Failed => EffectOutcome::Failed,
            EffectOutcome::InDoubt => EffectOutcome::InDoubt,
            EffectOutcome::Declined => EffectOutcome::Declined,
        }
    }
}

impl<R> Clone for Effect<R> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), ..*self }
    }
}

impl<R> fmt::Debug for Effect<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Effect").field("name", &self.name).field("terms", &self.terms).finish()
    }
}

/// The ledger. With a store, `Claim::effect` does all of this in one call.
impl<J: Standard, S, H> Operation<J, S, H> {
    /// Records the intent to run an effect, and says whether to. Persist the operation before
    /// acting, and afterwards call [`finish_effect`](Self::finish_effect).
    ///
    /// # Errors
    ///
    /// [`EffectChanged`](crate::ErrorKind::EffectChanged) if it was begun with other arguments;
    /// [`EffectInDoubt`](crate::ErrorKind::EffectInDoubt) if it may already have happened;
    /// [`NotApproved`](crate::ErrorKind::NotApproved);
    /// [`CancelRequested`](crate::ErrorKind::CancelRequested).
    pub fn begin_effect<'a, R: Serialize + DeserializeOwned>(
        &mut self,
        effect: &Effect<R>,
        arguments: &(impl Serialize + ?Sized),
        by: impl Into<By<'a>>,
    ) -> Result<Intent<R>, Error> {
        self.begin_effect_with(effect, Digest::of(arguments)?, &by.into())
    }

    pub(crate) fn begin_effect_with<R: Serialize + DeserializeOwned>(
        &mut self,
        effect: &Effect<R>,
        arguments: Digest,
        by: &By<'_>,
    ) -> Result<Intent<R>, Error> {
        let intent = self.run(Action::BeginEffect, None, by, |untyped, by| {
            let call = EffectCall { name: &effect.name, arguments, terms: effect.terms };
            match untyped.as_standard_mut(PhantomData::<J::State>).begin_effect(call, by)? {
                Intent::Run(key) => Ok(Intent::Run(key)),
                Intent::Done(result) => effect.decode::<J>(&result).map(Intent::Done),
            }
        })?;
        intent.ok_or_else(|| error!(Duplicate, "the event id is that of an applied command"))
    }

    /// Records how an effect went, as its worker saw it. An error is `InDoubt`, unless the action
    /// certainly did not happen.
    ///
    /// It is taken as the latest run's answer. If runs of one effect can overlap, use
    /// `Claim::effect`, which tells them apart.
    pub fn finish_effect<'a, R: Serialize + DeserializeOwned>(
        &mut self,
        effect: &Effect<R>,
        outcome: &EffectOutcome<R>,
        by: impl Into<By<'a>>,
    ) -> Result<Outcome, Error> {
        self.settle_effect(Witness::Worker, effect.name(), effect.encode::<J>(outcome), &by.into())
    }

    /// Settles an effect that is in doubt, on evidence from the other system.
    ///
    /// # Errors
    ///
    /// [`IllegalMove`](crate::ErrorKind::IllegalMove) while it is [begun](crate::EffectState::Begun),
    /// unless it comes [through the claim](Self::with_claim).
    pub fn reconcile_effect<'a, R: Serialize + DeserializeOwned>(
        &mut self,
        effect: &Effect<R>,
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
        self.command(Action::RevokeEffect, &by.into(), |op, by| {
            op.revoke_effect(effect_name, reason.as_ref(), by)
        })
    }

    pub(crate) fn settle_effect(
        &mut self,
        witness: Witness,
        name: &str,
        outcome: EffectOutcome<Vec<u8>>,
        by: &By<'_>,
    ) -> Result<Outcome, Error> {
        self.command(witness.action(), by, |op, by| op.settle_effect(witness, name, outcome, by))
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
        effect: &Effect<R>,
    ) -> Result<Option<R>, Error> {
        self.untyped
            .ledger()
            .result(&effect.name, self.engine())
            .map(|bytes| effect.decode::<J>(bytes))
            .transpose()
    }

    /// The key that the effect with this name was last given, or that its first run will be.
    pub fn idempotency_key(&self, effect_name: &str) -> IdempotencyKey {
        self.untyped.ledger().key(effect_name, self.engine())
    }
}
