//! Times in words, compared with chrono, which shares no code with the library's parser.

use chrono::{DateTime, FixedOffset};
use lifecycle_core::Timestamp;
use lifecycle_fuzz::inspect::check_refusal;

use crate::round_trip;

pub fn check(text: &str) {
    let parsed = text.parse::<Timestamp>().inspect_err(check_refusal).ok();
    assert_eq!(serde_json::from_value(text.into()).ok(), parsed);
    if let Ok(time) = serde_json::from_str(text) {
        round_trip(time);
    }
    let Some(time) = parsed else { return };
    round_trip(time);
    let text = text.trim();
    for other in [text.parse(), DateTime::parse_from_rfc2822(text)].into_iter().flatten() {
        assert_eq!(time, without_leap_second(other), "chrono reads {text:?} as {other}");
    }
}

/// chrono keeps a leap second. A `Timestamp` stops at the last microsecond before it.
fn without_leap_second(time: DateTime<FixedOffset>) -> Timestamp {
    let micros = time.timestamp_subsec_micros().min(999_999);
    Timestamp::from_unix_micros(time.timestamp() * 1_000_000 + i64::from(micros))
}
