//! Finding and repairing the deadlines that a host with a fast clock set too late.

#[cfg(feature = "tracker")]
use super::StandardEditor;
use super::{PauseReason, StandardView};
use crate::{
    Timestamp,
    engine::{Slot, is_ahead},
};

impl StandardView<'_> {
    /// The unresolved pause's number, and the time that its deadline counts from, if that is known.
    fn pause_opening(self) -> Option<(u64, Timestamp)> {
        let (pause, summary) = (self.data.pause.as_ref()?, self.engine.summary());
        let (number, deadline) = (self.entry_of(pause.id()), pause.deadline()?);
        let noted = self.engine.values().note::<(u64, Timestamp)>(Slot::PAUSE_OPENED);
        let opened_at = match (pause.callback, noted, pause.reason()) {
            _ if number > summary.last_entry() => return None,
            (Some(callback), ..) => {
                deadline - callback.patience.filter(|_| !callback.has_arrived).unwrap_or_default()
            }
            (_, Some((noted, time)), _) if noted == number => time,
            // Its deadline may be a date that the caller chose, so `count_from` leaves it alone.
            // Use the recorded time, which that repair does not change either.
            (.., PauseReason::ScheduledDelay) => summary.changed_at(),
            _ if number == summary.changed_in() => self.engine.moved_at(),
            // The last move's time is only a guess at the opening, but ending this wait early does
            // no harm.
            (.., PauseReason::RateLimit) => self.engine.moved_at().min(deadline),
            _ => return None,
        };
        (deadline >= opened_at).then_some((number, opened_at))
    }

    /// What to save in `Slot::PAUSE_OPENED` before a move, which overwrites the time that shows when
    /// the pause was opened. The mover cannot judge that time: its own clock may be just as fast.
    pub(super) fn opening_to_keep(self) -> Option<(u64, Timestamp)> {
        self.pause_opening().filter(|_| !self.awaits_callback())
    }

    /// The latest time that a deadline counts from, if it is still to come: some clock is wrong.
    pub fn future_date(self, now: Timestamp) -> Option<Timestamp> {
        let requested_at = self.data.cancel.as_ref().map(|request| request.at());
        let news = self.engine.moved_at().max(self.engine.updated_at());
        let paused_at = self.pause_opening().map(|(_, time)| time);
        let times =
            [Some(news), requested_at, self.reminded_at(), paused_at, self.data.last_run_at()];
        let latest = times.into_iter().flatten().max();
        latest.filter(|time| is_ahead(*time, now) && !self.engine.has_ended())
    }
}

#[cfg(feature = "tracker")]
impl StandardEditor<'_> {
    /// Has each effect that a fast clock began count as out since `now`, or nobody could find that it
    /// failed until that clock's time had come.
    pub fn count_effects_from(&mut self, now: Timestamp) {
        self.data.iter_mut().for_each(|data| data.count_runs_from(now));
    }

    /// Makes each deadline that counts from a time in the future count from `now`.
    pub fn count_from(&mut self, now: Timestamp) {
        let opening = self.view().pause_opening().filter(|(_, time)| is_ahead(*time, now));
        self.engine.count_from(now);
        if self.view().reminded_at().is_some_and(|at| is_ahead(at, now)) {
            self.engine.values_mut().clear(Slot::REMINDER);
        }
        if let Some(request) = self.data().cancel.as_ref().filter(|it| is_ahead(it.at(), now)) {
            self.set_cancel_request(request.actor().into(), now);
        }
        let Some(data) = self.data else { return };
        if let Some(((_, opened_at), pause)) = opening.zip(data.pause.as_mut())
            && pause.reason != PauseReason::ScheduledDelay
        {
            pause.count_from(opened_at, now);
            self.engine.values_mut().clear(Slot::PAUSE_OPENED);
        }
        data.wait.iter_mut().for_each(|wait| wait.count_from(now));
        data.segment_began_at =
            data.segment_began_at.map(|at| if is_ahead(at, now) { now } else { at });
        data.ledger.distrust_future_starts(now);
    }
}
