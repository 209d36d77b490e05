//! Operations as the tasks of agent protocols, their clients' answers as decisions, and remote tasks as reports.
//!
//! Tasks are plain JSON, so that no release of a protocol's SDK is part of this crate's API.

#[cfg(feature = "a2a")]
pub mod a2a;
mod answer;
#[cfg(feature = "mcp")]
pub mod mcp;

use alloc::{format, string::String, vec::Vec};

use serde_json::Value;

use crate::{
    Error, Operation, Report, Standard, State, Timestamp,
    base::{error::error, named::excerpt},
};

/// The output as JSON, unless there is none or it is as empty as `()`.
fn output<J: Standard, S, H>(op: &Operation<J, S, H>) -> Result<Option<Value>, Error> {
    let output = serde_json::to_value(op.output()?).map_err(|cause| {
        error!(Unencodable, "the output has no form in JSON").caused_by(format!("{cause}").into())
    })?;
    Ok(Some(output).filter(|output| !output.is_null()))
}

/// A task's time. It rises with a heartbeat, so that a reader can tell that the work is alive.
fn last_news<J: Standard, S, H>(op: &Operation<J, S, H>) -> Timestamp {
    op.changed_at().max(op.updated_at())
}

/// What the work last said that it was doing, unless it has ended.
fn progress_message<J: Standard, S, H>(op: &Operation<J, S, H>) -> Option<&str> {
    op.last_progress().filter(|_| !op.has_ended())?.message()
}

/// A field of an object. Senders differ on whether they omit an empty one or send null.
fn field<'v>(object: &'v Value, name: &str) -> Option<&'v Value> {
    object.get(name).filter(|value| !value.is_null())
}

/// A time that does not parse, such as one with no zone, is ignored. Refusing it would lose the
/// status that it came with.
fn time_field(object: &Value, name: &str) -> Option<Timestamp> {
    field(object, name)?.as_str()?.parse().ok()
}

/// Names a value in an error message, briefly and with nothing that could steer a terminal.
fn describe(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{:?}", excerpt(text)),
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        scalar => format!("{scalar}"),
    }
}

/// The `text` of each part that has one, a line each.
fn text_of(parts: &Value) -> Option<String> {
    let texts: Vec<_> = parts.as_array()?.iter().filter_map(|part| part["text"].as_str()).collect();
    Some(texts.join("\n")).filter(|text| !text.is_empty())
}

/// Makes a peer's text the reason of an ending that can have one.
fn with_reason<'a, J: Standard>(report: Report<'a, J>, text: Option<&str>) -> Report<'a, J> {
    match (report.state(), text) {
        (State::Failed | State::Canceled, Some(text)) => report.reason(String::from(text)),
        _ => report,
    }
}
