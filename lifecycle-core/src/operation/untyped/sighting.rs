//! Deadlines that count from a time in the future.
//!
//! A host that finds such a time cannot tell whether the writer's clock was fast or its own is slow.
//! Either way the event has happened by now. So it leaves the times alone and notes a *sighting*: the
//! time by its own clock. A deadline's full length after that, the deadline has passed by any clock.
//! A host that does not find the time to be in the future pays the sighting no heed.

use core::time::Duration;

use super::Untyped;
use crate::{
    Timestamp,
    engine::{Slot, is_far_ahead},
};

impl Untyped {
    pub fn is_far_ahead_of(&self, now: Timestamp) -> bool {
        self.future_date(now).is_some_and(|date| is_far_ahead(date, now))
    }

    /// Makes the coming write a sighting if it is one. Any write may be a sign of life, so none
    /// keeps the sighting before it.
    pub fn note_sighting(&mut self, now: Timestamp) {
        let sighting = self.is_far_ahead_of(now).then(|| (self.next_version(), now));
        self.engine.values_mut().set_note(Slot::SIGHTING, sighting.as_ref());
    }

    pub fn next_version(&self) -> u64 {
        self.version().saturating_add(1)
    }

    /// The sighting that the write of `version` made.
    pub fn sighting_in(&self, version: u64) -> Option<Timestamp> {
        let (written_in, time): (u64, _) = self.engine.values().note(Slot::SIGHTING)?;
        (written_in == version).then_some(time)
    }

    /// The stored sighting, if a host whose time is `now` is to go by it.
    pub fn sighting(&self, now: Timestamp) -> Option<Timestamp> {
        self.sighting_in(self.version()).filter(|_| self.is_far_ahead_of(now))
    }

    /// A copy whose deadlines count from no later than `time`.
    pub fn counting_from(&self, time: Timestamp) -> Self {
        let mut copy = self.clone();
        copy.count_deadlines_from(time);
        copy
    }

    /// When sweeps are to look at it, given this sighting.
    pub fn due_in_store(&self, sighting: Option<Timestamp>) -> Option<Timestamp> {
        // The host that is passing on a halt or a rerun may die, so every sweep takes that up.
        if self.standard().is_some_and(|it| it.untold_halt().is_some() || it.reopening().is_some())
        {
            return Some(Timestamp::MIN);
        }
        let sighted = sighting.and_then(|time| self.counting_from(time).due_at());
        [self.due_at(), sighted, self.early_silence_deadline()].into_iter().flatten().min()
    }

    /// A worker's silence deadline, rounded down so that it moves in steps of half the silence.
    /// Most heartbeats then leave the index of due times alone, and a sweep that comes early
    /// finds nothing to do.
    fn early_silence_deadline(&self) -> Option<Timestamp> {
        let deadline = self.standard().filter(|it| it.has_worker())?.silence_deadline()?;
        let (began, heard) = (self.engine.moved_at(), self.engine.updated_at());
        let step = deadline.micros_since(heard) / 2;
        let past_step = u64::try_from(heard.since(began).as_micros()).ok()?.checked_rem(step)?;
        Some(deadline - Duration::from_micros(past_step))
    }

    /// Counts its deadlines from its sighting, once one has passed by that count.
    pub fn heed_sighting(&mut self, now: Timestamp) {
        let Some(sighted) = self.sighting(now).map(|time| self.counting_from(time)) else { return };
        if sighted.due_at().is_some_and(|due| due <= now) {
            *self = sighted;
        }
    }
}
