//! Times to and from chrono's.

use chrono::{DateTime, TimeZone, Utc};

use crate::Timestamp;

impl<Zone: TimeZone> From<DateTime<Zone>> for Timestamp {
    fn from(time: DateTime<Zone>) -> Self {
        Self::from_unix_micros(time.timestamp_micros())
    }
}

impl From<Timestamp> for DateTime<Utc> {
    fn from(time: Timestamp) -> Self {
        // Every `Timestamp` is in range, so the fallback is never taken.
        Self::from_timestamp_micros(time.unix_micros()).unwrap_or_default()
    }
}
