//! One line of JSON as a report.

use std::str::FromStr;

use lifecycle_core::{Error, Report, Standard, State, Timestamp};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

const DEFAULT_ACTOR: &str = "unnamed";

pub struct Line {
    pub op: String,
    /// `None` only in a line that gives a number of children.
    pub state: Option<State>,
    pub parent: Option<String>,
    pub children: Option<u64>,
    is_final: bool,
    actor: Option<String>,
    attempt: Option<u32>,
    seq: Option<u64>,
    at: Option<Timestamp>,
    source: Option<String>,
    event: Option<String>,
}

/// Untyped, so that a message can name the key whose value is wrong.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Keys {
    op: Value,
    state: Value,
    actor: Value,
    attempt: Value,
    seq: Value,
    at: Value,
    source: Value,
    event: Value,
}

/// Without `--families` these are unknown keys, which may hold anything.
#[derive(Deserialize, Default)]
#[serde(default)]
struct FamilyKeys {
    parent: Value,
    children: Value,
    r#final: Value,
}

impl Line {
    /// `None` for a blank line.
    pub fn parse(bytes: &[u8], has_families: bool) -> Result<Option<Self>, String> {
        let json = str::from_utf8(bytes)
            .map_err(|error| format!("it is not UTF-8 at byte {}", error.valid_up_to() + 1))?;
        // Files that were joined have a byte-order mark in the middle too.
        let json = json.trim_start_matches('\u{feff}').trim_end();
        match json.trim_start().chars().next() {
            None => return Ok(None),
            Some('{') => {}
            Some(_) => return Err("it is not a JSON object; give one object a line".into()),
        }
        let keys: Keys = object(json)?;
        let family: FamilyKeys = if has_families { object(json)? } else { FamilyKeys::default() };
        let op = text("op", keys.op)?.ok_or("\"op\" is missing or empty")?;
        let state = parsed("state", keys.state)?;
        let children = count("children", &family.children, u64::MAX)?;
        if state.is_none() && children.is_none() {
            return Err("\"state\" is missing or empty".into());
        }
        Ok(Some(Self {
            op,
            state,
            children,
            parent: text("parent", family.parent)?,
            is_final: flag("final", &family.r#final)? && state == Some(State::Failed),
            actor: text("actor", keys.actor)?,
            attempt: count("attempt", &keys.attempt, u32::MAX)?,
            seq: count("seq", &keys.seq, u64::MAX)?,
            at: parsed("at", keys.at)?,
            source: text("source", keys.source)?,
            event: text("event", keys.event)?,
        }))
    }

    pub fn may_break_join(&self) -> bool {
        self.is_final || self.state == Some(State::Canceled)
    }

    pub fn report<J: Standard>(&self) -> Option<Report<'_, J>> {
        let report = Report::new(self.state?, self.actor.as_deref().unwrap_or(DEFAULT_ACTOR))
            .attempt(self.attempt)
            .sequence(self.seq)
            .source_time(self.at)
            .source(self.source.as_deref().unwrap_or_default());
        let report = if self.is_final { report.permanent() } else { report };
        Some(match &self.event {
            Some(id) => report.event(id),
            None => report,
        })
    }
}

fn object<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| {
        format!("bad JSON: {}", error.to_string().replace(" at line 1 column ", " at column "))
    })
}

/// Exports write a flag as `"True"` or `1`.
fn flag(key: &str, value: &Value) -> Result<bool, String> {
    let word = value.as_str().map_or_else(|| value.to_string(), |it| it.trim().to_lowercase());
    match word.as_str() {
        "true" | "1" | "1.0" => Ok(true),
        "false" | "0" | "0.0" | "null" | "" => Ok(false),
        _ => Err(format!("{key:?} must be true or false")),
    }
}

/// Exports write an absent value as `""`, and an id as a number.
fn text(key: &str, value: Value) -> Result<Option<String>, String> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Value::Number(id) if !id.is_f64() => Ok(Some(id.to_string())),
        _ => Err(format!("{key:?} must be a string")),
    }
}

fn parsed<T: FromStr<Err = Error>>(key: &str, value: Value) -> Result<Option<T>, String> {
    let parse = |text: String| text.trim().parse().map_err(|error| format!("{key:?}: {error}"));
    text(key, value)?.map(parse).transpose()
}

/// Protobuf's JSON writes a count as `"2"`, and a data frame with gaps writes `2.0`.
fn count<T: TryFrom<u64> + Into<u64>>(
    key: &str,
    value: &Value,
    max: T,
) -> Result<Option<T>, String> {
    /// From here on, a float may have been rounded.
    const INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let whole = |float: &f64| float.fract() == 0.0 && (0.0..INEXACT).contains(float);
    let count = match value {
        Value::Null => return Ok(None),
        Value::String(digits) if digits.is_empty() => return Ok(None),
        Value::String(digits) => digits.trim().parse().ok(),
        other => other.as_u64().or_else(|| other.as_f64().filter(whole).map(|float| float as u64)),
    };
    match count.map(T::try_from) {
        Some(Ok(count)) => Ok(Some(count)),
        _ => {
            Err(format!("{key:?} must be a whole number, not negative and at most {}", max.into()))
        }
    }
}
