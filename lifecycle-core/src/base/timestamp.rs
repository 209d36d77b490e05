//! Points in time.

use alloc::{format, string::String};
use core::{fmt, ops, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use time::{
    OffsetDateTime,
    format_description::well_known::{Rfc2822, Rfc3339},
};

use crate::base::error::{Error, error};

/// A UTC time, to the microsecond, in the years 1 to 9999.
///
/// Arithmetic and conversions saturate at the ends of that range. It converts to and from
/// `SystemTime` and `time::OffsetDateTime`.
///
/// It prints as RFC 3339. It parses that, RFC 2822 (as in mail and HTTP), and the zones that
/// databases and providers write: `+0000`, `+00` and `UTC`. A time with no zone is refused.
///
/// ```
/// use lifecycle_core::Timestamp;
/// use std::time::Duration;
///
/// let noon: Timestamp = "2026-03-01T13:00:00+01:00".parse()?;
/// assert_eq!((noon + Duration::from_secs(90)).to_string(), "2026-03-01T12:01:30Z");
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

#[cfg(feature = "testing")]
type TimeSource = alloc::boxed::Box<dyn Fn() -> Timestamp>;

#[cfg(feature = "testing")]
std::thread_local! {
    /// Set while a test's scenario is being polled.
    pub(crate) static SIMULATED_TIME: core::cell::RefCell<Option<TimeSource>> =
        const { core::cell::RefCell::new(None) };
}

impl Timestamp {
    /// The start of the year 1.
    pub const MIN: Self = Self(-62_135_596_800_000_000);
    /// The start of 1970.
    pub const UNIX_EPOCH: Self = Self(0);
    /// The end of the year 9999.
    pub const MAX: Self = Self(253_402_300_799_999_999);

    /// The system clock's time or, inside a scenario of the feature `testing`, that of its clock.
    #[cfg(feature = "std")]
    pub fn now() -> Self {
        #[cfg(feature = "testing")]
        if let Ok(Some(now)) = SIMULATED_TIME.try_with(|it| it.borrow().as_ref().map(|now| now())) {
            return now;
        }
        std::time::SystemTime::now().into()
    }

    /// The time this many microseconds after the Unix epoch.
    #[inline]
    pub const fn from_unix_micros(micros: i64) -> Self {
        if micros < Self::MIN.0 {
            Self::MIN
        } else if micros > Self::MAX.0 {
            Self::MAX
        } else {
            Self(micros)
        }
    }

    /// Microseconds since the Unix epoch.
    #[inline]
    pub const fn unix_micros(self) -> i64 {
        self.0
    }

    /// How long after `earlier` this is; zero if it is not after it.
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.micros_since(earlier))
    }

    #[inline]
    pub(crate) const fn micros_since(self, earlier: Self) -> u64 {
        if self.0 > earlier.0 { self.0.abs_diff(earlier.0) } else { 0 }
    }
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

impl ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_unix_micros(self.0.saturating_add(micros(duration)))
    }
}

impl ops::Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_unix_micros(self.0.saturating_sub(micros(duration)))
    }
}

impl From<OffsetDateTime> for Timestamp {
    fn from(time: OffsetDateTime) -> Self {
        let whole = time.unix_timestamp().saturating_mul(1_000_000);
        Self::from_unix_micros(whole.saturating_add(time.microsecond().into()))
    }
}

impl From<Timestamp> for OffsetDateTime {
    fn from(time: Timestamp) -> Self {
        // Every `Timestamp` is in range, so the fallback is never taken.
        Self::from_unix_timestamp_nanos(i128::from(time.0) * 1000).unwrap_or(Self::UNIX_EPOCH)
    }
}

#[cfg(feature = "std")]
impl From<std::time::SystemTime> for Timestamp {
    fn from(time: std::time::SystemTime) -> Self {
        match time.duration_since(std::time::UNIX_EPOCH) {
            Ok(after) => Self::UNIX_EPOCH + after,
            Err(before) => Self::UNIX_EPOCH - before.duration(),
        }
    }
}

