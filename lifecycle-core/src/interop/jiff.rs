//! Times to and from jiff's.

use crate::Timestamp;

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self::from_unix_micros(time.as_microsecond())
    }
}

impl From<&jiff::ZonedDateTime> for Timestamp {
    fn from(time: &jiff::ZonedDateTime) -> Self {
        time.timestamp().into()
    }
}

/// jiff's range ends 26 hours before the year 9999 does, so a later time becomes
/// `jiff::Timestamp::MAX`.
impl From<Timestamp> for jiff::Timestamp {
    fn from(time: Timestamp) -> Self {
        Self::from_microsecond(time.unix_micros()).unwrap_or(Self::MAX)
    }
}
