//! What can be read from an operation, as text that a later release must give too. So the labels
//! are this file's own, the values are JSON, and no wording of the library's is in it.

use std::fmt::Write;

use lifecycle_core::{Action, Effect, Entry, Error, Lifecycle, Operation, States, types::Answer};
use serde::Serialize;
use serde_json::Value;

use super::jobs::{CAPTURE, Mail, Order, Render, payment};

/// Writes a line of `label=value` for each value that says something.
macro_rules! write_line {
    ($text:ident, $heading:literal, $($label:ident = $value:expr),+ $(,)?) => {{
        $text += $heading;
        $(field(&mut $text, stringify!($label), $value);)+
        $text += "\n";
    }};
}
pub(crate) use write_line;

pub fn field(text: &mut String, label: &str, value: impl Serialize) {
    let json = match serde_json::to_value(value).unwrap() {
        Value::Null | Value::Bool(false) => return,
        Value::Array(items) if items.is_empty() => return,
        value => value.to_string(),
    };
    match json.len() {
        0..=200 => write!(text, " {label}={json}"),
        long => {
            write!(text, " {label}=({long} bytes, crc {:08x})", crc32fast::hash(json.as_bytes()))
        }
    }
    .unwrap();
}

/// The library words the reason of a join that fails.
fn is_worded_by_library<S: States>(entry: &Entry<S>) -> bool {
    entry.action() == Action::EndJoin
}

fn entry<S: States>(entry: &Entry<S>) -> String {
    let mut text = String::new();
    write_line!(
        text,
        "  entry",
        number = entry.number(),
        at = entry.at(),
        action = entry.action(),
        from = entry.previous_state().map(|it| it.name()),
        to = entry.state().name(),
        moved = entry.is_move(),
        actor = entry.actor(),
        attempt = entry.attempt(),
        cause = entry.cause(),
        event = entry.event(),
        note = entry.note(),
        words = entry.text().filter(|_| !is_worded_by_library(entry)),
        conflict = entry.conflict().map(|(state, attempt)| (state.name(), attempt)),
        times_out = entry.timeout_at(),
        data_of = entry.data_of().map(|it| it.name()),
        segment = entry.segment(),
        pause = entry.pause(),
        waits_for = entry.pause_reason(),
        callback = entry.awaits_callback(),
        resolution = entry.resolution(),
        checkpoint = entry.checkpoint(),
        expects = entry.expected_children(),
        effect = entry.effect_state(),
        delay_micros = entry.delay().map(|it| it.as_micros()),
        permanent = entry.is_permanent(),
        overdue = entry.overdue(),
    );
    text
}

pub fn any<J: Lifecycle>(op: &Operation<J>) -> Result<String, Error> {
    let mut text = format!("{} {}\n", J::KIND, op.id());
    text.extend(op.history().map(|it| entry(&it)));
    write_line!(
        text,
        "  head",
        job = op.job()?,
        state = op.state().name(),
        attempt = op.attempt(),
        is_final = op.is_final(),
        created = op.created_at(),
        changed = op.changed_at(),
        updated = op.updated_at(),
        // Claimed work had no `silence` deadline then, and now has one that is years away.
        due = op.due_at().filter(|due| due.since(super::END).as_secs() < 365 * 24 * 60 * 60),
        parent = op.parent(),
        references = op.references().collect::<Vec<_>>(),
    );
    for effect in op.effects() {
        write_line!(
            text,
            "  effect",
            name = effect.name(),
            state = effect.state(),
            begun = effect.begun_at(),
            digest = effect.digest(),
            key = op.idempotency_key(effect.name()),
        );
    }
    Ok(text)
}

pub fn answer(answer: Option<&Answer>) -> impl Serialize {
    answer.map(|it| (it.pause(), it.resolution(), it.actor()))
}

pub fn render(op: &Operation<Render>) -> Result<String, Error> {
    let mut text = any(op)?;
    let last_move = op.history().filter(Entry::is_move).last().unwrap();
    write_line!(
        text,
        "  work",
        output = op.output()?,
        reason = op.reason().filter(|_| !is_worded_by_library(&last_move)),
        error = op.error()?,
        checkpoint = op.last_checkpoint()?,
        done = op.last_progress().map(|it| (it.count(), it.total(), it.message())),
        not_before = op.not_before(),
        cancel = op.cancel_request().map(|it| (it.actor(), it.at(), it.deadline())),
        answer = answer(op.answer()),
        human_answer = answer(op.human_answer()),
        edits = op.edits()?,
        joining = op.is_joining(),
        joins_met = op.joins_met(),
    );
    if let Some(pause) = op.pending_pause() {
        let (id, deadline) = (pause.id(), pause.deadline());
        write_line!(text, "  pause", id = id, deadline = deadline, callback = pause.is_callback());
        for question in pause.questions() {
            write_line!(
                text,
                "  question",
                name = question.name(),
                prompt = question.prompt(),
                digest = question.digest(),
                answer = answer(question.answer()),
            );
        }
    }
    for name in ["rent", "buy", "hire"].into_iter().filter(|name| op.answer_to(name).is_some()) {
        let (given, edits) = (answer(op.answer_to(name)), op.edits_to(name)?);
        write_line!(text, "  answered", name = name, answer = given, edits = edits);
    }
    for name in op.effects().iter().map(|it| it.name()) {
        let result = op.effect_result(&Effect::<String>::named(name))?;
        write_line!(text, "  result", of = name, value = result);
    }
    Ok(text)
}

pub fn order(op: &Operation<Order>) -> Result<String, Error> {
    let mut text = any(op)?;
    write_line!(
        text,
        "  payment",
        timeout = op.timeout().map(|(state, time)| (state.name(), time)),
        hold = op.data::<payment::Authorized>()?,
        captured = op.data::<payment::Captured>()?,
        result = op.effect_result(&CAPTURE)?,
    );
    Ok(text)
}

pub fn mail(op: &Operation<Mail>) -> Result<String, Error> {
    any(op)
}
