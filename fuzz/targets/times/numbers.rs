//! Times as counts since the Unix epoch, compared with exact arithmetic.

use lifecycle_core::{Error, Timestamp, unix};
use lifecycle_fuzz::inspect::check_refusal;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::round_trip;

/// A field that is written in one of the units.
trait Unit: Serialize + DeserializeOwned {
    const MICROS: i64;
    const WHOLE: fn(i64) -> Result<Timestamp, Error>;
    const FRACTIONAL: fn(f64) -> Result<Timestamp, Error>;

    fn time(&self) -> Option<Timestamp>;
}

// The helpers for an `Option` call the plain ones, so these reach both.
#[derive(Serialize, Deserialize)]
struct Seconds(#[serde(with = "unix::seconds::option")] Option<Timestamp>);

#[derive(Serialize, Deserialize)]
struct Millis(#[serde(with = "unix::millis::option")] Option<Timestamp>);

impl Unit for Seconds {
    const MICROS: i64 = 1_000_000;
    const WHOLE: fn(i64) -> Result<Timestamp, Error> = Timestamp::from_unix_seconds;
    const FRACTIONAL: fn(f64) -> Result<Timestamp, Error> = Timestamp::from_unix_seconds_f64;

    fn time(&self) -> Option<Timestamp> {
        self.0
    }
}

impl Unit for Millis {
    const MICROS: i64 = 1000;
    const WHOLE: fn(i64) -> Result<Timestamp, Error> = Timestamp::from_unix_millis;
    const FRACTIONAL: fn(f64) -> Result<Timestamp, Error> = Timestamp::from_unix_millis_f64;

    fn time(&self) -> Option<Timestamp> {
        self.0
    }
}

pub fn check_constructors(bits: [u8; 8]) {
    let (whole, fractional) = (i64::from_le_bytes(bits), f64::from_le_bytes(bits));
    round_trip(Timestamp::from_unix_micros(whole));
    check_whole::<Seconds>(whole);
    check_whole::<Millis>(whole);
    check_fractional::<Seconds>(fractional);
    check_fractional::<Millis>(fractional);
}

pub fn check_json(text: &str) {
    check_json_field::<Seconds>(text);
    check_json_field::<Millis>(text);
}

pub fn check_binary(bytes: &[u8]) {
    let plain = postcard::from_bytes::<Option<Timestamp>>(bytes).ok();
    assert_eq!(postcard::from_bytes(bytes).ok().map(|Seconds(time)| time), plain);
    assert_eq!(postcard::from_bytes(bytes).ok().map(|Millis(time)| time), plain);
    let Some(time) = plain.flatten() else { return };
    round_trip(time);
    check_written(&Seconds(Some(time)));
    check_written(&Millis(Some(time)));
}

fn in_range(micros: i128) -> Option<Timestamp> {
    let micros = i64::try_from(micros).ok()?;
    Some(Timestamp::from_unix_micros(micros)).filter(|time| time.unix_micros() == micros)
}

fn check_whole<U: Unit>(count: i64) {
    let time = U::WHOLE(count).inspect_err(check_refusal).ok();
    assert_eq!(time, in_range(i128::from(count) * i128::from(U::MICROS)));
}

fn check_fractional<U: Unit>(count: f64) {
    let time = U::FRACTIONAL(count).inspect_err(check_refusal).ok();
    // Printing a float is exact, so its digits give the microseconds with no float arithmetic.
    let places = U::MICROS.ilog10() as usize + 3;
    let Ok(nanos) = format!("{count:.places$}").replace('.', "").parse::<i128>() else {
        return assert_eq!(time, None, "{count:?}");
    };
    // Halfway between two microseconds, either is right.
    let nearest = [499, 500].map(|half| in_range(nanos.saturating_add(half).div_euclid(1000)));
    assert!(nearest.contains(&time), "{count:?} gave {time:?}");
}

fn check_json_field<U: Unit>(text: &str) {
    let Ok(field) = serde_json::from_str::<U>(text) else { return };
    let count = match serde_json::from_str(text).unwrap() {
        Value::String(quoted) => Some(quoted.trim().parse().unwrap()),
        bare => bare.as_f64(),
    };
    assert_eq!(field.time(), count.map(|count| U::FRACTIONAL(count).unwrap()));
    count.into_iter().for_each(check_fractional::<U>);
    field.time().into_iter().for_each(round_trip);
    check_written(&field);
}

fn check_written<U: Unit>(field: &U) {
    let binary = postcard::to_allocvec(field).unwrap();
    assert_eq!(postcard::from_bytes::<U>(&binary).unwrap().time(), field.time());

    let json = serde_json::to_string(field).unwrap();
    let again = serde_json::from_str::<U>(&json).expect("what was written reads back");
    let [before, after] = [field, &again].map(|it| it.time().map_or(0, Timestamp::unix_micros));
    // A float holds every microsecond only within 142 years of the epoch.
    let slack = before.unsigned_abs() >> (f64::MANTISSA_DIGITS - 1);
    assert!(before.abs_diff(after) <= slack, "{before} was written as {json}");
}
