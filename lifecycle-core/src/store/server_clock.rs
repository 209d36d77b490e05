//! Telling the server's time from what its clock last said.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use crate::Timestamp;

/// How long a reading of the clock is used before another is due.
const READING_PERIOD: Duration = Duration::from_secs(10);

/// An answer that took longer than this says too little about the time.
const SLOWEST_READING: Duration = Duration::from_secs(1);

/// The host's two clocks drift apart by less than this between two readings.
const DRIFT: Duration = Duration::from_secs(1);

/// Keeps a database server's time between readings, for [`Store::server_time`](super::Store::server_time).
///
/// Before a call, if the clock [is in doubt](Self::is_in_doubt) or the call
/// [claims the reading](Self::claim_reading), ask the server the time and [`note`](Self::note) it.
#[derive(Debug, Default)]
pub struct ServerClock(Mutex<Readings>);

#[derive(Debug, Default)]
struct Readings {
    asked_at: Option<Instant>,
    last: Option<Reading>,
}

impl ServerClock {
    /// The server's time now, or `None` before the first reading.
    pub fn now(&self) -> Option<Timestamp> {
        self.readings().last.map(|reading| reading.time_at(Moment::now()))
    }

    /// Whether [`now`](Self::now) is a guess until the next reading, as after this host was suspended.
    pub fn is_in_doubt(&self) -> bool {
        self.readings().last.is_some_and(|reading| reading.is_doubtful(Moment::now()))
    }

    /// True for one caller in ten seconds, who is then to read the server's clock.
    pub fn claim_reading(&self) -> bool {
        let mut readings = self.readings();
        let is_due = readings.asked_at.is_none_or(|at| at.elapsed() >= READING_PERIOD);
        if is_due {
            readings.asked_at = Some(Instant::now());
        }
        is_due
    }

    /// Takes the server's answer to a question about the time that was put at `asked_at`.
    pub fn note(&self, time: Timestamp, asked_at: Instant) {
        let (mut readings, now) = (self.readings(), Moment::now());
        let is_doubted = readings.last.is_some_and(|reading| reading.is_doubtful(now));
        if is_doubted || now.steady - asked_at <= SLOWEST_READING {
            readings.last = Some(Reading { time, read_at: now });
        }
        readings.asked_at = Some(now.steady);
    }

    fn readings(&self) -> MutexGuard<'_, Readings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A moment by both of the host's clocks. The steady one may stand still while the host is
/// suspended, and the wall clock may be set.
#[derive(Clone, Copy, Debug)]
struct Moment {
    steady: Instant,
    wall: SystemTime,
}

impl Moment {
    fn now() -> Self {
        Self { steady: Instant::now(), wall: SystemTime::now() }
    }
}

/// What the server's clock said, and when.
#[derive(Clone, Copy, Debug)]
struct Reading {
    time: Timestamp,
    read_at: Moment,
}

impl Reading {
    /// After a jump it guesses that the host was suspended: a time that is too late is repaired,
    /// and one that is too early would make deadlines pass.
    fn time_at(self, now: Moment) -> Timestamp {
        self.time + (self.steady_age(now) + self.jump(now).unwrap_or_default())
    }

    /// Whether the host was suspended or its clock set forward. Only the server can say which.
    fn is_doubtful(self, now: Moment) -> bool {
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
