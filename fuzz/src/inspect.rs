//! Reads an operation in every way that a user can.

use std::{fmt, hint::black_box};

use lifecycle_core::{Entry, Error, Lifecycle, Operation, States, Timestamp, markers::AnyState};
use serde::Serialize;

use crate::{
    jobs::{Article, Export, review},
    script::EFFECTS,
};

/// A job type with accessors of its own.
pub trait Inspected: Lifecycle {
    fn inspect<H>(op: &Operation<Self, AnyState, H>);
}

/// Formats the value, or the error.
pub fn show<T: fmt::Debug>(result: Result<T, Error>) {
    black_box(match result {
        Ok(value) => format!("{value:?}"),
        Err(error) => error.to_string(),
    });
}

pub fn entry<S: States>(entry: &Entry<S>)
where
    Entry<S>: fmt::Display + Serialize,
{
    black_box((entry.previous_state(), entry.cause(), entry.conflict(), entry.resumed_from()));
    black_box((entry.pause(), entry.pause_reason(), entry.resolution(), entry.checkpoint()));
    black_box((entry.amount(), entry.effect_state(), entry.overdue()));
    black_box((entry.to_string(), serde_json::to_vec(entry).unwrap()));
}

/// Checks that an operation's bytes read back as the same operation.
pub fn round_trip<J: Lifecycle>(op: &Operation<J>) {
    let bytes = op.to_bytes().unwrap();
    let again = Operation::<J>::from_bytes(&bytes).expect("what was written reads back");
    assert_eq!(again.to_bytes().unwrap(), bytes);
    assert!(again.history().eq(op.history()));
    assert_eq!(summary(&again), summary(op));
}

pub fn summary<J: Lifecycle, H>(op: &Operation<J, AnyState, H>) -> String {
    let times = [op.created_at(), op.changed_at(), op.updated_at()].map(Timestamp::unix_micros);
    let previous = op.previous_state().map(|state| state.tag());
    let references: Vec<_> = op.references().collect();
    format!("{:?}", (op, previous, times, op.entry_count(), op.is_final(), references))
}

impl Inspected for Export {
    fn inspect<H>(op: &Operation<Self, AnyState, H>) {
        show(op.job());
        show(op.output());
        show(op.edits());
        show(op.progress());
        EFFECTS.iter().for_each(|effect| show(op.effect_result(effect)));
        show(Ok((op, op.effects(), op.pending_pause(), op.answer(), op.cancel_request())));
        black_box((op.reason(), op.cause(), op.winning_attempt(), op.confirmed_state()));
        black_box((op.last_checkpoint(), op.segment(), op.resumed_from(), op.due_at()));
        black_box((op.owner(), op.reconcile_by(), op.idempotency_key("charge")));
        for now in [Timestamp::MIN, op.updated_at(), Timestamp::MAX] {
            let status = op.status(now);
            black_box((status.to_string(), status.timings().to_string()));
            black_box(serde_json::to_vec(&status).unwrap());
        }
    }
}

impl Inspected for Article {
    fn inspect<H>(op: &Operation<Self, AnyState, H>) {
        show(op.job());
        show(op.data::<review::InReview>());
        show(Ok(op));
    }
}