#[cfg(feature = "std")]
impl From<Timestamp> for std::time::SystemTime {
    fn from(time: Timestamp) -> Self {
        let epoch = std::time::UNIX_EPOCH;
        let after = epoch.checked_add(time.since(Timestamp::UNIX_EPOCH));
        after.and_then(|t| t.checked_sub(Timestamp::UNIX_EPOCH.since(time))).unwrap_or(epoch)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = OffsetDateTime::from(*self);
        let (year, month, day) = time.to_calendar_date();
        let (hour, minute, second, micro) = time.to_hms_micro();
        write!(f, "{year:04}-{:02}-{day:02}T{hour:02}:{minute:02}:{second:02}", u8::from(month))?;
        if micro == 0 { f.write_str("Z") } else { write!(f, ".{micro:06}Z") }
    }
}

/// Prints a duration in its two largest units. A wait is often read a moment after it was set, so it
/// is first rounded to the nearest second.
pub(crate) struct Span(pub Duration);

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.saturating_add(Duration::from_millis(500)).as_secs();
        let ((large, unit), (small, subunit)) = match seconds {
            _ if (1..1000).contains(&self.0.as_millis()) => {
                return write!(f, "{}ms", self.0.subsec_millis());
            }
            0..60 => return write!(f, "{seconds}s"),
            60..3600 => ((seconds / 60, 'm'), (seconds % 60, 's')),
            3600..86_400 => ((seconds / 3600, 'h'), (seconds / 60 % 60, 'm')),
            _ => ((seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h')),
        };
        write!(f, "{large}{unit}")?;
        if small > 0 { write!(f, " {small}{subunit}") } else { Ok(()) }
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let written = text.trim();
        let parsed = OffsetDateTime::parse(written, &Rfc3339)
            .or_else(|cause| read_loosely(written).ok_or(cause));
        parsed.map(Self::from).map_err(|cause| {
            let text = crate::base::named::excerpt(text);
            if written.len() <= LONGEST_TIME && read_loosely(&format!("{written} +0000")).is_some()
            {
                return error!(
                    InvalidInput,
                    "{text:?} has no time zone, so it could be any of 27 hours; add Z or an offset"
                );
            }
            error!(
                InvalidInput,
                "{text:?} is not an RFC 3339 time like 2026-03-01T10:00:00Z: {cause}"
            )
        })
    }
}

/// The looser formats copy their input, so they are not tried on text longer than this.
const LONGEST_TIME: usize = 128;

fn read_loosely(text: &str) -> Option<OffsetDateTime> {
    let text = Some(text).filter(|text| text.len() <= LONGEST_TIME)?;
    read_rfc_2822(text).or_else(|| OffsetDateTime::parse(&with_rfc_3339_zone(text)?, &Rfc3339).ok())
}

/// `time` takes a zone's sign from its hours, so it reads `-0030` as `+0030`.
fn read_rfc_2822(text: &str) -> Option<OffsetDateTime> {
    let time = OffsetDateTime::parse(text, &Rfc2822).ok()?;
    // A comment may hold `-00` too, but only the zone cannot do without it.
    let lost_its_sign = time.offset().is_positive()
        && OffsetDateTime::parse(&text.replace("-00", "?"), &Rfc2822).is_err();
    Some(if lost_its_sign { time.replace_offset(-time.offset()) } else { time })
}

/// Rewrites a zone of `+00`, `+0000` or `UTC`, which may follow a space.
fn with_rfc_3339_zone(text: &str) -> Option<String> {
    let named = text.strip_suffix("UTC").or(text.strip_suffix("GMT")).map(str::trim_end);
    let (date, rest) = named.unwrap_or(text).split_at_checked("2026-03-01".len())?;
    let Some((clock, offset)) = rest.find(['+', '-']).map(|sign| rest.split_at(sign)) else {
        return named.map(|time| format!("{time}Z"));
    };
    let (hours, minutes) = offset.split_at_checked("+00".len())?;
    let minutes =
        if minutes.is_empty() { "00" } else { minutes.strip_prefix(':').unwrap_or(minutes) };
    Some(format!("{date}{}{hours}:{minutes}", clock.trim_end()))
}

/// RFC 3339 in readable formats, and microseconds since the Unix epoch in binary ones.
impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_string(TimeText)
        } else {
            i64::deserialize(deserializer).map(Self::from_unix_micros)
        }
    }
}

/// Takes what a `String` would, but parses it where it lies, since it may be of any length.
struct TimeText;

impl de::Visitor<'_> for TimeText {
    type Value = Timestamp;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Timestamp, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Timestamp, E> {
        self.visit_str(str::from_utf8(bytes).map_err(E::custom)?)
    }
}
