//! Times that survive a writer whose clock is ahead.
//!
//! An entry is never dated before the one before it, so a single fast clock would date every later
//! entry in the future, and no deadline that counts from them would come. When an entry's time has
//! to be raised, its writer's own time is kept beside the history, and deadlines count from that.

use core::time::Duration;

use super::{Change, Engine, Origin, Slot};
use crate::{Timestamp, base::wire::wire_struct};

/// Hosts whose clocks differ by no more than this are taken to agree.
const CLOCK_SLACK: Duration = Duration::from_secs(5);

/// Whether `time` is further past `now` than well-kept clocks differ by.
#[inline]
pub(crate) fn is_ahead(time: Timestamp, now: Timestamp) -> bool {
    time.micros_since(now) > CLOCK_SLACK.as_micros() as u64
}

/// Whether `time` is so far past `now` that a deadline which counts from it is worth repairing.
pub(crate) fn is_far_ahead(time: Timestamp, now: Timestamp) -> bool {
    time.since(now) > Duration::from_secs(60)
}

/// The times that deadlines count from, each by the clock of the host that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct WriterTimes {
    /// The last entry that they account for. Release 0.1.0 appended without updating them.
    last_entry: u64,
    moved_at: Timestamp,
    active_at: Timestamp,
}

wire_struct!(WriterTimes { last_entry, moved_at, active_at });

impl Engine {
    /// When the last move was made, by its writer's clock.
    #[inline]
    pub fn moved_at(&self) -> Timestamp {
        self.times().moved_at
    }

    /// When there was last real news of the work, by its writer's clock.
    pub fn updated_at(&self) -> Timestamp {
        self.times().active_at.max(self.memory.heard_at.unwrap_or(Timestamp::MIN))
    }

    #[inline]
    fn times(&self) -> WriterTimes {
        self.writer_times.unwrap_or_else(|| self.recorded_times())
    }

    #[inline]
    fn recorded_times(&self) -> WriterTimes {
        let summary = self.summary();
        WriterTimes {
            last_entry: summary.last_entry(),
            moved_at: summary.changed_at(),
            active_at: summary.active_at(),
        }
    }

    #[inline]
    pub(super) fn read_writer_times(&mut self) {
        let stored = self.values.note::<WriterTimes>(Slot::WRITER_TIMES);
        self.writer_times = stored.filter(|it| it.last_entry == self.summary().last_entry());
    }

    fn set_times(&mut self, times: WriterTimes) {
        self.writer_times = Some(times).filter(|times| *times != self.recorded_times());
        self.values.set_note(Slot::WRITER_TIMES, self.writer_times.as_ref());
    }

    /// Whether an entry made at `now` needs more than its recorded time.
    #[inline]
    pub(super) fn is_skewed(&self, now: Timestamp) -> bool {
        self.writer_times.is_some()
            || is_ahead(self.summary().last_entry_at(), now)
            || self.memory.heard_at.is_some_and(|heard| is_ahead(heard, now))
    }

    #[cold]
    pub(super) fn append_skewed(&mut self, change: &Change<'_>, origin: &Origin<'_>) {
        let (mut entry, mut times) = (self.entry_for(change, origin), self.times());
        let now = if is_ahead(entry.at, origin.now) { origin.now } else { entry.at };
        self.history.append(&mut entry, self.descriptor.machine);
        times.last_entry = entry.number;
        if entry.is_move {
            times.moved_at = now;
            if self.machine().unknown() != Some(entry.state) {
                times.active_at = now;
                self.memory.heard_at.take_if(|heard| is_ahead(*heard, now));
            }
        } else if entry.action.shows_life() {
            // Within a stay it never goes back, or one slow clock would silence a live worker.
            times.active_at = times.active_at.max(now);
        }
        self.set_times(times);
    }

    /// Makes whatever is dated in the future count from `now`.
    #[cfg(feature = "tracker")]
    pub fn count_from(&mut self, now: Timestamp) {
        let correct = |time| if is_ahead(time, now) { now } else { time };
        let WriterTimes { last_entry, moved_at, active_at } = self.times();
        let (moved_at, active_at) = (correct(moved_at), correct(active_at));
        self.set_times(WriterTimes { last_entry, moved_at, active_at });
        self.memory.heard_at = self.memory.heard_at.map(correct);
        for mark in self.memory.marks.iter_mut() {
            mark.stamp.time.take_if(|time| time.since(now) > super::report::SOURCE_TIME_TOLERANCE);
        }
        self.touch();
    }
}
