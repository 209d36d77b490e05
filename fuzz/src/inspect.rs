//! Reads an operation in every way that a user can.

use std::{fmt, hint::black_box};

use lifecycle_core::{
    Entry, Error, ErrorKind, Lifecycle, Operation, States, Timestamp, markers::AnyState,
    types::EffectRecord,
};
use serde::Serialize;

use crate::{
    jobs::{Article, Export, Order, payment, review},
    script::{EFFECTS, PAYMENT_EFFECTS, QUESTIONS},
};

/// A job type with accessors of its own.
pub trait Inspected: Lifecycle {
    /// What those accessors give, or their errors.
    fn details<H>(op: &Operation<Self, AnyState, H>) -> String;
}

/// Formats the value, or the error.
pub fn show<T: fmt::Debug>(result: Result<T, Error>) {
    black_box(match result {
        Ok(value) => format!("{value:?}"),
        Err(error) => error.to_string(),
    });
}

/// A message may quote the input, but briefly, and never so that a terminal would obey it.
pub fn check_refusal(error: &Error) {
    let message = error.to_string();
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{message}");
    assert!(message.len() < 1500 && !message.contains(char::is_control), "{message:?}");
}

pub fn entry<S: States>(entry: &Entry<S>)
where
    Entry<S>: fmt::Display + Serialize,
{
    black_box((entry.previous_state(), entry.cause(), entry.conflict(), entry.resumed_from()));
    black_box((entry.pause(), entry.pause_reason(), entry.resolution(), entry.checkpoint()));
    black_box((entry.amount(), entry.effect_state(), entry.overdue()));
    black_box((
        entry.timeout_at(),
        entry.data_of(),
        entry.awaits_callback(),
        entry.expected_children(),
    ));
    black_box((entry.delay(), entry.is_permanent(), entry.segment(), entry.step_sort()));
    black_box((entry.to_string(), serde_json::to_vec(entry).unwrap()));
}

/// Checks that an operation's bytes read back as the same operation.
pub fn round_trip<J: Inspected>(op: &Operation<J>) {
    let bytes = op.to_bytes().unwrap();
    let again = Operation::<J>::from_bytes(&bytes).expect("what was written reads back");
    assert_eq!(again.to_bytes().unwrap(), bytes);
    assert!(again.history().eq(op.history()));
    assert_eq!(summary(&again), summary(op));
}

/// Calls every reader, at the first time, the last, and the operation's own.
pub fn operation<J: Inspected, H>(op: &Operation<J, AnyState, H>) {
    black_box(summary(op));
    for now in [Timestamp::MIN, op.updated_at(), Timestamp::MAX] {
        let status = op.status(now);
        black_box((status.to_string(), op.timings(now).to_string(), op.overdue(now).count()));
        black_box(serde_json::to_vec(&status).unwrap());
    }
}

/// All that an operation says without its history, its children or the time.
pub fn summary<J: Inspected, H>(op: &Operation<J, AnyState, H>) -> String {
    let times = [op.created_at(), op.changed_at(), op.updated_at()].map(Timestamp::unix_micros);
    let previous = op.previous_state().map(|state| state.tag());
    let (references, allowed): (Vec<_>, Vec<_>) =
        (op.references().collect(), op.allowed().collect());
    let position = (op, previous, times, op.entry_count(), op.is_final(), op.due_at(), allowed);
    // A record's `Debug` has its window, which is stored only to the microsecond.
    let effect =
        |it: &EffectRecord| (op.idempotency_key(it.name()), it.digest(), it.state(), it.begun_at());
    let effects: Vec<_> = op.effects().iter().map(effect).collect();
    format!("{:?} {}", (position, references, op.parent(), effects), J::details(op))
}

impl Inspected for Export {
    fn details<H>(op: &Operation<Self, AnyState, H>) -> String {
        let values = (op.job(), op.output(), op.edits(), op.last_checkpoint(), op.error());
        let results = EFFECTS.each_ref().map(|effect| op.effect_result(effect));
        let questions = QUESTIONS.map(|name| (op.answer_to(name), op.edits_to(name)));
        let undos = EFFECTS.each_ref().map(|effect| op.effect_result(&effect.undo()));
        let asked = op.pending_pause().map_or(&[][..], |pause| pause.questions());
        let forms = asked.iter().filter_map(|question| question.form());
        let forms: Vec<_> = forms.map(|form| (form.to_string(), form.is_text())).collect();
        let pauses = (op.pending_pause(), forms, op.answer(), op.human_answer(), questions);
        let ending = (op.cancel_request(), op.reason(), op.cause(), op.winning_attempt());
        let work = (op.checkpoint_info(), op.segment(), op.resumed_from(), op.last_progress());
        let steps: Vec<_> = op.steps().map(|it| (it.name(), it.sort(), it.is_done())).collect();
        let waits = (op.not_before(), op.is_joining(), op.joins_met(), steps);
        let unknown = (op.confirmed_state(), op.owner(), op.reconcile_by());
        format!("{:?}", (values, results, undos, pauses, ending, work, waits, unknown))
    }
}

impl Inspected for Article {
    fn details<H>(op: &Operation<Self, AnyState, H>) -> String {
        format!("{:?}", (op.job(), op.data::<review::InReview>()))
    }
}

impl Inspected for Order {
    fn details<H>(op: &Operation<Self, AnyState, H>) -> String {
        let data = (op.data::<payment::Authorized>(), op.data::<payment::Captured>());
        let results = PAYMENT_EFFECTS.each_ref().map(|effect| op.effect_result(effect));
        format!("{:?}", (op.job(), data, results, op.timeout()))
    }
}
