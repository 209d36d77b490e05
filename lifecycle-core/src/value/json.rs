//! The JSON codec.

use alloc::{collections::BTreeSet, format, vec::Vec};
use core::cell::{Cell, RefCell};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    census::Census,
    fault::{Fault, fault},
    nested::Level,
    walk::{Event, Group, Observer, Scalar, Step, walk},
};
use crate::base::limits::MAX_VALUE;

/// Appends `value` to `bytes`, and checks that it reads back.
pub(super) fn write<T: Serialize + DeserializeOwned>(
    value: &T,
    mut bytes: Vec<u8>,
) -> Result<Vec<u8>, Fault> {
    let written = Survey::of(value)?;
    let payload = serde_json::to_vec(value).map_err(from_json)?;
    if bytes.len() + payload.len() > MAX_VALUE {
        return Err(Fault::too_large());
    }
    let read_back: T = read(&payload)?;
    if written.null_somes > 0 && Survey::of(&read_back)?.null_somes < written.null_somes {
        return Err(fault!("a `Some` that holds null would read back as `None`"));
    }
    if serde_json::to_vec(&read_back).ok().as_ref() != Some(&payload) {
        check_difference(value, &payload)?;
    }
    bytes.extend_from_slice(&payload);
    Ok(bytes)
}

/// The most guesses that are made at which field was renamed.
const MAX_RENAME_GUESSES: usize = 64;

/// Refuses a value that reads back as another. One that only reads back in another order, tidied,
/// or without the fields that it chooses not to read is the same value.
#[cold]
fn check_difference<T: Serialize + DeserializeOwned>(
    value: &T,
    payload: &[u8],
) -> Result<(), Fault> {
    let asked_for = RefCell::default();
    let read_back = Census::of(&read_noting::<T>(payload, Some(&asked_for))?)?;
    let (written, asked_for) = (Census::of(value)?, asked_for.into_inner());
    written.check_against(&read_back, &asked_for)?;

    // A one-way rename looks like a field that is not read, beside one that is not written. What
    // tells them apart is that the value comes back if it is given the other name.
    let unread = written.changed_fields(&read_back).filter(|field| !asked_for.contains(field));
    let unwritten = || asked_for.iter().filter(|field| !written.has_field(field));
    let guesses = unread.flat_map(|from| unwritten().map(move |to| (from, to)));
    let text = str::from_utf8(payload).unwrap_or_default();
    for (from, to) in guesses.take(MAX_RENAME_GUESSES) {
        let renamed = text.replace(&format!("\"{from}\":"), &format!("\"{to}\":"));
        let Ok(again) = read::<T>(renamed.as_bytes()) else { continue };
        if !written.changed_fields(&Census::of(&again)?).any(|field| field == from) {
            return Err(fault!("a field is written as {from:?} and read as {to:?}"));
        }
    }
    Ok(())
}

pub(super) fn read<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Fault> {
    read_noting(payload, None)
}

fn read_noting<T: DeserializeOwned>(
    payload: &[u8],
    fields: Option<&RefCell<BTreeSet<&'static str>>>,
) -> Result<T, Fault> {
    let too_deep = Cell::new(false);
    let mut json = serde_json::Deserializer::from_slice(payload);
    match T::deserialize(Level::top(&too_deep, fields).of(&mut json)) {
        _ if too_deep.get() => Err(Fault::too_deep()),
        Ok(value) => json.end().map(|()| value).map_err(from_json),
        Err(cause) => Err(from_json(cause)),
    }
}

#[cold]
fn from_json(cause: serde_json::Error) -> Fault {
    fault!("{cause}")
}

/// A pass ahead of serde_json, which bounds neither size nor depth and writes NaN as null.
#[derive(Default)]
struct Survey {
    /// The JSON takes at least this many bytes.
    least_size: usize,
    /// How many times `Some` directly holds something that is written as null.
    null_somes: usize,
    after_some: bool,
}

impl Survey {
    fn of<T: Serialize>(value: &T) -> Result<Self, Fault> {
        let mut survey = Self::default();
        walk(value, &mut survey)?;
        Ok(survey)
    }
}

impl Observer for Survey {
    fn is_human_readable(&self) -> bool {
        true
    }

    fn see(&mut self, event: Event<'_>) -> Result<(), Fault> {
        let is_null = matches!(event, Event::Scalar(Scalar::Unit | Scalar::None));
        self.null_somes += usize::from(self.after_some && is_null);
        self.after_some = matches!(event, Event::Open(Group::Some));
        self.least_size += match event {
            Event::Scalar(scalar) => least_size(scalar)?,
            Event::Open(Group::Variant(label)) | Event::Step(Step::Field(label)) => {
                label.name.len() + 4
            }
            Event::Step(_) => 1,
            Event::Open(_) | Event::Close | Event::Skipped(_) => 0,
        };
        if self.least_size > MAX_VALUE { Err(Fault::too_large()) } else { Ok(()) }
    }
}

fn least_size(scalar: Scalar<'_>) -> Result<usize, Fault> {
    let digits = |number: u128| number.checked_ilog10().map_or(1, |log| log as usize + 1);
    Ok(match scalar {
        Scalar::Unit | Scalar::None | Scalar::Bool(_) => 4,
        Scalar::U8(number) => digits(number.into()),
        Scalar::I8(number) => digits(number.unsigned_abs().into()),
        Scalar::Unsigned(number) => digits(number.into()),
        Scalar::Signed(number) => digits(number.unsigned_abs().into()),
        Scalar::U128(number) => digits(number),
        Scalar::I128(number) => digits(number.unsigned_abs()),
        Scalar::F32(number) if number.is_finite() => written_size(&number)?,
        Scalar::F64(number) if number.is_finite() => written_size(&number)?,
        Scalar::F32(_) | Scalar::F64(_) => return Err(fault!("it holds NaN or an infinity")),
        Scalar::Char(letter) => quoted_size(letter.encode_utf8(&mut [0; 4])),
        Scalar::Str(text) => quoted_size(text),
        Scalar::Bytes(bytes) => bytes.len().saturating_mul(2).min(MAX_VALUE + 1),
        Scalar::UnitVariant(label) => label.name.len() + 2,
    })
}

fn written_size(number: &impl Serialize) -> Result<usize, Fault> {
    serde_json::to_vec(number).map(|json| json.len()).map_err(from_json)
}

fn quoted_size(text: &str) -> usize {
    if text.len() > MAX_VALUE {
        return text.len();
    }
    let escaped_size = |byte| match byte {
        b'"' | b'\\' | b'\x08' | b'\x0c' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    text.bytes().map(escaped_size).sum::<usize>() + 2
}
