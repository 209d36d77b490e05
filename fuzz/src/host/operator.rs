//! What a person does in the console, which knows an operation only by what is stored.

use std::hint::black_box;

use lifecycle_core::{
    __console::{AnyJobType, Change, ResultType, Signature, Typed},
    EffectOutcome, Error, Finding, block_on,
};
use serde_json::json;

use crate::script::{Step, pick, value_of};

/// Reads an operation as its page does, and makes one change.
pub fn operate(jobs: &AnyJobType, id: &str, [verb, argument, _]: Step) -> Result<(), Error> {
    let op = block_on(jobs.get(id))?;
    black_box((jobs.correctable(&op), op.retries_left(), jobs.can_ask(&op)));
    black_box(block_on(jobs.troubles(&op))?);

    let mut names = op.effects().iter().rev().map(|effect| effect.name());
    let name = names.nth(usize::from(argument % 4)).unwrap_or("charge").to_owned();
    let value = match jobs.unsettled(&op, &name).result {
        ResultType::Of(form) if argument < 192 => value_of(&form),
        ResultType::Nothing => json!(null),
        _ => json!({ "sizes": ["Small", 7] }),
    };
    let changes = [
        Change::Settle(name.clone(), EffectOutcome::Succeeded(Typed::of(&value)?)),
        Change::Correct(name.clone(), Typed::of(&value)?),
        Change::Settle(name.clone(), EffectOutcome::Failed),
        Change::Settle(name.clone(), EffectOutcome::Declined),
        Change::Revoke(name),
        Change::Reconcile(Finding::NeverRan),
        Change::Retry,
        Change::Cancel,
        Change::CloseJoin,
        Change::Redate,
    ];
    let change = pick(&changes, verb);
    black_box(block_on(jobs.offers(&op, &change))?);
    let event = format!("form-{}", op.seen().entries);
    let signature = Signature { actor: "on-call", reason: "I looked", event: &event };
    block_on(jobs.change(id, op.seen(), &change, signature)).map(drop)
}
