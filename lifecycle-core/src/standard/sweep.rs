//! Deadlines, and what their passing does.

use core::time::Duration;

use super::Body;
use crate::{
    Action, Error, State, Timestamp,
    engine::{Origin, Slot, is_ahead},
    named::{Coded, named_enum},
};

named_enum! {
    /// A deadline whose passing changes no state. A sweep flags it once, for a person to act on.
    pub enum Overdue {
        /// It has waited too long for a worker.
        Queued = 0 "queued",
        /// It has waited too long at a pause.
        Parked = 1 "parked",
        /// It is still open, too long after a cancel request.
        Cancel = 2 "cancel",
        /// It is still unknown after its reconcile-by time.
        Reconcile = 3 "reconcile",
    }
}

/// Work that stays late in the queue is returned at least this often, unless its deadline is longer.
const LONGEST_REMINDER: Duration = Duration::from_secs(24 * 60 * 60);

impl Body {
    pub fn deadline(&self, which: Overdue) -> Option<Timestamp> {
        let (state, since) = (self.standard_state()?, self.record.moved_at());
        match (which, state) {
            (Overdue::Queued, State::Accepted | State::Queued) => Some(since + self.policy.queued?),
            (Overdue::Parked, State::AwaitingApproval) if !self.waits_for_a_time() => {
                Some(since + self.policy.parked?)
            }
            (Overdue::Cancel, State::Running | State::Unknown) => {
                Some(self.extras().cancel.as_ref()?.deadline())
            }
            (Overdue::Reconcile, State::Unknown) => Some(self.assignment()?.1),
            _ => None,
        }
    }

    fn waits_for_a_time(&self) -> bool {
        self.pending_pause().is_some_and(|it| it.reason().is_timed() && it.deadline().is_some())
    }

    /// When a running operation will have been silent for too long.
    pub fn silence_deadline(&self) -> Option<Timestamp> {
        let silence = self.policy.silence.filter(|_| self.state() == State::Running)?;
        Some(self.record.updated_at() + silence)
    }

    pub fn overdue(&self, now: Timestamp) -> impl Iterator<Item = Overdue> {
        let is_past = move |which: &Overdue| self.deadline(*which).is_some_and(|due| due <= now);
        Overdue::ALL.iter().copied().filter(is_past)
    }

    /// When a sweep next has something to do.
    pub fn due_at(&self) -> Option<Timestamp> {
        let unflagged = Overdue::ALL.iter().filter(|which| !self.extras().flags.contains(which));
        let flags = unflagged.filter_map(|which| self.deadline(*which));
        let others = [self.silence_deadline(), self.pause_deadline(), self.next_reminder()];
        flags.chain(others.into_iter().flatten()).min()
    }

    /// When a sweep last returned this stay as late in the queue.
    fn reminded_at(&self) -> Option<Timestamp> {
        let (stay, at): (u64, _) = self.record.values.note(Slot::REMINDER)?;
        (stay == self.record.position.changed_in).then_some(at)
    }

    /// When a sweep returns late queued work again: after as long again as it has waited.
    fn next_reminder(&self) -> Option<Timestamp> {
        if !self.extras().flags.contains(&Overdue::Queued) {
            return None;
        }
        let (deadline, allowed) = (self.deadline(Overdue::Queued)?, self.policy.queued?);
        let last = self.reminded_at().unwrap_or(deadline);
        Some(last + last.since(self.record.moved_at()).min(LONGEST_REMINDER).max(allowed))
    }

    /// The latest time that a deadline counts from, if it is still to come: some clock is wrong.
    pub fn future_date(&self, now: Timestamp) -> Option<Timestamp> {
        let requested_at = self.extras().cancel.as_ref().map(|request| request.at());
        let news = self.record.moved_at().max(self.record.updated_at());
        let latest = [Some(news), requested_at, self.reminded_at()].into_iter().flatten().max();
        latest.filter(|time| is_ahead(*time, now) && !self.record.has_ended())
    }

    /// Makes each deadline that counts from a time in the future count from `now`.
    pub fn count_from(&mut self, now: Timestamp) {
        let moved_at = self.record.moved_at();
        self.record.count_from(now);
        if self.reminded_at().is_some_and(|at| is_ahead(at, now)) {
            self.record.values.clear(Slot::REMINDER);
        }
        if let Some(request) = self.extras().cancel.as_ref().filter(|it| is_ahead(it.at(), now)) {
            self.set_cancel_request(request.actor().into(), now);
        }
        let Some(extras) = &mut self.extras else { return };
        let opened_last = |id| u64::from(id) == self.record.position.changed_in;
        if let Some(pause) = &mut extras.pause
            && opened_last(pause.id())
            && is_ahead(moved_at, now)
        {
            pause.count_from(moved_at, now);
        }
        extras.effects.iter_mut().for_each(|effect| effect.distrust_future_start(now));
    }

    /// Makes the move, if any, that the passing of time calls for.
    pub(super) fn catch_up(&mut self, origin: &Origin<'_>) -> Result<(), Error> {
        let has_passed =
            |deadline: Option<Timestamp>| deadline.is_some_and(|due| due <= origin.now);
        if has_passed(self.silence_deadline()) {
            self.go(Action::Silence, State::Unknown, origin)?;
        } else if let Some(pause) =
            self.pending_pause().filter(|_| has_passed(self.pause_deadline()))
        {
            self.expire(pause.id(), origin)?;
        }
        Ok(())
    }

    /// Does all that is due, and says whether there was anything.
    pub fn sweep(&mut self, origin: &Origin<'_>) -> Result<bool, Error> {
        self.refuse_closed_claim()?;
        let before = self.record.next_number();
        self.catch_up(origin)?;
        let mut reminds = self.next_reminder().is_some_and(|due| due <= origin.now);
        loop {
            let unflagged = |which: &Overdue| !self.extras().flags.contains(which);
            let Some(flag) = self.overdue(origin.now).find(unflagged) else { break };
            self.record.append(self.record.stay(Action::Flag).with_code(flag.code()), origin);
            self.extras_mut().flags.push(flag);
            reminds |= flag == Overdue::Queued;
        }
        if reminds {
            let reminder = (self.record.position.changed_in, origin.now);
            self.record.values.set_note(Slot::REMINDER, Some(&reminder));
            self.record.is_changed = true;
        }
        Ok(reminds || self.record.next_number() != before)
    }
}
