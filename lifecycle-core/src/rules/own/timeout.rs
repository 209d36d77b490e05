//! How long a stay may last, and what a sweep does about it.

use super::{OwnEditor, OwnView, asking::Wait};
use crate::{
    Action, Error, Outcome, Overdue, Reason, Timestamp,
    base::error::error,
    engine::{APPLIED, Origin, ReportData, is_ahead},
    machine::Tag,
    rules::deadline::Deadline,
};

/// The most timeouts in a chain that one sweep follows for one operation. The next sweep goes on.
const TIMEOUTS_IN_A_SWEEP: usize = 1024;

impl OwnView<'_> {
    fn stay_began_at(self) -> Timestamp {
        self.data.stay_began_at.unwrap_or(self.engine.moved_at())
    }

    fn declared_timeout(self) -> Option<(Tag, Timestamp)> {
        let (length, to) = self.engine.machine().rules(self.engine.state()).timeout?;
        Some((Tag(to), self.data.times_out_at.unwrap_or(self.stay_began_at() + length)))
    }

    /// Where the current stay's timeout leads, and when. `None` if it follows a retry edge and no
    /// retry is left.
    pub fn timeout(self) -> Option<(Tag, Timestamp)> {
        self.declared_timeout().filter(|(to, _)| self.engine.may_follow_edge(*to))
    }

    pub fn has_timed_out(self, now: Timestamp) -> bool {
        self.timeout().is_some_and(|(_, due)| due <= now)
    }

    /// The timeout, unless an effect holds it back.
    fn unheld_timeout(self) -> Option<(Tag, Timestamp)> {
        self.timeout().filter(|_| self.ledger().unsettled().is_none())
    }

    /// The time at which the stay is overdue, whether or not it has been flagged.
    pub fn deadline(self) -> Option<Deadline> {
        let declared = self.engine.machine().rules(self.engine.state()).overdue;
        let declared = declared.map(|length| self.stay_began_at() + length);
        // A timeout with no retry left never fires, so flag the stay at that time instead.
        let stuck =
            self.declared_timeout().filter(|_| self.timeout().is_none()).map(|(_, due)| due);
        let unanswered = self.unanswered_wait().map(Wait::overdue_at);
        declared.into_iter().chain(stuck).chain(unanswered).min().map(|due| (Overdue::Stay, due))
    }

    /// A timeout that waits for an answer counts, so that one index holds all that is asked about.
    #[cfg(feature = "tracker")]
    pub fn has_flag(self) -> bool {
        !self.data.flags.is_empty() || self.unanswered_wait().is_some()
    }

    /// When a sweep next has something to do.
    pub fn due_at(self) -> Option<Timestamp> {
        let times = [
            self.data.flags.next_due(self.deadline().into_iter()),
            self.unheld_timeout()
                .map(|(_, due)| self.unanswered_wait().map_or(due, |it| it.lapses_at)),
            self.data.doubted_at,
            self.way_to_cancel().and(self.data.called_off_at),
        ];
        times.into_iter().flatten().min()
    }

    /// The time that its deadlines count from, if that is still to come: some clock is wrong.
    pub fn future_date(self, now: Timestamp) -> Option<Timestamp> {
        Some(self.stay_began_at()).filter(|time| is_ahead(*time, now) && !self.engine.has_ended())
    }

    /// A state that is declared `canceled`, if the operation is open and a command could move it
    /// there.
    fn way_to_cancel(self) -> Option<Tag> {
        let is_canceled = |to: &Tag| self.engine.machine().rules(*to).canceled;
        self.moves().find(is_canceled).filter(|_| !self.engine.has_ended())
    }
}

