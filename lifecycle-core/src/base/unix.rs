//! Times that a provider writes as a number, such as Stripe's `created` or Slack's `ts`.
//!
//! A number does not say what its unit is, so name that on the field. Whole numbers, fractions and
//! either of them in quotes are all read. A fraction is written as a float, which keeps every
//! microsecond only within about 140 years of 1970.
//!
//! ```
//! use lifecycle_core::{Timestamp, unix};
//!
//! #[derive(serde::Deserialize)]
//! struct Event {
//!     #[serde(with = "unix::seconds")]
//!     created: Timestamp,
//!     #[serde(with = "unix::millis::option", default)]
//!     captured_at: Option<Timestamp>,
//! }
//! ```

use core::fmt;

use serde::{Deserializer, Serializer, de};

use crate::{
    Error, Timestamp,
    base::{error::error, named::excerpt},
};

#[derive(Clone, Copy)]
enum Unit {
    Seconds,
    Millis,
}

impl Unit {
    fn micros(self) -> i64 {
        match self {
            Self::Seconds => 1_000_000,
            Self::Millis => 1000,
        }
    }

    /// Saturating would hide the usual mistake, which is a number in a finer unit.
    fn checked(self, micros: Option<i64>, written: &dyn fmt::Debug) -> Result<Timestamp, Error> {
        let time = micros
            .map(Timestamp::from_unix_micros)
            .filter(|time| Some(time.unix_micros()) == micros);
        time.ok_or_else(|| {
            error!(
                InvalidInput,
                "as Unix {self}, {written:?} is not in the years 1 to 9999; is it in another unit?"
            )
        })
    }

    fn whole(self, count: i64) -> Result<Timestamp, Error> {
        self.checked(count.checked_mul(self.micros()), &count)
    }

    fn fractional(self, count: f64) -> Result<Timestamp, Error> {
        // The parts are scaled apart, since the whole product would be rounded twice.
        let (whole, fraction) = (count as i64, count % 1.0 * self.micros() as f64);
        let rounded = (fraction + 0.5_f64.copysign(fraction)) as i64;
        let micros =
            whole.checked_mul(self.micros()).and_then(|micros| micros.checked_add(rounded));
        self.checked(micros.filter(|_| count.is_finite()), &count)
    }

    fn serialize<W: Serializer>(self, time: Timestamp, serializer: W) -> Result<W::Ok, W::Error> {
        let (micros, unit) = (time.unix_micros(), self.micros());
        if !serializer.is_human_readable() {
            serializer.serialize_i64(micros)
        } else if micros % unit == 0 {
            serializer.serialize_i64(micros / unit)
        } else {
            // The last microseconds of 9999 would round up to a number that is refused.
            let end = (Timestamp::MAX.unix_micros() / unit + 1) as f64;
            serializer.serialize_f64((micros as f64 / unit as f64).min(end.next_down()))
        }
    }

    fn deserialize<'de, R: Deserializer<'de>>(self, input: R) -> Result<Timestamp, R::Error> {
        if input.is_human_readable() {
            input.deserialize_any(self)
        } else {
            serde::Deserialize::deserialize(input)
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Seconds => "seconds",
            Self::Millis => "milliseconds",
        })
    }
}

impl de::Visitor<'_> for Unit {
    type Value = Timestamp;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a number of Unix {self}")
    }

    fn visit_i64<E: de::Error>(self, count: i64) -> Result<Timestamp, E> {
        self.whole(count).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, count: u64) -> Result<Timestamp, E> {
        self.visit_i64(count.try_into().unwrap_or(i64::MAX))
    }

    fn visit_f64<E: de::Error>(self, count: f64) -> Result<Timestamp, E> {
        self.fractional(count).map_err(E::custom)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Timestamp, E> {
        let count = text.trim().parse();
        self.visit_f64(
            count.map_err(|_| E::invalid_value(de::Unexpected::Str(excerpt(text)), &self))?,
        )
    }
}

impl Timestamp {
    /// The time this many seconds after the Unix epoch. For a field, see [`unix`](crate::unix).
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) outside the years 1 to 9999, which usually
    /// means that the number is in a finer unit.
    pub fn from_unix_seconds(seconds: i64) -> Result<Self, Error> {
        Unit::Seconds.whole(seconds)
    }

    /// Like [`from_unix_seconds`](Self::from_unix_seconds), rounded to the microsecond.
    pub fn from_unix_seconds_f64(seconds: f64) -> Result<Self, Error> {
        Unit::Seconds.fractional(seconds)
    }

    /// Like [`from_unix_seconds`](Self::from_unix_seconds), for milliseconds.
    pub fn from_unix_millis(millis: i64) -> Result<Self, Error> {
        Unit::Millis.whole(millis)
    }

    /// Like [`from_unix_millis`](Self::from_unix_millis), rounded to the microsecond.
    pub fn from_unix_millis_f64(millis: f64) -> Result<Self, Error> {
        Unit::Millis.fractional(millis)
    }
}

macro_rules! for_serde_with {
    ($(#[$doc:meta])* $module:ident, $unit:ident) => {
        $(#[$doc])*
        pub mod $module {
            use serde::{Deserializer, Serializer};

            use super::{Timestamp, Unit};

            /// Writes a whole number if it can. Binary formats get microseconds, as for any `Timestamp`.
            pub fn serialize<W: Serializer>(time: &Timestamp, serializer: W) -> Result<W::Ok, W::Error> {
                Unit::$unit.serialize(*time, serializer)
            }

            /// Reads a number, bare or in quotes.
            pub fn deserialize<'de, R: Deserializer<'de>>(input: R) -> Result<Timestamp, R::Error> {
                Unit::$unit.deserialize(input)
            }

            /// For an `Option<Timestamp>`. If the field may be missing, give it `#[serde(default)]` too.
            pub mod option {
                use serde::{Deserialize, Deserializer, Serialize, Serializer};

                use super::Timestamp;

                struct Present(Timestamp);

                impl Serialize for Present {
                    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
                        super::serialize(&self.0, serializer)
                    }
                }

                impl<'de> Deserialize<'de> for Present {
                    fn deserialize<R: Deserializer<'de>>(input: R) -> Result<Self, R::Error> {
                        super::deserialize(input).map(Self)
                    }
                }

                /// Writes a number, or null.
                pub fn serialize<W: Serializer>(time: &Option<Timestamp>, serializer: W) -> Result<W::Ok, W::Error> {
                    time.map(Present).serialize(serializer)
                }

                /// Reads a number, or null.
                pub fn deserialize<'de, R: Deserializer<'de>>(input: R) -> Result<Option<Timestamp>, R::Error> {
                    Ok(Option::deserialize(input)?.map(|Present(time)| time))
                }
            }
        }
    };
}

for_serde_with! {
    /// For `#[serde(with = "unix::seconds")]`.
    seconds, Seconds
}
for_serde_with! {
    /// For `#[serde(with = "unix::millis")]`.
    millis, Millis
}
