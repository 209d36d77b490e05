//! Packing and unpacking an operation of five entries.

use std::hint::black_box;

use lifecycle_core::{By, Lifecycle, Operation, State};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use crate::{
    measure::{Result, Row, Target, Unit, medians, nanos_each},
    workload::{Export, WORKER, export, id, time, toggle},
};

/// The same operation as the struct that an application would write for itself.
#[derive(Serialize, Deserialize)]
struct Plain {
    id: String,
    job: Export,
    state: State,
    attempt: u32,
    history: Vec<PlainEntry>,
}

#[derive(Serialize, Deserialize)]
struct PlainEntry {
    at: OffsetDateTime,
    previous: Option<State>,
    state: State,
    actor: String,
    attempt: u32,
}

fn operation(index: u32) -> Result<Operation<Export>> {
    let by = |step| By::new(WORKER).at(time(index * 7 + step));
    let mut op = export().accept(id(index as usize), by(0))?.enqueue(by(1))?.erase();
    (2..5).try_for_each(|step| toggle(&mut op, by(step)).map(drop))?;
    Ok(op)
}

fn plain(op: &Operation<Export>) -> Result<Plain> {
    let history = op.history().map(|entry| PlainEntry {
        at: entry.at().into(),
        previous: entry.previous_state(),
        state: entry.state(),
        actor: entry.actor().into(),
        attempt: entry.attempt(),
    });
    Ok(Plain {
        id: op.id().into(),
        job: op.job()?,
        state: op.state(),
        attempt: op.attempt(),
        history: history.collect(),
    })
}

fn round_trips<T, U>(items: &[T], trip: impl Fn(&T) -> Result<U>) -> Result<f64> {
    nanos_each(items.len(), || {
        items.iter().try_for_each(|item| trip(black_box(item)).map(|back| drop(black_box(back))))
    })
}

pub fn run() -> Result<Vec<Row>> {
    let ops = (0..500).map(operation).collect::<Result<Vec<_>>>()?;
    let plains = ops.iter().map(plain).collect::<Result<Vec<_>>>()?;
    let [ours, json, postcard] = medians(
        201,
        [
            &mut || {
                round_trips(&ops, |op| {
                    let back = Operation::<Export>::from_bytes(&op.to_bytes()?)?;
                    Ok((back.job()?, back))
                })
            },
            &mut || {
                round_trips(&plains, |op| {
                    Ok(serde_json::from_slice::<Plain>(&serde_json::to_vec(op)?)?)
                })
            },
            &mut || {
                round_trips(&plains, |op| {
                    Ok(postcard::from_bytes::<Plain>(&postcard::to_allocvec(op)?)?)
                })
            },
        ],
    )?;

    // The id, the kind and the job are left out, as postcard would write them. A value's version and
    // digest still count.
    let (op, plain) = (&ops[0], &plains[0]);
    let given = postcard::to_allocvec(&(op.id(), &plain.job))?.len();
    let size = (op.to_bytes()?.len() - given - postcard::to_allocvec(Export::KIND)?.len()) as f64;
    let json_size = (serde_json::to_vec(plain)?.len() - given) as f64;
    let postcard_size = (postcard::to_allocvec(plain)?.len() - given) as f64;
    Ok(vec![
        Row::new(
            "Encode and decode five entries",
            Unit::Nanos,
            ours,
            ("serde_json", json),
            Target::AtMost(0.4),
        ),
        Row::new("The same", Unit::Nanos, ours, ("plain postcard", postcard), Target::None),
        Row::new(
            "Bytes for five entries",
            Unit::Bytes,
            size,
            ("the budget", 69.0),
            Target::AtMost(1.0),
        ),
        Row::new("The same", Unit::Bytes, size, ("serde_json", json_size), Target::None).guard(),
        Row::new("The same", Unit::Bytes, size, ("plain postcard", postcard_size), Target::None),
    ])
}