impl OwnEditor<'_> {
    pub fn set_timeout(&mut self, time: Timestamp, origin: &Origin<'_>) -> Result<Outcome, Error> {
        let Some((_, due)) = self.view().timeout() else {
            let state = self.engine.machine().name_of(self.engine.state());
            return Err(error!(
                NoDeadline,
                "{state} has no timeout to set; give it an `after(..)`"
            ));
        };
        self.view().refuse_late(Action::SetTimeout, origin.now)?;
        if time == due {
            return Ok(Outcome::Duplicate(Reason::SameState));
        }
        // The next stay counts from this time, so it must not be in the past.
        let time = time.max(origin.now);
        let mut change = self.engine.stay(Action::SetTimeout);
        change.detail.source_time = Some(time);
        self.engine.append(change, origin);
        self.split().1.times_out_at = Some(time);
        Ok(APPLIED)
    }

    /// Takes a late report which shows that the state was left during this stay, and come back to.
    /// The stay then counts from the news that it was back, as it would have in the right order.
    pub(super) fn restart_broken_stay(&mut self, late: &ReportData<'_>, now: Timestamp) -> bool {
        let (view, machine, here) = (self.view(), self.engine.machine(), self.engine.state());
        let is_timed =
            machine.rules(here).timeout.is_some() || machine.rules(here).overdue.is_some();
        let was_left = late.state != here
            && machine.follows(here, late.state)
            && machine.follows(late.state, here)
            && late.stamp.time.is_some_and(|time| time > view.stay_began_at());
        let back_at = self.engine.newest_news_from(&late.source).map(|time| time.min(now));
        let back_at = back_at.filter(|time| is_timed && was_left && *time > view.stay_began_at());
        if back_at.is_some() {
            let (engine, data) = self.split();
            data.stay_began_at = back_at;
            data.flags.lower(|_| true);
            engine.touch();
        }
        back_at.is_some()
    }

    /// Does all that is due, and says whether there was anything. If its host `can_ask` the provider,
    /// a timeout into an ending waits for that.
    pub fn sweep(&mut self, can_ask: bool, origin: &Origin<'_>) -> Result<bool, Error> {
        let before = self.engine.revision();
        self.doubt_late_effect(origin.now);
        if self.view().data.called_off_at.is_some() {
            self.cancel_if_possible(origin)?;
        }
        for _ in 0..TIMEOUTS_IN_A_SWEEP {
            let due = self.view().unheld_timeout().filter(|(_, due)| *due <= origin.now);
            let due = due.filter(|due| !self.waits_for_answer(*due, can_ask, origin.now));
            let Some((to, due)) = due else { break };
            // If an effect held the timeout back, the next stay counts from when that was settled,
            // and so gets its full time. The clamp guards against a fast clock.
            let due = self.view().data.held_until.map_or(due, |until| until.clamp(due, origin.now));
            let mut change = self.engine.along_edge(Action::Timeout, to)?;
            change.detail.source_time = Some(due);
            self.transit(change, None, origin)?;
            if !self.engine.has_ended() {
                self.split().1.stay_began_at = Some(due);
            }
        }
        let view = self.view();
        if let Some(missed) = view.data.flags.next_missed(view.deadline().into_iter(), origin.now) {
            let (engine, data) = self.split();
            data.flags.raise(missed, engine, origin);
        }
        Ok(self.engine.revision() != before)
    }

    /// Takes a parent's cancel: now if an edge allows it, and otherwise once one does.
    #[cfg(feature = "tracker")]
    pub fn call_off(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        self.cancel_if_possible(origin)?;
        if !self.engine.has_ended() && self.view().data.called_off_at.is_none() {
            self.engine.append(self.engine.stay(Action::RequestCancel), origin);
            self.split().1.called_off_at = Some(origin.now);
        }
        Ok(())
    }

    fn cancel_if_possible(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        let Some(to) = self.view().way_to_cancel() else { return Ok(()) };
        self.transit(self.engine.along_edge(Action::Cancel, to)?, None, origin).map(drop)
    }

    /// Makes each deadline that counts from a time in the future count from `now`.
    #[cfg(feature = "tracker")]
    pub fn count_from(&mut self, now: Timestamp) {
        self.engine.count_from(now);
        let Some(data) = self.data else { return };
        data.stay_began_at = data.stay_began_at.map(|at| if is_ahead(at, now) { now } else { at });
        if let Some(begun_at) =
            data.ledger.unsettled().map(|it| it.begun_at()).filter(|at| is_ahead(*at, now))
        {
            data.doubted_at = data.doubted_at.map(|at| at.min(now + at.since(begun_at)));
        }
        data.ledger.distrust_future_starts(now);
    }
}
