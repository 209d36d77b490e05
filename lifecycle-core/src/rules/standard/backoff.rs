//! The wait before a retry or a start time, during which the operation is queued and cannot be started.

use core::time::Duration;

use super::{StandardEditor, StandardView, state::State};
use crate::{
    Action, Digest, Error, Outcome, Overdue, Reason, Timestamp,
    base::{error::error, wire::wire_struct},
    engine::{APPLIED, Origin, is_ahead},
};

/// One attempt's wait. It outlasts a pause and a spell of `unknown`, and ends when work begins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    set_at: Timestamp,
    until: Timestamp,
    /// Whether a sweep has returned the operation since the time came.
    is_announced: bool,
}

wire_struct!(Wait { set_at, until, is_announced });

impl Wait {
    pub(super) fn new(now: Timestamp, delay: Duration) -> Self {
        Self { set_at: now, until: now + delay, is_announced: false }
    }

    /// A wait for a date, which is the same date whatever the clock said when it was chosen.
    fn until(until: Timestamp) -> Self {
        Self { set_at: Timestamp::MIN, until, is_announced: false }
    }

    pub(super) fn is_for_date(self) -> bool {
        self.set_at == Timestamp::MIN
    }

    pub(super) fn is_over(self, now: Timestamp) -> bool {
        self.until <= now
    }

    /// If a fast clock set the wait, starts it again from `now` with the same length.
    #[cfg_attr(not(feature = "tracker"), expect(dead_code))]
    pub(super) fn count_from(&mut self, now: Timestamp) {
        if is_ahead(self.set_at, now) {
            *self = Self::new(now, self.until.since(self.set_at));
        }
    }
}

impl StandardView<'_> {
    fn wait(self) -> Option<Wait> {
        self.data.wait.filter(|_| matches!(self.state(), State::Accepted | State::Queued))
    }

    #[inline]
    pub fn not_before(self) -> Option<Timestamp> {
        self.wait().map(|wait| wait.until)
    }

    /// The end of the wait, if that is still to come.
    #[inline]
    pub fn waits_until(self, now: Timestamp) -> Option<Timestamp> {
        self.not_before().filter(|until| now < *until)
    }

    /// When a sweep is to return the operation as ready, unless one has.
    pub(super) fn wake_up_time(self) -> Option<Timestamp> {
        self.wait().filter(|wait| !wait.is_announced).map(|wait| wait.until)
    }

    /// How long the job's `backoff` makes the next retry wait.
    #[inline]
    pub(super) fn next_delay(self) -> Duration {
        let Some(backoff) = self.engine.policy().backoff else { return Duration::ZERO };
        self.delay_after(self.engine.summary().retries(), backoff)
    }

    /// The wait that follows `earlier` ones, which doubles from `initial` up to `max`.
    pub(super) fn delay_after(
        self,
        earlier: u32,
        (initial, max): (Duration, Duration),
    ) -> Duration {
        let doublings = earlier.min(u128::BITS);
        let base = (0..doublings).fold(initial, |delay, _| delay.saturating_mul(2)).min(max);
        // Up to a quarter of jitter keeps jobs that failed together from retrying together. At the
        // cap it is subtracted, so that it still spreads them.
        let attempt = self.engine.attempt().to_le_bytes();
        let &[low, high, ..] =
            Digest::of_parts(&[self.engine.id().as_bytes(), &attempt]).as_bytes();
        let jitter = base / (4 << u16::BITS) * u32::from(u16::from_le_bytes([low, high]));
        base.checked_add(jitter).filter(|delay| *delay <= max).unwrap_or(max - jitter)
    }

    #[inline]
    pub(super) fn refuse_early_start(self, now: Timestamp) -> Result<(), Error> {
        // Not only while it is queued: `start` also leaves a pause that a report opened.
        let pending = self.data.wait.filter(|wait| !wait.is_over(now));
        pending.map_or(Ok(()), |Wait { until, .. }| {
            Err(error!(NotDue, "cannot start before {until}; `expedite` cuts the wait short"))
        })
    }
}

impl StandardEditor<'_> {
    /// Queues it to start at `time`, in place of any earlier wait.
    pub fn schedule(&mut self, time: Timestamp, origin: &Origin<'_>) -> Result<Outcome, Error> {
        self.permit(Action::Schedule)?;
        if self.view().not_before() == Some(time) {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        let change = match self.state() {
            State::Accepted => self.engine.enter(Action::Schedule, State::Queued.id()),
            _ => self.engine.stay(Action::Schedule),
        };
        let change = change.with_number(time.max(origin.now).micros_since(origin.now));
        match self.state() {
            State::Accepted => drop(self.transit(change, None, origin)?),
            _ => self.engine.append(change, origin),
        }
        let data = self.data_mut();
        data.wait = Some(Wait::until(time));
        // The `queued` deadline counts from the new time.
        data.flags.lower(|flag| flag == Overdue::Queued);
        Ok(APPLIED)
    }

    /// Ends the wait now. The next sweep returns the operation, since its message may be delayed.
    pub fn expedite(&mut self, origin: &Origin<'_>) -> Result<Outcome, Error> {
        if self.view().not_before().is_some_and(|until| until <= origin.now) {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        self.permit(Action::Expedite)?;
        self.engine.append(self.engine.stay(Action::Expedite), origin);
        self.data_mut().wait = Some(Wait::new(origin.now, Duration::ZERO));
        Ok(APPLIED)
    }

    /// Has the sweep return the operation, once, if its time has come.
    pub(super) fn announce_end_of_wait(&mut self, now: Timestamp) {
        if self.view().wake_up_time().is_some_and(|due| due <= now) {
            self.data_mut().wait.iter_mut().for_each(|wait| wait.is_announced = true);
            self.engine.touch();
        }
    }
}
