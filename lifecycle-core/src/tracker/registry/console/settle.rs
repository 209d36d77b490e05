//! Settling an effect on an operator's word.

use alloc::{string::String, vec::Vec};
use core::{marker::PhantomData, time::Duration};

use serde::Serialize;

use super::{AnyJobType, AnyOperation, Means};
use crate::{
    Action, Effect, EffectOutcome, EffectState, Error, Form, IdempotencyKey, Outcome, State,
    Timestamp,
    base::{error::error, named::Coded},
    engine::{APPLIED, Origin},
    operation::untyped::{EffectAnswer, Untyped},
    rules::{
        effects::{Witness, store_typed, typed_result},
        own::Sequel,
    },
    value::Datum,
};

/// A value that an operator typed.
#[derive(Clone, Debug)]
pub struct Typed(Datum);

impl Typed {
    pub fn of(value: &impl Serialize) -> Result<Self, Error> {
        Datum::of(value).map(Self)
    }
}

/// What is known of an effect's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResultType {
    Nothing,
    Of(Form),
    /// No declaration was kept, as by an earlier release, and the registry has none.
    Unknown,
}

/// An effect that an operator can settle.
#[derive(Clone, Debug)]
pub struct Unsettled {
    pub name: String,
    pub key: IdempotencyKey,
    pub result: ResultType,
    /// Until when its request may still land, if that time is still to come.
    pub in_flight_until: Option<Timestamp>,
}

fn default_time_to_land() -> Duration {
    Effect::<()>::new("").terms().takes_up_to
}

/// Whether the effect's result was typed by a person, and no worker is using it.
fn can_be_retyped(op: &Untyped, name: &str) -> bool {
    op.standard().is_some_and(|it| it.state() == State::Queued)
        && op.ledger().result(name, op.engine()).and_then(typed_result).is_some()
}

impl AnyJobType {
    /// What it takes to settle the effect of this name.
    pub fn unsettled(&self, AnyOperation(op): &AnyOperation, name: &str) -> Unsettled {
        let declared = self.means.declaration(op, name).map(|(declared, _)| declared);
        let takes_up_to = declared.as_ref().map_or_else(default_time_to_land, |it| it.takes_up_to);
        Unsettled {
            name: name.into(),
            key: op.ledger().key(name, op.engine()),
            result: declared.map_or(ResultType::Unknown, |it| {
                it.result.map_or(ResultType::Nothing, ResultType::Of)
            }),
            in_flight_until: op.in_flight_until(name, takes_up_to).filter(|it| self.now() < *it),
        }
    }
}

impl AnyOperation {
    /// The effects whose result an operator typed, and can still correct.
    pub fn typed_results(&self) -> Vec<&str> {
        let names = self.effects().iter().map(|effect| effect.name());
        names.filter(|name| can_be_retyped(&self.0, name)).collect()
    }
}

impl Means {
    /// Settles an effect in doubt and lets the work go on, or corrects a result that was typed.
    pub(super) fn settle(
        &self,
        op: &mut Untyped,
        name: &str,
        outcome: &EffectOutcome<Typed>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let is_in_doubt = op.effects_in_doubt(origin.now).iter().any(|it| it.name() == name);
        let is_success = matches!(outcome, EffectOutcome::Succeeded(_));
        if !(is_in_doubt || is_success && can_be_retyped(op, name)) {
            return Err(error!(IllegalMove, "no effect {name:?} is in doubt"));
        }
        let answer = self.answer(op, name, outcome)?;
        if let (false, EffectOutcome::Succeeded(result)) = (is_in_doubt, &answer.outcome) {
            return retype(op, name, result.clone(), origin);
        }
        let settled = op.settle_effect(Witness::Probe, name, answer, origin)?;
        op.go_on_after_doubt(&origin.bare())?;
        Ok(settled)
    }

    fn answer(
        &self,
        op: &Untyped,
        name: &str,
        outcome: &EffectOutcome<Typed>,
    ) -> Result<EffectAnswer, Error> {
        let (declared, encode) = self.declaration(op, name).unzip();
        let takes_up_to = declared.as_ref().map_or_else(default_time_to_land, |it| it.takes_up_to);
        let plain = |outcome| Ok(EffectAnswer { outcome, sequel: None, takes_up_to });
        let typed = match outcome {
            EffectOutcome::Succeeded(Typed(typed)) => typed.clone(),
            EffectOutcome::Failed => return plain(EffectOutcome::Failed),
            EffectOutcome::Declined => return plain(EffectOutcome::Declined),
            EffectOutcome::InDoubt => return plain(EffectOutcome::InDoubt),
        };
        let misfit =
            |error: Error| error.about(format_args!("that is no result of effect {name:?}"));
        let fitted = match (declared.as_ref().map(|it| &it.result), typed) {
            (Some(Some(form)), typed) => form.fit(typed).map_err(misfit)?,
            (None, typed) | (Some(None), typed @ Datum::Nothing) => typed,
            (Some(None), _) => return Err(error!(WrongAnswer, "effect {name:?} has no result")),
        };
        if let Some(encode) = encode.flatten() {
            return encode(fitted).map_err(misfit);
        }
        let then = declared.and_then(|it| it.then).filter(|it| op.engine().machine().contains(*it));
        Ok(EffectAnswer {
            outcome: EffectOutcome::Succeeded(store_typed(&fitted)?),
            sequel: then.map(|state| Sequel { state, data: None }),
            takes_up_to,
        })
    }
}

fn retype(
    op: &mut Untyped,
    name: &str,
    result: Vec<u8>,
    origin: &Origin<'_>,
) -> Result<Outcome, Error> {
    let (slot, engine) = (op.ledger().slot_of(name), op.engine_mut());
    slot.map_or(Ok(()), |slot| engine.values_mut().set(slot, result))?;
    let change = engine.stay(Action::ReconcileEffect).with_text(name);
    engine.append(change.with_code(EffectState::Succeeded.code()), origin);
    if op.standard().is_some_and(|it| it.waits_until(origin.now).is_some()) {
        op.as_standard_mut(PhantomData).expedite(&origin.bare())?;
    }
    Ok(APPLIED)
}
