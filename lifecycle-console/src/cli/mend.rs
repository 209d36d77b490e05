//! `settle`, `undone`, `probe`, `put-back` and `discard`

use lifecycle_core::__console::{AnyJobType, AnyOperation, Change, Fate};

use super::{
    arguments::{Dispose, Probe, Settle, Signature, Undone},
    change::report,
    terminal::Terminal,
};
use crate::{
    act::{Act, ask},
    console::the_one,
    problem::{Fault, Problem},
};

pub async fn settle(
    job_types: &[AnyJobType],
    asked: &Settle,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    let (job_type, operation) = the_one(job_types, &asked.id, "--kind").await?;
    let effect = job_type.unsettled(&operation, &asked.effect);
    let change = asked.settlement.change(&effect, asked.value.as_deref())?;
    make(job_type, &operation, &change, &asked.signature, terminal).await
}

pub async fn undone(
    job_types: &[AnyJobType],
    asked: &Undone,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    let (job_type, operation) = the_one(job_types, &asked.id, "--kind").await?;
    let change = Change::Revoke(asked.effect.clone());
    make(job_type, &operation, &change, &asked.signature, terminal).await
}

/// Makes one change to the operation as it was read, and prints how it then stands.
async fn make(
    job_type: &AnyJobType,
    operation: &AnyOperation,
    change: &Change,
    Signature { actor, reason, .. }: &Signature,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    let act = Act::new(actor, reason, format!("{change:?}"))?;
    let done = act.change(job_type, operation.id(), operation.seen(), change).await?;
    report(job_type, &done.operation, terminal)
}

pub async fn probe(
    job_types: &[AnyJobType],
    asked: &Probe,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    let (job_type, _) = the_one(job_types, &asked.id, "--kind").await?;
    report(job_type, &ask(job_type, &asked.id, &asked.actor).await?, terminal)
}

pub async fn dispose(
    job_types: &[AnyJobType],
    fate: Fate,
    Dispose { id, entry, signature, .. }: &Dispose,
    terminal: &mut Terminal<'_>,
) -> Result<(), Problem> {
    // The operation may have been purged, so it is the message that is looked for.
    let mut holders = Vec::new();
    for job_type in job_types {
        let messages = job_type.set_aside(id, *entry).await?;
        holders.extend(messages.first().filter(|it| it.number == *entry).map(|_| job_type));
    }
    let act = Act::new(&signature.actor, &signature.reason, format!("{fate:?}"))?;
    match holders[..] {
        [_, _, ..] => {
            Err(Problem::bad_input("several job types have such a message; choose with --kind"))
        }
        [job_type] if act.dispose(job_type, id, *entry, fate).await? => {
            let done = if fate == Fate::PutBack { "put back" } else { "discarded" };
            Ok(terminal.remark(format_args!("The message was {done}."))?)
        }
        _ => Err(Problem::new(
            Fault::NotFound,
            format!("no message about entry {entry} of {id:?} is set aside"),
        )),
    }
}
