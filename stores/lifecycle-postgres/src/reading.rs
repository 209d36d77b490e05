//! Telling the server's time from what its clock last said.

use std::time::{Duration, Instant, SystemTime};

use lifecycle_core::Timestamp;

/// The host's two clocks drift apart by less than this between two readings.
const DRIFT: Duration = Duration::from_secs(1);

/// A moment by both of the host's clocks. The steady one may stand still while the host is
/// suspended, and the wall clock may be set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) steady: Instant,
    wall: SystemTime,
}

impl Moment {
    pub(crate) fn now() -> Self {
        Self { steady: Instant::now(), wall: SystemTime::now() }
    }
}

/// What the server's clock said, and when.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) time: Timestamp,
    pub(crate) read_at: Moment,
}

impl Reading {
    /// After a jump it guesses that the host was suspended: a time that is too late is repaired,
    /// and one that is too early would make deadlines pass.
    pub(crate) fn time_at(self, now: Moment) -> Timestamp {
        self.time + (self.steady_age(now) + self.jump(now).unwrap_or_default())
    }

    /// Whether the host was suspended or its clock set forward. Only the server can say which.
    pub(crate) fn is_doubtful(self, now: Moment) -> bool {
        self.jump(now).is_some()
    }

    fn steady_age(self, now: Moment) -> Duration {
        now.steady.saturating_duration_since(self.read_at.steady)
    }

    fn jump(self, now: Moment) -> Option<Duration> {
        let wall_age = now.wall.duration_since(self.read_at.wall).ok()?;
        wall_age.checked_sub(self.steady_age(now)).filter(|jump| *jump > DRIFT)
    }
}

/// No test can suspend its host, so these pass the moments in.
#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    #[test]
    fn a_suspend_is_counted_and_has_the_server_asked_again() {
        let reading = Reading { time: Timestamp::from_unix_micros(0), read_at: Moment::now() };
        let Moment { steady, wall } = reading.read_at;
        let after = |wall| {
            let now = Moment { steady: steady + seconds(2), wall };
            (reading.time_at(now).since(reading.time), reading.is_doubtful(now))
        };
        assert_eq!(after(wall + seconds(2)), (seconds(2), false));
        assert_eq!(after(wall + seconds(22)), (seconds(22), true));
        assert_eq!(after(wall - seconds(3600)), (seconds(2), false));
    }
}
