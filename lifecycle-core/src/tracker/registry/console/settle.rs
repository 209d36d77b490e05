//! Settling an effect on an operator's word.

use alloc::{string::String, vec::Vec};
use core::{marker::PhantomData, time::Duration};

use serde::Serialize;

use super::{AnyJobType, AnyOperation, Means};
use crate::{
    Action, Effect, EffectOutcome, EffectState, Error, Form, IdempotencyKey, Outcome, Timestamp,
    base::{error::error, named::Coded},
    engine::{APPLIED, Origin},
    health::Obstacle,
    operation::untyped::{EffectAnswer, Untyped},
    rules::{
        effects::{Declaration, Witness, store_typed, typed_result},
        own::Sequel,
        standard::StandardView,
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
    /// On an own machine, its success may make a move or set data that only its own code can. So it
    /// cannot be said to have happened until the registry has its probe.
    Withheld,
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

/// Whether the effect's result was typed by a person, and no worker is getting on with it.
fn can_be_corrected(op: &Untyped, name: &str, now: Timestamp) -> bool {
    let is_handed_back =
        |it: StandardView<'_>| matches!(it.obstacle(now), Some((Obstacle::Released, _)));
    (op.engine().has_ended() || op.standard().is_none_or(is_handed_back))
        && op.ledger().result(name, op.engine()).and_then(typed_result).is_some()
}

impl AnyJobType {
    /// What it takes to settle the effect of this name.
    pub fn unsettled(&self, AnyOperation(op): &AnyOperation, name: &str) -> Unsettled {
        let takes_up_to = self.means.time_to_land(op, name);
        Unsettled {
            name: name.into(),
            key: op.ledger().key(name, op.engine()),
            result: self.means.result_type(op, name),
            in_flight_until: op.in_flight_until(name, takes_up_to).filter(|it| self.now() < *it),
        }
    }

    /// The effects whose result an operator typed, and can correct now.
    pub fn correctable(&self, operation: &AnyOperation) -> Vec<Unsettled> {
        let names = operation.effects().iter().map(|effect| effect.name());
        let typed = names.filter(|name| can_be_corrected(&operation.0, name, self.now()));
        let all = typed.map(|name| self.unsettled(operation, name));
        all.filter(|it| it.result != ResultType::Nothing).collect()
    }
}

impl Means {
    fn time_to_land(&self, op: &Untyped, name: &str) -> Duration {
        let declared = self.declaration(op, name).map(|(declared, _)| declared.takes_up_to);
        (declared.or_else(|| Declaration::time_of_the_rest(op.engine())))
            .unwrap_or_else(|| Effect::<()>::new("").terms().takes_up_to)
    }

    fn result_type(&self, op: &Untyped, name: &str) -> ResultType {
        match self.declaration(op, name) {
            None if op.standard().is_some() => ResultType::Unknown,
            None | Some((Declaration { is_data: true, .. }, None)) => ResultType::Withheld,
            Some((declared, _)) => declared.result.map_or(ResultType::Nothing, ResultType::Of),
        }
    }

    /// Settles an effect in doubt, and lets the work go on.
    pub(super) fn settle(
        &self,
        op: &mut Untyped,
        name: &str,
        outcome: &EffectOutcome<Typed>,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        let in_doubt: Vec<_> = op.effects_in_doubt(origin.now).iter().map(|it| it.name()).collect();
        if !in_doubt.contains(&name) {
            return Err(error!(
                IllegalMove,
                "no effect {name:?} is in doubt; those that are: {in_doubt:?}"
            ));
        }
        let answer = self.answer(op, name, outcome)?;
        let settled = op.settle_effect(Witness::Probe, name, answer, origin)?;
        op.go_on_after_doubt(&origin.bare())?;
        Ok(settled)
    }

    /// Replaces a result that was typed.
    pub(super) fn correct(
        &self,
        op: &mut Untyped,
        name: &str,
        result: &Typed,
        origin: &Origin<'_>,
    ) -> Result<Outcome, Error> {
        if can_be_corrected(op, name, origin.now)
            && let EffectOutcome::Succeeded(result) =
                self.answer(op, name, &EffectOutcome::Succeeded(result.clone()))?.outcome
        {
            return retype(op, name, result, origin);
        }
        Err(error!(
            IllegalMove,
            "cannot correct effect {name:?}: nobody typed its result, or its workers may be using that"
        ))
    }

    fn answer(
        &self,
        op: &Untyped,
        name: &str,
        outcome: &EffectOutcome<Typed>,
    ) -> Result<EffectAnswer, Error> {
        let (declared, encode) = self.declaration(op, name).unzip();
        let takes_up_to = self.time_to_land(op, name);
        let plain = |outcome| Ok(EffectAnswer { outcome, sequel: None, takes_up_to });
        let typed = match outcome {
            EffectOutcome::Succeeded(Typed(typed)) => typed.clone(),
            EffectOutcome::Failed => return plain(EffectOutcome::Failed),
            EffectOutcome::Declined => return plain(EffectOutcome::Declined),
            EffectOutcome::InDoubt => return plain(EffectOutcome::InDoubt),
        };
        if self.result_type(op, name) == ResultType::Withheld {
            return Err(error!(
                IllegalMove,
                "only the code of effect {name:?} can record its success; give the registry its `probe`"
            ));
        }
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
