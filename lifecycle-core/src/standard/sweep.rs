//! Deadlines, and what their passing does.

use super::Body;
use crate::{
    Action, Error, State, Timestamp,
    engine::Origin,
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

impl Body {
    pub fn deadline(&self, which: Overdue) -> Option<Timestamp> {
        let (state, since) = (self.standard_state()?, self.record.position.changed_at);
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
        flags.chain(self.silence_deadline()).chain(self.pause_deadline()).min()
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
        loop {
            let unflagged = |which: &Overdue| !self.extras().flags.contains(which);
            let Some(flag) = self.overdue(origin.now).find(unflagged) else { break };
            self.record.append(self.record.stay(Action::Flag).with_code(flag.code()), origin);
            self.extras_mut().flags.push(flag);
        }
        Ok(self.record.next_number() != before)
    }
}
