//! Everything that can be read from an operation, as text that no wording of the library's is in.

use std::fmt::{Debug, Write};

use lifecycle_core::{Error, Lifecycle, Operation, States};

use crate::story::{Article, NOTIFY, Refund, review};

/// Writes `name=value` for each accessor that has a value.
macro_rules! read {
    ($text:ident, $from:ident: $($accessor:ident)+) => {$(
        field(&mut $text, stringify!($accessor), $from.$accessor());
    )+};
}

fn field(text: &mut String, name: &str, value: impl Debug) {
    let value = format!("{value:?}");
    if !["None", "Ok(None)"].contains(&value.as_str()) {
        write!(text, " {name}={value}").unwrap();
    }
}

fn any<J: Lifecycle<State: States + Debug> + Debug>(op: &Operation<J>) -> String {
    let mut text = String::new();
    for entry in op.history() {
        text += " entry";
        read!(text, entry: number at action previous_state state is_move actor attempt cause event);
        read!(text, entry: source_time note trace text conflict segment resumed_from pause);
        read!(text, entry: pause_reason resolution checkpoint amount effect_state overdue);
        text += "\n";
    }
    text += " head";
    read!(text, op: id job state previous_state actor attempt is_final entry_count dropped_entries);
    read!(text, op: created_at changed_at updated_at conversation);
    field(&mut text, "references", op.references().collect::<Vec<_>>());
    text
}

pub fn refund(op: &Operation<Refund>) -> Result<String, Error> {
    let mut text = any(op);
    read!(text, op: output reason cause winning_attempt confirmed_state edits);
    field(&mut text, "progress", op.last_checkpoint());
    read!(text, op: segment resumed_from spent budget owner reconcile_by due_at);
    if let Some(request) = op.cancel_request() {
        read!(text, request: actor at deadline);
    }
    if let Some(pause) = op.pending_pause() {
        read!(text, pause: id reason deadline digest prompt);
    }
    if let Some(answer) = op.answer() {
        read!(text, answer: pause resolution actor);
    }
    if let Some(checkpoint) = op.checkpoint_info() {
        read!(text, checkpoint: id digest);
    }
    for effect in op.effects() {
        read!(text, effect: name digest state begun_at);
        field(&mut text, "key", op.idempotency_key(effect.name()).as_str());
    }
    field(&mut text, "notified", op.effect_result(&NOTIFY)?);
    let timings = op.timings(op.changed_at());
    read!(text, timings: age queued active unknown);
    Ok(text + "\n\n")
}

pub fn article(op: &Operation<Article>) -> Result<String, Error> {
    let mut text = any(op);
    field(&mut text, "data", op.data::<review::InReview>()?);
    Ok(text + "\n")
}
